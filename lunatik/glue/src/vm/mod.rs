//! The Lua interpreter as a guest: its memory, its time, and its values. Nothing here knows what glue does.

mod convert;
pub(crate) mod fence;
mod heap;
mod interrupt;

pub(crate) use self::convert::{INTEGERS, Reader, Types};
pub(crate) use self::fence::Fence;
pub use self::fence::until_given_up;
pub(crate) use self::heap::Heap;
pub use self::heap::LuaAllocator;

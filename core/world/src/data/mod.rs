//! What a world stores. An object owns its prims, their items and what their scripts hold, so it is one record.
//!
//! Records name each other by key. A field that serde skips is worked out again when its record is admitted.

mod account;
mod agenda;
mod asset;
mod avatar;
mod calls;
mod item;
mod object;
mod parameters;
mod prim;
mod region;
mod resident;
mod store;
mod throttle;

pub use self::account::*;
pub use self::agenda::*;
pub use self::asset::*;
pub use self::avatar::*;
pub use self::calls::*;
pub use self::item::*;
pub use self::object::*;
pub use self::parameters::*;
pub use self::prim::*;
pub use self::region::*;
pub use self::resident::*;
pub use self::store::*;
pub use self::throttle::*;

/// What a vector keeps allocated, with what `each` says that its items do.
fn vector_bytes<T>(items: &Vec<T>, each: impl FnMut(&T) -> usize) -> usize {
    items.capacity() * size_of::<T>() + items.iter().map(each).sum::<usize>()
}

/// What one entry of a `BTreeMap` takes, whose nodes are about two thirds full.
const fn entry_bytes<K, V>() -> usize {
    size_of::<(K, V)>() * 3 / 2
}

fn optional_text_bytes(text: &Option<crate::text::Text>) -> usize {
    text.as_ref().map_or(0, crate::text::Text::heap_bytes)
}

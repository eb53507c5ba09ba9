//! The world as records under keys, for snapshots and checkpoints. lunatik-snapshot(5) gives the bytes.
//!
//! An object is one record, with its prims and all that its scripts hold. Nothing that is read is believed.

mod assets;
mod format;
mod parts;
mod read;
mod write;

pub use self::assets::recipe_of;
pub use self::format::Record;
pub use self::parts::record_of_traveller;
pub(crate) use self::parts::{restore_part, write_part};
pub(crate) use self::read::restore_all;
pub use self::write::records_of;
pub(crate) use self::write::{return_changes, write_all, write_changes};

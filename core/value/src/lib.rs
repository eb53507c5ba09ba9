//! LSL's texts and lists: counted references with value semantics, changed in place when unique.
//!
//! Every value is one 64-bit *handle*, whose bits are in [`layout`]. Counts are not atomic, so a value
//! belongs to one script; what crosses to a host or another script is a plain [`lunatik_lso::Value`].
//! All growth is charged to the running script's [`Meter`] before anything is allocated.

#[cfg(target_endian = "big")]
compile_error!("short texts are read in place from their handles, which needs a little-endian processor");

mod block;
mod constants;
mod item;
pub mod layout;
mod list;
mod meter;
mod search;
mod text;

pub use block::{keep_no_blocks, live_objects};
pub use constants::Constants;
pub use item::borrowed::{LONG_TEXT, ListRef, ValueRef};
pub use item::{Element, Item};
pub use list::List;
pub use meter::{
    Balance, Meter, OutOfMemory, Result, count_allocated, count_freed, ensure_available, ensure_scratch,
    ensure_under_cap, spend_fuel, spend_on_bytes, spend_on_items,
};
pub use text::Text;

//! A prim's parameters, place and body, and what scripts learn of them.
//!
//! `slots` cleans one value, `table` says which values each `PRIM_` rule takes, and `stored` keeps those that have no
//! field of their own. `read` and `write` know where every rule's values are, and `lists` runs a script's list of rules.

pub mod body;
pub mod changes;
pub mod details;
pub mod lists;
pub mod media;
pub mod placement;
pub mod read;
mod slots;
pub mod status;
pub mod stored;
mod table;
pub mod targets;
pub mod write;

pub use self::slots::clamp;
pub use self::table::Rule;

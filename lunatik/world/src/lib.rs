//! LSL's builtins and events over a headless region.
//!
//! `lunatik-world-model` has the data. `rules/` has what happens in the region, whether a script or glue brings it
//! about. `builtins/` has the builtins, by subject, and `table/` calls them. `records/` stores and restores it all.
//!
//! Most builtins are called from running code with only a [`Simulator`], and leave what they do to other scripts in
//! its outbox. The rest take a [`Supervisor`]. Nothing here knows Lua.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "it is for its sibling crates")]

mod actions;
mod builtins;
mod cargo;
mod cell;
mod delivery;
mod factory;
mod folders;
mod hooks;
pub mod http;
mod outbox;
mod records;
pub mod rules;
mod signal;
mod simulator;
mod supervisor;
mod table;

pub use crate::builtins::OSSL_CONSTANTS;
pub use crate::factory::{Factory, OVERRIDES, definitions};
pub use crate::folders::blueprint_of;
pub use crate::outbox::Command;
pub use crate::records::{Record, recipe_of, record_of_traveller, records_of};
pub use crate::signal::{Line, Listener, Signal, Topic, Voice};
pub use crate::simulator::{FRAME, Me, Simulator, script_id, script_ref};
pub use crate::supervisor::{Supervisor, listen, supervise};
pub use crate::table::{Definition, Kind};

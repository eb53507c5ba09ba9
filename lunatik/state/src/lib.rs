//! A state: scripts behind a lock, their schedule, and the workers that run them.
//!
//! `state/` has the data and the traits through which a state reaches its glue, its storage and its tools. Each
//! module above that is one operation on a locked state, as functions of a [`Context`]. Nothing here knows Lua,
//! opens a source or a store, or has a socket.

#![allow(missing_docs, reason = "the facade documents what programs use; the rest is for its sibling crates")]

mod account;
pub mod arguments;
mod arrival;
mod batch;
mod budget;
pub mod calls;
pub mod cargo;
mod complaints;
mod config;
mod deadline;
pub mod departure;
pub mod family;
pub mod lifecycle;
pub mod linking;
pub mod load;
pub mod locked;
mod memory;
mod output;
#[cfg(feature = "patterns")]
pub mod patterns;
mod pool;
pub mod posting;
pub mod programs;
pub mod restore;
mod run;
pub mod save;
mod schedule;
mod script_id;
mod scripts;
mod state;
mod thread_time;

pub use crate::arrival::{Arrival, Ids, Images, Names, ORIGIN_BYTES, Occasion, SavedScript, Skip};
pub use crate::batch::{Batch, Blueprints, Object};
pub use crate::budget::{Budgets, load_line, with_reserve};
pub use crate::calls::CallBudget;
pub use crate::config::{CodeMapper, Config};
pub use crate::deadline::{Deadline, NEVER, STUCK_AFTER_MS, coarse_milliseconds, set_coarse_milliseconds};
pub use crate::locked::{Locked, Outlook};
pub use crate::output::{Output, Outputs, Silence};
pub use crate::schedule::{Lane, Need, Share, Timing};
pub use crate::script_id::ScriptId;
pub use crate::scripts::{AfterSlice, Entry, Flag, Touched};
pub use crate::state::{
    Binding, Builtins, CallWatcher, Callbacks, Caller, Cargo, Closure, Context, Core, Debugger, Debuggers,
    Directory, Effects, Engine, Glue, GlueFactory, Happening, Hooks, HostLock, Lease, Listeners, Loader,
    Moves, Observer, Operation, Parts, Policies, Provider, Records, Residence, Resources, SavedData, State,
    Storage, Subscriptions, Token, Transactions, Urgency, Verdict, WeakState, Workers, World, WorldChange,
    WorldFactory,
};
pub use crate::thread_time::{processor_nanoseconds, quick_nanoseconds};

//! Lua as a state's glue: a provider of builtins, policies, hooks and timers, behind a fence of time and memory.
//!
//! `glue/` has the interpreter and the ways into it, and `registered/` what Lua has left with it. Each module above
//! those is one of the glue's jobs. Nothing here opens a store or a control socket.

#![allow(missing_docs, reason = "the facade documents what programs use; the rest is for its sibling crates")]

/// Returns an `Error::Argument` with a formatted message.
macro_rules! bail {
    ($($message:tt)*) => { return Err(lunatik_base::Error::Argument(format!($($message)*))) };
}

/// The same, unless a condition holds.
macro_rules! ensure {
    ($holds:expr, $($message:tt)*) => { if !$holds { bail!($($message)*) } };
}

mod api;
mod archive;
mod callbacks;
mod crossing;
mod data;
mod embedded;
mod environment;
pub mod exchange;
mod expect;
mod exports;
mod factory;
mod glue;
mod hooks;
mod loading;
mod modules;
mod pending;
mod policies;
mod registered;
mod saved;
mod stored_item;
mod timers;
mod vm;

#[cfg(feature = "net")]
mod network;
#[cfg(feature = "world")]
mod world;

pub use crate::archive::version;
pub use crate::embedded::{call_global, eval, set_language, with_lua};
pub use crate::environment::{Environment, Factory, Neighbours};
pub use crate::glue::Glue;
pub use crate::saved::checkpoint;
pub use crate::vm::{LuaAllocator, until_given_up};

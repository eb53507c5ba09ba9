//! A registry of named, locked states that run LSL as native code, glued with Lua.
//!
//! A [`Registry`] keeps [`State`]s. A state is a lock, a Lua interpreter, and any number of scripts. All
//! that happens in one state is serialised; different states run in parallel on the registry's workers.
//! [`control`] offers a registry to other processes through a socket.
//!
//! ```
//! use lunatik::{LoadOptions, Registry, Settings, Source, Value};
//!
//! let registry = Registry::new(Settings::default())?;
//! let text = "integer fib(integer n) { if (n < 2) return n; return fib(n - 1) + fib(n - 2); }
//!             default { state_entry() { print(fib(10)); } }";
//! let source = Source::new("fib.lsl", text);
//! let (state, scripts) = registry.load("demo", &[source], &LoadOptions::default())?;
//!
//! let fibonacci = state.call(scripts[0], 0, &[Value::Integer(20)], || false)?;
//! assert_eq!(fibonacci, Some(Value::Integer(6765)));
//! # Ok::<(), lunatik::Error>(())
//! ```
//!
//! A program that wants one state of its own starts from [`State::standalone`], adds to it with
//! [`Locked::builtin`], and lets the shell reach it with [`control::register`].

mod builtin;
#[cfg(feature = "daemon")]
pub mod control;
#[cfg(feature = "daemon")]
pub mod debug;
mod engine;
mod forward;
mod locked;
#[cfg(feature = "lua")]
mod lua;
#[cfg(feature = "daemon")]
mod registry;
mod settings;
mod state;
#[cfg(all(feature = "daemon", feature = "world"))]
pub mod testing;

/// Where scripts spend their time and memory: a [`Profile`](observe::Profile) of one state, and an
/// [`Overview`](observe::Overview) of many. A state measures nothing until one of these is asked for.
#[cfg(feature = "daemon")]
pub mod observe {
    pub use lunatik_base::observe::*;
    pub use lunatik_tools::observe::Profiler;
}

pub use lunatik_base::clock::ClockKind;
pub use lunatik_base::limits::{MAX_SCRIPTS, MAX_SNAPSHOT_BYTES, MAX_SOURCE_BYTES};
pub use lunatik_base::options::{Allow, Language, LoadOptions, RestoreOptions};
pub use lunatik_base::snapshot::MAGIC as SNAPSHOT_MAGIC;
pub use lunatik_base::{Error, Result, report};
#[cfg(any(feature = "native", feature = "daemon"))]
pub use lunatik_cache::default_cache_folder;
pub use lunatik_compiler::{Compilation, Declarations, Report, Severity};
#[cfg(feature = "cluster")]
pub use lunatik_daemon::ClusterSettings;
#[cfg(feature = "daemon")]
pub use lunatik_daemon::{Metrics, default_data_folder};
pub use lunatik_engine::{MAX_MEMORY_LIMIT, Posted, Program, Tier};
pub use lunatik_files::{Source, SourceKind};
#[cfg(feature = "lua")]
pub use lunatik_glue::LuaAllocator;
pub use lunatik_lso::{Dialect, Event, EventRef, Type, Value};
#[cfg(feature = "net")]
pub use lunatik_net::{AllowedHost, NetworkSettings, PublicUrl};
pub use lunatik_state::budget::Budgets;
pub use lunatik_state::{HostLock, Outlook, Output, ScriptId};
#[cfg(feature = "daemon")]
pub use lunatik_wire::{Destination, relay};
#[cfg(feature = "lua")]
pub use mlua;

pub use crate::builtin::{BuiltinFn, BuiltinResult, Key, LslValue, Rotation, Vector};
pub use crate::locked::Locked;
#[cfg(feature = "daemon")]
pub use crate::registry::Registry;
pub use crate::settings::Settings;
pub use crate::state::{Lent, State};

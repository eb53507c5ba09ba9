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

// Some of the runtime is there only for a cluster. A build with that feature finds what is really dead.
#![cfg_attr(not(feature = "cluster"), allow(dead_code))]

mod arguments;
mod budget;
mod cache;
mod clock;
#[cfg(feature = "cluster")]
mod cluster;
pub mod control;
pub mod debug;
mod disk;
mod embed;
mod environment;
mod error;
mod exchange;
mod glue;
mod host;
mod includes;
mod metrics;
mod migration;
mod names;
mod object;
pub mod observe;
mod output;
mod perf_map;
mod pool;
mod programs;
mod registry;
pub mod report;
mod settings;
mod snapshot;
mod source;
mod state;
mod store;
pub mod testing;
mod timed;
mod world;

pub use lunatik_compiler::{Compilation, Declarations, Report, Severity};
pub use lunatik_engine::{MAX_MEMORY_LIMIT, Posted, Program, Tier};
pub use lunatik_lso::{Dialect, Event, EventRef, Type, Value};
pub use lunatik_net::{AllowedHost, NetworkSettings, PublicUrl};
pub use mlua;

pub use crate::budget::Budgets;
pub use crate::cache::default_cache_folder;
pub use crate::clock::ClockKind;
#[cfg(feature = "cluster")]
pub use crate::cluster::ClusterSettings;
pub use crate::embed::{
    BuiltinFn, BuiltinResult, HostLock, Key, Lent, LslValue, LuaAllocator, Rotation, Vector,
};
pub use crate::error::{Error, Result};
pub use crate::metrics::Metrics;
pub(crate) use crate::migration::Tunnel;
pub use crate::migration::{Destination, relay};
pub use crate::output::Output;
pub use crate::registry::Registry;
pub use crate::settings::{Allow, Settings};
pub use crate::snapshot::{MAGIC as SNAPSHOT_MAGIC, MAX_SNAPSHOT_BYTES};
pub use crate::source::{Language, MAX_SOURCE_BYTES, Source, SourceKind};
pub use crate::state::{LoadOptions, Locked, MAX_SCRIPTS, Outlook, RestoreOptions, ScriptId, State};
pub use crate::store::default_data_folder;

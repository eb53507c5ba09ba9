//! Runs Second Life's scripts as native code, in locked states that a program or Lua gives builtins to.
//!
//! An [`Engine`] has the workers and the compiled code. A [`Linker`] says what the program adds to the language, and a
//! [`Module`] is a script compiled against that. A [`State`] is a lock and any number of [`Instance`]s of modules.
//! All that happens in one state is serialised, and different states run in parallel.
//!
//! ```
//! use lunatik::{Engine, Linker, Module, Settings, State};
//!
//! let engine = Engine::new(Settings::default())?;
//! let mut linker = Linker::new();
//! linker.builtin("hostLoad", |_cpu: i32| 0.5f32)?;
//!
//! let source = "integer choose(integer cpu) { return (integer)(3000 * hostLoad(cpu)); } default { timer() {} }";
//! let module = Module::compile(&engine, &linker, "policy.lsl", source)?;
//! let state = State::new(&engine, &linker)?;
//! let choose = state.instantiate(&module, "policy")?.function::<(i32,), i32>("choose")?;
//! assert_eq!(choose.call(&state, (0,))?, 1500);
//! # Ok::<(), lunatik::Error>(())
//! ```
//!
//! A state starts Lua only when it is given glue. A [`Registry`] keeps states by name and on disk, and [`control`]
//! offers them to other processes through a socket.

mod closures;
#[cfg(feature = "daemon")]
pub mod control;
#[cfg(feature = "daemon")]
pub mod debug;
mod engine;
mod forward;
mod function;
mod instance;
mod linker;
mod locked;
#[cfg(feature = "lua")]
mod lua;
mod module;
#[cfg(feature = "daemon")]
mod registry;
mod settings;
mod state;
#[cfg(all(feature = "daemon", feature = "world"))]
pub mod testing;
mod values;

/// Where scripts spend their time and memory: a [`Profile`](observe::Profile) of one state, and an
/// [`Overview`](observe::Overview) of many. A state measures nothing until one of these is asked for.
#[cfg(feature = "daemon")]
pub mod observe {
    pub use lunatik_base::observe::*;
    pub use lunatik_tools::observe::Profiler;
}

pub use lunatik_base::snapshot::MAGIC as SNAPSHOT_MAGIC;
pub use lunatik_base::{
    Allow, ClockKind, Error, Language, LoadOptions, MAX_SCRIPTS, MAX_SNAPSHOT_BYTES, MAX_SOURCE_BYTES,
    RestoreOptions, Result, report,
};
#[cfg(any(feature = "native", feature = "daemon"))]
pub use lunatik_cache::default_cache_folder;
pub use lunatik_compiler::{Compilation, Declarations, Declared, Report, Severity};
#[cfg(feature = "cluster")]
pub use lunatik_daemon::ClusterSettings;
#[cfg(feature = "daemon")]
pub use lunatik_daemon::{Metrics, default_data_folder};
pub use lunatik_engine::{
    Fault, FaultKind, ListRef, Location, MAX_MEMORY_LIMIT, Posted, Program, Reply, Tier, ValueRef,
};
pub use lunatik_files::{Source, SourceKind};
#[cfg(feature = "lua")]
pub use lunatik_glue::LuaAllocator;
pub use lunatik_lso::{Dialect, Event, EventRef, Signature, Type, Value};
#[cfg(feature = "net")]
pub use lunatik_net::{AllowedHost, NetworkSettings, PublicUrl};
pub use lunatik_state::{
    Binding, Budgets, Builtins, CallBudget, Caller, Closure, HostLock, Outlook, Output, ScriptId, Timing,
    Token,
};
#[cfg(feature = "daemon")]
pub use lunatik_wire::{Destination, relay};
#[cfg(feature = "lua")]
pub use mlua;

pub use crate::closures::{BuiltinFn, IntoBuiltin};
pub use crate::engine::Engine;
pub use crate::function::{DynamicFunction, Function};
pub use crate::instance::Instance;
pub use crate::linker::Linker;
pub use crate::locked::Locked;
pub use crate::module::Module;
#[cfg(feature = "daemon")]
pub use crate::registry::Registry;
pub use crate::settings::Settings;
pub use crate::state::{Lent, State};
pub use crate::values::{
    Arguments, BuiltinResult, CallResult, Key, KeyRef, Later, LslValue, Parameter, Rotation, Vector,
};

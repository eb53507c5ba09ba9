//! Runs verified LSO as scripts.
//!
//! A [`Program`] is an image with its code, shared by any number of [`Script`]s. A script has globals, an LSL
//! state, a queue of events and a timer. Its code runs in the interpreter, or in whatever implements [`Compiler`];
//! the two tiers agree to the bit and preempt alike.
//!
//! There is no thread, clock or I/O here. A [`Host`] posts events, gives fuel, and answers the builtins that this
//! crate does not [implement](implements).
//!
//! ```
//! use lunatik_engine::{DEFAULT_MEMORY_LIMIT, Fuel, Host, Machine, Options, Outcome, Program, Script};
//! use lunatik_lso::{Image, assemble, verify};
//!
//! struct Lines(Vec<String>);
//!
//! impl Host for Lines {
//!     fn now(&mut self) -> std::time::Duration { Default::default() }
//!     fn print(&mut self, line: &str) { self.0.push(line.to_owned()) }
//! }
//!
//! let image = Image::parse(&assemble("on state_entry; PUSHARGI 6; PUSHARGI 7; MUL 11; PRINT 1; RETURN")?)?;
//! let program = Program::new(verify(image)?, Options::default());
//! let mut script = Script::new(program, "answer".into(), DEFAULT_MEMORY_LIMIT);
//! let (mut lines, mut fuel) = (Lines(Vec::new()), Fuel::SLICE);
//! assert_eq!(script.run(&mut Machine::new(), &mut lines, &mut fuel), Outcome::Done);
//! assert_eq!(lines.0, ["42"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod activity;
mod arguments;
mod broadcast;
mod calendar;
mod extras;
mod fault;
mod globals;
mod host;
mod lsl_state;
mod machine;
mod memory;
mod probe;
mod profile;
mod pure;
mod queue;
mod rare;
mod record;
mod script;
mod service;
mod status;
mod time;
mod words;

pub use lunatik_ir::native::Compiler;
pub use lunatik_ir::routine::scramble;
pub use lunatik_ir::{Coverage, TooLarge};
pub use lunatik_value::{ListRef, ValueRef};
pub use lunatik_vm::{Account, Clocks, Options, Program, Sampler, Stack, Tier, short_file_name};

pub use arguments::CallError;
pub use broadcast::Broadcast;
pub use fault::{Fault, FaultKind, Location};
pub use host::{BuiltinCall, Fuel, Host, HostFunction, Links, Reply};
pub use machine::Machine;
pub use memory::{DEFAULT_MEMORY_LIMIT, MAX_MEMORY_LIMIT};
pub use probe::{Cell, Position, Probe, Waypoint};
pub use pure::call_pure;
pub use queue::QUEUE_CAPACITY;
pub use record::RestoreError;
pub use script::{FunctionCall, Script};
pub use service::implements;
pub use status::{Number, Outcome, Posted, Status, Transition, Upcoming};
pub use time::SERVER_TICK;

/// What a native tier implements, and what keeps or names its code.
pub mod native {
    pub use lunatik_ir::native::*;
    pub use lunatik_vm::{Cache, CodeMap, SavedBatch};
}

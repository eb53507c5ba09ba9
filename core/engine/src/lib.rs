//! Runs verified LSO.
//!
//! A [`Program`] is an image with its code, shared by any number of [`Script`]s. Each body is lifted to a
//! [register IR](ir), optimised, and prepared for two tiers that agree to the bit and preempt alike: the
//! interpreter here, and whatever implements [`Compiler`].
//!
//! The engine has no thread, clock or I/O of its own. Its host posts events, gives fuel, and answers the
//! builtins that it does not [implement](implements).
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

mod code;
mod continuations;
mod coverage;
mod fault;
mod fibre;
mod frame;
mod interpreter;
pub mod ir;
mod lift;
mod listing;
mod module;
pub mod native;
mod optimise;
mod packed;
mod pool;
mod portable;
mod prepare;
mod program;
mod rebuild;
pub mod routine;
mod script;
mod slots;
mod stops;
mod tiering;

pub use coverage::Coverage;
pub use fault::{Fault, FaultKind, Location};
pub use listing::short_file_name;
pub use lunatik_value::{ListRef, ValueRef};
pub use native::Compiler;
pub use program::{Options, Program, Tier};
pub use script::{
    Account, BuiltinCall, CallError, Cell, Clocks, DEFAULT_MEMORY_LIMIT, Fuel, Host, MAX_MEMORY_LIMIT,
    Machine, Outcome, Position, Posted, Probe, QUEUE_CAPACITY, Reply, RestoreError, Sampler, Script, Stack,
    Status, Transition, Upcoming, Waypoint, call_pure,
};
pub use stops::TooLarge;

/// Whether the engine supplies that builtin itself. Any other comes to the host as [`Outcome::Builtin`].
pub fn implements(builtin: lunatik_lso::Builtin) -> bool {
    lift::inline_builtin(builtin).is_some() || script::Service::of(builtin).is_some()
}

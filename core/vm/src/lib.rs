//! Runs the IR: the interpreter, the frames of running code, and the choice between the tiers.
//!
//! A [`Program`] holds an image's code for all threads. A [`Fibre`] holds the frames of one handler, and an
//! [`Execution`] runs them until they [halt](Halt). At rest they can be [described](portable) in terms of bytecode and
//! [rebuilt](rebuild) in any program of that image. Nothing here knows of events or of a host's types.

mod code;
mod counters;
mod execution;
mod fibre;
mod instruction;
mod interpreter;
pub mod portable;
mod program;
pub mod rebuild;
mod sampler;

pub use code::{Code, Convention, Site, Source};
pub use execution::{Execution, Halt, SpillSpace, context};
pub use fibre::{Fibre, Frame};
pub use program::{Cache, CodeMap, Options, Program, SavedBatch, Tier, escape_controls, short_file_name};
pub use sampler::{Account, Clocks, Sampler, Stack};

//! Where scripts spend their time and memory: a [`Profile`] of one state, and an [`Overview`] of many.
//!
//! A state measures nothing until one of these is asked for, and stops when nobody is asking any more.
//! Both cross the control socket and are what `--json` prints, so a change to them is a change of protocol.

mod clocks;
mod overview;
mod profile;

pub(crate) use self::clocks::{absent_nanoseconds, processor_nanoseconds, quick_nanoseconds};
pub(crate) use self::overview::overview;
pub use self::overview::{Column, MAX_ROWS, Overview, ScriptLoad, StateLoad, Usage};
pub(crate) use self::profile::Recording;
pub use self::profile::{BuiltinTime, FunctionTime, LineTime, Profile, Profiler, ScriptTime, StackTime};

//! Where scripts spend their time and memory: a [`Profile`] of one state, and an [`Overview`] of many.
//!
//! A state measures nothing until one of these is asked for, and stops when nobody is asking any more.
//! Both cross the control socket and are what `--json` prints, so a change to them is a change of protocol.

mod overview;
mod profile;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use nix::time::ClockId;

pub(crate) use self::overview::overview;
pub use self::overview::{Column, MAX_ROWS, Overview, ScriptLoad, StateLoad, Usage};
pub(crate) use self::profile::Recording;
pub use self::profile::{BuiltinTime, FunctionTime, LineTime, Profile, Profiler, ScriptTime, StackTime};

pub(crate) fn processor_nanoseconds() -> u64 {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().map_or(0, |time| Duration::from(time).as_nanos() as u64)
}

fn quick_nanoseconds() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}

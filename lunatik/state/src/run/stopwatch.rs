//! Has a script pay for the time that its builtins take, as glue burns no fuel. A nanosecond is a unit.
//!
//! Nothing is timed under a virtual clock, whose runs must repeat.

use lunatik_engine::Fuel;

use crate::deadline::coarse_milliseconds;
use crate::state::Context;
use crate::thread_time::{absent_nanoseconds, quick_nanoseconds};

/// A slice ends when its builtins have taken this much of the processor,
const PROCESSOR_NANOSECONDS: u64 = 5_000_000;
/// or this long in all, as glue may block.
const WALL_NANOSECONDS: u64 = 20_000_000;
/// The fine clock is read after so many builtins, and whenever the coarse one has moved.
const BUILTINS_PER_READING: u32 = 8;

/// Times a step from its first builtin on.
pub(super) struct Stopwatch {
    is_running: bool,
    fuel: Fuel,
    started_ns: u64,
    /// The part of the time since then that the thread has spent off its processor.
    absent_ns: u64,
    started_ms: u64,
    builtins: u32,
}

impl Stopwatch {
    #[inline(always)]
    pub fn start(cx: Context, fuel: Fuel) -> Self {
        let is_running = !cx.state.engine().clock.is_virtual();
        let started_ns = if is_running { quick_nanoseconds() } else { 0 };
        Self { is_running, fuel, started_ns, absent_ns: 0, started_ms: coarse_milliseconds(), builtins: 0 }
    }

    /// Counts a builtin, and says whether the slice is over.
    #[inline(always)]
    pub fn lap(&mut self) -> bool {
        self.builtins += 1;
        let is_due =
            self.builtins.is_multiple_of(BUILTINS_PER_READING) || coarse_milliseconds() != self.started_ms;
        is_due && self.is_running && {
            let used = self.read();
            used >= PROCESSOR_NANOSECONDS || used + self.absent_ns >= WALL_NANOSECONDS
        }
    }

    pub fn restart(&mut self) {
        (self.started_ns, self.absent_ns, self.started_ms) = (quick_nanoseconds(), 0, coarse_milliseconds());
    }

    /// Takes the time from `fuel`, if it is more than the step has paid.
    #[inline(always)]
    pub fn stop(mut self, fuel: &mut Fuel) {
        if self.is_running {
            let used = self.read();
            self.fuel.spend(used.try_into().unwrap_or(u32::MAX));
            fuel.0 = fuel.0.min(self.fuel.0);
        }
    }

    /// The time so far, less what the thread has spent off its processor.
    fn read(&mut self) -> u64 {
        let elapsed = quick_nanoseconds() - self.started_ns;
        // Only a long step asks the kernel. The first such may be let off an absence from before it began.
        if elapsed - self.absent_ns > Fuel::SLICE.0 as u64 {
            self.absent_ns = self.absent_ns.saturating_add(absent_nanoseconds()).min(elapsed);
        }
        elapsed - self.absent_ns
    }
}

//! A script's sense of time: the length of its sleeps, and its timer.

use std::time::Duration;

use lunatik_lso::{BuiltinRef, Dialect};

/// One frame of a region, which runs 45 a second. No sleep or timer is shorter.
pub const SERVER_TICK: Duration = Duration::from_nanos(1_000_000_000 / 45);
/// Longer waits, infinite ones too, are cut to this, so that times can be added.
const A_CENTURY_IN_SECONDS: f32 = 3.2e9;

/// A script's wait in seconds, unless it is zero or less.
#[inline]
pub(crate) fn wait_of(seconds: f32) -> Option<Duration> {
    (seconds > 0.0).then(|| Duration::from_secs_f32(seconds.min(A_CENTURY_IN_SECONDS)).max(SERVER_TICK))
}

/// The sleep that a host asks for, unless it is zero.
#[inline]
pub(crate) fn host_delay(delay: Duration) -> Option<Duration> {
    (!delay.is_zero()).then(|| delay.min(Duration::from_secs(A_CENTURY_IN_SECONDS as u64)))
}

#[inline]
pub(crate) fn forced_delay(builtin: BuiltinRef, dialect: Dialect) -> Option<Duration> {
    let BuiltinRef::Standard(builtin) = builtin else { return None };
    wait_of(builtin.delay_seconds(dialect))
}

/// `now` less so many nanoseconds: the time elapsed since an origin, or the origin for a time elapsed.
pub(crate) fn since(nanoseconds: i64, now: Duration) -> i64 {
    (now.as_nanos() as i64).wrapping_sub(nanoseconds)
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timer {
    pub interval: Duration,
    pub due: Duration,
}

impl Timer {
    /// Says whether a tick is due, and moves on to the next. Missed ticks are not made up.
    pub fn tick(&mut self, now: Duration) -> bool {
        let Some(late) = now.checked_sub(self.due) else { return false };
        self.due =
            now + self.interval - Duration::from_nanos((late.as_nanos() % self.interval.as_nanos()) as u64);
        true
    }
}

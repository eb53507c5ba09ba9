//! When the glue that is running in a state must have ended, on a clock that costs one load to read.
//!
//! The glue sets the deadline, enforces it and advances the clock. The state only reads them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// The deadline of a state whose glue is not running.
pub const NEVER: u64 = u64::MAX;
/// Glue that has overrun its deadline by this much is stuck.
pub const STUCK_AFTER_MS: u64 = 1000;

static CLOCK_MS: AtomicU64 = AtomicU64::new(0);

/// A clock that advances only while some glue is in use.
#[inline]
pub fn coarse_milliseconds() -> u64 {
    CLOCK_MS.load(Relaxed)
}

/// Returns the time that the clock showed before.
pub fn set_coarse_milliseconds(now: u64) -> u64 {
    CLOCK_MS.swap(now, Relaxed)
}

pub struct Deadline(AtomicU64);

impl Deadline {
    pub(crate) fn unset() -> Self {
        Self(NEVER.into())
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub fn set(&self, milliseconds: u64) {
        self.0.store(milliseconds, Relaxed);
    }

    pub(crate) fn is_stuck(&self) -> bool {
        coarse_milliseconds().saturating_sub(self.get()) >= STUCK_AFTER_MS
    }
}

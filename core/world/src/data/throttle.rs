//! Counts calls against a limit for each period of time.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// So many calls in a period, which starts with the first of them.
#[derive(Clone, Copy)]
pub struct Rate {
    pub calls: u32,
    pub period: Duration,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Throttle {
    /// By the world's clock.
    period_end: Duration,
    calls: u32,
}

impl Throttle {
    /// Counts a call, and says whether it is within the rate.
    pub fn admit(&mut self, now: Duration, rate: Rate) -> bool {
        if self.has_lapsed(now) {
            *self = Self { period_end: now.saturating_add(rate.period), calls: 0 };
        }
        self.calls = self.calls.saturating_add(1);
        self.calls <= rate.calls
    }

    pub fn has_lapsed(&self, now: Duration) -> bool {
        now >= self.period_end
    }
}

//! Whether this node may run its states now.
//!
//! States ask before each turn, so nothing depends on another thread's being there to stop them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use nix::time::ClockId;

/// Milliseconds since the machine started. Unlike `Instant`, they go on while it is suspended.
#[derive(Clone, Copy)]
pub(super) struct Uptime(u64);

impl Uptime {
    pub fn now() -> Self {
        Self(ClockId::CLOCK_BOOTTIME.now().map_or(u64::MAX, |time| Duration::from(time).as_millis() as u64))
    }

    pub fn has_passed(self) -> bool {
        Self::now().0 >= self.0
    }
}

#[derive(Default)]
pub(crate) struct Lease {
    end: AtomicU64,
}

impl Lease {
    pub(super) fn end(&self) -> Uptime {
        Uptime(self.end.load(SeqCst))
    }

    pub(super) fn renew(&self, from: Uptime, lease_time: Duration) {
        self.end.store(from.0.saturating_add(lease_time.as_millis() as u64), SeqCst);
    }

    pub(super) fn give_up(&self) {
        self.end.store(0, SeqCst);
    }
}

impl lunatik_state::Lease for Lease {
    fn holds(&self) -> bool {
        !self.end().has_passed()
    }
}

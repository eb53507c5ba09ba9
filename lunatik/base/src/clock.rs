//! The only source of time for scripts and their alarms.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

/// How time passes for scripts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClockKind {
    /// As it does outside.
    #[default]
    Real,
    /// It skips every wait, and otherwise moves only with the fuel that is spent, so a run repeats exactly.
    /// With a seed it starts on 1 January 2025. A registry with such a clock has no workers.
    Virtual,
}

/// The system's timers do not take every time that a script can name.
const MAX_WAIT: Duration = Duration::from_secs(3600);

/// The date at which a run that must repeat begins: 2025-01-01 in UTC.
const SEEDED_START: Duration = Duration::from_secs(1_735_689_600);

pub enum Clock {
    Real(Instant),
    Virtual { started: SystemTime, nanoseconds: AtomicU64 },
}

impl Clock {
    pub fn start(kind: ClockKind, is_seeded: bool) -> Self {
        match kind {
            ClockKind::Real => Self::Real(Instant::now()),
            ClockKind::Virtual => {
                let started =
                    if is_seeded { SystemTime::UNIX_EPOCH + SEEDED_START } else { SystemTime::now() };
                Self::Virtual { started, nanoseconds: AtomicU64::new(0) }
            }
        }
    }

    #[inline]
    pub fn is_virtual(&self) -> bool {
        matches!(self, Self::Virtual { .. })
    }

    pub fn now(&self) -> Duration {
        match self {
            Self::Real(started) => started.elapsed(),
            Self::Virtual { nanoseconds, .. } => Duration::from_nanos(nanoseconds.load(Relaxed)),
        }
    }

    pub fn unix_time(&self) -> Duration {
        let time = match self {
            Self::Real(_) => SystemTime::now(),
            Self::Virtual { started, .. } => *started + self.now(),
        };
        time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    }

    /// Whether `time` can come. A virtual clock ends after some 580 years.
    pub fn reaches(&self, time: Duration) -> bool {
        u64::try_from(time.as_nanos()).is_ok()
    }

    /// How long to wait before looking at `time` again. A virtual clock jumps there instead.
    pub fn advance_to(&self, time: Duration) -> Duration {
        if let Self::Virtual { nanoseconds, .. } = self {
            nanoseconds.fetch_max(time.as_nanos().try_into().unwrap_or(u64::MAX), Relaxed);
        }
        time.saturating_sub(self.now()).min(MAX_WAIT)
    }

    /// Notes a stretch of work without a wait, so that time passes for a script that watches the clock.
    #[inline]
    pub fn note_work(&self, fuel: i32) {
        if let Self::Virtual { .. } = self {
            self.advance_to(self.now() + Duration::from_nanos(fuel.unsigned_abs().into()));
        }
    }
}

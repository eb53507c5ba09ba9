//! The date and the time of day, as LSL's builtins give them, from the time since 1970 in UTC.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

const DAY_SECONDS: u64 = 24 * 3600;
/// A region's day, unless its owner sets another.
const REGION_DAY_SECONDS: u64 = 4 * 3600;
/// Second Life's own time zone is California's.
const PACIFIC: &str = "PST8PDT,M3.2.0,M11.1.0";

/// A virtual clock can run past the year 9999, where the calendar stops.
fn instant(time: Duration) -> Timestamp {
    Timestamp::UNIX_EPOCH.checked_add(time).unwrap_or(Timestamp::MAX)
}

pub(crate) fn date(time: Duration) -> String {
    TimeZone::UTC.to_datetime(instant(time)).date().to_string()
}

pub(crate) fn timestamp(time: Duration) -> String {
    format!("{:.6}", instant(time))
}

pub(crate) fn greenwich_clock(time: Duration) -> f32 {
    (time.as_secs() % DAY_SECONDS) as f32
}

pub(crate) fn pacific_clock(time: Duration) -> f32 {
    let offset = TimeZone::posix(PACIFIC).expect("the rule is well formed").to_offset(instant(time));
    ((time.as_secs() % DAY_SECONDS + DAY_SECONDS).wrapping_add_signed(offset.seconds().into()) % DAY_SECONDS)
        as f32
}

pub(crate) fn region_clock(time: Duration) -> f32 {
    Duration::new(time.as_secs() % REGION_DAY_SECONDS, time.subsec_nanos()).as_secs_f32()
}

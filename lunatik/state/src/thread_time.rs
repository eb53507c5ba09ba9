//! Clocks that are cheap enough to read around every few microseconds of a script.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use nix::time::ClockId;

/// A thread that has lost its processor, or has slept, is seldom back within so many nanoseconds.
const SHORTEST_ABSENCE: u64 = 50_000;

/// What a thread knew at its last reading.
#[derive(Clone, Copy, Default)]
struct Reading {
    wall: u64,
    /// The kernel's figure when it was last asked, and the wall time since then.
    exact: u64,
    assumed: u64,
    shown: u64,
}

/// This thread's processor time. The kernel takes longer to tell it than most handlers take to run, so it is
/// asked only after a long interval, and a short one is taken from the wall clock.
pub fn processor_nanoseconds() -> u64 {
    thread_local!(static LAST: Cell<Reading> = Cell::default());
    let (last, wall) = (LAST.get(), quick_nanoseconds());
    let interval = wall - last.wall;
    let next = if interval < SHORTEST_ABSENCE && last.exact > 0 {
        Reading { wall, assumed: last.assumed + interval, shown: last.shown + interval, ..last }
    } else {
        let exact = exact_nanoseconds();
        let shown = last.shown + exact.saturating_sub(last.exact + last.assumed).min(interval);
        Reading { wall: quick_nanoseconds(), exact, assumed: 0, shown }
    };
    LAST.set(next);
    next.shown
}

/// How long this thread has been off its processor since it last asked. The first answer is "for ever".
pub(crate) fn absent_nanoseconds() -> u64 {
    thread_local!(static LAST: Cell<Option<i64>> = const { Cell::new(None) });
    let total = quick_nanoseconds() as i64 - exact_nanoseconds() as i64;
    LAST.replace(Some(total)).map_or(u64::MAX, |last| (total - last).max(0) as u64)
}

/// A system call, so keep it off a short event's way.
fn exact_nanoseconds() -> u64 {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().map_or(0, |time| Duration::from(time).as_nanos() as u64)
}

pub fn quick_nanoseconds() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}

#[test]
fn sleep_is_not_processor_time() {
    let (started, nap) = (processor_nanoseconds(), Duration::from_millis(200));
    assert_eq!(absent_nanoseconds(), u64::MAX);
    std::thread::sleep(nap);
    assert!(Duration::from_nanos(processor_nanoseconds() - started) < nap / 2);
    assert!(Duration::from_nanos(absent_nanoseconds()) > nap / 2);
}

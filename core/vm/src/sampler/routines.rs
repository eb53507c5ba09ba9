//! Times the routines that sampled code calls, through a second table of entries.
//!
//! A routine's fuel is taken from what is withheld, not from the slice, so it attracts no samples to the next poll.
//! Once a routine has run for long enough, the slice is cut short, and the next stop shows where it was called.

use std::cell::Cell;
use std::ptr;

use lunatik_ir::routine::{COUNT, Interceptor, Routine, TABLE, Table, intercepted};
use lunatik_value::Meter;

use super::reading_cost;

/// A routine's time is charged to a stack whenever it comes to this.
const DUE_NANOSECONDS: u64 = 20_000;

thread_local! {
    static CURRENT: Cell<*mut Stopwatch> = const { Cell::new(ptr::null_mut()) };
}

/// What the stopwatch has found in one slice.
#[derive(Default)]
pub(super) struct Lap {
    /// The script's fuel beyond what is in its meter.
    pub withheld: i32,
    /// How much of that was taken from the slice to cut it short.
    pub unused_slice: i32,
    /// A routine spent more than was withheld.
    pub has_routine_drained: bool,
    /// The time outside routines.
    pub code_nanoseconds: u64,
}

pub(super) struct Stopwatch {
    clock: fn() -> u64,
    reading_cost: u64,
    lap: Lap,
    calls: u64,
    /// By routine: time in this lap, and time from earlier ones that no stack has yet.
    times: Box<[(u64, u64); COUNT]>,
    /// The routines that have either.
    called: Vec<Routine>,
}

impl Stopwatch {
    pub fn new(clock: fn() -> u64) -> Self {
        let (reading_cost, times) = (reading_cost(clock), Box::new([(0, 0); COUNT]));
        Self { clock, reading_cost, lap: Lap::default(), calls: 0, times, called: Vec::new() }
    }

    /// Times the routines that `work` calls, with so much of the script's fuel kept out of its meter.
    pub fn install<R>(&mut self, withheld: i32, work: impl FnOnce() -> R) -> R {
        self.lap.withheld = withheld;
        CURRENT.set(self);
        work()
    }

    /// Ends a lap that took so much processor time.
    pub fn lap(&mut self, nanoseconds: u64) -> Lap {
        let available = nanoseconds.saturating_sub(2 * self.reading_cost * std::mem::take(&mut self.calls));
        let measured: u64 = self.called.iter().map(|&routine| self.times[routine as usize].0).sum();
        // The quick clock runs on while the thread does not.
        let scale = (available as f64 / measured.max(1) as f64).min(1.0);
        for &routine in &self.called {
            let (fresh, owed) = &mut self.times[routine as usize];
            *owed += (std::mem::take(fresh) as f64 * scale).ceil() as u64;
        }
        Lap { code_nanoseconds: available.saturating_sub(measured), ..std::mem::take(&mut self.lap) }
    }

    /// A routine whose time is due, as that of any is at the end.
    pub fn take_due(&mut self, is_end: bool) -> Option<(Routine, u64)> {
        let is_due = |&routine: &Routine| is_end || self.times[routine as usize].1 >= DUE_NANOSECONDS;
        let routine = self.called.swap_remove(self.called.iter().position(is_due)?);
        Some((routine, std::mem::take(&mut self.times[routine as usize].1)))
    }

    fn note(&mut self, routine: Routine, nanoseconds: u64, fuel_before: i32, fuel_left: &Cell<i32>) {
        let (lap, (fresh, owed)) = (&mut self.lap, &mut self.times[routine as usize]);
        if *fresh + *owed == 0 && !self.called.contains(&routine) {
            self.called.push(routine);
        }
        *fresh += nanoseconds.saturating_sub(self.reading_cost);
        self.calls += 1;

        let spent = fuel_before - fuel_left.get();
        let refund = spent.min(lap.withheld);
        lap.has_routine_drained |= refund < spent;
        let left = fuel_left.get() + refund;
        let taken = if *fresh + *owed >= DUE_NANOSECONDS { left.max(0) } else { 0 };
        fuel_left.set(left - taken);
        lap.withheld += taken - refund;
        lap.unused_slice += taken;
    }
}

/// The routines' entries for code that runs within [`Stopwatch::install`].
pub(super) static TIMED_ENTRIES: Table = intercepted::<Stopwatch>();

impl Interceptor for Stopwatch {
    #[inline(never)]
    unsafe fn call(routine: Routine, meter: &Meter, [a, b, c, d]: [u64; 4], extra: *mut u64) -> u64 {
        // SAFETY: `install` borrows it while the code runs, and routines call no code of a script's.
        let (stopwatch, fuel) = (unsafe { &mut *CURRENT.get() }, &meter.fuel);
        let (fuel_before, started) = (fuel.get(), (stopwatch.clock)());
        // SAFETY: the caller's promise.
        let result = unsafe { TABLE.entries[routine as usize](meter, a, b, c, d, extra) };
        stopwatch.note(routine, (stopwatch.clock)() - started, fuel_before, fuel);
        result
    }
}

/// The builtin or operator that a routine does the work of.
pub(super) fn name(routine: Routine) -> &'static str {
    use Routine::*;
    routine.builtin_name().unwrap_or(match routine {
        Character | SubStringOfSum => "llGetSubString",
        StartsWith => "llSubStringIndex",
        SetInteger | SetFloat | SetString | SetKey | SetVector => "llListReplaceList",
        FindInteger | FindString | FindKey | FindAsMade => "llListFindList",
        AppendText | Concatenate => "(string +)",
        TextEqual | TextCompare => "(string ==)",
        AppendList | PrependList => "(list +)",
        _ if routine.pushes() => "(list +)",
        _ => "(cast)",
    })
}

//! The profiler: runs frames in either tier, in short slices of random length, and times each slice.
//!
//! A slice is some of the script's own fuel, so it ends at a poll, and its time goes to the frames that are there.
//! The rest of the fuel is withheld meanwhile, so the script is preempted exactly where it would be unobserved.
//! [`routines`] and host calls are timed one by one. [`attribution`] turns the samples into places in bytecode,
//! with the odds that [`branches`] has counted.

mod attribution;
mod branches;
mod graph;
mod routines;

use std::sync::Arc;

use lunatik_ir::native::{Context, HostResult};
use lunatik_ir::routine::Routine;
use lunatik_ir::{Request, Start};
use lunatik_lso::BodyId;
use rustc_hash::FxHashMap;

pub use attribution::Stack;
use branches::Branches;
use routines::{Stopwatch, TIMED_ENTRIES};

use crate::execution::{Execution, Halt};
use crate::fibre::{Fibre, Frame};
use crate::interpreter::call_host;
use crate::program::{Program, TURN_FUEL, Tier};

/// The longest slice grows by one unit of fuel for so many nanoseconds that have been sampled.
const NANOSECONDS_PER_FUEL: u64 = 100;
/// The bounds on the longest slice, in fuel: some microseconds of native code.
const LONGEST_SLICE: (u64, u64) = (32_000, 125_000);
/// The longest slice after a sample that was [rejected](Sampler::accepts), in fuel.
const SHORT_SLICE: i32 = 2_000;
/// A stack keeps its outermost frame, and so many of the innermost.
const INNERMOST_FRAMES: usize = 48;
/// Past so many different stacks, a new one keeps only its two ends.
const MOST_STACKS: usize = 20_000;

/// What a [`Sampler`] measures with, in nanoseconds from any moment.
#[derive(Clone, Copy)]
pub struct Clocks {
    /// This thread's processor time.
    pub processor: fn() -> u64,
    /// A clock that is cheap enough to read around every routine.
    pub quick: fn() -> u64,
}

/// What one reading of a clock adds to an interval.
fn reading_cost(clock: fn() -> u64) -> u64 {
    let mut costs: [u64; 15] = std::array::from_fn(|_| clock().abs_diff(clock()));
    *costs.select_nth_unstable(7).1
}

/// A frame's code, and the site at which it rests unless it has returned.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SampledFrame {
    body: BodyId,
    start: Start,
    site: Option<u32>,
}

impl SampledFrame {
    fn of(frame: Frame) -> Self {
        let code = frame.code();
        let site = code.sites.element_offset(frame.site()).map(|index| index as u32);
        Self { body: code.body(), start: code.start, site }
    }
}

/// What time was spent on, seen from a stop.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Work {
    /// The code from there to the next poll, which that poll has paid for.
    Ahead,
    /// A routine that ran shortly before.
    Routine(Routine),
    /// The builtin that is called there.
    Builtin(u32),
}

/// Where a [`Sampler`] keeps the time of one kind of work on one stack.
#[derive(Clone, Copy)]
pub struct Account(usize);

/// The samples of all scripts of one program.
pub struct Sampler {
    program: Arc<Program>,
    clocks: Clocks,
    reading_cost: u64,
    stopwatch: Stopwatch,
    branches: Branches,
    accounts: FxHashMap<(Vec<SampledFrame>, Work), Account>,
    nanoseconds: Vec<u64>,
    total: u64,
    /// The fuel of the last run from each place, so that a short one is sampled too.
    run_lengths: FxHashMap<SampledFrame, i32>,
    pending_builtin: Option<Account>,
    /// The largest share of its fuel that a poll has lately been found to use.
    best_share: f64,
    random: u64,
}

impl Sampler {
    /// With no samples yet.
    pub fn new(program: Arc<Program>, clocks: Clocks) -> Self {
        Self {
            program,
            clocks,
            reading_cost: reading_cost(clocks.processor),
            stopwatch: Stopwatch::new(clocks.quick),
            branches: Branches::default(),
            accounts: FxHashMap::default(),
            nanoseconds: Vec::new(),
            total: 0,
            run_lengths: FxHashMap::default(),
            pending_builtin: None,
            best_share: 0.0,
            random: 0,
        }
    }

    /// The nanoseconds in all accounts.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The account of the builtin at which a script has just halted, for whoever times the answer.
    pub fn pending_builtin(&self) -> Option<Account> {
        self.pending_builtin
    }

    /// Adds the interval between two readings of the processor's clock, less what they cost. Returns that.
    pub fn charge_interval(&mut self, account: Account, nanoseconds: u64) -> u64 {
        let net = nanoseconds.saturating_sub(self.reading_cost);
        self.charge(account, net);
        net
    }

    fn charge(&mut self, account: Account, nanoseconds: u64) {
        self.nanoseconds[account.0] += nanoseconds;
        self.total += nanoseconds;
    }

    fn account(&mut self, stack: &[SampledFrame], work: Work) -> Account {
        let mut key = (stack.to_vec(), work);
        if stack.len() > 2 && self.accounts.len() >= MOST_STACKS && !self.accounts.contains_key(&key) {
            key.0.drain(1..stack.len() - 1);
        }
        *self.accounts.entry(key).or_insert_with(|| {
            self.nanoseconds.push(0);
            Account(self.nanoseconds.len() - 1)
        })
    }

    fn charge_stack(&mut self, stack: &[SampledFrame], work: Work, nanoseconds: u64) {
        if nanoseconds > 0 {
            let account = self.account(stack, work);
            self.charge(account, nanoseconds);
        }
    }

    /// Whether a sample at that poll counts. Slices end at a poll in proportion to its price, which is that of its
    /// longest path. So a sample is kept in proportion to the share of that price which the code really uses.
    fn accepts(&mut self, poll: SampledFrame) -> bool {
        let share = self.branches.used_share(poll);
        self.best_share = share.max(self.best_share * 0.995);
        self.draw() * self.best_share < share
    }

    /// From 0 to just under 1.
    fn draw(&mut self) -> f64 {
        self.random =
            self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        f64::from((self.random >> 32) as u32) / 2f64.powi(32)
    }

    /// Its clock of processor time.
    pub fn processor_nanoseconds(&self) -> u64 {
        (self.clocks.processor)()
    }

    /// As [`Execution::run`], with the same outcome. `at_stop` sees the frames at the end of each slice.
    ///
    /// # Safety
    /// As for that, and the top frame is at a site.
    #[doc(hidden)]
    pub unsafe fn run(&mut self, execution: &mut Execution, at_stop: &mut dyn FnMut(&Execution)) -> Halt {
        extern "C" fn halt(_: &Context, _: u32, _: *const u64, _: &mut HostResult, _: i64) -> bool {
            false
        }
        assert!(std::ptr::eq(&*self.program, execution.program), "a sampler is for one program");
        let context = execution.context;
        context.routines.set(&TIMED_ENTRIES);
        loop {
            // The code halts at each builtin, and the host is called from here, where the stack can be seen.
            let host_call = context.services.host_call.replace(halt);
            // SAFETY: the caller's promise, and an answered frame is ready again.
            let (halt, stack) = unsafe { self.run_slices(execution, at_stop) };
            context.services.host_call.set(host_call);
            self.pending_builtin = None;
            let Halt::HostCall(Request::Builtin(builtin)) = halt else { return halt };

            let (account, started) =
                (self.account(&stack, Work::Builtin(builtin)), self.processor_nanoseconds());
            let (stack_bytes, outgoing) =
                (execution.fibre.stack_bytes(), execution.fibre.outgoing().as_mut_ptr());
            // SAFETY: the code has halted at that builtin, with the arguments in the outgoing registers.
            let has_answered = unsafe { call_host(context, builtin, outgoing, stack_bytes) };
            self.charge_interval(account, self.processor_nanoseconds() - started);
            if !has_answered {
                self.pending_builtin = Some(account);
                return halt;
            }
        }
    }

    /// Runs slices until the frames halt for more than the end of one. Gives the stack there too.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn run_slices(
        &mut self,
        execution: &mut Execution,
        at_stop: &mut dyn FnMut(&Execution),
    ) -> (Halt, Vec<SampledFrame>) {
        let (meter, clock) = (&execution.context.meter, self.clocks.processor);
        let (fuel, first_fuel, mut sampled) = (&meter.fuel, meter.fuel.get(), sampled_stack(execution.fibre));
        let origin = *sampled.last().expect("a frame is ready");
        let expected_length = self.run_lengths.get(&origin).copied().unwrap_or(0);
        let usual = (self.total / NANOSECONDS_PER_FUEL).clamp(LONGEST_SLICE.0, LONGEST_SLICE.1) as i32;
        let (mut slice, mut uncharged, mut longest) = (-1, 0, usual);
        loop {
            if slice < 0 {
                let is_warming = self.program.options().tier != Tier::Interpreter
                    && execution.fibre.top().is_some_and(|top| top.code().native.get().is_none());
                // Of a longer slice, the interpreter would withhold a part itself, unseen by the stopwatch.
                let longest = if is_warming { longest.min(TURN_FUEL) } else { longest };
                // Random, so that slices cannot keep step with a loop.
                slice = (self.draw() * f64::from(expected_length.max(first_fuel - fuel.get()).min(longest)))
                    as i32;
            }
            let given = slice.min(fuel.get());
            let withheld = fuel.replace(given) - given;

            let copies = self.branches.choose(&self.program, execution.fibre);
            let started = clock();
            // SAFETY: the caller's promise, and the frames are as they were for `choose`.
            let run =
                || unsafe { self.branches.trace(&copies, execution).unwrap_or_else(|| execution.run()) };
            let halt = self.stopwatch.install(withheld, run);
            let lap = self.stopwatch.lap((clock() - started).saturating_sub(self.reading_cost));
            self.branches.collect();
            at_stop(execution);
            slice = fuel.get() + lap.unused_slice;
            fuel.set(fuel.get() + lap.withheld);
            uncharged += lap.code_nanoseconds;

            let is_poll = matches!(halt, Halt::Preempted);
            let goes_on = is_poll && fuel.get() >= 0;
            let mut stack = sampled_stack(execution.fibre);
            if stack.is_empty() {
                stack.push(SampledFrame { site: None, ..sampled[0] });
            }
            while let Some((routine, nanoseconds)) = self.stopwatch.take_due(!goes_on) {
                self.charge_stack(&stack, Work::Routine(routine), nanoseconds);
            }
            // A sample is a poll at which the slice ran out. Time that is left at the end goes to the last sample.
            let is_sample = is_poll && slice < 0 && !lap.has_routine_drained;
            let is_accepted = is_sample && self.accepts(stack[stack.len() - 1]);
            longest = if is_sample && !is_accepted { SHORT_SLICE } else { usual };
            if is_accepted {
                sampled.clone_from(&stack);
            }
            if is_accepted || !goes_on {
                self.charge_stack(&sampled, Work::Ahead, std::mem::take(&mut uncharged));
            }
            if !goes_on {
                self.run_lengths.insert(origin, first_fuel - fuel.get());
                return (halt, stack);
            }
        }
    }
}

/// The outermost frame comes first.
fn sampled_stack(fibre: &Fibre) -> Vec<SampledFrame> {
    let mut frames = fibre.frames();
    let outermost = frames.next();
    let mut stack: Vec<_> =
        frames.rev().take(INNERMOST_FRAMES).chain(outermost).map(SampledFrame::of).collect();
    stack.reverse();
    stack
}

#[cfg(test)]
mod tests {
    use lunatik_lso::{Image, assemble, verify};

    use super::*;

    #[test]
    fn past_20_000_stacks_a_new_one_keeps_only_its_two_ends() {
        let image = Image::parse(&assemble("on state_entry; RETURN").unwrap()).unwrap();
        let program = Program::new(verify(image).unwrap(), Default::default());
        let mut sampler = Sampler::new(program, Clocks { processor: || 0, quick: || 0 });
        let rest = |site| SampledFrame { body: BodyId(0), start: Start::Call, site: Some(site) };
        let mut account = |middle| sampler.account(&[rest(0), rest(middle), rest(0)], Work::Ahead).0;
        assert!((0..20_000).all(|middle| account(middle) == middle as usize));
        assert_eq!([20_000, 20_001, 19_999].map(account), [20_000, 20_000, 19_999]);
    }
}

//! Runs a script under observation: its real code, in either tier, in short slices of random length.
//!
//! Each slice is timed and charged to the frames at which it stopped. Fuel is only held back and handed out
//! again, so the script is preempted exactly where it would have been. Routines and builtins are timed
//! apart from the code around them. The clocks are the host's.

mod attribution;
mod branches;
mod routines;
mod shape;

use std::sync::Arc;

use lunatik_lso::{BodyId, BuiltinRef};
use lunatik_value::Meter;
use rustc_hash::FxHashMap;

pub use attribution::Stack;
use branches::Branches;
pub(crate) use branches::count;
use routines::Stopwatch;
pub(crate) use routines::timed;

use super::{Fuel, Host, Machine, Script, Status};
use crate::fibre::{Fibre, Halt};
use crate::frame::Frame;
use crate::ir::Request;
use crate::lift::Start;
use crate::native::Context;
use crate::program::{Program, Tier};
use crate::routine::{Routine, TIMED_ENTRIES};
use crate::tiering::TURN_FUEL;

/// Slices lengthen as the samples come in, by one unit of fuel for so many nanoseconds of them.
const NANOSECONDS_PER_FUEL: u64 = 100;
/// Some microseconds of native code.
const LONGEST_SLICE: (u64, u64) = (32_000, 125_000);
/// Follows a draw that did not count.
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
struct Rest {
    body: BodyId,
    start: Start,
    site: Option<u32>,
}

impl Rest {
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
    /// The builtin that is asked for there.
    Builtin(BuiltinRef),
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
    accounts: FxHashMap<(Vec<Rest>, Work), Account>,
    nanoseconds: Vec<u64>,
    total: u64,
    /// The fuel of the last run from each place, so that a short one is sampled too.
    run_lengths: FxHashMap<Rest, i32>,
    asked: Option<Account>,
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
            asked: None,
            best_share: 0.0,
            random: 0,
        }
    }

    /// The nanoseconds in all accounts.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The account of the builtin that a script has last asked for.
    pub fn asked(&self) -> Option<Account> {
        self.asked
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

    fn account(&mut self, stack: &[Rest], work: Work) -> Account {
        let mut key = (stack.to_vec(), work);
        if stack.len() > 2 && self.accounts.len() >= MOST_STACKS && !self.accounts.contains_key(&key) {
            key.0.drain(1..stack.len() - 1);
        }
        *self.accounts.entry(key).or_insert_with(|| {
            self.nanoseconds.push(0);
            Account(self.nanoseconds.len() - 1)
        })
    }

    fn charge_stack(&mut self, stack: &[Rest], work: Work, nanoseconds: u64) {
        if nanoseconds > 0 {
            let account = self.account(stack, work);
            self.charge(account, nanoseconds);
        }
    }

    /// Whether a draw at that poll counts. One that pays for a long path which is seldom taken draws too many.
    fn accepts(&mut self, poll: Rest) -> bool {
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
}

impl Script {
    /// As [`resume`](Self::resume), with the same outcome. It raises `peak_memory` to the most that the script
    /// uses, and gives its time to `sampler`, which must be that of its program.
    pub fn resume_observed(
        &mut self,
        machine: &mut Machine,
        host: &mut dyn Host,
        fuel: &mut Fuel,
        peak_memory: &mut u32,
        mut sampler: Option<&mut Sampler>,
    ) -> Status {
        assert!(sampler.as_ref().is_none_or(|sampler| Arc::ptr_eq(&sampler.program, &self.program)));
        if self.timer.is_some() {
            self.check_timer(host.now());
        }
        if self.activity.is_none() {
            // With no fuel it stops at its first instruction, having paid for what follows.
            let mut debt = Fuel(0);
            let started = self.start_next(machine, host, &mut debt);
            fuel.0 += debt.0;
            match started {
                Ok(()) | Err(Status::Preempted) => {}
                Err(status) => return status,
            }
        }
        loop {
            if let Err(status) = self.get_ready(host, *fuel) {
                return status;
            }
            let mut context =
                Context::new(Meter::of(self.balance, fuel.0), self.globals.as_mut_ptr(), self.chosen_state);
            let (halt, asked) = match sampler.as_deref_mut() {
                None => (self.run_frames(&context, machine, peak_memory, |_, _| None), None),
                Some(sampler) => {
                    context.routines = TIMED_ENTRIES.as_ptr();
                    let halt = self.run_slices(&context, machine, peak_memory, sampler);
                    (halt, sampler.asked.map(|account| (account, (sampler.clocks.processor)())))
                }
            };
            let step = self.attend(halt, &context, machine, host, fuel);
            if let (Some(sampler), Some((account, started))) = (sampler.as_deref_mut(), asked) {
                sampler.charge_interval(account, (sampler.clocks.processor)() - started);
            }
            if let Err(status) = step {
                return status;
            }
        }
    }

    /// The outermost frame comes first.
    fn sampled_stack(&self) -> Vec<Rest> {
        let mut frames = self.frames();
        let outermost = frames.next();
        let mut stack: Vec<_> = frames.rev().take(INNERMOST_FRAMES).chain(outermost).map(Rest::of).collect();
        stack.reverse();
        stack
    }

    /// `begin` may run them for a start, and leaves them ready unless they halt.
    fn run_frames(
        &mut self,
        context: &Context,
        machine: &mut Machine,
        peak_memory: &mut u32,
        begin: impl FnOnce(&mut Fibre, &Program) -> Option<Halt>,
    ) -> Halt {
        let activity = self.activity.as_deref_mut().expect("a frame is ready");
        let outermost = activity.fibre.frames().next().map_or(0, |frame| frame.stack);
        let halt = context.meter.install(|| match begin(&mut activity.fibre, &self.program) {
            Some(halt) => halt,
            // SAFETY: the frame is ready or at a poll, and the context is this script's.
            None => unsafe { activity.fibre.run(&self.program, context, &mut machine.spill_space) },
        });
        let limit = i64::from(self.memory_limit);
        let stack = self.stack_bytes();
        let used = limit - (context.meter.least_room() - outermost).min(context.meter.room.get() - stack);
        *peak_memory = (used.clamp(0, limit) as u32).max(*peak_memory);
        halt
    }

    /// Runs the frames until they halt as they would unobserved.
    fn run_slices(
        &mut self,
        context: &Context,
        machine: &mut Machine,
        peak_memory: &mut u32,
        sampler: &mut Sampler,
    ) -> Halt {
        let (tank, clock) = (&context.meter.fuel, sampler.clocks.processor);
        let (first_fuel, mut sampled) = (tank.get(), self.sampled_stack());
        let origin = *sampled.last().expect("a frame is ready");
        let expected_length = sampler.run_lengths.get(&origin).copied().unwrap_or(0);
        let usual = (sampler.total / NANOSECONDS_PER_FUEL).clamp(LONGEST_SLICE.0, LONGEST_SLICE.1) as i32;
        let (mut slice, mut uncharged, mut longest) = (-1, 0, usual);
        loop {
            if slice < 0 {
                let is_warming = self.program.options().tier != Tier::Interpreter
                    && self.frames().next_back().is_some_and(|top| top.code().native.get().is_none());
                // Code that may yet go native has fuel kept from it, beyond a routine's reach, above that.
                let longest = if is_warming { longest.min(TURN_FUEL) } else { longest };
                // Random, so that slices cannot keep step with a loop.
                slice = (sampler.draw()
                    * f64::from(expected_length.max(first_fuel - tank.get()).min(longest)))
                    as i32;
            }
            let given = slice.min(tank.get());
            sampler.stopwatch.hold_back(tank.replace(given) - given);

            let fibre = &self.activity.as_ref().expect("a frame is ready").fibre;
            let twins = sampler.branches.choose(&self.program, fibre);
            let trace = |fibre: &mut Fibre, program: &Program| match twins[..] {
                [] => None,
                // SAFETY: the frames are as they were for `choose`, and `run_frames` has installed the meter.
                _ => unsafe { sampler.branches.trace(&twins, fibre, program, context) },
            };

            let started = clock();
            let run = || self.run_frames(context, machine, peak_memory, trace);
            let halt = sampler.stopwatch.install(&context.meter, run);
            let lap = sampler.stopwatch.lap((clock() - started).saturating_sub(sampler.reading_cost));
            sampler.branches.note();
            slice = tank.get() + lap.unused_slice;
            tank.set(tank.get() + lap.held_back);
            uncharged += lap.code_nanoseconds;

            let is_poll = matches!(halt, Halt::Preempted);
            let goes_on = is_poll && tank.get() >= 0;
            let mut stack = self.sampled_stack();
            if stack.is_empty() {
                stack.push(Rest { site: None, ..sampled[0] });
            }
            while let Some((routine, nanoseconds)) = sampler.stopwatch.take_due(!goes_on) {
                sampler.charge_stack(&stack, Work::Routine(routine), nanoseconds);
            }
            sampler.asked = match halt {
                Halt::Asked(Request::Builtin(builtin)) => {
                    Some(sampler.account(&stack, Work::Builtin(builtin)))
                }
                _ => None,
            };
            // Only a poll at which the slice ran out is a draw. What is left at the end goes to the last fair one.
            let is_drawn = is_poll && slice < 0 && !lap.has_routine_drained;
            let is_fair = is_drawn && sampler.accepts(stack[stack.len() - 1]);
            longest = if is_drawn && !is_fair { SHORT_SLICE } else { usual };
            if is_fair {
                sampled = stack;
            }
            if is_fair || !goes_on {
                sampler.charge_stack(&sampled, Work::Ahead, std::mem::take(&mut uncharged));
            }
            if !goes_on {
                sampler.run_lengths.insert(origin, first_fuel - tank.get());
                return halt;
            }
        }
    }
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
        let rest = |site| Rest { body: BodyId(0), start: Start::Call, site: Some(site) };
        let mut account = |middle| sampler.account(&[rest(0), rest(middle), rest(0)], Work::Ahead).0;
        assert!((0..20_000).all(|middle| account(middle) == middle as usize));
        assert_eq!([20_000, 20_001, 19_999].map(account), [20_000, 20_000, 19_999]);
    }
}

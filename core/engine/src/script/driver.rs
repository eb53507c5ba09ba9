//! Runs a script: starts its next handler, does what its code asks for, and changes its LSL state.

use std::mem;
use std::time::Duration;

use lunatik_library::cast::print_item;
use lunatik_library::checked::{self, Checked};
use lunatik_lso::{Builtin, BuiltinRef, Dialect, Event, Type, Value};
use lunatik_value::{Item, Meter};

use super::arguments::Arguments;
use super::host_call::{BuiltinCall, Caller, Deferred, HostCalls, Reply};
use super::queue::{Queue, forced_delay, wait_of};
use super::{Activity, Handlers, Job, Script, Service, Status, Transition, Urgent, Wait, since};
use crate::fault::FaultKind;
use crate::fibre::{Halt, SpillSpace};
use crate::ir::Request;
use crate::native::Context;
use crate::pool::unmetered;
use crate::prepare::STOP_FUEL;
use crate::slots;

/// What a script needs from whoever runs it.
pub trait Host {
    /// The time since any fixed moment. It is read only for timers, sleeps and the script's own clock.
    fn now(&mut self) -> Duration;
    /// Shows a line of `print`.
    fn print(&mut self, line: &str);
    /// The time since 1970 began, in UTC.
    fn unix_time(&mut self) -> Duration {
        self.now()
    }
    /// Shows a builtin's complaint about its arguments, after which the script goes on.
    fn warn(&mut self, _message: &str) {}
    /// Is offered each call of an import, of a builtin that the engine [lacks](crate::implements), or of one that
    /// is [hosted](crate::Options::hosted): once, while the script's code waits in place. A panic faults the script.
    fn builtin(&mut self, _call: &mut BuiltinCall<'_>) -> Reply {
        Reply::Declined
    }
}

/// How much work a script may do before it is preempted. A unit is about one simple operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fuel(pub i32);

impl Fuel {
    /// One turn: some tens of microseconds of native code, and some hundreds of the interpreter.
    pub const SLICE: Self = Self(250_000);

    /// Pays for work that has been done. The debt stops far from overflow.
    #[inline]
    pub fn spend(&mut self, units: u32) {
        self.0 = self.0.saturating_sub_unsigned(units).max(-(1 << 30));
    }
}

/// The texts of a list that is printed may come to this, or to the script's memory limit if that is more.
const PRINTED_LIST_BYTES: usize = 16 << 20;

/// What frames may count, whatever the memory limit, as saving or dropping them cannot be preempted. It is looked
/// at where code stops, so that a call pays nothing for it.
pub(super) const STACK_BYTES: i64 = 16 << 20;

/// An allocator with size classes starts a block of so many slots on a cache line.
const CACHE_LINE_SLOTS: usize = 8;

/// Enough for builtins that call into other scripts.
const MOST_SPARE_ACTIVITIES: usize = 8;

/// Working space that scripts borrow while they run, so that an idle one holds none.
#[derive(Default)]
pub struct Machine {
    #[allow(clippy::vec_box, reason = "a script holds one by its box")]
    spare: Vec<Box<Activity>>,
    /// The arguments of the request in hand, or a call's result.
    values: Vec<Value>,
    pub(super) spill_space: SpillSpace,
    /// Why code has stopped at a builtin that its host was offered.
    pub(super) deferred: Option<Deferred>,
}

// SAFETY: between runs a machine holds no frame, and so no pointer and no counted value.
unsafe impl Send for Machine {}

impl Machine {
    /// An empty one.
    pub fn new() -> Self {
        Self::default()
    }

    /// What the last [`Status::Builtin`] or [`Status::Returned`] came with, until any script runs again.
    /// A host that takes the vector away saves an allocation by putting it back.
    #[inline]
    pub fn values(&mut self) -> &mut Vec<Value> {
        &mut self.values
    }

    #[inline(always)]
    fn keep(&mut self, mut activity: Box<Activity>) {
        activity.fibre.let_go();
        if !activity.fibre.is_oversized() && self.spare.len() < MOST_SPARE_ACTIVITIES {
            self.spare.push(activity);
        }
    }
}

/// The [`HostCalls`] for a script. It borrows only fields that running code leaves alone.
macro_rules! host_calls {
    ($script:expr, $host:expr, $machine:expr) => {
        HostCalls {
            host: &mut *$host,
            caller: Caller {
                program: &$script.program,
                name: &$script.name,
                extras: &$script.extras,
                memory_limit: $script.memory_limit,
            },
            deferred: &mut $machine.deferred,
        }
    };
}
pub(super) use host_calls;

/// Ends [`Script::resume`] early.
type Step<T = ()> = Result<T, Status>;

impl Script {
    /// Works on one handler or call, and subtracts the fuel that it spends.
    #[inline]
    pub fn resume(&mut self, machine: &mut Machine, host: &mut dyn Host, fuel: &mut Fuel) -> Status {
        if self.timer.is_some() {
            self.check_timer(host.now());
        }
        loop {
            let step = match self.activity {
                None => self.start_next(machine, host, fuel),
                Some(_) => self.go_on(machine, host, fuel),
            };
            if let Err(status) = step {
                return status;
            }
        }
    }

    pub(super) fn check_timer(&mut self, now: Duration) {
        if self.timer.as_mut().is_some_and(|timer| timer.tick(now)) && self.handler(Event::TIMER).is_some() {
            self.queue.push(Event::TIMER.into(), Arguments::NONE, self.memory_limit);
        }
    }

    #[cold]
    pub(super) fn stop_on(&mut self, kind: FaultKind) -> Status {
        self.fail(kind);
        Status::Faulted
    }

    /// Leaves a top frame that can go on.
    #[inline(always)]
    pub(super) fn get_ready(&mut self, host: &mut dyn Host, fuel: Fuel) -> Step {
        let activity = self.activity.as_deref_mut().expect("a handler or call is under way");
        match &mut activity.wait {
            // What the driver or the host has answered was paid for afterwards, so this is its poll.
            Wait::Fuel | Wait::Word(_) | Wait::Delay(None, _) if fuel.0 < 0 => return Err(Status::Preempted),
            Wait::Answer(..) => return Err(Status::Waiting),
            Wait::Delay(Some(delay), answer) => {
                activity.wait = Wait::Until(host.now() + *delay, answer.take());
                return Err(Status::Sleeping);
            }
            Wait::Until(end, _) if host.now() < *end => return Err(Status::Sleeping),
            Wait::Fuel | Wait::Word(_) | Wait::Delay(None, _) | Wait::Until(..) => {}
        }
        if activity.fibre.is_parked() {
            self.balance.metered(|| activity.fibre.unpark());
        }
        let answer = match &mut activity.wait {
            &mut Wait::Word(Some(word)) => {
                activity.fibre.outgoing()[0] = word.into();
                None
            }
            Wait::Delay(_, answer) | Wait::Until(_, answer) => answer.take(),
            _ => None,
        };
        (activity.wait, activity.kept_bytes) = (Wait::Fuel, 0);
        answer.map_or(Ok(()), |answer| self.take_answer(&answer))
    }

    fn take_answer(&mut self, answer: &Value) -> Step {
        let write = |script: &mut Self| {
            slots::write(script.activity.as_mut().expect("a frame has asked").fibre.outgoing(), answer)
        };
        self.beside_frames(write).map_err(|why| self.stop_on(why.into()))
    }

    /// Starts the next handler or call, and runs it to its first stop.
    #[inline(never)]
    pub(super) fn start_next(&mut self, machine: &mut Machine, host: &mut dyn Host, fuel: &mut Fuel) -> Step {
        let (job, body, arguments) = match &self.urgent {
            Urgent::Nothing => {
                if let Some(extras) = &mut self.extras {
                    if extras.holds_back(&self.queue, || host.now()) {
                        return Err(Status::Sleeping);
                    }
                    extras.set_detail(
                        self.queue.front().and_then(|(_, arguments)| arguments.detail()).cloned(),
                    );
                }
                let Some((event, arguments)) = self.queue.front() else { return Err(Status::Idle) };
                (Job::Handler, self.handler(*event), arguments)
            }
            Urgent::Entry(_) => {
                if let Some(end) = self.held_until() {
                    if host.now() < end {
                        return Err(Status::Sleeping);
                    }
                    // Since the reset, only an event that waits can have come to need them.
                    self.extras = self.extras.take().filter(|_| !self.queue.is_empty());
                    self.extras.iter_mut().for_each(|extras| extras.is_holding_event = false);
                }
                if self.time_origin.is_none() && self.program.module.reads_time {
                    self.time_origin = Some(since(0, host.now()));
                }
                (Job::Handler, self.handler(Event::STATE_ENTRY), &Arguments::NONE)
            }
            Urgent::Exit(to) => (Job::Exit(*to), self.handler(Event::STATE_EXIT), &Arguments::NONE),
            Urgent::Call(body, arguments) => {
                (Job::Call(self.program.module.body(*body).result), Some(*body), arguments)
            }
        };
        let Some(body) = body else {
            // An event is queued only if it has a handler.
            self.urgent = Urgent::Nothing;
            return Err(Status::Done);
        };
        let (code, mut activity) = (self.program.code(body), machine.spare.pop().unwrap_or_default());
        if let Err(why) = arguments.write(activity.fibre.reserve(code, &self.program), &mut self.balance) {
            return Err(self.stop_on(why.into()));
        }
        match self.urgent {
            Urgent::Nothing => self.queue.advance(),
            _ => self.urgent = Urgent::Nothing,
        }

        let stack = self.program.module.frame_bytes(body).into();
        let context =
            Context::new(Meter::of(self.balance, fuel.0), self.globals.as_mut_ptr(), self.chosen_state);
        let mut calls = host_calls!(self, host, machine);
        calls.attach(&context);
        let halt = context.meter.install(
            #[inline(always)]
            // SAFETY: `post` and `begin_call` made the arguments the body's parameters, and the context is
            // this script's.
            || unsafe {
                activity.fibre.start(code, stack, &self.program, &context, &mut machine.spill_space)
            },
        );
        let leaves_nothing_to_do = self.extras.is_none() && context.chosen_state.get() == Context::NO_STATE;
        if matches!((&halt, job), (Halt::Returned, Job::Handler)) && leaves_nothing_to_do {
            (self.balance, fuel.0) = (context.meter.balance(), context.meter.fuel.get());
            machine.keep(activity);
            return Err(Status::Done);
        }
        activity.job = job;
        self.activity = Some(activity);
        self.attend(halt, &context, machine, host, fuel)
    }

    /// Runs the handler or call that is under way to its next stop.
    #[inline(never)]
    fn go_on(&mut self, machine: &mut Machine, host: &mut dyn Host, fuel: &mut Fuel) -> Step {
        self.get_ready(host, *fuel)?;
        let activity = self.activity.as_deref_mut().expect("a frame is ready");
        let context =
            Context::new(Meter::of(self.balance, fuel.0), self.globals.as_mut_ptr(), self.chosen_state);
        let mut calls = host_calls!(self, host, machine);
        calls.attach(&context);
        let halt = context.meter.install(
            #[inline(always)]
            // SAFETY: the frame is ready, and the context is this script's.
            || unsafe { activity.fibre.run(&self.program, &context, &mut machine.spill_space) },
        );
        self.attend(halt, &context, machine, host, fuel)
    }

    /// Does what the frames have halted for.
    #[inline(always)]
    pub(super) fn attend(
        &mut self,
        halt: Halt,
        context: &Context,
        machine: &mut Machine,
        host: &mut dyn Host,
        fuel: &mut Fuel,
    ) -> Step {
        let activity = self.activity.as_deref_mut().expect("frames have run");
        let mut deferred = None;
        if let Halt::Asked(Request::Builtin(builtin)) = halt {
            if machine.deferred.is_none() {
                // Observed code stops first, so that the call is timed apart.
                let (stack, arguments) = (activity.fibre.stack_bytes(), activity.fibre.outgoing().as_ptr());
                let (mut calls, meter) = (host_calls!(self, host, machine), &context.meter);
                // SAFETY: code that asks has left the arguments in the outgoing registers.
                meter.install(|| unsafe {
                    calls.call::<false>(meter, builtin, arguments, &mut [0; 4], stack)
                });
            }
            deferred = machine.deferred.take();
        }
        let types = match (&halt, &activity.job) {
            (Halt::Asked(Request::Builtin(builtin)), _)
                if matches!(deferred, Some(Deferred::Declined | Deferred::Later)) =>
            {
                &self.program.image().builtin_signature(*builtin).parameters[..]
            }
            (Halt::Asked(Request::Print(ty)), _) => std::slice::from_ref(ty),
            (Halt::Asked(Request::Sleep), _) => &[Type::Float],
            (Halt::Returned, Job::Call(result)) => result.as_slice(),
            _ => &[],
        };
        machine.values.clear();
        // SAFETY: code that asks has left the request's arguments in the outgoing registers, and a function
        // that returns its result.
        unsafe { slots::take_all(activity.fibre.outgoing(), types, &context.meter, &mut machine.values) };
        let stack = activity.fibre.window().last().map_or(0, |top| top.stack);
        if activity.fibre.is_oversized() && matches!(halt, Halt::Preempted | Halt::Asked(_)) {
            context.meter.install(|| activity.fibre.park(&self.program));
        }
        let shortage = context.meter.revive();
        (self.balance, fuel.0, self.chosen_state) =
            (context.meter.balance(), context.meter.fuel.get(), context.chosen_state.get());
        if let Some(why) = shortage {
            machine.values.clear();
            return Err(self.stop_on(why.into()));
        }

        if let Some(extras) = self.extras.as_mut().filter(|extras| extras.is_profiling) {
            let used =
                i64::from(self.memory_limit) - context.meter.least_room() + activity.fibre.stack_bytes();
            extras.peak_memory = extras.peak_memory.max(used.min(self.memory_limit.into()) as u32);
        }

        match halt {
            Halt::Preempted | Halt::Asked(_) if stack > STACK_BYTES => {
                machine.values.clear();
                Err(self.stop_on(FaultKind::Memory))
            }
            Halt::Returned => match self.finish(machine, host) {
                Job::Call(_) => Err(Status::Returned),
                Job::Handler | Job::Exit(_) => Err(Status::Done),
            },
            Halt::Preempted => {
                // Globals that share a cache line with those of another core's script make both many times
                // slower. Only a script that runs long is worth the bytes.
                let count = self.globals.len();
                self.globals.reserve_exact(count.next_multiple_of(CACHE_LINE_SLOTS) - count);
                Err(Status::Preempted)
            }
            Halt::MathError => Err(self.stop_on(FaultKind::Math)),
            Halt::OutOfMemory => Err(self.stop_on(FaultKind::Memory)),
            Halt::Asked(Request::Builtin(builtin)) => {
                match deferred.expect("the host was offered the call") {
                    Deferred::Declined => {
                        fuel.spend(STOP_FUEL);
                        let served = match (Service::serving(builtin, &self.program), builtin) {
                            (Some(Service::Checked), BuiltinRef::Standard(builtin)) => {
                                let dialect = self.program.image().dialect();
                                activity.wait = call_checked(builtin, &machine.values, dialect, host, fuel);
                                activity.weigh_wait();
                                Ok(())
                            }
                            (Some(service), _) => self.serve(service, &machine.values, host),
                            (None, _) => {
                                activity.wait = Wait::Answer(builtin, None);
                                return Err(Status::Builtin(builtin));
                            }
                        };
                        machine.values.clear();
                        served
                    }
                    Deferred::Later => {
                        fuel.spend(STOP_FUEL);
                        activity.wait = Wait::Answer(builtin, Some(machine.values.drain(..).collect()));
                        activity.weigh_wait();
                        Err(Status::Waiting)
                    }
                    Deferred::Answered(delay, result) => {
                        // A stop for lack of fuel is free, so that the size of a slice changes no cost.
                        fuel.spend(delay.map_or(0, |_| STOP_FUEL));
                        activity.wait = Wait::Delay(delay, result);
                        activity.weigh_wait();
                        Ok(())
                    }
                    Deferred::Fault(kind) => Err(self.stop_on(kind)),
                }
            }
            Halt::Asked(Request::Sleep) => self.serve(Service::Sleep, &machine.values, host),
            Halt::Asked(Request::Print(_)) => {
                activity.wait = Wait::Word(None);
                if let [Value::List(items)] = &machine.values[..] {
                    // A list can hold one text so often that printing it would never end.
                    let bytes: usize = items.iter().map(Value::text_bytes).sum();
                    if bytes > PRINTED_LIST_BYTES.max(self.memory_limit as usize) {
                        machine.values.clear();
                        return Err(self.stop_on(FaultKind::Memory));
                    }
                    fuel.spend(bytes as u32);
                }
                machine.values.drain(..).for_each(|value| print(host, &value));
                Ok(())
            }
            Halt::Asked(Request::Resume) => {
                unreachable!("a rebuilt frame starts after its first instruction")
            }
        }
    }

    pub(super) fn serve(&mut self, service: Service, arguments: &[Value], host: &mut dyn Host) -> Step {
        let wait = match (service, arguments) {
            (Service::ResetScript, _) => {
                let is_call =
                    self.activity.as_ref().is_some_and(|activity| matches!(activity.job, Job::Call(_)));
                self.reset_for_next_frame(host.now());
                return Err(if is_call { Status::Interrupted } else { Status::Done });
            }
            (Service::Sleep, &[Value::Float(seconds)]) => Wait::Delay(wait_of(seconds), None),
            _ => Wait::Delay(None, self.provide(service, arguments, host)),
        };
        self.activity.as_mut().expect("a frame has asked").wait = wait;
        Ok(())
    }

    /// Ends the handler or call whose last frame has returned, and says which it was.
    #[inline(always)]
    fn finish(&mut self, machine: &mut Machine, host: &mut dyn Host) -> Job {
        let activity = self.activity.take().expect("a frame has returned");
        let job = activity.job;
        machine.keep(activity);
        if self.extras.is_some() || self.chosen_state != Context::NO_STATE || matches!(job, Job::Exit(_)) {
            self.follow_up(job, host);
        }
        job
    }

    /// Starts the delay before the next event, and goes on with a change of LSL state.
    #[inline(never)]
    fn follow_up(&mut self, job: Job, host: &mut dyn Host) {
        if let Some(extras) = &mut self.extras {
            extras.is_holding_event = false;
            extras.set_detail(None);
            if let Some(delay) = extras.event_delay.filter(|_| job == Job::Handler) {
                extras.next_event_at = host.now() + delay;
            }
        }
        match (mem::replace(&mut self.chosen_state, Context::NO_STATE), job) {
            (Context::NO_STATE, Job::Exit(to)) => self.enter_state(to, host),
            (chosen, _) if chosen == Context::NO_STATE || chosen == self.lsl_state => {}
            (chosen, _) if self.handler(Event::STATE_EXIT).is_some() => {
                (self.queue, self.urgent) = (Queue::default(), Urgent::Exit(chosen));
            }
            (chosen, _) => self.enter_state(chosen, host),
        }
    }

    fn enter_state(&mut self, state: u32, host: &mut dyn Host) {
        // A tick that fell in the old state goes with its queue.
        if let Some(timer) = &mut self.timer {
            timer.tick(host.now());
        }
        self.handlers = Handlers::of(&self.program, state);
        (self.lsl_state, self.queue) = (state, Queue::default());
        self.urgent = Urgent::Entry(Some(Transition::StateChange));
    }
}

#[inline(never)]
pub(super) fn call_checked(
    builtin: Builtin,
    arguments: &[Value],
    dialect: Dialect,
    host: &mut dyn Host,
    fuel: &mut Fuel,
) -> Wait {
    let Checked { result, complaint, fuel: spent } = unmetered(|| checked::call(builtin.name(), arguments));
    complaint.inspect(|complaint| host.warn(complaint));
    fuel.spend(spent);
    Wait::Delay(forced_delay(BuiltinRef::Standard(builtin), dialect), Some(result))
}

fn print(host: &mut dyn Host, value: &Value) {
    match value {
        Value::String(text) | Value::Key(text) => host.print(text),
        Value::List(items) => {
            host.print("list");
            items.iter().for_each(|item| print(host, item));
        }
        number => {
            unmetered(|| Item::from_value(number).and_then(|item| print_item(&item, |line| host.print(line))))
                .expect("a number's text is short")
        }
    }
}

//! The one loop that runs a script: it starts the next handler, serves the host calls at which the code halts, and
//! changes the LSL state. The debugger and the profiler take part through an [`Observer`].

use std::cell::Cell;
use std::{mem, ptr};

use lunatik_ir::native::Context;
use lunatik_ir::{Request, SPILL_FUEL, slots};
use lunatik_lso::{BuiltinRef, Event, Type, Value};
use lunatik_value::Meter;
use lunatik_vm::{Code, Execution, Halt};

use super::services::Services;
use super::{Script, Urgent};
use crate::activity::{Job, Wait};
use crate::arguments::Arguments;
use crate::fault::FaultKind;
use crate::host::{Deferred, Fuel, Host, HostCalls, Run};
use crate::lsl_state::LslState;
use crate::machine::Machine;
use crate::memory::STACK_BYTES;
use crate::queue::Queue;
use crate::service::Service;
use crate::status::{Number, Outcome, Status, Transition};
use crate::time::{since, wait_of};

/// An error ends [`drive`] with that status.
pub(crate) type Step = Result<(), Status>;

/// The driver's hook. A *run* takes the frames from one halt to the next.
pub(crate) trait Observer {
    /// Whether it must see all code. A handler then first halts at its start, before any run.
    const SEES_ALL: bool = true;

    /// A handler or call has started.
    fn started(&mut self) {}

    /// How many bytes a run may use beyond the memory limit.
    fn loan(&self, _script: &Script) -> i64 {
        0
    }

    /// The frames are about to run.
    fn before_run(&mut self, _script: &mut Script) -> Step {
        Ok(())
    }

    /// Makes the run.
    ///
    /// # Safety
    /// As for [`Execution::run`].
    #[inline(always)]
    unsafe fn run(&mut self, execution: &mut Execution) -> Halt {
        // SAFETY: the caller's promise.
        unsafe { execution.run() }
    }

    /// The driver has dealt with the halt, and would go on as `step` says.
    fn after_run(&mut self, _script: &mut Script, step: Step) -> Step {
        step
    }
}

struct Unobserved;

impl Observer for Unobserved {
    const SEES_ALL: bool = false;
}

impl Script {
    /// Works on one handler or call, and subtracts the fuel that it spends.
    #[inline]
    pub fn resume(&mut self, machine: &mut Machine, host: &mut dyn Host, fuel: &mut Fuel) -> Status {
        drive(self, machine, host, fuel, &mut Unobserved)
    }

    /// As [`resume`](Self::resume), with the values and the fault copied out.
    pub fn run(&mut self, machine: &mut Machine, host: &mut dyn Host, fuel: &mut Fuel) -> Outcome {
        let status = self.resume(machine, host, fuel);
        self.outcome(status, machine)
    }
}

/// Works on one handler or call.
#[inline(always)]
pub(crate) fn drive<O: Observer>(
    script: &mut Script,
    machine: &mut Machine,
    host: &mut dyn Host,
    fuel: &mut Fuel,
    observer: &mut O,
) -> Status {
    if script.rare.timer().is_some() {
        script.check_timer(host.now());
    }
    loop {
        let step = match script.activity {
            Some(_) if O::SEES_ALL => go_on(script, machine, host, fuel, observer),
            Some(_) => go_on_unobserved(script, machine, host, fuel),
            None if O::SEES_ALL => {
                // In debt, it halts at its first instruction, even if that is free. What it costs is paid here.
                let mut debt = Fuel(-1);
                let step = start(script, machine, host, &mut debt);
                fuel.spend(debt.0.abs_diff(-1));
                if step == Err(Status::Preempted) {
                    observer.started();
                    continue;
                }
                step
            }
            None => start(script, machine, host, fuel),
        };
        if let Err(status) = step {
            return status;
        }
    }
}

/// The [`HostCalls`] for a script. It borrows only fields that running code leaves alone.
macro_rules! host_calls {
    ($script:ident, $host:ident, $machine:ident) => {{
        let (program, name, extras) = (&$script.program, &$script.name, &$script.extras);
        let (memory_limit, deferred) = ($script.memory.limit, Cell::from_mut(&mut $machine.deferred));
        HostCalls::new(&mut *$host, |host| Run { host, program, name, extras, memory_limit, deferred })
    }};
}

/// Starts the next handler or call, and runs it to its first halt.
#[inline(never)]
fn start(script: &mut Script, machine: &mut Machine, host: &mut dyn Host, fuel: &mut Fuel) -> Step {
    let (job, body, arguments) = match &script.urgent {
        Urgent::Nothing => {
            if let Some(extras) = &mut script.extras {
                if extras.holds_back(&script.queue, || host.now()) {
                    return Err(Status::Sleeping);
                }
                extras
                    .set_detail(script.queue.front().and_then(|(_, arguments)| arguments.detail()).cloned());
            }
            let Some((event, arguments)) = script.queue.front() else { return Err(Status::Idle) };
            (Job::Handler, script.handler(*event), arguments)
        }
        Urgent::Entry(_) => {
            prepare_entry(script, host)?;
            (Job::Handler, script.handler(Event::STATE_ENTRY), &Arguments::NONE)
        }
        Urgent::Exit => (
            Job::Exit(mem::replace(&mut script.state.chosen, Context::NO_STATE)),
            script.handler(Event::STATE_EXIT),
            &Arguments::NONE,
        ),
        Urgent::Call => {
            let (body, arguments) =
                script.rare.get().and_then(|rare| rare.call.as_ref()).expect("it has a call");
            (Job::Call(script.program.code(*body).convention.result), Some(*body), arguments)
        }
    };
    let Some(body) = body else {
        // An event is queued only if it has a handler.
        script.urgent = Urgent::Nothing;
        return Err(Status::Done);
    };
    // SAFETY: the program keeps its code, and the script its program while it runs.
    let code = unsafe { &*ptr::from_ref(script.program.code(body)) };
    let registers = machine.next.fibre.reserve_first(code, &script.program);
    if let Err(why) = arguments.write(registers, &mut script.memory.balance) {
        return Err(script.stop_on(why.into()));
    }
    match script.urgent {
        Urgent::Nothing => script.queue.advance(),
        Urgent::Call => script.drop_urgent_call(),
        _ => script.urgent = Urgent::Nothing,
    }
    // SAFETY: `post` and `begin_call` made the arguments the body's parameters.
    unsafe { launch(script, machine, host, fuel, job, code) }.unwrap_or_else(|| {
        let Job::Call(result) = job else { return Err(Status::Done) };
        machine.values.clear();
        machine.values.extend(number(machine, result).value());
        Err(Status::Returned)
    })
}

/// Runs a body to its first halt. Gives `None` if it has returned and left nothing to do, but to read a [`number`].
///
/// # Safety
/// The code is of the script's program, and the machine's next fibre holds its parameters.
#[inline(always)]
pub(super) unsafe fn launch(
    script: &mut Script,
    machine: &mut Machine,
    host: &mut dyn Host,
    fuel: &mut Fuel,
    job: Job,
    code: &Code,
) -> Option<Step> {
    let (meter, mut calls) = (Meter::of(script.memory.balance, fuel.0), host_calls!(script, host, machine));
    let context = &calls.context(meter, script.globals.slots.as_mut_ptr(), script.state.chosen);
    let (fibre, space) = (&mut machine.next.fibre, &mut machine.spill_space);
    let execution = Execution { fibre, program: &script.program, context, space };
    let halt = context.meter.install(
        #[inline(always)]
        // SAFETY: the caller's promise, and the context is this script's.
        || unsafe { execution.start(code) },
    );
    if matches!(halt, Halt::Returned)
        && matches!(job, Job::Handler | Job::Call(None | Some(Type::Integer | Type::Float)))
        && script.extras.is_none()
        && context.chosen_state.get() == Context::NO_STATE
        && machine.next.fibre.is_reusable()
    {
        (script.memory.balance, fuel.0) = (context.meter.balance(), context.meter.fuel.get());
        return None;
    }
    Some(handle_first_halt(script, (job, halt), context, machine, host, fuel))
}

/// What the function that was launched last has returned.
#[inline(always)]
pub(super) fn number(machine: &Machine, ty: Option<Type>) -> Number {
    Number { ty, bits: machine.next.fibre.first_registers().first().map_or(0, |&slot| slot as u32) }
}

#[inline(never)]
fn handle_first_halt(
    script: &mut Script,
    (job, halt): (Job, Halt),
    context: &Context,
    machine: &mut Machine,
    host: &mut dyn Host,
    fuel: &mut Fuel,
) -> Step {
    let activity = mem::replace(&mut machine.next, machine.spare.pop().unwrap_or_default());
    script.activity.insert(activity).job = job;
    handle_halt(script, halt, context, machine, host, fuel)
}

/// Holds `state_entry` back until the frame after a reset, and starts the script's own clock.
fn prepare_entry(script: &mut Script, host: &mut dyn Host) -> Step {
    if let Some(end) = script.held_until() {
        if host.now() < end {
            return Err(Status::Sleeping);
        }
        // Since the reset, only an event that waits can have come to need them.
        script.extras = script.extras.take().filter(|_| !script.queue.is_empty());
        script.extras.iter_mut().for_each(|extras| extras.is_holding_event = false);
    }
    let mut services = script.program.builtins().iter().filter_map(|&builtin| Service::cached(builtin));
    if script.rare.time_origin().is_none() && services.any(Service::reads_time) {
        script.rare.make().time_origin = Some(since(0, host.now()));
    }
    Ok(())
}

/// Not generic, so that it is compiled in this crate, where all that it calls can be inlined.
#[inline(never)]
fn go_on_unobserved(
    script: &mut Script,
    machine: &mut Machine,
    host: &mut dyn Host,
    fuel: &mut Fuel,
) -> Step {
    go_on(script, machine, host, fuel, &mut Unobserved)
}

/// Runs the handler or call that is under way to its next halt.
#[inline(always)]
fn go_on(
    script: &mut Script,
    machine: &mut Machine,
    host: &mut dyn Host,
    fuel: &mut Fuel,
    observer: &mut impl Observer,
) -> Step {
    let loan = observer.loan(script);
    let activity = script.activity.as_deref_mut().expect("a handler or call is under way");
    if let Some(answer) = activity.wake(host, *fuel, &mut script.memory)? {
        let stack = activity.fibre.stack_bytes() - loan;
        let written = script.memory.beside(stack, || slots::write(activity.fibre.outgoing(), &answer));
        written.map_err(|why| script.stop_on(why.into()))?;
    }
    observer.before_run(script)?;

    let (mut balance, mut calls) = (script.memory.balance, host_calls!(script, host, machine));
    balance.available += loan;
    let context =
        &calls.context(Meter::of(balance, fuel.0), script.globals.slots.as_mut_ptr(), script.state.chosen);
    let fibre = &mut script.activity.as_deref_mut().expect("a frame is ready").fibre;
    let mut execution =
        Execution { fibre, program: &script.program, context, space: &mut machine.spill_space };
    let halt = context.meter.install(
        #[inline(always)]
        // SAFETY: the top frame is ready, and the context is this script's.
        || unsafe { observer.run(&mut execution) },
    );
    context.meter.available.update(|available| available - loan);
    let step = handle_halt(script, halt, context, machine, host, fuel);
    observer.after_run(script, step)
}

/// Takes the script's memory and fuel back from the context, and does what the frames have halted for.
#[inline(always)]
fn handle_halt(
    script: &mut Script,
    halt: Halt,
    Context { meter, chosen_state, .. }: &Context,
    machine: &mut Machine,
    host: &mut dyn Host,
    fuel: &mut Fuel,
) -> Step {
    let activity = script.activity.as_deref_mut().expect("frames have run");
    let types = match (&halt, &activity.job, &machine.deferred) {
        (Halt::HostCall(request), _, None | Some(Deferred::Later)) => {
            request.signature(script.program.module()).0
        }
        (Halt::Returned, Job::Call(result), _) => result.as_slice(),
        _ => &[],
    };
    machine.values.clear();
    // SAFETY: the outgoing registers hold the arguments of a host call that is not answered, or a function's result.
    unsafe { slots::take_all(activity.fibre.outgoing(), types, meter, &mut machine.values) };
    let is_resting = matches!(halt, Halt::Preempted | Halt::HostCall(_));
    let is_too_deep = is_resting && activity.fibre.window().last().is_some_and(|top| top.stack > STACK_BYTES);
    if is_resting && activity.fibre.is_oversized() {
        meter.install(|| activity.fibre.park(&script.program));
    }
    let shortage = meter.revive();
    (script.memory.balance, fuel.0, script.state.chosen) =
        (meter.balance(), meter.fuel.get(), chosen_state.get());
    if shortage.is_some() || is_too_deep {
        (machine.values, machine.deferred) = Default::default();
        return Err(script.stop_on(shortage.map_or(FaultKind::Memory, Into::into)));
    }
    if let Some(extras) = script.extras.as_mut().filter(|extras| extras.is_profiling) {
        let used = script.memory.used_at(meter.least_available() - activity.fibre.stack_bytes());
        extras.peak_memory = extras.peak_memory.max(used);
    }

    match halt {
        Halt::Returned => {
            let job = activity.job;
            machine.keep(script.activity.take().expect("a frame has returned"));
            if script.extras.is_some()
                || script.state.chosen != Context::NO_STATE
                || matches!(job, Job::Exit(_))
            {
                follow_up(script, job, host);
            }
            Err(if let Job::Call(_) = job { Status::Returned } else { Status::Done })
        }
        Halt::Preempted => {
            // Only a script that runs long is worth the bytes.
            script.globals.fill_cache_lines();
            Err(Status::Preempted)
        }
        Halt::MathError => Err(script.stop_on(FaultKind::Math)),
        Halt::OutOfMemory => Err(script.stop_on(FaultKind::Memory)),
        Halt::HostCall(Request::Builtin(index)) => handle_builtin(script, index, machine, host, fuel),
        Halt::HostCall(request) => match (request, machine.values.pop()) {
            (Request::Print(_), Some(value)) => {
                activity.set_plain_wait(Wait::Word(None));
                Services { script, host, fuel }.print(&value)
            }
            (Request::Sleep, Some(Value::Float(seconds))) => {
                activity.set_plain_wait(Wait::Delay(wait_of(seconds), None));
                Ok(())
            }
            _ => unreachable!("a rebuilt frame starts after its first instruction"),
        },
    }
}

/// Goes on with a builtin at which the code could not go straight on.
#[inline(always)]
fn handle_builtin(
    script: &mut Script,
    index: u32,
    machine: &mut Machine,
    host: &mut dyn Host,
    fuel: &mut Fuel,
) -> Step {
    let activity = script.activity.as_deref_mut().expect("a frame waits");
    let builtin = script.program.module().callables()[index as usize].builtin;
    // A spill for lack of fuel is free, so that the size of a slice changes no cost.
    fuel.spend(if let Some(Deferred::Answered { delay: None, .. }) = machine.deferred {
        0
    } else {
        SPILL_FUEL
    });
    if machine.deferred.is_none() {
        let (Some(service), BuiltinRef::Standard(standard)) =
            (Service::serving(builtin, &script.program), builtin)
        else {
            activity.set_plain_wait(Wait::Answer(builtin, None));
            return Err(Status::Builtin(builtin));
        };
        let served = Services { script, host, fuel }.serve(service, standard, &machine.values);
        machine.values.clear();
        return served;
    }
    match machine.deferred.take().expect("it was not declined") {
        Deferred::Later => {
            activity.wait_for(Wait::Answer(builtin, Some(machine.values.drain(..).collect())));
            Err(Status::Waiting)
        }
        Deferred::Answered { delay, result, pauses } => {
            activity.wait_for(Wait::Delay(delay, result));
            if pauses { Err(Status::Preempted) } else { Ok(()) }
        }
        Deferred::Fault(kind) => Err(script.stop_on(kind)),
    }
}

/// After a handler or call, starts the delay before the next event, and goes on with a change of LSL state.
#[inline(never)]
fn follow_up(script: &mut Script, job: Job, host: &mut dyn Host) {
    if let Some(extras) = &mut script.extras {
        extras.is_holding_event = false;
        extras.set_detail(None);
        if let Some(delay) = extras.event_delay.filter(|_| job == Job::Handler) {
            extras.next_event_at = host.now() + delay;
        }
    }
    let next = match (mem::replace(&mut script.state.chosen, Context::NO_STATE), job) {
        (Context::NO_STATE, Job::Exit(to)) => to,
        (chosen, _) if chosen == Context::NO_STATE || chosen == script.state.number => return,
        (chosen, _) if script.handler(Event::STATE_EXIT).is_some() => {
            (script.queue, script.urgent, script.state.chosen) = (Queue::default(), Urgent::Exit, chosen);
            return;
        }
        (chosen, _) => chosen,
    };
    // A tick that fell in the old state goes with its queue.
    if let Some(timer) = script.rare.timer_mut() {
        timer.tick(host.now());
    }
    (script.state, script.queue) = (LslState::new(script.program.image(), next), Queue::default());
    script.urgent = Urgent::Entry(Some(Transition::StateChange));
}

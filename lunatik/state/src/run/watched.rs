//! Steps that hooks, a debugger or an observer must see, or that are under the grid's timing or a shuffle.
//! They are slower, and only such states take them.

use std::time::Duration;

use lunatik_engine::{Fuel, Status, Upcoming};
use lunatik_lso::Value;

use super::{builtins, finish_step, resume_by, step_cost, upkeep};
use crate::lifecycle;
use crate::schedule::Need;
use crate::script_id::ScriptId;
use crate::scripts::Entry;
use crate::state::{Context, Core, Happening};
use crate::thread_time::processor_nanoseconds;

pub(super) fn announce_fault(cx: Context, id: ScriptId) {
    let Some(fault) = cx.core().scripts.peek(id).ok().and_then(Entry::fault) else { return };
    let listener = cx.core().listeners.fault.clone();
    listener.inspect(|listener| listener(cx, id, &fault));
    lifecycle::notify(cx, id, Happening::Faulted(&fault.to_string()));
}

/// A turn of the lanes, whose every step is watched.
#[inline(never)]
pub(super) fn watched_turn(cx: Context) -> bool {
    let mut budget = Fuel::SLICE.0;
    while budget > 0 {
        let next = cx.core().schedule.next_shuffled();
        let Some((id, lane)) = next else { return cx.core().schedule.has_shares() };
        let family = {
            let Core { scripts, schedule, .. } = &mut *cx.core();
            let Some(entry) = scripts.lookup(id) else { continue };
            if !schedule.admit(id, &mut entry.place, lane) {
                continue;
            }
            entry.place.family
        };
        let mut fuel = Fuel::SLICE;
        if watched_step(cx, id, &mut fuel) == Status::Faulted {
            upkeep::judge_faults(cx);
        }
        let spent = step_cost(fuel);
        cx.core().schedule.charge(lane, family, spent, fuel);
        budget -= spent;
    }
    cx.state.engine().clock.note_work(Fuel::SLICE.0);
    cx.core().schedule.need() == Need::Now
}

/// A step in which no handler starts unannounced, and which the script's debugger or else the observer takes.
#[inline(never)]
pub(super) fn watched_step(cx: Context, id: ScriptId, fuel: &mut Fuel) -> Status {
    let mut core = cx.core();
    if core.debuggers.is_holding(id) {
        // The calls in line for one that has faulted fail at once.
        core.scripts
            .lookup(id)
            .filter(|it| it.script.fault().is_some())
            .into_iter()
            .for_each(Entry::admit_call);
        return Status::Idle;
    } else if waits_for_frame(cx, &mut core, id) {
        return Status::Sleeping;
    }
    let is_announced = core.subscriptions.handlers && !core.is_announcing;
    let observer = core.observer.clone().filter(|_| !core.debuggers.has(id));
    let started = core.times.is_some().then(processor_nanoseconds);
    drop(core);
    let observer = observer.as_deref();
    let mut step = || {
        let announced = if is_announced { announce_handler(cx, id) } else { None };
        let mut status =
            announced.unwrap_or_else(|| resume_watched(cx, &mut cx.core(), id, fuel, !is_announced));
        if builtins::needs_answer(cx, status) {
            let answer = |builtin, arguments: &[Value], fuel: &mut Fuel| {
                let mut answered = Ok(());
                let mut work = || answered = builtins::answer(cx, id, builtin, arguments, fuel);
                match observer {
                    Some(observer) => observer.around_builtin(cx, id, &mut work),
                    None => work(),
                }
                answered
            };
            let resume = |core: &mut Core, fuel: &mut Fuel| resume_watched(cx, core, id, fuel, true);
            status = builtins::answer_builtins_by(cx, id, status, fuel, answer, resume);
        } else if cx.core().scripts.peek(id).is_ok_and(|entry| entry.after_slice.is_some()) {
            // A debugger has held it in the slice that it asked to end.
            lifecycle::end_slice(cx, id, status);
        }
        finish_step(cx, id, status, fuel)
    };
    let status = match observer {
        Some(observer) => observer.around_step(cx, id, &mut step),
        None => step(),
    };
    let core = &mut *cx.core();
    core.silence_alarm(id);
    if let (Some(times), Some(started), Ok(_)) = (&mut core.times, started, core.scripts.peek(id)) {
        *times.entry(id).or_default() += Duration::from_nanos(processor_nanoseconds() - started);
    }
    status
}

/// Whether the grid's timing holds back the script's next handler. Its alarm is then set.
fn waits_for_frame(cx: Context, Core { scripts, schedule, .. }: &mut Core, id: ScriptId) -> bool {
    let Some(frames) = &mut schedule.frames else { return false };
    // A host's call waits for no frame, and so neither does a `state_entry` that must run before it.
    let Some(entry) = scripts.lookup(id).filter(|it| !it.is_stopped && !it.waits.has_calls()) else {
        return false;
    };
    let now = cx.state.engine().clock.now();
    let Upcoming::Handler(..) = entry.script.upcoming(now) else { return false };
    let Err(frame) = frames.claim(id, now) else { return false };
    // A tick of its timer takes its place in the queue meanwhile.
    let tick = entry.script.wake_at().filter(|&time| now < time && time < frame);
    schedule.set_alarm(id, &mut entry.place, tick.or(Some(frame)));
    true
}

/// Tells the hooks of a handler that is about to start. Gives a status if the script is not to run now.
fn announce_handler(cx: Context, id: ScriptId) -> Option<Status> {
    let now = cx.state.engine().clock.now();
    let look = |admits_calls: bool| match cx.core().scripts.lookup(id).filter(|entry| !entry.is_stopped) {
        Some(entry) => {
            if admits_calls {
                entry.admit_call();
            }
            entry.script.upcoming(now)
        }
        None => Upcoming::Nothing(Status::Idle),
    };
    let (event, arguments) = match look(true) {
        Upcoming::Handler(event, arguments) => (event, arguments),
        Upcoming::Other => return None,
        Upcoming::Nothing(status) => return Some(status),
    };
    let program = cx.core().scripts.lookup(id)?.script.program().clone();
    let glue = cx.existing_glue()?;
    cx.core().is_announcing = true;
    glue.notify(cx, id, Happening::Handler(&program.image().event_signature(event).name, &arguments));
    cx.core().is_announcing = false;
    match look(false) {
        Upcoming::Handler(next, _) if next == event => None,
        Upcoming::Nothing(status) => Some(status),
        // A hook has changed what comes next, which waits for another step.
        _ => Some(Status::Preempted),
    }
}

fn resume_watched(cx: Context, core: &mut Core, id: ScriptId, fuel: &mut Fuel, admits_call: bool) -> Status {
    let Core { scripts, output, machine, debuggers, observer, .. } = core;
    let Some(entry) = scripts.lookup(id).filter(|entry| !entry.is_stopped) else { return Status::Idle };
    if admits_call {
        entry.admit_call();
    }
    let origin = entry.origin().clone();
    resume_by(cx, (id, entry), output, |script, host| match (debuggers.get_mut(id), observer) {
        // Glue keeps the lock until its call returns, so nobody could let the script go on.
        (Some(debugger), _) => debugger.run(script, machine, host, fuel, !cx.state.is_in_glue()),
        (None, Some(observer)) => observer.resume((id, script, &origin), machine, host, fuel),
        (None, None) => script.resume(machine, host, fuel),
    })
}

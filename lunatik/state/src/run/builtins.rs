//! Answers the builtins that scripts stop for: by the host's providers, by glue, by the world, by the state's own
//! chat or by the engine. The world is made for the first builtin that none of the others has.

use lunatik_engine::{FaultKind, Fuel, Reply, Status};
use lunatik_lso::{BuiltinRef, Value};

use super::stopwatch::Stopwatch;
use super::{ScriptHost, chat, run_script};
use crate::script_id::ScriptId;
use crate::scripts::Entry;
use crate::state::{Caller, Context, Core, StoppedCall, Urgency};
use crate::{lifecycle, linking};

/// The least that a builtin answered by the host costs.
const BUILTIN_FUEL: i32 = Fuel::SLICE.0 / 512 + 1;

/// An error is why the script cannot go on.
type Answered = Result<(), Status>;

/// Whether a script has stopped for a builtin, or has paused so that the world can deliver a builtin's effects.
#[inline(always)]
pub(super) fn needs_answer(cx: Context, status: Status) -> bool {
    matches!(status, Status::Builtin(_))
        || status == Status::Preempted && cx.guarded.urgency.get() == Urgency::Now
}

/// Delivers the effects of a script that is in mid-step.
#[inline(never)]
pub(super) fn deliver_effects(cx: Context, id: ScriptId) {
    let mark = |is_inside| cx.core().scripts.lookup(id).map(|entry| entry.in_builtin = is_inside);
    // They may be a call's result, and a hook may run other scripts on the machine.
    let values = std::mem::take(cx.core().machine.values());
    mark(true);
    cx.deliver_effects(Some(id));
    mark(false);
    *cx.core().machine.values() = values;
}

/// Answers what a script has stopped for, and what follows, until it [needs no answer](needs_answer).
#[inline(never)]
pub(super) fn answer_builtins(cx: Context, id: ScriptId, status: Status, fuel: &mut Fuel) -> Status {
    answer_builtins_by(
        cx,
        id,
        status,
        fuel,
        #[inline(always)]
        |builtin, arguments, fuel| answer(cx, id, builtin, arguments, fuel),
        #[inline(always)]
        |core, fuel| run_script(cx, core, id, fuel),
    )
}

#[inline(always)]
pub(super) fn answer_builtins_by(
    cx: Context,
    id: ScriptId,
    mut status: Status,
    fuel: &mut Fuel,
    answer: impl Fn(BuiltinRef, &[Value], &mut Fuel) -> Answered,
    mut run: impl FnMut(&mut Core, &mut Fuel) -> Status,
) -> Status {
    let (mut stopwatch, outer) = (Stopwatch::start(cx, *fuel), cx.core().sponsor.replace(id));
    let mut is_extended = false;
    let status = loop {
        // Lua may run other scripts on the machine meanwhile.
        let arguments = std::mem::take(cx.core().machine.values());
        if cx.has_effects() {
            deliver_effects(cx, id);
            // A hook may have ended the handler.
            if !cx.core().scripts.peek(id).is_ok_and(|entry| entry.script.is_busy()) {
                break Status::Idle;
            }
        }
        if let Status::Builtin(builtin) = status
            && let Err(stopped) = answer(builtin, &arguments, fuel)
        {
            // It may have stopped because Lua ran out of time.
            fuel.0 = fuel.0.min(0);
            break stopped;
        }
        let mut core = cx.core();
        *core.machine.values() = arguments;
        fuel.0 = fuel.0.saturating_sub(BUILTIN_FUEL);
        if fuel.0 <= 0 || stopwatch.lap() {
            // A script's last words must not depend on where in a slice it chose to end.
            if is_extended || core.scripts.peek(id).map_or(true, |entry| entry.after_slice.is_none()) {
                fuel.0 = fuel.0.min(0);
                break Status::Preempted;
            }
            (is_extended, *fuel) = (true, Fuel::SLICE);
            stopwatch.restart();
        }
        status = run(&mut core, fuel);
        if !needs_answer(cx, status) {
            break status;
        }
    };
    if cx.has_effects() {
        deliver_effects(cx, id);
    }
    stopwatch.stop(fuel);
    let mut core = cx.core();
    core.sponsor = outer;
    if core.scripts.peek(id).is_ok_and(|entry| entry.after_slice.is_some()) {
        drop(core);
        lifecycle::end_slice(cx, id, status);
    }
    status
}

#[inline(always)]
pub(super) fn answer(
    cx: Context,
    id: ScriptId,
    builtin: BuiltinRef,
    arguments: &[Value],
    fuel: &mut Fuel,
) -> Answered {
    let has_policy = {
        let mut core = cx.core();
        core.scripts.lookup(id).ok_or(Status::Idle)?.in_builtin = true;
        core.subscriptions.calls
    };
    if !has_policy && let Some(answered) = supply(cx, id, builtin, arguments, fuel) {
        return answered;
    }
    answer_with_policies(cx, id, builtin, arguments, fuel)
}

/// The long way, which has the `call` policies and hooks, and the making of the world.
#[inline(never)]
fn answer_with_policies(
    cx: Context,
    id: ScriptId,
    builtin: BuiltinRef,
    arguments: &[Value],
    fuel: &mut Fuel,
) -> Answered {
    let enter = || cx.core().scripts.lookup(id).map(|entry| entry.in_builtin = true).ok_or(Status::Idle);
    let refuse = |reason: &dyn std::fmt::Display| {
        cx.core().scripts.lookup(id).map_or(Status::Idle, |entry| blame(entry, builtin, reason))
    };
    enter()?;
    if let Some(glue) = cx.existing_glue() {
        glue.allow_call(cx, id, builtin, arguments).map_err(|denial| refuse(&denial))?;
    }
    if let Some(answered) = supply_and_tell(cx, id, builtin, arguments, fuel) {
        return answered;
    }
    enter()?;
    if cx.existing_world().is_none()
        && cx.world("a builtin").is_ok()
        && let Some(answered) = supply_and_tell(cx, id, builtin, arguments, fuel)
    {
        return answered;
    }
    if let (Some(entry), BuiltinRef::Standard(builtin)) = (cx.core().scripts.lookup(id), builtin) {
        entry.in_builtin = false;
        entry.script.fail(FaultKind::Unsupplied(builtin));
    }
    Err(Status::Faulted)
}

fn supply_and_tell(
    cx: Context,
    id: ScriptId,
    builtin: BuiltinRef,
    arguments: &[Value],
    fuel: &mut Fuel,
) -> Option<Answered> {
    // Taken first, as the builtin may unload its caller.
    let glue = cx.existing_glue();
    let Some(watcher) = glue.as_ref().and_then(|glue| glue.watch_call(cx, id)) else {
        return supply(cx, id, builtin, arguments, fuel);
    };
    let program = cx.core().scripts.lookup(id).map(|entry| entry.script.program().clone());
    let answered = supply(cx, id, builtin, arguments, fuel)?;
    if let Some(program) = program
        && answered != Err(Status::Faulted)
    {
        let signature = program.image().builtin_signature(builtin);
        let mark = |is_inside| cx.core().scripts.lookup(id).map(|entry| entry.in_builtin = is_inside);
        let result = signature.result.and_then(|ty| cx.core().scripts.lookup(id)?.script.unused_answer(ty));
        mark(true);
        watcher(&signature.name, result.as_ref(), arguments);
        mark(false);
        // A hook may have ended the handler.
        if !cx.core().scripts.lookup(id).is_some_and(|entry| entry.script.is_busy()) {
            return Some(answered.and(Err(Status::Idle)));
        }
    }
    Some(answered)
}

/// Gives the script a builtin's result, unless nothing supplies that builtin.
#[inline(always)]
fn supply(
    cx: Context,
    id: ScriptId,
    builtin: BuiltinRef,
    arguments: &[Value],
    fuel: &mut Fuel,
) -> Option<Answered> {
    let (mut call, is_linked) =
        (StoppedCall { builtin, arguments, result: None, identity: None }, cx.guarded.is_linked.get());
    let (mut reply, mut delay) =
        if is_linked { linking::call_after_stop(cx, id, &mut call) } else { (Reply::Declined, None) };
    if let (Reply::Declined, Some(glue)) = (&reply, cx.existing_glue()) {
        reply = glue.call(0, &mut Caller::stopped(cx, id, &mut call));
        if is_linked {
            delay = cx.linkage().pending_delay.take().or(delay);
        }
    }
    if reply == Reply::Declined && cx.existing_world().is_some() {
        reply = linking::call_world(cx, id, &mut call);
    }
    let core = &mut *cx.core();
    let Some(entry) = core.scripts.lookup(id) else { return Some(Err(Status::Idle)) };
    entry.in_builtin = false;
    match (reply, builtin) {
        (Reply::Fault(reason), _) => return Some(Err(blame(entry, builtin, &reason))),
        // The answer has been put off or given already, or the handler has been ended.
        _ if !entry.wants_answer_now() => {
            return Some(if entry.script.is_busy() { Ok(()) } else { Err(Status::Idle) });
        }
        (Reply::Done | Reply::Later, _) => {}
        (Reply::Sleep(time), _) => delay = Some(time),
        (Reply::Declined, BuiltinRef::Import(_)) if cx.state.has_world() && !core.has_world => return None,
        (Reply::Declined, BuiltinRef::Import(_)) => {
            let reason = if cx.linkage().has_providers() {
                "nobody supplies it with these types"
            } else {
                "glue has withdrawn it, or changed its types"
            };
            return Some(Err(blame(entry, builtin, &reason)));
        }
        (Reply::Declined, BuiltinRef::Standard(builtin)) => {
            if !chat::say(builtin, arguments, entry.name(), &mut core.output) {
                // It may be the engine's own, which a policy only wanted to see.
                let (script, mut host) = ScriptHost::of(cx, id, entry, &mut core.output);
                return script.perform(arguments, &mut host, fuel);
            }
        }
    }
    Some(entry.answer(call.result.as_ref(), delay).map_err(|error| blame(entry, builtin, &error)))
}

/// Stops a script whose builtin has failed.
#[cold]
fn blame(entry: &mut Entry, builtin: BuiltinRef, reason: &dyn std::fmt::Display) -> Status {
    let name = &entry.script.program().image().builtin_signature(builtin).name;
    entry.script.fail(FaultKind::Host(format!("{name}: {reason}")));
    entry.waits.set_token(None);
    entry.in_builtin = false;
    Status::Faulted
}

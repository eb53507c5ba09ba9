//! Stopping, starting and resetting scripts, and builtins that are answered later.

mod suspension;

use std::time::Duration;

use lunatik_base::debug::Ending;
use lunatik_base::{Error, Result, next_serial};
use lunatik_engine::{Script, Status, Transition};
use lunatik_lso::{Type, Value};

use crate::scripts::Entry;
use crate::scripts::Flag;

pub use self::suspension::{end_suspension, suspend};
pub(crate) use self::suspension::{publish_problems, resume};
use crate::script_id::ScriptId;
use crate::scripts::{AfterSlice, Wait};
use crate::state::{Context, Core, Happening, Switch};

pub(crate) fn unstop(core: &mut Core, id: ScriptId, now: Duration) {
    if let Some(entry) = core.scripts.lookup(id).filter(|entry| entry.is_stopped) {
        entry.is_stopped = false;
        entry.flags.set(Flag::Suspended, false);
        entry.script.unpause(now);
        core.wake(id);
        core.switched.extend(core.journal.is_some().then_some((id, Switch::StopOrStart)));
    }
}

/// Puts another instance behind a handle.
pub(crate) fn replace(core: &mut Core, id: ScriptId, script: Script) -> Result<()> {
    core.end_debugging(id, Ending::Replaced);
    let entry = core.scripts.get(id)?;
    entry.drop_calls("the script was replaced before the call returned");
    (entry.script, entry.is_stopped) = (script, false);
    entry.waits.set_token(None);
    entry.flags.set(Flag::Suspended, false);
    core.account.weigh(entry, &mut core.schedule.families);
    core.wake(id);
    Ok(())
}

/// Has a script that arrived while it waited for a builtin wait on that token, or else fault.
pub fn resume_wait(core: &mut Core, id: ScriptId, token: Option<u64>) {
    let Some(entry) = core.scripts.lookup(id).filter(|entry| entry.script.awaited().is_some()) else {
        return;
    };
    match token {
        Some(serial) => _ = entry.waits.set_token(Some(Wait { serial, owner: 0 })),
        None => core.fail_builtin(id, "it was saved while it waited, and no stored token came with it"),
    }
}

pub fn stop(cx: Context, id: ScriptId) -> Result<()> {
    let core = &mut *cx.core();
    core.check_staying(id)?;
    let entry = core.scripts.get(id)?;
    if !std::mem::replace(&mut entry.is_stopped, true) {
        entry.drop_calls("the script was stopped before the call returned");
        entry.script.pause(cx.state.engine().clock.now());
        core.schedule.set_alarm(id, &mut entry.place, None);
        core.switched.extend(core.journal.is_some().then_some((id, Switch::StopOrStart)));
    }
    Ok(())
}

/// Stops or unloads a script once the slice that it is in has ended, or now if it is in none.
pub fn end_after_slice(cx: Context, id: ScriptId, action: AfterSlice) -> Result<()> {
    let mut core = cx.core();
    core.check_staying(id)?;
    let entry = core.scripts.get(id)?;
    if entry.in_builtin {
        entry.after_slice = entry.after_slice.max(Some(action));
        return Ok(());
    }
    drop(core);
    match action {
        AfterSlice::Stop => stop(cx, id),
        AfterSlice::Unload => unload(cx, id),
    }
}

/// Does what was put off until a slice had ended. A debugger's halt does not end one, and a fault leaves the
/// script for its owner to look at.
pub(crate) fn end_slice(cx: Context, id: ScriptId, status: Status) {
    let mut core = cx.core();
    if core.debuggers.is_holding(id) {
        return;
    }
    let action = core.scripts.lookup(id).and_then(|entry| entry.after_slice.take());
    drop(core);
    if let Some(action) = action.filter(|_| status != Status::Faulted) {
        let _ = end_after_slice(cx, id, action);
    }
}

pub fn start(cx: Context, id: ScriptId) -> Result<()> {
    restart(cx, id)?;
    if !cx.state.is_in_glue() {
        suspension::end_suspension(cx);
    }
    Ok(())
}

/// Starts a script, and leaves a state that is suspended so.
pub fn restart(cx: Context, id: ScriptId) -> Result<()> {
    let mut core = cx.core();
    core.check_staying(id)?;
    let entry = core.scripts.get(id)?;
    if let Some(fault) = entry.fault() {
        return Err(entry.error(format!("reset it first, as it has stopped on a fault: {fault}")));
    }
    entry.after_slice.take_if(|it| *it == AfterSlice::Stop);
    unstop(&mut core, id, cx.state.engine().clock.now());
    Ok(())
}

pub fn reset(cx: Context, id: ScriptId) -> Result<()> {
    let mut core = cx.core();
    core.check_staying(id)?;
    if !core.scripts.peek(id)?.in_builtin {
        core.end_debugging(id, Ending::Reset);
    }
    if core.owes_undo(id) {
        let (entry, mut record) = (core.scripts.get(id)?, Vec::new());
        entry.script.save((!entry.is_stopped).then(|| cx.state.engine().clock.now()), &mut record);
        let switch = Switch::Reset(record, entry.waits.set_token(None));
        core.switched.push((id, switch));
    }
    let is_by_script = core.sponsor.is_some();
    let entry = core.scripts.get(id)?;
    entry.drop_calls("the script was reset before the call returned");
    if is_by_script {
        entry.script.reset_once_a_frame(cx.state.engine().clock.now());
    } else {
        entry.script.reset();
    }
    entry.waits.set_token(None);
    core.wake(id);
    drop(core);
    announce_transition(cx, id);
    Ok(())
}

/// Undoes what a load that has failed did to a script.
pub(crate) fn switch_back(cx: Context, id: ScriptId, switch: Switch) -> Result<()> {
    let is_stopped = cx.core().scripts.peek(id)?.is_stopped;
    let Switch::Reset(record, token) = switch else {
        return if is_stopped { restart(cx, id) } else { stop(cx, id) };
    };
    let (core, now) = (&mut *cx.core(), (!is_stopped).then(|| cx.state.engine().clock.now()));
    let entry = core.scripts.get(id)?;
    let (program, memory) = (entry.script.program().clone(), entry.script.memory_ceiling());
    let earlier = Script::restore(program, entry.name().clone(), memory, &record, now, Duration::ZERO);
    entry.script = earlier.map_err(|error| entry.error(error))?;
    entry.waits.set_token(token);
    core.account.weigh(entry, &mut core.schedule.families);
    core.wake(id);
    Ok(())
}

/// Removes a script's waiting events of that name, and says how many there were.
pub fn withdraw_events(cx: Context, id: ScriptId, name: &str) -> Result<usize> {
    let is_declared = cx.declarations().events.contains_key(name);
    let mut core = cx.core();
    core.check_staying(id)?;
    let script = &mut core.scripts.get(id)?.script;
    let count = match script.program().image().event(name) {
        Some(event) => script.withdraw(event),
        None if is_declared => 0,
        None => return Err(Error::Argument(format!("there is no event named {name:?}"))),
    };
    if count > 0 {
        core.wake(id);
    }
    Ok(count)
}

/// While a load may still fail, a script that is older than it only loses its name and its prim.
pub fn unload(cx: Context, id: ScriptId) -> Result<()> {
    if !cx.core().owes_undo(id) {
        return remove(cx, id).then_some(()).ok_or(Error::Unloaded);
    }
    cx.core().scripts.name_of(id).ok_or(Error::Unloaded)?;
    cx.existing_world().inspect(|world| world.before_unload(cx, id));
    cx.core().retire(id);
    Ok(())
}

/// Leaves the builtin in hand unanswered when its function returns. Gives the number of the token.
pub fn defer(cx: Context, id: ScriptId, owner: u32) -> Result<u64> {
    let mut core = cx.core();
    let entry = core.scripts.get(id)?;
    if !entry.in_builtin || !entry.wants_answer_now() {
        return Err(entry.error("wait is for the function of a builtin that this script has called, once"));
    }
    let serial = next_serial();
    entry.waits.set_token(Some(Wait { serial, owner }));
    Ok(serial)
}

pub fn waits_on(cx: Context, id: ScriptId, serial: u64) -> bool {
    cx.core().scripts.peek(id).is_ok_and(|entry| entry.waits.token().is_some_and(|it| it.serial == serial))
}

/// The type of the answer, if the script still waits on that token.
pub fn awaited_type(cx: Context, id: ScriptId, serial: u64) -> Option<Option<Type>> {
    let mut core = cx.core();
    let entry = core
        .scripts
        .lookup(id)
        .filter(|entry| entry.waits.token().is_some_and(|token| token.serial == serial))?;
    Some(entry.script.program().image().builtin_signature(entry.script.awaited()?).result)
}

/// Ends the wait on a token of the glue's. Says whether the script still waited on it.
pub fn redeem(cx: Context, id: ScriptId, serial: u64, answer: Result<Option<&Value>, &str>) -> Result<bool> {
    let awaited = cx
        .core()
        .scripts
        .peek(id)
        .ok()
        .and_then(|it| Some((it.script.program().clone(), it.script.awaited()?)));
    let delay =
        awaited.and_then(|(program, builtin)| cx.linkage().delay(program.image().builtin_signature(builtin)));
    cx.core()
        .redeem(id, serial, answer, delay)
        .map_err(|error| cx.core().scripts.peek(id).map_or_else(|gone| gone, |it| it.error(error)))
}

/// Faults the scripts that wait on tokens older than `serial` of glue that is gone.
pub fn fail_tokens_of(cx: Context, owner: u32, serial: u64) {
    let mut core = cx.core();
    let is_orphan = |token: Wait| token.owner == owner && token.serial < serial;
    let orphans = core.scripts.iter_mut().filter(|(_, entry)| entry.waits.token().is_some_and(is_orphan));
    for id in orphans.map(|(id, _)| id).collect::<Vec<_>>() {
        core.fail_builtin(id, "its glue was reloaded before it answered");
    }
}

/// Unloads a script, and tells the hooks. Returns whether it was loaded.
pub fn remove(cx: Context, id: ScriptId) -> bool {
    cx.existing_world().inspect(|world| world.before_unload(cx, id));
    let unload = || cx.core().remove(id);
    cx.existing_glue().map_or_else(unload, |glue| glue.around_unload(cx, id, &unload))
}

/// Removes a script, and first its record. Recovery tells the hooks of a script whose record is gone.
pub(crate) fn unload_durably(cx: Context, id: ScriptId) -> Result<()> {
    let name = cx.core().scripts.peek(id)?.name().clone();
    let Some(storage) = cx.state.storage() else { return unload(cx, id) };
    let has_hooks = cx.existing_glue().is_some_and(|glue| glue.note_unloading(cx, id));
    // The world's record of it goes in the same transaction.
    let mark =
        cx.existing_world().filter(|_| cx.core().journal.is_none()).map(|world| (world, world.begin()));
    mark.inspect(|(world, _)| world.before_unload(cx, id));
    let deleted = storage.delete_script(cx, &name);
    if let Some((world, mark)) = mark {
        deleted.as_ref().err().inspect(|_| world.roll_back(cx, mark));
        world.commit();
    }
    deleted?;
    unload(cx, id)?;
    if has_hooks {
        cx.persist_if_possible();
    }
    Ok(())
}

/// Tells the world and then the hooks. Returns whether none has objected.
pub(crate) fn notify(cx: Context, id: ScriptId, happening: Happening) -> bool {
    let is_agreed = cx.existing_world().is_none_or(|world| world.notify(cx, id, happening));
    is_agreed & cx.existing_glue().is_none_or(|glue| glue.notify(cx, id, happening))
}

#[inline(never)]
pub(crate) fn announce_transition(cx: Context, id: ScriptId) {
    let transition = cx.core().scripts.lookup(id).and_then(|entry| entry.script.take_transition());
    let Some(transition) = transition else { return };
    // They may be a call's result, and a hook may run other scripts on the machine.
    let values = std::mem::take(cx.core().machine.values());
    let listener = cx.core().listeners.lsl_state.clone();
    let entered = listener.as_ref().and_then(|_| cx.core().scripts.peek(id).ok().map(Entry::lsl_state));
    listener.zip(entered).inspect(|(listener, entered)| listener(cx, id, entered));
    let happening = if transition == Transition::Reset { Happening::Reset } else { Happening::ChangedState };
    notify(cx, id, happening);
    *cx.core().machine.values() = values;
}

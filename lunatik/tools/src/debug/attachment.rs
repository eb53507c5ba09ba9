//! A debugger's session within a state: attaching it, and the commands that need more than the script.

use std::any::Any;
use std::sync::Arc;

use lunatik_base::debug::{Answer, Command, Ending, Motion, Notice};
use lunatik_base::{Error, Result, next_serial};
use lunatik_state::{Context, Debugger as _, Debuggers, Lane, Need, ScriptId, State, posting};

use super::notices::{NoticeOutput, Notices};
use super::session::Session;

/// Names one session, and no later one.
pub type Attachment = u64;

fn session_of(debuggers: &mut Debuggers, id: ScriptId) -> Result<&mut Session> {
    debuggers
        .get_mut(id)
        .and_then(|debugger| (debugger as &mut dyn Any).downcast_mut())
        .ok_or(Error::Unloaded)
}

fn find(debuggers: &mut Debuggers, attachment: Attachment) -> Option<ScriptId> {
    debuggers
        .scripts()
        .into_iter()
        .find(|&id| session_of(debuggers, id).is_ok_and(|it| it.attachment == attachment))
}

/// Holds a script for a debugger. With `with_output`, the script's output goes to it too.
pub fn attach(cx: Context, id: ScriptId, notices: Arc<Notices>, with_output: bool) -> Result<Attachment> {
    let core = &mut *cx.core();
    core.check_staying(id)?;
    let (entry, attachment) = (core.scripts.get(id)?, next_serial());
    if core.debuggers.has(id) {
        return Err(entry.error("another debugger is attached to it"));
    }
    core.debuggers.insert(id, Box::new(Session::attach(&mut entry.script, attachment, notices.clone())?));
    if with_output {
        core.output.add_listener(id, entry.name().clone(), Box::new(NoticeOutput(notices)));
    }
    core.silence_alarm(id);
    core.choose_turns();
    Ok(attachment)
}

/// Sends [`Notice::Idle`] if the script is running and nothing more can happen. Returns whether it is stopped.
pub(super) fn notify_if_idle(cx: Context, attachment: Attachment) -> bool {
    let core = &mut *cx.core();
    let is_over = core.schedule.need() == Need::Nothing && !cx.state.expects_jobs();
    let found = find(&mut core.debuggers, attachment).and_then(|id| session_of(&mut core.debuggers, id).ok());
    let Some(session) = found.filter(|session| !session.is_holding()) else { return true };
    if is_over && !std::mem::replace(&mut session.is_known_idle, true) {
        session.notices.push(Notice::Idle);
    }
    false
}

fn resume(cx: Context, id: ScriptId, motion: Motion) -> Result<()> {
    let core = &mut *cx.core();
    let (entry, session) = (core.scripts.get(id)?, session_of(&mut core.debuggers, id)?);
    if let Some(fault) = entry.script.fault() {
        let ending = Ending::Faulted(fault.to_string());
        core.end_debugging(id, ending);
        return Ok(());
    }
    session.resume(&mut entry.script, motion)?;
    if entry.is_stopped {
        session.warn(&entry.script, "it has been stopped, and goes on once it is started");
    }
    core.wake(id);
    Ok(())
}

fn inspect(cx: Context, id: ScriptId, command: Command) -> Result<Answer> {
    let (glue, core) = (cx.declarations(), &mut *cx.core());
    if let Command::Set { .. } = command {
        core.check_staying(id)?;
    }
    let entry = core.scripts.get(id)?;
    if command == Command::Queue && !entry.is_stopped {
        // A tick of its timer that is due belongs there.
        entry.script.upcoming(cx.state.time());
        if !core.debuggers.is_holding(id) {
            core.schedule.enqueue(id, &mut entry.place, Lane::Fresh);
        }
    }
    let answer =
        session_of(&mut core.debuggers, id)?.answer(&mut entry.script, command, cx.state.name(), &glue);
    core.silence_alarm(id);
    answer
}

/// Answers a debugger. It can detach even while the state is moving.
pub fn execute(state: &State, attachment: Attachment, command: Command) -> Result<Answer> {
    let locked = if command == Command::Detach { state.enter() } else { state.lock() }?;
    let cx = locked.context();
    let id = find(&mut cx.core().debuggers, attachment);
    match (command, id) {
        (Command::Detach, id) => id.into_iter().for_each(|id| cx.core().end_debugging(id, Ending::Detached)),
        (_, None) => return Err(Error::Refused("the debugger is no longer attached".into())),
        (Command::Resume(motion), Some(id)) => resume(cx, id, motion)?,
        (Command::Post { event, arguments }, Some(id)) => posting::post_text(cx, id, &event, &arguments)?,
        (command, Some(id)) => return inspect(cx, id, command),
    }
    Ok(Answer::Done)
}

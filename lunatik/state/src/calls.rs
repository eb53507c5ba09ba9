//! Calls into a script's functions, from the host and from Lua.
//!
//! A call starts on the caller's thread, and one that ends within a slice involves nothing more. Otherwise
//! it joins the script's line of calls and advances as the script takes its turns, between one handler and
//! the next. The caller keeps the only strong reference to the reply, so a call cannot outlive its caller.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use lunatik_base::Result;
use lunatik_engine::{CallError, Status};
use lunatik_lso::Value;
use parking_lot::Mutex;

use crate::output::Output as _;
use crate::run;
use crate::schedule::Lane;
use crate::script_id::ScriptId;
use crate::scripts::{Call, Reply, Returned};
use crate::state::{Context, Core};

/// Takes a call out of line, and out of the script if it has begun.
pub(crate) fn withdraw(core: &mut Core, id: ScriptId, reply: Arc<Reply>) {
    drop(reply);
    let Some(entry) = core.scripts.lookup(id) else { return };
    entry.admit_call();
    if let Some(calls) = &mut entry.calls {
        calls.line.retain(|call| call.reply.strong_count() > 0);
    }
    // Its alarm may belong to a sleep in that call; a step puts that right.
    core.schedule.enqueue(id, &mut entry.place, Lane::Fresh);
}

/// Gives the reply to wait for, or nothing if the call has returned and left its result in the machine.
#[inline(always)]
pub fn start_call(
    cx: Context,
    id: ScriptId,
    function: u32,
    arguments: &[Value],
) -> Result<Option<Arc<Reply>>> {
    let begun = {
        let mut core = cx.core();
        let entry = core.scripts.get(id)?;
        if entry.in_builtin {
            return Err(
                entry.error("cannot be called while it waits for this builtin; post it an event instead")
            );
        }
        if entry.is_stopped {
            let stopped = entry.error("it is stopped; start it first");
            return core.check_staying(id).and(Err(stopped));
        }
        entry.calls.is_none()
            && match entry.script.begin_call(function, arguments) {
                Ok(()) => true,
                Err(CallError::Busy) => false,
                Err(error) => return Err(entry.error(error)),
            }
    };
    if !begun {
        return Ok(Some(join_line(cx, id, function, arguments, None)?));
    }
    match run::step(cx, id) {
        Status::Returned => Ok(None),
        status => {
            let reply = join_line(cx, id, function, arguments, Some(status));
            run::judge_faults(cx);
            reply.map(Some)
        }
    }
}

/// Puts a call in the script's line, unless the `status` of its first slice has ended it.
#[inline(never)]
fn join_line(
    cx: Context,
    id: ScriptId,
    function: u32,
    arguments: &[Value],
    status: Option<Status>,
) -> Result<Arc<Reply>> {
    let (core, begun) = (&mut *cx.core(), status.is_some());
    let entry = core.scripts.get(id)?;
    if let Some(failure) = status.and_then(|status| entry.failure_of(status)) {
        return Err(failure);
    } else if status != Some(Status::Waiting) && core.debuggers.is_holding(id) {
        status.inspect(|_| entry.abandon_call());
        return Err(entry.error("a debugger has stopped it; let it go on first"));
    } else if entry.is_stopped || status == Some(Status::Idle) {
        return Err(entry.error("the script was stopped or reset before the call returned"));
    }
    let reply = Arc::new(Reply { result: Mutex::new(None), caller: thread::current() });
    let calls = entry.calls.get_or_insert_default();
    calls.begun |= begun;
    calls.line.push_back(Call { function, arguments: arguments.to_vec(), reply: Arc::downgrade(&reply) });
    core.schedule.enqueue(id, &mut entry.place, Lane::Fresh);
    Ok(reply)
}

/// Finishes a call from Lua. Lua cannot let go of the lock, so only this script runs, within Lua's time limit.
pub fn finish_call_from_glue(cx: Context, id: ScriptId, reply: Option<Arc<Reply>>) -> Returned {
    let Some(reply) = reply else { return Ok(cx.core().machine.values().pop()) };
    let clock = &cx.state.engine().clock;
    loop {
        let status = run::step(cx, id);
        run::judge_faults(cx);
        if let Some(result) = reply.result.lock().take() {
            return result;
        }
        let mut core = cx.core();
        let entry = core.scripts.get(id)?;
        let wake_at = entry.script.wake_at().filter(|_| matches!(status, Status::Sleeping));
        let sleep = wake_at.map_or(Duration::ZERO, |time| clock.advance_to(time));
        let (time_left, limit) = cx.glue()?.time(cx);
        if status == Status::Waiting || sleep >= time_left || cx.state.is_closed() {
            let error = entry.error(match status {
                Status::Waiting => {
                    "Lua cannot wait for a script that waits for Lua to answer a builtin".into()
                }
                _ => format!("the call cannot finish within Lua's time limit of {limit:?}"),
            });
            withdraw(&mut core, id, reply);
            return Err(error);
        }
        if !sleep.is_zero() {
            core.output.flush();
            thread::sleep(sleep);
        }
    }
}

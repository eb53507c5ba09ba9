//! Calls into a script's functions, from the host and from glue.
//!
//! A call starts on the caller's thread, and one that ends within a slice involves nothing more. Otherwise
//! it joins the script's line of calls and advances as the script takes its turns, between one handler and
//! the next. The caller keeps the only strong reference to the reply, so a call cannot outlive its caller.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use lunatik_base::Result;
use lunatik_engine::{CallError, Fuel, FunctionCall, Number, Status};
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
    if let Some(calls) = entry.waits.calls() {
        calls.line.retain(|call| call.reply.strong_count() > 0);
    }
    // Its alarm may belong to a sleep in that call; a step puts that right.
    core.schedule.enqueue(id, &mut entry.place, Lane::Fresh);
}

/// What a call may use before it is dropped where it stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallBudget {
    /// Time on the state's clock, with the call's sleeps and its wait for the script's handler to end.
    Time(Duration),
    /// Fuel, of which a unit is about a nanosecond of native code. It repeats exactly, and is checked at the end of
    /// each slice.
    Fuel(u64),
    /// It takes as long as it takes.
    Unlimited,
}

impl Default for CallBudget {
    /// Five seconds.
    fn default() -> Self {
        Self::Time(Duration::from_secs(5))
    }
}

/// How far a call has come in its first slice.
pub enum Progress {
    Returned(Option<Value>),
    /// It is in its script's line.
    Pending(Arc<Reply>),
}

/// The slice in which a call starts: how its script has stopped, if it has run at all, and the fuel that is left.
#[derive(Clone, Copy)]
pub(crate) struct FirstSlice {
    stopped: Option<Status>,
    fuel: Fuel,
}

impl FirstSlice {
    #[inline(always)]
    pub fn of(budget: CallBudget) -> Self {
        let units = if let CallBudget::Fuel(units) = budget { units } else { u64::MAX };
        Self { stopped: None, fuel: Fuel(units.min(Fuel::SLICE.0 as u64) as i32) }
    }
}

#[inline(always)]
pub fn start_call(
    cx: Context,
    id: ScriptId,
    function: u32,
    arguments: &[Value],
    budget: CallBudget,
) -> Result<Progress> {
    let (call, mut slice) = (FunctionCall::new(function, arguments), FirstSlice::of(budget));
    match call_at_once(cx, id, call, &mut slice) {
        Some(result) => Ok(Progress::Returned(result.value())),
        None => finish_first_slice(cx, id, call, budget, slice),
    }
}

/// The common case, which changes nothing but the script's own data.
#[inline(always)]
pub(crate) fn call_at_once(
    cx: Context,
    id: ScriptId,
    call: FunctionCall,
    slice: &mut FirstSlice,
) -> Option<Number> {
    let (mut core, FirstSlice { stopped, fuel }) = (cx.core(), slice);
    let is_watched = core.needs_watching();
    let Core { scripts, output, machine, .. } = &mut *core;
    let entry = scripts
        .lookup(id)
        .filter(|it| !(is_watched | it.in_builtin | it.is_stopped | it.waits.has_calls()))?;
    let result = run::resume_by(
        cx,
        (id, entry),
        output,
        #[inline(always)]
        |script, host| script.call_at_once(call, machine, host, fuel, stopped),
    )?;
    if fuel.0 < 0 || entry.needs_weighing_at_rest() || cx.has_effects() {
        (*machine.values(), *stopped) = (result.value().into_iter().collect(), Some(Status::Returned));
        return None;
    }
    Some(result)
}

/// Takes the first step of a call, or the rest of it if the script has already `stopped`.
#[inline(never)]
pub(crate) fn finish_first_slice(
    cx: Context,
    id: ScriptId,
    call: FunctionCall,
    budget: CallBudget,
    FirstSlice { stopped, mut fuel }: FirstSlice,
) -> Result<Progress> {
    let (function, arguments) = call.parts();
    let status = match stopped {
        Some(status) => Some(run::finish_step(cx, id, status, &mut fuel)),
        None => {
            let has_begun = begin(&mut cx.core(), id, function, arguments)?;
            has_begun.then(|| run::step(cx, id, &mut fuel))
        }
    };
    if status == Some(Status::Returned) {
        return Ok(Progress::Returned(cx.core().machine.values().pop()));
    }
    let spent = FirstSlice::of(budget).fuel.0.abs_diff(fuel.0).into();
    let fuel = if let CallBudget::Fuel(units) = budget { Some((units, spent)) } else { None };
    let reply = join_line(cx, id, function, arguments, status, fuel);
    run::judge_faults(cx);
    reply.map(Progress::Pending)
}

/// Says whether the script could begin the call now.
fn begin(core: &mut Core, id: ScriptId, function: u32, arguments: &[Value]) -> Result<bool> {
    let entry = core.scripts.get(id)?;
    if entry.in_builtin {
        return Err(entry.error("cannot be called while it waits for this builtin; post it an event instead"));
    } else if entry.is_stopped {
        let stopped = entry.error("it is stopped; start it first");
        return core.check_staying(id).and(Err(stopped));
    } else if entry.waits.has_calls() {
        return Ok(false);
    }
    match entry.script.begin_call(function, arguments) {
        Ok(()) => Ok(true),
        Err(CallError::Busy) => Ok(false),
        Err(error) => Err(entry.error(error)),
    }
}

/// Puts a call in the script's line, unless the `status` of its first slice has ended it.
fn join_line(
    cx: Context,
    id: ScriptId,
    function: u32,
    arguments: &[Value],
    status: Option<Status>,
    fuel: Option<(u64, u64)>,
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
    let mut calls = entry.waits.set_calls(None).unwrap_or_default();
    calls.begun |= begun;
    calls.line.push_back(Call {
        function,
        arguments: arguments.to_vec(),
        reply: Arc::downgrade(&reply),
        fuel,
    });
    entry.waits.set_calls(Some(calls));
    status.inspect(|&status| entry.charge_call(status, Fuel::SLICE));
    core.schedule.enqueue(id, &mut entry.place, Lane::Fresh);
    Ok(reply)
}

/// Finishes a call from Lua. Lua cannot let go of the lock, so only this script runs, within Lua's time limit.
pub fn finish_call_from_glue(cx: Context, id: ScriptId, progress: Progress) -> Returned {
    let reply = match progress {
        Progress::Returned(result) => return Ok(result),
        Progress::Pending(reply) => reply,
    };
    let clock = &cx.state.engine().clock;
    loop {
        let status = run::step(cx, id, &mut { Fuel::SLICE });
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

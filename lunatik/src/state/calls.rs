//! Calls into a script's functions, from the host and from Lua.
//!
//! A call starts on the caller's thread, and one that ends within a slice involves nothing more. Otherwise
//! it joins the script's line of calls and advances as the script takes its turns, between one handler and
//! the next. The caller keeps the only strong reference to the reply, so a call cannot outlive its caller.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use lunatik_engine::{CallError, Machine, Status};
use lunatik_lso::Value;
use parking_lot::Mutex;

use super::schedule::{Lane, Need};
use super::scripts::Entry;
use super::{Core, Held, ScriptId, State};
use crate::{Error, Result};

/// How often a waiting caller is asked whether it still wants the result.
const PATIENCE: Duration = Duration::from_millis(50);

type Returned = Result<Option<Value>>;

pub(crate) struct Reply {
    result: Mutex<Option<Returned>>,
    caller: Thread,
}

struct Call {
    function: u32,
    arguments: Vec<Value>,
    reply: Weak<Reply>,
}

impl Call {
    fn answer(self, result: Returned) {
        if let Some(reply) = self.reply.upgrade() {
            *reply.result.lock() = Some(result);
            reply.caller.unpark();
        }
    }
}

/// The calls in line for one script.
#[derive(Default)]
pub(super) struct Calls {
    line: VecDeque<Call>,
    /// The script is running the first in line.
    begun: bool,
    /// A call went last, so an event goes next if there is one.
    event_next: bool,
}

impl Entry {
    /// Begins the first call in line, if the script is between handlers.
    pub(super) fn admit_call(&mut self) {
        let Some(mut calls) = self.calls.take() else { return };
        while let Some(call) = calls.line.front() {
            if call.reply.strong_count() == 0 {
                if std::mem::take(&mut calls.begun) {
                    self.abandon_call();
                }
                calls.line.pop_front();
                continue;
            }
            if calls.begun || (std::mem::take(&mut calls.event_next) && self.script.has_work()) {
                break;
            }
            match self.script.begin_call(call.function, &call.arguments) {
                Ok(()) => calls.begun = true,
                Err(CallError::Busy) => break,
                Err(error) => {
                    calls.line.pop_front().into_iter().for_each(|c| c.answer(Err(self.error(&error))))
                }
            }
        }
        self.calls = Some(calls).filter(|calls| !calls.line.is_empty());
    }

    /// Answers the call in progress, if `status` ends it.
    pub(super) fn finish_call(&mut self, status: Status, machine: &mut Machine) {
        let failure = self.failure_of(status);
        if let Some(calls) = self.calls.as_mut().filter(|calls| calls.begun)
            && (status == Status::Returned || failure.is_some())
        {
            (calls.begun, calls.event_next) = (false, true);
            if let Some(call) = calls.line.pop_front() {
                call.answer(failure.map_or_else(|| Ok(machine.values().pop()), Err));
            }
            self.calls.take_if(|calls| calls.line.is_empty());
        }
    }

    pub(super) fn fail_calls(&mut self, reason: impl Fn() -> Error) {
        self.calls
            .take()
            .into_iter()
            .flat_map(|calls| calls.line)
            .for_each(|call| call.answer(Err(reason())));
    }

    /// Fails every call, and takes the one that has begun out of the script.
    pub(super) fn drop_calls(&mut self, reason: &str) {
        let script = self.name.clone();
        self.fail_calls(|| Error::Script { script: script.clone(), reason: reason.into() });
        self.abandon_call();
    }

    fn abandon_call(&mut self) {
        self.script.abandon_call();
        self.token.take_if(|_| self.script.awaited().is_none());
    }

    fn failure_of(&self, status: Status) -> Option<Error> {
        match status {
            Status::Interrupted => Some(self.error("the script reset itself before the call returned")),
            Status::Faulted => self.script.fault().map(|fault| self.error(fault)),
            _ => None,
        }
    }
}

impl Core {
    /// Takes a call out of line, and out of the script if it has begun.
    fn withdraw(&mut self, id: ScriptId, reply: Arc<Reply>) {
        drop(reply);
        let Some(entry) = self.scripts.lookup(id) else { return };
        entry.admit_call();
        if let Some(calls) = &mut entry.calls {
            calls.line.retain(|call| call.reply.strong_count() > 0);
        }
        // Its alarm may belong to a sleep in that call; a step puts that right.
        self.schedule.enqueue(id, &mut entry.place, Lane::Fresh);
    }
}

impl Held<'_> {
    /// Gives the reply to wait for, or nothing if the call has returned and left its result in the machine.
    #[inline(always)]
    pub fn start_call(self, id: ScriptId, function: u32, arguments: &[Value]) -> Result<Option<Arc<Reply>>> {
        let begun = {
            let mut core = self.core();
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
            return Ok(Some(self.join_line(id, function, arguments, None)?));
        }
        match self.step(id) {
            Status::Returned => Ok(None),
            status => {
                let reply = self.join_line(id, function, arguments, Some(status));
                self.judge_faults();
                reply.map(Some)
            }
        }
    }

    /// Puts a call in the script's line, unless the `status` of its first slice has ended it.
    #[inline(never)]
    fn join_line(
        self,
        id: ScriptId,
        function: u32,
        arguments: &[Value],
        status: Option<Status>,
    ) -> Result<Arc<Reply>> {
        let (core, begun) = (&mut *self.core(), status.is_some());
        let entry = core.scripts.get(id)?;
        if let Some(failure) = status.and_then(|status| entry.failure_of(status)) {
            return Err(failure);
        } else if status != Some(Status::Waiting) && core.debugging.is_holding(id) {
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
    pub fn finish_call_from_lua(self, id: ScriptId, reply: Option<Arc<Reply>>) -> Returned {
        let Some(reply) = reply else { return Ok(self.core().machine.values().pop()) };
        let (fence, clock) = (self.state.fence(), &self.state.host().clock);
        loop {
            let status = self.step(id);
            self.judge_faults();
            if let Some(result) = reply.result.lock().take() {
                return result;
            }
            let mut core = self.core();
            let entry = core.scripts.get(id)?;
            let wake_at = entry.script.wake_at().filter(|_| matches!(status, Status::Sleeping));
            let sleep = wake_at.map_or(Duration::ZERO, |time| clock.advance_to(time));
            if status == Status::Waiting || sleep >= fence.time_left() || self.state.is_closed() {
                let error = entry.error(match status {
                    Status::Waiting => {
                        "Lua cannot wait for a script that waits for Lua to answer a builtin".into()
                    }
                    _ => format!("the call cannot finish within Lua's time limit of {:?}", fence.limit()),
                });
                core.withdraw(id, reply);
                return Err(error);
            }
            if !sleep.is_zero() {
                core.output.flush();
                thread::sleep(sleep);
            }
        }
    }
}

impl State {
    /// Calls a script's function, by its number, and returns the result.
    ///
    /// If the script is in mid-handler the call waits its turn. While a call is long, the state's other
    /// scripts and callers carry on, and `gave_up` is asked now and then; once it says yes, the call is
    /// dropped where it stands. The calling thread should not hold the state's lock.
    pub fn call(
        &self,
        id: ScriptId,
        function: u32,
        arguments: &[Value],
        mut gave_up: impl FnMut() -> bool,
    ) -> Returned {
        let mut locked = self.lock()?;
        let Some(reply) = locked.held().start_call(id, function, arguments)? else {
            return Ok(locked.held().core().machine.values().pop());
        };
        let clock = &self.host().clock;
        let mut asked = clock.now();
        loop {
            locked.turn();
            if let Some(result) = reply.result.lock().take() {
                return result;
            }
            if clock.now() - asked >= PATIENCE {
                if gave_up() {
                    locked.held().core().withdraw(id, reply);
                    return Err(Error::Abandoned);
                }
                asked = clock.now();
            }
            let need = locked.held().core().schedule.need();
            let pause = match need {
                Need::Now => {
                    locked = locked.make_way()?;
                    continue;
                }
                Need::At(time) => clock.advance_to(time).min(PATIENCE),
                Need::Nothing => PATIENCE,
            };
            drop(locked);
            thread::park_timeout(pause);
            locked = self.lock()?;
        }
    }
}

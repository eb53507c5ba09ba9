//! The calls that wait their turn in one script, and the replies that their callers wait for.

use std::collections::VecDeque;
use std::sync::Weak;
use std::thread::Thread;

use lunatik_base::{Error, Result};
use lunatik_engine::{CallError, Fuel, Machine, Status};
use lunatik_lso::Value;
use parking_lot::Mutex;

use super::entry::Entry;

pub type Returned = Result<Option<Value>>;

pub struct Reply {
    pub result: Mutex<Option<Returned>>,
    pub(crate) caller: Thread,
}

pub struct Call {
    pub function: u32,
    pub arguments: Vec<Value>,
    pub reply: Weak<Reply>,
    /// Its budget of fuel, if it has one, and what it has spent.
    pub fuel: Option<(u64, u64)>,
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
pub struct Calls {
    pub line: VecDeque<Call>,
    /// The script is running the first in line.
    pub begun: bool,
    /// A call went last, so an event goes next if there is one.
    event_next: bool,
}

impl Entry {
    /// Begins the first call in line, if the script is between handlers.
    pub(crate) fn admit_call(&mut self) {
        let Some(mut calls) = self.waits.set_calls(None) else { return };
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
                    calls.line.pop_front().into_iter().for_each(|call| call.answer(Err(self.error(&error))))
                }
            }
        }
        self.waits.set_calls(Some(calls).filter(|calls| !calls.line.is_empty()));
    }

    /// Charges the call in progress for a slice that has `left` so much, and drops it if that was its last.
    #[inline(never)]
    pub(crate) fn charge_call(&mut self, status: Status, left: Fuel) {
        let Some(calls) = self.waits.calls().filter(|calls| calls.begun) else { return };
        let Some((budget, spent)) = calls.line.front_mut().and_then(|call| call.fuel.as_mut()) else {
            return;
        };
        *spent += u64::from(Fuel::SLICE.0.abs_diff(left.0));
        if spent >= budget && matches!(status, Status::Preempted | Status::Sleeping) {
            let budget = format!("{budget} units of fuel");
            calls.begun = false;
            let call = calls.line.pop_front().expect("it has just been charged");
            self.abandon_call();
            call.answer(Err(Error::CallBudget { script: self.name().clone(), budget }));
        }
    }

    /// Answers the call in progress, if `status` ends it.
    pub(crate) fn finish_call(&mut self, status: Status, machine: &mut Machine) {
        let failure = self.failure_of(status);
        if let Some(calls) = self.waits.calls().filter(|calls| calls.begun)
            && (status == Status::Returned || failure.is_some())
        {
            (calls.begun, calls.event_next) = (false, true);
            if let Some(call) = calls.line.pop_front() {
                call.answer(failure.map_or_else(|| Ok(machine.values().pop()), Err));
            }
            if calls.line.is_empty() {
                self.waits.set_calls(None);
            }
        }
    }

    pub(crate) fn fail_calls(&mut self, reason: impl Fn() -> Error) {
        for call in self.waits.set_calls(None).into_iter().flat_map(|calls| calls.line) {
            call.answer(Err(reason()));
        }
    }

    /// Fails every call, and takes the one that has begun out of the script.
    pub(crate) fn drop_calls(&mut self, reason: &str) {
        let script = self.name().clone();
        self.fail_calls(|| Error::Script { script: script.clone(), reason: reason.into() });
        self.abandon_call();
    }

    pub(crate) fn abandon_call(&mut self) {
        self.script.abandon_call();
        if self.script.awaited().is_none() {
            self.waits.set_token(None);
        }
    }

    pub fn failure_of(&self, status: Status) -> Option<Error> {
        match status {
            Status::Interrupted => Some(self.error("the script reset itself before the call returned")),
            Status::Faulted => {
                Some(Error::Fault { script: self.name().clone(), fault: self.fault()?.into() })
            }
            _ => None,
        }
    }
}

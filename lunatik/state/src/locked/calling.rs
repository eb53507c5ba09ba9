//! Calls a script's function for a host, and waits for its result while the rest of the state goes on.

use std::time::Duration;

use lunatik_base::{Error, Result};
use lunatik_engine::FunctionCall;
use lunatik_lso::Value;

use super::Locked;
use crate::calls::{self, CallBudget, FirstSlice, Progress};
use crate::schedule::Need;
use crate::script_id::ScriptId;
use crate::scripts::Returned;
use crate::state::State;

/// How often a waiting caller is asked whether it still wants the result.
const GIVE_UP_CHECK: Duration = Duration::from_millis(50);

impl State {
    pub fn call(
        &self,
        id: ScriptId,
        function: u32,
        arguments: &[Value],
        gave_up: impl FnMut() -> bool,
    ) -> Returned {
        self.call_within(id, FunctionCall::new(function, arguments), CallBudget::Unlimited, gave_up, Ok)
    }

    /// `read` converts the result. It is compiled into each path, so that a number stays in a register.
    #[inline(always)]
    pub fn call_within<R>(
        &self,
        id: ScriptId,
        call: FunctionCall,
        budget: CallBudget,
        mut gave_up: impl FnMut() -> bool,
        read: impl Fn(Option<Value>) -> Result<R>,
    ) -> Result<R> {
        let Some(locked) = self.lock_at_once() else {
            return read(lock_and_call(self, id, call, budget, &mut gave_up)?);
        };
        let mut slice = FirstSlice::of(budget);
        match calls::call_at_once(locked.context(), id, call, &mut slice) {
            Some(result) => {
                locked.unlock_unchanged();
                read(result.value())
            }
            None => read(finish_call(locked, id, call, budget, slice, &mut gave_up)?),
        }
    }
}

impl Locked<'_> {
    /// As [`State::call_within`], but no other thread gets the lock meanwhile.
    #[inline(always)]
    pub fn call<R>(
        &self,
        id: ScriptId,
        call: FunctionCall,
        budget: CallBudget,
        read: impl Fn(Option<Value>) -> Result<R>,
    ) -> Result<R> {
        let mut slice = FirstSlice::of(budget);
        match calls::call_at_once(self.context(), id, call, &mut slice) {
            Some(result) => read(result.value()),
            None => read(finish_call(self.again(), id, call, budget, slice, &mut || false)?),
        }
    }
}

#[inline(never)]
fn lock_and_call(
    state: &State,
    id: ScriptId,
    call: FunctionCall,
    budget: CallBudget,
    gave_up: &mut dyn FnMut() -> bool,
) -> Returned {
    let locked = state.lock()?;
    let mut slice = FirstSlice::of(budget);
    match calls::call_at_once(locked.context(), id, call, &mut slice) {
        Some(result) => Ok(result.value()),
        None => finish_call(locked, id, call, budget, slice, gave_up),
    }
}

#[inline(never)]
fn finish_call(
    mut locked: Locked,
    id: ScriptId,
    call: FunctionCall,
    budget: CallBudget,
    slice: FirstSlice,
    gave_up: &mut dyn FnMut() -> bool,
) -> Returned {
    let reply = match calls::finish_first_slice(locked.context(), id, call, budget, slice)? {
        Progress::Returned(result) => return Ok(result),
        Progress::Pending(reply) => reply,
    };
    let (state, clock) = (locked.state, &locked.state.engine().clock);
    if state.is_in_glue() {
        return calls::finish_call_from_glue(locked.context(), id, Progress::Pending(reply));
    }
    let limit = if let CallBudget::Time(limit) = budget { limit } else { Duration::MAX };
    let (mut asked, end) = (clock.now(), clock.now().saturating_add(limit));
    loop {
        locked.turn();
        if let Some(result) = reply.result.lock().take() {
            return result;
        }
        let now = clock.now();
        if now >= end {
            let script = locked.context().core().scripts.peek(id)?.name().clone();
            calls::withdraw(&mut locked.context().core(), id, reply);
            return Err(Error::CallBudget { script, budget: format!("{limit:?}") });
        } else if now - asked >= GIVE_UP_CHECK {
            if gave_up() {
                calls::withdraw(&mut locked.context().core(), id, reply);
                return Err(Error::Abandoned);
            }
            asked = clock.now();
        }
        let need = locked.context().core().schedule.need();
        let pause = match need {
            Need::Now => {
                locked = locked.make_way()?;
                continue;
            }
            Need::At(time) => clock.advance_to(time.min(end)),
            // A virtual clock stands still for what happens outside.
            Need::Nothing if end == Duration::MAX || clock.is_virtual() && state.expects_jobs() => {
                GIVE_UP_CHECK
            }
            Need::Nothing => clock.advance_to(end),
        };
        locked.sleep(pause.min(GIVE_UP_CHECK));
        locked = state.lock()?;
    }
}

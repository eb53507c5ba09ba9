//! Calls a script's function for a host, and waits for its result while the rest of the state goes on.

use std::sync::Arc;
use std::time::Duration;

use lunatik_base::Error;
use lunatik_lso::Value;

use super::Locked;
use crate::calls::{self, CallBudget};
use crate::schedule::Need;
use crate::script_id::ScriptId;
use crate::scripts::{Reply, Returned};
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
        self.call_within(id, function, arguments, CallBudget::Unlimited, gave_up)
    }

    #[inline(always)]
    pub fn call_within(
        &self,
        id: ScriptId,
        function: u32,
        arguments: &[Value],
        budget: CallBudget,
        mut gave_up: impl FnMut() -> bool,
    ) -> Returned {
        let locked = self.lock()?;
        match calls::start_call(locked.context(), id, function, arguments, budget)? {
            None => Ok(locked.context().core().machine.values().pop()),
            Some(reply) => await_reply(locked, id, reply, budget, &mut gave_up),
        }
    }
}

impl Locked<'_> {
    /// As [`State::call_within`], but no other thread gets the lock meanwhile.
    #[inline(always)]
    pub fn call(&self, id: ScriptId, function: u32, arguments: &[Value], budget: CallBudget) -> Returned {
        match calls::start_call(self.context(), id, function, arguments, budget)? {
            None => Ok(self.context().core().machine.values().pop()),
            Some(reply) => await_reply(self.state.lock()?, id, reply, budget, &mut || false),
        }
    }
}

#[inline(never)]
fn await_reply(
    mut locked: Locked,
    id: ScriptId,
    reply: Arc<Reply>,
    budget: CallBudget,
    gave_up: &mut dyn FnMut() -> bool,
) -> Returned {
    let (state, clock) = (locked.state, &locked.state.engine().clock);
    if state.is_in_glue() {
        return calls::finish_call_from_glue(locked.context(), id, Some(reply));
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
            let script = locked.context().core().scripts.peek(id)?.name.clone();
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
        drop(locked);
        state.await_job(pause.min(GIVE_UP_CHECK));
        locked = state.lock()?;
    }
}

//! Stopping, starting and resetting scripts, and builtins that are answered later.

use std::time::Duration;

use lunatik_engine::{FaultKind, Script, Status};
use lunatik_lso::{Type, Value};

use super::schedule::Lane;
use super::scripts::Entry;
use super::{Core, Held, ScriptId};
use crate::Result;
use crate::debug::Ending;
use crate::glue::{Owner, next_serial};

/// A builtin that glue has promised to answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Token {
    serial: u64,
    owner: Owner,
}

/// What becomes of a script when the slice that it is in has ended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum AfterSlice {
    Stop,
    Unload,
}

impl Entry {
    /// Whether the builtin in hand is to be answered with what its function returns.
    #[inline]
    pub fn wants_answer_now(&self) -> bool {
        self.token.is_none() && self.script.awaited().is_some()
    }
}

impl Core {
    /// Gives a script that was changed from outside a step, which puts its place and alarm right.
    pub(super) fn rouse(&mut self, id: ScriptId) {
        if let Some(entry) = self.scripts.lookup(id).filter(|entry| !entry.in_builtin) {
            self.schedule.enqueue(id, &mut entry.place, Lane::Fresh);
        }
    }

    pub(super) fn unstop(&mut self, id: ScriptId, now: Duration) {
        if let Some(entry) = self.scripts.lookup(id).filter(|entry| entry.is_stopped) {
            (entry.is_stopped, entry.is_suspended) = (false, false);
            entry.script.unpause(now);
            self.rouse(id);
        }
    }

    /// Puts another instance behind a handle.
    pub(super) fn replace(&mut self, id: ScriptId, script: Script) -> Result<()> {
        self.end_debugging(id, Ending::Replaced);
        let entry = self.scripts.get(id)?;
        entry.drop_calls("the script was replaced before the call returned");
        (entry.script, entry.token, entry.is_stopped, entry.is_suspended) = (script, None, false, false);
        self.account.weigh(entry, &mut self.schedule.families);
        self.rouse(id);
        Ok(())
    }

    /// Has a script that arrived while it waited for a builtin wait on that token, or else fault.
    pub(super) fn resume_wait(&mut self, id: ScriptId, token: Option<u64>) {
        let Some(entry) = self.scripts.lookup(id).filter(|entry| entry.script.awaited().is_some()) else {
            return;
        };
        match token {
            Some(serial) => entry.token = Some(Box::new(Token { serial, owner: Owner::default() })),
            None => self.fail_builtin(id, "it was saved while it waited, and no stored token came with it"),
        }
    }

    /// Stops a script that waits for a builtin, with a fault that names the builtin.
    fn fail_builtin(&mut self, id: ScriptId, reason: &str) {
        let Some(entry) = self.scripts.lookup(id) else { return };
        let Some(builtin) = entry.script.awaited() else { return };
        let name = &entry.script.program().image().builtin_signature(builtin).name;
        entry.script.fail(FaultKind::Host(format!("{name}: {reason}")));
        entry.token = None;
        self.conclude(id, Status::Faulted);
    }
}

impl Held<'_> {
    pub fn stop(self, id: ScriptId) -> Result<()> {
        let core = &mut *self.core();
        core.check_staying(id)?;
        let entry = core.scripts.get(id)?;
        if !std::mem::replace(&mut entry.is_stopped, true) {
            entry.drop_calls("the script was stopped before the call returned");
            entry.script.pause(self.state.host().clock.now());
            core.schedule.set_alarm(id, &mut entry.place, None);
        }
        Ok(())
    }

    /// Stops or unloads a script once the slice that it is in has ended, or now if it is in none.
    pub fn end_after_slice(self, id: ScriptId, action: AfterSlice) -> Result<()> {
        let mut core = self.core();
        core.check_staying(id)?;
        let entry = core.scripts.get(id)?;
        if entry.in_builtin {
            entry.after_slice = entry.after_slice.max(Some(action));
            return Ok(());
        }
        drop(core);
        match action {
            AfterSlice::Stop => self.stop(id),
            AfterSlice::Unload => self.unload(id),
        }
    }

    /// Does what was put off until a slice had ended. A debugger's halt does not end one, and a fault leaves the
    /// script for its owner to look at.
    pub(super) fn end_slice(self, id: ScriptId, status: Status) {
        let mut core = self.core();
        if core.debugging.is_holding(id) {
            return;
        }
        let action = core.scripts.lookup(id).and_then(|entry| entry.after_slice.take());
        drop(core);
        if let Some(action) = action.filter(|_| status != Status::Faulted) {
            let _ = self.end_after_slice(id, action);
        }
    }

    pub fn start(self, id: ScriptId) -> Result<()> {
        let mut core = self.core();
        core.check_staying(id)?;
        let entry = core.scripts.get(id)?;
        if let Some(fault) = entry.script.fault() {
            return Err(entry.error(format!("reset it first, as it has stopped on a fault: {fault}")));
        }
        entry.after_slice.take_if(|it| *it == AfterSlice::Stop);
        core.unstop(id, self.state.host().clock.now());
        drop(core);
        if !self.state.fence().is_entered() {
            self.end_suspension();
        }
        Ok(())
    }

    pub fn reset(self, id: ScriptId) -> Result<()> {
        let mut core = self.core();
        core.check_staying(id)?;
        if !core.scripts.peek(id)?.in_builtin {
            core.end_debugging(id, Ending::Reset);
        }
        let is_by_script = core.sponsor.is_some();
        let entry = core.scripts.get(id)?;
        entry.drop_calls("the script was reset before the call returned");
        if is_by_script {
            entry.script.reset_for_next_frame(self.state.host().clock.now());
        } else {
            entry.script.reset();
        }
        entry.token = None;
        core.rouse(id);
        drop(core);
        self.announce_transition(id);
        Ok(())
    }

    /// Removes a script's waiting events of that name, and says how many there were.
    pub fn withdraw_events(self, id: ScriptId, name: &str) -> Result<usize> {
        let is_declared = self.declarations().events.contains_key(name);
        let mut core = self.core();
        core.check_staying(id)?;
        let script = &mut core.scripts.get(id)?.script;
        let count = match script.program().image().event(name) {
            Some(event) => script.withdraw(event),
            None if is_declared => 0,
            None => return Err(crate::Error::Argument(format!("there is no event named {name:?}"))),
        };
        if count > 0 {
            core.rouse(id);
        }
        Ok(count)
    }

    pub fn unload(self, id: ScriptId) -> Result<()> {
        self.remove(id).then_some(()).ok_or(crate::Error::Unloaded)
    }

    /// Leaves the builtin in hand unanswered when its function returns. Gives the number of the token.
    pub fn defer(self, id: ScriptId, owner: Owner) -> Result<u64> {
        let mut core = self.core();
        let entry = core.scripts.get(id)?;
        if !entry.in_builtin || !entry.wants_answer_now() {
            return Err(
                entry.error("wait is for the function of a builtin that this script has called, once")
            );
        }
        Ok(entry.token.insert(Box::new(Token { serial: next_serial(), owner })).serial)
    }

    pub fn waits_on(self, id: ScriptId, serial: u64) -> bool {
        self.core()
            .scripts
            .peek(id)
            .is_ok_and(|entry| entry.token.as_ref().is_some_and(|it| it.serial == serial))
    }

    /// The type of the answer, if the script still waits on that token.
    pub fn awaited_type(self, id: ScriptId, serial: u64) -> Option<Option<Type>> {
        let mut core = self.core();
        let entry = core
            .scripts
            .lookup(id)
            .filter(|entry| entry.token.as_ref().is_some_and(|token| token.serial == serial))?;
        Some(entry.script.program().image().builtin_signature(entry.script.awaited()?).result)
    }

    /// Ends the wait on a token, with a result or a fault. Says whether the script still waited on it.
    pub fn redeem(self, id: ScriptId, serial: u64, answer: Result<Option<&Value>, &str>) -> Result<bool> {
        if self.awaited_type(id, serial).is_none() {
            return Ok(false);
        }
        let mut core = self.core();
        match answer {
            Ok(result) => {
                let entry = core.scripts.get(id)?;
                entry.script.answer(result).map_err(|error| entry.error(error))?;
                entry.token = None;
                core.rouse(id);
            }
            Err(reason) => core.fail_builtin(id, reason),
        }
        Ok(true)
    }

    /// Faults the scripts that wait on tokens older than `serial` of glue that is gone.
    pub fn fail_tokens_of(self, owner: Owner, serial: u64) {
        let mut core = self.core();
        let is_orphan = |token: &Token| token.owner == owner && token.serial < serial;
        let orphans =
            core.scripts.iter_mut().filter(|(_, entry)| entry.token.as_deref().is_some_and(is_orphan));
        for id in orphans.map(|(id, _)| id).collect::<Vec<_>>() {
            core.fail_builtin(id, "its glue was reloaded before it answered");
        }
    }
}

//! All that a state knows of the tools that look at it: debuggers, and an observer that measures its steps.
//!
//! A state that has either takes watched turns. A script that a debugger holds has no alarm, and a step does
//! nothing to it.

use std::any::Any;
use std::sync::Arc;

use lunatik_base::debug::Ending;
use lunatik_engine::{Fault, Fuel, Host, Machine, Script, Status};
use rustc_hash::FxHashMap;

use super::context::Context;
use crate::script_id::ScriptId;

/// Runs one script in the engine's place.
pub trait Debugger: Any + Send {
    fn is_holding(&self) -> bool;
    /// As [`Script::resume`]. A script that comes to be held is [`Status::Waiting`].
    fn run(
        &mut self,
        script: &mut Script,
        machine: &mut Machine,
        host: &mut dyn Host,
        fuel: &mut Fuel,
        may_hold: bool,
    ) -> Status;
    fn hold_at_fault(&mut self, script: &Script, fault: &Fault);
    /// Lets the script go, if it is still there.
    fn end(self: Box<Self>, script: Option<&mut Script>, ending: Ending);
}

/// Measures the steps of every script that has no debugger.
pub trait Observer: Any + Send + Sync {
    fn around_step(&self, cx: Context, id: ScriptId, step: &mut dyn FnMut() -> Status) -> Status;
    fn around_builtin(&self, cx: Context, id: ScriptId, answer: &mut dyn FnMut());
    /// As [`Script::resume`]. `origin` is the script's file.
    fn resume(
        &self,
        script: (ScriptId, &mut Script, &Arc<str>),
        machine: &mut Machine,
        host: &mut dyn Host,
        fuel: &mut Fuel,
    ) -> Status;
    fn forget(&self, id: ScriptId);
}

struct Attached {
    debugger: Box<dyn Debugger>,
    /// The script has faulted, and neither the output nor the `fault` policy has been told.
    owes_fault: bool,
}

#[derive(Default)]
pub struct Debuggers(FxHashMap<ScriptId, Attached>);

impl Debuggers {
    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        !self.0.is_empty()
    }

    #[inline]
    pub fn has(&self, id: ScriptId) -> bool {
        self.is_on() && self.0.contains_key(&id)
    }

    pub fn is_holding(&self, id: ScriptId) -> bool {
        self.0.get(&id).is_some_and(|attached| attached.debugger.is_holding())
    }

    pub fn insert(&mut self, id: ScriptId, debugger: Box<dyn Debugger>) {
        self.0.insert(id, Attached { debugger, owes_fault: false });
    }

    pub fn get_mut(&mut self, id: ScriptId) -> Option<&mut dyn Debugger> {
        Some(&mut *self.0.get_mut(&id)?.debugger)
    }

    pub fn scripts(&self) -> Vec<ScriptId> {
        self.0.keys().copied().collect()
    }

    /// Holds a script that has just faulted, if it has a debugger. Returns whether it has.
    #[cold]
    pub(crate) fn catches_fault(&mut self, id: ScriptId, script: &Script) -> bool {
        let (Some(attached), Some(fault)) = (self.0.get_mut(&id), script.fault()) else { return false };
        if !std::mem::replace(&mut attached.owes_fault, true) {
            attached.debugger.hold_at_fault(script, fault);
        }
        true
    }

    /// Takes a script's debugger away. Also says whether it had caught a fault.
    pub fn remove(&mut self, id: ScriptId) -> Option<(Box<dyn Debugger>, bool)> {
        self.0.remove(&id).map(|attached| (attached.debugger, attached.owes_fault))
    }

    /// Tells the debuggers of a state that is about to be emptied.
    pub fn end_all(&mut self, ending: &Ending) {
        self.0.drain().for_each(|(_, attached)| attached.debugger.end(None, ending.clone()));
    }
}

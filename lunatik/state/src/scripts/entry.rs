//! One script, with what its state keeps beside it.

use std::sync::Arc;
use std::time::Duration;

use lunatik_base::Error;
use lunatik_base::report::{ScriptActivity, ScriptInfo};
use lunatik_base::snapshot::ScriptRecord;
use lunatik_engine::{Posted, Script};
use lunatik_lso::EventRef;

use super::calls::Calls;
use crate::schedule::Place;

/// A builtin that glue has promised to answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Token {
    pub serial: u64,
    /// The glue file that is to answer, by its number.
    pub owner: u32,
}

/// What becomes of a script when the slice that it is in has ended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum AfterSlice {
    Stop,
    Unload,
}

pub struct Entry {
    pub script: Script,
    pub name: Arc<str>,
    /// The file that it came from.
    pub origin: Arc<str>,
    pub place: Place,
    /// The footprint that the state's account has for it.
    pub charged: usize,
    /// The bytes of its data when it was weighed, unless it then held more than that.
    pub weighed_data: usize,
    /// Lua is answering a builtin for it, further up this thread's stack.
    pub in_builtin: bool,
    pub after_slice: Option<AfterSlice>,
    pub is_stopped: bool,
    /// It is stopped only until its state is resumed.
    pub is_suspended: bool,
    /// It holds the place of a saved script while glue is replayed, and no hook hears of it.
    pub is_stand_in: bool,
    /// A load that may yet fail has given its name to another.
    pub is_displaced: bool,
    pub token: Option<Box<Token>>,
    pub calls: Option<Box<Calls>>,
}

impl Entry {
    pub fn new(script: Script, name: Arc<str>, origin: Arc<str>) -> Self {
        Self {
            script,
            name,
            origin,
            place: Place::default(),
            charged: 0,
            weighed_data: 0,
            in_builtin: false,
            after_slice: None,
            is_stopped: false,
            is_suspended: false,
            is_stand_in: false,
            is_displaced: false,
            token: None,
            calls: None,
        }
    }

    /// Whether the builtin in hand is to be answered with what its function returns.
    #[inline]
    pub fn wants_answer_now(&self) -> bool {
        self.token.is_none() && self.script.awaited().is_some()
    }

    pub fn record<'a>(&'a mut self, now: Duration, body: &'a mut Vec<u8>) -> ScriptRecord<'a> {
        body.clear();
        self.script.save((!self.is_stopped).then_some(now), body);
        let image = self.script.program().digest();
        let is_stopped = self.is_stopped && !self.is_suspended;
        ScriptRecord { name: &self.name, origin: &self.origin, image, is_stopped, body }
    }

    pub fn error(&self, reason: impl ToString) -> Error {
        Error::Script { script: self.name.clone(), reason: reason.to_string() }
    }

    pub fn lsl_state(&self) -> String {
        self.script.program().image().state_name(self.script.lsl_state())
    }

    /// Why it would drop such an event, whatever its queue holds.
    pub fn refusal(&self, event: EventRef) -> Option<Posted> {
        match () {
            () if self.script.fault().is_some() => Some(Posted::Faulted),
            () if self.is_stopped => Some(Posted::Stopped),
            () => self.script.handler(event).is_none().then_some(Posted::Unhandled),
        }
    }

    pub fn activity(&self) -> ScriptActivity {
        let script = &self.script;
        match () {
            () if script.fault().is_some() => ScriptActivity::Faulted,
            () if self.is_stopped => ScriptActivity::Stopped,
            () if self.token.is_some() => ScriptActivity::Waiting,
            () if script.has_work() || self.in_builtin => ScriptActivity::Running,
            () if script.is_busy() => ScriptActivity::Sleeping,
            () => ScriptActivity::Idle,
        }
    }

    pub fn info(&self) -> ScriptInfo {
        let (script, activity) = (&self.script, self.activity());
        ScriptInfo {
            name: self.name.as_ref().into(),
            origin: self.origin.as_ref().into(),
            activity,
            lsl_state: self.lsl_state(),
            queued: script.queue_len() as u32,
            memory_used: script.memory_used(),
            memory_limit: script.memory_limit(),
            fault: script.fault().map(ToString::to_string),
        }
    }
}

//! One script, with what its state keeps beside it.

use lunatik_engine::{CallError, Fault, Location};
use lunatik_lso::{Image, Value};
use std::sync::Arc;
use std::time::Duration;

use lunatik_base::Error;
use lunatik_base::report::{ScriptActivity, ScriptInfo};
use lunatik_base::snapshot::ScriptRecord;
use lunatik_engine::{Posted, Script};
use lunatik_lso::EventRef;

use super::calls::Calls;
use crate::schedule::Place;

/// The token that a script waits on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Wait {
    pub serial: u64,
    /// The glue file that is to answer, by its number, or else 0.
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
    pub(crate) charged: usize,
    /// The bytes of its data when it was weighed, unless it then held more than that.
    pub(crate) weighed_data: usize,
    /// A builtin is being answered  for it, further up this thread's stack.
    pub in_builtin: bool,
    pub(crate) after_slice: Option<AfterSlice>,
    pub is_stopped: bool,
    /// Its origin is its source, which its image may know by the name of an earlier copy.
    pub is_compiled_here: bool,
    /// It is stopped only until its state is resumed.
    pub is_suspended: bool,
    /// It holds the place of a saved script while glue is replayed, and no hook hears of it.
    pub is_stand_in: bool,
    /// A load that may yet fail has given its name to another.
    pub(crate) is_displaced: bool,
    /// A load that may yet fail has added it.
    pub(crate) is_provisional: bool,
    pub token: Option<Box<Wait>>,
    pub calls: Option<Box<Calls>>,
    /// Hosts' handles refer to this weakly, and so see without the lock that the script has gone.
    pub liveness: Option<Arc<()>>,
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
            is_compiled_here: false,
            is_suspended: false,
            is_stand_in: false,
            is_displaced: false,
            is_provisional: true,
            token: None,
            calls: None,
            liveness: None,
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

    /// What it has stopped on, in terms of its own file.
    pub fn fault(&self) -> Option<Fault> {
        let mut fault = self.script.fault()?.clone();
        let image = self.script.program().image();
        fault.backtrace.iter_mut().for_each(|location| name_own_file(location, image, self.own_file()));
        Some(fault)
    }

    /// Its source, if it was compiled here.
    #[inline(always)]
    pub(crate) fn own_file(&self) -> Option<&Arc<str>> {
        self.is_compiled_here.then_some(&self.origin)
    }

    /// Gives the script its builtin's result. A `delay` takes the place of the builtin's own.
    #[inline(always)]
    pub(crate) fn answer(
        &mut self,
        result: Option<&Value>,
        delay: Option<Duration>,
    ) -> Result<(), CallError> {
        match delay {
            Some(delay) => self.script.answer_with_delay(result, delay),
            None => self.script.answer(result),
        }
    }

    /// The names of the events that its present LSL state handles.
    pub fn handlers(&self) -> Vec<String> {
        let image = self.script.program().image();
        let handlers =
            image.states()[self.script.lsl_state() as usize].bodies().filter_map(|body| image.handler(body));
        handlers.map(|handler| image.event_signature(handler.event).name.clone()).collect()
    }

    pub fn lsl_state(&self) -> String {
        self.script.program().image().state_name(self.script.lsl_state())
    }

    /// Why it would drop such an event, whatever its queue holds.
    #[inline(always)]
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
            fault: self.fault().map(|fault| fault.to_string()),
        }
    }
}

/// An image may know a script's source by the name of an earlier copy. This gives a place in it the script's `own`.
pub(crate) fn name_own_file(location: &mut Location, image: &Image, own: Option<&Arc<str>>) {
    if let (Some((file, _)), Some(own)) =
        (&mut location.source, own.filter(|it| !it.contains(char::is_control)))
        && image.files().first() == Some(file)
    {
        *file = own.to_string();
    }
}

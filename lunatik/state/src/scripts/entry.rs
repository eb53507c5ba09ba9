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

use super::flags::{Flag, Flags};
use super::waits::Waits;
use crate::schedule::Place;

/// What becomes of a script when the slice that it is in has ended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum AfterSlice {
    Stop,
    Unload,
}

pub struct Entry {
    pub script: Script,
    /// Copies share it.
    origin: Arc<Arc<str>>,
    pub place: Place,
    pub(crate) weight: Weight,
    pub waits: Waits,
    /// A builtin is being answered for it, further up this thread's stack.
    pub in_builtin: bool,
    pub(crate) after_slice: Option<AfterSlice>,
    pub is_stopped: bool,
    pub flags: Flags,
}

// An idle script is mostly this, and the allocator's next size is 224 bytes.
const _: () = assert!(size_of::<Entry>() <= 192);

/// What the state's account knows of a script.
#[derive(Default)]
pub(crate) struct Weight {
    /// The footprint that it is charged for, in words.
    pub charged_words: u32,
    /// Its data when it was weighed, in words, unless it then held more than that.
    pub data_words: u32,
}

impl Entry {
    pub(super) fn new(script: Script, origin: Arc<Arc<str>>) -> Self {
        let (place, weight, waits) = Default::default();
        let flags = Flags::NEW;
        Self {
            script,
            origin,
            place,
            weight,
            waits,
            in_builtin: false,
            after_slice: None,
            is_stopped: false,
            flags,
        }
    }

    #[inline(always)]
    pub fn name(&self) -> &Arc<str> {
        self.script.name()
    }

    /// The file that it came from.
    #[inline(always)]
    pub fn origin(&self) -> &Arc<str> {
        &self.origin
    }

    /// Its script, what that waits for, and its source if that was compiled here.
    #[inline(always)]
    pub(crate) fn parts(&mut self) -> (&mut Script, &mut Waits, Option<&Arc<str>>) {
        (&mut self.script, &mut self.waits, self.flags.has(Flag::CompiledHere).then_some(&self.origin))
    }

    /// Whether the builtin in hand is to be answered with what its function returns.
    #[inline]
    pub fn wants_answer_now(&self) -> bool {
        self.waits.token().is_none() && self.script.awaited().is_some()
    }

    pub fn record<'a>(&'a mut self, now: Duration, body: &'a mut Vec<u8>) -> ScriptRecord<'a> {
        body.clear();
        self.script.save((!self.is_stopped).then_some(now), body);
        let image = self.script.program().digest();
        let is_stopped = self.is_stopped && !self.flags.has(Flag::Suspended);
        ScriptRecord { name: self.name(), origin: &self.origin, image, is_stopped, body }
    }

    pub fn error(&self, reason: impl ToString) -> Error {
        Error::Script { script: self.name().clone(), reason: reason.to_string() }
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
        self.flags.has(Flag::CompiledHere).then_some(&self.origin)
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
            () if self.waits.token().is_some() => ScriptActivity::Waiting,
            () if script.has_work() || self.in_builtin => ScriptActivity::Running,
            () if script.is_busy() => ScriptActivity::Sleeping,
            () => ScriptActivity::Idle,
        }
    }

    pub fn info(&self) -> ScriptInfo {
        let (script, activity) = (&self.script, self.activity());
        ScriptInfo {
            name: self.name().as_ref().into(),
            origin: self.origin().as_ref().into(),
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

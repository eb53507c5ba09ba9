//! Posts events to scripts: by number, by name, or as a command line gives them.

use lunatik_engine::{CallError, Posted, Script};
use lunatik_library::plain;
use lunatik_lso::{EventRef, Type, Value};

use super::schedule::Lane;
use super::{Core, Held, ScriptId};
use crate::{Error, Result, arguments};

impl Core {
    #[inline(always)]
    pub(super) fn post(
        &mut self,
        id: ScriptId,
        post: impl FnOnce(&mut Script) -> Result<Posted, CallError>,
    ) -> Result<Posted> {
        let entry = self.scripts.get(id)?;
        if entry.is_stopped {
            return self.check_staying(id).map(|()| Posted::Stopped);
        }
        let posted = match self.account.is_crowded(entry, &self.schedule.families) {
            true => Posted::QueueFull,
            false => post(&mut entry.script).map_err(|error| entry.error(error))?,
        };
        if entry.script.has_heavy_queue() {
            self.account.weigh(entry, &mut self.schedule.families);
        }
        if posted == Posted::QueueFull {
            self.observation.count_dropped(id);
        }
        // A script in a builtin is in mid-step, and takes its place when that ends.
        if !entry.in_builtin && entry.script.has_work() {
            self.schedule.enqueue(id, &mut entry.place, Lane::Fresh);
        }
        Ok(posted)
    }
}

impl Held<'_> {
    #[inline(always)]
    pub fn post(self, id: ScriptId, event: EventRef, arguments: &[Value]) -> Result<Posted> {
        let mut core = self.core();
        if core.policed.events {
            drop(core);
            return self.post_filtered(id, event, arguments, None);
        }
        core.post(
            id,
            #[inline(always)]
            |script| script.post(event, arguments),
        )
    }

    /// Posts an event if the `event` policies pass it.
    #[inline(never)]
    pub fn post_filtered(
        self,
        id: ScriptId,
        event: EventRef,
        arguments: &[Value],
        detail: Option<Value>,
    ) -> Result<Posted> {
        let refusal = self.core().scripts.get(id)?.refusal(event);
        if let Some(dropped) = refusal {
            return self.core().check_staying(id).map(|()| dropped);
        }
        let is_policed = self.core().policed.events;
        if is_policed && !self.glue()?.passes_event(self, id, event, arguments)? {
            return Ok(Posted::Filtered);
        }
        self.core().post(id, |script| match detail {
            Some(detail) => script.post_with(event, arguments, detail),
            None => script.post(event, arguments),
        })
    }

    /// Posts the event of that name, which may be one that glue declares, reading each argument by its type.
    pub fn post_named<A, E: std::fmt::Display>(
        self,
        id: ScriptId,
        name: &str,
        arguments: &[A],
        read: impl FnMut(&A, Type) -> Result<Value, E>,
    ) -> Result<Posted> {
        self.read_event(id, name, arguments, read, |event, values| self.post(id, event, values))
    }

    /// Posts an event as a command line gives it. One that the script drops is an error.
    pub fn post_text(self, id: ScriptId, event: &str, arguments: &[String]) -> Result<()> {
        let posted = self.post_named(id, event, arguments, |text, ty| plain::parse(text, ty))?;
        let core = self.core();
        let entry = || core.scripts.peek(id);
        let reason = match posted {
            Posted::Queued => return Ok(()),
            Posted::Unhandled => format!("its LSL state {} has no handler for it", entry()?.lsl_state()),
            Posted::Stopped => "it is stopped".into(),
            Posted::Filtered => "the event policy filtered it".into(),
            Posted::QueueFull => "its queue is full".into(),
            Posted::Faulted => format!("it has stopped: {}", entry()?.info().fault.unwrap_or_default()),
        };
        Err(entry()?.error(format!("{event} was dropped, as {reason}")))
    }

    /// Gives `post` the event and its arguments, unless the script's image cannot handle it.
    pub fn read_event<A, E: std::fmt::Display>(
        self,
        id: ScriptId,
        name: &str,
        arguments: &[A],
        read: impl FnMut(&A, Type) -> Result<Value, E>,
        post: impl FnOnce(EventRef, &[Value]) -> Result<Posted>,
    ) -> Result<Posted> {
        let program = self.core().scripts.get(id)?.script.program().clone();
        let read_all = |parameters| arguments::convert(|| name.into(), parameters, arguments, read);
        if let Some(event) = program.image().event(name) {
            let values = read_all(&program.image().event_signature(event).parameters)?;
            return post(event, &values);
        }
        let declarations = self.declarations();
        let unknown = || Error::Argument(format!("there is no event named {name:?}"));
        read_all(&declarations.events.get(name).ok_or_else(unknown)?.parameters).map(|_| Posted::Unhandled)
    }
}

//! Events that are looked up once, and posted without the state's lock.

use std::ffi::{c_char, c_int};

use lunatik::{Builtins, Event, EventRef, Instance, Posted, Signature, Value};

use crate::arguments::{Arguments, plain_arguments, read_arguments};
use crate::handle::{self, borrow};
use crate::instance::lunatik_Instance;
use crate::linker::lunatik_Linker;
use crate::status::{Failure, LUNATIK_ERRDROPPED, Outcome, report, text};
use crate::value_ref::{lunatik_ValueRef, read_list};

/// A kind of event, which can be posted to any script. Any thread may use it. lunatik_event_delete frees it.
pub struct lunatik_Event {
    signature: Signature,
    /// An event that a linker declares has another number in each image.
    standard: Option<Event>,
}

impl lunatik_Event {
    #[inline(always)]
    fn number_in(&self, script: &Instance) -> Option<EventRef> {
        self.standard.map(EventRef::Standard).or_else(|| {
            let declared = script.program().image().declared_events();
            let index = declared.iter().position(|event| event.name == self.signature.name)?;
            Some(EventRef::Declared(index as u8))
        })
    }

    #[inline(always)]
    fn send(
        &self,
        script: &Instance,
        arguments: impl Iterator<Item = Value>,
        detail: Option<Value>,
    ) -> Outcome {
        let number =
            self.number_in(script).ok_or_else(|| self.dropped(script, "it has no handler for it"))?;
        match script.send_event(number, arguments, detail)? {
            Posted::Queued => Ok(()),
            _ => Err(self.dropped(script, "too many events are on their way to its state")),
        }
    }

    /// # Safety
    /// `arguments` is null, or points to `count` values.
    #[inline(never)]
    unsafe fn copy_and_send(
        &self,
        script: &Instance,
        arguments: *const lunatik_ValueRef,
        count: usize,
        detail: Option<Value>,
    ) -> Outcome {
        let mut values = Arguments::new();
        // SAFETY: the caller's promise.
        unsafe { read_arguments(&self.signature, arguments, count, &mut values) }?;
        self.send(script, values.drain(..), detail)
    }

    #[cold]
    fn dropped(&self, script: &Instance, reason: &str) -> Failure {
        Failure::new(
            LUNATIK_ERRDROPPED,
            format!("{} did not get {}: {reason}", script.name(), self.signature.name),
        )
    }
}

/// Looks up one of LSL's events, or one that `linker` declares. `linker` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_event_find(
    linker: *const lunatik_Linker,
    name: *const c_char,
    event: *mut *mut lunatik_Event,
) -> c_int {
    // SAFETY: the caller passes a linker, a string and a place for the handle.
    unsafe {
        handle::create(event, || {
            let name = text(name, "the event's name")?;
            let standard = Event::by_name(name);
            let declared = || linker.as_ref()?.declared.declarations().events.get(name).cloned();
            let signature = standard.map(|event| event.signature().clone()).or_else(declared);
            let unknown = || Failure::argument(format!("there is no event named {name:?}"));
            Ok(lunatik_Event { signature: signature.ok_or_else(unknown)?, standard })
        })
    }
}

/// Frees the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_event_delete(event: *mut lunatik_Event) {
    // SAFETY: the caller gives up its handle.
    unsafe { handle::delete(event) }
}

/// Posts an event, and never waits for the state's lock, so any thread, builtin or callback may call it. The builtins
/// that the handler calls can read `detail`, which is `detail_count` values that are not lists.
///
/// The event joins the script's queue at the state's next turn. It is dropped then, with no error, if the script is
/// stopped, has faulted, has no handler for it or has a full queue. LUNATIK_ERRDROPPED means that 65,536 events are
/// on their way to the state already, or that the event is a linker's and the script handles it nowhere.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_instance_post(
    instance: *const lunatik_Instance,
    event: *const lunatik_Event,
    arguments: *const lunatik_ValueRef,
    count: usize,
    detail: *const lunatik_ValueRef,
    detail_count: usize,
) -> c_int {
    // SAFETY: the caller passes handles, and arrays of that many values.
    report(|| unsafe {
        let (script, event) = (lunatik_Instance::script(instance)?, borrow(event, "the event")?);
        match plain_arguments(&event.signature, arguments, count) {
            Some(values) if detail_count == 0 => event.send(script, values, None),
            _ => event.copy_and_send(script, arguments, count, read_list(detail, detail_count)?),
        }
    })
}

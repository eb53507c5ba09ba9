//! Posts events to scripts: by number, by name, or as a command line gives them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lunatik_base::{Error, Result};
use lunatik_engine::{Broadcast, CallError, Posted, Script};
use lunatik_library::plain;
use lunatik_lso::{EventRef, Type, Value};
use rustc_hash::FxHashMap;

use crate::arguments;
use crate::schedule::Lane;
use crate::script_id::ScriptId;
use crate::state::{Context, Core};

#[inline(always)]
fn deliver(
    core: &mut Core,
    id: ScriptId,
    post: impl FnOnce(&mut Script) -> Result<Posted, CallError>,
) -> Result<Posted> {
    let entry = core.scripts.get(id)?;
    if entry.is_stopped {
        return core.check_staying(id).map(|()| Posted::Stopped);
    }
    let posted = match core.account.is_crowded(entry, &core.schedule.families) {
        true => Posted::QueueFull,
        false => post(&mut entry.script).map_err(|error| entry.error(error))?,
    };
    if entry.script.has_heavy_queue() && entry.needs_weighing() {
        core.account.weigh(entry, &mut core.schedule.families);
    }
    if posted == Posted::QueueFull {
        count_dropped(&mut core.dropped, &core.all_dropped, id);
    }
    // A script in a builtin is in mid-step, and takes its place when that ends.
    if !entry.in_builtin && entry.script.has_work() {
        core.schedule.enqueue(id, &mut entry.place, Lane::Fresh);
    }
    Ok(posted)
}

#[inline(always)]
pub(crate) fn post(cx: Context, id: ScriptId, event: EventRef, arguments: &[Value]) -> Result<Posted> {
    let mut core = cx.core();
    if core.subscriptions.events {
        drop(core);
        return post_filtered(cx, id, event, arguments, None);
    }
    deliver(
        &mut core,
        id,
        #[inline(always)]
        |script| script.post(event, arguments),
    )
}

/// Posts one of the world's events. Gives `None` if the script has gone, or is leaving.
#[inline(always)]
pub fn post_broadcast(cx: Context, id: ScriptId, broadcast: &Broadcast) -> Option<Posted> {
    let (mut core, event) = (cx.core(), broadcast.event().into());
    if let Some(dropped) = core.scripts.peek(id).ok()?.refusal(event) {
        return Some(dropped);
    } else if core.subscriptions.events {
        drop(core);
        let (arguments, detail) = broadcast.values();
        return post_filtered(cx, id, event, &arguments, detail).ok();
    }
    let posted = deliver(
        &mut core,
        id,
        #[inline(always)]
        |script| Ok(script.post_broadcast(broadcast)),
    );
    posted.ok()
}

/// Posts an event if the `event` policies pass it.
#[inline(never)]
pub fn post_filtered(
    cx: Context,
    id: ScriptId,
    event: EventRef,
    arguments: &[Value],
    detail: Option<Value>,
) -> Result<Posted> {
    let refusal = cx.core().scripts.get(id)?.refusal(event);
    if let Some(dropped) = refusal {
        return cx.core().check_staying(id).map(|()| dropped);
    }
    let has_policy = cx.core().subscriptions.events;
    if has_policy && !cx.glue()?.passes_event(cx, id, event, arguments)? {
        return Ok(Posted::Filtered);
    }
    deliver(&mut cx.core(), id, |script| match detail {
        Some(detail) => script.post_with(event, arguments, detail),
        None => script.post(event, arguments),
    })
}

/// Posts the event of that name, which may be one that glue declares, reading each argument by its type.
pub fn post_named<A, E: std::fmt::Display>(
    cx: Context,
    id: ScriptId,
    name: &str,
    arguments: &[A],
    read: impl FnMut(&A, Type) -> Result<Value, E>,
) -> Result<Posted> {
    read_event(cx, id, name, arguments, read, |event, values| post(cx, id, event, values))
}

pub fn post_values(cx: Context, id: ScriptId, event: &str, arguments: &[Value]) -> Result<Posted> {
    post_named(cx, id, event, arguments, |value, _| Ok::<_, Error>(value.clone()))
}

/// Posts an event as a command line gives it. One that the script drops is an error.
pub fn post_text(cx: Context, id: ScriptId, event: &str, arguments: &[String]) -> Result<()> {
    let posted = post_named(cx, id, event, arguments, |text, ty| plain::parse(text, ty))?;
    let core = cx.core();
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
    cx: Context,
    id: ScriptId,
    name: &str,
    arguments: &[A],
    read: impl FnMut(&A, Type) -> Result<Value, E>,
    post: impl FnOnce(EventRef, &[Value]) -> Result<Posted>,
) -> Result<Posted> {
    let program = cx.core().scripts.get(id)?.script.program().clone();
    let read_all = |parameters| arguments::convert(|| name.into(), parameters, arguments, read);
    if let Some(event) = program.image().event(name) {
        let values = read_all(&program.image().event_signature(event).parameters)?;
        return post(event, &values);
    }
    let declarations = cx.declarations();
    let unknown = || Error::Argument(format!("there is no event named {name:?}"));
    read_all(&declarations.events.get(name).ok_or_else(unknown)?.parameters).map(|_| Posted::Unhandled)
}

#[cold]
#[inline(never)]
fn count_dropped(by_script: &mut FxHashMap<ScriptId, u64>, all: &AtomicU64, id: ScriptId) {
    *by_script.entry(id).or_default() += 1;
    all.fetch_add(1, Relaxed);
}

//! Holds a script, an object or a state that is leaving, until its move has succeeded or failed.
//!
//! Each script has a departure of its own, and so has an object, under its key and a slash. Those of one move share
//! their ticket. The first is the one that the user named.

use lunatik_base::debug::Ending;
use lunatik_base::{Departure, Result, Ticket};

use crate::arrival::CHANGED_REGION_START;
use crate::lifecycle;
use crate::script_id::ScriptId;
use crate::state::{Cargo, Context};

/// Holds a script, or else the whole state.
pub fn hold(cx: Context, id: Option<ScriptId>, departure: &Departure) -> Result<()> {
    match id {
        Some(ScriptId::NONE) => {}
        Some(id) => lifecycle::stop(cx, id)?,
        None => cx.state.freeze(departure.absence(cx.state.name())),
    }
    cx.core().departures.push((id, departure.clone()));
    Ok(())
}

/// Refuses a cargo of which any part is leaving already.
pub fn check_staying(cx: Context, cargo: &Cargo) -> Result<()> {
    let (core, key) = (cx.core(), cargo.object.as_ref().map(|key| format!("{key}/")));
    cargo.scripts.iter().try_for_each(|&id| core.check_staying(id))?;
    let leaving = core.departures.iter().find(|(_, it)| key.is_some() && it.script == key);
    leaving.map_or(Ok(()), |(_, it)| Err(it.refusal(cx.state.name())))
}

pub fn hold_cargo(cx: Context, cargo: &Cargo, departure: &Departure) -> Result<()> {
    if cargo.is_of_object {
        hold(cx, Some(ScriptId::NONE), departure)?;
    }
    for &id in &cargo.scripts {
        let (name, was_stopped) =
            cx.core().scripts.peek(id).map(|it| (it.name().to_string(), it.is_stopped))?;
        hold(cx, Some(id), &Departure { script: Some(name), was_stopped, ..departure.clone() })?;
    }
    let of_object =
        cargo.object.iter().map(|key| Departure { script: Some(format!("{key}/")), ..departure.clone() });
    { of_object }.try_for_each(|it| hold(cx, Some(ScriptId::NONE), &it))
}

/// Takes the departures of one move off the books, unless that has been done.
fn take(cx: Context, ticket: Ticket) -> Vec<(Option<ScriptId>, Departure)> {
    cx.core().departures.extract_if(.., |(_, it)| it.ticket == ticket).collect()
}

/// Lets go on what has not moved after all.
pub fn release(cx: Context, ticket: Ticket) {
    for (id, departure) in take(cx, ticket) {
        match id {
            None => cx.state.thaw(),
            Some(id) if !departure.was_stopped => lifecycle::unstop(&mut cx.core(), id, cx.state.time()),
            Some(_) => {}
        }
    }
}

/// Drops the scripts and the object that have arrived. Gives the names that the scripts had.
pub fn drop_cargo(cx: Context, ticket: Ticket) -> Vec<String> {
    let (scripts, mut others): (Vec<_>, Vec<_>) =
        take(cx, ticket).into_iter().partition(|it| it.0 != Some(ScriptId::NONE));
    for id in scripts.iter().filter_map(|it| it.0) {
        cx.core().end_debugging(id, Ending::Moved);
        lifecycle::remove(cx, id);
    }
    let object = others.pop().and_then(|(_, last)| last.script);
    if let (Some(world), Some(key)) = (cx.existing_world(), object) {
        world.delete_object(cx, key.trim_end_matches('/'));
    }
    scripts.into_iter().filter_map(|(_, departure)| departure.script).collect()
}

pub fn recall_departures(cx: Context, departures: &[Departure]) {
    for departure in departures {
        let find = |name: &String| {
            if name.ends_with('/') { Some(ScriptId::NONE) } else { cx.core().scripts.find(name) }
        };
        let found = departure.script.as_ref().map(find);
        if found != Some(None) {
            let _ = hold(cx, found.flatten(), departure);
        }
        // It came back stopped, and so has not been told, but may yet go on here.
        if let Some(id) = found.flatten().filter(|_| !departure.was_stopped) {
            cx.core().scripts.lookup(id).into_iter().for_each(|it| it.script.announce(CHANGED_REGION_START));
        }
    }
}

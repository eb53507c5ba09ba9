//! Holds a script or a state that is leaving, until its move has succeeded or failed.

use lunatik_base::{Departure, Result, Ticket};

use crate::arrival::CHANGED_REGION_START;
use crate::lifecycle;
use crate::script_id::ScriptId;
use crate::state::Context;

pub fn hold(cx: Context, id: Option<ScriptId>, departure: &Departure) -> Result<()> {
    match id {
        Some(id) => lifecycle::stop(cx, id)?,
        None => cx.state.freeze(departure.absence(cx.state.name())),
    }
    cx.core().departures.push((id, departure.clone()));
    Ok(())
}

/// Takes a departure off the books, unless that has been done. Returns its script, if it has one.
pub fn take_departure(cx: Context, ticket: Ticket) -> Option<Option<ScriptId>> {
    let departures = &mut cx.core().departures;
    Some(departures.swap_remove(departures.iter().position(|(_, it)| it.ticket == ticket)?).0)
}

pub fn release(cx: Context, departure: &Departure) {
    match take_departure(cx, departure.ticket) {
        Some(None) => cx.state.thaw(),
        Some(Some(id)) if !departure.was_stopped => {
            lifecycle::unstop(&mut cx.core(), id, cx.state.engine().clock.now())
        }
        Some(Some(_)) | None => {}
    }
}

pub fn recall_departures(cx: Context, departures: &[Departure]) {
    for departure in departures {
        let found = departure.script.as_ref().map(|name| cx.core().scripts.find(name));
        if found != Some(None) {
            let _ = hold(cx, found.flatten(), departure);
        }
        // It came back stopped, and so has not been told, but may yet go on here.
        if let Some(id) = found.flatten().filter(|_| !departure.was_stopped) {
            cx.core().scripts.lookup(id).into_iter().for_each(|it| it.script.announce(CHANGED_REGION_START));
        }
    }
}

//! Moves a script, an object or a state to another daemon, so that it runs in exactly one place whoever dies when.
//!
//! 1. The receiver issues a *ticket*, which it keeps only in memory.
//! 2. The sender takes the snapshot, holds the script, and records the departure with that ticket.
//! 3. The receiver takes the ticket back, and stores the script and a *receipt* in one transaction.
//! 4. The sender drops the script, keeping its new address, and tells the receiver to forget the receipt.
//!
//! A sender that does not hear the end of step 3 holds the script and asks until it is answered. Asking
//! cancels the ticket, so an answer of no stays true.

use std::time::Duration;

use lunatik_base::debug::Ending;
use lunatik_base::{Departure, Error, RestoreOptions, Result, threads};
use lunatik_state::{State, cargo, departure, save};
use lunatik_wire::request::{ForgetTicket, IssueTicket, Offer, ResolveTicket};
use lunatik_wire::{Client, Destination};

use crate::recorder::{self, Recorder};
use crate::table::Home;

const MIN_RETRY_PAUSE: Duration = Duration::from_millis(50);
const MAX_RETRY_PAUSE: Duration = Duration::from_secs(2);
/// A remote login costs more than a local connection.
const MAX_REMOTE_RETRY_PAUSE: Duration = Duration::from_secs(30);

/// Moves the script or object of that name, or else the whole state, to another daemon.
pub fn migrate(
    state: &State,
    script: Option<&str>,
    to: &Destination,
    options: &RestoreOptions,
) -> Result<()> {
    script.map(|name| cargo::find(state.enter()?.context(), name)).transpose()?;
    let earlier = departure_of(state, script)?.filter(|earlier| earlier.address == to.to_string());
    let mut receiver = to.connect()?;
    if let Some(earlier) = earlier
        && resolve(state, &earlier, &mut receiver)?
    {
        return Ok(());
    }
    let new_state = options.state.as_deref().unwrap_or(state.name());
    let new_name = match script {
        Some(script) => format!("{new_state}/{}", options.name.as_deref().unwrap_or(bare(script))),
        None => new_state.into(),
    };
    let (script, address, ticket) =
        (script.map(Into::into), to.to_string(), receiver.request(IssueTicket {})?);
    let mut departure = Departure { script, was_stopped: false, address, new_name, ticket };
    let snapshot = depart(state, &mut departure)?;

    let name = departure.old_name(state.name());
    let offer = |snapshot| Offer { snapshot, options: options.clone(), ticket };
    let outcome = match receiver.send_ahead(&snapshot).and_then(|last| receiver.request(offer(last))) {
        Ok(()) => {
            if let Err(error) = hand_over(state, &departure, &mut receiver) {
                log::warn!("{name} has moved, but this daemon has yet to record that: {error}");
                resolve_in_background(state, departure);
            }
            return Ok(());
        }
        // If it is the connection that has failed, this request fails in the same way.
        Err(reason) => match resolve(state, &departure, &mut receiver) {
            Ok(false) => {
                return Err(Error::Refused(format!("{to} refused {name}, which stays here: {reason}")));
            }
            resolved => resolved.map(drop),
        },
    };
    outcome.map_err(|error| {
        resolve_in_background(state, departure);
        Error::InDoubt { name, address: to.to_string(), reason: error.to_string() }
    })
}

/// Asks the receiver what became of a departure, and acts on that. Returns whether it had arrived.
fn resolve(state: &State, departure: &Departure, receiver: &mut Client) -> Result<bool> {
    let has_arrived = receiver.request(ResolveTicket { ticket: departure.ticket })?;
    match has_arrived {
        true => hand_over(state, departure, receiver)?,
        false => conclude(state, departure, false)?,
    }
    Ok(has_arrived)
}

fn hand_over(state: &State, departure: &Departure, receiver: &mut Client) -> Result<()> {
    // A receipt that stays behind does no harm.
    conclude(state, departure, true).map(|()| _ = receiver.request(ForgetTicket { ticket: departure.ticket }))
}

/// Keeps asking the receiver whether a move has arrived, until this thread or another learns the answer.
pub(crate) fn resolve_in_background(state: &State, departure: Departure) {
    let (state, name) = (state.downgrade(), departure.old_name(state.name()));
    let work = move || {
        let (mut pause, mut last_reason) = (MIN_RETRY_PAUSE, String::new());
        while let Some(state) = state.upgrade() {
            let current = departure_of(&state, departure.script.as_deref()).ok().flatten();
            let Ok(to) = departure.address.parse::<Destination>() else { return };
            if current.is_none_or(|current| current.ticket != departure.ticket) {
                return;
            }
            let Err(error) = to.connect().and_then(|mut receiver| resolve(&state, &departure, &mut receiver))
            else {
                return;
            };
            if std::mem::replace(&mut last_reason, error.to_string()) != last_reason {
                log::warn!("{name} is held until {to} says whether it has arrived: {last_reason}");
            }
            drop(state);
            std::thread::sleep(pause);
            pause = (2 * pause).min(if to.is_remote() { MAX_REMOTE_RETRY_PAUSE } else { MAX_RETRY_PAUSE });
        }
    };
    if let Err(error) = threads::spawn("lunatik-resolve", work) {
        log::warn!("{error}; run `lunatik migrate` again to settle a move");
    }
}

fn bare(name: &str) -> &str {
    name.trim_end_matches('/')
}

/// The move of that script or object, or of the whole state, that has begun and not ended.
fn departure_of(state: &State, script: Option<&str>) -> Result<Option<Departure>> {
    let locked = state.enter()?;
    let is_it = |it: &&Departure| it.script.as_deref().map(bare) == script.map(bare);
    Ok(locked.context().core().departures.iter().map(|(_, it)| it).find(is_it).cloned())
}

/// Takes the snapshot, and holds what is in it from then on.
fn depart(state: &State, departure: &mut Departure) -> Result<Vec<u8>> {
    let locked = state.lock()?;
    let cx = locked.context();
    let snapshot = match &mut departure.script {
        Some(name) => {
            let cargo = cargo::find(cx, name)?;
            departure::check_staying(cx, &cargo)?;
            *name = format!("{}{}", bare(name), if cargo.is_of_object { "/" } else { "" });
            let snapshot = save::save_cargo(cx, cx.state.name(), &cargo, true)?;
            departure::hold_cargo(cx, &cargo, departure).map(|()| snapshot)
        }
        None => {
            cx.core().departures.first().map_or(Ok(()), |(_, other)| Err(other.refusal(cx.state.name())))?;
            // Frozen first, so that no message is taken after those that are saved.
            departure::hold(cx, None, departure).and_then(|()| save::save_state(cx, cx.state.name()))
        }
    };
    let recorded = snapshot.and_then(|snapshot| cx.persist().map(|()| snapshot));
    recorded.inspect_err(|_| departure::release(cx, departure.ticket))
}

/// Ends a move: drops the local copy if it has arrived, and else resumes it.
/// An error means that the store has yet to learn of an arrival, so the receiver must keep its receipt.
fn conclude(state: &State, departure: &Departure, has_arrived: bool) -> Result<()> {
    let is_shared = Recorder::of(state).is_some_and(|recorder| recorder.store.is_shared());
    let locked = match state.enter() {
        // In a cluster it may have gone to another node, which will ask again.
        Err(Error::Closed(_)) if !state.engine().is_stopping() && !is_shared => return Ok(()),
        entered => entered?,
    };
    let cx = locked.context();
    let outcome = if has_arrived { "has moved" } else { "stays here, and has not moved" };
    log::info!("{} {outcome} to {}", departure.old_name(state.name()), departure.address);
    if !has_arrived {
        departure::release(cx, departure.ticket);
        cx.persist_if_possible();
        return Ok(());
    }
    let (name, home) = (departure.old_name(state.name()), Home::of(state));
    let forward =
        |from: &str| home.map(|home| home.ledger.forward(from, departure.place(from))).unwrap_or_default();
    let mut changes = forward(&name);
    if departure.script.is_none() {
        cx.core().debuggers.end_all(&Ending::Moved);
        return recorder::close_with(state, changes);
    }
    let scripts =
        departure::drop_cargo(cx, departure.ticket).into_iter().map(|it| format!("{}/{it}", state.name()));
    changes.extend(scripts.filter(|script| *script != name).flat_map(|script| forward(&script)));
    recorder::persist_with(cx, changes)
}

/// Lets a state that was brought back run, and resolves the moves that were under way in it.
pub(crate) fn resume_departures(state: &State) {
    let Ok(locked) = state.enter() else { return };
    let departures = locked.context().core().departures.clone();
    if departures.iter().all(|(id, _)| id.is_some()) {
        state.thaw();
    }
    for of_one_move in departures.chunk_by(|(_, a), (_, b)| a.ticket == b.ticket) {
        resolve_in_background(state, of_one_move[0].1.clone());
    }
}

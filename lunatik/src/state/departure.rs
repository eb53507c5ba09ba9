//! The sending side of a move, within the state: holding what leaves, and then dropping or releasing it.
//!
//! From [`State::depart`] to [`State::conclude`] a script does not run, here or after a restart.

use serde::{Deserialize, Serialize};

use super::restore::CHANGED_REGION_START;
use super::{Core, Held, ScriptId, State};
use crate::debug::Ending;
use crate::migration::{self, Ticket};
use crate::{Error, Result};

/// A move whose outcome is not known yet.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Departure {
    /// None if the whole state is going.
    pub script: Option<String>,
    pub was_stopped: bool,
    pub address: String,
    /// `STATE` or `STATE/NAME`, as it will be there.
    pub new_name: String,
    pub ticket: Ticket,
}

impl Departure {
    /// `STATE` or `STATE/NAME`, as it is here.
    pub fn old_name(&self, state: &str) -> String {
        self.script.as_ref().map_or_else(|| state.into(), |script| format!("{state}/{script}"))
    }

    pub fn place(&self, old_name: &str) -> String {
        let Self { address, new_name, .. } = self;
        if new_name == old_name { address.clone() } else { format!("{address} as {new_name}") }
    }

    fn absence(&self, old_name: &str) -> String {
        format!("is moving to {}", self.place(old_name))
    }
}

impl Core {
    fn departure_of(&self, id: Option<ScriptId>) -> Option<&Departure> {
        self.departures.iter().find(|(leaving, _)| *leaving == id).map(|(_, departure)| departure)
    }

    pub(super) fn is_leaving(&self, id: ScriptId) -> bool {
        self.departure_of(Some(id)).is_some()
    }

    /// Whether the script is stopped only because it is leaving.
    pub(super) fn left_running(&self, id: ScriptId) -> bool {
        self.departure_of(Some(id)).is_some_and(|departure| !departure.was_stopped)
    }

    /// Refuses a script that is leaving, with its new address.
    #[cold]
    pub fn check_staying(&self, id: ScriptId) -> Result<()> {
        self.departure_of(Some(id)).map_or(Ok(()), |departure| {
            let name = departure.old_name(&self.state_name);
            Err(Error::Away { reason: departure.absence(&name), name })
        })
    }
}

impl Held<'_> {
    fn hold(self, id: Option<ScriptId>, departure: &Departure) -> Result<()> {
        match id {
            Some(id) => self.stop(id)?,
            None => self.state.freeze(departure.absence(self.state.name())),
        }
        self.core().departures.push((id, departure.clone()));
        Ok(())
    }

    /// Takes a departure off the books, unless that has been done. Returns its script, if it has one.
    fn take_departure(self, ticket: Ticket) -> Option<Option<ScriptId>> {
        let departures = &mut self.core().departures;
        Some(departures.swap_remove(departures.iter().position(|(_, it)| it.ticket == ticket)?).0)
    }

    fn release(self, departure: &Departure) {
        match self.take_departure(departure.ticket) {
            Some(None) => self.state.thaw(),
            Some(Some(id)) if !departure.was_stopped => self.core().unstop(id, self.state.host().clock.now()),
            Some(Some(_)) | None => {}
        }
    }

    pub(super) fn recall_departures(self, departures: &[Departure]) {
        for departure in departures {
            match departure.script.as_ref().map(|name| self.core().scripts.find(name)) {
                Some(None) => {}
                id => {
                    let _ = self.hold(id.flatten(), departure);
                    // It came back stopped, and so has not been told, but may yet go on here.
                    let mut core = self.core();
                    let running = id
                        .flatten()
                        .filter(|_| !departure.was_stopped)
                        .and_then(|id| core.scripts.lookup(id));
                    running.into_iter().for_each(|entry| entry.script.announce(CHANGED_REGION_START));
                }
            }
        }
    }
}

impl State {
    /// The move of that script, or of the whole state, that has begun and not ended.
    pub(crate) fn departure(&self, script: Option<&str>) -> Result<Option<Departure>> {
        let locked = self.enter()?;
        let id = script.map(|name| locked.find(name)).transpose()?;
        Ok(locked.held().core().departure_of(id).cloned())
    }

    /// Takes the snapshot, and holds what is in it from then on.
    pub(crate) fn depart(&self, departure: &mut Departure) -> Result<Vec<u8>> {
        let locked = self.lock()?;
        let (held, id) =
            (locked.held(), departure.script.as_ref().map(|name| locked.find(name)).transpose()?);
        let leaving: Vec<_> = held.core().departures.iter().filter_map(|(id, _)| *id).collect();
        let mut in_the_way = leaving.into_iter().filter(|&other| id.is_none_or(|id| id == other));
        in_the_way.try_for_each(|other| held.core().check_staying(other))?;

        let snapshot = match id {
            Some(id) => {
                let snapshot = held.save_script(held.state.name(), id, true)?;
                departure.was_stopped = held.core().scripts.get(id)?.is_stopped;
                held.hold(Some(id), departure).map(|()| snapshot)
            }
            // Frozen first, so that no message is taken after those that are saved.
            None => held.hold(None, departure).and_then(|()| held.save_state(held.state.name())),
        };
        let recorded = snapshot.and_then(|snapshot| held.persist(Vec::new()).map(|()| snapshot));
        recorded.inspect_err(|_| held.release(departure))
    }

    /// Drops what has arrived elsewhere, or lets go on what has not. An error means that the store has yet
    /// to learn of an arrival, so the receiver must keep its receipt.
    pub(crate) fn conclude(&self, departure: &Departure, has_arrived: bool) -> Result<()> {
        let is_shared = self.host().store.as_ref().is_some_and(|store| store.is_shared());
        let locked = match self.enter() {
            // In a cluster it may have gone to another node, which will ask again.
            Err(Error::Closed(_)) if !self.host().is_stopping() && !is_shared => return Ok(()),
            entered => entered?,
        };
        let held = locked.held();
        let outcome = if has_arrived { "has moved" } else { "stays here, and has not moved" };
        log::info!("{} {outcome} to {}", departure.old_name(self.name()), departure.address);
        if !has_arrived {
            held.release(departure);
            held.persist_if_possible();
            return Ok(());
        }
        let name = departure.old_name(self.name());
        let forward = self.host().ledger.forward(&name, departure.place(&name));
        if departure.script.is_none() {
            held.core().end_all_debugging(&Ending::Moved);
            return self.close_with(forward);
        }
        if let Some(id) = held.take_departure(departure.ticket).flatten() {
            held.core().end_debugging(id, Ending::Moved);
            held.remove(id);
        }
        held.persist(forward)
    }

    /// Lets a state that was brought back run, and asks after the moves that were under way in it.
    pub(crate) fn resume_departures(&self) {
        let Ok(locked) = self.enter() else { return };
        let departures = locked.held().core().departures.clone();
        if departures.iter().all(|(id, _)| id.is_some()) {
            self.thaw();
        }
        departures.into_iter().for_each(|(_, departure)| migration::resolve_in_background(self, departure));
    }
}

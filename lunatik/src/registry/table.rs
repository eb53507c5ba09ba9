//! Who has which name: a state, another process, or stored records that could not be brought back.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::control::Guest;
use crate::{Error, Registry, Result, State, names};

#[derive(Default)]
pub(crate) struct Table {
    pub(super) states: BTreeMap<String, State>,
    /// States that other processes have registered. They share the names and the numbers.
    guests: BTreeMap<String, Arc<Guest>>,
    /// Stored states that could not be brought back, each with the reason.
    pub(super) set_aside: BTreeMap<String, String>,
    pub(super) next_number: u64,
}

impl Table {
    pub(super) fn check_free(&self, name: &str) -> Result<()> {
        names::check_state(name)?;
        match self.guests.get(name) {
            Some(guest) => Err(Error::Registered { name: name.into(), pid: guest.pid }),
            None if self.states.contains_key(name) => Err(Error::StateExists(name.into())),
            None => self.check_not_set_aside(name),
        }
    }

    pub(super) fn check_not_set_aside(&self, name: &str) -> Result<()> {
        let refusal = |reason: &String| Err(Error::SetAside { name: name.into(), reason: reason.clone() });
        self.set_aside.get(name).map_or(Ok(()), refusal)
    }

    pub fn remove(&mut self, state: &State) {
        if self.states.get(state.name()).is_some_and(|found| found.number() == state.number()) {
            self.states.remove(state.name());
            log::info!("closed state {:?}", state.name());
        }
    }
}

impl Registry {
    /// Reserves the name of a stored state, and gives the error that its users will get.
    pub(crate) fn set_aside(&self, name: &str, reason: &Error) -> Error {
        self.table.lock().set_aside.insert(name.into(), reason.to_string());
        Error::SetAside { name: name.into(), reason: reason.to_string() }
    }

    pub(crate) fn forget_set_aside(&self, is_meant: impl Fn(&str) -> bool) {
        let gone: Vec<_> = self.table.lock().set_aside.extract_if(.., |name, _| is_meant(name)).collect();
        gone.iter().for_each(|(name, _)| self.host.store.iter().for_each(|store| store.solved(name)));
    }

    /// Whether the name is taken here.
    pub(crate) fn has(&self, name: &str) -> bool {
        let Table { states, guests, set_aside, .. } = &*self.table.lock();
        states.contains_key(name) || guests.contains_key(name) || set_aside.contains_key(name)
    }

    /// How many states there are, and how many scripts.
    pub(crate) fn load_figures(&self) -> (u64, u64) {
        let states = &self.table.lock().states;
        (states.len() as u64, states.values().map(State::script_count).sum())
    }

    pub(crate) fn add_guest(&self, name: &str, numbered: impl FnOnce(u64) -> Guest) -> Result<Arc<Guest>> {
        let mut table = self.table.lock();
        table.check_free(name)?;
        let guest = Arc::new(numbered(table.next_number));
        table.next_number += 1;
        table.guests.insert(name.into(), guest.clone());
        Ok(guest)
    }

    pub(crate) fn remove_guest(&self, guest: &Guest) {
        let mut table = self.table.lock();
        if table.guests.get(&guest.name).is_some_and(|found| found.number == guest.number) {
            table.guests.remove(&guest.name);
        }
    }

    pub(crate) fn guest(&self, name: &str) -> Option<Arc<Guest>> {
        self.table.lock().guests.get(name).cloned()
    }

    pub(crate) fn guests(&self) -> Vec<Arc<Guest>> {
        self.table.lock().guests.values().cloned().collect()
    }
}

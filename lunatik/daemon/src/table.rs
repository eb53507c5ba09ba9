//! Who has which name: a state, another process, or stored records that could not be brought back.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use lunatik_base::{Error, Result, names};
use lunatik_state::{Directory, State};
use parking_lot::Mutex;

use crate::ledger::Ledger;
use crate::registered::RegisteredState;

#[derive(Default)]
pub(crate) struct Table {
    pub states: BTreeMap<String, State>,
    /// States that other processes have registered. They share the names and the numbers.
    pub registered: BTreeMap<String, Arc<RegisteredState>>,
    /// Stored states that could not be brought back, each with the reason.
    pub set_aside: BTreeMap<String, String>,
}

impl Table {
    pub fn check_free(&self, name: &str) -> Result<()> {
        names::check_state(name)?;
        match self.registered.get(name) {
            Some(registered) => Err(Error::Registered { name: name.into(), pid: registered.pid }),
            None if self.states.contains_key(name) => Err(Error::StateExists(name.into())),
            None => self.check_not_set_aside(name),
        }
    }

    pub fn check_not_set_aside(&self, name: &str) -> Result<()> {
        let refusal = |reason: &String| Err(Error::SetAside { name: name.into(), reason: reason.clone() });
        self.set_aside.get(name).map_or(Ok(()), refusal)
    }

    fn remove(&mut self, state: &State) {
        if self.states.get(state.name()).is_some_and(|found| found.number() == state.number()) {
            self.states.remove(state.name());
            log::info!("closed state {:?}", state.name());
        }
    }
}

/// A state's place in its daemon.
pub(crate) struct Home {
    pub ledger: Arc<Ledger>,
    /// Where its name is kept. A standalone state has no table.
    pub table: Option<Weak<Mutex<Table>>>,
}

impl Home {
    pub fn of(state: &State) -> Option<&Self> {
        (state.directory()? as &dyn Any).downcast_ref()
    }
}

impl Directory for Home {
    fn remove(&self, state: &State) {
        self.table.iter().filter_map(Weak::upgrade).for_each(|table| table.lock().remove(state));
    }

    fn moved(&self, name: &str) -> Option<Error> {
        self.ledger.moved(name)
    }
}

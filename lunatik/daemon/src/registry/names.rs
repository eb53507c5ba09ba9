//! Names that are taken without a local state: those registered by other processes, and those set aside.

use std::sync::Arc;

use lunatik_base::{Error, Result};

use super::Registry;
use crate::registered::RegisteredState;
use crate::table::Table;

impl Registry {
    /// Reserves the name of a stored state that could not be recovered, and lists that as a problem.
    pub(crate) fn set_aside(&self, name: &str, reason: &Error) {
        self.table.lock().set_aside.insert(name.into(), reason.to_string());
        let problem = Error::SetAside { name: name.into(), reason: reason.to_string() };
        self.store().set_problem(name, Some(problem.to_string()));
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn forget_set_aside(&self, is_meant: impl Fn(&str) -> bool) {
        let gone: Vec<_> = self.table.lock().set_aside.extract_if(.., |name, _| is_meant(name)).collect();
        gone.iter().for_each(|(name, _)| self.store().clear_problems(name));
    }

    /// Whether the name is taken here.
    pub(crate) fn has(&self, name: &str) -> bool {
        let Table { states, registered, set_aside, .. } = &*self.table.lock();
        states.contains_key(name) || registered.contains_key(name) || set_aside.contains_key(name)
    }

    /// How many states there are, and how many scripts.
    #[cfg(feature = "cluster")]
    pub(crate) fn counts(&self) -> (u64, u64) {
        let states = &self.table.lock().states;
        (states.len() as u64, states.values().map(|state| state.script_count()).sum())
    }

    pub(crate) fn add_registered(&self, registered: RegisteredState) -> Result<Arc<RegisteredState>> {
        let (mut table, registered) = (self.table.lock(), Arc::new(registered));
        table.check_free(&registered.name)?;
        table.registered.insert(registered.name.clone(), registered.clone());
        Ok(registered)
    }

    pub(crate) fn remove_registered(&self, registered: &RegisteredState) {
        let mut table = self.table.lock();
        if table.registered.get(&registered.name).is_some_and(|found| found.number == registered.number) {
            table.registered.remove(&registered.name);
        }
    }

    pub(crate) fn registered(&self, name: &str) -> Option<Arc<RegisteredState>> {
        self.table.lock().registered.get(name).cloned()
    }

    pub(crate) fn all_registered(&self) -> Vec<Arc<RegisteredState>> {
        self.table.lock().registered.values().cloned().collect()
    }
}

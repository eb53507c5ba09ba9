//! The registry: states by name.
//!
//! Its lock guards only the table, and is never held while waiting for a state's.

mod life;
mod loading;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

use lunatik_engine::{Program, Tier};
use parking_lot::Mutex;

pub(crate) use self::table::Table;
use crate::budget::load_line;
use crate::clock::ClockKind;
use crate::host::Host;
use crate::pool::Pool;
use crate::report::Status;
use crate::store::{Checkpointer, Store};
use crate::{Allow, Error, Lent, Locked, Output, Result, State};

/// Named states, and the workers that run them. Dropping it [shuts it down](Self::shut_down).
pub struct Registry {
    host: Arc<Host>,
    table: Arc<Mutex<Table>>,
    /// The handles that its own threads and states use do not end it.
    is_owner: bool,
    checkpointer: Mutex<Option<Checkpointer>>,
}

impl Registry {
    pub(crate) fn over(host: Arc<Host>, table: Arc<Mutex<Table>>, is_owner: bool) -> Self {
        Self { host, table, is_owner, checkpointer: Mutex::default() }
    }

    /// This registry, by a handle that does not end it.
    pub(crate) fn handle(&self) -> Self {
        Self::over(self.host.clone(), self.table.clone(), false)
    }

    pub(crate) fn host(&self) -> &Host {
        &self.host
    }

    /// Makes a state whose output goes to its log.
    pub fn create(&self, name: &str) -> Result<State> {
        self.create_with(name, false, Allow::default())
    }

    /// Makes a state whose output goes to `output`.
    pub fn create_with_output(&self, name: &str, output: Box<dyn Output>) -> Result<State> {
        let state = self.insert(&mut self.table.lock(), name, Some(output))?;
        record_new(state, Allow::default())
    }

    pub(crate) fn create_with(&self, name: &str, is_dedicated: bool, allow: Allow) -> Result<State> {
        self.host.check_room(load_line(self.host.budget.host))?;
        let state = self.insert_with_worker(&mut self.table.lock(), name, is_dedicated)?;
        record_new(state, allow)
    }

    /// Makes a state that nobody may use until it is thawed, and keeps it only if `fill` succeeds.
    pub(crate) fn create_frozen(
        &self,
        name: &str,
        is_dedicated: bool,
        fill: impl FnOnce(&Locked) -> Result<()>,
    ) -> Result<State> {
        let mut table = self.table.lock();
        let state = self.insert_with_worker(&mut table, name, is_dedicated)?;
        state.freeze("is being brought back".into());
        // Locked before a checkpoint can find it, and store it as it is now.
        let locked = state.enter()?;
        drop(table);
        let filled = fill(&locked).inspect_err(|_| state.shut());
        drop(locked);
        filled.map(|()| state)
    }

    fn insert_with_worker(&self, table: &mut Table, name: &str, is_dedicated: bool) -> Result<State> {
        if !is_dedicated {
            return self.insert(table, name, None);
        } else if self.host.settings.clock == ClockKind::Virtual {
            return Err(Error::Argument("a virtual clock cannot be shared among workers".into()));
        }
        let state = self.insert(table, name, None)?;
        Pool::dedicate(&self.host, &state).inspect_err(|_| drop(table.states.remove(name)))?;
        Ok(state)
    }

    fn insert(&self, table: &mut Table, name: &str, output: Option<Box<dyn Output>>) -> Result<State> {
        table.check_free(name)?;
        let (home, lent) = (Arc::downgrade(&self.table), Lent { output, ..Lent::default() });
        let state = State::new(self.host.clone(), name, table.next_number, Some(home), lent);
        log::info!("made state {name:?}");
        table.next_number += 1;
        table.states.insert(name.into(), state.clone());
        Ok(state)
    }

    /// The state of that name.
    pub fn get(&self, name: &str) -> Result<State> {
        let table = self.table.lock();
        table.check_not_set_aside(name)?;
        let missing = || self.host.ledger.moved(name).unwrap_or_else(|| Error::NoSuchState(name.into()));
        table.states.get(name).cloned().ok_or_else(missing)
    }

    /// Every state, in order of name.
    pub fn states(&self) -> Vec<State> {
        self.table.lock().states.values().cloned().collect()
    }

    /// Closes a state and frees its name. This does not wait for the state, whatever it is doing.
    /// Of a state that another process registered, only the name goes.
    pub fn close(&self, name: &str) -> Result<()> {
        match self.guest(name) {
            Some(guest) => {
                self.remove_guest(&guest);
                guest.dismiss();
            }
            None => match (self.get(name), &self.host.store) {
                (Err(Error::SetAside { .. }), Some(store)) => {
                    store.erase_named(&self.host.clock, name)?;
                    self.table.lock().set_aside.remove(name);
                }
                (state, _) => state?.close_with(self.host.ledger.stop_forwarding(name))?,
            },
        }
        Ok(())
    }

    /// Compiles every body of one of this registry's [programs](crate::Locked::program) into the cache.
    pub fn fill_cache(&self, program: &Program) -> Result<()> {
        self.host.programs.fill_cache(program)
    }

    /// How often each line with a statement has run, by file, in every image that was ever loaded here.
    /// It is empty without [`Settings::coverage`](crate::Settings::coverage).
    pub fn coverage(&self) -> BTreeMap<String, BTreeMap<u32, u64>> {
        self.host.programs.coverage()
    }

    /// Its name in the cluster that it has joined, if any.
    pub fn node(&self) -> Option<String> {
        #[cfg(feature = "cluster")]
        return self.host.cluster().map(|cluster| cluster.node());
        #[cfg(not(feature = "cluster"))]
        None
    }

    /// Totals for the whole host. It takes no state's lock.
    pub fn status(&self) -> Status {
        let mut problems = self.host.store.as_ref().map(Store::problems).unwrap_or_default();
        let states = self.states();
        problems.extend(states.iter().flat_map(State::problems));
        let states: Vec<_> = states.iter().map(State::info).collect();
        let (programs, native_bodies) = self.host.programs.census();
        let (cache_hits, cache_writes) = self.host.programs.cache_hits_and_writes();
        let tier = match self.host.settings.tier {
            Tier::Auto => "auto",
            Tier::Interpreter => "interpreter",
            Tier::Native => "native",
        };
        Status {
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            uptime: self.host.clock.now().as_secs_f64(),
            workers: self.host.settings.workers as u64,
            tier: tier.into(),
            states: states.len() as u64,
            scripts: states.iter().map(|state| state.scripts).sum(),
            programs: programs as u64,
            native_bodies: native_bodies as u64,
            cache_hits,
            cache_writes,
            events: states.iter().map(|state| state.events).sum(),
            faults: states.iter().map(|state| state.faults).sum(),
            dropped: states.iter().map(|state| state.dropped).sum(),
            node: self.node(),
            data: self.host.store.as_ref().map(|store| store.label().into()),
            memory: self.host.memory() as u64,
            budget: self.host.budget.host as u64,
            problems,
        }
    }
}

/// Gives a new state its grants and its place in the store, or else closes it.
fn record_new(state: State, allow: Allow) -> Result<State> {
    let recorded = state.lock().and_then(|locked| locked.allow(allow));
    recorded.inspect_err(|_| state.shut()).map(|()| state)
}

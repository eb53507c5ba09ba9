//! The registry: states by name.
//!
//! Its lock guards only the table, and is never held while waiting for a state's.

mod checkpoints;
mod life;
mod loading;
mod names;
mod neighbours;
mod recovery;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use lunatik_base::report::Status;
use lunatik_base::{Allow, Error, Result};
use lunatik_engine::{Program, Tier};
use lunatik_glue::Factory;
use lunatik_state::{Engine, Locked, Output, Parts, State, Workers, load_line};
use lunatik_store::{Changes, Partition, Store};
use parking_lot::Mutex;

use self::checkpoints::Checkpointer;
use self::neighbours::Neighbourhood;
pub use self::neighbours::standalone_parts;
use crate::host::Host;
use crate::recorder::{self, Recorder};
use crate::table::{Home, Table};

#[derive(Clone)]
pub(crate) struct WeakRegistry(Arc<Host>, Weak<Mutex<Table>>);

impl WeakRegistry {
    pub fn upgrade(&self) -> Option<Registry> {
        Some(Registry::over(self.0.clone(), self.1.upgrade()?))
    }
}

/// Named states, and the workers that run them. Dropping it [shuts it down](Self::shut_down).
pub struct Registry {
    pub(crate) host: Arc<Host>,
    table: Arc<Mutex<Table>>,
    /// The handles that its own threads and states use do not end it.
    workers: Option<Workers>,
    checkpointer: Mutex<Option<Checkpointer>>,
}

impl Registry {
    fn over(host: Arc<Host>, table: Arc<Mutex<Table>>) -> Self {
        Self { host, table, workers: None, checkpointer: Mutex::default() }
    }

    /// This registry, by a handle that does not end it.
    pub(crate) fn handle(&self) -> Self {
        Self::over(self.host.clone(), self.table.clone())
    }

    /// A handle that does not keep it open.
    pub(crate) fn downgrade(&self) -> WeakRegistry {
        WeakRegistry(self.host.clone(), Arc::downgrade(&self.table))
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.host.engine
    }

    pub(crate) fn store(&self) -> &Store {
        self.host.store.as_ref().expect("only a durable registry is asked for its store")
    }

    /// Makes a state whose output goes to `output`.
    pub fn create_with_output(&self, name: &str, output: Box<dyn Output>) -> Result<State> {
        let state = self.insert(&mut self.table.lock(), name, Some(output), false)?;
        record_new(state, Allow::default())
    }

    /// Makes a state whose output goes to its log.
    pub fn create(&self, name: &str, is_dedicated: bool, allow: Allow) -> Result<State> {
        self.host.engine.check_budget(load_line(self.host.engine.budget.host))?;
        let state = self.insert(&mut self.table.lock(), name, None, is_dedicated)?;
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
        let state = self.insert(&mut table, name, None, is_dedicated)?;
        state.freeze("is being brought back".into());
        // Locked before a checkpoint can find it, and store it as it is now.
        let locked = state.enter()?;
        drop(table);
        let filled = fill(&locked).inspect_err(|_| state.shut());
        drop(locked);
        filled.map(|()| state)
    }

    fn insert(
        &self,
        table: &mut Table,
        name: &str,
        output: Option<Box<dyn Output>>,
        is_dedicated: bool,
    ) -> Result<State> {
        if is_dedicated && self.host.engine.clock.is_virtual() {
            return Err(Error::Argument("a virtual clock cannot be shared among workers".into()));
        }
        table.check_free(name)?;
        let (host, weak) = (&self.host, Arc::downgrade(&self.table));
        let neighbours = Neighbourhood { glue: host.glue.clone(), registry: Some(self.downgrade()) };
        let factory =
            Factory { env: host.glue.clone(), allocator: None, neighbours: Some(Arc::new(neighbours)) };
        let recorder = |store| Recorder::new(store, host.ledger.clone(), name);
        let parts = Parts {
            output,
            lock: None,
            glue_factory: Some(Box::new(factory)),
            directory: Some(Arc::new(Home { ledger: host.ledger.clone(), table: Some(weak) })),
            storage: host.store.clone().map(|store| Box::new(recorder(store)) as _),
            lease: host.lease.get().cloned(),
        };
        let state = State::new(&host.engine, name, parts);
        if is_dedicated {
            state.dedicate()?;
        }
        log::info!("made state {name:?}");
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

    pub fn close(&self, name: &str) -> Result<()> {
        match self.registered(name) {
            Some(registered) => {
                self.remove_registered(&registered);
                registered.unregister();
            }
            None => match (self.get(name), &self.host.store) {
                (Err(Error::SetAside { .. }), Some(store)) => {
                    store.erase(&Partition::new(name), Changes::new())?;
                    self.table.lock().set_aside.remove(name);
                }
                (state, _) => recorder::close_with(&state?, self.host.ledger.stop_forwarding(name))?,
            },
        }
        Ok(())
    }

    pub fn fill_cache(&self, program: &Program) -> Result<()> {
        let refuse = |reason: &str| Error::Cache(reason.into());
        if !self.host.engine.programs.has_native_tier() {
            return Err(refuse("there is no native tier"));
        }
        let Some(cache) = &self.host.cache else {
            return Err(refuse("there is no cache; name a folder with --cache"));
        };
        cache.check().and_then(|()| program.compile_all()).map_err(Error::Cache)
    }

    pub fn coverage(&self) -> BTreeMap<String, BTreeMap<u32, u64>> {
        self.host.engine.programs.coverage()
    }

    pub fn node(&self) -> Option<String> {
        self.host.cluster().map(|cluster| cluster.name())
    }

    pub fn status(&self) -> Status {
        let Host { engine, store, cache, .. } = &*self.host;
        let mut problems = store.as_ref().map(|store| store.problems()).unwrap_or_default();
        let states = self.states();
        problems.extend(states.iter().flat_map(State::problems));
        let states: Vec<_> = states.iter().map(State::info).collect();
        let (programs, native_bodies) = engine.programs.census();
        let tier = match engine.config.tier {
            Tier::Auto => "auto",
            Tier::Interpreter => "interpreter",
            Tier::Native => "native",
        };
        Status {
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            uptime: engine.clock.now().as_secs_f64(),
            workers: engine.config.workers as u64,
            tier: tier.into(),
            states: states.len() as u64,
            scripts: states.iter().map(|state| state.scripts).sum(),
            programs: programs as u64,
            native_bodies: native_bodies as u64,
            cache_hits: cache.as_ref().map_or(0, |cache| cache.hits.load(Relaxed)),
            cache_writes: cache.as_ref().map_or(0, |cache| cache.writes.load(Relaxed)),
            events: states.iter().map(|state| state.events).sum(),
            faults: states.iter().map(|state| state.faults).sum(),
            dropped: states.iter().map(|state| state.dropped).sum(),
            node: self.node(),
            data: store.as_ref().map(|store| store.label.clone()),
            memory: engine.memory() as u64,
            budget: engine.budget.host as u64,
            problems,
        }
    }
}

/// Gives a new state its grants and its place in the store, or else closes it.
fn record_new(state: State, allow: Allow) -> Result<State> {
    let recorded = state.lock().and_then(|locked| locked.allow(allow));
    recorded.inspect_err(|_| state.shut()).map(|()| state)
}

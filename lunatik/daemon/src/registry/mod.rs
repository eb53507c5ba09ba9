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
use std::sync::{Arc, OnceLock, Weak};

use lunatik_base::report::Status;
use lunatik_base::{Allow, Error, Result};
use lunatik_cache::Cache;
use lunatik_engine::{Program, Tier};
use lunatik_glue::{Environment, Factory};
use lunatik_state::{Engine, Lease, Locked, Output, Parts, State, load_line};
use lunatik_store::{Changes, Partition, Store};
use parking_lot::{Mutex, RwLock};

pub use self::life::{Foundation, Owner};
use self::neighbours::Neighbourhood;
pub use self::neighbours::standalone_parts;
use crate::ledger::Ledger;
use crate::node::Node;
use crate::recorder::{self, Recorder};
use crate::table::{Home, Table};

/// Named states, and what they share beyond their engine. Its [`Owner`] starts and ends it.
pub struct Registry {
    pub(crate) weak: Weak<Self>,
    pub(crate) engine: Arc<Engine>,
    pub(crate) glue: Arc<Environment>,
    cache: Option<Arc<Cache>>,
    pub(crate) store: Option<Arc<Store>>,
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) cluster: RwLock<Option<Arc<dyn Node>>>,
    pub(crate) lease: OnceLock<Arc<dyn Lease>>,
    table: Arc<Mutex<Table>>,
}

impl Registry {
    pub(crate) fn handle(&self) -> Arc<Self> {
        self.weak.upgrade().expect("a registry is only ever in an Arc")
    }

    pub(crate) fn cluster(&self) -> Option<Arc<dyn Node>> {
        self.cluster.read().clone()
    }

    pub(crate) fn store(&self) -> &Store {
        self.store.as_ref().expect("only a durable registry is asked for its store")
    }

    /// Makes a state whose output goes to its log.
    pub fn create(&self, name: &str) -> Result<State> {
        self.create_with(name, false, Allow::default())
    }

    /// Makes a state whose output goes to `output`.
    pub fn create_with_output(&self, name: &str, output: Box<dyn Output>) -> Result<State> {
        let state = self.insert(&mut self.table.lock(), name, Some(output), false)?;
        record_new(state, Allow::default())
    }

    pub(crate) fn create_with(&self, name: &str, is_dedicated: bool, allow: Allow) -> Result<State> {
        self.engine.check_budget(load_line(self.engine.budget.host))?;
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
        if is_dedicated && self.engine.clock.is_virtual() {
            return Err(Error::Argument("a virtual clock cannot be shared among workers".into()));
        }
        table.check_free(name)?;
        let table_handle = Some(Arc::downgrade(&self.table));
        let neighbours = Neighbourhood { glue: self.glue.clone(), registry: Some(self.weak.clone()) };
        let factory =
            Factory { env: self.glue.clone(), allocator: None, neighbours: Some(Arc::new(neighbours)) };
        let recorder = |store| Recorder::new(store, self.ledger.clone(), name);
        let parts = Parts {
            output,
            lock: None,
            glue_factory: Some(Box::new(factory)),
            directory: Some(Arc::new(Home { ledger: self.ledger.clone(), table: table_handle })),
            storage: self.store.clone().map(|store| Box::new(recorder(store)) as _),
            lease: self.lease.get().cloned(),
        };
        let state = State::new(&self.engine, name, parts);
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
        let missing = || self.ledger.moved(name).unwrap_or_else(|| Error::NoSuchState(name.into()));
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
            None => match (self.get(name), &self.store) {
                (Err(Error::SetAside { .. }), Some(store)) => {
                    store.erase(&Partition::new(name), Changes::new())?;
                    self.table.lock().set_aside.remove(name);
                }
                (state, _) => recorder::close_with(&state?, self.ledger.stop_forwarding(name))?,
            },
        }
        Ok(())
    }

    pub fn fill_cache(&self, program: &Program) -> Result<()> {
        let refuse = |reason: &str| Error::Cache(reason.into());
        if !self.engine.programs.has_native_tier() {
            return Err(refuse("there is no native tier"));
        }
        let Some(cache) = &self.cache else {
            return Err(refuse("there is no cache; name a folder with --cache"));
        };
        cache.check().and_then(|()| program.compile_all()).map_err(Error::Cache)
    }

    pub fn coverage(&self) -> BTreeMap<String, BTreeMap<u32, u64>> {
        self.engine.programs.coverage()
    }

    pub fn node(&self) -> Option<String> {
        self.cluster().map(|cluster| cluster.name())
    }

    pub fn status(&self) -> Status {
        let Self { engine, store, cache, .. } = self;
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

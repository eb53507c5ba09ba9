//! The registry: states by name.
//!
//! Its lock guards only the table, and is never held while waiting for a state's.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use lunatik_engine::{Program, Tier};
use parking_lot::Mutex;

use crate::clock::{Clock, ClockKind};
use crate::control::Guest;
use crate::host::Host;
use crate::pool::Pool;
use crate::programs::Programs;
use crate::report::Status;
use crate::snapshot::Snapshot;
use crate::state::{Batch, Images};
use crate::store::{Changes, Checkpointer, Store};
use crate::{
    Allow, Error, Lent, LoadOptions, Locked, Output, RestoreOptions, Result, ScriptId, Settings, Source,
    State, names,
};

/// Named states, and the workers that run them. Dropping it [shuts it down](Self::shut_down).
pub struct Registry {
    host: Arc<Host>,
    table: Arc<Mutex<Table>>,
    /// The handles that its own threads and states use do not end it.
    is_owner: bool,
    checkpointer: Mutex<Option<Checkpointer>>,
}

#[derive(Default)]
pub(crate) struct Table {
    states: BTreeMap<String, State>,
    /// States that other processes have registered. They share the names and the numbers.
    guests: BTreeMap<String, Arc<Guest>>,
    /// Stored states that could not be brought back, each with the reason.
    set_aside: BTreeMap<String, String>,
    next_number: u64,
}

impl Table {
    fn check_free(&self, name: &str) -> Result<()> {
        names::check_state(name)?;
        match self.guests.get(name) {
            Some(guest) => Err(Error::Registered { name: name.into(), pid: guest.pid }),
            None if self.states.contains_key(name) => Err(Error::StateExists(name.into())),
            None => self.check_not_set_aside(name),
        }
    }

    fn check_not_set_aside(&self, name: &str) -> Result<()> {
        let refusal = |reason: &String| Err(Error::SetAside { name: name.into(), reason: reason.clone() });
        self.set_aside.get(name).map_or(Ok(()), refusal)
    }

    pub fn remove(&mut self, state: &State) {
        if self.states.get(state.name()).is_some_and(|found| found.number() == state.number()) {
            self.states.remove(state.name());
        }
    }
}

impl Host {
    /// A host with its workers started. They run until its pool is stopped.
    pub fn start(settings: Settings, store: Option<Store>) -> Result<Arc<Self>> {
        if settings.clock == ClockKind::Virtual && settings.workers > 0 {
            return Err(Error::Argument("a virtual clock cannot be shared among workers".into()));
        }
        let programs = Programs::new(&settings)?;
        let host = Arc::new(Host {
            exchange: Default::default(),
            ledger: Default::default(),
            store,
            pool: Pool::new(settings.workers),
            clock: Clock::start(settings.clock),
            programs,
            settings,
        });
        Pool::start(&host).inspect_err(|_| host.pool.stop())?;
        Ok(host)
    }
}

impl Registry {
    /// An empty registry, with its workers started.
    pub fn new(settings: Settings) -> Result<Self> {
        Ok(Self::over(Host::start(settings, None)?, Arc::default(), true))
    }

    /// A durable registry, with the states that `folder` holds. No other may use the folder meanwhile.
    ///
    /// Making, loading, unloading, restoring and closing are on disk when they return. All else is written
    /// at every [interval](Settings::checkpoint_interval), and when the registry shuts down. Records that
    /// are damaged are kept, and are listed in [`Status::problems`].
    pub fn open(settings: Settings, folder: &Path) -> Result<Self> {
        let registry =
            Self::over(Host::start(settings, Some(Store::in_folder(folder)?))?, Arc::default(), true);
        registry.host.store.iter().try_for_each(|store| registry.recover(store))?;
        let handle = Self::over(registry.host.clone(), registry.table.clone(), false);
        *registry.checkpointer.lock() = Some(Checkpointer::start(handle)?);
        Ok(registry)
    }

    pub(crate) fn over(host: Arc<Host>, table: Arc<Mutex<Table>>, is_owner: bool) -> Self {
        Self { host, table, is_owner, checkpointer: Mutex::default() }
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

    /// Makes a state that has a worker of its own, for as long as it is open.
    pub fn create_dedicated(&self, name: &str) -> Result<State> {
        self.create_with(name, true, Allow::default())
    }

    pub(crate) fn create_with(&self, name: &str, is_dedicated: bool, allow: Allow) -> Result<State> {
        let state = self.insert_with_worker(&mut self.table.lock(), name, is_dedicated)?;
        record_new(state, allow)
    }

    /// Makes a state that nobody may use until it is thawed.
    pub(crate) fn create_frozen(&self, name: &str, is_dedicated: bool, absence: &str) -> Result<State> {
        let mut table = self.table.lock();
        self.insert_with_worker(&mut table, name, is_dedicated).inspect(|state| state.freeze(absence.into()))
    }

    /// Reserves the name of a stored state, and gives the error that its users will get.
    pub(crate) fn set_aside(&self, name: &str, reason: &Error) -> Error {
        self.table.lock().set_aside.insert(name.into(), reason.to_string());
        Error::SetAside { name: name.into(), reason: reason.to_string() }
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

    fn insert(&self, table: &mut Table, name: &str, output: Option<Box<dyn Output>>) -> Result<State> {
        table.check_free(name)?;
        let (home, lent) = (Arc::downgrade(&self.table), Lent { output, ..Lent::default() });
        let state = State::new(self.host.clone(), name, table.next_number, Some(home), lent);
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

    /// The state of that name, made if need be.
    pub fn get_or_create(&self, name: &str) -> Result<State> {
        let mut table = self.table.lock();
        if let Some(state) = table.states.get(name) {
            return Ok(state.clone());
        }
        let state = self.insert(&mut table, name, None)?;
        drop(table);
        record_new(state, Allow::default())
    }

    /// Every state, in order of name.
    pub fn states(&self) -> Vec<State> {
        self.table.lock().states.values().cloned().collect()
    }

    /// Loads into the state of that name, which is made if need be, and kept only if the load succeeds.
    pub fn load(
        &self,
        name: &str,
        sources: &[Source],
        options: &LoadOptions,
    ) -> Result<(State, Vec<ScriptId>)> {
        self.load_allowing(name, sources, options, Allow::default())
    }

    pub(crate) fn load_allowing(
        &self,
        name: &str,
        sources: &[Source],
        options: &LoadOptions,
        allow: Allow,
    ) -> Result<(State, Vec<ScriptId>)> {
        let declarations = || self.get(name).and_then(|state| state.declarations()).unwrap_or_default();
        let batch = Batch::prepare(&self.host, sources, options, declarations)?;
        self.within(name, true, |locked| locked.allow_for(allow, || locked.load_batch(&batch)))
    }

    /// Brings a snapshot into the state that it was saved from, or that `options` names, as
    /// [`Locked::restore`] does. The state is made if need be, and kept only if that succeeds.
    pub fn restore(&self, snapshot: &[u8], options: &RestoreOptions) -> Result<(State, Vec<ScriptId>)> {
        self.receive(snapshot, options, &Changes::new(), true)
    }

    pub(crate) fn restore_as_new(&self, snapshot: &[u8], options: &RestoreOptions) -> Result<State> {
        Ok(self.receive(snapshot, options, &Changes::new(), false)?.0)
    }

    pub(crate) fn receive(
        &self,
        snapshot: &[u8],
        options: &RestoreOptions,
        receipt: &Changes,
        may_exist: bool,
    ) -> Result<(State, Vec<ScriptId>)> {
        let snapshot = Snapshot::parse(snapshot)?;
        let images = Images::of(&snapshot, &self.host)?;
        self.within(options.state.as_deref().unwrap_or(snapshot.header.state), may_exist, |locked| {
            locked.allow_for(options.allow, || locked.held().restore(&snapshot, &images, options, receipt))
        })
    }

    /// Does `work` in the state of that name, which is made if need be, and then kept only if that succeeds.
    fn within<T>(
        &self,
        name: &str,
        may_exist: bool,
        work: impl Fn(&Locked) -> Result<T>,
    ) -> Result<(State, T)> {
        loop {
            let mut table = self.table.lock();
            if let Some(state) = table.states.get(name).filter(|_| may_exist).cloned() {
                drop(table);
                match state.lock().and_then(|locked| work(&locked)) {
                    // It is leaving the table, so a later round finds another or makes one.
                    Err(Error::Closed(_)) if !self.host.is_stopping() => std::thread::yield_now(),
                    loaded => return Ok((state, loaded?)),
                }
                continue;
            }
            let state = self.insert(&mut table, name, None)?;
            // Nobody else can have found it yet, so this does not wait.
            let locked = state.lock()?;
            drop(table);
            let loaded = work(&locked);
            if loaded.is_err() {
                state.shut();
            }
            drop(locked);
            return Ok((state, loaded?));
        }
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

    /// Totals for the whole host. It takes no state's lock.
    pub fn status(&self) -> Status {
        let states: Vec<_> = self.states().iter().map(State::info).collect();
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
            data: self.host.store.as_ref().map(|store| store.label().into()),
            problems: self.host.store.as_ref().map(Store::problems).unwrap_or_default(),
        }
    }
}

impl Registry {
    /// Stops every state where it is, writes the last checkpoint if this is durable, and frees them all.
    pub fn shut_down(&self) -> Result<()> {
        self.host.pool.stop();
        self.checkpointer.lock().take();
        let states = self.states();
        states.iter().for_each(|state| state.freeze("is stopping, with its host".into()));
        let written = self.checkpoint();
        states.iter().for_each(State::shut);
        self.host.store.iter().for_each(Store::close);
        written
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        if self.is_owner {
            // A failure has been logged.
            let _ = self.shut_down();
        }
    }
}

/// Gives a new state its grants and its place in the store, or else closes it.
fn record_new(state: State, allow: Allow) -> Result<State> {
    let recorded = state.lock().and_then(|locked| locked.allow(allow));
    recorded.inspect_err(|_| state.shut()).map(|()| state)
}

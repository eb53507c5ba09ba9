//! How a registry starts, with or without a store, and how it ends.

use std::path::Path;
use std::sync::Arc;

use crate::budget::Budget;
use crate::clock::{Clock, ClockKind};
use crate::host::Host;
use crate::pool::Pool;
use crate::programs::Programs;
use crate::store::{Checkpointer, Store};
use crate::{Error, Registry, Result, Settings, State};

impl Host {
    /// A host with its workers started. They run until its pool is stopped.
    pub fn start(settings: Settings, store: Option<Store>) -> Result<Arc<Self>> {
        if settings.clock == ClockKind::Virtual && settings.workers > 0 {
            return Err(Error::Argument("a virtual clock cannot be shared among workers".into()));
        }
        let budget = Arc::new(Budget::new(settings.budgets, store.is_some()));
        let programs = Programs::new(&settings, budget.clone())?;
        let host = Arc::new(Host {
            exchange: Default::default(),
            ledger: Default::default(),
            listener: Default::default(),
            #[cfg(feature = "cluster")]
            cluster: Default::default(),
            #[cfg(feature = "cluster")]
            lease: Default::default(),
            store,
            pool: Pool::new(settings.workers),
            clock: Clock::start(&settings),
            budget,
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
        let registry = Self::over_store(settings, Store::in_folder(folder)?)?;
        registry.host.store.iter().try_for_each(|store| registry.recover(store))?;
        registry.start_checkpoints().map(|()| registry)
    }

    pub(crate) fn over_store(settings: Settings, store: Store) -> Result<Self> {
        Ok(Self::over(Host::start(settings, Some(store))?, Arc::default(), true))
    }

    pub(crate) fn start_checkpoints(&self) -> Result<()> {
        Checkpointer::start(self.handle()).map(|started| *self.checkpointer.lock() = Some(started))
    }

    /// Stops every state where it is, writes the last checkpoint if this is durable, and frees them all.
    pub fn shut_down(&self) -> Result<()> {
        #[cfg(feature = "cluster")]
        self.host.cluster().inspect(|cluster| cluster.prepare_to_leave());
        self.host.pool.stop();
        self.checkpointer.lock().take();
        let states = self.states();
        states.iter().for_each(|state| state.freeze("is stopping, with its host".into()));
        let written = self.checkpoint();
        states.iter().for_each(State::shut);
        self.host.store.iter().for_each(Store::close);
        #[cfg(feature = "cluster")]
        self.host.cluster().inspect(|cluster| cluster.leave());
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

//! How a registry starts, with or without a store, and how it ends.

use std::path::Path;
use std::sync::Arc;

use lunatik_base::Result;
use lunatik_state::State;
use lunatik_store::Store;

use super::Registry;
use super::checkpoints::Checkpointer;
use crate::host::{Foundation, Host};

impl Registry {
    /// An empty registry, with its workers started.
    pub fn new(foundation: Foundation) -> Self {
        Self::over_store(foundation, None)
    }

    /// A durable registry, with the states that `folder` holds.
    pub fn open(foundation: Foundation, folder: &Path) -> Result<Self> {
        let store = Store::in_folder(folder, foundation.sources())?;
        let registry = Self::over_store(foundation, Some(store));
        registry.recover()?;
        registry.start_checkpoints().map(|()| registry)
    }

    pub(crate) fn over_store(foundation: Foundation, store: Option<Store>) -> Self {
        let Foundation { workers, glue, cache, checkpoint_interval } = foundation;
        let (engine, store) = (workers.0.clone(), store.map(Arc::new));
        let (ledger, cluster, lease) = Default::default();
        let host = Host { engine, glue, cache, checkpoint_interval, store, ledger, cluster, lease };
        let mut registry = Self::over(Arc::new(host), Arc::default());
        registry.workers = Some(workers);
        registry
    }

    pub(crate) fn start_checkpoints(&self) -> Result<()> {
        Checkpointer::start(self.handle()).map(|started| *self.checkpointer.lock() = Some(started))
    }

    pub fn shut_down(&self) -> Result<()> {
        self.host.cluster().inspect(|cluster| cluster.prepare_to_leave());
        self.host.engine.stop();
        self.checkpointer.lock().take();
        let states = self.states();
        states.iter().for_each(|state| state.freeze("is stopping, with its host".into()));
        let written = self.checkpoint();
        states.iter().for_each(State::shut);
        self.host.store.iter().for_each(|store| store.close());
        self.host.cluster().inspect(|cluster| cluster.leave());
        written
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        if self.workers.is_some() {
            // A failure has been logged.
            let _ = self.shut_down();
        }
    }
}

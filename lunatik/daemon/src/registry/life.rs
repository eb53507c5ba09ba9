//! How a registry starts, with or without a store, and how it ends.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use lunatik_base::Result;
use lunatik_cache::Cache;
use lunatik_glue::Environment;
use lunatik_state::{State, Workers};
use lunatik_store::{Sources, Store};
use parking_lot::Mutex;

use super::Registry;
use super::checkpoints::Checkpointer;

/// What a registry is started with.
pub struct Foundation {
    pub workers: Workers,
    pub glue: Arc<Environment>,
    pub cache: Option<Arc<Cache>>,
    pub checkpoint_interval: Duration,
}

impl Foundation {
    /// What a store asks of this host.
    pub(crate) fn sources(&self) -> Sources {
        let glue = self.glue.clone();
        Sources {
            clock: self.workers.0.clock.clone(),
            shared_table: Box::new(move || glue.exchange.table.take_record()),
        }
    }
}

/// A registry with its threads. Dropping this [shuts it down](Self::shut_down), whoever else holds the registry.
pub struct Owner {
    registry: Arc<Registry>,
    _workers: Workers,
    checkpoint_interval: Duration,
    checkpointer: Mutex<Option<Checkpointer>>,
}

impl Owner {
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
        let (ledger, cluster, lease, table) = Default::default();
        let registry = Arc::new_cyclic(|weak| Registry {
            weak: weak.clone(),
            engine,
            glue,
            cache,
            store,
            ledger,
            cluster,
            lease,
            table,
        });
        Self { registry, _workers: workers, checkpoint_interval, checkpointer: Mutex::default() }
    }

    pub(crate) fn start_checkpoints(&self) -> Result<()> {
        *self.checkpointer.lock() = Some(Checkpointer::start(self.handle(), self.checkpoint_interval)?);
        Ok(())
    }

    pub fn shut_down(&self) -> Result<()> {
        self.cluster().inspect(|cluster| cluster.prepare_to_leave());
        self.engine.stop();
        self.checkpointer.lock().take();
        let states = self.states();
        states.iter().for_each(|state| state.freeze("is stopping, with its host".into()));
        let written = self.checkpoint();
        states.iter().for_each(State::shut);
        self.store.iter().for_each(|store| store.close());
        self.cluster().inspect(|cluster| cluster.leave());
        written
    }
}

impl Deref for Owner {
    type Target = Registry;

    fn deref(&self) -> &Registry {
        &self.registry
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // A failure has been logged.
        let _ = self.shut_down();
    }
}

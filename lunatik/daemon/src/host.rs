//! What the states of one registry share beyond their engine: the store, the ledger of moves and the cluster.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use lunatik_base::Result;
use lunatik_cache::Cache;
use lunatik_glue::Environment;
use lunatik_glue::exchange::Message;
use lunatik_state::{Engine, State, Workers};
use lunatik_store::{Sources, Store};
use lunatik_wire::request::AnyRequest;
use parking_lot::RwLock;

use crate::caller::Caller;
use crate::ledger::Ledger;
use crate::registered::RegisteredState;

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

pub(crate) struct Host {
    pub engine: Arc<Engine>,
    pub glue: Arc<Environment>,
    pub cache: Option<Arc<Cache>>,
    pub checkpoint_interval: Duration,
    pub store: Option<Arc<Store>>,
    pub ledger: Arc<Ledger>,
    pub cluster: RwLock<Option<Arc<dyn Node>>>,
    pub lease: OnceLock<Arc<dyn lunatik_state::Lease>>,
}

/// All that the rest of the daemon knows of the cluster that it has joined.
pub(crate) trait Node: Send + Sync {
    fn name(&self) -> String;
    /// Performs a request on the node that holds its state.
    fn perform(
        self: Arc<Self>,
        caller: &Caller,
        request: &AnyRequest,
        preferred_node: Option<&str>,
    ) -> Result<()>;
    /// Fails if no node has that name.
    fn check_member(&self, node: &str) -> Result<()>;
    /// Registers another process's state here, and takes its name in the whole cluster.
    fn add_registered(&self, registered: RegisteredState) -> Result<Arc<RegisteredState>>;
    /// Frees the name of a registered state that has gone.
    fn release_registered(&self, name: &str);
    /// Queues a message for a state on any node, or says why not.
    fn send(self: Arc<Self>, sender: &State, to: &str, message: Message) -> Result<(), &'static str>;
    /// Hands over all that other nodes will take. The rest is left to the last checkpoint.
    fn prepare_to_leave(&self);
    /// Ends the term, so that nobody has to wait for its lease. The caller has closed the states.
    fn leave(&self);
}

impl Host {
    pub fn cluster(&self) -> Option<Arc<dyn Node>> {
        self.cluster.read().clone()
    }
}

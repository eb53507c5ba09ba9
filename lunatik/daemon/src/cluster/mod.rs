//! Daemons as the nodes of one cluster, which agree only through NATS JetStream.
//!
//! A state runs on one node at a time. Three rules keep that true, whatever dies, freezes or is cut off:
//!
//! 1. A node runs nothing once its lease has run out, and its term ends only after that ([`roster`]).
//! 2. A state's [deed](deeds) changes hands only when its holder's term has ended, or when that holder has
//!    stopped the state and offered it ([`custody`]).
//! 3. A checkpoint is part of the deed, and every write of a deed is fenced by revision.

mod bounded_map;
mod contents;
mod custody;
mod deeds;
mod gates;
mod handlers;
mod handover;
mod membership;
mod nats;
mod outbox;
mod placement;
mod records;
mod roster;
mod routing;
mod rpc;
mod settings;
mod streams;

use std::sync::Arc;

use lunatik_base::{Error, Result};
use lunatik_state::State;
use lunatik_store::Store;
use lunatik_wire::request::AnyRequest;
use parking_lot::RwLock;

use self::roster::NodeId;
use self::rpc::client::Call;
pub use self::settings::ClusterSettings;
use crate::caller::Caller;
use crate::registry::{Foundation, Owner, Registry};

/// This node's part in the cluster. The registry owns it until the node leaves.
pub(crate) struct Cluster {
    pub registry: Arc<Registry>,
    nats: Arc<nats::Nats>,
    roster: Arc<roster::Roster>,
    deeds: Arc<deeds::Deeds>,
    gates: gates::Gates,
    outbox: outbox::Outbox,
    loads: placement::LoadCache,
    signals: membership::Signals,
    locations: bounded_map::Locations,
    /// Read while a state is taken in, and written between terms.
    term_lock: RwLock<()>,
}

impl Owner {
    /// A registry that is a node of a cluster, and keeps its states there.
    pub fn join(foundation: Foundation, joining: &ClusterSettings) -> Result<Self> {
        joining.check()?;
        let nats = Arc::new(nats::Nats::connect(joining)?);
        let roster = Arc::new(nats.wait(roster::Roster::open(&nats, joining))?);
        let deeds = Arc::new(nats.wait(deeds::Deeds::open(&nats, roster.clone()))?);
        let label = format!("cluster {} at {}", joining.name, nats.label);
        let store = Store::shared(label, foundation.sources(), |first| {
            records::Records::open(nats.clone(), deeds.clone(), first)
        })?;
        let registry = Self::over_store(foundation, Some(store));
        let cluster = Arc::new(Cluster {
            registry: registry.handle(),
            nats,
            roster,
            deeds,
            gates: Default::default(),
            outbox: Default::default(),
            loads: Default::default(),
            signals: Default::default(),
            locations: Default::default(),
            term_lock: Default::default(),
        });
        cluster.join()?;
        let _ = registry.lease.set(cluster.roster.lease.clone());
        *registry.cluster.write() = Some(cluster.clone());
        let served = Arc::downgrade(&cluster);
        let handler = move |caller: &Caller, request: &AnyRequest, files| match served.upgrade() {
            Some(cluster) => handlers::for_node(&cluster, caller, request, files),
            None => Err(Error::Elsewhere("its node has left".into())),
        };
        rpc::server::listen(&cluster.nats, cluster.roster.me().process, Arc::new(handler))?;
        cluster.serve_load()?;
        cluster.start_threads()?;
        registry.start_checkpoints().map(|()| registry)
    }
}

impl Cluster {
    /// Closes a state that is another node's now, and returns once no write of it is under way.
    fn abandon(&self, state: &State) {
        state.shut();
        self.registry.store().await_writes();
        self.registry.store().clear_problems(state.name());
    }

    pub fn node(&self) -> String {
        self.roster.me().node
    }

    /// The node of that name, which may be this one.
    pub fn member(&self, node: &str) -> Result<NodeId> {
        let find = || self.roster.members().into_iter().map(|entry| entry.holder).find(|it| it.node == node);
        if find().is_none() {
            self.nats.wait(self.roster.observe())?;
        }
        find().ok_or_else(|| {
            Error::Cluster(format!("no node is named {node:?}; `lunatik nodes` shows those that exist"))
        })
    }

    pub fn is_me(&self, holder: &NodeId) -> bool {
        self.roster.me() == *holder
    }

    /// Opens a call to another node, for one request.
    fn call<'a>(&'a self, node: &'a NodeId) -> Result<Call<'a>> {
        Call::open(&self.nats, node, roster::silence_timeout(self.roster.lease_time))
    }
}

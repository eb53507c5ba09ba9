//! What the daemon and other nodes ask of this node.
//!
//! Requests about the whole cluster are performed here. Those about one state are [routed](super::routing).

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lunatik_base::report::{NodeActivity, StateInfo};
use lunatik_base::{Error, Result};
use lunatik_files::disk;
use lunatik_glue::exchange::Message;
use lunatik_state::State;
use lunatik_wire::frame;
use lunatik_wire::request::{
    AnyRequest, ClusterRequest, ListStates, NodeRequest, ReadAllLogs, RegistryRequest,
};

use super::custody::Place;
use super::roster::NodeId;
use super::{Cluster, routing};
use crate::caller::Caller;
use crate::control::logs::RemoteLog;
use crate::control::{handlers, logs};
use crate::node::Node;
use crate::registered::RegisteredState;

/// How long a listing waits for each batch of another node's log.
const LOG_BATCH_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a node that is leaving tries to deliver the messages that it holds.
const FINAL_DELIVERY_TIMEOUT: Duration = Duration::from_secs(5);

impl Node for Cluster {
    fn name(&self) -> String {
        self.node()
    }

    fn perform(
        self: Arc<Self>,
        caller: &Caller,
        request: &AnyRequest,
        preferred: Option<&str>,
    ) -> Result<()> {
        match request {
            AnyRequest::Registry(RegistryRequest::ListStates(it)) => {
                caller.stream(it, all_states(&self, caller)?)
            }
            AnyRequest::Registry(RegistryRequest::ReadAllLogs(it)) => {
                logs::of_all(&self.registry, caller, it, || other_nodes_logs(&self, it.follow))
            }
            AnyRequest::Cluster(ClusterRequest::ListNodes(it)) => {
                caller.reply(it, self.query_nodes()?.into_iter().map(|(_, node)| node).collect())
            }
            AnyRequest::Cluster(ClusterRequest::Drain(it)) => match self.member(&it.node)? {
                node if self.is_me(&node) => drain(&self, it.cancel),
                node => {
                    let drained = self.call(&node).and_then(|call| call.forward(caller, request));
                    self.invalidate_loads();
                    // It is for that node alone, so it cannot be tried elsewhere.
                    drained.map_err(|it| {
                        if let Error::Elsewhere(reason) = it { Error::Cluster(reason) } else { it }
                    })
                }
            },
            // Only a node may make these, so this refuses them.
            AnyRequest::Node(_) => handlers::perform_here(&self.registry, caller, request),
            _ => routing::route(&self, caller, request, preferred),
        }
    }

    fn check_member(&self, node: &str) -> Result<()> {
        self.member(node).map(drop)
    }

    fn add_registered(&self, registered: RegisteredState) -> Result<Arc<RegisteredState>> {
        let state = &*registered.name.clone();
        let _pass = match self.locate(state, false, true)? {
            Place::At(_) => return Err(Error::StateExists(state.into())),
            Place::Here(pass) | Place::Nowhere(pass) => pass,
        };
        let (_term, registered) = (self.hold_term()?, self.registry.add_registered(registered)?);
        self.reserve(state).inspect_err(|_| self.registry.remove_registered(&registered)).map(|()| registered)
    }

    fn release_registered(&self, name: &str) {
        self.reconcile(name);
    }

    fn send(self: Arc<Self>, sender: &State, to: &str, message: Message) -> Result<(), &'static str> {
        self.enqueue(sender, to, message)
    }

    fn prepare_to_leave(&self) {
        self.signals.set(|flags| flags.is_leaving = true);
        if let Err(error) = self.drain() {
            log::info!("{error}");
        }
        self.outbox.await_sent(None, Instant::now() + FINAL_DELIVERY_TIMEOUT);
    }

    fn leave(&self) {
        self.signals.set(|flags| flags.has_left = true);
        self.outbox.clear();
        if let Err(error) = self.nats.wait(self.roster.resign()) {
            log::warn!("the other nodes will have to wait for this one's lease: {error}");
        }
        self.registry.cluster.write().take();
    }
}

/// Performs a request of another node's. It is never passed on to a third.
pub fn for_node(cluster: &Cluster, caller: &Caller, request: &AnyRequest, files: disk::Remote) -> Result<()> {
    match request {
        AnyRequest::Registry(RegistryRequest::ListStates(it)) => {
            cluster.check_lease().and_then(|()| caller.stream(it, own_states(cluster).collect()))
        }
        AnyRequest::Cluster(ClusterRequest::Drain(it)) => drain(cluster, it.cancel),
        AnyRequest::Node(NodeRequest::Take(it)) => cluster.take(&it.state),
        _ => routing::accept(cluster, caller, request, files),
    }
}

fn drain(cluster: &Cluster, cancel: bool) -> Result<()> {
    if cancel { cluster.set_draining(false) } else { cluster.drain() }
}

fn own_states(cluster: &Cluster) -> impl Iterator<Item = StateInfo> {
    let on_this_node = |state| StateInfo { node: Some(cluster.node()), ..state };
    handlers::describe_states(&cluster.registry).into_iter().map(on_this_node)
}

fn all_states(cluster: &Cluster, caller: &Caller) -> Result<Vec<StateInfo>> {
    let by_name = |state: StateInfo| (state.name.clone(), state);
    let mut states: BTreeMap<_, _> = own_states(cluster).map(by_name).collect();
    for (node, info) in cluster.query_nodes()? {
        if !cluster.is_me(&node) && info.activity != NodeActivity::Silent {
            let take = |part: Vec<u8>| {
                frame::decode(&part).map(|rows: Vec<_>| states.extend(rows.into_iter().map(by_name)))
            };
            // The states of a node that does not answer are found by their deeds.
            let listed =
                cluster.call(&node).and_then(|call| call.run(&ListStates {}.into(), Some(caller), take));
            if let Err(Error::Abandoned) = listed {
                return Err(Error::Abandoned);
            }
        }
    }
    let unlisted = cluster.unlisted(|name| states.contains_key(name))?;
    states.extend(unlisted.into_iter().map(by_name));
    Ok(states.into_values().collect())
}

/// The nodes are those last seen, or for a listing those that there are now if NATS can say.
fn other_nodes_logs(cluster: &Arc<Cluster>, follow: bool) -> Vec<RemoteLog> {
    if !follow {
        let _ = cluster.nats.wait(cluster.roster.observe());
    }
    let log_of = |node: NodeId, cluster: Arc<Cluster>| RemoteLog {
        name: node.node.clone(),
        number: node.process,
        keeper: format!("node {}", node.node),
        batch_timeout: LOG_BATCH_TIMEOUT,
        read: Box::new(move |caller| cluster.call(&node)?.forward(caller, &ReadAllLogs { follow }.into())),
    };
    let others = cluster.roster.members().into_iter().filter(|entry| !cluster.is_me(&entry.holder));
    others.map(|entry| log_of(entry.holder, cluster.clone())).collect()
}

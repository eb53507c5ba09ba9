//! The requests that mean something else in a cluster, or only there. All others are [routed](super::routing).

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use lunatik_base::report::{NodeActivity, StateInfo};
use lunatik_base::{Error, Result};
use lunatik_files::disk;
use lunatik_wire::frame;
use lunatik_wire::request::{
    AnyRequest, ClusterRequest, ListStates, NodeRequest, ReadAllLogs, RegistryRequest,
};

use super::roster::Holder;
use super::{Cluster, routing};
use crate::caller::Caller;
use crate::control::logs::RemoteLog;
use crate::control::{handlers, logs};

/// How long a listing waits for each batch of another node's log.
const LOG_BATCH_TIMEOUT: Duration = Duration::from_secs(5);

/// Performs a request that came through this node's socket.
pub fn for_client(
    cluster: &Arc<Cluster>,
    caller: &Caller,
    request: &AnyRequest,
    preferred_node: Option<&str>,
) -> Result<()> {
    match request {
        AnyRequest::Registry(RegistryRequest::ListStates(it)) => {
            caller.stream(it, all_states(cluster, caller)?)
        }
        AnyRequest::Registry(RegistryRequest::ReadAllLogs(it)) => {
            let log_of = |node| log_of_node(cluster.clone(), node, it.follow);
            logs::of_all(&cluster.registry, caller, it, || {
                cluster.others(!it.follow).into_iter().map(log_of).collect()
            })
        }
        AnyRequest::Cluster(ClusterRequest::ListNodes(it)) => {
            caller.reply(it, cluster.census()?.into_iter().map(|(_, node)| node).collect())
        }
        AnyRequest::Cluster(ClusterRequest::Drain(it)) => match cluster.member(&it.node)? {
            node if cluster.is_me(&node) => drain(cluster, it.cancel),
            node => {
                let drained = cluster.call(&node).and_then(|call| call.forward(caller, request));
                cluster.recount();
                drained.map_err(routing::without_retry)
            }
        },
        // It refuses them.
        AnyRequest::Node(_) => handlers::perform_here(&cluster.registry, caller, request),
        _ => routing::route(cluster, caller, request, preferred_node),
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
    for (node, info) in cluster.census()? {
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

fn log_of_node(cluster: Arc<Cluster>, node: Holder, follow: bool) -> RemoteLog {
    RemoteLog {
        name: node.node.clone(),
        number: node.process,
        keeper: format!("node {}", node.node),
        batch_timeout: LOG_BATCH_TIMEOUT,
        read: Box::new(move |caller| cluster.call(&node)?.forward(caller, &ReadAllLogs { follow }.into())),
    }
}

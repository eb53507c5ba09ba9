//! Listings and logs of a whole cluster, gathered from its nodes.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use lunatik_base::Result;
use lunatik_base::report::{LogLine, NodeActivity, StateInfo};
use lunatik_wire::wire::{Reply, Request};

use super::Cluster;
use super::roster::Holder;
use crate::control;
use crate::guest::LogTap;
use crate::peer::Peer;

/// How long a node may take over each batch of its log.
const LOG_LIMIT: Duration = Duration::from_secs(5);

/// This node's states, and for a client those of all the others.
pub(super) fn states(cluster: &Cluster, peer: Peer) -> Result<Vec<StateInfo>> {
    let here = |state| StateInfo { node: Some(cluster.node()), ..state };
    let own = control::states(&cluster.registry).into_iter().map(here);
    if peer.is_node() {
        return cluster.check_lease().map(|()| own.collect());
    }
    let mut states: BTreeMap<_, _> = own.map(|state| (state.name.clone(), state)).collect();
    let others = cluster.census()?.into_iter().filter(|(holder, _)| !cluster.is_me(holder));
    for (holder, _) in others.filter(|(_, node)| node.activity != NodeActivity::Silent) {
        // The states of a node that does not answer are found by their deeds.
        let _ = cluster.routes.ask(cluster, &holder, &Request::States, Some(peer), |reply| {
            let rows = if let Reply::States(rows) = reply { rows } else { Vec::new() };
            states.extend(rows.into_iter().map(|state| (state.name.clone(), state)));
            Ok(())
        });
    }
    let unlisted = cluster.unlisted(|name| states.contains_key(name))?;
    states.extend(unlisted.into_iter().map(|state| (state.name.clone(), state)));
    Ok(states.into_values().collect())
}

/// The logs of the other nodes, as they arrive.
#[derive(Default)]
pub(super) struct NodeLogs(HashMap<Holder, NodeLog>);

#[derive(Default)]
struct NodeLog {
    /// It closes if NATS is away for long, and a new one starts with the oldest line again.
    tap: Option<LogTap>,
    newest_time: f64,
    /// The newest line that an earlier tap brought.
    shown_time: f64,
}

impl NodeLogs {
    /// Following takes in nodes that join later.
    pub fn gather(&mut self, cluster: &Cluster, follow: bool, lines: &mut Vec<LogLine>) {
        let nodes = cluster.others(!follow);
        self.0.retain(|node, _| nodes.contains(node));
        for node in nodes {
            let log = self.0.entry(node.clone()).or_default();
            if log.tap.is_none()
                && let Ok(pipe) = cluster.routes.connect(cluster, &node)
            {
                (log.tap, log.shown_time) = (LogTap::of_all(pipe.stream, follow).ok(), log.newest_time);
            }
            let (patience, mut brought) = (if follow { Duration::ZERO } else { LOG_LIMIT }, Vec::new());
            let has_ended = log.tap.take_if(|tap| tap.drain(&mut brought, patience)).is_some();
            log.newest_time = brought.iter().map(|line| line.time).fold(log.newest_time, f64::max);
            lines.extend(brought.into_iter().filter(|line| line.time > log.shown_time));
            if !follow && !has_ended {
                lines.push(control::gap(&node.node, format!("node {} does not answer", node.node)));
            }
        }
    }
}

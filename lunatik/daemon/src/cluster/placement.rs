//! How loaded each node is, and so where a state goes. A node's load is its states plus its scripts.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use async_nats::Request;
use futures_util::StreamExt;
use futures_util::future::join_all;
use lunatik_base::report::{NodeActivity, NodeInfo};
use lunatik_base::{Error, Result, decoded, encoded};
use lunatik_state::Lease as _;
use parking_lot::Mutex;

use super::Cluster;
use super::roster::NodeId;

/// A node that takes longer to report its load counts as silent.
const LOAD_TIMEOUT: Duration = Duration::from_secs(1);
/// Loads are cached for this many times as long as the query took, which bounds the time spent on queries.
const CACHE_FACTOR: u32 = 5;

/// The nodes that were serving, each with its load and what has been sent there since.
type Loads = Vec<(u64, NodeId)>;

/// The cached loads, and when they go stale.
pub(super) type LoadCache = Mutex<Option<(Instant, Loads)>>;

fn draining(node: &str) -> Error {
    Error::Cluster(format!(
        "node {node} is draining, and takes no states until `lunatik drain {node} --cancel`"
    ))
}

impl Cluster {
    fn own_load(&self) -> NodeInfo {
        let (states, scripts) = self.registry.counts();
        let activity = match () {
            () if !self.roster.lease.holds() => NodeActivity::Silent,
            () if self.roster.is_draining.load(SeqCst) => NodeActivity::Draining,
            () => NodeActivity::Serving,
        };
        NodeInfo { name: self.node(), activity, states, scripts, version: env!("CARGO_PKG_VERSION").into() }
    }

    pub(super) fn serve_load(self: &Arc<Self>) -> Result<()> {
        let (client, cluster) = (self.nats.client.clone(), Arc::downgrade(self));
        let questions = self.nats.wait(client.subscribe(self.nats.subject(self.roster.me().process, "load")));
        let mut questions = questions.map_err(|error| self.nats.failed(error))?;
        self.nats.runtime().spawn(async move {
            while let Some(question) = questions.next().await {
                if let Some((reply, cluster)) = question.reply.zip(cluster.upgrade()) {
                    // If this is lost, the node counts as silent for once.
                    let _ = client.publish(reply, encoded(&cluster.own_load()).into()).await;
                }
            }
        });
        Ok(())
    }

    pub(super) async fn query_load(&self, node: &NodeId) -> Option<NodeInfo> {
        if self.is_me(node) {
            return Some(self.own_load());
        }
        let question = Request::new().timeout(Some(LOAD_TIMEOUT));
        let answer = self.nats.client.send_request(self.nats.subject(node.process, "load"), question).await;
        decoded(&answer.ok()?.payload).ok()
    }

    /// Asks every node that is in the cluster now.
    pub fn query_nodes(&self) -> Result<Vec<(NodeId, NodeInfo)>> {
        self.nats.wait(self.roster.observe())?;
        let ask = async |holder: NodeId| {
            let silent = || NodeInfo { name: holder.node.clone(), ..NodeInfo::default() };
            let info = self.query_load(&holder).await.unwrap_or_else(silent);
            (holder, info)
        };
        Ok(self.nats.wait(join_all(self.roster.members().into_iter().map(|entry| ask(entry.holder)))))
    }

    /// The node for something of that weight. Of two that are alike, this one is preferred.
    pub fn least_loaded(&self, weight: u64) -> Result<NodeId> {
        let mut last = self.loads.lock();
        last.take_if(|(stale_at, _)| *stale_at <= Instant::now());
        let (_, loads) = match &mut *last {
            Some(counted) => counted,
            None => {
                let started = Instant::now();
                let serving =
                    self.query_nodes()?.into_iter().filter(|(_, it)| it.activity == NodeActivity::Serving);
                let loads = serving.map(|(holder, it)| (it.states + it.scripts, holder)).collect();
                last.insert((Instant::now() + CACHE_FACTOR * started.elapsed(), loads))
            }
        };
        loads.retain(|(_, holder)| !self.is_me(holder) || self.check_serving().is_ok());
        let Some((load, holder)) = loads.iter_mut().min_by_key(|(load, holder)| (*load, !self.is_me(holder)))
        else {
            *last = None;
            return Err(Error::Cluster("no node takes states; each is draining, or does not answer".into()));
        };
        *load += weight;
        Ok(holder.clone())
    }

    /// The node of that name, if it takes states.
    pub fn serving(&self, node: &str) -> Result<NodeId> {
        let holder = self.member(node)?;
        match self.nats.wait(self.query_load(&holder)).unwrap_or_default().activity {
            NodeActivity::Serving => Ok(holder),
            NodeActivity::Draining => Err(draining(node)),
            NodeActivity::Silent => Err(Error::Cluster(format!("node {node} does not answer"))),
        }
    }

    /// Fails if this node takes no states.
    pub fn check_serving(&self) -> Result<()> {
        if self.roster.is_draining.load(SeqCst) { Err(draining(&self.node())) } else { Ok(()) }
    }

    /// Drops the cached loads, after a node has refused a state or begun to drain.
    pub fn invalidate_loads(&self) {
        *self.loads.lock() = None;
    }
}

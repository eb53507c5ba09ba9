//! Who is in the cluster: one entry for each node, which it rewrites to renew its lease.
//!
//! A node holds its states for a *term*, which lasts as long as its entry. A renewal is good for one lease from
//! when it was sent. Whoever sees an entry unchanged for a quarter longer deletes it, fenced by its revision,
//! so a term ends only after its lease has. No clock is compared with another.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use lunatik_base::{Error, Result, unique_number};
use nix::time::ClockId;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::bounded_map::EndedTerms;
use super::nats::Nats;
use super::settings::{ClusterSettings, MAX_LEASE};
use super::streams::{Bucket, NO_REVISION, Versioned};

/// Raise this for any change to what nodes send each other, the control protocol included.
const PROTOCOL: u32 = 2;
const HEARTBEATS_PER_LEASE: u32 = 5;

/// The time since the machine started. Unlike `Instant`, it goes on while the machine is suspended.
pub(super) fn uptime_ms() -> u64 {
    ClockId::CLOCK_BOOTTIME.now().map_or(u64::MAX, |time| Duration::from(time).as_millis() as u64)
}

/// Whether this node may run its states now. They ask before each turn, so nothing depends on another thread's
/// being there to stop them.
#[derive(Default)]
pub(crate) struct Lease {
    /// The [`uptime_ms`] at which it runs out. Zero gives it up.
    pub(super) end_ms: AtomicU64,
}

impl lunatik_state::Lease for Lease {
    fn holds(&self) -> bool {
        uptime_ms() < self.end_ms.load(SeqCst)
    }
}

/// One node in one term.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct NodeId {
    pub node: String,
    /// Names its subjects, which a later process of the same name does not share.
    pub process: u64,
    term: u32,
}

/// It is JSON, so that a node of any version can read `protocol`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    protocol: u32,
    #[serde(flatten)]
    pub holder: NodeId,
    lease_ms: u64,
    pub is_draining: bool,
}

impl Entry {
    /// None for the entry of another protocol.
    fn parse(value: &[u8]) -> Option<Self> {
        serde_json::from_slice(value).ok().filter(|entry: &Self| entry.protocol == PROTOCOL)
    }
}

fn is_entry_of(holder: &NodeId, found: &Versioned) -> bool {
    found.value.as_deref().and_then(Entry::parse).is_some_and(|entry| entry.holder == *holder)
}

/// One revision of an entry, and when this node first saw it.
struct Observation {
    value: Vec<u8>,
    revision: u64,
    since: Instant,
}

impl Observation {
    fn number(&self, field: &str) -> Option<u64> {
        serde_json::from_slice::<serde_json::Value>(&self.value).ok()?[field].as_u64()
    }

    fn expires_at(&self) -> Instant {
        self.since + silence_timeout(self.number("lease_ms").map_or(MAX_LEASE, Duration::from_millis))
    }
}

/// How long a node with that lease may be silent.
pub(super) fn silence_timeout(lease: Duration) -> Duration {
    lease.min(MAX_LEASE) * 5 / 4
}

pub(super) struct Roster {
    pub bucket: Bucket,
    pub lease: Arc<Lease>,
    pub lease_time: Duration,
    pub is_draining: AtomicBool,
    me: Mutex<NodeId>,
    /// Of this node's entry. It is locked while that is written.
    revision: tokio::sync::Mutex<u64>,
    seen: Mutex<BTreeMap<String, Observation>>,
    last_observed: Mutex<Option<Instant>>,
    others: Mutex<Vec<Entry>>,
    ended: EndedTerms,
}

impl Roster {
    pub async fn open(nats: &Arc<Nats>, settings: &ClusterSettings) -> Result<Self> {
        // JSON's readers often take numbers as doubles.
        let process = unique_number() as u64 >> 11;
        Ok(Self {
            bucket: Bucket::open(nats, "nodes").await?,
            lease: Arc::default(),
            lease_time: settings.lease,
            is_draining: AtomicBool::new(false),
            me: Mutex::new(NodeId { node: settings.node.clone(), process, term: 0 }),
            revision: NO_REVISION.into(),
            seen: Mutex::default(),
            last_observed: Mutex::default(),
            others: Mutex::default(),
            ended: EndedTerms::default(),
        })
    }

    pub fn me(&self) -> NodeId {
        self.me.lock().clone()
    }

    pub fn heartbeat(&self) -> Duration {
        self.lease_time / HEARTBEATS_PER_LEASE
    }

    fn own_entry(&self) -> Entry {
        let (lease_ms, is_draining) = (self.lease_time.as_millis() as u64, self.is_draining.load(SeqCst));
        Entry { protocol: PROTOCOL, holder: self.me(), lease_ms, is_draining }
    }

    /// The nodes as they were last seen, with this one, in order of name.
    pub fn members(&self) -> Vec<Entry> {
        let own = self.own_entry();
        let mut members = self.others.lock().clone();
        members.retain(|other| other.holder.node != own.holder.node);
        members.push(own);
        members.sort_by(|a, b| a.holder.node.cmp(&b.holder.node));
        members
    }

    pub fn lists(&self, holder: &NodeId) -> bool {
        self.others.lock().iter().any(|other| other.holder == *holder)
    }

    /// Whether a term has ended. A yes stays true.
    pub async fn has_ended(&self, holder: &NodeId) -> Result<bool> {
        if *holder == self.me() || self.lists(holder) {
            return Ok(false);
        }
        while self.ended.get(holder).is_none() {
            let found = self.bucket.read(&holder.node).await?;
            if is_entry_of(holder, &found) {
                return Ok(false);
            }
            // A read may be from before the term began.
            if self.bucket.confirm(&holder.node, found).await? {
                self.ended.insert(holder.clone(), ());
            }
        }
        Ok(true)
    }

    /// The entry that has this node's name, with its revision.
    pub async fn entry_of_own_name(&self) -> Result<Option<(Entry, u64)>> {
        let Versioned { value, revision } = self.bucket.read(self.me().node).await?;
        Ok(value.and_then(|value| Some((Entry::parse(&value)?, revision))))
    }

    /// Takes up a new term, which `begin` then enters. The caller holds no states.
    pub fn next_term(&self) {
        self.me.lock().term += 1;
    }

    /// Writes this node's entry, unless another has its name. Returns whether it did.
    pub async fn begin(&self) -> Result<bool> {
        self.write_entry(true).await
    }

    /// Returns whether the term goes on.
    pub async fn renew(&self) -> Result<bool> {
        self.write_entry(false).await.inspect_err(|_| self.forget_observations())
    }

    async fn write_entry(&self, may_create: bool) -> Result<bool> {
        let mut revision = self.revision.lock().await;
        loop {
            let (sent, entry) = (uptime_ms(), self.own_entry());
            let value = serde_json::to_vec(&entry).expect("an entry is plain data");
            if let Some(written) = self.bucket.write(&entry.holder.node, value, *revision).await? {
                *revision = written;
                self.lease.end_ms.store(sent.saturating_add(entry.lease_ms), SeqCst);
                return Ok(true);
            }
            // A write that was reported as failed may have taken effect, or another node have confirmed a read.
            let found = self.bucket.read(&entry.holder.node).await?;
            if !(is_entry_of(&entry.holder, &found) || may_create && found.value.is_none()) {
                self.lease.end_ms.store(0, SeqCst);
                return Ok(false);
            }
            *revision = found.revision;
        }
    }

    /// Ends this node's term at once. The caller has stopped its states.
    pub async fn resign(&self) -> Result<()> {
        let (_writing, me) = (self.revision.lock().await, self.me());
        self.lease.end_ms.store(0, SeqCst);
        loop {
            let found = self.bucket.read(&me.node).await?;
            if !is_entry_of(&me, &found) || self.bucket.delete(&me.node, found.revision).await? {
                return Ok(());
            }
        }
    }

    /// No node can renew while NATS is down, so each gets a whole lease again when it is back.
    fn forget_observations(&self) {
        self.seen.lock().clear();
    }

    /// Reads every entry, and ends the terms that have lapsed.
    pub async fn observe(&self) -> Result<()> {
        let started = Instant::now();
        let read = async |name: String| Ok::<_, Error>((self.bucket.read(&name).await?, name));
        let found = async { try_join_all(self.bucket.names().await?.into_iter().map(read)).await };
        let found = found.await.inspect_err(|_| self.forget_observations())?;
        // Whatever held this node up may have held up the others.
        let last_observed = self.last_observed.lock().replace(Instant::now());
        if last_observed.is_some_and(|last| last.elapsed() > self.lease_time * 3 / 4) {
            self.forget_observations();
        }
        let (mut present, me) = (BTreeMap::new(), self.me());
        for (Versioned { value, revision }, name) in found {
            let Some(value) = value else { continue };
            let known = self.seen.lock().get(&name).filter(|it| it.revision == revision).map(|it| it.since);
            let observation = Observation { value, revision, since: known.unwrap_or_else(Instant::now) };
            if observation.expires_at() <= started && self.bucket.delete(&name, revision).await? {
                log::warn!("node {name} has not renewed its lease, and its states go to the others");
            } else {
                present.insert(name, observation);
            }
        }
        let entries = present.values().filter_map(|observation| Entry::parse(&observation.value));
        *self.others.lock() = entries.filter(|entry| entry.holder.process != me.process).collect();
        *self.seen.lock() = present;
        Ok(())
    }

    /// When `observe` could next end a term.
    pub fn next_expiry(&self) -> Option<Instant> {
        self.seen.lock().values().map(Observation::expires_at).min()
    }

    /// A node that was last seen to speak another protocol, with its entry's revision and the refusal.
    pub fn incompatible(&self) -> Option<(u64, Error)> {
        let seen = self.seen.lock();
        let (name, incompatible) = seen.iter().find(|(_, it)| Entry::parse(&it.value).is_none())?;
        let version =
            incompatible.number("protocol").map_or("an unknown version".into(), |n| format!("version {n}"));
        let refusal = format!(
            "node {name} speaks {version} of the cluster's protocol and this node version {PROTOCOL}; \
             use the same release for all nodes"
        );
        Some((incompatible.revision, Error::Cluster(refusal)))
    }
}

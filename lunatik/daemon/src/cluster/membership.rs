//! A node's life: joining, the threads that keep it in the cluster, and the end of a term.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use lunatik_base::{Error, Result, threads};
use lunatik_state::Lease as _;
use parking_lot::{Condvar, Mutex, RwLockReadGuard};

use super::Cluster;
use super::roster::uptime_ms;

/// The subject of the problem that the lease has run out. No state has this name.
const LEASE: &str = "/lease";
/// How soon a renewal that has failed is tried again.
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// A sweep for orphans runs when the nodes change, and at this interval in case that missed any.
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

/// What wakes and stops the node's background threads.
#[derive(Default)]
pub(super) struct Signals {
    flags: Mutex<Flags>,
    changed: Condvar,
}

#[derive(Default)]
pub(super) struct Flags {
    pub is_leaving: bool,
    pub has_left: bool,
    needs_sweep: bool,
}

impl Signals {
    pub fn is_leaving(&self) -> bool {
        self.flags.lock().is_leaving
    }

    pub fn set(&self, change: impl FnOnce(&mut Flags)) {
        change(&mut self.flags.lock());
        self.changed.notify_all();
    }

    /// Sleeps until the time is up or `is_woken` holds. Returns false once the node has left.
    fn sleep(&self, time: Duration, is_woken: impl Fn(&mut Flags) -> bool) -> bool {
        let mut flags = self.flags.lock();
        self.changed.wait_while_for(&mut flags, |flags| !flags.has_left && !is_woken(flags), time);
        !flags.has_left
    }
}

impl Cluster {
    /// Begins the first term. If a node has this one's name or speaks another protocol, it fails when that node
    /// is alive, and otherwise waits for its lease to run out.
    pub(super) fn join(&self) -> Result<()> {
        let (node, mut obstacle) = (self.node(), None);
        loop {
            self.nats.wait(self.roster.observe())?;
            let (revision, refusal, has_answered) = match self.roster.incompatible() {
                Some((revision, refusal)) => (revision, refusal, false),
                None if self.nats.wait(self.roster.begin())? => break,
                None => {
                    let Some((entry, revision)) = self.nats.wait(self.roster.entry_of_own_name())? else {
                        continue;
                    };
                    let has_answered = self.nats.wait(self.query_load(&entry.holder)).is_some();
                    let refusal =
                        format!("a node named {node} is already running; give another name with --node");
                    (revision, Error::Cluster(refusal), has_answered)
                }
            };
            match obstacle.replace((revision, refusal.to_string())) {
                _ if has_answered => return Err(refusal),
                Some((earlier, same)) if earlier != revision && same == refusal.to_string() => {
                    return Err(refusal);
                }
                Some(_) => {}
                None => log::warn!("waiting for an earlier node to renew its lease or lose it"),
            }
            std::thread::sleep(self.roster.heartbeat());
        }
        // Nodes that join at once find each other here.
        let checked = self.nats.wait(self.roster.observe());
        let checked =
            checked.and_then(|()| self.roster.incompatible().map_or(Ok(()), |(_, refusal)| Err(refusal)));
        checked.inspect_err(|_| _ = self.nats.wait(self.roster.resign()))
    }

    /// Each task has a thread of its own, so that no other work delays a renewal of the lease.
    pub(super) fn start_threads(self: &Arc<Self>) -> Result<()> {
        let spawn = |name, task: fn(&Self)| {
            let cluster = self.clone();
            threads::spawn(name, move || task(&cluster)).map(drop)
        };
        spawn("lunatik-lease", Self::renew_lease)?;
        spawn("lunatik-roster", Self::watch_nodes)?;
        spawn("lunatik-sweep", Self::sweep_periodically)
    }

    /// Waits a little for a lease that has run out, as it may be about to be renewed.
    pub fn check_lease(&self) -> Result<()> {
        let deadline = Instant::now() + self.roster.lease_time / 2;
        while !self.roster.lease.holds() {
            if Instant::now() > deadline {
                return Err(self.lease_error());
            }
            std::thread::sleep(RETRY_PAUSE / 5);
        }
        Ok(())
    }

    /// Keeps the term from ending. It fails between terms: the other nodes do not know the next term yet, and
    /// would take a state whose deed names it for an orphan.
    pub(super) fn hold_term(&self) -> Result<RwLockReadGuard<'_, ()>> {
        Some(self.term_lock.read()).filter(|_| self.roster.lease.holds()).ok_or_else(|| self.lease_error())
    }

    fn lease_error(&self) -> Error {
        let (node, servers) = (self.node(), &self.nats.label);
        Error::Cluster(format!(
            "node {node} cannot renew its lease at {servers}, and holds its states until it can"
        ))
    }

    fn renew_lease(&self) {
        let (mut pause, mut is_between_terms) = (self.roster.heartbeat(), false);
        // The end of the lease as this thread last renewed it. Another thread's renewal wakes no state.
        let mut deadline = self.roster.lease.end_ms.load(SeqCst);
        while self.signals.sleep(pause, |_| false) {
            let renewal = async {
                let write = async {
                    if is_between_terms { self.roster.begin().await } else { self.roster.renew().await }
                };
                // A restart of NATS can lose the answer, and the retry must come before the lease runs out.
                tokio::time::timeout(self.roster.lease_time / 2, write).await.ok()?.ok()
            };
            pause = self.roster.heartbeat();
            match self.nats.wait(renewal) {
                Some(true) => {
                    let old_end = std::mem::replace(&mut deadline, self.roster.lease.end_ms.load(SeqCst));
                    if std::mem::take(&mut is_between_terms) || uptime_ms() >= old_end {
                        self.resume();
                    }
                }
                Some(false) if is_between_terms => {
                    let problem =
                        format!("another process has joined as node {}, so this one cannot", self.node());
                    self.registry.store().set_problem(LEASE, Some(problem));
                }
                Some(false) if self.signals.flags.lock().has_left => {}
                Some(false) => {
                    self.end_term();
                    (pause, is_between_terms) = (Duration::ZERO, true);
                }
                None => {
                    pause = RETRY_PAUSE;
                    if !self.roster.lease.holds() {
                        self.registry.store().set_problem(LEASE, Some(self.lease_error().to_string()));
                    }
                }
            }
        }
    }

    /// Wakes the states, none of which could be scheduled while the lease was out.
    fn resume(&self) {
        log::warn!("node {} has a lease again", self.node());
        self.registry.store().set_problem(LEASE, None);
        self.registry.states().iter().for_each(|state| state.wake());
        self.signals.set(|flags| flags.needs_sweep = true);
    }

    /// The others may have resumed this node's states, so all that it has done since their checkpoints is void.
    fn end_term(&self) {
        let _term_lock = self.term_lock.write();
        let states = self.registry.states();
        log::warn!("node {} was silent for too long, and gives up its {} states", self.node(), states.len());
        states.iter().for_each(|state| self.abandon(state));
        self.registry.forget_set_aside(|_| true);
        self.outbox.clear();
        self.deeds.forget_all();
        self.roster.next_term();
        self.registry.all_registered().iter().for_each(|registered| self.deeds.recheck(&registered.name));
    }

    fn watch_nodes(&self) {
        let members =
            || self.roster.members().into_iter().map(|it| (it.holder, it.is_draining)).collect::<Vec<_>>();
        let mut last_members = members();
        loop {
            let to_expiry =
                self.roster.next_expiry().map(|time| time.saturating_duration_since(Instant::now()));
            if !self.signals.sleep(to_expiry.unwrap_or(Duration::MAX).min(self.roster.heartbeat()), |_| false)
            {
                return;
            }
            // The lease's thread reports it if NATS is down.
            let _ = self.nats.wait(self.roster.observe());
            if std::mem::replace(&mut last_members, members()) != last_members {
                self.signals.set(|flags| flags.needs_sweep = true);
            }
        }
    }

    fn sweep_periodically(&self) {
        let mut next_sweep = Instant::now();
        loop {
            if std::mem::take(&mut self.signals.flags.lock().needs_sweep) {
                next_sweep = Instant::now();
            }
            if self.roster.lease.holds() {
                self.deeds.take_rechecks().iter().for_each(|state| self.reconcile(state));
                if next_sweep <= Instant::now() {
                    match self.sweep() {
                        Ok(()) => next_sweep = Instant::now() + SWEEP_INTERVAL,
                        Err(error) => log::info!("looking for states without a node: {error}"),
                    }
                    for bucket in [&self.deeds.bucket, &self.deeds.notes, &self.roster.bucket] {
                        self.nats.wait(bucket.drop_old_markers());
                    }
                }
            }
            if !self.signals.sleep(self.roster.heartbeat(), |flags| flags.needs_sweep) {
                return;
            }
        }
    }

    /// Stops or starts this node's taking states, and tells the others.
    pub fn set_draining(&self, is_draining: bool) -> Result<()> {
        self.roster.is_draining.store(is_draining || self.signals.is_leaving(), SeqCst);
        self.signals.set(|flags| flags.needs_sweep = true);
        self.nats.wait(self.roster.renew()).map(drop)
    }
}

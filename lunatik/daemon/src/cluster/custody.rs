//! Finds where a state is, and adopts the *orphans*, whose node has gone.
//!
//! Each name has an *heir*, chosen by hashing it with the nodes' names. So the survivors share a dead node's
//! states evenly without speaking to each other, and each reads only its own share of the deeds.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use lunatik_base::report::{StateActivity, StateInfo};
use lunatik_base::{Error, Result, threads};
use lunatik_state::{Occasion, State};
use lunatik_store::{Record, keys};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::Cluster;
use super::contents::Edits;
use super::deeds::VersionedDeed;
use super::gates::Pass;
use super::roster::{Entry, NodeId};
use crate::migration;

/// States that are taken in or handed over at once. Most of the time goes on waiting for NATS.
const CONCURRENCY: usize = 8;

/// Where a state is. It stays here, or absent, for as long as the pass is kept.
pub(crate) enum Place<'a> {
    Here(Pass<'a>),
    At(NodeId),
    Nowhere(Pass<'a>),
}

/// Does `work` for every item, on several threads, and returns the errors.
pub(super) fn for_each_parallel<T: Sync>(items: &[T], work: impl Fn(&T) -> Result<()> + Sync) -> Vec<Error> {
    let (next, errors) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let share = || {
        while let Some(item) = items.get(next.fetch_add(1, Relaxed)) {
            let error = work(item).err();
            errors.lock().extend(error);
        }
    };
    std::thread::scope(|scope| {
        // With fewer threads it only takes longer.
        (1..CONCURRENCY.min(items.len()))
            .for_each(|_| _ = threads::builder("lunatik-custody").spawn_scoped(scope, share));
        share();
    });
    errors.into_inner()
}

/// Rendezvous hashing. A node that is draining is chosen only if all are.
fn heir<'a>(members: &'a [Entry], state: &str) -> &'a NodeId {
    let score = |entry: &Entry| Sha256::new().chain_update(&entry.holder.node).chain_update(state).finalize();
    let chosen = members.iter().max_by_key(|entry| (!entry.is_draining, <[u8; 32]>::from(score(entry))));
    &chosen.expect("this node is a member").holder
}

impl Cluster {
    /// Finds a state. With `may_use_cache` the answer may be out of date. An orphan is taken in here if this node
    /// is its heir, or if the request `was_forwarded` by a node that thinks so.
    pub fn locate(&self, state: &str, may_use_cache: bool, was_forwarded: bool) -> Result<Place<'_>> {
        loop {
            self.check_lease()?;
            let pass = self.gates.pass(state)?;
            if self.registry.has(state) && !self.deeds.has_lost(state) {
                return Ok(Place::Here(pass));
            }
            let remembered = self.locations.get(state);
            if let Some(holder) = remembered.filter(|holder| may_use_cache && self.roster.lists(holder)) {
                return Ok(Place::At(holder));
            }
            let found = self.nats.wait(self.deeds.read(state))?;
            match found.map(|found| found.deed.holder) {
                _ if self.deeds.has_lost(state) => {}
                None => return Ok(Place::Nowhere(pass)),
                Some(holder) if self.is_me(&holder) => {}
                Some(holder) if !self.nats.wait(self.roster.has_ended(&holder))? => {
                    self.locations.insert(state.into(), holder.clone());
                    return Ok(Place::At(holder));
                }
                Some(_) => match heir(&self.roster.members(), state) {
                    heir if was_forwarded || self.is_me(heir) => {}
                    heir => return Ok(Place::At(heir.clone())),
                },
            }
            drop(pass);
            self.adopt(state)?;
        }
    }

    /// Whether a name that was free a moment ago has been taken by another node.
    pub fn is_taken_elsewhere(&self, state: &str) -> bool {
        self.nats.wait(self.deeds.read(state)).ok().flatten().is_some_and(|it| !self.is_me(&it.deed.holder))
    }

    /// Drops this node's copy of a state that another node now owns.
    pub(super) fn drop_local(&self, state: &str) {
        self.registry.get(state).into_iter().for_each(|state| self.abandon(&state));
        self.registry.forget_set_aside(|name| name == state);
        self.deeds.forget(state);
    }

    /// Drops the local copy of a state whose deed is lost, and claims the deed if no living node owns it.
    fn adopt(&self, state: &str) -> Result<()> {
        let gate = self.gates.shut(state)?;
        if self.deeds.has_lost(state) {
            self.drop_local(state);
        }
        let is_here = || {
            self.registry.has(state) && (self.registry.registered(state).is_none() || self.deeds.holds(state))
        };
        // A request in progress may be creating this state, whose new deed would look like an orphan's.
        if !is_here() && !gate.await_empty() {
            return Err(Error::Cluster(format!("another request for state {state:?} has yet to end")));
        } else if is_here() {
            return Ok(());
        }
        let (_term, registered) = (self.hold_term()?, self.registry.registered(state));
        if self.signals.is_leaving() {
            return Err(Error::Cluster(format!("node {} is stopping", self.node())));
        }
        self.deeds.forget(state);
        let orphan = match self.nats.wait(self.deeds.read(state))? {
            Some(found) if !self.is_orphan(&found)? => None,
            // It only reserved the name, for a registered state that has gone.
            Some(found) if found.deed.contents.is_empty() => {
                self.nats.wait(self.deeds.bucket.delete(state, found.revision))?;
                None
            }
            orphan => orphan,
        };
        if let Some(registered) = registered {
            return match self.reserve(state) {
                Err(Error::StateExists(_)) => self.registry.close(&registered.name),
                reserved => reserved,
            };
        }
        let Some(found) = orphan else { return Ok(()) };
        let fetched = self.nats.wait(found.deed.contents.fetch(&self.deeds.pieces))?;
        if self.nats.wait(self.deeds.claim(state, found))? {
            let recover = |records| self.recover(state, &records, Occasion::Restart, &|| Ok(()));
            match fetched.records().and_then(recover) {
                Ok(state) => migration::resume_departures(&state),
                Err(error) => self.registry.set_aside(state, &error),
            }
        }
        Ok(())
    }

    /// The caller knows that the state is not here.
    fn is_orphan(&self, found: &VersionedDeed) -> Result<bool> {
        Ok(self.is_me(&found.deed.holder) || self.nats.wait(self.roster.has_ended(&found.deed.holder))?)
    }

    /// Brings a state in, frozen. `finish` is the last thing that may fail.
    pub(super) fn recover(
        &self,
        state: &str,
        records: &Edits,
        occasion: Occasion,
        finish: &dyn Fn() -> Result<()>,
    ) -> Result<State> {
        let records = records.iter().filter_map(|(key, value)| Some(Record::checked(key, (*value)?)));
        let records: Vec<_> = records.collect();
        let parts = records.iter().filter_map(|it| Some((keys::parse(&it.key)?.1, it.value.as_deref())));
        let recovered = self.registry.recover_state(state, &parts.collect(), occasion, finish);
        recovered.inspect_err(|_| self.registry.store().clear_problems(state))
    }

    /// Takes in the orphans whose heir this node is.
    pub(super) fn sweep(&self) -> Result<()> {
        if self.signals.is_leaving() {
            return Ok(());
        }
        let (mut names, members) = (self.nats.wait(self.deeds.bucket.names())?, self.roster.members());
        names.retain(|state| self.is_me(heir(&members, state)) && !self.registry.has(state));
        let errors = for_each_parallel(&names, |state| match self.nats.wait(self.deeds.read(state)) {
            Ok(Some(found)) if self.is_orphan(&found)? => self.adopt(state),
            // Whoever asks for it is told what is wrong.
            Err(Error::Store { .. }) => Ok(()),
            read => read.map(drop),
        });
        errors.into_iter().next().map_or(Ok(()), Err)
    }

    pub(super) fn reserve(&self, state: &str) -> Result<()> {
        self.nats.wait(self.deeds.create(state, &Edits::new(), None))
    }

    /// Runs `adopt` now, or when NATS is back. That also frees the name of a registered state that has gone.
    pub fn reconcile(&self, state: &str) {
        self.adopt(state).unwrap_or_else(|_| self.deeds.recheck(state));
    }

    /// Describes the states that no node has listed, as their nodes are silent or they are between two.
    pub fn unlisted(&self, is_listed: impl Fn(&str) -> bool) -> Result<Vec<StateInfo>> {
        let (mut names, unlisted) = (self.nats.wait(self.deeds.bucket.names())?, Mutex::new(Vec::new()));
        names.retain(|state| !is_listed(state));
        // A state whose deed cannot be read is left out.
        for_each_parallel(&names, |state| {
            let describe = |found: VersionedDeed| StateInfo {
                number: 0,
                name: state.clone(),
                activity: found.deed.offered_to.map_or(StateActivity::Frozen, |_| StateActivity::Moving),
                scripts: 0,
                events: 0,
                faults: 0,
                dropped: 0,
                dedicated: false,
                pid: None,
                node: Some(found.deed.holder.node),
            };
            self.nats.wait(self.deeds.read(state)).map(|found| unlisted.lock().extend(found.map(describe)))
        });
        Ok(unlisted.into_inner())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn eight_items_are_worked_on_at_once_and_the_rest_wait() {
        let (eight, workers) = (Barrier::new(8), Mutex::new(HashSet::new()));
        let errors = for_each_parallel(&[(); 800], |()| {
            workers.lock().insert(std::thread::current().id());
            eight.wait();
            Err(Error::Abandoned)
        });
        assert_eq!((workers.lock().len(), errors.len()), (8, 800));
    }
}

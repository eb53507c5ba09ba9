//! Planned moves between nodes, which lose nothing.
//!
//! 1. The holder lets the requests in progress end, freezes the state, and writes a checkpoint.
//! 2. It offers the deed to the other node, and asks that to take it.
//! 3. That node brings the state in, and only then claims the deed.
//! 4. If the holder does not hear of success, it takes the offer back. Both writes are fenced by the same
//!    revision, so exactly one succeeds; the state then runs on where it was, or is dropped there.

use std::time::{Duration, Instant};

use lunatik_base::{Error, Result};
use lunatik_state::{Occasion, State};
use lunatik_wire::request::Take;

use super::Cluster;
use super::custody::for_each_parallel;
use super::deeds::WriteError;
use super::roster::NodeId;
use crate::migration;
use crate::recorder::Recorder;

/// How long a move waits for the state's messages to be delivered, which later ones could otherwise overtake.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// States may be made on a node until all have heard that it is draining, and a receiver may die.
const DRAIN_ROUNDS: usize = 3;

impl Cluster {
    /// Moves a state from here to `to`, or else to the least loaded node. Returns whether it was here.
    pub fn hand_over(&self, name: &str, to: Option<&NodeId>) -> Result<bool> {
        let gate = self.gates.shut(name)?;
        if let Some(registered) = self.registry.registered(name) {
            return Err(Error::Cluster(format!(
                "state {name:?} belongs to process {}, and cannot move",
                registered.pid
            )));
        } else if !self.registry.has(name) {
            return Ok(false);
        }
        let state = self.registry.get(name)?;
        let to = to.cloned().map_or_else(|| self.least_loaded(1 + state.info().scripts), Ok)?;
        if self.is_me(&to) {
            return Ok(true);
        }
        // A call that takes longer fails, and is not made again.
        gate.await_empty();
        match seal(&state, format!("is moving to node {}", to.node)) {
            Err(Error::Closed(_)) => return Ok(false),
            sealed => sealed?,
        }
        self.outbox.await_sent(Some(name), Instant::now() + DELIVERY_TIMEOUT);
        let taken = match self.nats.wait(self.deeds.offer(name, Some(to.clone()))) {
            Ok(()) => {
                let taken = self.call(&to).and_then(|call| call.request(Take { state: name.into() }));
                taken.inspect_err(|_| self.invalidate_loads())
            }
            Err(WriteError::Lost) => Ok(()),
            Err(WriteError::Failed(error)) => Err(error),
        };
        if let Err(reason) = taken
            && self.take_back(&state)
        {
            if let Ok(_locked) = state.enter() {
                Recorder::of(&state).inspect(|recorder| recorder.set_sealed(false));
                state.thaw();
            }
            let (here, there) = (self.node(), to.node);
            return Err(Error::Cluster(format!(
                "state {name:?} stays on {here}, as {there} did not take it: {reason}"
            )));
        }
        log::info!("state {name:?} has moved to node {}", to.node);
        self.drop_local(name);
        Ok(true)
    }

    /// Returns whether the state is still this node's. Until NATS can say, it stays frozen.
    fn take_back(&self, state: &State) -> bool {
        let started = Instant::now();
        // A node that is leaving has stored all there is, and need not know.
        while !(state.is_closed() || self.signals.is_leaving() && started.elapsed() > self.roster.lease_time)
        {
            match self.nats.wait(self.deeds.offer(state.name(), None)) {
                Err(WriteError::Failed(_)) => std::thread::sleep(RETRY_PAUSE),
                outcome => return outcome.is_ok(),
            }
        }
        false
    }

    /// Takes a state that has been offered to this node.
    pub fn take(&self, name: &str) -> Result<()> {
        self.check_lease()?;
        let (_gate, _term) = (self.gates.shut(name)?, self.hold_term()?);
        self.check_serving()?;
        let withdrawn = || Error::Cluster("the offer has been withdrawn".into());
        let found = self.nats.wait(self.deeds.read(name))?;
        let found = found.filter(|it| it.deed.offered_to == Some(self.roster.me())).ok_or_else(withdrawn)?;
        let fetched = self.nats.wait(found.deed.contents.fetch(&self.deeds.pieces))?;
        let claim =
            || self.nats.wait(self.deeds.claim(name, found.clone()))?.then_some(()).ok_or_else(withdrawn);
        migration::resume_departures(&self.recover(name, &fetched.records()?, Occasion::Handover, &claim)?);
        Ok(())
    }

    /// Moves every state to the other nodes. This one takes none until it is told to.
    pub fn drain(&self) -> Result<()> {
        self.set_draining(true)?;
        let mut errors = Vec::new();
        for _ in 0..DRAIN_ROUNDS {
            // Whatever was being taken in has now arrived.
            drop(self.term_lock.write());
            let mut states = self.registry.states();
            states.sort_by_cached_key(|state| std::cmp::Reverse(state.info().scripts));
            if states.is_empty() {
                return Ok(());
            }
            if let Err(error) = self.least_loaded(0) {
                errors = vec![error];
                break;
            }
            errors = for_each_parallel(&states, |state| self.hand_over(state.name(), None).map(drop));
        }
        match (self.registry.states().len(), errors.first()) {
            (left @ 1.., Some(error)) => {
                Err(Error::Cluster(format!("node {} still has {left} of its states: {error}", self.node())))
            }
            _ => Ok(()),
        }
    }
}

/// Stops a state and writes all of it, for another node to go on from.
fn seal(state: &State, absence: String) -> Result<()> {
    let locked = state.lock()?;
    state.freeze(absence);
    locked.context().persist().inspect_err(|_| state.thaw())?;
    Recorder::of(state).inspect(|recorder| recorder.set_sealed(true));
    Ok(())
}

//! Writes what has changed in a durable registry's states: at every interval, and when it shuts down.
//!
//! *Stagers* take the states from a queue. When one is held up, by a state's lock or by its `save` hook, more are
//! started, and the others are written without it. A state that is late is written as soon as it has been staged.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};
use lunatik_base::{Error, Result, threads};
use lunatik_state::State;
use parking_lot::Mutex;

use super::Registry;
use crate::recorder::Recorder;

/// A state that takes longer than this to stage is not waited for.
const STAGING_TIMEOUT: Duration = Duration::from_millis(20);
/// How long the states that have been staged wait for the rest of a long queue.
const ROUND_TIMEOUT: Duration = Duration::from_millis(500);
const MAX_STAGERS: usize = 256;

/// The thread that makes checkpoints. Dropping this waits for it to end.
pub(crate) struct Checkpointer {
    stop: Sender<()>,
    stopped: Receiver<()>,
}

/// The numbers of the states that are being staged, each of which holds a thread.
type Staging = Arc<Mutex<HashSet<u64>>>;

struct Round {
    registry: Arc<Registry>,
    queue: Mutex<VecDeque<State>>,
    staging: Staging,
    is_over: AtomicBool,
}

impl Checkpointer {
    pub fn start(registry: Arc<Registry>, interval: Duration) -> Result<Self> {
        let ((stop, stop_signal), (running, stopped)) = (bounded(1), unbounded());
        threads::spawn("lunatik-checkpoint", move || {
            let (_running, staging) = (running, Staging::default());
            while stop_signal.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                // What went wrong has been logged, and stays among the store's problems.
                let _ = registry.checkpoint_round(&staging);
            }
        })?;
        Ok(Self { stop, stopped })
    }
}

impl Drop for Checkpointer {
    fn drop(&mut self) {
        // Each of these fails only if the thread has ended.
        let _ = self.stop.send(());
        let _ = self.stopped.recv();
    }
}

impl Registry {
    pub fn checkpoint(&self) -> Result<()> {
        if self.store.is_none() {
            return Ok(());
        }
        let (outcome, late) = self.checkpoint_round(&Staging::default());
        late.iter().fold(outcome, Result::and)
    }

    /// Checkpoints the states that are not slow. The outcomes of the slow ones arrive later on the channel.
    fn checkpoint_round(&self, staging: &Staging) -> (Result<()>, Receiver<Result<()>>) {
        let (mut states, (sender, outcomes), mut outcome) = (self.states(), unbounded(), Ok(()));
        let time_matters = states.iter().any(|state| state.has_alarm());
        states.retain(|state| !staging.lock().contains(&state.number()));
        let (mut pending, mut flushed) = (states.len(), Instant::now());
        // Another thread could never take a lock that the caller holds.
        let own: Vec<_> = states.extract_if(.., |state| state.is_held()).collect();
        let (queue, staging) = (Mutex::new(states.into()), staging.clone());
        let round = Arc::new(Round { registry: self.handle(), queue, staging, is_over: false.into() });
        own.iter().for_each(|state| round.stage(state, &sender));

        Round::start_stagers(&round, &sender, 1);
        while pending > 0 {
            match outcomes.recv_timeout(STAGING_TIMEOUT) {
                Ok(staged) => (outcome, pending) = (outcome.and(staged), pending - 1),
                Err(_) if round.queue.lock().is_empty() => break,
                Err(_) => {
                    let stalled = round.staging.lock().len();
                    Round::start_stagers(&round, &sender, stalled.min(MAX_STAGERS.saturating_sub(stalled)));
                }
            }
            if flushed.elapsed() > ROUND_TIMEOUT {
                (outcome, flushed) = (outcome.and(self.store().flush(false)), Instant::now());
            }
        }
        round.is_over.store(true, SeqCst);
        (outcome.and(self.store().flush(time_matters)), outcomes)
    }
}

impl Round {
    fn start_stagers(round: &Arc<Self>, outcomes: &Sender<Result<()>>, count: usize) {
        let wanted = count.min(round.queue.lock().len());
        for _ in 0..wanted {
            let (theirs, sender) = (round.clone(), outcomes.clone());
            if threads::spawn("lunatik-stager", move || theirs.work(&sender)).is_err() {
                round.work(outcomes);
            }
        }
    }

    fn work(&self, outcomes: &Sender<Result<()>>) {
        std::iter::from_fn(|| self.queue.lock().pop_front()).for_each(|state| self.stage(&state, outcomes));
    }

    fn stage(&self, state: &State, outcomes: &Sender<Result<()>>) {
        let store = self.registry.store();
        let recorder = Recorder::of(state).expect("a durable registry's states have recorders");
        self.staging.lock().insert(state.number());
        let staged = state.enter().and_then(|locked| recorder.stage(locked.context()));
        let staged = staged.or_else(|error| if state.is_closed() { Ok(()) } else { Err(error) });
        let worded =
            |error: Error| store.error(format!("state {:?} has no new checkpoint: {error}", state.name()));
        let mut outcome = staged.map_err(worded);
        store.set_problem_of(&recorder.partition, state.name(), outcome.as_ref().err().map(Error::to_string));
        if self.is_over.load(SeqCst) && !state.is_closed() {
            outcome = outcome.and(store.flush(false));
        }
        self.staging.lock().remove(&state.number());
        // Nobody listens for a late state of a periodic checkpoint.
        let _ = outcomes.send(outcome);
    }
}

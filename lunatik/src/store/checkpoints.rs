//! Writes what has changed in a durable registry's states: at every interval, and when it shuts down.
//!
//! *Stagers* take the states from a queue. When one is held up, by a state's lock or by its `save` hook, more are
//! started, and the others are written without it. A state that is late is written as soon as it has been staged.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Store;
use crate::{Error, Registry, Result, State, host};

/// A state that takes longer than this to stage is not waited for.
const SLOW: Duration = Duration::from_millis(20);
/// How long the states that have been staged wait for the rest of a long queue.
const LONGEST_ROUND: Duration = Duration::from_millis(500);
const MOST_STAGERS: usize = 256;

/// The thread that makes checkpoints. Dropping this waits for it to end.
pub(crate) struct Checkpointer {
    stop: mpsc::SyncSender<()>,
    stopped: Mutex<Receiver<()>>,
}

/// The numbers of the states that are being staged, each of which holds a thread.
type Staging = Arc<Mutex<HashSet<u64>>>;

struct Round {
    registry: Registry,
    queue: Mutex<VecDeque<State>>,
    staging: Staging,
    is_over: AtomicBool,
}

impl Checkpointer {
    pub fn start(registry: Registry) -> Result<Self> {
        let ((stop, stop_signal), (running, stopped)) = (mpsc::sync_channel(1), mpsc::channel());
        let interval = registry.host().settings.checkpoint_interval;
        host::spawn("lunatik-checkpoint", move || {
            let (_running, staging) = (running, Staging::default());
            while stop_signal.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                // What went wrong has been logged, and stays among the store's problems.
                let _ = registry.checkpoint_prompt_states(&staging);
            }
        })?;
        Ok(Self { stop, stopped: Mutex::new(stopped) })
    }
}

impl Drop for Checkpointer {
    fn drop(&mut self) {
        // Each of these fails only if the thread has ended.
        let _ = self.stop.send(());
        let _ = self.stopped.get_mut().recv();
    }
}

impl Registry {
    /// Writes all that has changed in a [durable](Self::open) registry, as it does by itself at every
    /// [interval](crate::Settings::checkpoint_interval). One state's failure or slowness keeps back no other.
    pub fn checkpoint(&self) -> Result<()> {
        if self.host().store.is_none() {
            return Ok(());
        }
        let (outcome, late) = self.checkpoint_prompt_states(&Staging::default());
        late.iter().fold(outcome, Result::and)
    }

    /// Also gives where the outcomes of the slow states will come.
    fn checkpoint_prompt_states(&self, staging: &Staging) -> (Result<()>, Receiver<Result<()>>) {
        let (mut states, (sender, outcomes), mut outcome) = (self.states(), mpsc::channel(), Ok(()));
        let time_matters = states.iter().any(|state| state.booking().has_alarm());
        states.retain(|state| !staging.lock().contains(&state.number()));
        let (mut unheard, mut flushed) = (states.len(), Instant::now());
        // Another thread could never take a lock that the caller holds.
        let own: Vec<_> = states.extract_if(.., |state| state.is_held()).collect();
        let (queue, staging) = (Mutex::new(states.into()), staging.clone());
        let round = Arc::new(Round { registry: self.handle(), queue, staging, is_over: false.into() });
        own.iter().for_each(|state| round.stage(state, &sender));

        Round::hire(&round, &sender, 1);
        while unheard > 0 {
            match outcomes.recv_timeout(SLOW) {
                Ok(staged) => (outcome, unheard) = (outcome.and(staged), unheard - 1),
                Err(_) if round.queue.lock().is_empty() => break,
                Err(_) => {
                    let detained = round.staging.lock().len();
                    Round::hire(&round, &sender, detained.min(MOST_STAGERS.saturating_sub(detained)));
                }
            }
            if flushed.elapsed() > LONGEST_ROUND {
                (outcome, flushed) = (outcome.and(round.flush(false)), Instant::now());
            }
        }
        round.is_over.store(true, SeqCst);
        (outcome.and(round.flush(time_matters)), outcomes)
    }
}

impl Round {
    fn store(&self) -> &Store {
        self.registry.host().store.as_ref().expect("only a durable registry has checkpoints")
    }

    fn flush(&self, time_matters: bool) -> Result<()> {
        self.store().flush(self.registry.host(), time_matters)
    }

    fn hire(round: &Arc<Self>, outcomes: &Sender<Result<()>>, count: usize) {
        let wanted = count.min(round.queue.lock().len());
        for _ in 0..wanted {
            let (theirs, sender) = (round.clone(), outcomes.clone());
            if host::spawn("lunatik-stager", move || theirs.work(&sender)).is_err() {
                round.work(outcomes);
            }
        }
    }

    fn work(&self, outcomes: &Sender<Result<()>>) {
        std::iter::from_fn(|| self.queue.lock().pop_front()).for_each(|state| self.stage(&state, outcomes));
    }

    fn stage(&self, state: &State, outcomes: &Sender<Result<()>>) {
        let store = self.store();
        self.staging.lock().insert(state.number());
        let staged = state.enter().and_then(|locked| locked.held().stage(store));
        let staged = staged.or_else(|error| if state.is_closed() { Ok(()) } else { Err(error) });
        let worded =
            |error: Error| store.error(format!("state {:?} has no new checkpoint: {error}", state.name()));
        let mut outcome = staged.map_err(worded);
        store.set_problem_of(state, state.name(), outcome.as_ref().err().map(Error::to_string));
        if self.is_over.load(SeqCst) && !state.is_closed() {
            outcome = outcome.and(self.flush(false));
        }
        self.staging.lock().remove(&state.number());
        // Nobody listens for a late state of a periodic checkpoint.
        let _ = outcomes.send(outcome);
    }
}

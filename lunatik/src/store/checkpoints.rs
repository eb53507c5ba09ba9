//! Writes what has changed in a durable registry's states: at every interval, and when it shuts down.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use parking_lot::Mutex;

use super::Store;
use crate::{Error, Registry, Result, State, host};

/// A state whose lock takes longer than this to come is left until the others have been written.
const PATIENCE: Duration = Duration::from_millis(20);

/// The thread that makes checkpoints. Dropping this waits for it to end.
pub(crate) struct Checkpointer {
    stop: mpsc::SyncSender<()>,
    stopped: Mutex<mpsc::Receiver<()>>,
}

impl Checkpointer {
    pub fn start(registry: Registry) -> Result<Self> {
        let ((stop, stop_signal), (running, stopped)) = (mpsc::sync_channel(1), mpsc::channel());
        let interval = registry.host().settings.checkpoint_interval;
        host::spawn("lunatik-checkpoint", move || {
            let _running = running;
            while stop_signal.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                // What went wrong has been logged, and stays among the store's problems.
                let _ = registry.checkpoint();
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
    /// [interval](crate::Settings::checkpoint_interval). One state's failure does not keep back the others.
    pub fn checkpoint(&self) -> Result<()> {
        let Some(store) = &self.host().store else { return Ok(()) };
        let (states, mut slow, mut outcome) = (self.states(), Vec::new(), Ok(()));
        for state in &states {
            match state.try_enter_for(PATIENCE) {
                Some(locked) => outcome = outcome.and(note(store, state, locked.held().stage(store))),
                None => slow.push(state),
            }
        }
        let flush = |time_matters| store.flush(&self.host().clock, time_matters);
        outcome = outcome.and(flush(states.iter().any(|state| state.booking().has_alarm())));
        for state in slow {
            let staged = state.enter().and_then(|locked| locked.held().stage(store));
            outcome = outcome.and(note(store, state, staged)).and(flush(false));
        }
        outcome
    }
}

fn note(store: &Store, state: &State, staged: Result<()>) -> Result<()> {
    let staged = staged.or_else(|error| if state.is_closed() { Ok(()) } else { Err(error) });
    let worded =
        |error: Error| store.error(format!("state {:?} has no new checkpoint: {error}", state.name()));
    let staged = staged.map_err(worded);
    store.set_problem_of(state, state.name(), staged.as_ref().err().map(Error::to_string));
    staged
}

//! Taking a state's lock, and with it the host's own if one was lent.
//!
//! The lock is handed over in order of arrival, at most a turn after it is asked for, unless Lua is running.
//! It is re-entrant because Lua calls back in. No wait outlasts the state's being closed or stuck.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use parking_lot::ReentrantMutexGuard;

use super::{CLOSED, Guarded, Locked, OPEN, State};
use crate::{Error, Result};

/// How often a wait for the lock makes sure that the state is neither closed nor stuck.
pub(super) const LOCK_CHECK: Duration = Duration::from_millis(500);

impl State {
    /// Takes the state's lock. A thread must hold only one state's lock at a time.
    pub fn lock(&self) -> Result<Locked<'_>> {
        let guard = match self.0.guarded.try_lock() {
            Some(guard) => guard,
            None => {
                self.wait_for_lock().map_err(|error| if self.is_closed() { self.refusal() } else { error })?
            }
        };
        let locked = Locked::new(self.plain(), guard);
        if self.0.turn_owed.load(Relaxed) && locked.is_outermost() && self.is_open() {
            locked.turn();
        }
        if self.is_open() { Ok(locked) } else { Err(self.refusal()) }
    }

    /// Takes the lock even of a frozen state, and runs nothing.
    pub(crate) fn enter(&self) -> Result<Locked<'_>> {
        let locked =
            Locked::new(self.plain(), self.0.guarded.try_lock().map_or_else(|| self.wait_for_lock(), Ok)?);
        if self.is_closed() { Err(self.closed()) } else { Ok(locked) }
    }

    pub(crate) fn try_enter_for(&self, patience: Duration) -> Option<Locked<'_>> {
        self.0.waiting.fetch_add(1, Relaxed);
        let guard = self.0.guarded.try_lock_for(patience);
        self.stop_waiting(guard.is_some());
        Some(Locked::new(self.plain(), guard?)).filter(|_| !self.is_closed())
    }

    #[cold]
    fn refusal(&self) -> Error {
        let reason = match self.0.phase.load(SeqCst) {
            CLOSED => return self.0.host.ledger.moved(self.name()).unwrap_or_else(|| self.closed()),
            OPEN if self.0.host.lacks_lease() => "is held until its node can renew its lease".into(),
            _ => self.0.absence.lock().clone(),
        };
        Error::Away { name: self.name().into(), reason }
    }

    #[cold]
    fn wait_for_lock(&self) -> Result<ReentrantMutexGuard<'_, Guarded>> {
        self.0.waiting.fetch_add(1, Relaxed);
        let outcome = loop {
            if self.is_closed() {
                break Err(self.closed());
            } else if self.0.fence.is_stuck() {
                break Err(Error::Stuck(self.0.name.clone()));
            } else if let Some(guard) = self.0.guarded.try_lock_for(LOCK_CHECK) {
                break Ok(guard);
            }
        };
        self.stop_waiting(outcome.is_ok());
        outcome
    }

    /// Workers stay away while a caller waits, so one who leaves without the lock must call them back.
    fn stop_waiting(&self, has_lock: bool) {
        self.0.waiting.fetch_sub(1, Relaxed);
        if !has_lock {
            std::sync::atomic::fence(SeqCst); // Pairs with the one in `visit`.
            self.wake();
        }
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.0.waiting.load(Relaxed) > 0
    }

    /// Whether this thread holds the state's lock.
    pub fn is_held(&self) -> bool {
        self.0.guarded.is_owned_by_current_thread()
    }
}

impl Guarded {
    /// Counts one more guard. The first takes the host's lock.
    #[inline]
    pub(super) fn enter(&self) {
        if self.depth.replace(self.depth.get() + 1) == 0
            && let Some(lock) = &*self.host_lock.borrow()
        {
            lock.lock();
        }
    }

    #[inline]
    pub(super) fn leave(&self) {
        if self.depth.replace(self.depth.get() - 1) == 1
            && let Some(lock) = &*self.host_lock.borrow()
        {
            lock.unlock();
        }
    }
}

//! Taking a state's lock, and with it the host's own if one was lent.
//!
//! The lock is handed over in order of arrival, at most a turn after it is asked for, unless Lua is running.
//! It is re-entrant because Lua calls back in. No wait outlasts the state's being closed or stuck.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use lunatik_base::{Error, Result};
use lunatik_compiler::Declarations;
use parking_lot::ReentrantMutexGuard;

use super::Locked;
use crate::state::{CLOSED, Guarded, OPEN, State};

/// How often a wait for the lock makes sure that the state is neither closed nor stuck.
pub(super) const LOCK_CHECK: Duration = Duration::from_millis(500);

impl State {
    /// Takes the state's lock. A thread must hold only one state's lock at a time.
    #[inline]
    pub fn lock(&self) -> Result<Locked<'_>> {
        let guard = match self.0.guarded.try_lock() {
            Some(guard) => guard,
            None => {
                self.wait_for_lock().map_err(|error| if self.is_closed() { self.refusal() } else { error })?
            }
        };
        if guard.depth.get() > 0 && guard.core.try_borrow().is_err() {
            return Err(cannot_reenter());
        }
        let locked = Locked::new(self, guard);
        if self.0.turn_owed.load(Relaxed) && locked.context().guarded.depth.get() == 1 && self.is_open() {
            locked.turn();
        }
        if self.is_open() { Ok(locked) } else { Err(self.refusal()) }
    }

    /// As [`lock`](Self::lock), if the lock is free and nothing else must be done first.
    #[inline(always)]
    pub(super) fn lock_at_once(&self) -> Option<Locked<'_>> {
        // A thread that holds it may be inside a builtin.
        let guard = self.0.guarded.try_lock().filter(|guard| guard.depth.get() == 0)?;
        Some(Locked::new(self, guard)).filter(|_| !self.0.turn_owed.load(Relaxed) && self.is_open())
    }

    /// Takes the lock even of a frozen state, and runs nothing.
    pub fn enter(&self) -> Result<Locked<'_>> {
        let locked = Locked::new(self, self.0.guarded.try_lock().map_or_else(|| self.wait_for_lock(), Ok)?);
        if self.is_closed() { Err(self.closed()) } else { Ok(locked) }
    }

    pub fn try_enter_for(&self, timeout: Duration) -> Option<Locked<'_>> {
        self.0.waiting.fetch_add(1, Relaxed);
        let guard = self.0.guarded.try_lock_for(timeout);
        self.stop_waiting(guard.is_some());
        Some(Locked::new(self, guard?)).filter(|_| !self.is_closed())
    }

    #[cold]
    fn refusal(&self) -> Error {
        let reason = match self.0.phase.load(SeqCst) {
            CLOSED => return self.moved(self.name()).unwrap_or_else(|| self.closed()),
            OPEN if self.lacks_lease() => "is held until its node can renew its lease".into(),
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
            } else if self.deadline().is_stuck() {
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

    pub fn declarations(&self) -> Result<Arc<Declarations>> {
        Ok(self.lock()?.context().declarations())
    }

    pub fn is_wanted(&self) -> bool {
        self.0.waiting.load(Relaxed) > 0
    }

    pub fn is_held(&self) -> bool {
        self.0.guarded.is_owned_by_current_thread()
    }
}

#[cold]
fn cannot_reenter() -> Error {
    Error::Argument(
        "a builtin that runs in place cannot lock its state; use `Instance::send`, or link it as re-entrant"
            .into(),
    )
}

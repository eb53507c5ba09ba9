//! How a state ends: it loses its name at once, and is emptied by whoever next finds its lock free.

use std::sync::Weak;
use std::sync::atomic::Ordering::SeqCst;

use super::{Guarded, State};
use crate::store::Changes;
use crate::{Error, Result, host};

impl State {
    /// Closes the state and frees its name. This does not wait: the state is emptied at once if it is free,
    /// or else by whoever releases it.
    pub fn close(&self) {
        if let Err(error) = self.close_with(Changes::new()) {
            log::warn!("state {:?} is closed, but will be back after a restart: {error}", self.name());
            self.shut();
        }
    }

    /// Closes the state only once its records are gone, in one transaction with `changes`.
    pub(crate) fn close_with(&self, changes: Changes) -> Result<()> {
        self.0.host.store.as_ref().map_or(Ok(()), |store| store.erase(self, changes))?;
        self.shut();
        Ok(())
    }

    /// Closes the state, and leaves its records as they are.
    pub(crate) fn shut(&self) {
        self.0.host.store.iter().for_each(|store| store.discard(self));
        match self.0.table.as_ref().map(Weak::upgrade) {
            Some(Some(table)) => table.lock().remove(self),
            Some(None) => {}
            None => self.0.host.pool.stop(),
        }
        self.mark_closed();
        self.0.host.pool.forget(self);
        std::sync::atomic::fence(SeqCst); // Pairs with the one in `Locked::release`.
        self.empty_if_free();
    }

    /// Closes the state, and waits until no thread is in it and all that was [lent](crate::Lent) is out of use.
    /// It is refused to a thread that holds the state's lock.
    pub fn close_and_wait(&self) -> Result<()> {
        if self.is_held() {
            return Err(Error::Argument("a state cannot be closed by the thread that has it locked".into()));
        }
        self.close();
        self.empty(&self.0.guarded.lock());
        Ok(())
    }

    pub(super) fn empty_if_free(&self) {
        if let Some(guard) = self.0.guarded.try_lock().filter(|guard| guard.depth.get() == 0) {
            self.empty(&guard);
        }
    }

    fn empty(&self, guarded: &Guarded) {
        let host_lock = guarded.host_lock.take();
        host_lock.iter().for_each(|lock| lock.lock());
        guarded.core.borrow_mut().clear(|| self.closed());
        // Finalisers run now, and nothing can stop one that loops. Only what is lent must wait for them.
        if let Some(glue) = guarded.glue.take()
            && host_lock.is_none()
            && self.0.allocator.is_none()
            && let Err(error) = host::spawn("lunatik-close", move || drop(glue))
        {
            log::warn!("closing state {:?}: {error}", self.name());
        }
        host_lock.iter().for_each(|lock| lock.unlock());
    }
}

//! How a state ends: it loses its name at once, and is emptied by whoever next finds its lock free.

use std::sync::atomic::Ordering::SeqCst;

use lunatik_base::{Error, Result};

use super::State;
use super::context::Guarded;
use super::parts::Storage;

impl State {
    /// Closes the state and frees its name. This does not wait: the state is emptied at once if it is free,
    /// or else by whoever releases it.
    pub fn close(&self) {
        if let Some(Err(error)) = self.storage().map(Storage::erase) {
            log::warn!("state {:?} is closed, but will be back after a restart: {error}", self.name());
        }
        self.shut();
    }

    /// Closes the state, and leaves its records as they are.
    pub fn shut(&self) {
        if let Some(storage) = self.storage() {
            self.mark_closed();
            storage.discard();
        }
        self.directory().inspect(|directory| directory.remove(self));
        self.mark_closed();
        self.0.engine.states.lock().remove(&self.number());
        self.0.engine.pool.forget(self);
        std::sync::atomic::fence(SeqCst); // Pairs with the one in `Locked::release`.
        self.empty_if_free();
    }

    /// Closes the state, and waits until no thread is in it and all that was lent to it is out of use.
    /// It is refused to a thread that holds the state's lock.
    pub fn close_and_wait(&self) -> Result<()> {
        if self.is_held() {
            return Err(Error::Argument("a state cannot be closed by the thread that has it locked".into()));
        }
        self.close();
        self.empty(&self.0.guarded.lock());
        Ok(())
    }

    pub(crate) fn empty_if_free(&self) {
        if let Some(guard) = self.0.guarded.try_lock().filter(|guard| guard.depth.get() == 0) {
            self.empty(&guard);
        }
    }

    fn empty(&self, guarded: &Guarded) {
        let host_lock = guarded.host_lock.take();
        host_lock.iter().for_each(|lock| lock.lock());
        guarded.core.borrow_mut().clear(|| self.closed());
        guarded.world.get().inspect(|world| world.close());
        // A host's closure may hold the last handle to this state, so these go last, with nothing borrowed.
        let _closures = (guarded.linkage.take(), std::mem::take(&mut guarded.core.borrow_mut().listeners));
        if let Some(Err(error)) = guarded.glue.take().map(|glue| glue.close(host_lock.is_some())) {
            log::warn!("closing state {:?}: {error}", self.name());
        }
        host_lock.iter().for_each(|lock| lock.unlock());
    }
}

//! A state that has a host to itself, and lasts as long as the program keeps a handle.

use std::sync::Arc;

use super::State;
use crate::host::Host;
use crate::{Lent, Result, Settings};

/// Closes a standalone state when the last of the program's handles goes. The workers' own do not count.
pub(super) struct Keeper(State);

impl Drop for Keeper {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl State {
    /// A state that is in no registry. It has [`Settings::workers`] threads of its own, and is closed when
    /// its last handle is dropped.
    ///
    /// ```
    /// use lunatik::{Settings, State};
    ///
    /// let state = State::standalone(Settings { workers: 1, ..Settings::default() })?;
    /// assert_eq!(state.lock()?.run_string("return 6 * 7")?.as_deref(), Some("42"));
    /// state.close();
    /// assert!(state.lock().is_err());
    /// # Ok::<(), lunatik::Error>(())
    /// ```
    pub fn standalone(settings: Settings) -> Result<Self> {
        Self::standalone_with(settings, Lent::default())
    }

    /// A [standalone](Self::standalone) state that uses the program's own allocator, lock or output.
    pub fn standalone_with(settings: Settings, lent: Lent) -> Result<Self> {
        let state = Self::new(Host::start(settings, None)?, "standalone", 0, None, lent);
        Ok(Self(state.0.clone(), Some(Arc::new(Keeper(state)))))
    }

    /// This state, by a handle whose copies do not keep it open.
    #[inline]
    pub(super) fn plain(&self) -> &Self {
        self.1.as_ref().map_or(self, |keeper| &keeper.0)
    }
}

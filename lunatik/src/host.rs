//! What all the states of one registry share: settings, the clock, the budget, programs and workers.

use std::sync::Arc;

use crate::budget::Budget;
use crate::clock::Clock;
use crate::pool::Pool;
use crate::programs::Programs;
use crate::{Error, Result, Settings};

pub(crate) struct Host {
    pub settings: Settings,
    pub clock: Clock,
    pub budget: Arc<Budget>,
    pub programs: Programs,
    pub pool: Pool,
    pub exchange: crate::exchange::Exchange,
    pub store: Option<crate::store::Store>,
    pub ledger: crate::migration::Ledger,
    pub listener: lunatik_net::Listener,
    #[cfg(feature = "cluster")]
    pub cluster: parking_lot::RwLock<Option<Arc<crate::cluster::Cluster>>>,
    #[cfg(feature = "cluster")]
    pub lease: std::sync::OnceLock<Arc<crate::cluster::Lease>>,
}

impl Host {
    /// Whether it is a node of a cluster that may run nothing for now.
    #[inline]
    pub fn lacks_lease(&self) -> bool {
        #[cfg(feature = "cluster")]
        return self.lease.get().is_some_and(|lease| !lease.holds());
        #[cfg(not(feature = "cluster"))]
        false
    }

    /// The bytes that count against its budget.
    pub fn memory(&self) -> usize {
        self.programs.sweep();
        self.budget.used()
    }

    /// Refuses what has just been brought in, if the host now holds more than `most` bytes.
    pub fn check_room(&self, most: usize) -> Result<()> {
        match self.budget.used() > most && self.memory() > most {
            true => Err(Error::over_budget("the host", self.budget.host, "--budget")),
            false => Ok(()),
        }
    }

    /// Whether its states are being closed because it is ending, which leaves their records as they are.
    pub fn is_stopping(&self) -> bool {
        self.pool.is_stopped()
    }
}

/// A number that no other process will choose.
pub(crate) fn unique_number() -> u128 {
    let half = || u128::from(getrandom::u64().expect("the system has a source of randomness"));
    half() << 64 | half()
}

/// The stack of every thread that may run a state: room for native frames above Lua's deepest nesting.
const STACK_BYTES: usize = 8 << 20;

pub(crate) fn thread(name: &str) -> std::thread::Builder {
    std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES)
}

/// Starts a detached thread.
pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<std::thread::Thread> {
    thread(name).spawn(work).map(|handle| handle.thread().clone()).map_err(Error::Thread)
}

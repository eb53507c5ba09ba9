//! A limit on how many of something are in use, in total and under each name.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

pub(super) struct Quota {
    total: Semaphore,
    per_name: usize,
    names: Mutex<BTreeMap<String, Arc<Semaphore>>>,
}

/// One unit of a name's share and of the total. Dropping it gives both back.
pub(super) type Permit = (OwnedSemaphorePermit, SemaphorePermit<'static>);

impl Quota {
    pub const fn new(total: usize, per_name: usize) -> Self {
        Self { total: Semaphore::const_new(total), per_name, names: Mutex::new(BTreeMap::new()) }
    }

    pub fn try_acquire(&'static self, name: &str) -> Option<Permit> {
        Some((self.share(name).try_acquire_owned().ok()?, self.total.try_acquire().ok()?))
    }

    /// Waits for the name's share first, so that a name that is over its share holds none of the total.
    pub async fn acquire(&'static self, name: &str) -> Permit {
        let share = self.share(name).acquire_owned().await;
        share.ok().zip(self.total.acquire().await.ok()).expect("a quota's semaphores are never closed")
    }

    fn share(&self, name: &str) -> Arc<Semaphore> {
        let mut names = self.names.lock();
        names.retain(|_, share| Arc::strong_count(share) > 1);
        names.entry(name.into()).or_insert_with(|| Semaphore::new(self.per_name).into()).clone()
    }
}

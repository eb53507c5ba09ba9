//! A bound on how many of something are in use, in all and under each name.

use std::collections::BTreeMap;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

pub(super) struct Quota {
    most: usize,
    most_each: usize,
    /// The total, and its parts.
    used: Mutex<(usize, BTreeMap<String, usize>)>,
    freed: Condvar,
}

/// One unit, which is given back when this is dropped.
pub(super) struct Permit {
    quota: &'static Quota,
    name: String,
}

impl Quota {
    pub const fn new(most: usize, most_each: usize) -> Self {
        Self { most, most_each, used: Mutex::new((0, BTreeMap::new())), freed: Condvar::new() }
    }

    pub fn take_now(&'static self, name: &str) -> Option<Permit> {
        self.take_by(name, Instant::now())
    }

    pub fn take_by(&'static self, name: &str, deadline: Instant) -> Option<Permit> {
        let mut used = self.used.lock();
        while used.0 == self.most || used.1.get(name) == Some(&self.most_each) {
            if self.freed.wait_until(&mut used, deadline).timed_out() {
                return None;
            }
        }
        used.0 += 1;
        *used.1.entry(name.into()).or_default() += 1;
        Some(Permit { quota: self, name: name.into() })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let (total, parts) = &mut *self.quota.used.lock();
        *total -= 1;
        match parts.get_mut(&self.name) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(parts.remove(&self.name)),
        }
        self.quota.freed.notify_all();
    }
}

//! The quota that an object shares with all that it rezzes, and what it pays for in other places.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An object gets one when it first needs to share its quota. Only the number is stored.
#[derive(Clone)]
pub struct Account(Arc<Totals>);

#[derive(Default)]
struct Totals {
    number: u64,
    bytes: AtomicUsize,
    /// The second in which its repeating sensors last swept, and their work in it.
    sweep_second: AtomicU64,
    sweep_work: AtomicUsize,
}

impl Account {
    pub fn new(number: u64) -> Self {
        Self(Arc::new(Totals { number, ..Totals::default() }))
    }

    pub fn number(&self) -> u64 {
        self.0.number
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.0.bytes.load(Relaxed)
    }

    /// The world's lock orders all changes, so this needs no atomic addition.
    #[inline]
    pub(crate) fn replace_bytes(&self, old: usize, new: usize) {
        self.0.bytes.store(self.bytes() - old + new, Relaxed);
    }

    /// Adds to the work of its repeating sensors in that second, and gives the sum.
    pub fn add_sweep_work(&self, second: u64, work: usize) -> usize {
        if self.0.sweep_second.swap(second, Relaxed) != second {
            self.0.sweep_work.store(0, Relaxed);
        }
        self.0.sweep_work.fetch_add(work, Relaxed) + work
    }
}

impl Serialize for Account {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.number().serialize(out)
    }
}

impl<'de> Deserialize<'de> for Account {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        u64::deserialize(input).map(Self::new)
    }
}

/// Bytes that an account pays for in something that it does not hold, such as a gift. Dropping it refunds them.
#[derive(Serialize, Deserialize)]
#[serde(from = "(Account, u32)")]
pub struct Charge(Account, u32);

impl From<(Account, u32)> for Charge {
    fn from((account, bytes): (Account, u32)) -> Self {
        account.replace_bytes(0, bytes as usize);
        Self(account, bytes)
    }
}

impl Clone for Charge {
    fn clone(&self) -> Self {
        (self.0.clone(), self.1).into()
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.replace_bytes(self.1 as usize, 0);
    }
}

/// The accounts by number, so that those which are read from separate records become one again.
#[derive(Default)]
pub(crate) struct Accounts(FxHashMap<u64, Weak<Totals>>);

impl Accounts {
    pub fn get(&mut self, number: u64) -> Account {
        // Only before the map would grow, so that the sweep is amortised.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, totals| totals.strong_count() > 0);
        }
        let known = self.0.entry(number).or_default();
        let account = known.upgrade().map_or_else(|| Account::new(number), Account);
        *known = Arc::downgrade(&account.0);
        account
    }

    pub fn adopt(&mut self, charge: &mut Charge) {
        *charge = (self.get(charge.0.number()), charge.1).into();
    }
}

//! The timers that are set, and those that a file set as it loaded.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use mlua::Function;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::owner::{Callback, Owner};

/// Timers come in about the order in which they were saved, so a match is looked for among so many.
const LOOKAHEAD: usize = 256;

#[derive(Clone)]
pub(crate) struct Timer {
    pub callback: Callback,
    pub interval: Option<Duration>,
}

#[derive(Clone, Default)]
pub(crate) struct Timers {
    pub by_due: BTreeMap<(Duration, u64), Timer>,
    pub due: FxHashMap<u64, Duration>,
}

/// A timer that a file has set as it loaded. `T` is a text.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SavedTimer<T> {
    pub site: T,
    pub asked: Duration,
    pub repeats: bool,
    /// None if it is over. A repeating timer starts its interval afresh, so for that it is zero.
    pub left: Option<Duration>,
}

/// The timers that one file has set as it loaded.
#[derive(Clone, Default)]
pub(crate) struct InitialTimers {
    /// Each with its serial.
    pub set: Vec<(u64, Function, SavedTimer<String>)>,
    /// For a file that is about to run again: those that it set before.
    pub saved: VecDeque<SavedTimer<String>>,
    /// Whether the file may have been edited since, so that its lines have moved.
    pub is_edited: bool,
}

impl InitialTimers {
    /// Takes the saved timer that a new one stands for. Its seconds may be worked out anew each time.
    pub fn claim(&mut self, new: &SavedTimer<String>) -> Option<SavedTimer<String>> {
        let find = |by_site: bool, by_seconds: bool| {
            self.saved.iter().take(LOOKAHEAD).position(|old| {
                old.repeats == new.repeats
                    && (!by_site || old.site == new.site)
                    && (!by_seconds || old.asked == new.asked)
            })
        };
        let moved = || find(false, true).filter(|_| self.is_edited);
        self.saved.remove(find(true, true).or_else(moved).or_else(|| find(true, false))?)
    }
}

impl Timers {
    pub fn forget(&mut self, owner: Owner) {
        self.by_due
            .retain(|(_, serial), timer| timer.callback.owner != owner || self.due.remove(serial).is_none());
    }

    pub fn owners(&self) -> impl Iterator<Item = Owner> {
        self.by_due.values().map(|timer| timer.callback.owner)
    }

    pub fn next_due(&self) -> Option<Duration> {
        self.by_due.keys().next().map(|key| key.0)
    }

    pub fn insert(&mut self, serial: u64, due: Duration, timer: Timer) {
        self.due.insert(serial, due);
        self.by_due.insert((due, serial), timer);
    }

    pub fn cancel(&mut self, serial: u64) -> Option<Timer> {
        self.by_due.remove(&(self.due.remove(&serial)?, serial))
    }

    /// The next timer that is due and older than `newest`. Missed ticks are not made up.
    pub fn take_due(&mut self, now: Duration, newest: u64) -> Option<Callback> {
        let &(due, serial) =
            self.by_due.keys().next().filter(|(due, serial)| *due <= now && *serial < newest)?;
        let timer = self.cancel(serial)?;
        if let Some(interval) = timer.interval {
            let next = Some(due + interval).filter(|&next| next > now).unwrap_or(now + interval);
            self.insert(serial, next, timer.clone());
        }
        Some(timer.callback)
    }
}

//! Glue's timers, and how those that a file sets as it loads come through a restore.
//!
//! A restore runs the file again, which sets them again. Each is known by where its function is defined and by
//! the seconds that it asks for. It then gets the time that it had left, or stays over.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_void;
use std::time::Duration;

use mlua::{Function, ffi};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::Glue;
use super::native::Exports;
use super::owners::{Callback, Owner, next_serial};
use crate::state::Held;
use crate::{Error, Result};

const MOST_TIMERS: usize = 100_000;
const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);
const LONGEST_WAIT_SECONDS: f64 = 3.2e9;
/// Timers come in about the order in which they were saved, so a match is looked for among so many.
const LOOKAHEAD: usize = 256;

#[derive(Clone)]
struct Timer {
    callback: Callback,
    interval: Option<Duration>,
}

#[derive(Clone, Default)]
pub(super) struct Timers {
    by_due: BTreeMap<(Duration, u64), Timer>,
    due: FxHashMap<u64, Duration>,
}

/// A timer that a file has set as it loaded. `T` is a text.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Saved<T> {
    pub site: T,
    pub asked: Duration,
    pub repeats: bool,
    /// None if it is over. A repeating timer starts its interval afresh, so for that it is zero.
    pub left: Option<Duration>,
}

/// The timers that one file has set as it loaded.
#[derive(Clone, Default)]
pub(super) struct Initial {
    /// Each with its serial.
    set: Vec<(u64, Function, Saved<String>)>,
    /// For a file that is about to run again: those that it set before.
    pub saved: VecDeque<Saved<String>>,
    /// Whether the file may have been edited since, so that its lines have moved.
    pub is_edited: bool,
}

impl Initial {
    /// Takes the saved timer that a new one stands for. Its seconds may be worked out anew each time.
    fn claim(&mut self, new: &Saved<String>) -> Option<Saved<String>> {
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

    fn insert(&mut self, serial: u64, due: Duration, timer: Timer) {
        self.due.insert(serial, due);
        self.by_due.insert((due, serial), timer);
    }

    fn cancel(&mut self, serial: u64) -> Option<Timer> {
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

pub(super) fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("timer", timer)?;
    exports.add("cancel", |held, glue, serial| {
        let was_set = glue.supplied.borrow_mut().timers.cancel(serial).is_some();
        glue.set_alarm(held);
        Ok(was_set)
    })
}

fn timer(held: Held, glue: &Glue, (seconds, repeats, function): (f64, bool, Function)) -> Result<u64> {
    let asked = Duration::try_from_secs_f64(seconds.clamp(0.0, LONGEST_WAIT_SECONDS))
        .map_err(|_| Error::Argument("a timer's seconds must be a number".into()))?;
    let interval = repeats.then(|| asked.max(SHORTEST_INTERVAL));
    let (serial, timer) = (next_serial(), Timer { callback: glue.callback(function), interval });
    let too_many = || Error::Argument(format!("a state has at most {MOST_TIMERS} timers"));
    // The world keeps its own agenda.
    let loading = glue.loading.get().filter(|_| timer.callback.owner != Owner::WORLD);
    let loading = loading.map(|file| (file, site(&timer.callback.function)));
    {
        let (supplied, mut wait) = (&mut *glue.supplied.borrow_mut(), Some(asked));
        if supplied.timers.due.len() == MOST_TIMERS {
            return Err(too_many());
        } else if let Some((file, site)) = loading {
            if supplied.files.iter().map(|file| file.timers.set.len()).sum::<usize>() == MOST_TIMERS {
                return Err(too_many());
            }
            let initial = &mut supplied.files[file.index()].timers;
            let new = Saved { site, asked, repeats, left: None };
            wait = initial.claim(&new).map_or(wait, |old| old.left);
            initial.set.push((serial, timer.callback.function.clone(), new));
        }
        if let Some(wait) = wait {
            supplied.timers.insert(serial, held.state.host().clock.now() + interval.unwrap_or(wait), timer);
        }
    }
    glue.set_alarm(held);
    Ok(serial)
}

/// Where a function is defined. The file's folder is left out, as a mended file may come from another.
fn site(function: &Function) -> String {
    let info = function.info();
    let file = info.source.as_deref().and_then(|source| source.rsplit(['/', '@']).next());
    format!("{:.255}:{}", file.unwrap_or_default(), info.line_defined.unwrap_or_default())
}

impl Glue {
    /// Two functions that give the same do the same: they have one definition, and share their upvalues.
    fn closure(&self, function: &Function) -> (String, Vec<*mut c_void>) {
        let mut upvalues = Vec::new();
        // SAFETY: the function is the only value on the stack, and `lua_upvalueid` raises no error.
        let _ = unsafe {
            self.lua.exec_raw::<()>(function, |lua| {
                upvalues.extend((1..).map(|n| ffi::lua_upvalueid(lua, 1, n)).take_while(|id| !id.is_null()));
            })
        };
        (site(function), upvalues)
    }

    /// Each timer that a file has set as it loaded, with that file. One that is over has the time of a later
    /// timer with the same function, so a timer that sets itself goes on.
    pub(super) fn initial_timers(&self, now: Duration) -> Vec<(String, Saved<String>)> {
        let supplied = self.supplied.borrow();
        let timers = &supplied.timers;
        let serials = || supplied.files.iter().flat_map(|file| &file.timers.set).map(|(serial, ..)| *serial);
        let mut later = FxHashMap::<_, VecDeque<_>>::default();
        if serials().any(|serial| !timers.due.contains_key(&serial)) {
            let initial: FxHashSet<_> = serials().collect();
            for (&(due, serial), timer) in &timers.by_due {
                if timer.callback.owner != Owner::WORLD && !initial.contains(&serial) {
                    let kind = (timer.interval.is_some(), self.closure(&timer.callback.function));
                    later.entry(kind).or_default().push_back(due);
                }
            }
        }
        let mut rows = Vec::new();
        for file in &supplied.files {
            for (serial, function, saved) in &file.timers.set {
                let successor = || later.get_mut(&(saved.repeats, self.closure(function)))?.pop_front();
                let due = timers.due.get(serial).copied().or_else(successor);
                let left =
                    due.map(|due| if saved.repeats { Duration::ZERO } else { due.saturating_sub(now) });
                rows.push((file.name.clone(), Saved { left, ..saved.clone() }));
            }
            let unclaimed = file.timers.saved.iter().filter(|_| file.failure.is_some());
            rows.extend(unclaimed.map(|saved| (file.name.clone(), saved.clone())));
        }
        rows
    }
}

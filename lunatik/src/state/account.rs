//! Counts the real memory of a state and of its objects, and holds them and the host to their budgets.
//!
//! A script is weighed after each step and each post. Past its object's budget it faults itself. Past the
//! state's or the host's, the greediest object does, in whichever state that is. A fault frees the script's data.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use lunatik_engine::{FaultKind, Status};
use rustc_hash::FxHashMap;

use super::families::Families;
use super::scripts::Entry;
use super::{Core, Held, ScriptId, State};
use crate::budget::{Budget, load_line, with_reserve};
use crate::{Error, Result};

/// What a script takes beside its footprint: its entry, its name, and its places in the tables and lanes.
const ENTRY_BYTES: usize = size_of::<Entry>() + 128;
/// A script is charged up to this much more than it holds, so that most posts and steps change no count.
const SLACK_BYTES: usize = 512;
/// The host hears of a state's total when that has changed by so much.
const REPORT_BYTES: usize = 16 << 10;
/// An object with less to free is never taken for the greediest.
const LEAST_GREED_BYTES: usize = 16 << 10;
/// Once a search for the greediest has been made, objects fault until there is this much room.
const RELIEF_BYTES: usize = 256 << 10;

pub(super) struct Account {
    budget: Arc<Budget>,
    scripts: usize,
    lua: usize,
    /// The total that the host has heard of.
    reported: usize,
    /// No object of the state has more to free than this.
    greediest: Arc<AtomicUsize>,
}

impl Account {
    pub fn new(budget: Arc<Budget>, greediest: Arc<AtomicUsize>) -> Self {
        Self { budget, scripts: 0, lua: 0, reported: 0, greediest }
    }

    fn total(&self) -> usize {
        self.scripts + self.lua
    }

    fn report(&mut self) {
        let total = self.total();
        if total.abs_diff(self.reported) >= REPORT_BYTES {
            self.budget.update(std::mem::replace(&mut self.reported, total), total);
        }
    }

    /// How much must be freed for the state and the host to be within their budgets.
    fn excess(&self) -> usize {
        let of_host = self.budget.used().saturating_sub(self.budget.host);
        self.total().saturating_sub(self.budget.state).max(of_host)
    }

    /// Whether the state or the host is so far past its budget that nothing may grow.
    fn has_no_reserve(&self) -> bool {
        self.budget.reserve() == 0 || self.total() > with_reserve(self.budget.state)
    }

    pub fn clear(&mut self) {
        (self.scripts, self.lua) = (0, 0);
        self.budget.update(std::mem::take(&mut self.reported), 0);
    }

    /// Charges a script, its family and the state for what the script now holds. Returns whether that has grown.
    #[inline(never)]
    pub fn weigh(&mut self, entry: &mut Entry, families: &mut Families) -> bool {
        let old = std::mem::replace(&mut entry.charged, entry.script.footprint() + SLACK_BYTES / 8);
        let holds_more = entry.script.is_busy() || entry.script.has_heavy_queue();
        entry.weighed_data = if holds_more { usize::MAX } else { entry.script.data_bytes() };
        self.scripts = self.scripts - old + entry.charged;
        let object = entry.place.family.map_or(entry.charged, |family| {
            families[family].bytes = families[family].bytes - old + entry.charged;
            families[family].bytes
        });
        if object > self.greediest.load(Relaxed) {
            self.greediest.store(object, Relaxed);
        }
        self.report();
        entry.charged > old
    }

    pub fn open(&mut self, entry: &mut Entry, families: &mut Families) {
        self.scripts += ENTRY_BYTES;
        self.weigh(entry, families);
    }

    pub fn close(&mut self, entry: &Entry) {
        self.scripts -= entry.bytes();
        self.report();
    }

    #[inline(always)]
    fn is_past(&self, entry: &Entry, families: &Families, line: impl Fn(usize) -> usize) -> Option<usize> {
        let family = &families[entry.place.family?];
        Some(self.budget.object(family.largest_limit)).filter(|&budget| family.bytes > line(budget))
    }

    /// Whether a script must be given no event. One that already has an event waiting is refused sooner, or
    /// other scripts could make it fault by filling its queue.
    #[inline(always)]
    pub fn is_crowded(&self, entry: &Entry, families: &Families) -> bool {
        match entry.script.queue_len() {
            0 => self.is_past(entry, families, with_reserve).is_some(),
            _ => self.is_past(entry, families, load_line).is_some() || self.has_no_reserve(),
        }
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.clear();
    }
}

impl Entry {
    /// Whether what it holds has strayed from what it is charged.
    #[inline(always)]
    pub(super) fn needs_weighing(&self) -> bool {
        self.charged.wrapping_sub(self.script.footprint()) > SLACK_BYTES
    }

    /// The same, faster, for a script that has ended a handler and has nothing more to do.
    #[inline(always)]
    pub(super) fn needs_weighing_at_rest(&self) -> bool {
        self.script.data_bytes() != self.weighed_data && self.needs_weighing()
    }

    pub(super) fn bytes(&self) -> usize {
        ENTRY_BYTES + self.charged
    }
}

impl State {
    /// The state whose greediest object may be the greediest of the host, if that is another.
    fn greedier_rival(&self) -> Option<State> {
        let claim = |state: &State| state.0.greediest.load(Relaxed);
        let states = self.registry()?.states().into_iter();
        let rivals = states.filter(|it| it.is_open() && !it.fence().is_stuck());
        rivals.max_by_key(claim).filter(|rival| claim(rival) > claim(self))
    }
}

impl Core {
    /// Refuses a script that has just been added, unless its object has room for it.
    pub(super) fn check_object_room(&self, id: ScriptId) -> Result<()> {
        let past = self.account.is_past(self.scripts.peek(id)?, &self.schedule.families, load_line);
        past.map_or(Ok(()), |bytes| Err(Error::over_budget("the object", bytes, "--object-budget")))
    }

    fn fail_for_memory(&mut self, id: ScriptId, reason: &str) {
        let Some(entry) = self.scripts.lookup(id) else { return };
        entry.script.fail(FaultKind::Host(format!("out of memory: {reason}")));
        entry.script.release();
        entry.token = None;
        self.account.weigh(entry, &mut self.schedule.families);
    }

    /// The objects that have much to free, the greediest last, each with those bytes and its scripts.
    fn greedy_objects(&mut self) -> Vec<(usize, Vec<ScriptId>)> {
        let (mut objects, mut families) = (Vec::new(), FxHashMap::<_, (usize, Vec<_>)>::default());
        let can_fault = |entry: &Entry| !entry.in_builtin && entry.script.fault().is_none();
        for (id, entry) in self.scripts.iter_mut().filter(|(_, entry)| can_fault(entry)) {
            match entry.place.family {
                _ if self.departures.iter().any(|(leaving, _)| *leaving == Some(id)) => {}
                Some(family) => {
                    let (bytes, members) = families.entry(family).or_default();
                    *bytes += entry.charged;
                    members.push(id);
                }
                None if entry.charged >= LEAST_GREED_BYTES => objects.push((entry.charged, vec![id])),
                None => {}
            }
        }
        objects.extend(families.into_values().filter(|(bytes, _)| *bytes >= LEAST_GREED_BYTES));
        objects.sort_unstable();
        objects
    }
}

impl Held<'_> {
    /// Refuses what is being loaded if the state or the host is past `line(budget)`.
    pub(super) fn check_room(self, line: fn(usize) -> usize) -> Result<()> {
        self.weigh_lua();
        let (host, total) = (self.state.host(), self.core().account.total());
        if total > line(host.budget.state) {
            return Err(Error::over_budget("the state", host.budget.state, "--state-budget"));
        }
        host.check_room(line(host.budget.host))
    }

    /// Counts the state's Lua, which may not grow once the host has no reserve.
    pub(super) fn weigh_lua(self) {
        let Some(glue) = self.existing_glue() else { return };
        let account = &mut self.core().account;
        account.lua = glue.bytes();
        account.report();
        glue.allow_growth(self, account.budget.reserve());
    }

    /// Weighs a script whose step has ended with `status`, and gives the status that it has after that.
    #[inline(never)]
    pub(super) fn weigh_step(self, id: ScriptId, status: Status) -> Status {
        let mut core = self.core();
        let Core { scripts, schedule, account, .. } = &mut *core;
        let Some(entry) = scripts.lookup(id) else { return status };
        if !account.weigh(entry, &mut schedule.families) || entry.script.fault().is_some() {
            return status;
        } else if let Some(bytes) = account.is_past(entry, &schedule.families, |budget| budget) {
            core.fail_for_memory(id, &Error::over_budget("its object", bytes, "--object-budget").to_string());
            return Status::Faulted;
        } else if account.excess() == 0 {
            return status;
        }
        drop(core);
        self.shed(Some(id));
        let core = &mut *self.core();
        match core.scripts.peek(id).map(|entry| entry.script.fault().is_some()) {
            Ok(false) if core.account.has_no_reserve() => {
                core.fail_for_memory(id, "the state or the host has none left")
            }
            Ok(true) => {}
            _ => return status,
        }
        Status::Faulted
    }

    /// Faults the greediest objects while the state or the host is past its budget, or has a greedier state do so.
    /// The step of the script that is `stepping` has yet to be concluded.
    #[cold]
    pub(super) fn shed(self, stepping: Option<ScriptId>) {
        let (host, greediest) = (self.state.host(), &self.state.0.greediest);
        host.programs.sweep();
        let (mut objects, mut relief) = (None, 0);
        while self.core().account.excess() + relief > 0 {
            let is_own = self.core().account.total() > host.budget.state;
            if !is_own && let Some(rival) = self.state.greedier_rival() {
                return rival.announce_mail();
            } else if greediest.load(Relaxed) < LEAST_GREED_BYTES {
                return;
            }
            let mut core = self.core();
            let Some(objects) = &mut objects else {
                let found = objects.insert(core.greedy_objects());
                greediest.store(found.last().map_or(0, |(bytes, _)| *bytes), Relaxed);
                relief = RELIEF_BYTES;
                continue;
            };
            let Some((bytes, members)) = objects.pop() else { return };
            let reason = match is_own {
                true => Error::over_budget("the state", host.budget.state, "--state-budget"),
                false => Error::over_budget("the host", host.budget.host, "--budget"),
            };
            let reason = format!("{reason}, and this object is the greediest");
            for id in members {
                core.fail_for_memory(id, &reason);
                if Some(id) != stepping {
                    core.conclude(id, Status::Faulted);
                }
            }
            greediest.store(objects.last().map_or(0, |(bytes, _)| *bytes), Relaxed);
            relief = relief.saturating_sub(bytes);
        }
    }
}

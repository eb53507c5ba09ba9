//! Holds objects, states and the host to their budgets of real memory.
//!
//! A script is weighed after each step and each post. Past its object's budget it faults itself. Past the
//! state's or the host's, the greediest object does, in whichever state that is. A fault frees the script's data.

use std::sync::atomic::Ordering::Relaxed;

use lunatik_base::{Error, Result};
use lunatik_engine::{FaultKind, Status};
use rustc_hash::FxHashMap;

use crate::budget::load_line;
use crate::script_id::ScriptId;
use crate::scripts::Entry;
use crate::state::{Context, Core, State};

/// The state whose greediest object may be the greediest of the engine, if that is another.
fn greedier_rival(state: &State) -> Option<State> {
    let claim = |state: &State| state.0.greediest.load(Relaxed);
    let rivals = state.engine().states().into_iter().filter(|it| it.is_open() && !it.deadline().is_stuck());
    rivals.max_by_key(claim).filter(|rival| claim(rival) > claim(state))
}

/// An object with less to free is never taken for the greediest.
const LEAST_GREED_BYTES: usize = 16 << 10;

/// Once a search for the greediest has been made, objects fault until there is this much room.
const RELIEF_BYTES: usize = 256 << 10;

/// Refuses a script that has just been added, unless its object has room for it.
pub(crate) fn check_object_budget(core: &Core, id: ScriptId) -> Result<()> {
    let past = core.account.is_past(core.scripts.peek(id)?, &core.schedule.families, load_line);
    past.map_or(Ok(()), |bytes| Err(Error::over_budget("the object", bytes, "--object-budget")))
}

fn fail_for_memory(core: &mut Core, id: ScriptId, reason: &str) {
    let Some(entry) = core.scripts.lookup(id) else { return };
    entry.script.fail(FaultKind::Host(format!("out of memory: {reason}")));
    entry.script.release();
    entry.waits.set_token(None);
    core.account.weigh(entry, &mut core.schedule.families);
}

/// The objects that have much to free, the greediest last, each with those bytes and its scripts.
fn greedy_objects(core: &mut Core) -> Vec<(usize, Vec<ScriptId>)> {
    let (mut objects, mut families) = (Vec::new(), FxHashMap::<_, (usize, Vec<_>)>::default());
    let can_fault = |entry: &Entry| !entry.in_builtin && entry.script.fault().is_none();
    for (id, entry) in core.scripts.iter_mut().filter(|(_, entry)| can_fault(entry)) {
        match entry.place.family {
            _ if core.departures.iter().any(|(leaving, _)| *leaving == Some(id)) => {}
            Some(family) => {
                let (bytes, members) = families.entry(family).or_default();
                *bytes += entry.charged();
                members.push(id);
            }
            None if entry.charged() >= LEAST_GREED_BYTES => objects.push((entry.charged(), vec![id])),
            None => {}
        }
    }
    objects.extend(families.into_values().filter(|(bytes, _)| *bytes >= LEAST_GREED_BYTES));
    objects.sort_unstable();
    objects
}

/// Refuses what is being loaded if the state or the host is past `line(budget)`.
pub(crate) fn check_budget(cx: Context, line: fn(usize) -> usize) -> Result<()> {
    weigh_glue_and_world(cx);
    let (engine, total) = (cx.state.engine(), cx.core().account.total());
    if total > line(engine.budget.state) {
        return Err(Error::over_budget("the state", engine.budget.state, "--state-budget"));
    }
    engine.check_budget(line(engine.budget.host))
}

/// Counts the state's world and its glue. The glue may not grow once the host has no reserve.
pub(crate) fn weigh_glue_and_world(cx: Context) {
    if let Some(world) = cx.existing_world() {
        let account = &mut cx.core().account;
        account.world = world.bytes();
        account.report();
    }
    let Some(glue) = cx.existing_glue() else { return };
    let account = &mut cx.core().account;
    account.glue = glue.bytes();
    account.report();
    glue.allow_growth(cx, account.budget.reserve());
}

/// Weighs a script whose step has ended with `status`, and gives the status that it has after that.
#[inline(never)]
pub(crate) fn weigh_step(cx: Context, id: ScriptId, status: Status) -> Status {
    let mut core = cx.core();
    let Core { scripts, schedule, account, .. } = &mut *core;
    let Some(entry) = scripts.lookup(id) else { return status };
    if !account.weigh(entry, &mut schedule.families) || entry.script.fault().is_some() {
        return status;
    } else if let Some(bytes) = account.is_past(entry, &schedule.families, |budget| budget) {
        let reason = Error::over_budget("its object", bytes, "--object-budget");
        fail_for_memory(&mut core, id, &reason.to_string());
        return Status::Faulted;
    } else if account.excess() == 0 {
        return status;
    }
    drop(core);
    reclaim(cx, Some(id));
    let core = &mut *cx.core();
    match core.scripts.peek(id).map(|entry| entry.script.fault().is_some()) {
        Ok(false) if core.account.has_no_reserve() => {
            fail_for_memory(core, id, "the state or the host has none left")
        }
        Ok(true) => {}
        _ => return status,
    }
    Status::Faulted
}

/// Faults the greediest objects while the state or the host is past its budget, or has a greedier state do so.
/// The step of the script that is `stepping` has yet to be concluded.
#[cold]
pub(crate) fn reclaim(cx: Context, stepping: Option<ScriptId>) {
    let (engine, greediest) = (cx.state.engine(), &cx.state.0.greediest);
    engine.programs.sweep();
    let (mut objects, mut relief) = (None, 0);
    while cx.core().account.excess() + relief > 0 {
        let is_own = cx.core().account.total() > engine.budget.state;
        if !is_own && let Some(rival) = greedier_rival(cx.state) {
            return rival.announce_mail();
        } else if greediest.load(Relaxed) < LEAST_GREED_BYTES {
            return;
        }
        let mut core = cx.core();
        let Some(objects) = &mut objects else {
            let found = objects.insert(greedy_objects(&mut core));
            greediest.store(found.last().map_or(0, |(bytes, _)| *bytes), Relaxed);
            relief = RELIEF_BYTES;
            continue;
        };
        let Some((bytes, members)) = objects.pop() else { return };
        let reason = match is_own {
            true => Error::over_budget("the state", engine.budget.state, "--state-budget"),
            false => Error::over_budget("the host", engine.budget.host, "--budget"),
        };
        let reason = format!("{reason}, and this object is the greediest");
        for id in members {
            fail_for_memory(&mut core, id, &reason);
            if Some(id) != stepping {
                core.conclude(id, Status::Faulted);
            }
        }
        greediest.store(objects.last().map_or(0, |(bytes, _)| *bytes), Relaxed);
        relief = relief.saturating_sub(bytes);
    }
}

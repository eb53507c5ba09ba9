//! Runs scripts: a *step* is one event or one slice of one script, a *turn* is steps worth one slice.
//!
//! This is the driver that answers the engine's suspensions. An event that calls no host builtin costs
//! no clock read, system call or hashing here; alarms are looked at once a turn.

mod builtins;
mod chat;
mod host;
mod stopwatch;
mod upkeep;
mod watched;

use std::time::Duration;

use lunatik_engine::{Fuel, Machine, Script, Status};

use self::host::ScriptHost;
pub(crate) use self::upkeep::judge_faults;
use crate::output::Outputs;
use crate::schedule::{Lane, Need};
use crate::script_id::ScriptId;
use crate::scripts::Entry;
use crate::state::{Context, Core};
use crate::{lifecycle, memory};

/// What a step costs beyond its instructions, so that a turn of empty handlers ends too.
pub(crate) const STEP_FUEL: i32 = Fuel::SLICE.0 / 2048 + 1;

/// A script with a higher limit could take the host's reserve in one step, before it is weighed.
const LARGE_SCRIPT_BYTES: u32 = 1 << 20;

/// What a step has cost that began with a whole slice.
#[inline(always)]
pub(crate) fn step_cost(left: Fuel) -> i32 {
    Fuel::SLICE.0 - left.0.clamp(0, Fuel::SLICE.0) + STEP_FUEL
}

/// Runs a script until it stops, beginning the first call in line if it is between handlers.
#[inline(always)]
fn run_entry(
    cx: Context,
    (id, entry): (ScriptId, &mut Entry),
    output: &mut Outputs,
    machine: &mut Machine,
    fuel: &mut Fuel,
) -> Status {
    if entry.is_stopped {
        return Status::Idle;
    } else if entry.waits.has_calls() {
        entry.admit_call();
    }
    resume_by(
        cx,
        (id, entry),
        output,
        #[inline(always)]
        |script, host| script.resume(machine, host, fuel),
    )
}

/// Has `resume` run a script, within the engine's reserve of memory.
#[inline(always)]
pub(crate) fn resume_by<T>(
    cx: Context,
    (id, entry): (ScriptId, &mut Entry),
    output: &mut Outputs,
    resume: impl FnOnce(&mut Script, &mut ScriptHost) -> T,
) -> T {
    let engine = cx.state.engine();
    if entry.script.memory_ceiling() > LARGE_SCRIPT_BYTES {
        entry.script.cap_growth(Some(engine.budget.reserve()));
    }
    let status = {
        let (script, mut host) = ScriptHost::of(cx, id, entry, output);
        resume(script, &mut host)
    };
    if entry.script.program().take_compile_request() {
        engine.programs.compile(entry.script.program());
    }
    status
}

fn ring_alarms(core: &mut Core, now: Duration) {
    while let Some((_, id)) = core.schedule.first_alarm().filter(|&(time, _)| time <= now) {
        let place = &mut core.scripts.lookup(id).expect("unloading a script clears its alarm").place;
        core.schedule.set_alarm(id, place, None);
        core.schedule.enqueue(id, place, Lane::Fresh);
    }
}

/// Runs a script until it stops, for a builtin or any other reason.
#[inline(always)]
fn run_script(cx: Context, core: &mut Core, id: ScriptId, fuel: &mut Fuel) -> Status {
    // Lua may have replaced the very script whose builtin it was answering.
    let Some(entry) = core.scripts.lookup(id) else { return Status::Idle };
    run_entry(cx, (id, entry), &mut core.output, &mut core.machine, fuel)
}

#[inline(never)]
fn note_debt(core: &mut Core, id: ScriptId, fuel: Fuel) {
    if let Some(entry) = core.scripts.lookup(id) {
        core.schedule.enqueue_debtor(id, &mut entry.place, fuel.0.unsigned_abs());
    }
}

/// Returns whether any script is still ready.
pub(crate) fn turn(cx: Context) -> bool {
    let (engine, mut core) = (cx.state.engine(), cx.core());
    if core.schedule.has_alarms() || core.needs_watching() || cx.state.has_mail() {
        drop(core);
        upkeep::run_due_work(cx);
        if cx.core().schedule.has_shares() {
            return upkeep::shared_turn(cx);
        } else if cx.core().is_watched {
            return watched::watched_turn(cx);
        }
        core = cx.core();
    }
    let mut budget = Fuel::SLICE.0;
    while budget > 0 {
        let Core { scripts, schedule, output, machine, events, .. } = &mut *core;
        let Some((id, lane)) = schedule.next() else { return schedule.has_shares() };
        let Some(entry) = scripts.lookup(id) else { continue };
        if !schedule.admit(id, &mut entry.place, lane) {
            continue;
        }
        let (mut fuel, family) = (Fuel::SLICE, entry.place.family);
        let status = run_entry(cx, (id, entry), output, machine, &mut fuel);
        let is_over = status == Status::Done && !entry.waits.has_calls() && entry.script.is_idle();
        if is_over && fuel.0 >= 0 && !entry.needs_weighing_at_rest() {
            *events += 1;
            schedule.set_alarm(id, &mut entry.place, entry.script.wake_at());
            if cx.has_effects() {
                drop(core);
                cx.deliver_effects(None);
                core = cx.core();
            }
        } else {
            drop(core);
            finish_longer_step(cx, id, status, &mut fuel);
            core = cx.core();
        }
        let spent = step_cost(fuel);
        core.schedule.charge(lane, family, spent, fuel);
        budget -= spent;
    }
    engine.clock.note_work(Fuel::SLICE.0);
    core.schedule.need() == Need::Now
}

/// Runs a script for a slice, out of turn.
#[inline(always)]
pub(crate) fn step(cx: Context, id: ScriptId, fuel: &mut Fuel) -> Status {
    if !cx.core().needs_watching() {
        step_with(cx, id, fuel)
    } else if cx.core().schedule.has_shares() {
        upkeep::timed_step(cx, id, fuel)
    } else {
        watched::watched_step(cx, id, fuel)
    }
}

#[inline(always)]
fn step_with(cx: Context, id: ScriptId, fuel: &mut Fuel) -> Status {
    let status = run_script(cx, &mut cx.core(), id, fuel);
    finish_step(cx, id, status, fuel)
}

/// Kept out of the loop of a turn, which stays small for short events.
#[inline(never)]
fn finish_longer_step(cx: Context, id: ScriptId, status: Status, fuel: &mut Fuel) {
    if finish_step(cx, id, status, fuel) == Status::Faulted {
        upkeep::judge_faults(cx);
    }
}

#[inline(always)]
pub(crate) fn finish_step(cx: Context, id: ScriptId, mut status: Status, fuel: &mut Fuel) -> Status {
    if builtins::needs_answer(cx, status) {
        status = builtins::answer_builtins(cx, id, status, fuel);
    }
    if cx.has_effects() {
        builtins::deliver_effects(cx, id);
    }
    let mut core = cx.core();
    let mut needs_weighing = false;
    if let Some(entry) = core.scripts.lookup(id) {
        if entry.waits.has_calls() {
            entry.charge_call(status, *fuel);
        }
        needs_weighing = entry.needs_weighing();
    }
    if needs_weighing {
        drop(core);
        status = memory::weigh_step(cx, id, status);
        core = cx.core();
    }
    if fuel.0 < 0 {
        note_debt(&mut core, id, *fuel);
    }
    core.conclude(id, status);
    if core.subscriptions.transitions {
        drop(core);
        lifecycle::announce_transition(cx, id);
    }
    status
}

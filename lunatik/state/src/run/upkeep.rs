//! The parts of a turn that only some states have: glue's timers and messages, the world's actions, the inbox, and what policies add.
//! A state without them pays for none of this.

use std::time::{Duration, Instant};

use lunatik_engine::{Fuel, Status};

use super::{STEP_FUEL, ring_alarms, step_cost, watched};
use crate::schedule::Need;
use crate::script_id::ScriptId;
use crate::state::{Context, Job, Verdict};
use crate::thread_time::processor_nanoseconds;
use crate::{lifecycle, memory, posting};

/// The inbox gets so long in one turn. The rest of its jobs wait for the scripts' turn to pass.
const JOBS_TIME: Duration = Duration::from_millis(5);
/// Under a virtual clock, whose runs must repeat, they are counted instead.
const JOBS_PER_TURN: usize = 512;

fn run_jobs(cx: Context) {
    let (started, is_virtual) = (Instant::now(), cx.state.has_virtual_clock());
    let may_go_on =
        |count: &usize| if is_virtual { *count < JOBS_PER_TURN } else { started.elapsed() < JOBS_TIME };
    let jobs = (0..)
        .take_while(|count| may_go_on(count) && !cx.state.is_closed())
        .map_while(|_| cx.state.take_job());
    jobs.for_each(|job| match job {
        Job::Work(work) => work(cx),
        // The sender cannot be told of a script that has gone meanwhile.
        Job::Event(it) => _ = posting::post_filtered(cx, it.script, it.event, &it.arguments, it.detail),
    });
    if cx.state.job_count() > 0 {
        cx.state.announce_mail();
    }
}

#[inline(never)]
pub(super) fn run_due_work(cx: Context) {
    let now = cx.state.engine().clock.now();
    ring_alarms(&mut cx.core(), now);
    let has_mail = cx.state.take_mail_notice();
    if has_mail && cx.state.engine().budget.is_exceeded() {
        memory::reclaim(cx, None);
    }
    if has_mail || cx.core().schedule.callbacks_at.is_some_and(|time| time <= now) {
        judge_faults(cx);
        match cx.existing_glue() {
            Some(glue) => glue.run_callbacks(cx, now),
            None => cx.core().schedule.callbacks_at = None,
        }
    }
    if cx.core().schedule.world_at.is_some_and(|time| time <= now) {
        cx.existing_world().inspect(|world| world.run_due(cx));
    }
    if has_mail {
        run_jobs(cx);
        judge_faults(cx);
    }
}

/// Tells the `fault` hooks, and lets the `fault` policy decide what becomes of each script that has faulted.
pub(crate) fn judge_faults(cx: Context) {
    let faulted = std::mem::take(&mut cx.core().faulted);
    for id in faulted {
        watched::announce_fault(cx, id);
        // The policy may itself have dealt with the script.
        let _ = match cx.existing_glue().map(|glue| glue.judge_fault(cx, id)) {
            Some(Verdict::Reset) => lifecycle::reset(cx, id),
            Some(Verdict::Unload) => lifecycle::unload(cx, id),
            Some(Verdict::Stop) | None => Ok(()),
        };
    }
}

/// A step whose processor time, in builtins and Lua too, is charged to the script's group.
#[inline(never)]
pub(super) fn timed_step(cx: Context, id: ScriptId, fuel: &mut Fuel) -> Status {
    let (clock, before, started) = (&cx.state.engine().clock, fuel.0, processor_nanoseconds());
    let status = watched::watched_step(cx, id, fuel);
    let used = match clock.is_virtual() {
        false => Duration::from_nanos(processor_nanoseconds() - started),
        true => Duration::from_nanos((before - fuel.0.max(0) + STEP_FUEL).unsigned_abs().into()),
    };
    let core = &mut *cx.core();
    if let Some(entry) = core.scripts.lookup(id) {
        core.schedule.charge_time(&entry.place, used, clock.now());
    }
    status
}

#[inline(never)]
pub(super) fn shared_turn(cx: Context) -> bool {
    let (clock, mut budget) = (&cx.state.engine().clock, Fuel::SLICE.0);
    while budget > 0 {
        let Some(id) = cx.core().schedule.next_by_share(clock.now()) else { return false };
        cx.core().scripts.lookup(id).into_iter().for_each(|entry| entry.place.leave_lane());
        let mut fuel = Fuel::SLICE;
        timed_step(cx, id, &mut fuel);
        judge_faults(cx);
        budget -= step_cost(fuel);
    }
    clock.note_work(Fuel::SLICE.0);
    cx.core().schedule.need() == Need::Now
}

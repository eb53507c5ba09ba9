//! The parts of a turn that only some states have: glue's timers and messages, and what policies add.
//! A state without them pays for none of this.

use std::time::Duration;

use lunatik_engine::{Fuel, Status};

use super::turn::{STEP_FUEL, step_cost};
use super::{Held, Need, ScriptId};
use crate::clock::Clock;
use crate::glue::Verdict;
use crate::observe::processor_nanoseconds;

/// What a state's policies and hooks must see, so that the others cost one test.
#[derive(Clone, Copy, Default)]
pub(crate) struct Policed {
    pub calls: bool,
    pub events: bool,
    pub faults: bool,
    /// Resets, and changes of LSL state.
    pub transitions: bool,
    /// The start of every handler.
    pub handlers: bool,
}

impl Held<'_> {
    #[inline(never)]
    pub(super) fn do_chores(self) {
        let now = self.state.host().clock.now();
        self.core().ring_alarms(now);
        let has_mail = self.state.take_mail_notice();
        if has_mail && self.state.host().budget.is_exceeded() {
            self.shed(None);
        }
        if has_mail || self.core().schedule.chore_at.is_some_and(|time| time <= now) {
            self.judge_faults();
            if let Some(glue) = self.existing_glue() {
                glue.run_callbacks(self, now);
            }
        }
    }

    /// Tells the `fault` hooks, and lets the `fault` policy decide what becomes of each script that has faulted.
    pub(super) fn judge_faults(self) {
        let faulted = std::mem::take(&mut self.core().faulted);
        for id in faulted {
            self.announce_fault(id);
            // The policy may itself have dealt with the script.
            let _ = match self.existing_glue().map(|glue| glue.judge_fault(self, id)) {
                Some(Verdict::Reset) => self.reset(id),
                Some(Verdict::Unload) => self.unload(id),
                Some(Verdict::Stop) | None => Ok(()),
            };
        }
    }

    /// Asks the `schedule` policy about those scripts, if there is one.
    pub(super) fn assign_shares(self, scripts: &[ScriptId]) {
        let Some(glue) = self.existing_glue().filter(|_| self.core().schedule.has_shares()) else { return };
        for &id in scripts {
            let mut share = glue.share_of(self, id);
            let core = &mut *self.core();
            // No name that glue gives starts so.
            share.group.get_or_insert_with(|| format!("\0{}", core.founder(id).to_bits()));
            if let Some(entry) = core.scripts.lookup(id) {
                core.schedule.assign(&mut entry.place, share);
            }
        }
    }

    /// Starts again from what the `schedule` policy says, or goes back to plain turns.
    pub fn reschedule(self, has_policy: bool) {
        let scripts: Vec<_> = {
            let core = &mut *self.core();
            core.schedule.restart(has_policy, core.scripts.iter_mut().map(|(_, entry)| &mut entry.place));
            core.scripts.iter_mut().map(|(id, _)| id).collect()
        };
        self.assign_shares(&scripts);
    }

    /// A step whose processor time, in builtins and Lua too, is charged to the script's group.
    #[inline(never)]
    pub(super) fn timed_step(self, id: ScriptId, fuel: &mut Fuel) -> Status {
        let (clock, before, started) = (&self.state.host().clock, fuel.0, processor_nanoseconds());
        let status = self.watched_step(id, fuel);
        let used = match clock {
            Clock::Real(_) => Duration::from_nanos(processor_nanoseconds() - started),
            Clock::Virtual { .. } => {
                Duration::from_nanos((before - fuel.0.max(0) + STEP_FUEL).unsigned_abs().into())
            }
        };
        let core = &mut *self.core();
        if let Some(entry) = core.scripts.lookup(id) {
            core.schedule.charge_time(&entry.place, used, clock.now());
        }
        status
    }

    #[inline(never)]
    pub(super) fn shared_turn(self) -> bool {
        let (clock, mut budget) = (&self.state.host().clock, Fuel::SLICE.0);
        while budget > 0 {
            let Some(id) = self.core().schedule.next_by_share(clock.now()) else { return false };
            self.core().scripts.lookup(id).into_iter().for_each(|entry| entry.place.leave_lane());
            let mut fuel = Fuel::SLICE;
            self.timed_step(id, &mut fuel);
            self.judge_faults();
            budget -= step_cost(fuel);
        }
        clock.note_work(Fuel::SLICE.0);
        self.core().schedule.need() == Need::Now
    }
}

//! Runs scripts: a *step* is one event or one slice of one script, a *turn* is steps worth one slice.
//!
//! This is the driver that answers the engine's suspensions. An event that calls no host builtin costs
//! no clock read, system call or hashing here; alarms are looked at once a turn.

use std::sync::Arc;
use std::time::Duration;

use lunatik_engine::{Fuel, Machine, Status};

use super::schedule::{Lane, Need};
use super::scripts::Entry;
use super::{Core, Held, ScriptId};
use crate::Output;
use crate::clock::Clock;
use crate::host::Host;

/// What a step costs beyond its instructions, so that a turn of empty handlers ends too.
pub(super) const STEP_FUEL: i32 = Fuel::SLICE.0 / 2048 + 1;

/// A script with a higher limit could take the host's reserve in one step, before it is weighed.
const LARGE_SCRIPT_BYTES: u32 = 1 << 20;

/// What a step has cost that began with a whole slice.
#[inline(always)]
pub(super) fn step_cost(left: Fuel) -> i32 {
    Fuel::SLICE.0 - left.0.clamp(0, Fuel::SLICE.0) + STEP_FUEL
}

/// The world as one script sees it.
pub(super) struct ScriptHost<'a> {
    pub clock: &'a Clock,
    pub output: &'a mut dyn Output,
    pub name: &'a Arc<str>,
}

impl lunatik_engine::Host for ScriptHost<'_> {
    fn now(&mut self) -> Duration {
        self.clock.now()
    }

    fn print(&mut self, line: &str) {
        self.output.line(Some(self.name), line);
    }

    fn unix_time(&mut self) -> Duration {
        self.clock.unix_time()
    }

    fn warn(&mut self, message: &str) {
        self.output.warning(self.name, message);
    }
}

impl Entry {
    #[inline(always)]
    fn run(
        &mut self,
        host: &Host,
        output: &mut dyn Output,
        machine: &mut Machine,
        fuel: &mut Fuel,
    ) -> Status {
        if self.is_stopped {
            return Status::Idle;
        } else if self.calls.is_some() {
            self.admit_call();
        }
        self.resume(host, output, machine, fuel)
    }

    #[inline(always)]
    pub(super) fn resume(
        &mut self,
        host: &Host,
        output: &mut dyn Output,
        machine: &mut Machine,
        fuel: &mut Fuel,
    ) -> Status {
        if self.script.memory_ceiling() > LARGE_SCRIPT_BYTES {
            self.script.cap_growth(Some(host.budget.reserve()));
        }
        let status = self.script.resume(
            machine,
            &mut ScriptHost { clock: &host.clock, output, name: &self.name },
            fuel,
        );
        if self.script.program().take_compile_request() {
            host.programs.compile_in_background(self.script.program());
        }
        status
    }
}

impl Core {
    pub(super) fn ring_alarms(&mut self, now: Duration) {
        while let Some((_, id)) = self.schedule.first_alarm().filter(|&(time, _)| time <= now) {
            let place = &mut self.scripts.lookup(id).expect("unloading a script clears its alarm").place;
            self.schedule.set_alarm(id, place, None);
            self.schedule.enqueue(id, place, Lane::Fresh);
        }
    }

    /// Runs a script until it stops, for a builtin or any other reason.
    #[inline(always)]
    pub(super) fn run(&mut self, host: &Host, id: ScriptId, fuel: &mut Fuel) -> Status {
        // Lua may have replaced the very script whose builtin it was answering.
        let Some(entry) = self.scripts.lookup(id) else { return Status::Idle };
        entry.run(host, &mut *self.output, &mut self.machine, fuel)
    }

    #[inline(never)]
    fn note_debt(&mut self, id: ScriptId, fuel: Fuel) {
        if let Some(entry) = self.scripts.lookup(id) {
            self.schedule.enqueue_debtor(id, &mut entry.place, fuel.0.unsigned_abs());
        }
    }

    /// Records how a step ended, and gives the script its next place.
    #[inline(always)]
    pub(super) fn conclude(&mut self, id: ScriptId, status: Status) {
        let Some(entry) = self.scripts.lookup(id) else { return };
        match status {
            Status::Done => self.events += 1,
            Status::Faulted if self.debugging.catches_fault(id, &entry.script) => {}
            Status::Faulted => {
                self.faults += 1;
                report_fault(&mut *self.output, entry);
                if self.policed.faults {
                    self.faulted.push(id);
                    self.schedule.chore_at = Some(Duration::ZERO);
                }
            }
            _ => {}
        }
        if entry.calls.is_some() {
            entry.finish_call(status, &mut self.machine);
        }
        let has_more = || entry.script.has_work() || entry.calls.is_some();
        match status {
            _ if entry.is_stopped => {}
            Status::Preempted => self.schedule.enqueue(id, &mut entry.place, Lane::Spent),
            Status::Sleeping | Status::Waiting => {
                self.schedule.set_alarm(id, &mut entry.place, entry.script.wake_at())
            }
            _ if has_more() => self.schedule.enqueue(id, &mut entry.place, Lane::Fresh),
            _ => self.schedule.set_alarm(id, &mut entry.place, entry.script.wake_at()),
        }
    }
}

#[cold]
fn report_fault(output: &mut dyn Output, entry: &Entry) {
    if let Some(fault) = entry.script.fault() {
        output.fault(&entry.name, &entry.origin, &fault.to_string());
    }
}

impl Held<'_> {
    /// Returns whether any script is still ready.
    pub(super) fn turn(self) -> bool {
        let (host, mut core) = (self.state.host(), self.core());
        if core.schedule.has_alarms() || core.needs_care() || self.state.has_mail() {
            drop(core);
            self.do_chores();
            if self.core().schedule.has_shares() {
                return self.shared_turn();
            } else if self.core().is_watched {
                return self.watched_turn();
            }
            core = self.core();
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
            let status = entry.run(host, &mut **output, machine, &mut fuel);
            let is_over = status == Status::Done && entry.calls.is_none() && entry.script.is_idle();
            if is_over && fuel.0 >= 0 && !entry.needs_weighing_at_rest() {
                *events += 1;
                schedule.set_alarm(id, &mut entry.place, entry.script.wake_at());
            } else {
                drop(core);
                self.finish_longer_step(id, status, &mut fuel);
                core = self.core();
            }
            let spent = step_cost(fuel);
            core.schedule.charge(lane, family, spent, fuel);
            budget -= spent;
        }
        host.clock.note_work(Fuel::SLICE.0);
        core.schedule.need() == Need::Now
    }

    /// Runs a script for a slice, out of turn.
    #[inline(always)]
    pub(super) fn step(self, id: ScriptId) -> Status {
        let mut fuel = Fuel::SLICE;
        if !self.core().needs_care() {
            self.step_with(id, &mut fuel)
        } else if self.core().schedule.has_shares() {
            self.timed_step(id, &mut fuel)
        } else {
            self.watched_step(id, &mut fuel)
        }
    }

    #[inline(always)]
    pub(super) fn step_with(self, id: ScriptId, fuel: &mut Fuel) -> Status {
        let status = self.core().run(self.state.host(), id, fuel);
        self.finish_step(id, status, fuel)
    }

    /// Kept out of the loop of a turn, which stays small for short events.
    #[inline(never)]
    fn finish_longer_step(self, id: ScriptId, status: Status, fuel: &mut Fuel) {
        if self.finish_step(id, status, fuel) == Status::Faulted {
            self.judge_faults();
        }
    }

    #[inline(always)]
    pub(super) fn finish_step(self, id: ScriptId, mut status: Status, fuel: &mut Fuel) -> Status {
        if let Status::Builtin(builtin) = status {
            status = self.answer_builtins(id, builtin, fuel);
        }
        let mut core = self.core();
        if core.scripts.lookup(id).is_some_and(|entry| entry.needs_weighing()) {
            drop(core);
            status = self.weigh_step(id, status);
            core = self.core();
        }
        if fuel.0 < 0 {
            core.note_debt(id, *fuel);
        }
        core.conclude(id, status);
        if core.policed.transitions {
            drop(core);
            self.announce_transition(id);
        }
        status
    }
}

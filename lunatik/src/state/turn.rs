//! Runs scripts: a *step* is one event or one slice of one script, a *turn* is steps worth one slice.
//!
//! This is the driver that answers the engine's suspensions. An event that calls no host builtin costs
//! no clock read, system call or hashing here; alarms are looked at once a turn.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use lunatik_engine::{FaultKind, Fuel, Machine, Posted, Status};
use lunatik_lso::{Builtin, BuiltinRef, EventRef, Type, Value};

use super::departure::Departure;
use super::durable::Recorded;
use super::load::{Journal, Pending};
use super::schedule::{Lane, Need, Schedule};
use super::scripts::{Entry, Scripts};
use super::{Held, Policed, ScriptId, chat};
use crate::arguments;
use crate::clock::Clock;
use crate::glue::coarse_milliseconds;
use crate::host::Host;
use crate::report::{ScriptActivity, ScriptInfo};
use crate::{Error, Output, Result};

/// What a step costs beyond its instructions, so that a turn of empty handlers ends too.
pub(super) const STEP_FUEL: i32 = Fuel::SLICE.0 / 2048 + 1;
/// What a builtin answered by the host costs.
const BUILTIN_FUEL: i32 = Fuel::SLICE.0 / 512 + 1;
/// Lua burns no fuel, so a slice also ends when its builtins have taken this long.
const LUA_MILLISECONDS_PER_SLICE: u64 = 20;

/// All of a state but its Lua.
pub(crate) struct Core {
    pub scripts: Scripts,
    pub output: Box<dyn Output>,
    pub(super) schedule: Schedule,
    /// The engine's builtins that glue has replaced.
    pub(super) hosted: BTreeSet<Builtin>,
    /// Present while a load may still be undone.
    pub(super) journal: Option<Journal>,
    pub(super) pending: Option<Pending>,
    pub policed: Policed,
    /// The serial of the `schedule` policy that the scripts were last assigned by.
    pub schedule_policy: Option<u64>,
    /// The scripts that the `fault` policy has yet to see.
    pub(super) faulted: Vec<ScriptId>,
    pub(super) events: u64,
    pub(super) faults: u64,
    pub machine: Machine,
    pub(super) state_name: Arc<str>,
    /// Each with its script, unless it is the whole state's.
    pub(super) departures: Vec<(Option<ScriptId>, Departure)>,
    pub(super) recorded: Recorded,
    /// Where a script's record is built.
    pub(super) scratch: Vec<u8>,
}

/// The world as one script sees it.
struct ScriptHost<'a> {
    clock: &'a Clock,
    output: &'a mut dyn Output,
    name: &'a Arc<str>,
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
    pub(super) fn new(state_name: Arc<str>, output: Box<dyn Output>, is_stored: bool) -> Self {
        Self {
            scripts: Scripts::new(is_stored),
            state_name,
            departures: Vec::new(),
            recorded: Recorded::default(),
            scratch: Vec::new(),
            output,
            schedule: Schedule::default(),
            hosted: BTreeSet::new(),
            journal: None,
            pending: None,
            policed: Policed::default(),
            schedule_policy: None,
            faulted: Vec::new(),
            events: 0,
            faults: 0,
            machine: Machine::new(),
        }
    }

    #[inline(always)]
    pub(super) fn post(&mut self, id: ScriptId, event: EventRef, arguments: &[Value]) -> Result<Posted> {
        let entry = self.scripts.get(id)?;
        if entry.is_stopped {
            return self.check_staying(id).map(|()| Posted::Stopped);
        }
        let posted = entry.script.post(event, arguments).map_err(|error| entry.error(error))?;
        // A script in a builtin is in mid-step, and takes its place when that ends.
        if !entry.in_builtin && entry.script.has_work() {
            self.schedule.enqueue(id, &mut entry.place, Lane::Fresh);
        }
        Ok(posted)
    }

    pub fn info(&self, id: ScriptId) -> Result<ScriptInfo> {
        let info = self.scripts.peek(id)?.info();
        Ok(if self.is_leaving(id) { ScriptInfo { activity: ScriptActivity::Moving, ..info } } else { info })
    }

    /// Unloads a script, failing the calls that wait on it. Returns whether it was loaded.
    pub(super) fn remove(&mut self, id: ScriptId) -> bool {
        let Some(mut entry) = self.scripts.remove(id) else { return false };
        self.schedule.forget(id, &mut entry.place);
        entry.fail_calls(|| Error::Unloaded);
        self.departures.retain(|(leaving, _)| *leaving != Some(id));
        true
    }

    /// Frees all that a closed state holds.
    pub(super) fn clear(&mut self, reason: impl Fn() -> Error) {
        self.scripts.iter_mut().for_each(|(_, entry)| entry.fail_calls(&reason));
        (self.scripts, self.schedule, self.machine) =
            (Scripts::default(), Schedule::default(), Machine::new());
        self.output.flush();
    }

    pub fn chore_time(&self) -> Option<Duration> {
        self.schedule.chore_at
    }

    pub fn set_chore_time(&mut self, time: Option<Duration>) {
        self.schedule.chore_at = time;
    }

    pub fn has_faults_to_judge(&self) -> bool {
        !self.faulted.is_empty()
    }

    pub fn report_glue_fault(&mut self, file: &Arc<str>, fault: &str) {
        self.faults += 1;
        self.output.fault(file, &format!("{file}.lua"), fault);
    }

    pub(super) fn ring_alarms(&mut self, now: Duration) {
        while let Some((_, id)) = self.schedule.first_alarm().filter(|&(time, _)| time <= now) {
            let place = &mut self.scripts.lookup(id).expect("unloading a script clears its alarm").place;
            self.schedule.set_alarm(id, place, None);
            self.schedule.enqueue(id, place, Lane::Fresh);
        }
    }

    /// Runs a script until it stops, for a builtin or any other reason.
    #[inline(always)]
    fn run(&mut self, host: &Host, id: ScriptId, fuel: &mut Fuel) -> Status {
        // Lua may have replaced the very script whose builtin it was answering.
        let Some(entry) = self.scripts.lookup(id) else { return Status::Idle };
        entry.run(host, &mut *self.output, &mut self.machine, fuel)
    }

    /// Records how a step ended, and gives the script its next place.
    #[inline(always)]
    pub(super) fn conclude(&mut self, id: ScriptId, status: Status) {
        let Some(entry) = self.scripts.lookup(id) else { return };
        match status {
            Status::Done => self.events += 1,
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
    #[inline(always)]
    pub fn post(self, id: ScriptId, event: EventRef, arguments: &[Value]) -> Result<Posted> {
        let mut core = self.core();
        if core.policed.events {
            drop(core);
            return self.post_filtered(id, event, arguments);
        }
        core.post(id, event, arguments)
    }

    /// Posts the event of that name, which may be one that glue declares, reading each argument by its type.
    pub fn post_named<A, E: std::fmt::Display>(
        self,
        id: ScriptId,
        name: &str,
        arguments: &[A],
        read: impl FnMut(&A, Type) -> Result<Value, E>,
    ) -> Result<Posted> {
        let program = self.core().scripts.get(id)?.script.program().clone();
        let read_all = |parameters| arguments::convert(|| name.into(), parameters, arguments, read);
        if let Some(event) = program.image().event(name) {
            let values = read_all(&program.image().event_signature(event).parameters)?;
            return self.post(id, event, &values);
        }
        let declarations = self.declarations();
        let unknown = || Error::Argument(format!("there is no event named {name:?}"));
        read_all(&declarations.events.get(name).ok_or_else(unknown)?.parameters).map(|_| Posted::Unhandled)
    }

    /// Returns whether any script is still ready.
    pub(super) fn turn(self) -> bool {
        let (host, mut core) = (self.state.host(), self.core());
        if core.schedule.has_alarms() || core.schedule.has_shares() || self.state.has_mail() {
            drop(core);
            self.do_chores();
            if self.core().schedule.has_shares() {
                return self.shared_turn();
            }
            core = self.core();
        }
        let mut budget = Fuel::SLICE.0;
        while budget > 0 {
            let Core { scripts, schedule, output, machine, events, .. } = &mut *core;
            let Some((id, lane)) = schedule.next() else { return schedule.has_shares() };
            let Some(entry) = scripts.lookup(id) else { continue };
            entry.place.leave_lane();
            let mut fuel = Fuel::SLICE;
            let status = entry.run(host, &mut **output, machine, &mut fuel);
            if status == Status::Done && entry.calls.is_none() && !entry.script.has_work() {
                *events += 1;
                schedule.set_alarm(id, &mut entry.place, entry.script.wake_at());
            } else {
                drop(core);
                self.finish_longer_step(id, status, &mut fuel);
                core = self.core();
            }
            let spent = Fuel::SLICE.0 - fuel.0.clamp(0, Fuel::SLICE.0) + STEP_FUEL;
            core.schedule.charge(lane, spent);
            budget -= spent;
        }
        host.clock.note_work(Fuel::SLICE.0);
        core.schedule.need() == Need::Now
    }

    /// Runs a script for a slice, out of turn.
    #[inline(always)]
    pub(super) fn step(self, id: ScriptId) -> Status {
        let mut fuel = Fuel::SLICE;
        if self.core().schedule.has_shares() {
            self.timed_step(id, &mut fuel)
        } else {
            self.step_with(id, &mut fuel)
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
    fn finish_step(self, id: ScriptId, mut status: Status, fuel: &mut Fuel) -> Status {
        if let Status::Builtin(builtin) = status {
            status = self.answer_builtins(id, builtin, fuel);
        }
        self.core().conclude(id, status);
        status
    }

    /// Answers the builtin that a script has stopped for, and those that follow, until it stops otherwise.
    #[inline(never)]
    fn answer_builtins(self, id: ScriptId, mut builtin: BuiltinRef, fuel: &mut Fuel) -> Status {
        let started_ms = coarse_milliseconds();
        loop {
            // Lua may run other scripts on the machine meanwhile.
            let arguments = std::mem::take(self.core().machine.values());
            if let Err(stopped) = self.answer(id, builtin, &arguments, fuel) {
                // It may have stopped because Lua ran out of time.
                fuel.0 = 0;
                return stopped;
            }
            let mut core = self.core();
            *core.machine.values() = arguments;
            fuel.0 = fuel.0.saturating_sub(BUILTIN_FUEL);
            if fuel.0 <= 0 || coarse_milliseconds() - started_ms >= LUA_MILLISECONDS_PER_SLICE {
                fuel.0 = 0;
                return Status::Preempted;
            }
            match core.run(self.state.host(), id, fuel) {
                Status::Builtin(next) => builtin = next,
                stopped => return stopped,
            }
        }
    }

    /// Supplies a builtin's result, or says why the script cannot go on.
    #[inline(always)]
    fn answer(
        self,
        id: ScriptId,
        builtin: BuiltinRef,
        arguments: &[Value],
        fuel: &mut Fuel,
    ) -> Result<(), Status> {
        let (mut result, is_policed) = {
            let mut core = self.core();
            core.scripts.lookup(id).ok_or(Status::Idle)?.in_builtin = true;
            (None, core.policed.calls)
        };
        let from_glue = self.existing_glue().and_then(|glue| {
            if is_policed && let Err(denial) = glue.allow_call(self, id, builtin, arguments) {
                return Some(Err(Box::new(Error::Lua(denial))));
            }
            glue.answer(self, id, builtin, arguments, &mut result)
        });
        let core = &mut *self.core();
        let entry = core.scripts.lookup(id).ok_or(Status::Idle)?;
        entry.in_builtin = false;
        match (from_glue, builtin) {
            (Some(Err(error)), _) => return Err(blame(entry, builtin, &error)),
            // Glue has put the answer off, given it already, or ended the handler.
            _ if !entry.wants_answer_now() => {
                return if entry.script.is_busy() { Ok(()) } else { Err(Status::Idle) };
            }
            (Some(Ok(())), _) => {}
            (None, BuiltinRef::Import(_)) => {
                return Err(blame(entry, builtin, &"glue has withdrawn it, or changed its types"));
            }
            (None, BuiltinRef::Standard(builtin)) => {
                if !chat::say(builtin, arguments, &entry.name, &mut *core.output) {
                    // It may be the engine's own, which a policy only wanted to see.
                    let mut world = ScriptHost {
                        clock: &self.state.host().clock,
                        output: &mut *core.output,
                        name: &entry.name,
                    };
                    return entry.script.perform(arguments, &mut world, fuel).unwrap_or_else(|| {
                        entry.script.fail(FaultKind::Unsupplied(builtin));
                        Err(Status::Faulted)
                    });
                }
            }
        }
        entry.script.answer(result.as_ref()).map_err(|error| blame(entry, builtin, &error))
    }
}

/// Stops a script whose builtin has failed.
#[cold]
fn blame(entry: &mut Entry, builtin: BuiltinRef, reason: &dyn std::fmt::Display) -> Status {
    let name = &entry.script.program().image().builtin_signature(builtin).name;
    entry.script.fail(FaultKind::Host(format!("{name}: {reason}")));
    entry.token = None;
    Status::Faulted
}

//! Runs scripts: a *step* is one event or one slice of one script, a *turn* is steps worth one slice.
//!
//! This is the driver that answers the engine's suspensions. An event that calls no host builtin costs
//! no clock read, system call or hashing here; alarms are looked at once a turn.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use lunatik_engine::{CallError, Fuel, Machine, Posted, Script, Status};
use lunatik_library::plain;
use lunatik_lso::{Builtin, EventRef, Type, Value};

use super::debugging::Debugging;
use super::departure::Departure;
use super::durable::Recorded;
use super::load::{Journal, Pending};
use super::observing::Observation;
use super::schedule::{Lane, Need, Schedule};
use super::scripts::{Entry, Scripts};
use super::{Held, Policed, ScriptId};
use crate::arguments;
use crate::clock::Clock;
use crate::debug::Ending;
use crate::host::Host;
use crate::report::{ScriptActivity, ScriptInfo};
use crate::{Error, Output, Result};

/// What a step costs beyond its instructions, so that a turn of empty handlers ends too.
pub(super) const STEP_FUEL: i32 = Fuel::SLICE.0 / 2048 + 1;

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
    pub(super) observation: Observation,
    pub(super) debugging: Debugging,
    /// Whether turns are of the slower kind, as [`choose_turns`](Self::choose_turns) last found.
    pub(super) is_watched: bool,
    /// The serial of the `schedule` policy that the scripts were last assigned by.
    pub schedule_policy: Option<u64>,
    /// The scripts that the `fault` policy has yet to see.
    pub(super) faulted: Vec<ScriptId>,
    /// An `event` hook is running, and hears nothing of the handlers that it runs itself.
    pub(super) is_announcing: bool,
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
            observation: Observation::default(),
            debugging: Debugging::default(),
            is_watched: false,
            schedule_policy: None,
            faulted: Vec::new(),
            is_announcing: false,
            events: 0,
            faults: 0,
            machine: Machine::new(),
        }
    }

    #[inline(always)]
    pub(super) fn post(
        &mut self,
        id: ScriptId,
        post: impl FnOnce(&mut Script) -> Result<Posted, CallError>,
    ) -> Result<Posted> {
        let entry = self.scripts.get(id)?;
        if entry.is_stopped {
            return self.check_staying(id).map(|()| Posted::Stopped);
        }
        let posted = post(&mut entry.script).map_err(|error| entry.error(error))?;
        if posted == Posted::QueueFull {
            self.observation.count_dropped(id);
        }
        // A script in a builtin is in mid-step, and takes its place when that ends.
        if !entry.in_builtin && entry.script.has_work() {
            self.schedule.enqueue(id, &mut entry.place, Lane::Fresh);
        }
        Ok(posted)
    }

    pub fn activity(&self, id: ScriptId) -> Result<ScriptActivity> {
        Ok(match () {
            () if self.is_leaving(id) => ScriptActivity::Moving,
            () if self.debugging.is_holding(id) => ScriptActivity::Debugged,
            () => self.scripts.peek(id)?.activity(),
        })
    }

    pub fn info(&self, id: ScriptId) -> Result<ScriptInfo> {
        Ok(ScriptInfo { activity: self.activity(id)?, ..self.scripts.peek(id)?.info() })
    }

    /// Unloads a script, failing the calls that wait on it. Returns whether it was loaded.
    pub(super) fn remove(&mut self, id: ScriptId) -> bool {
        self.end_debugging(id, Ending::Unloaded);
        let Some(mut entry) = self.scripts.remove(id) else { return false };
        self.schedule.forget(id, &mut entry.place);
        self.observation.forget(id);
        entry.fail_calls(|| Error::Unloaded);
        self.departures.retain(|(leaving, _)| *leaving != Some(id));
        true
    }

    /// Frees all that a closed state holds.
    pub(super) fn clear(&mut self, reason: impl Fn() -> Error) {
        self.end_all_debugging(&Ending::Unloaded);
        self.scripts.iter_mut().for_each(|(_, entry)| entry.fail_calls(&reason));
        (self.scripts, self.schedule, self.machine) =
            (Scripts::default(), Schedule::default(), Machine::new());
        self.output.flush();
    }

    /// Whether steps must be timed or announced.
    #[inline(always)]
    fn needs_care(&self) -> bool {
        self.schedule.has_shares() | self.is_watched
    }

    /// To be called when hooks, observers or debuggers come or go.
    pub fn choose_turns(&mut self) {
        self.is_watched = self.policed.handlers || self.observation.is_on() || self.debugging.is_on();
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
    pub(super) fn run(&mut self, host: &Host, id: ScriptId, fuel: &mut Fuel) -> Status {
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
    #[inline(always)]
    pub fn post(self, id: ScriptId, event: EventRef, arguments: &[Value]) -> Result<Posted> {
        let mut core = self.core();
        if core.policed.events {
            drop(core);
            return self.post_filtered(id, event, arguments, None);
        }
        core.post(
            id,
            #[inline(always)]
            |script| script.post(event, arguments),
        )
    }

    /// Posts the event of that name, which may be one that glue declares, reading each argument by its type.
    pub fn post_named<A, E: std::fmt::Display>(
        self,
        id: ScriptId,
        name: &str,
        arguments: &[A],
        read: impl FnMut(&A, Type) -> Result<Value, E>,
    ) -> Result<Posted> {
        self.read_event(id, name, arguments, read, |event, values| self.post(id, event, values))
    }

    /// Posts an event as a command line gives it. One that the script drops is an error.
    pub fn post_text(self, id: ScriptId, event: &str, arguments: &[String]) -> Result<()> {
        let posted = self.post_named(id, event, arguments, |text, ty| plain::parse(text, ty))?;
        let core = self.core();
        let entry = || core.scripts.peek(id);
        let reason = match posted {
            Posted::Queued => return Ok(()),
            Posted::Unhandled => format!("its LSL state {} has no handler for it", entry()?.lsl_state()),
            Posted::Stopped => "it is stopped".into(),
            Posted::Filtered => "the event policy filtered it".into(),
            Posted::QueueFull => "its queue is full".into(),
            Posted::Faulted => format!("it has stopped: {}", entry()?.info().fault.unwrap_or_default()),
        };
        Err(entry()?.error(format!("{event} was dropped, as {reason}")))
    }

    /// Gives `post` the event and its arguments, unless the script's image cannot handle it.
    pub fn read_event<A, E: std::fmt::Display>(
        self,
        id: ScriptId,
        name: &str,
        arguments: &[A],
        read: impl FnMut(&A, Type) -> Result<Value, E>,
        post: impl FnOnce(EventRef, &[Value]) -> Result<Posted>,
    ) -> Result<Posted> {
        let program = self.core().scripts.get(id)?.script.program().clone();
        let read_all = |parameters| arguments::convert(|| name.into(), parameters, arguments, read);
        if let Some(event) = program.image().event(name) {
            let values = read_all(&program.image().event_signature(event).parameters)?;
            return post(event, &values);
        }
        let declarations = self.declarations();
        let unknown = || Error::Argument(format!("there is no event named {name:?}"));
        read_all(&declarations.events.get(name).ok_or_else(unknown)?.parameters).map(|_| Posted::Unhandled)
    }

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
        core.conclude(id, status);
        if core.policed.transitions {
            drop(core);
            self.announce_transition(id);
        }
        status
    }
}

//! All of a state but its glue: the scripts, and what is kept beside them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::thread::Thread;
use std::time::Duration;

use lunatik_base::debug::Ending;
use lunatik_base::report::{ScriptActivity, ScriptInfo};
use lunatik_base::{Allow, Departure, Error, Result};
use lunatik_engine::{CallError, FaultKind, Machine, Status};
use lunatik_lso::{Builtin, Value};
use rustc_hash::FxHashMap;

use super::glue::Subscriptions;
use super::parts::Listeners;
use super::tools::{Debuggers, Observer};
use crate::account::Account;
use crate::output::{Output, Outputs};
use crate::schedule::{Lane, Need, Schedule, Shuffle, Timing};
use crate::script_id::ScriptId;
use crate::scripts::Flag;
use crate::scripts::{Entry, Scripts, Wait, name_own_file};

/// All of a state but its glue.
pub struct Core {
    pub scripts: Scripts,
    pub output: Outputs,
    pub schedule: Schedule,
    pub account: Account,
    /// What it has been allowed, beyond what its host allows to all.
    pub granted: Allow,
    /// The script whose family is joined by those that are loaded now: the one whose builtin is being answered.
    pub sponsor: Option<ScriptId>,
    /// The engine's builtins that glue has replaced.
    pub hosted: BTreeSet<Builtin>,
    /// Present while a load may still be undone.
    pub journal: Option<Journal>,
    /// The scripts that such a load has stopped, started or reset.
    pub(crate) switched: Vec<(ScriptId, Switch)>,
    /// Each script that has joined a family other than by the world's doing, with the script whose family that was.
    pub adopted: BTreeMap<ScriptId, ScriptId>,
    /// The threads that run the state themselves, each with the need that it last went to sleep on.
    pub(crate) runners: Vec<(Thread, Need)>,

    /// What the glue and the listeners must see.
    pub subscriptions: Subscriptions,
    pub(crate) listeners: Listeners,
    /// The processor time of each script, if the engine measures that.
    pub times: Option<FxHashMap<ScriptId, Duration>>,
    pub observer: Option<Arc<dyn Observer>>,
    pub debuggers: Debuggers,
    /// How many events have found each script's queue full.
    pub dropped: FxHashMap<ScriptId, u64>,
    /// Their sum, which is read without the lock.
    pub all_dropped: Arc<AtomicU64>,
    /// Whether turns are of the slower kind, as [`choose_turns`](Self::choose_turns) last found.
    pub is_watched: bool,
    /// The serial of the `schedule` policy that the scripts were last assigned by.
    pub schedule_policy: Option<u64>,
    /// The scripts that the `fault` policy has yet to see.
    pub faulted: Vec<ScriptId>,
    /// An `event` hook is running, and hears nothing of the handlers that it runs itself.
    pub(crate) is_announcing: bool,
    pub(crate) has_world: bool,
    /// The records of a world that this host has left out. They stay in its store, and go into snapshots.
    pub(crate) absent_world: Vec<(Vec<u8>, Vec<u8>)>,
    pub events: u64,
    pub faults: u64,
    pub machine: Machine,
    pub state_name: Arc<str>,
    /// Each with its script, unless it is the whole state's.
    pub departures: Vec<(Option<ScriptId>, Departure)>,

    /// While it is suspended: what was wrong beside its glue, each as a sentence.
    pub suspension: Option<Vec<String>>,
    /// Whether anything may be left to tell of a restore.
    pub has_problems: bool,
    /// Where a script's record is built.
    pub scratch: Vec<u8>,
}

impl Core {
    pub fn new(state_name: Arc<str>, output: Box<dyn Output>, is_stored: bool, account: Account) -> Self {
        Self {
            scripts: Scripts::new(is_stored),
            state_name,
            departures: Vec::new(),

            suspension: None,
            has_problems: false,
            scratch: Vec::new(),
            output: Outputs::new(output),
            schedule: Schedule::default(),
            account,
            granted: Allow::default(),
            sponsor: None,
            hosted: BTreeSet::new(),
            journal: None,
            switched: Vec::new(),
            adopted: BTreeMap::new(),
            runners: Vec::new(),

            subscriptions: Subscriptions::default(),
            listeners: Listeners::default(),
            times: None,
            observer: None,
            debuggers: Debuggers::default(),
            dropped: FxHashMap::default(),
            all_dropped: Arc::default(),
            is_watched: false,
            schedule_policy: None,
            faulted: Vec::new(),
            is_announcing: false,
            has_world: false,
            absent_world: Vec::new(),
            events: 0,
            faults: 0,
            machine: Machine::new(),
        }
    }

    pub fn activity(&self, id: ScriptId) -> Result<ScriptActivity> {
        Ok(match () {
            () if self.is_leaving(id) => ScriptActivity::Moving,
            () if self.debuggers.is_holding(id) => ScriptActivity::Debugged,
            () => self.scripts.peek(id)?.activity(),
        })
    }

    pub fn info(&self, id: ScriptId) -> Result<ScriptInfo> {
        Ok(ScriptInfo { activity: self.activity(id)?, ..self.scripts.peek(id)?.info() })
    }

    /// Unloads a script, failing the calls that wait on it. Returns whether it was loaded.
    pub fn remove(&mut self, id: ScriptId) -> bool {
        self.end_debugging(id, Ending::Unloaded);
        let Some(mut entry) = self.scripts.remove(id) else { return false };
        self.schedule.forget(id, &mut entry.place);
        self.account.close(&entry);
        if let Some(family) = entry.place.family {
            let families = &mut self.schedule.families;
            families[family].members -= 1;
            families[family].bytes -= entry.bytes();
            families.free_if_unused(family);
            self.adopted.remove(&id);
        }
        self.dropped.remove(&id);
        self.times.iter_mut().for_each(|times| _ = times.remove(&id));
        self.observer.iter().for_each(|observer| observer.forget(id));
        entry.fail_calls(|| Error::Unloaded);
        self.departures.retain(|(leaving, _)| *leaving != Some(id));
        true
    }

    /// Whether a load is under way that must put this script back as it was, if it fails.
    pub(crate) fn owes_undo(&self, id: ScriptId) -> bool {
        let is_older =
            |it: &Entry| !it.flags.has(Flag::Provisional) && !it.flags.has(Flag::StandIn) && !it.in_builtin;
        self.journal.is_some() && self.scripts.peek(id).is_ok_and(is_older)
    }

    /// Takes a script's name, and has it go once the load that is under way has succeeded.
    pub(crate) fn retire(&mut self, id: ScriptId) {
        if self.scripts.displace(id) {
            let retirement = Addition { id: None, displaced: Some(id), entrance: Entrance::Loaded };
            self.journal.get_or_insert_default().push(retirement);
        }
    }

    /// Frees all that a closed state holds.
    pub fn clear(&mut self, reason: impl Fn() -> Error) {
        self.debuggers.end_all(&Ending::Unloaded);
        self.scripts.iter_mut().for_each(|(_, entry)| entry.fail_calls(&reason));
        (self.scripts, self.schedule, self.machine) =
            (Scripts::default(), Schedule::default(), Machine::new());
        self.adopted.clear();
        self.account.clear();
        self.output.flush();
    }

    /// Whether steps must be timed or announced.
    #[inline(always)]
    pub(crate) fn needs_watching(&self) -> bool {
        self.schedule.has_shares() | self.is_watched
    }

    /// Sets what the glue must see.
    pub fn subscribe(&mut self, mut subscriptions: Subscriptions) {
        subscriptions.faults |= self.listeners.fault.is_some() || self.has_world;
        subscriptions.transitions |= self.listeners.lsl_state.is_some() || self.has_world;
        self.subscriptions = subscriptions;
        self.choose_turns();
    }

    /// Stops a script that waits for a builtin, with a fault that names the builtin.
    pub(crate) fn fail_builtin(&mut self, id: ScriptId, reason: &str) {
        let Some(entry) = self.scripts.lookup(id) else { return };
        let Some(builtin) = entry.script.awaited() else { return };
        let name = &entry.script.program().image().builtin_signature(builtin).name;
        entry.script.fail(FaultKind::Host(format!("{name}: {reason}")));
        entry.waits.set_token(None);
        self.conclude(id, Status::Faulted);
    }

    /// Ends the wait on a token, with a result or a fault. Says whether the script still waited on it.
    pub(crate) fn redeem(
        &mut self,
        id: ScriptId,
        serial: u64,
        answer: Result<Option<&Value>, &str>,
        delay: Option<Duration>,
    ) -> Result<bool, CallError> {
        let waits = |it: &&mut Entry| {
            it.waits.token().is_some_and(|token| token.serial == serial) && it.script.awaited().is_some()
        };
        let Some(entry) = self.scripts.lookup(id).filter(waits) else { return Ok(false) };
        match answer {
            Ok(result) => {
                entry.answer(result, delay)?;
                entry.waits.set_token(None);
                self.wake(id);
            }
            Err(reason) => self.fail_builtin(id, reason),
        }
        Ok(true)
    }

    /// To be called when hooks, observers or debuggers come or go.
    pub fn choose_turns(&mut self) {
        self.is_watched = self.subscriptions.handlers
            || self.observer.is_some()
            || self.times.is_some()
            || self.debuggers.is_on()
            || self.schedule.frames.is_some()
            || self.schedule.shuffle.is_some();
    }

    pub fn set_timing(&mut self, timing: Timing) {
        if timing == Timing::Grid {
            self.schedule.frames.get_or_insert_default();
        } else if let Some(frames) = self.schedule.frames.take() {
            frames.into_waiting().for_each(|id| self.wake(id));
        }
        self.choose_turns();
    }

    /// Starts a shuffle by that seed, or ends one.
    pub fn set_shuffle(&mut self, seed: Option<u64>) {
        self.schedule.shuffle = seed.map(|seed| Box::new(Shuffle::new(seed)));
        self.choose_turns();
    }

    /// Records how a step ended, and gives the script its next place.
    #[inline(always)]
    pub fn conclude(&mut self, id: ScriptId, status: Status) {
        let Some(entry) = self.scripts.lookup(id) else { return };
        match status {
            Status::Done => self.events += 1,
            Status::Faulted if self.debuggers.catches_fault(id, &entry.script) => {}
            Status::Faulted => {
                self.faults += 1;
                report_fault(&mut self.output, entry);
                if self.subscriptions.faults {
                    self.faulted.push(id);
                    self.schedule.callbacks_at = Some(Duration::ZERO);
                }
            }
            _ => {}
        }
        if entry.waits.has_calls() {
            entry.finish_call(status, &mut self.machine);
        }
        let has_more = || entry.script.has_work() || entry.waits.has_calls();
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

    /// Gives a script that was changed from outside a step, which puts its place and alarm right.
    pub fn wake(&mut self, id: ScriptId) {
        if let Some(entry) = self.scripts.lookup(id).filter(|entry| !entry.in_builtin) {
            self.schedule.enqueue(id, &mut entry.place, Lane::Fresh);
        }
    }

    pub fn is_suspended(&self) -> bool {
        self.suspension.is_some()
    }

    /// Whether glue's timers and messages must wait, as what they would post to a script would be dropped.
    pub fn holds_callbacks(&self) -> bool {
        self.is_suspended() && self.scripts.len() > 0
    }

    pub fn departure_of(&self, id: Option<ScriptId>) -> Option<&Departure> {
        self.departures.iter().find(|(leaving, _)| *leaving == id).map(|(_, departure)| departure)
    }

    pub fn is_leaving(&self, id: ScriptId) -> bool {
        self.departure_of(Some(id)).is_some()
    }

    /// Whether the script is stopped only because it is leaving.
    pub(crate) fn left_running(&self, id: ScriptId) -> bool {
        self.departure_of(Some(id)).is_some_and(|departure| !departure.was_stopped)
    }

    /// Refuses a script that is leaving, with its new address.
    #[cold]
    pub fn check_staying(&self, id: ScriptId) -> Result<()> {
        self.departure_of(Some(id)).map_or(Ok(()), |departure| Err(departure.refusal(&self.state_name)))
    }

    /// Sleeps and timers that end meanwhile are seen to when it is let go.
    pub fn silence_alarm(&mut self, id: ScriptId) {
        if let Some(entry) = self.scripts.lookup(id).filter(|_| self.debuggers.is_holding(id)) {
            self.schedule.set_alarm(id, &mut entry.place, None);
        }
    }

    /// Lets a script go from its debugger, if it has one.
    pub fn end_debugging(&mut self, id: ScriptId, ending: Ending) {
        let Some((debugger, owes_fault)) =
            self.debuggers.is_on().then(|| self.debuggers.remove(id)).flatten()
        else {
            return;
        };
        let is_displaced = ending == Ending::Unloaded && self.scripts.name_of(id).is_none();
        let script = self.scripts.lookup(id).map(|entry| &mut entry.script);
        debugger.end(script, if is_displaced { Ending::Replaced } else { ending });
        self.output.remove_listener(id);
        if owes_fault {
            self.conclude(id, Status::Faulted);
        }
        self.wake(id);
        self.choose_turns();
    }

    /// Reports a mistake that a script has made where it now is. The script goes on.
    pub fn complain(&mut self, id: ScriptId, text: &str, now: Duration) {
        if let Ok(entry) = self.scripts.peek(id) {
            let mut location = entry.script.location();
            location
                .iter_mut()
                .for_each(|it| name_own_file(it, entry.script.program().image(), entry.own_file()));
            self.output.complain(entry.name(), (text, location), now);
        }
    }

    pub fn has_faults_to_judge(&self) -> bool {
        !self.faulted.is_empty()
    }

    pub fn report_glue_fault(&mut self, file: &Arc<str>, fault: &str) {
        self.faults += 1;
        self.output.fault(file, &format!("{file}.lua"), fault);
    }
}

/// Each script that has been added or retired so far.
pub type Journal = Vec<Addition>;

pub struct Addition {
    /// There is none if the displaced script has only been retired.
    pub id: Option<ScriptId>,
    pub displaced: Option<ScriptId>,
    pub entrance: Entrance,
}

/// What a load has done to a script.
pub(crate) enum Switch {
    StopOrStart,
    /// With its record from before that, and the token that it waited on.
    Reset(Vec<u8>, Option<Wait>),
}

/// How a script comes into its state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Entrance {
    Loaded,
    Restored,
}

#[cold]
fn report_fault(output: &mut dyn Output, entry: &Entry) {
    if let Some(fault) = entry.fault() {
        output.fault(entry.name(), entry.origin(), &fault.to_string());
    }
}

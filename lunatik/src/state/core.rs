//! All of a state but its Lua: the scripts, and what is kept beside them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use lunatik_engine::Machine;
use lunatik_lso::Builtin;

use super::account::Account;
use super::debugging::Debugging;
use super::departure::Departure;
use super::durable::Recorded;
use super::load::{Journal, Pending};
use super::observing::Observation;
use super::schedule::Schedule;
use super::scripts::Scripts;
use super::suspension::Suspension;
use super::{Policed, ScriptId};
use crate::debug::Ending;
use crate::report::{ScriptActivity, ScriptInfo};
use crate::{Error, Output, Result};

/// All of a state but its Lua.
pub(crate) struct Core {
    pub scripts: Scripts,
    pub output: Box<dyn Output>,
    pub(super) schedule: Schedule,
    pub(super) account: Account,
    /// The script whose family is joined by those that are loaded now: the one whose builtin is being answered.
    pub sponsor: Option<ScriptId>,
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
    /// The world has been loaded since a stopwatch last looked.
    pub(super) has_loaded_world: bool,
    pub(super) events: u64,
    pub(super) faults: u64,
    pub machine: Machine,
    pub(super) state_name: Arc<str>,
    /// Each with its script, unless it is the whole state's.
    pub(super) departures: Vec<(Option<ScriptId>, Departure)>,
    pub(super) recorded: Recorded,
    pub(super) suspension: Option<Suspension>,
    /// Whether anything may be left to tell of a restore.
    pub(super) has_problems: bool,
    /// Where a script's record is built.
    pub(super) scratch: Vec<u8>,
}

impl Core {
    pub(super) fn new(
        state_name: Arc<str>,
        output: Box<dyn Output>,
        is_stored: bool,
        account: Account,
    ) -> Self {
        Self {
            scripts: Scripts::new(is_stored),
            state_name,
            departures: Vec::new(),
            recorded: Recorded::default(),
            suspension: None,
            has_problems: false,
            scratch: Vec::new(),
            output,
            schedule: Schedule::default(),
            account,
            sponsor: None,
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
            has_loaded_world: false,
            events: 0,
            faults: 0,
            machine: Machine::new(),
        }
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
        self.account.close(&entry);
        if let Some(family) = entry.place.family {
            let families = &mut self.schedule.families;
            families[family].members -= 1;
            families[family].bytes -= entry.bytes();
            families.free_if_unused(family);
        }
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
        self.account.clear();
        self.output.flush();
    }

    /// Whether steps must be timed or announced.
    #[inline(always)]
    pub(super) fn needs_care(&self) -> bool {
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
}

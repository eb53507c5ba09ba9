//! Scripts that have a debugger: their steps, what ends a session, and the commands that need the state.
//!
//! Sessions are kept beside the scripts, and a state that has one takes watched turns. A held script has no
//! alarm, and a step does nothing to it.

use std::sync::Arc;

use lunatik_engine::{Fuel, Script, Status};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::schedule::Lane;
use super::scripts::Entry;
use super::turn::ScriptHost;
use super::{Core, Held, Need, ScriptId, State};
use crate::debug::{Answer, Command, Ending, Motion, Notice, Notices, Reason, Session, Tap, Tapped};
use crate::glue::next_serial;
use crate::output::Silence;
use crate::{Error, Result};

/// Names one session, and no later one.
pub(crate) type Attachment = u64;

struct Attached {
    attachment: Attachment,
    session: Session,
    /// The script has faulted, and neither the output nor the `fault` policy has been told.
    owes_fault: bool,
    /// The debugger has been told that nothing more can happen, and nothing has since.
    is_known_idle: bool,
}

#[derive(Default)]
pub(super) struct Debugging {
    sessions: FxHashMap<ScriptId, Attached>,
    /// Has the state's own output while a debugger listens to it.
    tap: Option<Arc<Mutex<Tap>>>,
}

impl Debugging {
    #[inline]
    pub fn is_on(&self) -> bool {
        !self.sessions.is_empty()
    }

    #[inline]
    pub fn has(&self, id: ScriptId) -> bool {
        self.is_on() && self.sessions.contains_key(&id)
    }

    pub fn is_holding(&self, id: ScriptId) -> bool {
        self.sessions.get(&id).is_some_and(|attached| attached.session.is_holding())
    }

    /// Holds a script that has just faulted, if it has a debugger. Returns whether it has.
    #[cold]
    pub fn catches_fault(&mut self, id: ScriptId, script: &Script) -> bool {
        let (Some(attached), Some(fault)) = (self.sessions.get_mut(&id), script.fault()) else {
            return false;
        };
        if !std::mem::replace(&mut attached.owes_fault, true) {
            attached.session.hold(script, Reason::Fault(fault.kind.to_string()));
        }
        true
    }

    fn find(&self, attachment: Attachment) -> Option<ScriptId> {
        self.sessions.iter().find(|(_, attached)| attached.attachment == attachment).map(|(&id, _)| id)
    }
}

impl Core {
    /// Lets a script go from its debugger, if it has one.
    #[inline]
    pub(super) fn end_debugging(&mut self, id: ScriptId, ending: Ending) {
        if self.debugging.is_on() {
            self.end_session(id, ending);
        }
    }

    #[cold]
    fn end_session(&mut self, id: ScriptId, ending: Ending) {
        let Some(Attached { session, owes_fault, .. }) = self.debugging.sessions.remove(&id) else { return };
        let is_displaced = ending == Ending::Unloaded && self.scripts.name_of(id).is_none();
        session.notices.push(Notice::Ended(if is_displaced { Ending::Replaced } else { ending }));
        if let Some(entry) = self.scripts.lookup(id) {
            session.detach(&mut entry.script);
        }
        if owes_fault {
            self.conclude(id, Status::Faulted);
        }
        self.rouse(id);
        self.choose_turns();
    }

    /// Tells the debuggers of a state that is about to be emptied.
    pub(super) fn end_all_debugging(&mut self, ending: &Ending) {
        let sessions = self.debugging.sessions.drain();
        sessions.for_each(|(_, attached)| attached.session.notices.push(Notice::Ended(ending.clone())));
    }

    /// As [`run`](Self::run), for a script that had a debugger when its step began.
    fn run_debugged(&mut self, state: &State, id: ScriptId, fuel: &mut Fuel, admits_call: bool) -> Status {
        let Some(attached) = self.debugging.sessions.get_mut(&id) else {
            return self.run(state.host(), id, fuel);
        };
        let Some(entry) = self.scripts.lookup(id).filter(|entry| !entry.is_stopped) else {
            return Status::Idle;
        };
        if admits_call {
            entry.admit_call();
        }
        attached.is_known_idle = false;
        let world =
            &mut ScriptHost { clock: &state.host().clock, output: &mut *self.output, name: &entry.name };
        // Lua keeps the lock until its call returns, so nobody could let the script go on.
        attached.session.run(&mut entry.script, (&mut self.machine, world), fuel, !state.fence().is_entered())
    }

    /// Sleeps and timers that end meanwhile are seen to when it is let go.
    fn silence_alarm(&mut self, id: ScriptId) {
        if let Some(entry) = self.scripts.lookup(id).filter(|_| self.debugging.is_holding(id)) {
            self.schedule.set_alarm(id, &mut entry.place, None);
        }
    }

    /// Takes the tap away once no debugger is left.
    fn untap(&mut self) {
        if !self.debugging.is_on()
            && let Some(tap) = self.debugging.tap.take()
        {
            self.output = std::mem::replace(&mut tap.lock().output, Box::new(Silence));
        }
    }
}

impl Held<'_> {
    /// Holds a script for a debugger. With `hears_script`, the script's output goes to it too.
    pub fn attach(self, id: ScriptId, notices: Arc<Notices>, hears_script: bool) -> Result<Attachment> {
        let core = &mut *self.core();
        core.check_staying(id)?;
        let entry = core.scripts.get(id)?;
        if core.debugging.has(id) {
            return Err(entry.error("another debugger is attached to it"));
        }
        let session = Session::attach(&mut entry.script, notices)?;
        if hears_script {
            let tap = core.debugging.tap.get_or_insert_with(|| {
                let tap =
                    Arc::new(Mutex::new(Tap::new(std::mem::replace(&mut core.output, Box::new(Silence)))));
                core.output = Box::new(Tapped(tap.clone()));
                tap
            });
            tap.lock().listen(entry.name.clone(), session.notices.clone());
        }
        let attachment = next_serial();
        core.debugging
            .sessions
            .insert(id, Attached { attachment, session, owes_fault: false, is_known_idle: false });
        core.silence_alarm(id);
        core.choose_turns();
        Ok(attachment)
    }

    /// The step that [`watched_step`](Self::watched_step) would take. A script that was held is [`Status::Idle`].
    #[inline(never)]
    pub(super) fn debugged_step(self, id: ScriptId, fuel: &mut Fuel, is_announced: bool) -> Status {
        if self.core().debugging.is_holding(id) {
            // The calls in line for one that has faulted fail at once.
            let mut core = self.core();
            core.scripts
                .lookup(id)
                .filter(|it| it.script.fault().is_some())
                .into_iter()
                .for_each(Entry::admit_call);
            return Status::Idle;
        }
        let announced = if is_announced { self.announce_handler(id) } else { None };
        let mut status =
            announced.unwrap_or_else(|| self.core().run_debugged(self.state, id, fuel, !is_announced));
        if let Status::Builtin(builtin) = status {
            status = self.answer_builtins_by(
                id,
                builtin,
                fuel,
                |builtin, arguments, fuel| self.answer(id, builtin, arguments, fuel),
                |core, fuel| core.run_debugged(self.state, id, fuel, true),
            );
        }
        self.end_slice(id, status);
        let status = self.finish_step(id, status, fuel);
        self.core().silence_alarm(id);
        status
    }

    /// Tells a debugger whose script is let go if nothing more can happen. Returns whether the script is held.
    pub fn announce_idleness(self, attachment: Attachment) -> bool {
        let core = &mut *self.core();
        let is_over = core.schedule.need() == Need::Nothing && !self.state.expects_news();
        let found = core.debugging.sessions.values_mut().find(|attached| attached.attachment == attachment);
        let Some(attached) = found.filter(|attached| !attached.session.is_holding()) else { return true };
        if is_over && !std::mem::replace(&mut attached.is_known_idle, true) {
            attached.session.notices.push(Notice::Idle);
        }
        false
    }

    fn resume_debugged(self, id: ScriptId, motion: Motion) -> Result<()> {
        let core = &mut *self.core();
        let (entry, attached) =
            (core.scripts.get(id)?, core.debugging.sessions.get_mut(&id).ok_or(Error::Unloaded)?);
        if let Some(fault) = entry.script.fault() {
            let ending = Ending::Faulted(fault.to_string());
            core.end_debugging(id, ending);
            return Ok(());
        }
        attached.session.resume(&mut entry.script, motion)?;
        attached.is_known_idle = false;
        if entry.is_stopped {
            attached.session.remark(&entry.script, "it has been stopped, and goes on once it is started");
        }
        core.rouse(id);
        Ok(())
    }

    fn obey(self, id: ScriptId, command: Command) -> Result<Answer> {
        match command {
            Command::Resume(motion) => self.resume_debugged(id, motion).map(|()| Answer::Done),
            Command::Post { event, arguments } => {
                self.post_text(id, &event, &arguments).map(|()| Answer::Done)
            }
            command => {
                let (glue, core) = (self.declarations(), &mut *self.core());
                if let Command::Set { .. } = command {
                    core.check_staying(id)?;
                }
                let entry = core.scripts.get(id)?;
                if command == Command::Queue && !entry.is_stopped {
                    // A tick of its timer that is due belongs there.
                    entry.script.upcoming(self.state.host().clock.now());
                    if !core.debugging.is_holding(id) {
                        core.schedule.enqueue(id, &mut entry.place, Lane::Fresh);
                    }
                }
                let attached = core.debugging.sessions.get_mut(&id).ok_or(Error::Unloaded)?;
                let answer = attached.session.answer(&mut entry.script, command, self.state.name(), &glue);
                core.silence_alarm(id);
                answer
            }
        }
    }
}

impl State {
    /// Answers a debugger. It can detach even while the state is moving.
    pub(crate) fn obey(&self, attachment: Attachment, command: Command) -> Result<Answer> {
        let locked = if command == Command::Detach { self.enter() } else { self.lock() }?;
        let held = locked.held();
        let id = held.core().debugging.find(attachment);
        if command == Command::Detach {
            let mut core = held.core();
            id.into_iter().for_each(|id| core.end_debugging(id, Ending::Detached));
            core.untap();
            return Ok(Answer::Done);
        }
        held.obey(id.ok_or_else(|| Error::Refused("the debugger is no longer attached".into()))?, command)
    }
}

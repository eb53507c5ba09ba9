//! The guard of a state's lock, and what a host may do while it holds one.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;

use lunatik_engine::{Posted, Program};
use lunatik_lso::{EventRef, Value};
use parking_lot::ReentrantMutexGuard;

use super::{Batch, Demand, Guarded, Held, Lane, LoadOptions, ScriptId, State};
use crate::report::{ScriptActivity, ScriptInfo};
use crate::{Error, Result, Source};

/// A locked state. Nothing else happens in the state until this is dropped.
pub struct Locked<'a> {
    state: &'a State,
    /// Taken only by `release`, after which nothing but `drop` runs.
    guard: Option<ReentrantMutexGuard<'a, Guarded>>,
}

impl<'a> Locked<'a> {
    pub(super) fn new(state: &'a State, guard: ReentrantMutexGuard<'a, Guarded>) -> Self {
        guard.enter();
        Self { state, guard: Some(guard) }
    }

    #[inline]
    pub(crate) fn held(&self) -> Held<'_> {
        Held { state: self.state, guarded: self.guard.as_ref().expect("a released guard is only dropped") }
    }

    pub(super) fn is_outermost(&self) -> bool {
        self.held().guarded.depth.get() == 1
    }

    /// Loads scripts and glue, all or nothing. A script replaces any of the same name.
    /// Glue runs in order, and the scripts are there by the time it looks for one. Returns the scripts among `sources`.
    pub fn load(&self, sources: &[Source], options: &LoadOptions) -> Result<Vec<ScriptId>> {
        self.load_batch(&Batch::prepare(self.state.host(), sources, options, || self.held().declarations())?)
    }

    pub(crate) fn load_batch(&self, batch: &Batch) -> Result<Vec<ScriptId>> {
        let held = self.held();
        let loaded = held.load(batch, &|| held.persist(Vec::new()))?;
        held.retry_after(batch);
        Ok(loaded)
    }

    /// Adds a fresh instance of the image that `model` runs, with the same memory limit, in place of any
    /// script of that name. Nothing is read, compiled or verified again.
    pub fn instantiate(&self, model: ScriptId, name: &str) -> Result<ScriptId> {
        let held = self.held();
        held.journaled(|| held.instantiate(model, name).and_then(|id| held.persist(Vec::new()).map(|()| id)))
    }

    /// Removes a script, whatever it is doing.
    pub fn unload(&self, script: ScriptId) -> Result<()> {
        self.held().unload_durably(script)
    }

    /// Holds a script where it is, clocks and all. Events that are posted meanwhile are dropped.
    pub fn stop(&self, script: ScriptId) -> Result<()> {
        self.held().stop(script)?;
        self.held().core().scripts.get(script)?.is_suspended = false;
        self.held().persist_if_possible();
        Ok(())
    }

    /// Lets a stopped script go on. One that has faulted must be reset instead.
    pub fn start(&self, script: ScriptId) -> Result<()> {
        self.held().start(script).map(|()| self.held().persist_if_possible())
    }

    /// Starts a script afresh, which clears a fault. A stopped one stays stopped.
    pub fn reset(&self, script: ScriptId) -> Result<()> {
        self.held().reset(script).map(|()| self.held().persist_if_possible())
    }

    /// Opens more to this state's glue. Nothing that was allowed is taken back.
    pub fn allow(&self, allow: crate::Allow) -> Result<()> {
        self.allow_for(allow, || self.held().persist(Vec::new()))
    }

    /// Grants more to the state's glue, and takes it back if `work` fails.
    pub(crate) fn allow_for<T>(&self, allow: crate::Allow, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if allow == crate::Allow::default() {
            work()
        } else {
            self.held().glue()?.allow(self.held(), allow, work)
        }
    }

    /// The script of that name.
    pub fn find(&self, name: &str) -> Result<ScriptId> {
        let found = self.held().core().scripts.find(name);
        found.ok_or_else(|| {
            let state = self.state.0.name.clone();
            let moved = self.state.host().ledger.moved(&format!("{state}/{name}"));
            moved.unwrap_or(Error::NoSuchScript { state, name: name.into() })
        })
    }

    /// The program that a script runs, which describes its functions and globals.
    pub fn program(&self, script: ScriptId) -> Result<Arc<Program>> {
        Ok(self.held().core().scripts.peek(script)?.script.program().plain().clone())
    }

    /// Queues an event for a script: one of LSL's, or one that its image declares.
    #[inline(always)]
    pub fn post(&self, script: ScriptId, event: impl Into<EventRef>, arguments: &[Value]) -> Result<Posted> {
        self.held().post(script, event.into(), arguments)
    }

    /// Runs scripts for about one slice of fuel. Returns whether any is still ready to run.
    #[inline]
    pub fn turn(&self) -> bool {
        self.state.0.turn_owed.store(false, Relaxed);
        self.held().turn()
    }

    /// Runs Lua, an expression or statements, which finds files from `folder`.
    /// What it prints, and then a line of its results if it has any, are added to `lines`.
    pub fn eval(&self, code: &[u8], folder: &Path, lines: &mut Vec<String>) -> Result<()> {
        let held = self.held();
        held.glue()?.eval(held, code, folder, lines)
    }

    /// Describes one script.
    pub fn script(&self, script: ScriptId) -> Result<ScriptInfo> {
        self.held().core().info(script)
    }

    /// Describes every script, in order of name.
    pub fn scripts(&self) -> Vec<ScriptInfo> {
        let (core, is_frozen) = (self.held().core(), !self.state.is_open());
        let infos = core.scripts.in_order().into_iter().filter_map(|id| core.info(id).ok());
        infos
            .map(
                |info| if is_frozen { ScriptInfo { activity: ScriptActivity::Moving, ..info } } else { info },
            )
            .collect()
    }

    /// Lets those who are waiting for the lock go first.
    pub(super) fn make_way(self) -> Result<Self> {
        let state = self.state;
        if !state.is_wanted() && state.is_open() {
            self.publish();
            return Ok(self);
        }
        drop(self);
        state.lock()
    }

    fn publish(&self) -> Demand {
        self.held().weigh_lua();
        if self.held().core().has_problems {
            self.held().publish_problems();
        }
        let (shared, core) = (&self.state.0, self.held().core());
        shared.scripts.store(core.scripts.len() as u64, Relaxed);
        shared.events.store(core.events, Relaxed);
        shared.faults.store(core.faults, Relaxed);
        core.schedule.demand()
    }

    /// Unlocks, and says what the workers must be asked for.
    pub(super) fn release(&mut self) -> Demand {
        let demand = self.publish();
        if let Some(guard) = self.guard.take() {
            guard.leave();
            ReentrantMutexGuard::unlock_fair(guard);
        }
        // A worker or a closer sets its flag and then tries the lock; we unlock and then read those flags.
        // With a fence on each side, at least one of us sees the other.
        fence(SeqCst);
        if self.state.is_closed() {
            self.state.empty_if_free();
        }
        if self.state.has_mail() { Demand { lane: Some(Lane::Fresh), ..demand } } else { demand }
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        if self.guard.is_some() {
            let demand = self.release();
            self.state.host().pool.book(self.state, demand);
        }
    }
}

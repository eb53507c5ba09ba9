//! The guard of a state's lock, and what a host may do while it holds one.

mod calling;
mod locking;
mod pace;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{compiler_fence, fence};

use lunatik_base::report::{ScriptActivity, ScriptInfo};
use lunatik_base::snapshot::Snapshot;
use lunatik_base::{Allow, Error, LoadOptions, RestoreOptions, Result};
use lunatik_engine::{Posted, Program};
use lunatik_files::Source;
use lunatik_files::object::Folder;
use lunatik_lso::{EventRef, Value};
use parking_lot::ReentrantMutexGuard;

pub use self::pace::Outlook;
use crate::arrival::{Images, Occasion};
use crate::batch::{Batch, Blueprint, Blueprints, Content, Object};
use crate::schedule::{Demand, Lane};
use crate::script_id::ScriptId;
use crate::scripts::Flag;
use crate::state::{Context, Guarded, State};
use crate::{lifecycle, load, memory, posting, restore, run, save};

/// A locked state. Nothing else happens in the state until this is dropped.
pub struct Locked<'a> {
    state: &'a State,
    /// Taken only by `release`, after which nothing but `drop` runs.
    guard: Option<ReentrantMutexGuard<'a, Guarded>>,
}

impl<'a> Locked<'a> {
    #[inline]
    fn new(state: &'a State, guard: ReentrantMutexGuard<'a, Guarded>) -> Self {
        guard.enter();
        Self { state, guard: Some(guard) }
    }

    #[inline]
    pub fn context(&self) -> Context<'_> {
        Context { state: self.state, guarded: self.guard.as_ref().expect("a released guard is only dropped") }
    }

    pub fn load(&self, sources: &[Source], options: &LoadOptions) -> Result<Vec<ScriptId>> {
        self.load_batch(&self.state.engine().prepare(sources, options, || self.context().declarations())?)
    }

    pub fn load_batch(&self, batch: &Batch) -> Result<Vec<ScriptId>> {
        let cx = self.context();
        let loaded = load::load_batch(cx, batch, &|| cx.persist())?;
        cx.existing_glue().inspect(|glue| glue.retry_after(cx, batch));
        Ok(loaded)
    }

    pub fn instantiate(&self, model: ScriptId, name: &str) -> Result<ScriptId> {
        let cx = self.context();
        load::journaled(cx, || {
            load::instantiate(cx, &load::describe(cx, model)?, name).and_then(|id| cx.persist().map(|()| id))
        })
    }

    pub fn unload(&self, script: ScriptId) -> Result<()> {
        lifecycle::unload_durably(self.context(), script)
    }

    pub fn stop(&self, script: ScriptId) -> Result<()> {
        lifecycle::stop(self.context(), script)?;
        self.context().core().scripts.get(script)?.flags.set(Flag::Suspended, false);
        self.context().persist_if_possible();
        Ok(())
    }

    pub fn start(&self, script: ScriptId) -> Result<()> {
        lifecycle::start(self.context(), script).map(|()| self.context().persist_if_possible())
    }

    pub fn reset(&self, script: ScriptId) -> Result<()> {
        lifecycle::reset(self.context(), script).map(|()| self.context().persist_if_possible())
    }

    pub fn allow(&self, allow: Allow) -> Result<()> {
        load::allowing(self.context(), allow, || self.context().persist())
    }

    pub fn find(&self, name: &str) -> Result<ScriptId> {
        let found = self.context().core().scripts.find(name);
        found.ok_or_else(|| {
            let state = self.state.0.name.clone();
            let moved = self.state.moved(&format!("{state}/{name}"));
            moved.unwrap_or(Error::NoSuchScript { state, name: name.into() })
        })
    }

    pub fn program(&self, script: ScriptId) -> Result<Arc<Program>> {
        Ok(self.context().core().scripts.peek(script)?.script.program().plain().clone())
    }

    #[inline(always)]
    pub fn post(&self, script: ScriptId, event: impl Into<EventRef>, arguments: &[Value]) -> Result<Posted> {
        posting::post(self.context(), script, event.into(), arguments)
    }

    #[inline]
    pub fn turn(&self) -> bool {
        self.state.0.turn_owed.store(false, Relaxed);
        run::turn(self.context())
    }

    pub fn restore(&self, snapshot: &[u8], options: &RestoreOptions) -> Result<Vec<ScriptId>> {
        let (snapshot, cx) = (Snapshot::parse(snapshot)?, self.context());
        let images = Images::of(&snapshot, &cx.state.engine().programs)?;
        load::allowing(cx, options.allow, || {
            restore::restore(cx, &snapshot, &images, options, Occasion::Restore, &|| cx.persist())
        })
    }

    pub fn save(&self, script: ScriptId) -> Result<Vec<u8>> {
        save::save_script(self.context(), self.context().state.name(), script, true)
    }

    pub fn save_without_image(&self, script: ScriptId) -> Result<Vec<u8>> {
        save::save_script(self.context(), self.context().state.name(), script, false)
    }

    pub fn save_state(&self) -> Result<Vec<u8>> {
        save::save_state(self.context(), self.context().state.name())
    }

    pub fn resume(&self) -> Result<()> {
        lifecycle::resume(self.context())
    }

    pub fn script(&self, script: ScriptId) -> Result<ScriptInfo> {
        self.context().core().info(script)
    }

    pub fn scripts(&self) -> Vec<ScriptInfo> {
        let (core, is_frozen) = (self.context().core(), !self.state.is_open());
        let mut infos: Vec<_> = core.scripts.in_order().into_iter().flat_map(|id| core.info(id)).collect();
        infos.iter_mut().filter(|_| is_frozen).for_each(|info| info.activity = ScriptActivity::Moving);
        infos
    }

    /// Lets those who are waiting for the lock go first.
    pub(crate) fn make_way(self) -> Result<Self> {
        let state = self.state;
        if !state.is_wanted() && state.is_open() {
            self.publish();
            return Ok(self);
        }
        drop(self);
        state.lock()
    }

    fn publish(&self) -> Demand {
        memory::weigh_glue_and_world(self.context());
        if self.context().core().has_problems {
            lifecycle::publish_problems(self.context());
        }
        if !self.context().core().runners.is_empty() {
            self.wake_runners();
        }
        let (shared, core) = (&self.state.0, self.context().core());
        shared.scripts.store(core.scripts.len() as u64, Relaxed);
        shared.events.store(core.events, Relaxed);
        shared.faults.store(core.faults, Relaxed);
        core.schedule.demand()
    }

    /// One more guard of the lock that this one holds.
    fn again(&self) -> Self {
        Self::new(self.state, self.state.0.guarded.lock())
    }

    /// Unlocks, and says what the workers must be asked for.
    fn release(&mut self) -> Demand {
        let demand = self.publish();
        unlock(self.guard.take());
        self.state.after_unlock(demand)
    }

    /// Drops a guard under which nothing was done that must be published.
    #[inline(always)]
    fn unlock_unchanged(mut self) {
        if !self.context().core().schedule.is_empty() {
            return drop(self);
        }
        let state = self.state;
        unlock(self.guard.take());
        std::mem::forget(self);
        if state.is_closed() | state.has_mail() {
            state.engine().pool.book(state, state.after_unlock(Demand::default()));
        }
    }
}

#[inline(always)]
fn unlock(guard: Option<ReentrantMutexGuard<Guarded>>) {
    if let Some(guard) = guard {
        guard.leave();
        ReentrantMutexGuard::unlock_fair(guard);
    }
    // A worker or a closer sets its flag and then tries the lock; we unlock and then read those flags.
    // With a fence on each side, at least one of us sees the other. On x86 the unlock is that fence already.
    if cfg!(target_arch = "x86_64") { compiler_fence(SeqCst) } else { fence(SeqCst) }
}

impl State {
    /// Does what others have left to the lock's holder, and adds it to the `demand`.
    fn after_unlock(&self, demand: Demand) -> Demand {
        if self.is_closed() {
            self.empty_if_free();
        }
        if self.has_mail() { Demand { lane: Some(Lane::Fresh), ..demand } } else { demand }
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        if self.guard.is_some() {
            let demand = self.release();
            self.state.engine().pool.book(self.state, demand);
        }
    }
}

/// Does now the compiling and translating that a state's scripts would have to wait for, on the guess that
/// the load's glue changes nothing. What fails is done again, and reported, when the load comes to it.
pub fn work_ahead(batch: &mut Batch, state: &State) {
    let Some(locked) = state.lock().ok().filter(|it| it.context().core().scripts.len() > 0) else { return };
    let (declarations, hosted) = (locked.context().declarations(), locked.context().core().hosted.clone());
    drop(locked);
    let Blueprints { each, options, declared_ahead, .. } =
        Arc::get_mut(&mut batch.scripts).expect("the load has not begun");
    let programs = &state.engine().programs;
    let compile = |source: &Source| programs.get(source, &options.language, &declarations).ok();
    for Blueprint { content, .. } in each {
        batch.translated.extend(match content {
            Content::Program(program) => Some(program.clone()),
            Content::Uncompiled(source, ahead) => compile(source).inspect(|it| *ahead = Some(it.clone())),
        });
    }
    for Object { source, ahead } in &mut batch.objects {
        *ahead =
            Folder::unpack(source).and_then(|it| it.compile(source, &options.language, &declarations)).ok();
        batch.translated.extend(ahead.iter().flat_map(Folder::images).filter_map(|image| compile(&image)));
    }
    batch.translated.iter_mut().for_each(|program| *program = programs.variant(program, &hosted));
    *declared_ahead = declarations;
}

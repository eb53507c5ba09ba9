//! Loads a batch into a state, all or nothing.
//!
//! Every change goes into a journal, and a script that is replaced stays, without its name, until the whole
//! load has succeeded.

use std::collections::BTreeSet;
use std::sync::Arc;

use lunatik_engine::{Program, Script};
use lunatik_lso::{Builtin, Image, Signature};
use rustc_hash::FxHashMap;

use super::batch::{Batch, Blueprint, Blueprints, Content, LoadOptions};
use super::schedule::Lane;
use super::scripts::Entry;
use super::{Core, Held, ScriptId};
use crate::budget::load_line;
use crate::glue::{Moment, satisfies};
use crate::{Declarations, Error, Language, Result, Source, names};

/// The scripts of a load whose glue is running.
pub(super) struct Pending {
    scripts: Arc<Blueprints>,
    added: Option<Vec<ScriptId>>,
    /// The newest `admit` policy that has seen them.
    admitted_by: Option<u64>,
}

impl Pending {
    /// For glue that must not have the scripts of its load added yet.
    pub fn with_no_scripts(batch: &Batch) -> Self {
        Self { scripts: batch.scripts.clone(), added: Some(Vec::new()), admitted_by: None }
    }
}

/// Each script added so far.
pub(super) type Journal = Vec<Addition>;

pub(super) struct Addition {
    id: ScriptId,
    displaced: Option<ScriptId>,
    entrance: Entrance,
}

/// How a script comes into its state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Entrance {
    Loaded,
    Restored,
}

/// Says what an image needs that the state's glue has not declared.
pub(super) fn check_needs(image: &Image, declarations: &Declarations) -> Result<(), String> {
    let lacks = |what: &str, wanted: &Signature, own: Option<&Signature>| match own {
        Some(own) => {
            Err(format!("the script needs the {what} {wanted}, but the state's glue declares {own}"))
        }
        None => Err(format!("the script needs the {what} {wanted}, which no glue of this state declares")),
    };
    for import in image.imports() {
        let own = declarations.builtins.get(&import.name);
        if !own.is_some_and(|own| satisfies(own, import)) {
            return lacks("builtin", import, own.map(|own| &own.signature));
        }
    }
    image.declared_events().iter().try_for_each(|event| match declarations.events.get(&event.name) {
        Some(own) if own.parameters == event.parameters => Ok(()),
        own => lacks("event", event, own),
    })
}

impl Core {
    pub(super) fn add(&mut self, script: Script, origin: &Arc<str>, entrance: Entrance) -> Result<ScriptId> {
        let name = script.name().clone();
        if !self.departures.is_empty() {
            self.scripts.find(&name).map_or(Ok(()), |old| self.check_staying(old))?;
        }
        let (id, displaced) = self.scripts.insert(Entry::new(script, name, origin.clone()))?;
        self.journal.get_or_insert_default().push(Addition { id, displaced, entrance });
        let (old, is_suspended) =
            (displaced.and_then(|old| self.scripts.peek(old).ok()), self.is_suspended());
        let flags = old.map_or((is_suspended, is_suspended), |old| (old.is_stopped, old.is_suspended));
        let entry = self.scripts.get(id)?;
        (entry.is_stopped, entry.is_suspended) = flags;
        self.schedule.enqueue(id, &mut entry.place, Lane::Fresh);
        self.account.open(entry, &mut self.schedule.families);
        if let Some(sponsor) = self.sponsor {
            self.join_family(id, sponsor);
            let program = self.scripts.peek(id)?.script.program().clone();
            self.keep_for_family(id, [program]);
            self.check_object_room(id)?;
        }
        Ok(id)
    }

    /// The scripts that a load under way has added, each with the one that it replaces. No hook has heard of them.
    pub fn loading(&self) -> Vec<(ScriptId, Option<ScriptId>)> {
        let loaded = self.journal.iter().flatten().filter(|it| it.entrance == Entrance::Loaded);
        loaded.map(|it| (it.id, it.displaced)).collect()
    }
}

/// What it takes to admit a loaded script again, or a copy of it.
struct Loaded {
    name: Arc<str>,
    origin: Arc<str>,
    program: Arc<Program>,
    memory: u32,
}

impl Held<'_> {
    /// Glue may load scripts while it is being loaded. They stand or fall with the outermost load.
    /// `finish` is the last thing that may fail.
    pub fn load(self, batch: &Batch, finish: &dyn Fn() -> Result<()>) -> Result<Vec<ScriptId>> {
        self.journaled(|| match batch.glue.is_empty() && batch.objects.is_empty() {
            true => self.add_scripts(&batch.scripts).and_then(|added| finish().map(|()| added)),
            false => self.load_with_glue(batch, finish),
        })
    }

    /// Takes back the scripts that `work` adds, if it fails.
    pub fn journaled<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = self.core().journal.as_ref().map(Vec::len);
        self.core().journal.get_or_insert_default();
        let loaded = work();
        if loaded.is_err() {
            self.roll_back(outer.unwrap_or(0));
        }
        if outer.is_none() {
            self.commit();
        }
        loaded
    }

    fn commit(self) {
        let (journal, glue) = (self.core().journal.take(), self.existing_glue());
        let listener = glue.filter(|glue| glue.has_hooks(Moment::Load));
        let mut has_told = false;
        for Addition { id, displaced, entrance } in journal.into_iter().flatten() {
            if log::log_enabled!(log::Level::Info) {
                let name = self.core().scripts.name_of(id);
                let done = if entrance == Entrance::Loaded { "loaded" } else { "restored" };
                name.inspect(|name| log::info!("{done} {}/{name}", self.state.name()));
            }
            if let Some(glue) = listener.as_ref().filter(|_| entrance == Entrance::Loaded) {
                glue.tell_load(self, id, displaced);
                has_told = true;
            }
            displaced.into_iter().for_each(|displaced| _ = self.remove(displaced));
        }
        if has_told && self.state.is_open() {
            self.persist_if_possible();
        }
    }

    /// Undoes all but the first `keep` additions.
    fn roll_back(self, keep: usize) {
        let undone = self.core().journal.get_or_insert_default().split_off(keep);
        for Addition { id, displaced, .. } in undone.into_iter().rev() {
            self.remove(id);
            displaced.into_iter().for_each(|displaced| self.core().scripts.restore_name(displaced));
        }
    }

    /// Has glue require the world, all or nothing. Returns whether this host has one.
    pub fn require_world(self) -> Result<bool> {
        if !self.state.host().settings.world {
            return Ok(false);
        }
        let glue = self.glue()?;
        if !glue.has_world()? {
            self.journaled(|| glue.atomically(self, || glue.world(self).map(drop)))?;
            self.core().has_loaded_world = true;
        }
        Ok(true)
    }

    pub(super) fn instantiate(self, model: ScriptId, name: &str) -> Result<ScriptId> {
        names::check_script(name)?;
        let Loaded { origin, program, memory, .. } = self.describe(model)?;
        let memory = self.admit(name, &origin, &program, memory)?;
        let added = {
            let (host, mut core) = (self.state.host(), self.core());
            let mut script = Script::new(host.programs.variant(&program, &core.hosted), name.into(), memory);
            script.seed(|| host.settings.seed_for(self.state.name(), name));
            core.add(script, &origin, Entrance::Loaded)?
        };
        self.check_room(load_line)?;
        self.assign_shares(&[added]);
        Ok(added)
    }

    fn load_with_glue(self, batch: &Batch, finish: &dyn Fn() -> Result<()>) -> Result<Vec<ScriptId>> {
        let glue = self.glue()?;
        let begin = || {
            self.core().pending = Some(Pending { added: None, ..Pending::with_no_scripts(batch) });
        };
        let rest = || {
            self.add_pending().and_then(|()| self.admit_pending_again())?;
            if !batch.glue.is_empty() {
                self.core().recorded.forget_glue();
            }
            glue.load_objects(self, batch, finish)
        };
        let loaded = if self.is_mended_by(batch) {
            glue.atomically(self, || self.mend(batch, &batch.glue).map(|()| begin()).and_then(|()| rest()))
        } else {
            begin();
            glue.load(self, &batch.glue, rest)
        };
        let added = self.core().pending.take().and_then(|pending| pending.added);
        loaded.map(|()| added.unwrap_or_default())
    }

    /// Adds the scripts that came with the running glue. That happens as late as it can, so that they know
    /// what the glue declares: when it first loads or looks for a script, or else when it ends.
    pub fn add_pending(self) -> Result<()> {
        let waiting = self
            .core()
            .pending
            .as_ref()
            .filter(|pending| pending.added.is_none())
            .map(|pending| pending.scripts.clone());
        if let Some(scripts) = waiting {
            // A policy that is asked meanwhile may look for scripts too.
            let admitted_by = self.glue()?.admit_serial();
            self.core().pending =
                Some(Pending { scripts: scripts.clone(), added: Some(Vec::new()), admitted_by });
            let added = self.add_scripts(&scripts);
            self.core().pending = Some(Pending { scripts, added: added.as_ref().ok().cloned(), admitted_by });
            added?;
        }
        Ok(())
    }

    /// An `admit` policy holds for the scripts that came with its file, even if it was set after they were added.
    fn admit_pending_again(self) -> Result<()> {
        let newest = self.glue()?.admit_serial();
        let unseen = self
            .core()
            .pending
            .as_ref()
            .filter(|pending| pending.admitted_by != newest)
            .and_then(|pending| pending.added.clone());
        for id in unseen.into_iter().flatten() {
            let Ok(Loaded { name, origin, program, memory }) = self.describe(id) else { continue };
            let memory = self.admit(&name, &origin, &program, memory)?;
            self.core()
                .scripts
                .lookup(id)
                .into_iter()
                .for_each(|entry| entry.script.set_memory_limit(memory));
        }
        Ok(())
    }

    /// The program of an image, as this state runs it.
    pub fn program_of(self, image: &Source) -> Result<Arc<Program>> {
        let programs = &self.state.host().programs;
        let program = programs.get(image, &Language::default(), &Declarations::default())?;
        Ok(programs.variant(&program, &self.core().hosted))
    }

    fn describe(self, id: ScriptId) -> Result<Loaded> {
        let mut core = self.core();
        let Entry { script, name, origin, .. } = core.scripts.get(id)?;
        let (program, memory) = (script.program().clone(), script.memory_ceiling());
        Ok(Loaded { name: name.clone(), origin: origin.clone(), program, memory })
    }

    /// The memory limit with which a script may load, if the state has all that it needs and admits it.
    pub(super) fn admit(self, name: &str, origin: &str, program: &Program, memory: u32) -> Result<u32> {
        let image = program.image();
        if !image.imports().is_empty() || !image.declared_events().is_empty() {
            check_needs(image, &self.declarations())
                .map_err(|reason| Error::Source { label: origin.into(), reason })?;
        }
        self.existing_glue().map_or(Ok(memory), |glue| glue.admit(self, name, origin, program, memory))
    }

    /// The options of the load whose glue is running, if any is.
    pub fn pending_options(self) -> Option<LoadOptions> {
        self.core().pending.as_ref().map(|pending| pending.scripts.options.clone())
    }

    fn add_scripts(
        self,
        Blueprints { each, options, memory, declared_ahead }: &Blueprints,
    ) -> Result<Vec<ScriptId>> {
        let (host, declarations) = (self.state.host(), self.declarations());
        let program = |Blueprint { name, origin, content }: &Blueprint| {
            let program = match content {
                Content::Program(program) => program.clone(),
                Content::Uncompiled(_, Some(ahead)) if *declared_ahead == declarations => ahead.clone(),
                Content::Uncompiled(source, _) => {
                    host.programs.get(source, &options.language, &declarations)?
                }
            };
            Ok((self.admit(name, origin, &program, *memory)?, program))
        };
        let programs = each.iter().map(program).collect::<Result<Vec<_>>>()?;

        let mut added = Vec::new();
        for (Blueprint { name, origin, .. }, (memory, program)) in each.iter().zip(programs) {
            let program = host.programs.variant(&program, &self.core().hosted);
            for copy in 1..=options.copies.unwrap_or(1) {
                let name: Arc<str> = match options.copies {
                    Some(_) => format!("{name}.{copy}").into(),
                    None => name.as_str().into(),
                };
                let mut script = Script::new(program.clone(), name.clone(), memory);
                script.seed(|| host.settings.seed_for(self.state.name(), &name));
                let mut core = self.core();
                let replaced = core.scripts.find(&name);
                if let Some(old) = replaced.filter(|_| options.keep) {
                    let old = core.scripts.get(old)?;
                    script.inherit(&mut old.script).map_err(|error| old.error(error))?;
                }
                let id = core.add(script, origin, Entrance::Loaded)?;
                // Glue says itself which family a script is of.
                let is_kin =
                    |old: &ScriptId| core.scripts.peek(*old).is_ok_and(|it| it.place.family.is_some());
                if let Some(old) = replaced.filter(is_kin).filter(|_| !self.state.fence().is_entered()) {
                    core.join_family(id, old);
                }
                drop(core);
                added.push(id);
                // A replacement is let in, as it may be the cure.
                replaced.map_or_else(|| self.check_room(load_line), |_| Ok(()))?;
            }
        }
        self.assign_shares(&added);
        Ok(added)
    }

    /// Has every script, even in mid-handler, come to the host for exactly these of the engine's builtins.
    pub fn set_hosted(self, hosted: BTreeSet<Builtin>) {
        let core = &mut *self.core();
        if hosted == core.hosted {
            return;
        }
        // Each old program is kept alive here, so that its address is not reused meanwhile.
        let mut variants = FxHashMap::default();
        for (_, entry) in core.scripts.iter_mut() {
            let program = entry.script.program();
            let (old, new) = variants
                .entry(Arc::as_ptr(program))
                .or_insert_with(|| (program.clone(), self.state.host().programs.variant(program, &hosted)));
            if !Arc::ptr_eq(old.plain(), new) {
                entry.script.rebind(new.clone());
            }
        }
        core.hosted = hosted;
    }
}

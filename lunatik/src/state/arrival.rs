//! The order in which scripts, glue, its data and its hooks come into a state that has Lua.
//!
//! Glue is brought back by running its files again. They run beside fresh stand-ins for the scripts, whose
//! saved selves take their places afterwards, so nothing that glue does as it loads happens to them twice.

use super::restore::{Arrival, Arriving, Ids, Images, Occasion, Skip};
use super::{Held, ScriptId};
use crate::budget::with_reserve;
use crate::glue::{Glue, Manifest, Moment, Names, OnFailure, Owner};
use crate::snapshot::ScriptRecord;
use crate::{Error, MAX_MEMORY_LIMIT, Result};

impl Held<'_> {
    pub(super) fn arrive_alone(
        self,
        glue: &Glue,
        arrival: &Arrival,
        name: &str,
        occasion: Occasion,
    ) -> Result<Ids> {
        let mut names = Names::default();
        let ids = self.place_all(arrival, occasion, &mut |_, error| Err(error), &mut names)?;
        let id = ids[0];
        names.only = Some((name.into(), id));
        glue.restore_data(self, arrival.data, &mut names, occasion)?;
        self.core().resume_wait(id, names.tokens.get(&id).copied());
        self.require_world_for(glue, Some(id))?;
        self.assign_shares(&ids);
        glue.run_hooks(self, Moment::Restore, Some(id))?;
        self.welcome(id, occasion);
        Ok(ids)
    }

    pub(super) fn arrive_whole(
        self,
        glue: &Glue,
        arrival: &Arrival,
        occasion: Occasion,
        skip: Skip,
    ) -> Result<Ids> {
        let manifest = &Manifest::of(arrival.data)?;
        let on_failure = occasion.on_failure(manifest);
        let mut names =
            Names { lost: arrival.lost.iter().map(|&name| name.into()).collect(), ..Names::default() };
        // A mending brings back only the files that have failed.
        let failed = glue.failed_files();
        glue.recall_shared(self, manifest);
        glue.set_world_failure(None);
        let mut replayed = self.replay(glue, arrival, occasion, manifest, &mut names);
        if on_failure == OnFailure::GoOn {
            // Before the scripts, which are refused if they need a builtin that is not declared.
            replayed = replayed.and_then(|()| glue.mark_lost_builtins(self, manifest));
        }
        // In a mending, the stand-ins have the places of the only copies.
        let placed = (replayed.is_ok() || occasion == Occasion::Mending)
            .then(|| self.place_all(arrival, occasion, skip, &mut names));
        let ids = replayed.and(placed.transpose())?.unwrap_or_default();
        names.stand_ins.drain().for_each(|unclaimed| _ = self.remove(unclaimed));
        glue.restore_data(self, arrival.data, &mut names, occasion)?;
        glue.restore_mail(self, occasion)?;
        ids.iter().for_each(|&id| self.core().resume_wait(id, names.tokens.get(&id).copied()));
        self.reunite(&manifest.families, arrival.images);

        match self.require_world_for(glue, None) {
            Err(error) if on_failure == OnFailure::GoOn && occasion != Occasion::Restore => {
                glue.set_world_failure(Some(&error))
            }
            required => required?,
        }
        // The world is whole before other glue hears of anything.
        glue.run_restore_hooks(self, |owner| owner == Owner::WORLD, on_failure)?;
        glue.tell_untold(self, &names)?;
        let is_back =
            |owner| owner != Owner::WORLD && (occasion != Occasion::Mending || failed.contains(&owner));
        glue.run_restore_hooks(self, is_back, on_failure)?;
        glue.mark_lost_builtins(self, manifest)?;
        self.core().has_problems = true;
        if occasion != Occasion::Mending {
            // Scripts that have been suspended since the last restart have been told of that.
            let is_told = manifest.is_suspended && occasion == Occasion::Restart;
            ids.iter().filter(|_| !is_told).for_each(|&id| self.welcome(id, occasion));
            let name = self.state.name();
            glue.losses(manifest).iter().for_each(|loss| self.state.warn(&format!("state {name:?}: {loss}")));
            if !occasion.is_foreign() && glue.bytes() > with_reserve(self.state.host().settings.lua_memory) {
                self.suspend(vec!["its Lua holds more than --lua-memory allows; restart with more".into()]);
            } else if glue.has_failures() || manifest.is_suspended && !is_told {
                self.suspend(Vec::new());
            }
        }
        Ok(ids)
    }

    /// Runs the saved files beside stand-ins for the scripts, which it notes in `names`.
    fn replay(
        self,
        glue: &Glue,
        arrival: &Arrival,
        occasion: Occasion,
        manifest: &Manifest<&str>,
        names: &mut Names,
    ) -> Result<()> {
        let mut replayed = Ok(());
        if !arrival.glue.is_empty() {
            names.brings_own_policies = glue.admit_serial().is_none();
            replayed = (|| {
                let saved = (arrival.glue, arrival.images);
                let files = glue.revive_files(self, saved, occasion, (manifest, arrival.time))?;
                for arriving in arrival.scripts {
                    // Whatever is wrong with it is found again when its saved self is placed.
                    let _ = self.add_stand_in(arriving, arrival.images);
                }
                glue.restore_data(self, arrival.data, names, occasion)?;
                self.silently(|| glue.replay(self, &files, occasion.on_failure(manifest)))
            })();
        }
        names.stand_ins = self.core().scripts.iter_mut().map(|(id, _)| id).collect();
        replayed
    }

    fn require_world_for(self, glue: &Glue, only: Option<ScriptId>) -> Result<()> {
        match glue.has_world_data(self, only)? && !self.require_world()? {
            true => Err(Error::NoWorld("what was saved".into())),
            false => Ok(()),
        }
    }

    fn add_stand_in(self, arriving: &Arriving, images: &Images) -> Result<ScriptId> {
        let (host, ScriptRecord { name, origin, image, .. }) = (self.state.host(), arriving.record);
        let program = images.find(image, host)?;
        // A stand-in takes memory, which only a sound record may ask for.
        arriving.revive(program.clone(), MAX_MEMORY_LIMIT, host.clock.now())?;
        self.stand_in(name, origin, &program, arriving.memory)
    }

    /// Drops all that is said during `work`.
    fn silently<R>(self, work: impl FnOnce() -> R) -> R {
        let output = std::mem::replace(&mut self.core().output, Box::new(crate::output::Silence));
        let counts = {
            let core = self.core();
            (core.events, core.faults)
        };
        let result = work();
        let core = &mut *self.core();
        (core.output, (core.events, core.faults)) = (output, counts);
        core.faulted.clear();
        result
    }
}

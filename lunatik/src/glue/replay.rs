//! Brings glue back by running its files again, and its `restore` hooks after them.
//!
//! A file that fails is kept, with all that it had registered withdrawn, so that it can be saved and mended.

use std::time::Duration;

use super::archive::GlueFile;
use super::hooks::Moment;
use super::{Glue, Manifest, Owner, next_serial};
use crate::state::{Held, Images, Occasion};
use crate::{Error, Result, Source};

/// What to do about glue that fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnFailure {
    Refuse,
    GoOn,
}

impl Glue {
    /// Saved files, each with what is left of its timers at `time`.
    pub fn revive_files(
        &self,
        held: Held,
        (saved, images): (&[u8], &Images),
        occasion: Occasion,
        (manifest, time): (&Manifest<&str>, Duration),
    ) -> Result<Vec<GlueFile>> {
        let mut files = super::archive::read_files(held, saved, images, occasion)?;
        let indexes: rustc_hash::FxHashMap<_, _> =
            files.iter().map(|file| file.name.clone()).zip(0..).collect();
        for (file, site, left) in manifest.timers(time) {
            if let Some(&index) = indexes.get(file) {
                let file: &mut GlueFile = &mut files[index];
                file.timers.saved.entry(site.into()).or_default().push_back(left);
            }
        }
        Ok(files)
    }

    /// Runs files in the order in which they were first loaded, as each may need those before it.
    /// Those that were reloaded out of that order then run again, so that the same ones have the last word.
    pub fn replay(&self, held: Held, files: &[GlueFile], on_failure: OnFailure) -> Result<()> {
        let mut by_rank: Vec<usize> = (0..files.len()).collect();
        by_rank.sort_by_key(|&index| files[index].rank);
        let in_order = by_rank.chunk_by(|a, b| a < b).next().map_or(0, <[_]>::len);
        let again = &by_rank[in_order..];
        let first_round = (0..files.len()).map(|index| (index, again.contains(&index)));

        self.set_restoring(held, true)?;
        let mut runs = first_round.chain(again.iter().map(|&index| (index, false)));
        let outcome = runs.try_for_each(|(index, runs_again)| {
            let file = GlueFile { rank: next_serial(), ..files[index].clone() };
            match self.run_saved(held, file.clone()) {
                Err(error) if on_failure == OnFailure::Refuse && !runs_again => Err(error),
                Err(error) => self.give_up(held, file, &error),
                Ok(()) => Ok(()),
            }
        });
        self.set_restoring(held, false).and(outcome)
    }

    fn run_saved(&self, held: Held, file: GlueFile) -> Result<()> {
        for (name, program) in &file.found {
            held.stand_in(name, name, program, None)?;
        }
        let chunk = self.fenced(held, || self.compile_file(&file.source))?;
        self.run_file(held, &chunk, file).map(drop)
    }

    fn give_up(&self, held: Held, file: GlueFile, error: &Error) -> Result<()> {
        let file = GlueFile { failure: Some(error.to_string()), ..file };
        self.with_reserve(held, || self.replace_file(file)).map(|_| self.publish(held))
    }

    /// Runs the `restore` hooks of a whole state: the world's, or all others.
    pub fn run_restore_hooks(&self, held: Held, of_world: bool, on_failure: OnFailure) -> Result<()> {
        for hook in self.hooks(Moment::Restore).iter().filter(|it| (it.owner == Owner::WORLD) == of_world) {
            let has_failed =
                || self.supplied.borrow().file(hook.owner).is_some_and(|it| it.failure.is_some());
            match if has_failed() { Ok(()) } else { self.run_hook(held, hook, Moment::Restore, None) } {
                Ok(()) => {}
                Err(error) if on_failure == OnFailure::Refuse || hook.owner == Owner::default() => {
                    return Err(error);
                }
                Err(error) if of_world => self.give_up_world(&error),
                Err(error) => {
                    let file = self.at_rest(held, hook.owner);
                    self.give_up(held, file, &error)?;
                }
            }
        }
        Ok(())
    }

    /// A file as a restore would have it before it runs.
    fn at_rest(&self, held: Held, owner: Owner) -> GlueFile {
        let mut file =
            GlueFile { timers: Default::default(), ..self.supplied.borrow().files[owner.index()].clone() };
        for (name, site, left) in self.initial_timers(held.state.host().clock.now()) {
            if name == file.name {
                file.timers.saved.entry(site).or_default().push_back(left);
            }
        }
        file
    }

    pub fn give_up_world(&self, error: &Error) {
        self.supplied.borrow_mut().world_failure.get_or_insert_with(|| error.to_string());
    }

    /// Puts a file in the place of any of its name, to be run by the next replay. It takes over that one's timers.
    pub fn swap_file(&self, held: Held, source: &Source) -> Result<()> {
        let old = self.supplied.borrow().owner_named(&source.name());
        let timers = old.map(|owner| self.at_rest(held, owner).timers).unwrap_or_default();
        self.give_up(held, GlueFile { timers, ..GlueFile::new(source) }, &Error::Abandoned)
    }

    /// Why the file of that name did not come back, if it did not.
    pub fn failure_of(&self, name: &str) -> Option<String> {
        let supplied = self.supplied.borrow();
        supplied.file(supplied.owner_named(name)?)?.failure.clone()
    }

    pub fn has_failures(&self) -> bool {
        let supplied = self.supplied.borrow();
        supplied.world_failure.is_some() || supplied.files.iter().any(|file| file.failure.is_some())
    }

    /// What has not come back and needs somebody's attention, each as a sentence.
    pub fn problems(&self) -> Vec<String> {
        let supplied = self.supplied.borrow();
        let world = supplied.world_failure.iter().map(|reason| {
            format!("the world could not be brought back ({reason}); put that right, and restart the daemon")
        });
        let files = supplied.files.iter().filter_map(|file| {
            let reason = file.failure.as_ref()?;
            Some(format!(
                "{}.lua could not be brought back ({reason}); mend it, and load it again",
                file.name
            ))
        });
        let is_explained = |owner| supplied.file(owner).is_some_and(|file| file.failure.is_some());
        let builtins = supplied.lost.iter().filter(|(_, owner)| !is_explained(**owner)).map(|(name, _)| {
            format!(
                "the builtin {name} is lost, as no glue file supplies it when it loads; its callers fault until \
                 lsl.builtin supplies or withdraws it"
            )
        });
        world.chain(files).chain(builtins).collect()
    }
}

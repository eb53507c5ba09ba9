//! Brings glue back by running its files again, and its `restore` hooks after them.
//!
//! A file that fails is kept, with all that it had registered withdrawn, so that it can be saved and mended.

use std::time::Duration;

use super::archive::GlueFile;
use super::hooks::Moment;
use super::timers::Initial;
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
        for (file, timer) in manifest.timers(time) {
            if let Some(file) = indexes.get(file).map(|&index: &usize| &mut files[index]) {
                file.timers.saved.push_back(timer);
            }
        }
        if occasion == Occasion::Mending {
            // The others are running as they should.
            files.retain(|file| self.failure_of(&file.name).is_some());
            files.iter_mut().for_each(|file| file.timers.is_edited = true);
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
            let run = || self.run_saved(held, file.clone());
            // The files after one that is to run again may need what it has done before it failed.
            match if runs_again { run() } else { self.atomically(held, run) } {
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
        self.with_room(held, || self.fenced(held, || self.replace_file(file))).map(|_| self.publish(held))
    }

    /// Runs the `restore` hooks of a whole state whose owners are `chosen`.
    pub fn run_restore_hooks(
        &self,
        held: Held,
        chosen: impl Fn(Owner) -> bool,
        on_failure: OnFailure,
    ) -> Result<()> {
        for hook in self.hooks(Moment::Restore).iter().filter(|hook| chosen(hook.owner)) {
            let run = || self.run_hook(held, hook, Moment::Restore, None);
            let has_failed = self.supplied.borrow().file(hook.owner).map(|file| file.failure.is_some());
            let ran = match has_failed {
                Some(true) => Ok(()),
                Some(false) if on_failure == OnFailure::GoOn => self.atomically(held, run),
                _ => run(),
            };
            match ran {
                Ok(()) => {}
                Err(error) if on_failure == OnFailure::Refuse || hook.owner == Owner::default() => {
                    return Err(error);
                }
                Err(error) if hook.owner == Owner::WORLD => self.set_world_failure(Some(&error)),
                Err(error) => {
                    let file = self.supplied.borrow().files[hook.owner.index()].clone();
                    self.give_up(
                        held,
                        GlueFile { timers: self.timers_of(held, &file.name), ..file },
                        &error,
                    )?;
                }
            }
        }
        Ok(())
    }

    /// The timers of a file, as the next to run under its name takes them over.
    pub(super) fn timers_of(&self, held: Held, file: &str) -> Initial {
        let (mut timers, all) = (Initial::default(), self.initial_timers(held.state.host().clock.now()));
        timers.saved.extend(all.into_iter().filter(|(name, _)| name == file).map(|(_, timer)| timer));
        timers.is_edited = true;
        timers
    }

    pub fn set_world_failure(&self, error: Option<&Error>) {
        self.supplied.borrow_mut().world_failure = error.map(Error::to_string);
    }

    /// Puts files in the place of any of their names, to be run by a mending. The others that have failed run
    /// after them, then and at every later restore, as they may need them.
    pub fn swap_files(&self, held: Held, sources: &[&Source]) -> Result<()> {
        let failed = self.failed_files();
        for source in sources {
            let file = GlueFile { timers: self.timers_of(held, &source.name()), ..GlueFile::new(source) };
            self.give_up(held, file, &Error::Abandoned)?;
        }
        let supplied = &mut *self.supplied.borrow_mut();
        let mut others: Vec<_> =
            supplied.files.iter_mut().zip(1..).filter(|(_, it)| failed.contains(&Owner(*it))).collect();
        others.retain(|(file, _)| sources.iter().all(|source| source.name() != file.name));
        others.sort_by_key(|(file, _)| file.rank);
        others.into_iter().for_each(|(file, _)| file.rank = next_serial());
        Ok(())
    }

    pub fn failed_files(&self) -> Vec<Owner> {
        let files = &self.supplied.borrow().files;
        files
            .iter()
            .zip(1..)
            .filter(|(file, _)| file.failure.is_some())
            .map(|(_, number)| Owner(number))
            .collect()
    }

    /// Has messages wait for a receiver that may yet be mended, or be refused if there is none.
    pub fn keep_messages(&self, held: Held, keeps: bool) {
        let callbacks = &mut self.supplied.borrow_mut().callbacks;
        if keeps { drop(callbacks.open_mailbox(held)) } else { callbacks.close_unread_mailbox() }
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
        let is_explained = |owner| match supplied.file(owner) {
            Some(file) => file.failure.is_some(),
            None => owner == Owner::WORLD && self.has_failures(),
        };
        let builtins = supplied.lost.iter().filter(|(_, owner)| !is_explained(**owner)).map(|(name, _)| {
            format!(
                "the builtin {name} is lost, as no glue file supplies it when it loads; its callers fault until \
                 lsl.builtin supplies or withdraws it"
            )
        });
        world.chain(files).chain(builtins).collect()
    }
}

//! A state whose glue did not come back whole. Its scripts are stopped, with their data, and its timers and
//! messages wait, until somebody starts them. Meanwhile it can be listed, saved, moved and given mended glue.
//!
//! A suspended script is saved as a running one, so a restart at which the glue works lets it go on.

use std::time::Duration;

use super::batch::Batch;
use super::load::Pending;
use super::restore::{Arrival, Arriving, Images, Occasion};
use super::{Core, Held, Locked, State};
use crate::glue::{Leniency, Moment};
use crate::snapshot::{ScriptRecord, decoded, encoded};
use crate::{Error, Result, Source};

#[derive(Default)]
pub(super) struct Suspension {
    /// What was wrong beside its glue, each as a sentence.
    damage: Vec<String>,
}

impl Core {
    pub fn is_suspended(&self) -> bool {
        self.suspension.is_some()
    }

    /// Whether glue's timers and messages must wait, as what they would post to a script would be dropped.
    pub fn holds_callbacks(&self) -> bool {
        self.is_suspended() && self.scripts.len() > 0
    }
}

impl State {
    /// What did not come back when it was restored, and what to do about that. It does not wait for the state.
    pub fn problems(&self) -> Vec<String> {
        self.0.problems.lock().clone()
    }
}

impl Held<'_> {
    /// Stops every script that is running, until the state is resumed.
    pub fn suspend(self, damage: Vec<String>) {
        let ids: Vec<_> = self.core().scripts.iter_mut().map(|(id, _)| id).collect();
        for id in ids {
            let is_running = self.core().scripts.peek(id).is_ok_and(|entry| !entry.is_stopped);
            if is_running && self.stop(id).is_ok() {
                self.core().scripts.lookup(id).into_iter().for_each(|entry| entry.is_suspended = true);
            }
        }
        self.core().suspension.get_or_insert_default().damage.extend(damage);
        self.core().has_problems = true;
        if let Some(glue) = self.existing_glue() {
            glue.keep_messages(self, glue.has_failures());
            glue.set_alarm(self);
        }
    }

    /// Lets timers and messages go on, and checkpoints write over what was damaged.
    pub(super) fn end_suspension(self) {
        if self.core().suspension.take().is_some() {
            self.core().recorded.forget_glue();
            self.existing_glue().inspect(|glue| glue.set_alarm(self));
        }
    }

    /// Copies the state's problems to where `status` finds them, and logs those that are new.
    #[cold]
    pub(super) fn publish_problems(self) {
        let (name, mut found) = (self.state.name(), Vec::new());
        found.extend(self.core().suspension.iter().flat_map(|suspension| suspension.damage.clone()));
        found.extend(self.existing_glue().map(|glue| glue.problems()).unwrap_or_default());
        if self.core().holds_callbacks() {
            found.push(format!("its scripts are stopped, with their data, until `lunatik start {name}`"));
        } else if found.is_empty() {
            self.end_suspension();
        }
        self.core().has_problems = !found.is_empty();
        let found: Vec<_> = found.iter().map(|problem| format!("state {name:?}: {problem}")).collect();
        let known = std::mem::replace(&mut *self.state.0.problems.lock(), found.clone());
        found.iter().filter(|problem| !known.contains(problem)).for_each(|problem| self.state.warn(problem));
    }

    /// Whether a load brings a file that did not come back, while nothing has run without it.
    pub(super) fn is_mended_by(self, batch: &Batch) -> bool {
        let has_failed =
            |it: &&Source| self.existing_glue().is_some_and(|glue| glue.failure_of(&it.name()).is_some());
        self.core().is_suspended() && batch.glue.iter().any(has_failed)
    }

    /// Brings the state back again where it is, with the glue of a load in place of the files of those names.
    /// It fails if any of those does.
    pub(super) fn mend(self, batch: &Batch, sources: &[&Source]) -> Result<()> {
        let (glue, now) = (self.glue()?, self.state.host().clock.now());
        glue.run_hooks(self, Moment::Save, None)?;
        glue.swap_files(self, sources)?;
        let data = &glue.save_data(self, None, Leniency::LeaveOut, Duration::ZERO)?.0;
        let (mut images, mut saved) = (Images::default(), Vec::new());
        glue.programs().into_iter().for_each(|program| images.insert(program));
        {
            let Core { scripts, scratch, .. } = &mut *self.core();
            for slot in scripts.slots() {
                let Some(entry) = scripts.named_at(slot) else { continue };
                images.insert(entry.script.program().clone());
                saved.push((entry.script.memory_ceiling(), encoded(&entry.record(now, scratch))));
            }
        }
        let arriving = saved.iter().map(|(memory, record)| {
            Ok(Arriving {
                record: decoded::<ScriptRecord>(record)?,
                memory: Some(*memory),
                age: Duration::ZERO,
            })
        });
        let scripts = &arriving.collect::<Result<Vec<_>>>()?;
        let arrival = Arrival { glue: &glue.save_files(), data, ..Arrival::of(scripts, &images) };

        // What the files do to the stand-ins must not end the suspension. They compile as the load says.
        let suspension = self.core().suspension.take();
        self.core().pending = Some(Pending::with_no_scripts(batch));
        let arrived = self.arrive(&arrival, Occasion::Mending, &mut |_, error| Err(error), &|| Ok(()));
        {
            let core = &mut *self.core();
            (core.pending, core.suspension) = (None, suspension);
        }
        self.suspend(Vec::new());
        let failure = sources.iter().find_map(|source| glue.failure_of(&source.name()));
        arrived.and_then(|_| failure.map_or(Ok(()), |reason| Err(Error::Lua(reason))))
    }

    /// Tries the files that did not come back again, after a load of other glue that they may have needed.
    pub(super) fn retry_after(self, batch: &Batch) {
        let has_failures = self.existing_glue().is_some_and(|glue| glue.has_failures());
        if has_failures && !batch.glue.is_empty() && self.core().is_suspended() {
            // What still fails stays among the problems.
            let _ = self.mend(batch, &[]);
            self.persist_if_possible();
        }
    }
}

impl Locked<'_> {
    /// Starts the scripts that came back stopped because glue did not, which [`State::problems`] tells of.
    pub fn resume(&self) -> Result<()> {
        let held = self.held();
        let waiting: Vec<_> = held
            .core()
            .scripts
            .iter_mut()
            .filter(|(_, entry)| entry.is_suspended)
            .map(|(id, _)| id)
            .collect();
        let is_in_vain = waiting.is_empty() && held.core().scripts.len() > 0;
        if is_in_vain && !held.core().is_suspended() {
            return Err(Error::Argument(format!(
                "no script of state {:?} waits for its glue; name the one to start, as STATE/NAME",
                held.state.name()
            )));
        }
        held.end_suspension();
        for id in waiting {
            let mut core = held.core();
            if !core.is_leaving(id) {
                core.unstop(id, held.state.host().clock.now());
            }
        }
        held.persist_if_possible();
        Ok(())
    }
}

//! A state as records of the store, and which of them have changed since they were last written.

use std::sync::Arc;
use std::time::Duration;

use lunatik_engine::Program;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::departure::Departure;
use super::scripts::Touched;
use super::{Core, Held, State};
use crate::glue::{Leniency, Moment};
use crate::snapshot::{Digest, ScriptRecord, encoded};
use crate::store::keys::{self, Part};
use crate::store::{Changes, Store, set};
use crate::{Allow, Result, ScriptId};

/// What a state has been given, and where it or its scripts are going.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Head {
    pub is_dedicated: bool,
    pub allow: Allow,
    pub departures: Vec<Departure>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredScript<'a> {
    #[serde(borrow)]
    pub script: ScriptRecord<'a>,
    pub memory: u32,
    /// By the store's time.
    pub saved_at: Duration,
}

/// What the store has of a state. Whatever is not known here is written again.
#[derive(Default)]
pub(super) struct Recorded {
    head: Vec<u8>,
    glue_version: Option<u64>,
    data: Option<Digest>,
    images: FxHashSet<Digest>,
    /// Images that nothing uses are deleted when there are this many, so that the search is amortised.
    sweep_at: usize,
    /// A record that could not be read may need one of them.
    keeps_images: bool,
    /// The record of its glue or of its data could not be read, and stays until the user goes on without it.
    keeps_glue: bool,
    /// Another node is reading it, so checkpoints leave it alone.
    is_sealed: bool,
}

impl Recorded {
    /// Has the next checkpoint write the glue and its data, whatever is there.
    pub fn forget_glue(&mut self) {
        (self.glue_version, self.data, self.keeps_glue) = (None, None, false);
    }

    fn add_image(&mut self, state: &str, program: &Program, changes: &mut Changes) {
        if self.images.insert(*program.digest()) {
            let key = keys::of_part(state, Part::Image(program.digest()));
            changes.push(set(key, program.image().bytes().into()));
        }
    }
}

impl State {
    /// Stops the state and writes all of it, for another node to go on from.
    pub(crate) fn seal(&self, absence: String) -> Result<()> {
        let locked = self.lock()?;
        self.freeze(absence);
        locked.held().persist(Vec::new()).inspect_err(|_| self.thaw())?;
        locked.held().core().recorded.is_sealed = true;
        Ok(())
    }

    /// Lets a state that was sealed go on here.
    pub(crate) fn unseal(&self) {
        if let Ok(locked) = self.enter() {
            locked.held().core().recorded.is_sealed = false;
            self.thaw();
        }
    }
}

impl Held<'_> {
    /// Hands the store all that has changed, for its next transaction.
    pub fn stage(self, store: &Store) -> Result<()> {
        if self.core().recorded.is_sealed {
            return Ok(());
        }
        self.capture(store).map(|(changes, _)| store.stage(self.state, changes))
    }

    /// Writes all that has changed, and `more`, if the host is durable. After a failure none of it is stored.
    /// Within Lua a state is between two consistent moments, so that is left to the next checkpoint.
    pub fn persist(self, more: Changes) -> Result<()> {
        let Some(store) = self.state.host().store.as_ref().filter(|_| !self.state.fence().is_entered())
        else {
            return Ok(());
        };
        let (mut changes, touched) = self.capture(store)?;
        changes.extend(more);
        store.commit(self.state, changes).inspect_err(|_| {
            let core = &mut *self.core();
            core.scripts.touch_again(touched);
            let Recorded { keeps_images, keeps_glue, .. } = core.recorded;
            core.recorded = Recorded { keeps_images, keeps_glue, ..Recorded::default() };
        })
    }

    /// For a change that must not be refused for want of disk. The next checkpoint reports the failure.
    pub fn persist_if_possible(self) {
        let _ = self.persist(Vec::new());
    }

    /// Removes a script, and first its record. Recovery tells the hooks of a script whose record is gone.
    pub fn unload_durably(self, id: ScriptId) -> Result<()> {
        let name = self.core().scripts.peek(id)?.name.clone();
        if self.state.host().store.is_none() {
            return self.unload(id);
        }
        let has_hooks = self.existing_glue().is_some_and(|glue| glue.note_unloading(self, id));
        self.delete_record(&name)?;
        self.unload(id)?;
        if has_hooks {
            self.persist_if_possible();
        }
        Ok(())
    }

    /// Deletes the record of a script that could not be brought back. Returns whether there was one.
    pub fn drop_lost_script(self, name: &str) -> Result<bool> {
        let subject = format!("{}/{name}", self.state.name());
        let store =
            self.state.host().store.as_ref().filter(|store| !name.is_empty() && store.has_problem(&subject));
        let Some(store) = store else { return Ok(false) };
        self.delete_record(name)?;
        store.set_problem(&subject, None);
        Ok(true)
    }

    fn delete_record(self, name: &str) -> Result<()> {
        let mut changes = self.state.host().ledger.stop_forwarding(&format!("{}/{name}", self.state.name()));
        changes.push((keys::of_part(self.state.name(), Part::Script(name)), None));
        self.persist(changes)
    }

    /// The store has this state as it now is, but for the events of its arrival.
    pub fn note_recovery(self, head: &Head, images: Vec<Digest>, is_whole: bool, keeps_glue: bool) {
        let images = images.into_iter().collect();
        self.core().recorded =
            Recorded { images, keeps_images: !is_whole, keeps_glue, ..Recorded::default() };
        self.recall_departures(&head.departures);
    }

    fn capture(self, store: &Store) -> Result<(Changes, Touched)> {
        // Glue goes first, as its hook may change scripts.
        let mut changes = self.capture_glue(store)?;
        let (state, clock) = (self.state.name(), &self.state.host().clock);
        let allow = self.existing_glue().map(|glue| glue.granted()).unwrap_or_default();
        let Core { scripts, recorded, departures, scratch, schedule, .. } = &mut *self.core();

        let departures = departures.iter().map(|(_, departure)| departure.clone()).collect();
        let head = encoded(&Head { is_dedicated: self.state.booking().is_dedicated(), allow, departures });
        if head != recorded.head {
            changes.push(set(keys::of_part(state, Part::Head), head.clone()));
            recorded.head = head;
        }
        let touched = scripts.take_touched();
        let gone = touched.removed.iter().filter(|name| scripts.find(name).is_none());
        changes.extend(gone.map(|name| (keys::of_part(state, Part::Script(name)), None)));
        let (now, saved_at) = (clock.now(), store.time(clock));
        for &slot in &touched.slots {
            let Some(entry) = scripts.named_at(slot) else { continue };
            if recorded.keeps_images {
                store.set_problem(&format!("{state}/{}", entry.name), None);
            }
            recorded.add_image(state, entry.script.program(), &mut changes);
            let (key, memory) =
                (keys::of_part(state, Part::Script(&entry.name)), entry.script.memory_ceiling());
            changes.push(set(
                key,
                encoded(&StoredScript { script: entry.record(now, scratch), memory, saved_at }),
            ));
        }
        // A family takes on programs only as scripts are added.
        for program in schedule.families.programs().take_while(|_| !touched.slots.is_empty()) {
            recorded.add_image(state, program, &mut changes);
        }
        if recorded.images.len() >= recorded.sweep_at && !recorded.keeps_images {
            let of_glue = self.existing_glue().map(|glue| glue.programs()).unwrap_or_default();
            let used = scripts
                .programs()
                .chain(&of_glue)
                .chain(schedule.families.programs())
                .map(|program| *program.digest());
            let used: FxHashSet<_> = used.collect();
            let unused = recorded.images.extract_if(|digest| !used.contains(digest));
            changes.extend(unused.map(|digest| (keys::of_part(state, Part::Image(&digest)), None)));
            recorded.sweep_at = 2 * recorded.images.len() + 4;
        }
        Ok((changes, touched))
    }

    fn capture_glue(self, store: &Store) -> Result<Changes> {
        let (state, mut changes) = (self.state.name(), Changes::new());
        let Some(glue) = self.existing_glue().filter(|_| !self.core().recorded.keeps_glue) else {
            return Ok(changes);
        };
        let entry = |part, value: Vec<u8>| match keys::of_part(state, part) {
            key if value.is_empty() => (key, None),
            key => set(key, value),
        };
        // A load's hooks have yet to run, and the data says so.
        let is_loading = self.core().journal.as_ref().is_some_and(|journal| !journal.is_empty());
        if glue.may_have_changed()
            || is_loading && glue.hears_of_loads()
            || self.core().recorded.data.is_none()
        {
            let hooked = glue.run_hooks(self, Moment::Save, None);
            glue.mark_mail_saved();
            let (data, left_out) =
                glue.save_data(self, None, Leniency::LeaveOut, store.time(&self.state.host().clock))?;
            let problem = hooked.err().or(left_out).map(|error| format!("state {state:?}: {error}"));
            store.set_problem_of(self.state, &format!("{state}/"), problem);
            glue.mark_unchanged();
            let digest = Some(Sha256::digest(&data).into());
            if std::mem::replace(&mut self.core().recorded.data, digest) != digest {
                changes.push(entry(Part::Data, data));
            }
        }
        let recorded = &mut self.core().recorded;
        if recorded.glue_version.replace(glue.version()) != Some(glue.version()) {
            changes.push(entry(Part::Glue, glue.save_files()));
            glue.programs()
                .iter()
                .map(Arc::as_ref)
                .for_each(|it| recorded.add_image(state, it, &mut changes));
        }
        Ok(changes)
    }
}

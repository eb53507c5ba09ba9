//! Takes snapshots of a script and of a whole state. What is saved goes on unharmed.

use std::sync::Arc;
use std::time::Duration;

use lunatik_engine::Program;
use rustc_hash::FxHashSet;

use super::scripts::Entry;
use super::{Core, Held, Locked, ScriptId};
use crate::Result;
use crate::glue::{Leniency, Moment};
use crate::snapshot::{Header, ScriptRecord, Writer, check_glue_size};

impl Entry {
    pub(super) fn record<'a>(&'a mut self, now: Duration, body: &'a mut Vec<u8>) -> ScriptRecord<'a> {
        body.clear();
        self.script.save((!self.is_stopped).then_some(now), body);
        let image = self.script.program().digest();
        let is_stopped = self.is_stopped && !self.is_suspended;
        ScriptRecord { name: &self.name, origin: &self.origin, image, is_stopped, body }
    }
}

impl Held<'_> {
    /// Runs glue's hooks, and gives its data.
    fn glue_data(self, script: Option<ScriptId>) -> Result<Vec<u8>> {
        let Some(glue) = self.existing_glue() else { return Ok(Vec::new()) };
        glue.run_hooks(self, Moment::Save, script)?;
        Ok(glue.save_data(self, script, Leniency::Refuse, Duration::ZERO)?.0)
    }

    /// `state` is the name that the snapshot gives this state, here and below.
    pub fn save_script(self, state: &str, id: ScriptId, has_image: bool) -> Result<Vec<u8>> {
        self.core().scripts.get(id)?;
        let data = &self.glue_data(Some(id))?;
        let mut writer = Writer::new(&Header {
            state,
            is_whole: false,
            glue: &[],
            data,
            images: has_image.into(),
            scripts: 1,
        });
        let core = &mut *self.core();
        let (was_running, entry) = (core.left_running(id), core.scripts.get(id)?);
        if has_image {
            writer.image(entry.script.program().image().bytes())?;
        }
        let record = entry.record(self.state.host().clock.now(), &mut core.scratch);
        writer.script(&ScriptRecord { is_stopped: record.is_stopped && !was_running, ..record })?;
        writer.finish()
    }

    pub fn save_state(self, state: &str) -> Result<Vec<u8>> {
        let data = &self.glue_data(None)?;
        let (glue, of_glue) =
            &self.existing_glue().map(|glue| (glue.save_files(), glue.programs())).unwrap_or_default();
        check_glue_size(glue)?;
        let kept = &self.core().kept_programs();
        let Core { scripts, scratch, .. } = &mut *self.core();
        let mut seen = FxHashSet::default();
        let programs =
            scripts.programs().chain(of_glue).chain(kept).filter(|program| seen.insert(*program.digest()));
        let programs: Vec<Arc<Program>> = programs.cloned().collect();

        let images = programs.len() as u32;
        let mut writer =
            Writer::new(&Header { state, is_whole: true, glue, data, images, scripts: scripts.len() as u32 });
        programs.iter().try_for_each(|program| writer.image(program.image().bytes()))?;
        let now = self.state.host().clock.now();
        for slot in scripts.slots() {
            scripts.named_at(slot).map_or(Ok(()), |entry| writer.script(&entry.record(now, scratch)))?;
        }
        writer.finish()
    }
}

impl Locked<'_> {
    /// A snapshot of a script, wherever it is in its work, with its image and its `script.store`.
    ///
    /// ```
    /// use lunatik::{LoadOptions, RestoreOptions, Source, State, Value};
    ///
    /// let (here, there) = (State::standalone(Default::default())?, State::standalone(Default::default())?);
    /// let code = "integer n; integer next() { return ++n; } default { timer() {} }";
    /// let script = here.lock()?.load(&[Source::new("counter.lsl", code)], &LoadOptions::default())?[0];
    /// here.call_named(script, "next", &[])?;
    ///
    /// let snapshot = here.lock()?.save(script)?;
    /// let copy = there.lock()?.restore(&snapshot, &RestoreOptions::default())?[0];
    /// assert_eq!(there.call_named(copy, "next", &[])?, Some(Value::Integer(2)));
    /// # Ok::<(), lunatik::Error>(())
    /// ```
    pub fn save(&self, script: ScriptId) -> Result<Vec<u8>> {
        self.held().save_script(self.held().state.name(), script, true)
    }

    /// A snapshot that only names the script's image, so it opens only in a host that has that loaded.
    pub fn save_without_image(&self, script: ScriptId) -> Result<Vec<u8>> {
        self.held().save_script(self.held().state.name(), script, false)
    }

    /// A snapshot of every script, with the state's glue files, their stored data and its waiting messages.
    pub fn save_state(&self) -> Result<Vec<u8>> {
        self.held().save_state(self.held().state.name())
    }
}

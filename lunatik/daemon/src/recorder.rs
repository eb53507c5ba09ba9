//! A state as records of the store, and which of them have changed since they were last written.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lunatik_base::snapshot::{Digest, ScriptRecord};
use lunatik_base::{Allow, Departure, Result, encoded, encoded_in};
use lunatik_engine::Program;
use lunatik_glue::Glue;
use lunatik_state::{Context, Core, SavedData as _, State, Storage, Touched, WorldChange, family};
use lunatik_store::keys::Part;
use lunatik_store::{Changes, Partition, Store, keys, set};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::ledger::Ledger;

/// A checkpoint looks for unused images in so many scripts, and in as many more as it writes.
const SWEPT_SLOTS: usize = 1024;

/// A state's first record: its worker, its grants, and the moves that are under way.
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
pub(crate) struct Recorded {
    head: Vec<u8>,
    glue_version: Option<u64>,
    data: Option<Digest>,
    images: FxHashSet<Digest>,
    /// Images that nothing uses are deleted when there are this many, so that the search is amortised.
    sweep_at: usize,
    /// While that search is under way: the next slot to look at, and the images that have been seen in use.
    sweep: Option<(u32, FxHashSet<Digest>)>,
    /// No image is deleted, because a damaged record may need it.
    keeps_images: bool,
    /// The record of its glue or of its data could not be read, and stays until the user goes on without it.
    keeps_glue: bool,
    /// Another node is reading it, so checkpoints leave it alone.
    is_sealed: bool,
}

impl Recorded {
    fn add_image(&mut self, state: &str, program: &Program, changes: &mut Changes) {
        self.sweep.iter_mut().for_each(|(_, used)| _ = used.insert(*program.digest()));
        if self.images.insert(*program.digest()) {
            let key = keys::of_part(state, Part::Image(program.digest()));
            changes.push(set(key, program.image().bytes().into()));
        }
    }

    /// Goes on with the search for images that nothing uses. It is spread over checkpoints, so that none is long.
    fn sweep_images(&mut self, cx: Context, work: usize, changes: &mut Changes) {
        if self.keeps_images || self.sweep.is_none() && self.images.len() < self.sweep_at {
            return;
        }
        let ((next, mut used), core) = (self.sweep.take().unwrap_or_default(), &mut *cx.core());
        let end = core.scripts.slots().end.min(next.saturating_add(work as u32));
        for slot in next..end {
            used.extend(core.scripts.named_at(slot).map(|entry| *entry.script.program().digest()));
        }
        if end < core.scripts.slots().end {
            self.sweep = Some((end, used));
            return;
        }
        let of_glue = cx.existing_glue().map(|glue| glue.snapshot_files().1).unwrap_or_default();
        used.extend(of_glue.iter().chain(&family::saved_programs(core)).map(|program| *program.digest()));
        let unused = self.images.extract_if(|digest| !used.contains(digest));
        changes.extend(unused.map(|digest| (keys::of_part(cx.state.name(), Part::Image(&digest)), None)));
        self.sweep_at = 2 * self.images.len() + 4;
    }
}

/// Sets a record, or deletes it.
fn entry(key: Vec<u8>, value: Option<Vec<u8>>) -> <Changes as IntoIterator>::Item {
    match value {
        Some(value) => set(key, value),
        None => (key, None),
    }
}

/// Keeps one state in the store.
pub(crate) struct Recorder {
    pub store: Arc<Store>,
    ledger: Arc<Ledger>,
    pub partition: Arc<Partition>,
    /// Only the holder of the state's lock takes this, and never while glue runs.
    recorded: Mutex<Recorded>,
}

impl Storage for Recorder {
    fn commit(&self, cx: Context) -> Result<()> {
        self.commit_with(cx, Changes::new())
    }

    fn delete_script(&self, cx: Context, name: &str) -> Result<()> {
        let mut changes = self.ledger.stop_forwarding(&format!("{}/{name}", cx.state.name()));
        changes.push((keys::of_part(cx.state.name(), Part::Script(name)), None));
        self.commit_with(cx, changes)
    }

    fn invalidate_glue(&self) {
        let recorded = &mut *self.recorded.lock();
        (recorded.glue_version, recorded.data, recorded.keeps_glue) = (None, None, false);
    }

    fn erase(&self) -> Result<()> {
        self.store.erase(&self.partition, Changes::new())
    }

    fn discard(&self) {
        self.store.discard(&self.partition);
    }
}

/// Writes all that has changed in a state, and `more`, if the state is durable.
pub(crate) fn persist_with(cx: Context, more: Changes) -> Result<()> {
    Recorder::of(cx.state).map_or(Ok(()), |recorder| recorder.commit_with(cx, more))
}

/// Closes a state only once its records are gone, in one transaction with `changes`.
pub(crate) fn close_with(state: &State, changes: Changes) -> Result<()> {
    Recorder::of(state).map_or(Ok(()), |it| it.store.erase(&it.partition, changes)).map(|()| state.shut())
}

impl Recorder {
    pub fn new(store: Arc<Store>, ledger: Arc<Ledger>, name: &str) -> Self {
        Self { store, ledger, partition: Partition::new(name), recorded: Mutex::default() }
    }

    pub fn of(state: &State) -> Option<&Self> {
        (state.storage()? as &dyn Any).downcast_ref()
    }

    /// Has checkpoints leave the records alone while another node reads them.
    #[cfg(feature = "cluster")]
    pub fn set_sealed(&self, is_sealed: bool) {
        self.recorded.lock().is_sealed = is_sealed;
    }

    /// Hands the store all that has changed, for its next transaction.
    pub fn stage(&self, cx: Context) -> Result<()> {
        if self.recorded.lock().is_sealed {
            return Ok(());
        }
        let (start, (changes, _)) = (Instant::now(), self.capture(cx)?);
        let records = changes.len();
        self.store.stage(&self.partition, changes);
        if records > 0 {
            log::debug!(
                "a checkpoint held {} for {:.2?}; records: {records}",
                cx.state.name(),
                start.elapsed()
            );
        }
        Ok(())
    }

    /// A state is not consistent while Lua or a builtin runs, so then the write is left to the next checkpoint.
    fn commit_with(&self, cx: Context, more: Changes) -> Result<()> {
        if cx.state.is_in_glue() || cx.core().sponsor.is_some() {
            return Ok(());
        }
        let (mut changes, touched) = self.capture(cx)?;
        changes.extend(more);
        self.store.commit(&self.partition, changes).inspect_err(|_| {
            cx.core().scripts.touch_again(touched);
            cx.existing_world().inspect(|world| world.return_changes());
            let recorded = &mut *self.recorded.lock();
            let Recorded { keeps_images, keeps_glue, .. } = *recorded;
            *recorded = Recorded { keeps_images, keeps_glue, ..Recorded::default() };
        })
    }

    /// Deletes the record of a script that could not be brought back. Returns whether there was one.
    pub fn drop_lost_script(&self, cx: Context, name: &str) -> Result<bool> {
        let subject = format!("{}/{name}", cx.state.name());
        if name.is_empty() || !self.store.has_problem(&subject) {
            return Ok(false);
        }
        self.delete_script(cx, name)?;
        self.store.set_problem(&subject, None);
        Ok(true)
    }

    /// Notes what the store holds of a state that has just been recovered from it.
    pub fn note_recovery(&self, images: &[Digest], is_whole: bool, keeps_glue: bool) {
        let images = images.iter().copied().collect();
        *self.recorded.lock() =
            Recorded { images, keeps_images: !is_whole, keeps_glue, ..Recorded::default() };
    }

    fn capture(&self, cx: Context) -> Result<(Changes, Touched)> {
        // Glue goes first, as its hook may change scripts.
        let mut changes = self.capture_glue(cx)?;
        let (state, store) = (cx.state.name(), &self.store);
        let of_world = cx.existing_world().map(|world| world.take_changes(cx)).unwrap_or_default();
        let entry = |(key, value): WorldChange| entry(keys::of_part(state, Part::World(&key)), value);
        changes.extend(of_world.into_iter().map(entry));
        let allow = cx.core().granted;
        let recorded = &mut *self.recorded.lock();
        let mut core = cx.core();
        let Core { scripts, departures, scratch, .. } = &mut *core;

        let departures = departures.iter().map(|(_, departure)| departure.clone()).collect();
        let head = encoded(&Head { is_dedicated: cx.state.info().dedicated, allow, departures });
        if head != recorded.head {
            changes.push(set(keys::of_part(state, Part::Head), head.clone()));
            recorded.head = head;
        }
        let touched = scripts.take_touched();
        let gone = touched.removed.iter().filter(|name| scripts.find(name).is_none());
        changes.extend(gone.map(|name| (keys::of_part(state, Part::Script(name)), None)));
        let (now, saved_at, buffer) = (cx.state.time(), store.time(), &mut Vec::new());
        changes.reserve(touched.slots.len());
        for &slot in &touched.slots {
            let Some(entry) = scripts.named_at(slot) else { continue };
            if recorded.keeps_images {
                store.set_problem(&format!("{state}/{}", entry.name()), None);
            }
            recorded.add_image(state, entry.script.program(), &mut changes);
            let key = keys::of_part(state, Part::Script(entry.name()));
            let memory = entry.script.memory_ceiling();
            let stored = StoredScript { script: entry.record(now, scratch), memory, saved_at };
            changes.push(set(key, encoded_in(buffer, &stored)));
        }
        // A family takes on programs only as scripts are added.
        if !touched.slots.is_empty() {
            family::saved_programs(&core).iter().for_each(|it| recorded.add_image(state, it, &mut changes));
        }
        drop(core);
        recorded.sweep_images(cx, SWEPT_SLOTS + touched.slots.len(), &mut changes);
        Ok((changes, touched))
    }

    fn capture_glue(&self, cx: Context) -> Result<Changes> {
        let (state, mut changes) = (cx.state.name(), Changes::new());
        let Some(glue) = Glue::existing(cx).filter(|_| !self.recorded.lock().keeps_glue) else {
            return Ok(changes);
        };
        let entry =
            |part, value: Vec<u8>| entry(keys::of_part(state, part), Some(value).filter(|it| !it.is_empty()));
        let is_wanted = self.recorded.lock().data.is_none();
        if let Some((data, problem)) = lunatik_glue::checkpoint(&glue, cx, is_wanted, || self.store.time())? {
            let problem = problem.map(|error| format!("state {state:?}: {error}"));
            self.store.set_problem_of(&self.partition, &format!("{state}/"), problem);
            let digest = Some(Sha256::digest(&data).into());
            if std::mem::replace(&mut self.recorded.lock().data, digest) != digest {
                changes.push(entry(Part::Data, data));
            }
        }
        let (recorded, version) = (&mut *self.recorded.lock(), lunatik_glue::version(&glue));
        if recorded.glue_version.replace(version) != Some(version) {
            let (files, programs) = glue.snapshot_files();
            changes.push(entry(Part::Glue, files));
            programs.iter().for_each(|program| recorded.add_image(state, program, &mut changes));
        }
        Ok(changes)
    }
}

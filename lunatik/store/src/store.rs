//! What a durable host keeps: checksummed records under keys, written in transactions.
//!
//! A checkpoint *stages* a state's changes while it holds that state's lock, and one transaction later writes
//! those of all states. A request that must be acknowledged *commits*: it writes what its own state has
//! staged, with changes of its own that are dropped if the write fails. Either way the store only ever holds
//! a state as it was at one moment. Nothing here knows what a record means.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use lunatik_base::{Clock, Error, Result, decoded, encoded, next_serial, take, unique_number};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::backend::{Backend, Changes};
use crate::{folder, keys};

/// A store of the first version has no records of a world. Any transaction makes it one of the latest.
const FIRST_VERSION: u32 = 1;
const VERSION: u32 = 2;
/// The subject of the problem that writes are failing. No state has this name.
const WRITING: &str = "";
const CLOSED: &str = "the host has shut down";

/// The record under [`keys::STORE`], which every transaction rewrites.
#[derive(Serialize, Deserialize)]
struct Metadata {
    version: u32,
    identity: u128,
    /// For how long hosts have run on this store.
    time: Duration,
}

/// A record, which has no value if its checksum does not match.
pub struct Record {
    pub key: Vec<u8>,
    pub value: Option<Vec<u8>>,
}

impl Record {
    pub fn checked(key: &[u8], stored: &[u8]) -> Self {
        let sound = stored.split_last_chunk().filter(|(value, sum)| checksum(key, value) == **sum);
        Self { key: key.into(), value: sound.map(|(value, _)| value.into()) }
    }
}

/// The records of one state, for as long as that is open. Once it is closed, nothing more of it is written.
pub struct Partition {
    name: Arc<str>,
    /// Tells it from an earlier one of the same name.
    number: u64,
    is_closed: AtomicBool,
}

impl Partition {
    pub fn new(name: &str) -> Arc<Self> {
        Arc::new(Self { name: name.into(), number: next_serial(), is_closed: false.into() })
    }

    fn is_closed(&self) -> bool {
        self.is_closed.load(SeqCst)
    }
}

/// By the partition's number.
type Staged = BTreeMap<u64, (Arc<Partition>, Changes)>;

/// What a store asks its host for at every transaction.
pub struct Sources {
    pub clock: Arc<Clock>,
    /// Gives the record of the table that states share, if that has changed since it was last asked.
    pub shared_table: Box<dyn Fn() -> Option<Vec<u8>> + Send + Sync>,
}

pub struct Store {
    /// What messages call it.
    pub label: String,
    sources: Sources,
    /// None once the store is closed.
    backend: Mutex<Option<Box<dyn Backend>>>,
    /// These two may be locked by the holder of `backend`.
    staged: Mutex<Staged>,
    /// The record of the table that states share, until it has been written.
    unwritten_table: Mutex<Changes>,
    /// What is wrong at present, by what it concerns.
    problems: Mutex<BTreeMap<String, String>>,
    /// The transactions that have been begun.
    writes: AtomicU64,
    pub identity: u128,
    /// None if other hosts use the store too, whose only common time is the calendar's.
    opened_at: Option<Duration>,
}

fn checksum(key: &[u8], value: &[u8]) -> [u8; 4] {
    let mut sum = crc32fast::Hasher::new();
    sum.update(key);
    sum.update(value);
    sum.finalize().to_le_bytes()
}

/// A change that gives `key` the value, with its checksum.
pub fn set(key: Vec<u8>, mut value: Vec<u8>) -> (Vec<u8>, Option<Vec<u8>>) {
    value.extend(checksum(&key, &value));
    (key, Some(value))
}

/// Leaves one change for each key, in the order that a tree takes fastest.
fn compact(changes: &mut Changes) {
    changes.reverse();
    changes.sort_by(|a, b| a.0.cmp(&b.0));
    changes.dedup_by(|older, newer| older.0 == newer.0);
}

fn note_problem(problems: &mut BTreeMap<String, String>, subject: &str, problem: Option<String>) {
    match problem {
        Some(problem) if problems.get(subject) != Some(&problem) => {
            log::warn!("{problem}");
            problems.insert(subject.into(), problem);
        }
        Some(_) => {}
        None => drop(problems.remove(subject)),
    }
}

/// What a new store holds.
fn first_records() -> Changes {
    let metadata = Metadata { version: VERSION, identity: unique_number(), time: Duration::ZERO };
    vec![set(keys::STORE.into(), encoded(&metadata))]
}

fn read_metadata(backend: &mut dyn Backend) -> Result<Metadata, String> {
    let mut metadata = Vec::new();
    backend
        .read(keys::STORE, &mut |key, it| metadata = Record::checked(key, it).value.unwrap_or_default())?;
    match take::<u32>(&mut &metadata[..]) {
        Ok(version) if !(FIRST_VERSION..=VERSION).contains(&version) => Err(format!(
            "the store has format version {version}, and this release reads versions up to {VERSION}"
        )),
        _ => decoded(&metadata).map_err(|_| folder::damaged("its first record is missing or damaged")),
    }
}

impl Store {
    /// Opens the store in a folder, or makes it if the folder has none.
    pub fn in_folder(path: &Path, sources: Sources) -> Result<Self> {
        let label = path.display().to_string();
        let backend = folder::Folder::open(path, &first_records())
            .map_err(|reason| Error::Store { place: label.clone(), reason })?;
        Self::over(label, sources, Box::new(backend))
    }

    /// A store that other hosts use too. `open` is given the records with which to make it, if it is not there.
    pub fn shared<B: Backend + 'static>(
        label: String,
        sources: Sources,
        open: impl FnOnce(&Changes) -> Result<B>,
    ) -> Result<Self> {
        Ok(Self { opened_at: None, ..Self::over(label, sources, Box::new(open(&first_records())?))? })
    }

    pub fn is_shared(&self) -> bool {
        self.opened_at.is_none()
    }

    fn over(label: String, sources: Sources, mut backend: Box<dyn Backend>) -> Result<Self> {
        let Metadata { identity, time, .. } =
            read_metadata(&mut *backend).map_err(|reason| Error::Store { place: label.clone(), reason })?;
        let (backend, opened_at) = (Mutex::new(Some(backend)), Some(time));
        let (staged, unwritten_table, problems, writes) = Default::default();
        Ok(Self { label, sources, backend, staged, unwritten_table, problems, writes, identity, opened_at })
    }

    /// Releases the backend now. A state's handle may outlive its host, and would keep the folder locked.
    pub fn close(&self) {
        *self.backend.lock() = None;
    }

    pub fn error(&self, reason: impl ToString) -> Error {
        Error::Store { place: self.label.clone(), reason: reason.to_string() }
    }

    /// The store's clock. It stops while no host runs, except in a cluster, where it is the Unix time.
    pub fn time(&self) -> Duration {
        let clock = &self.sources.clock;
        self.opened_at.map_or_else(|| clock.unix_time(), |opened_at| opened_at.saturating_add(clock.now()))
    }

    /// The time at which the states that are being brought back last ran.
    pub fn resumed_at(&self) -> Duration {
        self.opened_at.unwrap_or_else(|| self.time())
    }

    pub fn read(&self, prefix: &[u8]) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        let mut visit = |key: &[u8], stored: &[u8]| records.push(Record::checked(key, stored));
        self.backend
            .lock()
            .as_mut()
            .ok_or_else(|| self.error(CLOSED))?
            .read(prefix, &mut visit)
            .map_err(|reason| self.error(reason))?;
        Ok(records)
    }

    /// Leaves changes for the next transaction. The caller holds the state's lock.
    pub fn stage(&self, state: &Arc<Partition>, changes: Changes) {
        let mut staged = self.staged.lock();
        if !changes.is_empty() && !state.is_closed() {
            staged.entry(state.number).or_insert_with(|| (state.clone(), Vec::new())).1.extend(changes);
        }
    }

    /// Leaves the shared table for the next transaction, and says whether it has changed. The caller holds
    /// `backend`, so an older copy is never written over a newer. In a cluster it is each node's own.
    fn stage_table(&self) -> bool {
        let mut unwritten = self.unwritten_table.lock();
        if let Some(record) = self.opened_at.and_then(|_| (self.sources.shared_table)()) {
            *unwritten = vec![set(keys::SHARED_TABLE.into(), record)];
        }
        !unwritten.is_empty()
    }

    /// Writes all that is staged. With nothing staged, it writes only if the time matters, or to learn
    /// whether writes still fail.
    pub fn flush(&self, time_matters: bool) -> Result<()> {
        let mut backend = self.backend.lock();
        let staged = std::mem::take(&mut *self.staged.lock());
        if !self.stage_table() && staged.is_empty() && !time_matters && !self.has_problem(WRITING) {
            return Ok(());
        }
        self.write(&mut backend, staged, Vec::new(), None)?;
        self.set_problem(WRITING, None);
        Ok(())
    }

    /// Writes what a state has staged, and `changes`. The caller holds the state's lock.
    pub fn commit(&self, state: &Partition, changes: Changes) -> Result<()> {
        let mut backend = self.backend.lock();
        if state.is_closed() {
            return Err(Error::Closed(state.name.clone()));
        }
        let staged = self.staged.lock().remove_entry(&state.number);
        if !self.stage_table() && staged.is_none() && changes.is_empty() {
            return Ok(());
        }
        self.write(&mut backend, staged.into_iter().collect(), changes, None)
    }

    /// Writes changes that belong to no state.
    pub fn commit_global(&self, changes: Changes) -> Result<()> {
        self.write(&mut self.backend.lock(), BTreeMap::new(), changes, None)
    }

    /// Deletes the records of a state, makes `changes`, and only then closes it. This needs no state's lock.
    pub fn erase(&self, state: &Partition, changes: Changes) -> Result<()> {
        let mut backend = self.backend.lock();
        if !state.is_closed() {
            let prefix = keys::of_state(&state.name);
            self.write(&mut backend, BTreeMap::new(), changes, Some(&prefix))?;
            self.discard(state);
            self.clear_problems(&state.name);
        }
        Ok(())
    }

    /// Marks a state as closed, so that nothing more of it is written.
    pub fn discard(&self, state: &Partition) {
        state.is_closed.store(true, SeqCst);
        self.staged.lock().remove(&state.number);
    }

    /// Returns once no write that had begun is still under way.
    pub fn await_writes(&self) {
        drop(self.backend.lock());
    }

    fn write(
        &self,
        backend: &mut Option<Box<dyn Backend>>,
        mut staged: Staged,
        mut own: Changes,
        erased: Option<&[u8]>,
    ) -> Result<()> {
        // A backend tells by this record whether a write took effect, so it differs even if the clock stands still.
        let time = self.time().saturating_add(Duration::from_nanos(self.writes.fetch_add(1, Relaxed) + 1));
        let metadata = Metadata { version: VERSION, identity: self.identity, time };
        own.push(set(keys::STORE.into(), encoded(&metadata)));
        staged.values_mut().map(|(_, changes)| changes).chain([&mut own]).for_each(compact);
        let mut table = self.unwritten_table.lock();
        let all: Vec<_> = staged.values().map(|(_, changes)| changes).chain([&*table, &own]).collect();
        let written = backend.as_mut().map_or_else(|| Err(CLOSED.into()), |it| it.write(erased, &all));
        let written = written.map_err(|reason| self.error(format!("cannot write: {reason}")));
        if let Err(error) = &written {
            self.set_problem(WRITING, Some(error.to_string()));
            let mut newer = self.staged.lock();
            for (number, (state, older)) in staged {
                if !state.is_closed() {
                    newer.entry(number).or_insert((state, Vec::new())).1.splice(..0, older);
                }
            }
        } else {
            let records = all.into_iter().map(Vec::len);
            log::debug!("wrote a checkpoint to {}; records: {}", self.label, records.sum::<usize>());
            table.clear();
        }
        written
    }

    /// Notes what is wrong with `subject`, or that nothing is. Only a change is logged.
    pub fn set_problem(&self, subject: &str, problem: Option<String>) {
        note_problem(&mut self.problems.lock(), subject, problem);
    }

    /// The same, unless `state` has closed meanwhile: nothing would ever clear its problem.
    pub fn set_problem_of(&self, state: &Partition, subject: &str, problem: Option<String>) {
        let mut problems = self.problems.lock();
        if !state.is_closed() {
            note_problem(&mut problems, subject, problem);
        }
    }

    /// Forgets the problems of a state and its scripts.
    pub fn clear_problems(&self, state: &str) {
        self.problems.lock().retain(|subject, _| subject.split('/').next() != Some(state));
    }

    pub fn has_problem(&self, subject: &str) -> bool {
        self.problems.lock().contains_key(subject)
    }

    pub fn problems(&self) -> Vec<String> {
        self.problems.lock().values().cloned().collect()
    }
}

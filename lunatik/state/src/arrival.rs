//! Saved scripts, glue and data on their way into a state.

use std::sync::Arc;
use std::time::Duration;

use lunatik_base::snapshot::{Digest, ScriptRecord, Snapshot, WorldRecord};
use lunatik_base::{Error, Language, Result};
use lunatik_compiler::Declarations;
use lunatik_engine::{Program, RestoreError, Script};
use lunatik_files::Source;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::programs::Programs;
use crate::script_id::ScriptId;

pub(crate) const CHANGED_REGION: i32 = 0x100;

pub(crate) const CHANGED_REGION_START: i32 = 0x400;

/// A longer name of a file is no file's.
pub const ORIGIN_BYTES: usize = 4096;

/// The programs that came with some saved scripts.
#[derive(Default)]
pub struct Images(FxHashMap<Digest, Arc<Program>>);

impl Images {
    /// Verifies a snapshot's images. This needs no lock.
    pub fn of(snapshot: &Snapshot, programs: &Programs) -> Result<Self> {
        let mut images = Self::default();
        for &image in &snapshot.images {
            let source = Source { label: "an image in the snapshot".into(), ..Source::new("it.lso", image) };
            images.insert(programs.get(&source, &Language::default(), &Declarations::default())?);
        }
        Ok(images)
    }

    pub fn insert(&mut self, program: Arc<Program>) {
        self.0.insert(*program.digest(), program);
    }

    pub fn find(&self, digest: &Digest, programs: &Programs) -> Result<Arc<Program>> {
        let missing = || Error::Snapshot("its image is neither saved with it nor loaded here".into());
        self.0.get(digest).cloned().or_else(|| programs.find(digest)).ok_or_else(missing)
    }
}

pub struct SavedScript<'a> {
    pub record: ScriptRecord<'a>,
    pub memory: Option<u32>,
    /// For how long it went on unchanged after it was saved.
    pub age: Duration,
}

pub struct Arrival<'a> {
    pub scripts: &'a [SavedScript<'a>],
    pub images: &'a Images,
    pub glue: &'a [u8],
    pub data: &'a [u8],
    pub world: &'a [WorldRecord<'a>],
    /// If the scripts come without their state: the name that each had, and glue's data for it.
    pub only: Option<&'a [(&'a str, &'a [u8])]>,
    /// The scripts whose records could not be read.
    pub lost: &'a [&'a str],
    /// The present, by the clock on which glue's timers were saved.
    pub time: Duration,
}

impl<'a> Arrival<'a> {
    /// That of a whole state with no glue.
    pub fn of(scripts: &'a [SavedScript<'a>], images: &'a Images) -> Self {
        Self {
            scripts,
            images,
            glue: &[],
            data: &[],
            world: &[],
            only: None,
            lost: &[],
            time: Duration::ZERO,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// From a snapshot, which may be the only copy.
    Restore,
    /// From a snapshot whose sender still has the state.
    Move,
    /// From the host's own store.
    Restart,
    /// From the store of a cluster, where another node has just left it.
    Handover,
    /// From the state itself, which has been given other glue.
    Mending,
}

impl Occasion {
    /// Whether anyone may have written what arrives.
    pub fn is_foreign(self) -> bool {
        matches!(self, Self::Restore | Self::Move)
    }
}

/// Decides whether the arrival goes on without the script of that name.
pub type Skip<'a> = &'a mut dyn FnMut(&str, Error) -> Result<()>;

pub type Ids = SmallVec<[ScriptId; 1]>;

impl SavedScript<'_> {
    pub fn error(&self, reason: impl ToString) -> Error {
        Error::Script { script: self.record.name.into(), reason: reason.to_string() }
    }

    pub fn revive(&self, program: Arc<Program>, memory: u32, now: Duration) -> Result<Script> {
        let ScriptRecord { name, is_stopped, body, .. } = self.record;
        let revived =
            Script::restore(program, name.into(), memory, body, (!is_stopped).then_some(now), self.age);
        revived.map_err(|error| match error {
            RestoreError::Memory { .. } => self.error(format!("{error}; allow it more with --memory")),
            _ => self.error(error),
        })
    }
}

/// How saved names become scripts during one arrival.
#[derive(Default)]
pub struct Names {
    /// The script whose own data is being read, if it comes without its state.
    pub only: Option<ScriptId>,
    /// That script and those that come with it, by their old names. Any other name is of a script that is gone.
    pub companions: FxHashMap<String, ScriptId>,
    /// The serial of the token that each script is to wait on.
    pub tokens: FxHashMap<ScriptId, u64>,
    /// The fresh instances whose saved selves have yet to take their places.
    pub stand_ins: FxHashSet<ScriptId>,
    /// The scripts that could not be brought back.
    pub lost: FxHashSet<String>,
    /// Whether every `admit` policy came with the scripts, which it therefore let in once.
    pub brings_own_policies: bool,
}

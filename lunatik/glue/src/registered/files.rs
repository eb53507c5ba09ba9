//! A glue file, with all that it has read.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use lunatik_base::snapshot::Digest;
use lunatik_base::{Result, next_serial};
use lunatik_engine::Program;
use lunatik_files::Source;
use serde::{Deserialize, Serialize};

use super::timers::InitialTimers;

/// Loading or saving one looks at all the others.
const MAX_FILES: usize = 1024;

pub fn check_file_count(count: usize) -> Result<()> {
    ensure!(count <= MAX_FILES, "a state can have at most {MAX_FILES} glue files");
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Provenance {
    Loaded,
    Recovered,
    Foreign,
}

/// An object that a file has rezzed. `T` is a text: owned as it is kept, and borrowed as it is read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Rezzed<T> {
    /// It differs if the description or the options do.
    pub recipe: Digest,
    /// The name and key of each, the root first. There are none if the rez failed.
    pub prims: Vec<(T, T)>,
}

#[derive(Clone)]
pub(crate) struct GlueFile {
    pub name: String,
    pub source: Arc<Source>,
    pub provenance: Provenance,
    /// Orders the files by when each was last loaded.
    pub rank: u64,
    pub modules: BTreeMap<PathBuf, Arc<[u8]>>,
    /// What `lsl.load` read, by path.
    pub loaded: BTreeMap<PathBuf, Arc<Program>>,
    /// What `lsl.script` found while the file ran, by name.
    pub found: BTreeMap<String, Arc<Program>>,
    pub timers: InitialTimers,
    /// What it, or an earlier file of its name, has rezzed as it loaded: by path or name, in the order of the calls.
    pub rezzed: Arc<BTreeMap<String, Vec<Rezzed<String>>>>,
    /// How many objects of each path or name it has asked for in this run.
    #[cfg(feature = "world")]
    pub rez_counts: BTreeMap<String, usize>,
    /// Why it did not come back from a restore.
    pub failure: Option<String>,
}

impl GlueFile {
    pub fn new(source: &Source) -> Self {
        let (modules, loaded, found, timers, failure) = Default::default();
        let (name, source, provenance) = (source.name(), Arc::new(source.clone()), Provenance::Loaded);
        Self {
            name,
            source,
            provenance,
            rank: next_serial(),
            modules,
            loaded,
            found,
            timers,
            rezzed: Arc::default(),
            #[cfg(feature = "world")]
            rez_counts: BTreeMap::new(),
            failure,
        }
    }
}

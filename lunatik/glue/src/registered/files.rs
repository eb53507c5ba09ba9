//! A glue file, with all that it has read.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use lunatik_base::{Result, next_serial};
use lunatik_engine::Program;
use lunatik_files::Source;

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
    /// How many objects of each path or name it has rezzed as it loaded.
    #[cfg(feature = "world")]
    pub rezzed: BTreeMap<String, u32>,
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
            #[cfg(feature = "world")]
            rezzed: BTreeMap::new(),
            failure,
        }
    }
}

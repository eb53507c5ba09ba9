//! What it takes to run a state's glue again elsewhere: each file, and the modules and scripts that it has read.
//!
//! Glue that was brought back reads from here first. If it came in a snapshot it reads nothing else, unless
//! its state may use files: its paths are its author's choice, and this machine is not its author's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lunatik_engine::Program;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use super::timers::Initial;
use super::{Glue, Owner, next_serial};
use crate::object::Folder;
use crate::snapshot::{Digest, check_glue_size, decoded, encoded, malformed};
use crate::state::{Held, Images, Occasion};
use crate::{Error, Result, Source, SourceKind, disk};

/// Loading or saving one looks at all the others.
const MOST_FILES: usize = 1024;

pub(super) fn check_file_count(count: usize) -> Result<()> {
    if count > MOST_FILES {
        return Err(Error::Argument(format!("a state can have at most {MOST_FILES} glue files")));
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Provenance {
    Loaded,
    Recovered,
    Foreign,
}

#[derive(Clone)]
pub(crate) struct GlueFile {
    pub(super) name: String,
    pub(super) source: Arc<Source>,
    pub(super) provenance: Provenance,
    /// Orders the files by when each was last loaded.
    pub(super) rank: u64,
    pub(super) modules: BTreeMap<PathBuf, Arc<[u8]>>,
    /// What `lsl.load` read, by path.
    pub(super) loaded: BTreeMap<PathBuf, Arc<Program>>,
    /// What `lsl.script` found while the file ran, by name.
    pub(super) found: BTreeMap<String, Arc<Program>>,
    pub(super) timers: Initial,
    /// Why it did not come back from a restore.
    pub(super) failure: Option<String>,
}

impl GlueFile {
    pub fn new(source: &Source) -> Self {
        let (modules, loaded, found, timers, failure) = Default::default();
        let (name, source, provenance) = (source.name(), Arc::new(source.clone()), Provenance::Loaded);
        Self { name, source, provenance, rank: next_serial(), modules, loaded, found, timers, failure }
    }
}

#[derive(Serialize, Deserialize)]
struct FileRecord<'a> {
    path: &'a str,
    source: &'a Bytes,
    is_foreign: bool,
    rank: u32,
    modules: Vec<(&'a str, &'a Bytes)>,
    loaded: Vec<(&'a str, Digest)>,
    found: Vec<(&'a str, Digest)>,
}

/// A path that is not text is read from disk again, like one that was never read.
fn by_path<T>(map: &BTreeMap<PathBuf, T>) -> impl Iterator<Item = (&str, &T)> {
    map.iter().filter_map(|(path, value)| Some((path.to_str()?, value)))
}

impl Glue {
    pub fn has_files(&self) -> bool {
        !self.supplied.borrow().files.is_empty()
    }

    /// Changes whenever [`Self::save_files`] would.
    pub fn version(&self) -> u64 {
        self.supplied.borrow().version
    }

    pub fn programs(&self) -> Vec<Arc<Program>> {
        let supplied = self.supplied.borrow();
        supplied
            .files
            .iter()
            .flat_map(|file| file.loaded.values().chain(file.found.values()))
            .cloned()
            .collect()
    }

    /// Nothing, if there are none.
    pub fn save_files(&self) -> Vec<u8> {
        let files = &self.supplied.borrow().files;
        let paths: Vec<_> = files.iter().map(|file| file.source.path.to_string_lossy()).collect();
        let records = files.iter().zip(&paths).map(|(file, path)| FileRecord {
            path,
            source: Bytes::new(&file.source.bytes),
            is_foreign: file.provenance == Provenance::Foreign,
            rank: files.iter().filter(|other| other.rank < file.rank).count() as u32,
            modules: by_path(&file.modules).map(|(path, source)| (path, Bytes::new(source))).collect(),
            loaded: by_path(&file.loaded).map(|(path, program)| (path, *program.digest())).collect(),
            found: file.found.iter().map(|(name, program)| (&**name, *program.digest())).collect(),
        });
        if files.is_empty() { Vec::new() } else { encoded(&records.collect::<Vec<_>>()) }
    }

    fn with_own_file<R>(&self, work: impl FnOnce(&mut GlueFile) -> R) -> Option<R> {
        let index = self.reader().index();
        self.supplied.borrow_mut().files.get_mut(index).map(work)
    }

    fn recall<T>(&self, find: impl FnOnce(&GlueFile) -> Option<T>) -> Option<T> {
        self.with_own_file(|file| find(file).filter(|_| file.provenance != Provenance::Loaded)).flatten()
    }

    /// `note` says whether it has changed anything.
    fn archive(&self, note: impl FnOnce(&mut GlueFile) -> bool) {
        if self.with_own_file(note) == Some(true) {
            self.supplied.borrow_mut().version = next_serial();
        }
    }

    fn check_readable(&self, held: Held, path: &Path) -> Result<()> {
        let came = |file: &GlueFile| file.provenance == Provenance::Foreign;
        // Any glue can have the world run a function of its own.
        let is_foreign = self
            .with_own_file(|file| came(file))
            .unwrap_or_else(|| self.owner() == Owner::WORLD && self.supplied.borrow().files.iter().any(came));
        if is_foreign && !self.allowed(held).io {
            let reason =
                "it did not come with the snapshot, whose glue reads no file here without --allow io";
            return Err(Error::of_file(path, reason));
        }
        Ok(())
    }

    pub(super) fn read_file(&self, held: Held, path: &Path) -> Result<Source> {
        self.check_readable(held, path).and_then(|()| disk::read(path))
    }

    /// The object of a folder, with its scripts compiled. It is kept among the modules.
    pub(super) fn read_object(&self, held: Held, path: &Path) -> Result<Folder> {
        if let Some(packed) = self.recall(|file| file.modules.get(path).cloned()) {
            return Folder::unpack(&Source::new(path, &*packed));
        }
        self.check_readable(held, path)?;
        let language = self.language(held);
        let folder = disk::read_object(path)?.compile(
            &Source::from_disk(path, Vec::new()),
            &language,
            &self.declarations(),
        )?;
        self.archive(|file| {
            let packed: Arc<[u8]> = folder.pack().into();
            file.modules.insert(path.into(), packed.clone()).is_none_or(|old| old != packed)
        });
        Ok(folder)
    }

    /// The module `stem/init.lua`, or else `stem.lua`.
    pub(super) fn read_module(&self, held: Held, stem: &Path) -> Result<Source> {
        let paths = [stem.join("init.lua"), stem.with_extension("lua")];
        let saved =
            |file: &GlueFile| paths.iter().find_map(|it| Some(Source::new(it, &**file.modules.get(it)?)));
        if let Some(source) = self.recall(saved) {
            return Ok(source);
        }
        // Before any look at the disk, as the refusal would otherwise tell which of them is there.
        self.check_readable(held, &paths[1])?;
        let source = disk::read(&paths[usize::from(disk::real_path(&paths[0]).is_none())])?;
        self.archive(|file| {
            let old = file.modules.insert(source.path.clone(), source.bytes[..].into());
            old.is_none_or(|old| *old != source.bytes)
        });
        Ok(source)
    }

    /// The program that glue loaded from `path` before it was saved.
    pub(super) fn recall_script(&self, path: &Path) -> Option<Arc<Program>> {
        self.recall(|file| file.loaded.get(path).cloned())
    }

    pub(super) fn archive_loaded(&self, path: &Path, program: &Arc<Program>) {
        self.archive(|file| is_new(file.loaded.insert(path.into(), program.clone()), program));
    }

    pub(super) fn archive_found(&self, name: &str, program: &Arc<Program>) {
        self.archive(|file| is_new(file.found.insert(name.into(), program.clone()), program));
    }
}

fn is_new(old: Option<Arc<Program>>, new: &Program) -> bool {
    old.is_none_or(|old| old.digest() != new.digest())
}

/// The files that [`Glue::save_files`] has written.
pub(super) fn read_files(
    held: Held,
    saved: &[u8],
    images: &Images,
    occasion: Occasion,
) -> Result<Vec<GlueFile>> {
    if occasion.is_foreign() {
        check_glue_size(saved)?;
    }
    let records = decoded::<Vec<FileRecord>>(saved)?;
    check_file_count(records.len())?;
    records.into_iter().map(|record| revive(record, held, images, occasion)).collect()
}

fn revive(record: FileRecord, held: Held, images: &Images, occasion: Occasion) -> Result<GlueFile> {
    /// An image that is missing is looked for on disk, if the file asks for it.
    fn programs<K: Ord + for<'a> From<&'a str>>(
        list: &[(&str, Digest)],
        find: impl Fn(&Digest) -> Option<Arc<Program>>,
    ) -> BTreeMap<K, Arc<Program>> {
        list.iter().filter_map(|(key, digest)| Some((K::from(key), find(digest)?))).collect()
    }
    let source = Source::new(record.path, &record.source[..]);
    if source.kind() != SourceKind::Glue {
        return Err(malformed("a glue file's name does not end in .lua"));
    }
    let find = |digest: &Digest| images.find(digest, held.state.host()).ok();
    let is_foreign = record.is_foreign || occasion.is_foreign();
    Ok(GlueFile {
        provenance: if is_foreign { Provenance::Foreign } else { Provenance::Recovered },
        rank: record.rank.into(),
        modules: record.modules.iter().map(|(path, source)| (path.into(), source[..].into())).collect(),
        loaded: programs(&record.loaded, find),
        found: programs(&record.found, find),
        ..GlueFile::new(&source)
    })
}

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
enum Provenance {
    Loaded,
    Recovered,
    Foreign,
}

#[derive(Clone)]
pub(super) struct GlueFile {
    pub name: String,
    pub source: Arc<Source>,
    provenance: Provenance,
    /// Orders the files by when each was last loaded.
    rank: u64,
    modules: BTreeMap<PathBuf, Arc<[u8]>>,
    /// What `lsl.load` read, by path.
    loaded: BTreeMap<PathBuf, Arc<Program>>,
    /// What `lsl.script` found while the file ran, by name.
    found: BTreeMap<String, Arc<Program>>,
}

impl GlueFile {
    pub fn new(source: &Source) -> Self {
        let (modules, loaded, found) = Default::default();
        let (name, source) = (source.name(), Arc::new(source.clone()));
        Self { name, source, provenance: Provenance::Loaded, rank: next_serial(), modules, loaded, found }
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

    /// Runs saved files in the order in which they were first loaded, as each may need those before it.
    /// Those that were reloaded out of that order then run again, so that the same ones have the last word.
    pub fn replay(&self, held: Held, saved: &[u8], images: &Images, occasion: Occasion) -> Result<()> {
        if occasion == Occasion::Move {
            check_glue_size(saved)?;
        }
        let revive = |record: FileRecord| revive(record, held, images, occasion);
        let records = decoded::<Vec<FileRecord>>(saved)?;
        check_file_count(records.len())?;
        let files = records.into_iter().map(revive).collect::<Result<Vec<_>>>()?;
        let mut by_rank: Vec<usize> = (0..files.len()).collect();
        by_rank.sort_by_key(|&index| files[index].rank);
        let in_order = by_rank.chunk_by(|a, b| a < b).next().map_or(0, <[_]>::len);
        let again = &by_rank[in_order..];

        self.set_restoring(held, true)?;
        let first_round = files.iter().enumerate().try_for_each(|(index, file)| {
            self.run_saved(held, file)
                .or_else(|error| if again.contains(&index) { Ok(()) } else { Err(error) })
        });
        let outcome = first_round
            .and_then(|()| again.iter().try_for_each(|&index| self.run_saved(held, &files[index])));
        self.set_restoring(held, false).and(outcome)
    }

    fn run_saved(&self, held: Held, file: &GlueFile) -> Result<()> {
        for (name, program) in &file.found {
            held.stand_in(name, name, program, None)?;
        }
        let chunk = self.fenced(held, || self.compile_file(&file.source))?;
        self.run_file(held, &chunk, GlueFile { rank: next_serial(), ..file.clone() }).map(drop)
    }

    fn with_own_file<R>(&self, work: impl FnOnce(&mut GlueFile) -> R) -> Option<R> {
        let index = self.reader().0.checked_sub(1)? as usize;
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

fn revive(record: FileRecord, held: Held, images: &Images, occasion: Occasion) -> Result<GlueFile> {
    fn programs<K: Ord + for<'a> From<&'a str>>(
        list: &[(&str, Digest)],
        find: impl Fn(&Digest) -> Result<Arc<Program>>,
    ) -> Result<BTreeMap<K, Arc<Program>>> {
        list.iter().map(|(key, digest)| Ok((K::from(key), find(digest)?))).collect()
    }
    let source = Source::new(record.path, &record.source[..]);
    if source.kind() != SourceKind::Glue {
        return Err(malformed("a glue file's name does not end in .lua"));
    }
    let find = |digest: &Digest| {
        images
            .find(digest, held.state.host())
            .map_err(|error| source.error(format!("a script that it loads: {error}")))
    };
    let is_foreign = record.is_foreign || occasion == Occasion::Move;
    Ok(GlueFile {
        provenance: if is_foreign { Provenance::Foreign } else { Provenance::Recovered },
        rank: record.rank.into(),
        modules: record.modules.iter().map(|(path, source)| (path.into(), source[..].into())).collect(),
        loaded: programs(&record.loaded, find)?,
        found: programs(&record.found, find)?,
        ..GlueFile::new(&source)
    })
}

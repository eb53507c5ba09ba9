//! What it takes to run a state's glue again elsewhere: each file, and the modules and scripts that it has read.
//!
//! Restored glue reads from this archive first. Glue that came in a snapshot may be a stranger's, so it reads
//! nothing from this machine's disk unless its state has been allowed `io`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lunatik_base::snapshot::{Digest, check_glue_size};
use lunatik_base::{Error, Result, encoded, expect_end, malformed, next_serial, put, take};
use lunatik_engine::Program;
use lunatik_files::object::Folder;
use lunatik_files::{Source, SourceKind, disk, read};
use lunatik_state::{Context, Images, Occasion};
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use crate::glue::Glue;
use crate::registered::{GlueFile, Owner, Provenance, Rezzed, check_file_count};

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

/// Changes whenever [`save_files`] would.
pub fn version(glue: &Glue) -> u64 {
    glue.registered.borrow().version
}

pub(crate) fn programs(glue: &Glue) -> Vec<Arc<Program>> {
    let files = &glue.registered.borrow().files;
    files.iter().flat_map(|file| file.loaded.values().chain(file.found.values())).cloned().collect()
}

/// Nothing, if there are none.
pub(crate) fn save_files(glue: &Glue) -> Vec<u8> {
    let files = &glue.registered.borrow().files;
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
    let mut saved = if files.is_empty() { Vec::new() } else { encoded(&records.collect::<Vec<_>>()) };
    if files.iter().any(|file| !file.rezzed.is_empty()) {
        files.iter().for_each(|file| put(&mut saved, &*file.rezzed));
    }
    saved
}

fn with_own_file<R>(glue: &Glue, work: impl FnOnce(&mut GlueFile) -> R) -> Option<R> {
    let index = glue.owner().index();
    glue.registered.borrow_mut().files.get_mut(index).map(work)
}

fn recall<T>(glue: &Glue, find: impl FnOnce(&GlueFile) -> Option<T>) -> Option<T> {
    with_own_file(glue, |file| find(file).filter(|_| file.provenance != Provenance::Loaded)).flatten()
}

/// `note` says whether it has changed anything.
fn archive(glue: &Glue, note: impl FnOnce(&mut GlueFile) -> bool) {
    if with_own_file(glue, note) == Some(true) {
        glue.registered.borrow_mut().version = next_serial();
    }
}

fn check_readable(glue: &Glue, path: &Path) -> Result<()> {
    let came = |file: &GlueFile| file.provenance == Provenance::Foreign;
    // Any glue can have an embedded module run a function of its own.
    let is_foreign = with_own_file(glue, |file| came(file)).unwrap_or_else(|| {
        glue.owner() == Owner::EMBEDDED && glue.registered.borrow().files.iter().any(came)
    });
    if is_foreign && !glue.allowed().io {
        let reason = "it did not come with the snapshot, whose glue reads no file here without --allow io";
        return Err(Error::of_file(path, reason));
    }
    Ok(())
}

pub(crate) fn read_file(glue: &Glue, path: &Path) -> Result<Source> {
    check_readable(glue, path).and_then(|()| disk::read(path))
}

/// The object of a folder, with its scripts compiled. It is kept among the modules.
pub(crate) fn read_object(glue: &Glue, cx: Context, path: &Path) -> Result<Folder> {
    if let Some(packed) = recall(glue, |file| file.modules.get(path).cloned()) {
        return Folder::unpack(&Source::new(path, &*packed));
    }
    check_readable(glue, path)?;
    let (folder, source) = (read::read_object(path)?, Source::from_disk(path, Vec::new()));
    let folder = folder.compile(&source, &glue.language(), &cx.declarations())?;
    archive(glue, |file| {
        let packed: Arc<[u8]> = folder.pack().into();
        file.modules.insert(path.into(), packed.clone()).is_none_or(|old| old != packed)
    });
    Ok(folder)
}

/// The module `stem/init.lua`, or else `stem.lua`.
pub(crate) fn read_module(glue: &Glue, stem: &Path) -> Result<Source> {
    let paths = [stem.join("init.lua"), stem.with_extension("lua")];
    let saved = |file: &GlueFile| paths.iter().find_map(|it| Some(Source::new(it, &**file.modules.get(it)?)));
    if let Some(source) = recall(glue, saved) {
        return Ok(source);
    }
    // Before any look at the disk, as the refusal would otherwise tell which of them is there.
    check_readable(glue, &paths[1])?;
    let source = disk::read(&paths[usize::from(disk::real_path(&paths[0]).is_none())])?;
    archive(glue, |file| {
        let old = file.modules.insert(source.path.clone(), source.bytes[..].into());
        old.is_none_or(|old| *old != source.bytes)
    });
    Ok(source)
}

/// The program that glue loaded from `path` before it was saved.
pub(crate) fn recall_script(glue: &Glue, path: &Path) -> Option<Arc<Program>> {
    recall(glue, |file| file.loaded.get(path).cloned())
}

pub(crate) fn archive_loaded(glue: &Glue, path: &Path, program: &Arc<Program>) {
    archive(glue, |file| is_new(file.loaded.insert(path.into(), program.clone()), program));
}

pub(crate) fn archive_found(glue: &Glue, name: &str, program: &Arc<Program>) {
    archive(glue, |file| is_new(file.found.insert(name.into(), program.clone()), program));
}

fn is_new(old: Option<Arc<Program>>, new: &Program) -> bool {
    old.is_none_or(|old| old.digest() != new.digest())
}

/// The files that [`save_files`] has written.
pub(crate) fn read_files(
    cx: Context,
    mut saved: &[u8],
    images: &Images,
    occasion: Occasion,
) -> Result<Vec<GlueFile>> {
    if occasion.is_foreign() {
        check_glue_size(saved)?;
    }
    let records = take::<Vec<FileRecord>>(&mut saved)?;
    check_file_count(records.len())?;
    let files = records.into_iter().map(|record| file_of_record(record, cx, images, occasion));
    let mut files = files.collect::<Result<Vec<_>>>()?;
    if !saved.is_empty() {
        files.iter_mut().try_for_each(|file| read_rezzed(&mut saved).map(|it| file.rezzed = it.into()))?;
    }
    expect_end(saved).map(|()| files)
}

fn read_rezzed(saved: &mut &[u8]) -> Result<BTreeMap<String, Vec<Rezzed<String>>>> {
    let owned = |Rezzed { recipe, prims }: Rezzed<&str>| Rezzed {
        recipe,
        prims: prims.into_iter().map(|(name, key)| (name.into(), key.into())).collect(),
    };
    let all = take::<Vec<(&str, Vec<Rezzed<&str>>)>>(saved)?;
    Ok(all
        .into_iter()
        .map(|(label, objects)| (label.into(), objects.into_iter().map(owned).collect()))
        .collect())
}

fn file_of_record(record: FileRecord, cx: Context, images: &Images, occasion: Occasion) -> Result<GlueFile> {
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
    let find = |digest: &Digest| images.find(digest, &cx.state.engine().programs).ok();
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

pub(crate) fn failed_files(glue: &Glue) -> Vec<Owner> {
    let files = &glue.registered.borrow().files;
    files.iter().zip(1..).filter_map(|(file, number)| file.failure.as_ref().map(|_| Owner(number))).collect()
}

/// Why the file of that name did not come back, if it did not.
pub(crate) fn failure_of(glue: &Glue, name: &str) -> Option<String> {
    let registered = glue.registered.borrow();
    registered.file(registered.owner_named(name)?)?.failure.clone()
}

pub(crate) fn has_failures(glue: &Glue) -> bool {
    glue.registered.borrow().files.iter().any(|file| file.failure.is_some())
}

//! The files that a request names: what scripts include, and what glue requires and loads.
//!
//! They are on the client's machine. In a cluster that need not be this one, so while a thread performs
//! another node's request, it asks that node for them.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use lunatik_base::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::source::Source;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Query {
    /// The path, without links.
    RealPath,
    /// The same, unless it is a folder's.
    RealFile,
    /// What a regular file holds.
    Content,
    /// An object's folder, packed.
    Object,
    /// The names in the path's folder that are its last part in any letter case, each followed by `/`.
    Spellings,
}

/// The bytes, or the label and reason of an [`Error::Source`].
pub(crate) type Answer = Result<ByteBuf, (String, String)>;
pub type Remote = Box<dyn Fn(Query, &Path) -> Result<Answer>>;

thread_local! {
    static REMOTE: RefCell<Option<Remote>> = const { RefCell::new(None) };
}

/// Does `work` with another machine's files.
pub fn elsewhere<T>(remote: Remote, work: impl FnOnce() -> T) -> T {
    REMOTE.set(Some(remote));
    let result = work();
    REMOTE.set(None);
    result
}

pub fn real_path(path: &Path) -> Option<PathBuf> {
    query_disk(Query::RealPath, path, local_real_path).ok().map(|real| OsString::from_vec(real).into())
}

pub fn real_file(path: &Path) -> Option<PathBuf> {
    query_disk(Query::RealFile, path, local_real_file).ok().map(|real| OsString::from_vec(real).into())
}

/// The names under which a file system that ignores letter case would have found that path's last part.
pub(crate) fn spellings(path: &Path) -> Vec<String> {
    let names = query_disk(Query::Spellings, path, local_spellings).unwrap_or_default();
    String::from_utf8_lossy(&names).split_terminator('/').map(Into::into).collect()
}

pub fn read(path: &Path) -> Result<Source> {
    query_disk(Query::Content, path, local_content).map(|bytes| Source::from_disk(path, bytes))
}

/// Asks the machine whose request this thread is performing. `local` is how this one answers.
pub(crate) fn query_disk(query: Query, path: &Path, local: fn(&Path) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    REMOTE.with_borrow(|remote| match remote {
        Some(remote) => remote(query, path)?
            .map(ByteBuf::into_vec)
            .map_err(|(label, reason)| Error::Source { label, reason }),
        None => local(path),
    })
}

pub fn local_real_path(path: &Path) -> Result<Vec<u8>> {
    Ok(path.canonicalize().map_err(|error| Error::of_file(path, error))?.into_os_string().into_vec())
}

pub fn local_real_file(path: &Path) -> Result<Vec<u8>> {
    if path.is_dir() { Err(Error::of_file(path, "it is a folder")) } else { local_real_path(path) }
}

pub fn local_content(path: &Path) -> Result<Vec<u8>> {
    Ok(Source::read_regular(path)?.bytes)
}

pub fn local_spellings(path: &Path) -> Result<Vec<u8>> {
    let lower = |name: &OsStr| name.to_string_lossy().to_lowercase();
    let (folder, wanted) = (path.parent().unwrap_or(path), path.file_name().map(lower));
    let names = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let spellings = names.filter(|name| Some(lower(name)) == wanted);
    Ok(spellings.flat_map(|name| name.into_vec().into_iter().chain(*b"/")).collect())
}

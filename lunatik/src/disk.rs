//! The files that a request names: what scripts include, and what glue requires and loads.
//!
//! They are on the client's machine. In a cluster that need not be this one, so while a thread performs
//! another node's request, it asks that node for them.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::object::Folder;
use crate::{Error, Result, Source};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Query {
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

/// Bytes, or what to blame and why.
pub(crate) type Answer = Result<ByteBuf, (String, String)>;
pub(crate) type Remote = Box<dyn Fn(Query, &Path) -> Result<Answer>>;

thread_local! {
    static REMOTE: RefCell<Option<Remote>> = const { RefCell::new(None) };
}

/// Does `work` with another machine's files.
pub(crate) fn elsewhere<T>(remote: Remote, work: impl FnOnce() -> T) -> T {
    REMOTE.set(Some(remote));
    let result = work();
    REMOTE.set(None);
    result
}

/// What this machine says to a query.
pub(crate) fn answer(query: Query, path: &Path) -> Answer {
    look(query, path).map(ByteBuf::from).map_err(|error| match error {
        Error::Source { label, reason } => (label, reason),
        other => (path.display().to_string(), other.to_string()),
    })
}

fn look(query: Query, path: &Path) -> Result<Vec<u8>> {
    let refuse = |reason: String| Error::of_file(path, reason);
    match query {
        Query::RealFile if path.is_dir() => Err(refuse("it is a folder".into())),
        Query::RealPath | Query::RealFile => {
            Ok(path.canonicalize().map_err(|error| refuse(error.to_string()))?.into_os_string().into_vec())
        }
        Query::Content => Ok(Source::read_regular(path)?.bytes),
        Query::Object => Ok(Folder::read(path)?.pack()),
        Query::Spellings => {
            let lower = |name: &OsStr| name.to_string_lossy().to_lowercase();
            let (folder, wanted) = (path.parent().unwrap_or(path), path.file_name().map(lower));
            let names = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
            let spellings = names.filter(|name| Some(lower(name)) == wanted);
            Ok(spellings.flat_map(|name| name.into_vec().into_iter().chain(*b"/")).collect())
        }
    }
}

fn ask(query: Query, path: &Path) -> Result<Vec<u8>> {
    REMOTE.with_borrow(|remote| match remote {
        Some(remote) => remote(query, path)?
            .map(ByteBuf::into_vec)
            .map_err(|(label, reason)| Error::Source { label, reason }),
        None => look(query, path),
    })
}

pub(crate) fn real_path(path: &Path) -> Option<PathBuf> {
    ask(Query::RealPath, path).ok().map(|real| OsString::from_vec(real).into())
}

pub(crate) fn real_file(path: &Path) -> Option<PathBuf> {
    ask(Query::RealFile, path).ok().map(|real| OsString::from_vec(real).into())
}

/// The names under which a file system that ignores letter case would have found that path's last part.
pub(crate) fn spellings(path: &Path) -> Vec<String> {
    let names = ask(Query::Spellings, path).unwrap_or_default();
    String::from_utf8_lossy(&names).split_terminator('/').map(Into::into).collect()
}

pub(crate) fn read(path: &Path) -> Result<Source> {
    ask(Query::Content, path).map(|bytes| Source::from_disk(path, bytes))
}

pub(crate) fn read_object(path: &Path) -> Result<Folder> {
    Folder::unpack(&Source::new(path, ask(Query::Object, path)?))
}

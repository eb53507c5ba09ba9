//! Reads a file or an object's folder, for this machine or for another.

use std::fs::File;
use std::io;
use std::path::Path;

use lunatik_base::{Error, Result};
use serde_bytes::ByteBuf;

use crate::disk::{self, Answer, Query};
use crate::object::Folder;
use crate::source::Source;

#[cfg(feature = "objects")]
fn local_object(path: &Path) -> Result<Vec<u8>> {
    Ok(crate::folder::read(path)?.pack())
}

#[cfg(not(feature = "objects"))]
fn local_object(path: &Path) -> Result<Vec<u8>> {
    Err(Error::of_file(path, "an object's folder needs the feature `world`, which this build lacks"))
}

/// The object in a folder of the machine whose request this thread is performing.
pub fn read_object(path: &Path) -> Result<Folder> {
    Folder::unpack(&Source::new(path, disk::query_disk(Query::Object, path, local_object)?))
}

/// What this machine says to another's query.
pub fn answer(query: Query, path: &Path) -> Answer {
    let local = match query {
        Query::RealPath => disk::local_real_path,
        Query::RealFile => disk::local_real_file,
        Query::Content => disk::local_content,
        Query::Object => local_object,
        Query::Spellings => disk::local_spellings,
    };
    local(path).map(ByteBuf::from).map_err(|error| match error {
        Error::Source { label, reason } => (label, reason),
        other => (path.display().to_string(), other.to_string()),
    })
}

impl Source {
    /// Reads a file, an object's folder, or standard input for `-`. What comes down a pipe or from a
    /// descriptor is [handed over](Self::new), as it has no folder.
    pub fn read(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Self::read_from("stdin".as_ref(), Ok(io::stdin().lock()));
        } else if path.is_dir() {
            return Ok(Self::from_disk(path, local_object(path)?));
        }
        let is_descriptor =
            ["/dev/stdin", "/dev/fd", "/proc/self/fd"].iter().any(|prefix| path.starts_with(prefix));
        Ok(Self {
            is_from_disk: path.is_file() && !is_descriptor,
            ..Self::read_from(path, File::open(path))?
        })
    }
}

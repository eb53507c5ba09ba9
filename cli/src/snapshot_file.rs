//! Snapshots as files.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;

use lunatik::{Error, MAX_SNAPSHOT_BYTES, Result};

/// Reads a file, or standard input for `-`.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let too_large =
        || Error::of_file(path, format!("a snapshot is at most {} GiB", MAX_SNAPSHOT_BYTES >> 30));
    let reader: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ if path.metadata().is_ok_and(|file| file.len() > MAX_SNAPSHOT_BYTES as u64) => {
            return Err(too_large());
        }
        _ => Box::new(File::open(path).map_err(|reason| Error::of_file(path, reason))?),
    };
    let bytes = read_bounded(reader).map_err(|reason| Error::of_file(path, reason))?;
    if bytes.len() > MAX_SNAPSHOT_BYTES { Err(too_large()) } else { Ok(bytes) }
}

/// Stops a byte after the limit. A large one reserves the maximum at once, as doubling would need twice its size.
fn read_bounded(reader: impl Read) -> io::Result<Vec<u8>> {
    const SHORT_BYTES: u64 = 32 << 20;
    let (mut reader, mut bytes) = (reader.take(MAX_SNAPSHOT_BYTES as u64 + 1), Vec::new());
    if reader.by_ref().take(SHORT_BYTES).read_to_end(&mut bytes)? as u64 == SHORT_BYTES {
        _ = bytes.try_reserve_exact(reader.limit() as usize);
        reader.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// Writes to standard output for `-`. A file is replaced whole or not at all, and only its owner may read
/// it, as scripts hold secrets.
pub fn write(path: &Path, snapshot: &[u8]) -> Result<()> {
    let written = match fs::canonicalize(path) {
        _ if path == Path::new("-") && io::stdout().is_terminal() => {
            Err(io::Error::other("a snapshot is not for a terminal; name a file"))
        }
        _ if path == Path::new("-") => io::stdout().write_all(snapshot).and_then(|()| io::stdout().flush()),
        _ if path.metadata().is_ok_and(|found| !found.is_file()) => fs::write(path, snapshot),
        real => replace(real.as_deref().unwrap_or(path), snapshot),
    };
    written.map_err(|reason| Error::of_file(path, reason))
}

fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(Path::new(".").join(path.parent().unwrap_or(path)))?;
    draft.write_all(content).and_then(|()| draft.as_file().sync_all())?;
    Ok(draft.persist(path).map(drop)?)
}

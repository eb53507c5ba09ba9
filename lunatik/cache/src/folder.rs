//! The cache's files: private to their owner, replaced whole, and bounded in total size.
//!
//! Files are opened through the folder's descriptor and checked through their own, so nothing can be swapped
//! in after a check. Any number of processes share a folder with no lock, so none can hold up another.
//!
//! The *ledger* saves a scan for each write. Before a writer makes a file it appends one byte to the ledger
//! for each block, so the ledger's length also covers what a killed writer leaves. When that length passes
//! the bound, the folder is swept and the length set to the truth.

use std::fs::{DirBuilder, File};
use std::io::{Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

use lunatik_base::unique_number;
use nix::fcntl::{OFlag, openat, renameat};
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, geteuid, unlinkat};

const LEDGER: &str = "lunatik.ledger";
const ENTRY: &str = "native";
const UNFINISHED: &str = "unfinished";
const BLOCK_BYTES: u64 = 4096;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("another user owns or can write {0}")]
    NotPrivate(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub(crate) struct Folder<'a> {
    path: &'a Path,
    handle: File,
    bound_blocks: u64,
}

fn private(file: File, what: &str) -> Result<File, Failure> {
    let metadata = file.metadata()?;
    let is_private = metadata.uid() == geteuid().as_raw() && metadata.mode() & 0o022 == 0;
    if is_private { Ok(file) } else { Err(Failure::NotPrivate(what.into())) }
}

/// The user may name a folder that holds other things too.
fn is_ours(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(stem, extension)| {
        [ENTRY, UNFINISHED].contains(&extension)
            && stem.len() == 64
            && stem.bytes().all(|b| b.is_ascii_hexdigit())
    })
}

impl<'a> Folder<'a> {
    pub fn open(path: &'a Path, bound_bytes: u64) -> Result<Self, Failure> {
        let handle = File::options().read(true).custom_flags(libc::O_DIRECTORY).open(path)?;
        Ok(Self { path, handle: private(handle, "this folder")?, bound_blocks: bound_bytes / BLOCK_BYTES })
    }

    pub fn create(path: &'a Path, bound_bytes: u64) -> Result<Self, Failure> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        Self::open(path, bound_bytes)
    }

    /// Follows no link, and waits for no pipe.
    fn file(&self, name: &str, flags: OFlag) -> Result<File, Failure> {
        let flags = flags | OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
        let file =
            openat(&self.handle, name, flags, Mode::S_IRUSR | Mode::S_IWUSR).map_err(io::Error::from)?;
        private(file.into(), name)
    }

    fn remove(&self, name: &str) -> bool {
        unlinkat(&self.handle, name, UnlinkatFlags::NoRemoveDir).is_ok()
    }

    /// A sweep frees this much, so that any entry fits after it and sweeps are rare.
    fn largest_entry_blocks(&self) -> u64 {
        self.bound_blocks / 4
    }

    /// Reads an entry, and marks it as used.
    pub fn read(&self, key: &str) -> Result<Vec<u8>, Failure> {
        let (file, mut content) = (self.file(&format!("{key}.{ENTRY}"), OFlag::O_RDONLY)?, Vec::new());
        (&file).take(self.largest_entry_blocks() * BLOCK_BYTES).read_to_end(&mut content)?;
        // A read-only cache still serves.
        let _ = file.set_modified(SystemTime::now());
        Ok(content)
    }

    pub fn write(&self, key: &str, content: &[u8]) -> Result<(), Failure> {
        let blocks = (content.len() as u64).div_ceil(BLOCK_BYTES);
        // To write past `ulimit -f` would end the process with a signal.
        let (largest_file, _) = getrlimit(Resource::RLIMIT_FSIZE).map_err(io::Error::from)?;
        let largest_ledger = 2 * self.bound_blocks;
        if blocks > self.largest_entry_blocks() || largest_ledger.max(content.len() as u64) > largest_file {
            return Err(io::Error::from(io::ErrorKind::FileTooLarge).into());
        }
        self.reserve(blocks)?;
        let unfinished = format!("{:064x}.{UNFINISHED}", unique_number());
        let mut file = self.file(&unfinished, OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL)?;
        let written = file.write_all(content).and_then(|()| {
            // The kernel's own stamp is coarser than the one that `read` sets, so it could seem older.
            file.set_modified(SystemTime::now())?;
            Ok(renameat(&self.handle, &*unfinished, &self.handle, &*format!("{key}.{ENTRY}"))?)
        });
        if written.is_err() {
            self.remove(&unfinished);
        }
        Ok(written?)
    }

    fn reserve(&self, blocks: u64) -> Result<(), Failure> {
        let mut ledger = self.file(LEDGER, OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_APPEND)?;
        let counted = ledger.metadata()?.len();
        // An empty ledger may stand for one that was deleted.
        if counted == 0 || counted + blocks > self.bound_blocks {
            let kept = self.sweep()?;
            let added_meanwhile = ledger.metadata()?.len().saturating_sub(counted);
            ledger.set_len(kept + added_meanwhile)?;
        }
        Ok(ledger.write_all(&vec![0; blocks as usize])?)
    }

    /// Removes the least recently used files until the largest entry fits. Gives the blocks that stay.
    fn sweep(&self) -> io::Result<u64> {
        let describe = |file: fs::DirEntry| {
            let name = file.file_name().into_string().ok().filter(|name| is_ours(name))?;
            let metadata = file.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len().div_ceil(BLOCK_BYTES), name))
        };
        let mut files: Vec<_> = fs::read_dir(self.path)?.flatten().filter_map(describe).collect();
        files.sort_unstable();
        let mut total = files.iter().map(|(_, blocks, _)| blocks).sum();
        for (_, blocks, name) in files {
            if total <= self.bound_blocks - self.largest_entry_blocks() {
                break;
            }
            // If it fails, another sweep was first.
            self.remove(&name);
            total -= blocks;
        }
        Ok(total)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_may_take_a_quarter_of_the_bound_and_the_least_recently_used_makes_way() {
        let path = tempfile::tempdir().unwrap();
        let folder = Folder::open(path.path(), 256 << 20).unwrap();
        let write = |number: u8, bytes| folder.write(&format!("{number:064}"), &vec![0; bytes]).is_ok();
        let is_kept = |number: u8| path.path().join(format!("{number:064}.{ENTRY}")).exists();
        assert!(!write(0, (64 << 20) + 1));
        assert!((0..4).all(|number| write(number, 64 << 20)) && (0..4).all(is_kept));
        assert_eq!(folder.read(&format!("{:064}", 0)).unwrap().len(), 64 << 20);
        assert!(write(4, 1));
        assert_eq!([0, 1, 2, 3, 4].map(is_kept), [true, false, true, true, true]);
    }
}

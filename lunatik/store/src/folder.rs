//! Records in one redb file, in a folder that one host holds at a time.
//!
//! The file gets its name only once it is whole, and one that has the name is never made afresh.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::ops::Bound;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use redb::{Builder, Database, ReadableDatabase, ReadableTable, ReadableTableMetadata, TableDefinition};

use crate::backend::{Backend, Changes};
use crate::keys;

const FILE: &str = "store.redb";
const RECORDS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("records");
/// Records are read once, so the cache need only hold the pages of one transaction.
const CACHE_BYTES: usize = 4 << 20;

pub fn damaged(reason: impl std::fmt::Display) -> String {
    format!(
        "{FILE} is damaged ({reason}), and has been left as it is; \
         put back a copy, or move it away to start with no states"
    )
}

pub(crate) struct Folder {
    file: PathBuf,
    /// After a failure redb refuses everything until it is opened again.
    database: Option<Database>,
    /// The store's own record from a failed write that may have taken effect, until that can be checked.
    unconfirmed: Option<Vec<u8>>,
    _lock: File,
}

fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_cache_size(CACHE_BYTES);
    builder
}

/// redb trusts its pages, and panics on some that are damaged.
fn guarded<T>(work: impl FnOnce() -> Result<T, redb::Error>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(redb::Error::Io(error))) if error.raw_os_error().is_some() => Err(error.to_string()),
        Ok(Err(error)) => Err(damaged(error)),
        Err(_) => Err(damaged("a page cannot be read")),
    }
}

/// The first key after those that start with `prefix`, which starts with a letter.
fn end_of(prefix: &[u8]) -> Vec<u8> {
    let mut end = prefix.to_vec();
    while end.pop_if(|last| *last == u8::MAX).is_some() {}
    end.last_mut().into_iter().for_each(|last| *last += 1);
    end
}

fn write(database: &Database, erased: Option<&[u8]>, changes: &[&Changes]) -> Result<(), redb::Error> {
    let mut transaction = database.begin_write()?;
    // This commits in two phases. Without that, damage to the newest commit would bring back the one before.
    transaction.set_quick_repair(true);
    {
        let mut table = transaction.open_table(RECORDS)?;
        if let Some(prefix) = erased {
            table.retain_in((Bound::Included(prefix), Bound::Excluded(&end_of(prefix)[..])), |_, _| false)?;
        }
        for (key, value) in changes.iter().copied().flatten() {
            match value {
                Some(value) => table.insert(&key[..], &value[..])?,
                None => table.remove(&key[..])?,
            };
        }
    }
    Ok(transaction.commit()?)
}

/// A record's checksum cannot show that a damaged page has dropped it.
fn count_records(database: &impl ReadableDatabase) -> Result<(), redb::Error> {
    let table = database.begin_read()?.open_table(RECORDS)?;
    match (table.iter()?.try_fold(0, |count, record| record.map(|_| count + 1))?, table.len()?) {
        (found, written) if found == written => Ok(()),
        (found, written) => Err(redb::Error::Corrupted(format!("it has {found} of its {written} records"))),
    }
}

/// Opening a file for writing changes it, so it is checked before that, unless a crash left it to be repaired.
fn open_checked(file: &Path) -> Result<Database, redb::Error> {
    match builder().open_read_only(file) {
        Err(redb::DatabaseError::RepairAborted) => {
            let database = builder().open(file)?;
            return count_records(&database).map(|()| database);
        }
        opened => count_records(&opened?)?,
    }
    Ok(builder().open(file)?)
}

fn has_marker(database: &Database, marker: &[u8]) -> Result<bool, redb::Error> {
    let table = database.begin_read()?.open_table(RECORDS)?;
    Ok(table.get(keys::STORE)?.is_some_and(|found| found.value() == marker))
}

impl Folder {
    /// A new store starts with the records `first`.
    pub fn open(folder: &Path, first: &Changes) -> Result<Self, String> {
        let failed = |error: std::io::Error| error.to_string();
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(failed)?;
        let lock = File::open(folder).map_err(failed)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                "another daemon is using this folder; give each its own --data".into()
            }
            TryLockError::Error(error) => failed(error),
        })?;
        let file = folder.join(FILE);
        if file.symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound) {
            let (draft, mut options) = (file.with_added_extension("new"), File::options());
            options.write(true).create(true).truncate(true).mode(0o600).open(&draft).map_err(failed)?;
            guarded(|| write(&builder().create(&draft)?, None, &[first]))?;
            fs::rename(draft, &file).and_then(|()| lock.sync_all()).map_err(failed)?;
        }
        let database = Some(guarded(|| open_checked(&file))?);
        Ok(Self { file, database, unconfirmed: None, _lock: lock })
    }

    fn with_database<T>(
        &mut self,
        work: impl FnOnce(&Database) -> Result<T, redb::Error>,
    ) -> Result<T, String> {
        let database =
            guarded(|| Ok(self.database.take().map_or_else(|| builder().open(&self.file), Ok)?))?;
        if let Some(marker) = &self.unconfirmed {
            if guarded(|| has_marker(&database, marker))? {
                return Err("a write that seemed to fail is on the disk after all; restart the daemon".into());
            }
            self.unconfirmed = None;
        }
        guarded(|| work(&database).inspect(|_| self.database = Some(database)))
    }
}

impl Backend for Folder {
    fn read(&mut self, prefix: &[u8], visit: &mut dyn FnMut(&[u8], &[u8])) -> Result<(), String> {
        self.with_database(|database| {
            let (table, end) = (database.begin_read()?.open_table(RECORDS)?, end_of(prefix));
            for record in table.range((Bound::Included(prefix), Bound::Excluded(&end[..])))? {
                let (key, value) = record?;
                visit(key.value(), value.value());
            }
            Ok(())
        })
    }

    fn write(&mut self, erased: Option<&[u8]>, changes: &[&Changes]) -> Result<(), String> {
        self.with_database(|database| write(database, erased, changes)).or_else(|reason| {
            // A commit can fail at its very last step and yet be there. The store's own record tells.
            let marker = changes.iter().copied().flatten().find(|(key, _)| key == keys::STORE);
            let marker = marker.and_then(|(_, marker)| marker.clone()).unwrap_or_default();
            match self.with_database(|database| has_marker(database, &marker)) {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(_) => _ = self.unconfirmed.get_or_insert(marker),
            }
            Err(reason)
        })
    }
}

#[test]
fn a_key_that_ends_in_the_highest_byte_is_found() {
    let (folder, key) = (tempfile::tempdir().unwrap(), keys::of_receipt(0xffff));
    let records = vec![(key.clone(), Some(vec![1])), (keys::of_receipt(0x10000), Some(vec![2]))];
    let mut found = Vec::new();
    Folder::open(folder.path(), &records)
        .unwrap()
        .read(&key, &mut |_, value| found.extend_from_slice(value))
        .unwrap();
    assert_eq!(found, [1]);
}

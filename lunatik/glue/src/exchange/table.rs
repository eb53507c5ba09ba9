//! The table that the states of one host share, which a durable host keeps as one record.

use std::collections::BTreeMap;

use lunatik_base::{Result, encoded, put, take, unique_number};
use parking_lot::Mutex;
use serde_bytes::Bytes;

use super::data::{Data, read_value, write_value};

const TABLE_BYTES: usize = 4 << 20;
/// What an entry counts, beside its key and value.
const ENTRY_BYTES: usize = 64;

#[derive(Default)]
pub struct SharedTable(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    /// Each value with what its entry counts.
    entries: BTreeMap<Vec<u8>, (Data, usize)>,
    bytes: usize,
    identity: Option<u128>,
    has_changed: bool,
}

impl Contents {
    fn set(&mut self, key: &[u8], value: Data, value_bytes: usize) -> Result<(), String> {
        let others = self.bytes - self.entries.get(key).map_or(0, |entry| entry.1);
        let own = if matches!(value, Data::Nil) { 0 } else { ENTRY_BYTES + key.len() + value_bytes };
        if others + own > TABLE_BYTES {
            return Err(format!("the shared table is full; it holds {} MiB", TABLE_BYTES >> 20));
        }
        (self.bytes, self.has_changed) = (others + own, true);
        match value {
            Data::Nil => self.entries.remove(key),
            value => self.entries.insert(key.into(), (value, own)),
        };
        Ok(())
    }
}

impl SharedTable {
    /// Tells this table from that of any other host. It lasts as long as the entries do.
    pub fn identity(&self) -> u128 {
        let contents = &mut *self.0.lock();
        contents.has_changed |= contents.identity.is_none();
        *contents.identity.get_or_insert_with(unique_number)
    }

    pub fn get(&self, key: &[u8]) -> Data {
        self.0.lock().entries.get(key).map_or(Data::Nil, |entry| entry.0.clone())
    }

    pub fn set(&self, key: &[u8], value: Data, bytes: usize) -> Result<(), String> {
        self.0.lock().set(key, value, bytes)
    }

    /// Adds to an integer in one step; a missing one is zero.
    pub fn add(&self, key: &[u8], amount: i64) -> Result<i64, String> {
        let mut contents = self.0.lock();
        let sum = match contents.entries.get(key).map(|entry| &entry.0) {
            None => amount,
            Some(Data::Integer(old)) => old.wrapping_add(amount),
            Some(_) => return Err("that entry of the shared table is not an integer".into()),
        };
        contents.set(key, Data::Integer(sum), size_of::<Data>()).map(|()| sum)
    }

    pub fn entries(&self) -> Data {
        let entries = &self.0.lock().entries;
        Data::Table(entries.iter().map(|(key, entry)| (Data::bytes(key), entry.0.clone())).collect())
    }

    /// Its record, if it has changed since that was last taken.
    pub fn take_record(&self) -> Option<Vec<u8>> {
        let contents = &mut *self.0.lock();
        std::mem::take(&mut contents.has_changed).then(|| {
            let mut record = encoded(&contents.identity);
            for (key, (value, bytes)) in &contents.entries {
                put(&mut record, &(Bytes::new(key), bytes));
                write_value(&mut record, value);
            }
            record
        })
    }

    pub fn recover(&self, mut record: &[u8]) -> Result<()> {
        let mut contents = Contents { identity: take(&mut record)?, ..Contents::default() };
        while !record.is_empty() {
            let (key, bytes): (&[u8], u32) = take(&mut record)?;
            contents.entries.insert(key.into(), (read_value(&mut record, 0)?, bytes as usize));
            contents.bytes += bytes as usize;
        }
        *self.0.lock() = contents;
        Ok(())
    }
}

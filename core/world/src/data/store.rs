//! Texts under names, with a count of their bytes: an object's linkset data, and the experience's key-value store.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};

use super::asset::Digest;
use super::entry_bytes;
use crate::text::Text;

/// Names are in the order of their bytes.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "BTreeMap<Text, Text>")]
pub struct Store {
    pairs: BTreeMap<Text, Text>,
    bytes: usize,
}

impl Store {
    /// What a pair takes beside its texts.
    pub const PAIR_BYTES: usize = entry_bytes::<Text, Text>() + 4 * size_of::<usize>();

    #[inline]
    pub fn get(&self, name: &str) -> Option<&Text> {
        self.pairs.get(name)
    }

    /// Sets or removes a value, and gives back the old one.
    pub fn put(&mut self, name: &str, value: Option<Text>) -> Option<Text> {
        self.bytes += value.as_ref().map_or(0, |value| name.len() + value.len());
        let old = match (value, self.pairs.get_mut(name)) {
            (Some(value), Some(kept)) => Some(std::mem::replace(kept, value)),
            (Some(value), None) => self.pairs.insert(name.into(), value),
            (None, _) => self.pairs.remove(name),
        };
        old.inspect(|old| self.bytes -= name.len() + old.len())
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Text, &Text)> {
        self.pairs.iter()
    }

    /// Those of its names and values.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.bytes + self.pairs.len() * Self::PAIR_BYTES
    }
}

impl From<BTreeMap<Text, Text>> for Store {
    fn from(pairs: BTreeMap<Text, Text>) -> Self {
        Self { bytes: pairs.iter().map(|(name, value)| name.len() + value.len()).sum(), pairs }
    }
}

impl Serialize for Store {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.pairs.serialize(out)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LinksetData {
    pub store: Store,
    /// The SHA-256 of each protected pair's password.
    pub locks: BTreeMap<Text, Digest>,
}

impl LinksetData {
    pub(crate) fn heap_bytes(&self) -> usize {
        self.store.heap_bytes() + self.locks.len() * entry_bytes::<Text, Digest>()
    }
}

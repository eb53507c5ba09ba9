//! Texts under names, with a count of their bytes: an object's linkset data, and the experience's key-value store.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::{Deserialize, Serialize, Serializer};

use super::asset::Digest;
use super::entry_bytes;
use crate::text::Text;

/// Names are in the order of their bytes.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "BTreeMap<Text, Text>")]
pub struct Store {
    /// Scripts choose the names, so the hash has a random seed.
    values: HashMap<Text, Text>,
    /// Only a pair that comes or goes pays for the order.
    names: BTreeSet<Text>,
    bytes: usize,
}

impl Store {
    /// What a pair takes beside its texts.
    pub const PAIR_BYTES: usize =
        2 * size_of::<(Text, Text)>() + entry_bytes::<Text, ()>() + 4 * size_of::<usize>();

    #[inline]
    pub fn get(&self, name: &str) -> Option<&Text> {
        self.values.get(name)
    }

    /// The pair, whose name can be shared.
    #[inline]
    pub fn pair(&self, name: &str) -> Option<(&Text, &Text)> {
        self.values.get_key_value(name)
    }

    /// Sets or removes a value, and gives back the old one.
    #[inline]
    pub fn put(&mut self, name: &str, value: Option<Text>) -> Option<Text> {
        self.bytes += value.as_ref().map_or(0, |value| name.len() + value.len());
        let old = match (value, self.values.get_mut(name)) {
            (Some(value), Some(kept)) => Some(std::mem::replace(kept, value)),
            (Some(value), None) => self.insert(name.into(), value),
            (None, _) => self.remove(name),
        };
        old.inspect(|old| self.bytes -= name.len() + old.len())
    }

    fn insert(&mut self, name: Text, value: Text) -> Option<Text> {
        self.names.insert(name.clone());
        self.values.insert(name, value)
    }

    fn remove(&mut self, name: &str) -> Option<Text> {
        // Spare room is not counted, so little of it is kept.
        if self.values.capacity() > 4 * self.values.len() + 8 {
            self.values.shrink_to_fit();
        }
        self.names.remove(name);
        self.values.remove(name)
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &Text> + Clone {
        self.names.iter()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Text, &Text)> {
        self.names.iter().map(|name| (name, &self.values[name]))
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.names.len()
    }

    /// Those of its names and values.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.bytes + self.count() * Self::PAIR_BYTES
    }
}

impl From<BTreeMap<Text, Text>> for Store {
    fn from(pairs: BTreeMap<Text, Text>) -> Self {
        let bytes = pairs.iter().map(|(name, value)| name.len() + value.len()).sum();
        Self { names: pairs.keys().cloned().collect(), values: pairs.into_iter().collect(), bytes }
    }
}

impl Serialize for Store {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter())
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

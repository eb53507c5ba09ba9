//! The values of those `PRIM_` rules that a prim only keeps and reads back.

use lunatik_lso::Value;
use serde::{Deserialize, Serialize};

use super::vector_bytes;
use crate::text::Values;

/// A rule, and a face or 0.
pub type ParameterKey = (u16, u16);

/// Only what differs from a rule's default, in order of key. Faces that look alike share their values.
///
/// Values that come from a record may have any number and any types.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Parameters(Vec<(ParameterKey, Values)>);

impl Parameters {
    fn search(&self, key: ParameterKey) -> Result<usize, usize> {
        self.0.binary_search_by_key(&key, |entry| entry.0)
    }

    pub fn get(&self, key: ParameterKey) -> Option<&Values> {
        self.search(key).ok().map(|index| &self.0[index].1)
    }

    /// Returns about how many bytes it has grown by.
    pub fn set(&mut self, key: ParameterKey, values: Values) -> usize {
        let texts = |values: &Values| values.iter().map(Value::text_bytes).sum::<usize>();
        match self.search(key) {
            Ok(index) => {
                texts(&values).saturating_sub(texts(&std::mem::replace(&mut self.0[index].1, values)))
            }
            Err(index) => {
                self.0.insert(index, (key, values));
                size_of_val(&self.0[index]) + self.0[index].1.heap_bytes()
            }
        }
    }

    pub fn remove(&mut self, key: ParameterKey) -> Option<Values> {
        self.search(key).ok().map(|index| self.0.remove(index).1)
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        vector_bytes(&self.0, |(_, values)| values.heap_bytes())
    }
}

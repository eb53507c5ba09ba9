//! The latest calls of the builtins that are only recorded.

use std::collections::VecDeque;
use std::time::Duration;

use lunatik_lso::Value;
use serde::{Deserialize, Serialize};

use crate::key::Key;
use crate::text::{Text, Values};

const MOST_CALLS: usize = 1000;
const MOST_BYTES: usize = 4 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct RecordedCall {
    pub builtin: Text,
    /// The script's name in its prim.
    pub script: Text,
    pub prim: Key,
    pub time: Duration,
    /// The items of each, with whether it is a list.
    arguments: Vec<(bool, Values)>,
}

impl RecordedCall {
    pub fn new(
        builtin: Text,
        script: Text,
        prim: Key,
        time: Duration,
        arguments: impl Iterator<Item = Value>,
    ) -> Self {
        let flat = |argument| match argument {
            Value::List(items) => (true, Values(items)),
            single => (false, [single].into()),
        };
        Self { builtin, script, prim, time, arguments: arguments.map(flat).collect() }
    }

    pub fn arguments(&self) -> impl Iterator<Item = Value> {
        self.arguments.iter().map(|(is_list, items)| match &items[..] {
            [single] if !is_list => single.clone(),
            _ => Value::List(items.0.clone()),
        })
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + super::vector_bytes(&self.arguments, |(_, items)| items.heap_bytes())
    }
}

/// Oldest first. The oldest make way.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<RecordedCall>")]
pub struct Calls {
    calls: VecDeque<RecordedCall>,
    #[serde(skip)]
    bytes: usize,
}

impl Calls {
    pub fn push(&mut self, call: RecordedCall) {
        self.bytes += call.bytes();
        while (self.calls.len() >= MOST_CALLS || self.bytes > MOST_BYTES)
            && let Some(oldest) = self.calls.pop_front()
        {
            self.bytes -= oldest.bytes();
        }
        self.calls.push_back(call);
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &RecordedCall> {
        self.calls.iter()
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.bytes
    }
}

impl From<Vec<RecordedCall>> for Calls {
    fn from(all: Vec<RecordedCall>) -> Self {
        let mut calls = Self::default();
        all.into_iter().for_each(|call| calls.push(call));
        calls
    }
}

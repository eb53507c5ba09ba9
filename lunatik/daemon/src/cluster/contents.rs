//! A state's records in JetStream: a log of batches of changes, which is folded before it grows long.
//!
//! The newest changes travel in the state's deed, so a small state is one message. Older batches are pieces,
//! which count for nothing until a deed names them.

use std::collections::BTreeMap;

use lunatik_base::{Error, Result, decoded, encoded};
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use super::streams::Pieces;

/// The most that travels in a deed.
const TAIL_BYTES: usize = 16 << 10;
const MAX_BATCHES: usize = 64;
/// The log is folded when it is this many times the size of its first batch.
const MAX_GROWTH: u64 = 3;

/// By key; none for a record that is deleted.
pub(super) type Edits<'a> = BTreeMap<&'a Bytes, Option<&'a Bytes>>;

#[derive(Clone, Serialize, Deserialize)]
struct Batch {
    pieces: Vec<u64>,
    bytes: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Contents {
    batches: Vec<Batch>,
    #[serde(with = "serde_bytes")]
    tail: Vec<u8>,
}

/// Every batch, the oldest first.
pub(super) struct Fetched(Vec<Option<Vec<u8>>>);

impl Fetched {
    /// The records, with no deletions. An error means that they are damaged.
    pub fn records(&self) -> Result<Edits<'_>> {
        let mut records = Edits::new();
        for batch in &self.0 {
            records.extend(edits_in(batch.as_ref().ok_or_else(|| damaged("one of its pieces is missing"))?)?);
        }
        records.retain(|_, value| value.is_some());
        Ok(records)
    }
}

fn damaged(how: &str) -> Error {
    Error::Cluster(format!("its checkpoint is damaged: {how}"))
}

fn edits_in(batch: &[u8]) -> Result<Edits<'_>> {
    if batch.is_empty() { Ok(Edits::new()) } else { decoded(batch).map_err(|_| damaged("it cannot be read")) }
}

impl Contents {
    pub fn is_empty(&self) -> bool {
        self.batches.is_empty() && self.tail.is_empty()
    }

    /// The numbers of its pieces.
    pub fn pieces(&self) -> Vec<u64> {
        self.pieces_not_in(&Self::default())
    }

    /// The numbers of its pieces that `other` lacks. Contents that are edited keep all their batches or none.
    pub fn pieces_not_in(&self, other: &Self) -> Vec<u64> {
        let shared =
            self.batches.iter().zip(&other.batches).take_while(|(a, b)| a.pieces == b.pieces).count();
        self.batches[shared..].iter().flat_map(|batch| batch.pieces.iter().copied()).collect()
    }

    pub async fn fetch(&self, pieces: &Pieces) -> Result<Fetched> {
        let mut batches = Vec::new();
        for batch in &self.batches {
            batches.push(pieces.read(&batch.pieces).await?);
        }
        batches.push(Some(self.tail.clone()));
        Ok(Fetched(batches))
    }

    /// These contents with the edits made, once all their pieces are stored.
    pub async fn edited(&self, state: &str, edits: &Edits<'_>, pieces: &Pieces) -> Result<Self> {
        let mut tail = edits_in(&self.tail)?;
        tail.extend(edits);
        tail.retain(|_, value| value.is_some() || !self.batches.is_empty());
        let (mut batches, mut newest) = (self.batches.clone(), encoded(&tail));
        let total = batches.iter().map(|batch| batch.bytes).sum::<u64>() + newest.len() as u64;
        let is_long = |first: &Batch| batches.len() >= MAX_BATCHES || total > MAX_GROWTH * first.bytes;
        if batches.first().is_some_and(is_long) {
            newest = encoded(&Self { batches, tail: newest }.fetch(pieces).await?.records()?);
            batches = Vec::new();
        }
        if newest.len() > TAIL_BYTES.min(pieces.nats.payload_bytes() / 2) {
            let bytes = std::mem::take(&mut newest);
            batches.push(Batch { pieces: pieces.write(state, &bytes).await?, bytes: bytes.len() as u64 });
        }
        Ok(Self { batches, tail: newest })
    }
}

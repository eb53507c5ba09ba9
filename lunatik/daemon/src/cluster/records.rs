//! The store's backend in a cluster: each state's records go under its deed, all or none.
//!
//! The addresses of what has left the cluster are not stored; the node that it left from remembers them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::{StreamExt, stream};
use lunatik_base::{Error, Result, take};
use lunatik_store::keys::Part;
use lunatik_store::{Backend, Changes, keys, set};
use serde_bytes::Bytes;

use super::contents::Edits;
use super::deeds::{CONFIRMED, Deeds, WriteError};
use super::nats::Nats;
use super::streams::NO_REVISION;

/// The states whose checkpoints are on their way at once.
const STATES_IN_FLIGHT: usize = 32;

pub(super) struct Records {
    nats: Arc<Nats>,
    deeds: Arc<Deeds>,
    /// Whether the cluster is known to have this release's version of the store.
    is_upgraded: AtomicBool,
}

impl Records {
    /// `first` is the store's own record, for a cluster that has none yet.
    pub fn open(nats: Arc<Nats>, deeds: Arc<Deeds>, first: &Changes) -> Result<Self> {
        for (key, value) in first {
            nats.wait(deeds.notes.write(key, value.clone().unwrap_or_default(), NO_REVISION))?;
        }
        Ok(Self { nats, deeds, is_upgraded: false.into() })
    }

    /// A receipt is noted before its state is written and confirmed after, so in between the deed decides.
    async fn read_note(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let Some(note) = self.deeds.notes.read(key).await?.value else { return Ok(None) };
        let Some(ticket) = keys::ticket_in(key) else { return Ok(Some(note)) };
        let has_arrived = note == CONFIRMED
            || self.deeds.has_receipt(&String::from_utf8_lossy(&note), ticket).await?
            || self.deeds.notes.read(key).await?.value.is_some_and(|note| note == CONFIRMED);
        Ok(set(key.into(), Vec::new()).1.filter(|_| has_arrived))
    }

    /// Puts the store's own record in the place of one of an earlier version. That comes before any state is written,
    /// so that a release which would drop some of its records can no longer join.
    async fn upgrade(&self, record: &[u8]) -> Result<()> {
        let version = |mut record: &[u8]| take::<u32>(&mut record).ok();
        while !self.is_upgraded.load(Relaxed) {
            let found = self.deeds.notes.read(keys::STORE).await?;
            let is_upgraded = found.value.as_deref().and_then(version) >= version(record)
                || self.deeds.notes.write(keys::STORE, record.into(), found.revision).await?.is_some();
            self.is_upgraded.store(is_upgraded, Relaxed);
        }
        Ok(())
    }

    async fn write_all(&self, erased: Option<&[u8]>, changes: &[&Changes]) -> Result<()> {
        self.nats.check_connected()?;
        if let Some(state) = erased.and_then(keys::state_of_prefix) {
            self.deeds.erase(state).await.map_err(|error| worded(error, state))?;
        }
        let (mut states, mut receipt) = (BTreeMap::<&str, Edits>::new(), None);
        for (key, value) in changes.iter().copied().flatten() {
            match (keys::parse(key), keys::ticket_in(key), value) {
                (Some((state, _)), ..) => {
                    let edits = states.entry(state).or_default();
                    edits.insert(Bytes::new(key), value.as_deref().map(Bytes::new));
                }
                (None, Some(ticket), Some(_)) => receipt = Some(ticket),
                (None, Some(_), None) => {
                    self.deeds.notes.delete(key, self.deeds.notes.read(key).await?.revision).await?;
                }
                (None, None, Some(record)) if key == keys::STORE => self.upgrade(record).await?,
                (None, None, _) => {}
            }
        }
        await_all(states.iter().map(|(state, edits)| self.write_state(state, edits, receipt))).await
    }

    async fn write_state(&self, state: &str, edits: &Edits<'_>, receipt: Option<u128>) -> Result<()> {
        if let Some(ticket) = receipt {
            self.deeds.notes.write(keys::of_receipt(ticket), state.into(), NO_REVISION).await?;
        }
        let has_head = || edits.contains_key(Bytes::new(&keys::of_part(state, Part::Head)));
        if !self.deeds.holds(state) && !self.deeds.has_lost(state) && has_head() {
            return self.deeds.create(state, edits, receipt).await;
        }
        self.deeds.edit(state, edits, receipt).await.map_err(|error| worded(error, state))
    }
}

/// Each is awaited even after a failure, as a write that is dropped could still take effect.
async fn await_all(writes: impl Iterator<Item = impl Future<Output = Result<()>>>) -> Result<()> {
    stream::iter(writes).buffer_unordered(STATES_IN_FLIGHT).fold(Ok(()), async |all, one| all.and(one)).await
}

fn worded(error: WriteError, state: &str) -> Error {
    match error {
        WriteError::Lost => Error::Cluster(format!("this node no longer holds state {state:?}")),
        WriteError::Failed(error) => error,
    }
}

impl Backend for Records {
    /// Only a note can be read so, by its whole key. A state is read when its deed is taken.
    fn read(&mut self, key: &[u8], visit: &mut dyn FnMut(&[u8], &[u8])) -> Result<(), String> {
        let note = self.nats.wait(self.read_note(key)).map_err(|error| error.to_string())?;
        note.into_iter().for_each(|note| visit(key, &note));
        Ok(())
    }

    fn write(&mut self, erased: Option<&[u8]>, changes: &[&Changes]) -> Result<(), String> {
        self.nats.wait(self.write_all(erased, changes)).map_err(|error| error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::{self, FutureExt};

    use super::*;

    #[test]
    fn a_checkpoint_waits_until_fewer_than_32_are_on_their_way() {
        for (failed, wanted) in [(0, 32), (1, 33)] {
            let write =
                async |number| if number < failed { Err(Error::Abandoned) } else { future::pending().await };
            let mut begun = 0;
            assert!(await_all((0..100).inspect(|_| begun += 1).map(&write)).now_or_never().is_none());
            assert_eq!(begun, wanted);
        }
    }
}

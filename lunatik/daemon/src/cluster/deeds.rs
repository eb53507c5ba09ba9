//! Who owns each state. Its *deed* is one JetStream entry with its owner and its checkpoint. Every write is a
//! compare-and-swap on the revision, so a former owner can change neither.
//!
//! Callers make one change to a deed at a time.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use lunatik_base::{Error, Result, decoded, encoded};
use lunatik_store::keys;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::contents::{Contents, Edits};
use super::nats::Nats;
use super::roster::{NodeId, Roster};
use super::streams::{Bucket, NO_REVISION, Pieces, Versioned};

/// The value of a receipt's note once its state has been stored. Until then, it is that state's name.
pub(super) const CONFIRMED: &[u8] = b"/";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Deed {
    pub holder: NodeId,
    /// The node that may take it before its holder's term has ended. The holder has stopped the state.
    pub offered_to: Option<NodeId>,
    /// The ticket of a move into the cluster that this checkpoint completes. It stays until its note is confirmed.
    pub receipt: Option<u128>,
    /// Empty if the deed only reserves the name.
    pub contents: Contents,
}

#[derive(Clone)]
pub(super) struct VersionedDeed {
    pub deed: Deed,
    pub revision: u64,
}

/// Why a deed that this node held was not written.
pub(super) enum WriteError {
    /// Another node owns the deed, or it has been deleted.
    Lost,
    /// The write may or may not have taken effect.
    Failed(Error),
}

impl From<Error> for WriteError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(super) struct Deeds {
    pub bucket: Bucket,
    /// What belongs to no state: the store's own record, and receipts.
    pub notes: Bucket,
    pub pieces: Pieces,
    roster: Arc<Roster>,
    /// As this node last wrote them. None for one that it has lost, while its state is still here.
    owned: Mutex<HashMap<String, Option<VersionedDeed>>>,
    /// Names whose deeds must be read again, because a write's outcome is unknown.
    to_recheck: Mutex<HashSet<String>>,
}

impl Deeds {
    pub async fn open(nats: &Arc<Nats>, roster: Arc<Roster>) -> Result<Self> {
        let (bucket, notes) = (Bucket::open(nats, "states").await?, Bucket::open(nats, "notes").await?);
        let (owned, to_recheck) = Default::default();
        Ok(Self { bucket, notes, pieces: Pieces::open(nats).await?, roster, owned, to_recheck })
    }

    pub async fn read(&self, state: &str) -> Result<Option<VersionedDeed>> {
        self.parse(state, &self.bucket.read(state).await?)
    }

    fn parse(&self, state: &str, found: &Versioned) -> Result<Option<VersionedDeed>> {
        let deed = found.value.as_deref().map(decoded).transpose().map_err(|_| {
            let reason = format!("the deed of state {state:?} is damaged; delete that key to free the name");
            Error::Store { place: self.bucket.describe(state), reason }
        })?;
        Ok(deed.map(|deed| VersionedDeed { deed, revision: found.revision }))
    }

    /// Whether a state's deed has that receipt. If it has not, no write that is on its way will bring it.
    pub async fn has_receipt(&self, state: &str, ticket: u128) -> Result<bool> {
        loop {
            let read = self.bucket.read(state).await?;
            if self.parse(state, &read)?.is_some_and(|found| found.deed.receipt == Some(ticket)) {
                return Ok(true);
            } else if self.bucket.confirm(state, read).await? {
                return Ok(false);
            }
        }
    }

    pub fn holds(&self, state: &str) -> bool {
        self.owned.lock().get(state).is_some_and(Option::is_some)
    }

    /// Whether the state that is here under this name may no longer run.
    pub fn has_lost(&self, state: &str) -> bool {
        self.owned.lock().get(state).is_some_and(Option::is_none)
    }

    /// Forgets a deed whose state is no longer here.
    pub fn forget(&self, state: &str) {
        self.owned.lock().remove(state);
    }

    pub fn forget_all(&self) {
        self.owned.lock().clear();
    }

    pub fn recheck(&self, state: &str) {
        self.to_recheck.lock().insert(state.into());
    }

    pub fn take_rechecks(&self) -> HashSet<String> {
        std::mem::take(&mut self.to_recheck.lock())
    }

    /// Marks the deed as lost, so that the state here is dropped and the deed is read again.
    fn lose(&self, state: &str) -> WriteError {
        self.owned.lock().insert(state.into(), None);
        self.recheck(state);
        WriteError::Lost
    }

    fn keep(&self, state: &str, deed: Deed, revision: u64) {
        self.owned.lock().insert(state.into(), Some(VersionedDeed { deed, revision }));
    }

    /// Takes a deed, unless it has changed since it was found. Returns whether it did.
    pub async fn claim(&self, state: &str, mut found: VersionedDeed) -> Result<bool> {
        self.confirm_receipt(&mut found.deed).await?;
        let deed = Deed { holder: self.roster.me(), offered_to: None, ..found.deed };
        let written = self.bucket.write(state, encoded(&deed), found.revision).await;
        let revision = written.inspect_err(|_| self.recheck(state))?;
        match revision {
            Some(revision) => self.keep(state, deed, revision),
            // The write that came first may have been its dead holder's last, which leaves it without an owner.
            None => self.recheck(state),
        }
        Ok(revision.is_some())
    }

    /// Takes a name that is free. With no edits, it only reserves the name.
    pub async fn create(&self, state: &str, edits: &Edits<'_>, receipt: Option<u128>) -> Result<()> {
        let mut contents = Contents::default();
        if !edits.is_empty() {
            contents = contents.edited(state, edits, &self.pieces).await?;
        }
        let (mut deed, mut revision) =
            (Deed { holder: self.roster.me(), offered_to: None, receipt, contents }, NO_REVISION);
        loop {
            let written = self.bucket.write(state, encoded(&deed), revision).await;
            if let Some(revision) = written.inspect_err(|_| self.recheck(state))? {
                // If this fails, it is tried again before the next write.
                let _ = self.confirm_receipt(&mut deed).await;
                self.keep(state, deed, revision);
                return Ok(());
            }
            let found = self.bucket.read(state).await?;
            if found.value.is_some() {
                self.pieces.discard(deed.contents.pieces()).await;
                return Err(Error::StateExists(state.into()));
            }
            revision = found.revision;
        }
    }

    /// Stores edits to a state that this node holds. After an error, the next write undoes them.
    pub async fn edit(
        &self,
        state: &str,
        edits: &Edits<'_>,
        receipt: Option<u128>,
    ) -> Result<(), WriteError> {
        let old = self.own(state).await?;
        let contents = match old.deed.contents.edited(state, edits, &self.pieces).await {
            Ok(contents) => contents,
            // A later holder may have dropped the pieces that were to be folded.
            Err(error) => return self.current_revision(state).await.and(Err(error.into())),
        };
        let (added, folded) =
            (contents.pieces_not_in(&old.deed.contents), old.deed.contents.pieces_not_in(&contents));
        let written = self.replace(state, old.revision, Deed { receipt, contents, ..old.deed }).await;
        match written {
            Ok(()) => self.pieces.retire(state, folded).await,
            Err(WriteError::Lost) => self.pieces.discard(added).await,
            // The sender of a move will believe the deed, so this node must too.
            Err(_) if receipt.is_some() => _ = self.lose(state),
            Err(_) => {}
        }
        written
    }

    /// Lets another node take a state, or with none, takes the offer back.
    pub async fn offer(&self, state: &str, to: Option<NodeId>) -> Result<(), WriteError> {
        let VersionedDeed { deed, revision } = self.own(state).await?;
        self.replace(state, revision, Deed { offered_to: to, ..deed }).await
    }

    /// Frees a name that this node holds, and drops its contents.
    pub async fn erase(&self, state: &str) -> Result<(), WriteError> {
        let VersionedDeed { deed, mut revision } = self.own(state).await?;
        // If the name may be free, another node may take it, so the state cannot go on here.
        while !self.bucket.delete(state, revision).await.inspect_err(|_| _ = self.lose(state))? {
            revision = self.current_revision(state).await?;
        }
        self.forget(state);
        self.pieces.retire(state, deed.contents.pieces()).await;
        Ok(())
    }

    async fn own(&self, state: &str) -> Result<VersionedDeed, WriteError> {
        let mut found = self.owned.lock().get(state).cloned().flatten().ok_or(WriteError::Lost)?;
        self.confirm_receipt(&mut found.deed).await?;
        Ok(found)
    }

    async fn replace(&self, state: &str, mut revision: u64, mut deed: Deed) -> Result<(), WriteError> {
        loop {
            if let Some(revision) = self.bucket.write(state, encoded(&deed), revision).await? {
                // If this fails, it is tried again before the next write.
                let _ = self.confirm_receipt(&mut deed).await;
                self.keep(state, deed, revision);
                return Ok(());
            }
            revision = self.current_revision(state).await?;
        }
    }

    /// A write of this node's own that was reported as failed may have moved the revision on.
    async fn current_revision(&self, state: &str) -> Result<u64, WriteError> {
        let own = self.read(state).await?.filter(|found| found.deed.holder == self.roster.me());
        own.map(|found| found.revision).ok_or_else(|| self.lose(state))
    }

    /// Confirms the deed's receipt in its note, which outlasts the deed. A note that was deleted stays deleted.
    async fn confirm_receipt(&self, deed: &mut Deed) -> Result<()> {
        if let Some(key) = deed.receipt.map(keys::of_receipt)
            && let Versioned { value: Some(_), revision } = self.notes.read(&key).await?
        {
            self.notes.write(&key, CONFIRMED.into(), revision).await?;
        }
        deed.receipt = None;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_bytes::Bytes;

    use super::*;

    /// Clusters have these bytes in their buckets, so a change needs a new version of the store.
    #[test]
    fn a_deed_has_the_bytes_of_format_1() {
        let tail = b"\x02\x01k\x01\x01v\x01x\x00";
        let stored = [&b"\x01a\x02\x03"[..], b"\x00", b"\x01\x04", b"\x01\x01\x05\x06\x09", tail].concat();
        let deed: Deed = decoded(&stored).unwrap();
        assert_eq!((&*deed.holder.node, deed.holder.process, &deed.offered_to), ("a", 2, &None));
        assert_eq!((deed.receipt, deed.contents.pieces()), (Some(4), vec![5]));
        assert_eq!(encoded(&deed), stored);
        let edits = Edits::from([(Bytes::new(b"k"), Some(Bytes::new(b"v"))), (Bytes::new(b"x"), None)]);
        assert_eq!(encoded(&edits), tail);
    }
}

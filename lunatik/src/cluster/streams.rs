//! JetStream as the cluster uses it: buckets whose writes are fenced by revision, and a stream of large values.
//!
//! Reads go to a stream's leader. After an error, a write may or may not have taken effect.

use std::sync::Arc;

use async_nats::jetstream::kv::{self, Operation, UpdateErrorKind};
use async_nats::jetstream::stream::{Config, DiscardPolicy, RawMessageErrorKind, Stream};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::nats::Nats;
use crate::{Error, Result};

/// The messages of one value that are on their way at once.
const PIECES_IN_FLIGHT: usize = 4;

/// The revision of a key that has never had a value.
pub(super) const NO_REVISION: u64 = 0;

/// A name as a key or a subject's token. Distinct names stay distinct.
pub(super) fn key_of(name: &[u8]) -> String {
    let escape = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"-_".contains(&byte) {
        true => char::from(byte).into(),
        false => format!("={byte:02X}"),
    };
    name.iter().map(escape).collect()
}

fn name_of(key: &str) -> String {
    percent_encoding::percent_decode_str(&key.replace('=', "%")).decode_utf8_lossy().into()
}

async fn open_stream(nats: &Nats, config: Config) -> Result<Stream> {
    let (name, config) = (config.name.clone(), Config { num_replicas: nats.replicas, ..config });
    nats.jetstream.get_or_create_stream(config).await.map_err(|error| {
        Error::Cluster(format!("cannot open the stream {name} on the NATS server at {}: {error}", nats.label))
    })
}

/// Drops a subject's messages from before `sequence`. What stays behind takes room, and does no other harm.
async fn purge(stream: &Stream, subject: String, sequence: u64) {
    // The server would take 1 to mean all of them.
    if sequence > 1
        && let Err(error) = stream.purge().filter(&subject).sequence(sequence).await
    {
        log::debug!("cannot drop the old messages of {subject}: {error}");
    }
}

/// A key as it was read. It has no value if it was deleted or never written.
pub(super) struct Versioned {
    pub value: Option<Vec<u8>>,
    pub revision: u64,
}

pub(super) struct Bucket {
    nats: Arc<Nats>,
    store: kv::Store,
}

impl Bucket {
    /// The stream is made here, as the client's own way to make a bucket needs a newer server than Debian's.
    pub async fn open(nats: &Arc<Nats>, purpose: &str) -> Result<Self> {
        let bucket = format!("{}-{purpose}", nats.cluster);
        let config = Config {
            name: format!("KV_{bucket}"),
            subjects: vec![format!("$KV.{bucket}.>")],
            max_messages_per_subject: 1,
            discard: DiscardPolicy::New,
            ..Config::default()
        };
        open_stream(nats, config).await?;
        let store = nats.jetstream.get_key_value(bucket).await.map_err(|error| nats.failed(error))?;
        Ok(Self { nats: nats.clone(), store })
    }

    pub fn describe(&self, name: &str) -> String {
        format!("key {} of the bucket {}", key_of(name.as_bytes()), self.store.name)
    }

    pub async fn read(&self, name: impl AsRef<[u8]>) -> Result<Versioned> {
        self.nats.check_connected()?;
        let entry = self.store.entry(key_of(name.as_ref())).await.map_err(|error| self.nats.failed(error))?;
        Ok(Versioned {
            revision: entry.as_ref().map_or(NO_REVISION, |entry| entry.revision),
            value: entry.filter(|entry| entry.operation == Operation::Put).map(|entry| entry.value.into()),
        })
    }

    /// Gives the new revision, or none if the key is no longer at `revision`.
    pub async fn write(&self, name: impl AsRef<[u8]>, value: Vec<u8>, revision: u64) -> Result<Option<u64>> {
        self.nats.check_connected()?;
        self.fenced(self.store.update(key_of(name.as_ref()), value.into(), revision).await)
    }

    /// Returns whether the key was still at `revision`.
    pub async fn delete(&self, name: impl AsRef<[u8]>, revision: u64) -> Result<bool> {
        self.nats.check_connected()?;
        let key = key_of(name.as_ref());
        if self.fenced(self.store.delete_expect_revision(&key, Some(revision)).await)?.is_none() {
            return Ok(false);
        }
        // Or else a marker would stay for every name that was ever used.
        if let Ok(Versioned { value: None, revision }) = self.read(name).await {
            purge(&self.store.stream, format!("{}{key}", self.store.prefix), revision + 1).await;
        }
        Ok(true)
    }

    fn fenced<T>(&self, outcome: Result<T, kv::UpdateError>) -> Result<Option<T>> {
        match outcome {
            Err(error) if error.kind() == UpdateErrorKind::WrongLastRevision => Ok(None),
            outcome => outcome.map(Some).map_err(|error| self.nats.failed(error)),
        }
    }

    /// Every name that has a value, and perhaps some that no longer do.
    pub async fn names(&self) -> Result<Vec<String>> {
        self.nats.check_connected()?;
        let subjects = self.store.stream.info_with_subjects(">").await.map_err(|it| self.nats.failed(it))?;
        let name = |(subject, _): (String, _)| name_of(subject.trim_start_matches(&self.store.prefix));
        subjects.map_ok(name).try_collect().await.map_err(|error| self.nats.failed(error))
    }
}

/// Values of any size, each as the numbers of the messages that hold it. A message never changes.
pub(super) struct Pieces {
    nats: Arc<Nats>,
    stream: Stream,
}

impl Pieces {
    pub async fn open(nats: &Arc<Nats>) -> Result<Self> {
        let config = Config {
            name: format!("{}-pieces", nats.cluster),
            subjects: vec![format!("{}.pieces.*", nats.cluster)],
            discard: DiscardPolicy::New,
            ..Config::default()
        };
        Ok(Self { stream: open_stream(nats, config).await?, nats: nats.clone() })
    }

    fn subject(&self, state: &str) -> String {
        format!("{}.pieces.{}", self.nats.cluster, key_of(state.as_bytes()))
    }

    pub fn piece_bytes(&self) -> usize {
        self.nats.payload_bytes()
    }

    pub async fn write(&self, state: &str, value: &[u8]) -> Result<Vec<u64>> {
        let publish = |piece: &[u8]| {
            let published = self.nats.jetstream.publish(self.subject(state), piece.to_vec().into());
            async { published.await?.await.map(|acknowledgement| acknowledgement.sequence) }
        };
        let written = stream::iter(value.chunks(self.piece_bytes())).map(publish);
        written.buffered(PIECES_IN_FLIGHT).try_collect().await.map_err(|error| self.nats.failed(error))
    }

    /// Gives none if a message is missing.
    pub async fn read(&self, pieces: &[u64]) -> Result<Option<Vec<u8>>> {
        let messages = stream::iter(pieces).map(|&piece| self.stream.get_raw_message(piece));
        let (mut messages, mut value) = (messages.buffered(PIECES_IN_FLIGHT), Vec::new());
        while let Some(message) = messages.next().await {
            match message {
                Ok(message) => value.extend_from_slice(&message.payload),
                Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => return Ok(None),
                Err(error) => return Err(self.nats.failed(error)),
            }
        }
        Ok(Some(value))
    }

    /// A later holder's pieces all have higher numbers, so this is safe however late it comes.
    pub async fn drop_before(&self, state: &str, piece: u64) {
        purge(&self.stream, self.subject(state), piece).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_one_token_of_a_subject_and_reads_back() {
        for name in ["plaza", "a.b", "*", ">", "=2E", "%2E", "café", "$KV"] {
            let key = key_of(name.as_bytes());
            assert!(key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'='), "{key}");
            assert_eq!(name_of(&key), name);
        }
    }
}

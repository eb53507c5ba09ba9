//! JetStream as the cluster uses it: buckets whose writes are fenced by revision, and a stream of large values.
//!
//! Reads go to a stream's leader, which may have been deposed and not know it yet; only a write shows that a read
//! was current. After an error, a write may or may not have taken effect, and may still.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::future::ready;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::jetstream::kv::{Operation, UpdateErrorKind};
use async_nats::jetstream::stream::{Config, DiscardPolicy, RawMessageErrorKind, Stream};
use async_nats::jetstream::{self, kv};
use futures_util::{StreamExt, TryStreamExt, stream};
use lunatik_base::{Error, Result};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::nats::Nats;

/// The messages of one value that are on their way at once.
const PIECES_IN_FLIGHT: usize = 4;
/// A deleted key keeps its marker for this long, which is more than a server takes to sync. One that is killed
/// before then finds the old value again, and only the marker says that it is dead.
const MARKER_LIFETIME: Duration = Duration::from_secs(300);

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
    let check = |replicas| match replicas {
        ..=1 => Ok(()),
        _ => nats.require_safe_server("when its streams are replicated"),
    };
    check(nats.replicas)?;
    let stream = nats.jetstream.get_or_create_stream(config).await.map_err(|error| {
        Error::Cluster(format!("cannot open the stream {name} on the NATS server at {}: {error}", nats.label))
    })?;
    check(stream.cached_info().config.num_replicas).map(|()| stream)
}

/// Drops a subject's messages from before `sequence`. A failure only wastes storage.
async fn purge(stream: &Stream, subject: String, sequence: u64) {
    // The server would take 1 to mean all of them.
    if sequence > 1
        && let Err(error) = stream.purge().filter(&subject).sequence(sequence).await
    {
        log::debug!("cannot drop the old messages of {subject}: {error}");
    }
}

/// A replicated stream has a code of its own for a write that meets another still under way.
fn is_lost_race(error: &kv::UpdateError) -> bool {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
    let mut codes = causes.filter_map(|cause| cause.downcast_ref().map(jetstream::Error::error_code));
    error.kind() == UpdateErrorKind::WrongLastRevision
        || codes.any(|code| code == jetstream::ErrorCode::STREAM_WRONG_LAST_SEQUENCE_CONSTANT)
}

/// A key as it was read. It has no value if it was deleted or never written.
pub(super) struct Versioned {
    pub value: Option<Vec<u8>>,
    pub revision: u64,
}

pub(super) struct Bucket {
    nats: Arc<Nats>,
    store: kv::Store,
    /// The markers that have been read, by key: each one's revision, and when it was first seen.
    markers: Mutex<HashMap<String, (u64, Instant)>>,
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
        Ok(Self { nats: nats.clone(), store, markers: Mutex::default() })
    }

    pub fn describe(&self, name: &str) -> String {
        format!("key {} of the bucket {}", key_of(name.as_bytes()), self.store.name)
    }

    pub async fn read(&self, name: impl AsRef<[u8]>) -> Result<Versioned> {
        self.nats.check_connected()?;
        let entry = self.store.entry(key_of(name.as_ref())).await.map_err(|error| self.nats.failed(error))?;
        if let Some(marker) = entry.as_ref().filter(|entry| entry.operation != Operation::Put) {
            let (mut markers, observation) = (self.markers.lock(), (marker.revision, Instant::now()));
            let known = markers.entry(marker.key.clone()).or_insert(observation);
            if known.0 != marker.revision {
                *known = observation;
            }
        }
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
        // This notes the marker. If it fails, a later read may.
        let _ = self.read(name).await;
        Ok(true)
    }

    /// Writes back what was read, and returns whether the key was still so. If it was, the read was current,
    /// and no write that was on its way can take effect.
    pub async fn confirm(&self, name: &str, found: Versioned) -> Result<bool> {
        match found.value {
            Some(value) => Ok(self.write(name, value, found.revision).await?.is_some()),
            None => self.delete(name, found.revision).await,
        }
    }

    /// Purges the markers of keys that were deleted long ago. Otherwise one would stay for every name ever used.
    pub async fn drop_old_markers(&self) {
        let is_old = |_: &String, (_, seen): &mut (u64, Instant)| seen.elapsed() > MARKER_LIFETIME;
        let old: Vec<_> = self.markers.lock().extract_if(is_old).collect();
        for (key, (revision, _)) in old.into_iter().take_while(|_| self.nats.check_connected().is_ok()) {
            purge(&self.store.stream, format!("{}{key}", self.store.prefix), revision + 1).await;
        }
    }

    fn fenced<T>(&self, outcome: Result<T, kv::UpdateError>) -> Result<Option<T>> {
        match outcome {
            Err(error) if is_lost_race(&error) => Ok(None),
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
    pub nats: Arc<Nats>,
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

    /// What does not fit is dropped again, as a full server would refuse the nodes' leases too.
    pub async fn write(&self, state: &str, value: &[u8]) -> Result<Vec<u64>> {
        self.nats.check_connected()?;
        let publish = |piece: &[u8]| {
            let published = self.nats.jetstream.publish(self.subject(state), piece.to_vec().into());
            async { published.await?.await.map(|acknowledgement| acknowledgement.sequence) }
        };
        // A server takes the message that overfills it, and refuses the next. So the last is an empty one.
        let parts = stream::iter(value.chunks(self.nats.payload_bytes()).chain([&[][..]]));
        let (mut pieces, failure) = (Vec::new(), OnceCell::new());
        let mut written =
            parts.take_while(|_| ready(failure.get().is_none())).map(publish).buffered(PIECES_IN_FLIGHT);
        while let Some(outcome) = written.next().await {
            match outcome {
                Ok(piece) => pieces.push(piece),
                Err(error) => _ = failure.set(error),
            }
        }
        let Some(error) = failure.get() else { return Ok(pieces) };
        self.discard(pieces).await;
        Err(self.nats.failed(error))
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

    /// Drops pieces that no deed names. They go one by one, as a server before 2.9.15 goes on counting what is
    /// purged against its limit.
    pub async fn discard(&self, pieces: impl IntoIterator<Item = u64>) {
        let subject = format!("STREAM.MSG.DELETE.{}", self.stream.cached_info().config.name);
        let delete = async |piece: u64| {
            self.nats.check_connected()?;
            // The client's own request would have the server overwrite each one too.
            let request = json!({ "seq": piece, "no_erase": true });
            let answer = self.nats.jetstream.request::<_, _, Value>(subject.clone(), &request).await;
            answer.map(drop).map_err(|error| self.nats.failed(error))
        };
        let deleted = stream::iter(pieces).map(delete).buffer_unordered(PIECES_IN_FLIGHT);
        if let Err(error) = deleted.try_collect::<()>().await {
            log::debug!("cannot drop old pieces: {error}");
        }
    }

    /// Drops the pieces that a deed has ceased to name, and any that a failed write left before the last of them.
    /// A later holder's pieces all have higher numbers, so this is safe however late it comes.
    pub async fn retire(&self, state: &str, pieces: Vec<u64>) {
        let Some(&last) = pieces.iter().max() else { return };
        self.discard(pieces).await;
        purge(&self.stream, self.subject(state), last + 1).await;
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

    #[test]
    fn a_replicated_streams_refusal_is_a_lost_race_and_other_errors_are_not() {
        use jetstream::context::{PublishError, PublishErrorKind};
        for (code, expected) in [(10164, true), (10077, false)] {
            let answer = format!(r#"{{"code": 400, "err_code": {code}}}"#);
            let answer: jetstream::Error = serde_json::from_str(&answer).unwrap();
            assert_eq!(
                is_lost_race(&PublishError::with_source(PublishErrorKind::Other, answer).into()),
                expected
            );
        }
    }
}

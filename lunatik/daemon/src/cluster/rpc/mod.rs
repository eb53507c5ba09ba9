//! One node's calls to another, over NATS request and reply.
//!
//! The [`client`] takes every step of a call as a NATS request, and the [`server`] only answers. A call is opened,
//! then exchanges chunks until its last [`Event`] has arrived, and is closed. Most calls take two round trips.
//!
//! - **At most once.** A node that does not answer `Open` has been sent no request. Chunks are numbered, so an
//!   exchange that gets no answer can be repeated, and one for a call that has ended is refused.
//! - **Any size.** A message is split into chunks that fit NATS's payload limit.
//! - **Back pressure.** The server holds one payload's worth until the client acknowledges it.
//! - **No leak.** Each end drops a call when the other has been silent for the call's timeout.

pub(super) mod client;
pub(super) mod server;

use std::time::Duration;

use lunatik_base::{Error, MAX_SNAPSHOT_BYTES, Result};
use lunatik_files::disk::Query;
use lunatik_wire::frame::{self, Reply};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// The last word of the subject on which a node takes calls.
const SUBJECT: &str = "call";
/// How long the server holds an exchange while it has nothing to say. A hang-up is passed on between exchanges.
const LONG_POLL: Duration = Duration::from_millis(200);
/// The largest request carries a snapshot.
const MAX_MESSAGE_BYTES: usize = MAX_SNAPSHOT_BYTES + (64 << 20);

/// What the client sends, after the call's number.
#[derive(Serialize, Deserialize)]
enum Step {
    Open {
        timeout: Duration,
    },
    /// Sends a chunk of the request or of a file, if there is one, and acknowledges the server's chunks.
    Exchange {
        chunk: Option<Chunk>,
        received: u64,
        has_stopped_sending: bool,
    },
    /// Keeps the call open while the client is busy with what it has received. It gets no answer.
    KeepAlive,
    /// Ends the call, and abandons a request that is still running. It gets no answer.
    Close,
}

/// The server's chunks that are not yet acknowledged, or none if it has no such call.
type Answer = Option<Vec<Chunk>>;

/// A message from the server.
#[derive(Serialize, Deserialize)]
enum Event {
    Reply(Reply),
    /// The request names a file of the client's machine. The client's next message is the answer.
    ReadFile(Query, String),
}

#[derive(Clone, Serialize, Deserialize)]
struct Chunk {
    /// Counts all of the call's chunks in this direction.
    number: u64,
    bytes: ByteBuf,
    ends_message: bool,
}

/// Splits a message into chunks of that size, which it numbers from `next`.
fn split(message: &[u8], size: usize, next: u64) -> impl Iterator<Item = Chunk> {
    let last = next + message.len().saturating_sub(1) as u64 / size as u64;
    let chunk = move |(bytes, number): (&[u8], _)| Chunk {
        number,
        bytes: bytes.to_vec().into(),
        ends_message: number == last,
    };
    message.chunks(size).zip(next..).map(chunk)
}

/// Puts chunks together again.
#[derive(Default)]
struct Assembler {
    received: u64,
    message: Vec<u8>,
}

impl Assembler {
    /// Gives the message that this chunk ends. A chunk that has come before is ignored.
    fn add(&mut self, chunk: Chunk) -> Result<Option<Vec<u8>>> {
        if chunk.number != self.received {
            return Ok(None);
        }
        if self.message.len() > MAX_MESSAGE_BYTES || self.message.try_reserve(chunk.bytes.len()).is_err() {
            return Err(Error::Protocol("a message from another node is too large".into()));
        }
        self.received += 1;
        self.message.extend_from_slice(&chunk.bytes);
        Ok(chunk.ends_message.then(|| std::mem::take(&mut self.message)))
    }
}

fn decode<T: DeserializeOwned>(message: &[u8]) -> Result<T> {
    frame::decode_within::<T, MAX_MESSAGE_BYTES>(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_of_any_length_arrives_once_though_each_chunk_comes_twice() {
        let mut assembler = Assembler::default();
        for length in 1..=9 {
            let message: Vec<u8> = (0..length).collect();
            let twice = split(&message, 4, assembler.received).flat_map(|chunk| [chunk.clone(), chunk]);
            let arrived: Vec<_> = twice.filter_map(|chunk| assembler.add(chunk).unwrap()).collect();
            assert_eq!(arrived, [message]);
        }
    }
}

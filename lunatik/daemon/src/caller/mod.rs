//! Whoever made a request, as its handler sees them: a place for replies, and a way to learn of a hang-up.
//!
//! A handler does not know whether that is a client of the socket, another node, or the daemon itself.

mod backlog;
pub(crate) mod socket;

use std::sync::Arc;
use std::time::Duration;

use lunatik_base::Result;
use lunatik_wire::frame;
use lunatik_wire::request::{Request, Stream};
use serde::Serialize;

pub(crate) use self::backlog::{BACKLOG, Reservation};

/// Rows in one batch of a stream. Even the longest log lines fit in a frame.
const ROWS_PER_BATCH: usize = 256;

/// A transport's way back to a caller.
pub(crate) trait Connection: Send + Sync {
    /// Sends an encoded part of a reply. It blocks while the caller does not read.
    fn send_part(&self, part: Vec<u8>) -> Result<()>;
    /// Whether the caller has gone, or goes within that time.
    fn hangs_up_within(&self, timeout: Duration) -> bool;
    /// Likewise, but a caller that has only shut down its writing side also counts.
    fn stops_sending_within(&self, timeout: Duration) -> bool {
        self.hangs_up_within(timeout)
    }
    /// Drops the caller, so that a blocked `send_part` fails.
    fn hang_up(&self);
}

pub(crate) struct Caller<'a> {
    pub connection: Arc<dyn Connection>,
    /// Releases what others may be waiting for, since the caller may never read its reply.
    pub before_reply: Option<&'a dyn Fn()>,
}

impl Caller<'_> {
    pub fn new(connection: Arc<dyn Connection>) -> Self {
        Self { connection, before_reply: None }
    }

    pub fn has_hung_up(&self) -> bool {
        self.connection.hangs_up_within(Duration::ZERO)
    }

    /// Sends the one value that answers a request. The request is given so that it decides the type.
    pub fn reply<R: Request<Reply: Serialize>>(&self, _: &R, reply: R::Reply) -> Result<()> {
        let part = frame::encode(&reply)?;
        drop(reply);
        self.forward(part)
    }

    /// Sends items of a request's stream.
    pub fn stream<T: Serialize>(
        &self,
        request: &impl Request<Reply = Stream<T>>,
        items: Vec<T>,
    ) -> Result<()> {
        let (bytes, mut items) = (size_of_val(&items[..]) + frame::encoded_size(&items), items.into_iter());
        let next_batch = || (items.len() > 0).then(|| items.by_ref().take(ROWS_PER_BATCH).collect());
        self.stream_batches(request, bytes, std::iter::from_fn(next_batch))
    }

    /// Sends batches of a request's stream, which hold that many bytes of memory until the last has gone.
    pub fn stream_batches<T: Serialize>(
        &self,
        _: &impl Request<Reply = Stream<T>>,
        bytes: usize,
        mut batches: impl Iterator<Item = Vec<T>>,
    ) -> Result<()> {
        let unsent = BACKLOG.reserve(self.connection.clone(), bytes)?;
        batches.try_for_each(|batch| {
            unsent.await_client();
            self.forward(frame::encode(&batch)?)
        })
    }

    /// Sends a part that is already encoded, as one from another process or node is.
    pub fn forward(&self, part: Vec<u8>) -> Result<()> {
        self.before_reply.inspect(|release| release());
        let _unsent = BACKLOG.reserve(self.connection.clone(), part.len())?;
        self.connection.send_part(part)
    }
}

//! Connections between nodes: a socket at each end, whose bytes cross NATS once each and in order.
//!
//! So nodes speak the control protocol to each other, and whatever a client can do works through any node.
//! A packet is sent until it is acknowledged, which is after the far socket has taken it; a pipe therefore
//! holds one packet each way, and outlasts a short loss of NATS. One whose far end stays silent is closed.

use std::collections::HashMap;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use async_nats::connection::State;
use async_nats::{Client, Message, Request, RequestErrorKind};
use futures_util::StreamExt;
use lunatik_base::codec::{decoded, encoded};
use lunatik_base::{Error, Result, numbers};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::mpsc;

use super::nats::Nats;

/// Each has a thread at the node that serves it.
const MOST_PIPES: usize = 4096;
const RESEND_AFTER: Duration = Duration::from_millis(500);
const RETRY_PAUSE: Duration = Duration::from_millis(50);
const SMALLEST_READ: usize = 4 << 10;

// What a packet is answered with.
const TAKEN: &[u8] = b"+";
const BUSY: &[u8] = b"?";
const CLOSED: &[u8] = b"-";

#[derive(Serialize, Deserialize)]
struct Packet<'a> {
    pipe: u64,
    /// Counts the packets that have bytes. One with none only asks whether the pipe is still there.
    number: u64,
    /// The sender's process, until the pipe is known to be open.
    opener: Option<u64>,
    /// None closes the pipe.
    #[serde(borrow, with = "serde_bytes")]
    bytes: Option<&'a [u8]>,
}

pub(crate) struct Pipe {
    pub stream: UnixStream,
    /// Set when bytes are sent that may reach the far end. While it is clear, they surely have not.
    pub may_have_arrived: Arc<AtomicBool>,
}

/// One end of a pipe, by the pipe's number and whether this end opened it.
type End = (u64, bool);

pub(super) struct Pipes {
    nats: Arc<Nats>,
    process: u64,
    patience: Duration,
    inboxes: Arc<Mutex<HashMap<End, mpsc::Sender<Message>>>>,
}

fn kind(to_opener: bool) -> &'static str {
    if to_opener { "pipe.back" } else { "pipe.out" }
}

async fn answer(client: &Client, message: Message, word: &'static [u8]) {
    if let Some(reply) = message.reply {
        // If this is lost, the packet comes again.
        let _ = client.publish(reply, word.into()).await;
    }
}

impl Pipes {
    pub fn new(nats: Arc<Nats>, process: u64, patience: Duration) -> Arc<Self> {
        Arc::new(Self { nats, process, patience, inboxes: Arc::default() })
    }

    /// Hands `serve` each pipe that another node opens. It must not block.
    pub fn listen(self: &Arc<Self>, serve: impl Fn(UnixStream) + Send + Sync + 'static) -> Result<()> {
        let packets = self.nats.wait(self.nats.client.subscribe(self.nats.subject(self.process, "pipe.*")));
        let (mut packets, pipes) = (packets.map_err(|error| self.nats.failed(error))?, Arc::downgrade(self));
        self.nats.runtime().spawn(async move {
            while let Some(message) = packets.next().await
                && let Some(pipes) = pipes.upgrade()
            {
                if let Some((message, word)) = pipes.dispatch(message, &serve) {
                    answer(&pipes.nats.client, message, word).await;
                }
            }
        });
        Ok(())
    }

    /// Passes a packet to its pipe, or gives it back with its answer.
    fn dispatch(&self, message: Message, serve: impl Fn(UnixStream)) -> Option<(Message, &'static [u8])> {
        let Packet { pipe, opener, bytes, .. } = decoded(&message.payload).ok()?;
        let (end, is_probe) = ((pipe, message.subject.ends_with(kind(true))), bytes == Some(&[]));
        let is_new = |inboxes: &HashMap<End, _>| !inboxes.contains_key(&end) && inboxes.len() < MOST_PIPES;
        // A first packet that comes again after its pipe has closed opens another. It holds only a greeting.
        if let Some(opener) = opener.filter(|_| is_new(&self.inboxes.lock())) {
            self.start(end, opener).into_iter().for_each(|pipe| serve(pipe.stream));
        }
        match self.inboxes.lock().get(&end) {
            None => Some((message, CLOSED)),
            Some(_) if is_probe => Some((message, TAKEN)),
            Some(inbox) => inbox.try_send(message).err().map(|full| (full.into_inner(), BUSY)),
        }
    }

    pub fn open(&self, process: u64) -> Result<Pipe> {
        self.start((numbers::unique_number() as u64, true), process)
    }

    fn start(&self, end @ (pipe, is_opener): End, far_process: u64) -> Result<Pipe> {
        let _in_runtime = self.nats.runtime().enter();
        let ends = UnixStream::pair().and_then(|(theirs, ours)| {
            ours.set_nonblocking(true)?;
            Ok((theirs, tokio::net::UnixStream::from_std(ours)?.into_split()))
        });
        let (stream, (reader, writer)) =
            ends.map_err(|error| Error::Cluster(format!("cannot connect to another node: {error}")))?;
        let (inbox, arrivals) = mpsc::channel(1);
        self.inboxes.lock().insert(end, inbox);
        let sender = Sender {
            client: self.nats.client.clone(),
            subject: self.nats.subject(far_process, kind(!is_opener)),
            pipe,
            opener: is_opener.then_some(self.process),
            patience: self.patience,
            largest: self.nats.payload_bytes(),
            may_have_arrived: Arc::default(),
        };
        let (may_have_arrived, client, inboxes) =
            (sender.may_have_arrived.clone(), self.nats.client.clone(), self.inboxes.clone());
        self.nats.runtime().spawn(async move {
            tokio::select! {
                () = sender.send_all(reader) => {}
                () = receive_all(&client, arrivals, writer) => {}
            }
            inboxes.lock().remove(&end);
        });
        Ok(Pipe { stream, may_have_arrived })
    }
}

async fn receive_all(client: &Client, mut arrivals: mpsc::Receiver<Message>, mut socket: OwnedWriteHalf) {
    let mut next = 0;
    while let Some(message) = arrivals.recv().await {
        match decoded(&message.payload) {
            Ok(Packet { number, bytes: Some(bytes), .. }) if number == next => {
                // If the socket has closed, the other half of the pipe finds that, after what it has yet to send.
                let _ = socket.write_all(bytes).await;
                next += 1;
            }
            Ok(Packet { bytes: Some(_), .. }) => {}
            _ => return answer(client, message, CLOSED).await,
        }
        answer(client, message, TAKEN).await;
    }
}

struct Sender {
    client: Client,
    subject: String,
    pipe: u64,
    opener: Option<u64>,
    patience: Duration,
    largest: usize,
    may_have_arrived: Arc<AtomicBool>,
}

impl Sender {
    async fn send_all(mut self, mut socket: OwnedReadHalf) {
        let (mut buffer, mut number) = (vec![0; SMALLEST_READ.min(self.largest)], 0);
        loop {
            let length = match tokio::time::timeout(self.patience / 4, socket.read(&mut buffer)).await {
                Ok(Ok(0) | Err(_)) => return drop(self.try_send(number, None).await),
                Ok(Ok(length)) => length,
                Err(_idle) => 0,
            };
            if !self.send(number, &buffer[..length]).await {
                return;
            }
            (self.opener, number) = (None, number + u64::from(length > 0));
            if length == buffer.len() {
                buffer.resize((4 * length).min(self.largest), 0);
            }
        }
    }

    /// Returns whether the far end has taken the bytes.
    async fn send(&self, number: u64, bytes: &[u8]) -> bool {
        let mut heard = Instant::now();
        while heard.elapsed() < self.patience {
            let answer = self.try_send(number, Some(bytes)).await;
            match answer.as_deref() {
                Some(TAKEN) => return true,
                Some(BUSY) => heard = Instant::now(),
                Some(_) => return false,
                None => {}
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        false
    }

    async fn try_send(&self, number: u64, bytes: Option<&[u8]>) -> Option<Vec<u8>> {
        // The client would keep it for later, and wait without a limit once it has too many.
        if self.client.connection_state() != State::Connected {
            return None;
        }
        let packet = encoded(&Packet { pipe: self.pipe, number, opener: self.opener, bytes });
        let request = Request::new().payload(packet.into()).timeout(Some(RESEND_AFTER));
        // Set first, as the pipe may be closed before the answer comes.
        let before = (bytes != Some(&[])).then(|| self.may_have_arrived.swap(true, SeqCst));
        let answer = self.client.send_request(self.subject.clone(), request).await;
        if let (Err(error), Some(before)) = (&answer, before)
            && error.kind() == RequestErrorKind::NoResponders
        {
            self.may_have_arrived.store(before, SeqCst);
        }
        Some(answer.ok()?.payload.into())
    }
}

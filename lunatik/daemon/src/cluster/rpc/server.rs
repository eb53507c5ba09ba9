//! The answering end. One task answers every step without blocking, and each call's request has a thread.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::{Client, Message};
use futures_util::StreamExt;
use lunatik_base::{Error, Result, encoded, threads};
use lunatik_files::disk;
use lunatik_wire::frame::Reply;
use lunatik_wire::request::AnyRequest;
use parking_lot::{Condvar, Mutex};
use serde::de::DeserializeOwned;
use tokio::sync::Notify;

use super::{Answer, Assembler, Chunk, Event, LONG_POLL, SUBJECT, Step, decode, split};
use crate::caller::{Caller, Connection};
use crate::cluster::nats::Nats;

const MAX_CALLS: usize = 4096;
/// How often calls are checked for a client that has gone silent.
const EXPIRY_INTERVAL: Duration = Duration::from_millis(250);
/// How long a request, which may hold its state's lock, waits for a file from the client.
const FILE_TIMEOUT: Duration = Duration::from_secs(10);
/// What a chunk's number, length and flag can take in an answer.
const CHUNK_HEADER_BYTES: usize = 16;

/// Performs another node's request, which names the files of that node's machine.
type Handler = Arc<dyn Fn(&Caller, &AnyRequest, disk::Remote) -> Result<()> + Send + Sync>;

/// Answers the calls to `process` for as long as the connection to NATS lasts.
pub(in crate::cluster) fn listen(nats: &Nats, process: u64, handler: Handler) -> Result<()> {
    let steps = nats.wait(nats.client.subscribe(nats.subject(process, SUBJECT)));
    let mut steps = steps.map_err(|error| nats.failed(error))?;
    let (client, payload_bytes) = (nats.client.clone(), nats.payload_bytes());
    let mut server = Server { client, payload_bytes, handler, calls: HashMap::new() };
    nats.runtime().spawn(async move {
        let mut expiry = tokio::time::interval(EXPIRY_INTERVAL);
        loop {
            tokio::select! {
                Some(message) = steps.next() => server.take_step(message),
                _ = expiry.tick() => server.calls.retain(|_, open| open.heard.elapsed() < open.timeout),
            }
        }
    });
    Ok(())
}

struct Server {
    client: Client,
    payload_bytes: usize,
    handler: Handler,
    calls: HashMap<u64, OpenCall>,
}

/// The server's entry for a call. Dropping it abandons the request.
struct OpenCall {
    call: Arc<Call>,
    incoming: Assembler,
    heard: Instant,
    timeout: Duration,
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.call.hang_up();
    }
}

impl Server {
    fn take_step(&mut self, message: Message) {
        let Ok((number, step)) = decode::<(u64, Step)>(&message.payload) else { return };
        let is_mid_message =
            matches!(step, Step::Exchange { chunk: Some(Chunk { ends_message: false, .. }), .. });
        let may_wait = matches!(step, Step::Exchange { .. }) && !is_mid_message;
        let call = self.apply(number, step);
        if call.is_none() {
            self.calls.remove(&number);
        }
        let (Some(inbox), client) = (message.reply, self.client.clone()) else { return };
        tokio::spawn(async move {
            if let Some(call) = call.as_ref().filter(|_| may_wait) {
                let _ = tokio::time::timeout(LONG_POLL, call.await_outgoing()).await;
            }
            let answer: Answer = call.map(|call| call.queues.lock().outgoing.clone());
            // If this is lost, the step comes again.
            client.publish(inbox, encoded(&answer).into()).await
        });
    }

    /// Gives the call, if it is open after the step.
    fn apply(&mut self, number: u64, step: Step) -> Option<Arc<Call>> {
        if let Step::Open { timeout } = step
            && self.calls.len() < MAX_CALLS
        {
            let call = Arc::new(Call { payload_bytes: self.payload_bytes, ..Call::default() });
            let (served, handler) = (call.clone(), self.handler.clone());
            threads::spawn("lunatik-node", move || served.serve(&handler)).ok()?;
            let open = OpenCall { call, incoming: Assembler::default(), heard: Instant::now(), timeout };
            self.calls.insert(number, open);
        }
        let OpenCall { call, incoming, heard, .. } = self.calls.get_mut(&number)?;
        *heard = Instant::now();
        match step {
            Step::Open { .. } | Step::KeepAlive => {}
            Step::Close => return None,
            Step::Exchange { chunk, received, has_stopped_sending } => {
                let message = chunk.map_or(Ok(None), |chunk| incoming.add(chunk)).ok()?;
                call.update(|queues| {
                    queues.incoming.extend(message);
                    queues.outgoing.retain(|chunk| chunk.number >= received);
                    queues.has_stopped_sending |= has_stopped_sending;
                });
            }
        }
        Some(call.clone()).filter(|call| !call.queues.lock().is_closed)
    }
}

/// What a request's thread shares with the server's task.
#[derive(Default)]
struct Call {
    payload_bytes: usize,
    queues: Mutex<Queues>,
    /// Wakes the thread.
    changed: Condvar,
    /// Wakes the exchange that is being held.
    has_outgoing: Notify,
}

#[derive(Default)]
struct Queues {
    incoming: VecDeque<Vec<u8>>,
    /// Chunks that are not yet acknowledged. Together they fit in one answer.
    outgoing: Vec<Chunk>,
    chunks_sent: u64,
    has_stopped_sending: bool,
    is_closed: bool,
}

impl Call {
    fn serve(self: Arc<Self>, handler: &Handler) {
        let call = self.clone();
        let files: disk::Remote = Box::new(move |query, path| {
            call.send(Event::ReadFile(query, path.display().to_string()))?;
            call.receive(FILE_TIMEOUT)
        });
        let perform = || handler(&Caller::new(self.clone()), &self.receive(Duration::MAX)?, files);
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(perform)) {
            // The client would otherwise go on polling a call that has no thread.
            Ok(Err(Error::Abandoned)) | Err(_) => self.hang_up(),
            Ok(outcome) => _ = self.send(Event::Reply(Reply::last(outcome))),
        }
    }

    fn update(&self, change: impl FnOnce(&mut Queues)) {
        change(&mut self.queues.lock());
        self.changed.notify_all();
    }

    /// Whether the call is closed, or `holds` is true, within that time.
    fn wait_for(&self, timeout: Duration, holds: impl Fn(&Queues) -> bool) -> bool {
        let (mut queues, is_over) = (self.queues.lock(), |queues: &Queues| queues.is_closed || holds(queues));
        self.changed.wait_while_for(&mut queues, |queues| !is_over(queues), timeout);
        is_over(&queues)
    }

    fn receive<T: DeserializeOwned>(&self, timeout: Duration) -> Result<T> {
        // A message that came after its timeout would be taken for the next one.
        if !self.wait_for(timeout, |queues| !queues.incoming.is_empty()) {
            self.hang_up();
        }
        let mut queues = self.queues.lock();
        let message = queues.incoming.pop_front().filter(|_| !queues.is_closed).ok_or(Error::Abandoned)?;
        drop(queues);
        decode(&message)
    }

    fn send(&self, event: Event) -> Result<()> {
        let (message, next) = (encoded(&event), self.queues.lock().chunks_sent);
        drop(event);
        for chunk in split(&message, self.payload_bytes, next) {
            self.wait_for(Duration::MAX, |queues| {
                let queued: usize =
                    queues.outgoing.iter().map(|it| CHUNK_HEADER_BYTES + it.bytes.len()).sum();
                queued + chunk.bytes.len() <= self.payload_bytes
            });
            let mut queues = self.queues.lock();
            if queues.is_closed {
                return Err(Error::Abandoned);
            }
            queues.outgoing.push(chunk);
            queues.chunks_sent += 1;
            self.has_outgoing.notify_one();
        }
        Ok(())
    }

    async fn await_outgoing(&self) {
        while self.queues.lock().outgoing.is_empty() {
            self.has_outgoing.notified().await;
        }
    }
}

impl Connection for Call {
    fn send_part(&self, part: Vec<u8>) -> Result<()> {
        self.send(Event::Reply(Reply::Part(part.into())))
    }

    fn hangs_up_within(&self, timeout: Duration) -> bool {
        self.wait_for(timeout, |_| false)
    }

    fn stops_sending_within(&self, timeout: Duration) -> bool {
        self.wait_for(timeout, |queues| queues.has_stopped_sending)
    }

    fn hang_up(&self) {
        self.update(|queues| queues.is_closed = true);
    }
}

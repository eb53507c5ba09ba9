//! The calling end. It runs on the thread of whoever made the request.

use std::time::{Duration, Instant};

use lunatik_base::{Error, Result, encoded, unique_number};
use lunatik_files::read;
use lunatik_wire::frame;
use lunatik_wire::request::{AnyRequest, Request};
use serde::de::DeserializeOwned;
use tokio::task::JoinHandle;

use super::{Answer, Assembler, Chunk, Event, SUBJECT, Step, decode, split};
use crate::caller::Caller;
use crate::cluster::nats::Nats;
use crate::cluster::roster::NodeId;

/// How long a node may take over one step. It answers whatever its states are doing.
const STEP_TIMEOUT: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// A call that is open, for one request. Dropping it closes it.
///
/// [`Error::Elsewhere`] says that the request has surely not been performed, and [`Error::NodeLost`] that
/// nobody knows. Any other error is the request's own.
pub struct Call<'a> {
    nats: &'a Nats,
    node: &'a NodeId,
    number: u64,
    /// How long either end may be silent.
    timeout: Duration,
    keep_alive: JoinHandle<()>,
    chunks_sent: u64,
    may_have_started: bool,
    incoming: Assembler,
    events: Vec<Event>,
}

impl<'a> Call<'a> {
    pub(in crate::cluster) fn open(nats: &'a Nats, node: &'a NodeId, timeout: Duration) -> Result<Self> {
        nats.check_connected().map_err(|error| Error::Elsewhere(error.to_string()))?;
        let number = unique_number() as u64;
        let (client, subject) = (nats.client.clone(), nats.subject(node.process, SUBJECT));
        let keep_alive = nats.runtime().spawn(async move {
            loop {
                tokio::time::sleep(timeout / 4).await;
                let _ = client.publish(subject.clone(), encoded(&(number, Step::KeepAlive)).into()).await;
            }
        });
        let (chunks_sent, may_have_started, incoming, events) = Default::default();
        let call =
            Self { nats, node, number, timeout, keep_alive, chunks_sent, may_have_started, incoming, events };
        call.try_step(&Step::Open { timeout }).flatten().ok_or_else(|| call.lost())?;
        Ok(call)
    }

    /// Makes a request of this node's own, whose reply is one value.
    pub fn request<R: Request<Reply: DeserializeOwned>>(self, request: R) -> Result<R::Reply> {
        let mut reply = Vec::new();
        self.run(&request.into(), None, |part| {
            reply = part;
            Ok(())
        })?;
        frame::decode(&reply)
    }

    /// Passes on a caller's request, and passes back the replies.
    pub fn forward(self, caller: &Caller, request: &AnyRequest) -> Result<()> {
        self.run(request, Some(caller), |part| caller.forward(part).map_err(|_| Error::Abandoned))
    }

    /// Hands `take` each part of the reply. It gives up if `caller` hangs up. Files are read here.
    pub fn run(
        mut self,
        request: &AnyRequest,
        caller: Option<&Caller>,
        mut take: impl FnMut(Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        self.send(&encoded(request), caller)?;
        loop {
            if self.events.is_empty() {
                self.exchange(None, caller)?;
            }
            for event in std::mem::take(&mut self.events) {
                match event {
                    Event::ReadFile(query, path) => {
                        self.send(&encoded(&read::answer(query, path.as_ref())), caller)?
                    }
                    Event::Reply(reply) => match reply.into_part()? {
                        Some(part) => take(part)?,
                        None => return Ok(()),
                    },
                }
            }
        }
    }

    fn send(&mut self, message: &[u8], caller: Option<&Caller>) -> Result<()> {
        split(message, self.nats.payload_bytes(), self.chunks_sent).try_for_each(|chunk| {
            self.chunks_sent += 1;
            self.may_have_started |= chunk.ends_message;
            self.exchange(Some(chunk), caller)
        })
    }

    /// Repeats an exchange until it is answered, and keeps the events that it brings.
    fn exchange(&mut self, chunk: Option<Chunk>, caller: Option<&Caller>) -> Result<()> {
        let has_stopped_sending = caller.is_some_and(|it| it.connection.stops_sending_within(Duration::ZERO));
        let step = Step::Exchange { chunk, received: self.incoming.received, has_stopped_sending };
        let deadline = Instant::now() + self.timeout;
        let chunks = loop {
            if caller.is_some_and(Caller::has_hung_up) {
                return Err(Error::Abandoned);
            }
            match self.try_step(&step) {
                None if Instant::now() < deadline => std::thread::sleep(RETRY_PAUSE),
                answer => break answer.flatten().ok_or_else(|| self.lost())?,
            }
        };
        for chunk in chunks {
            self.events.extend(self.incoming.add(chunk)?.as_deref().map(decode::<Event>).transpose()?);
        }
        Ok(())
    }

    /// None if no answer comes.
    fn try_step(&self, step: &Step) -> Option<Answer> {
        // The NATS client would keep the step for later, and wait without a limit once it has too many.
        self.nats.check_connected().ok()?;
        let request = async_nats::Request::new().payload(encoded(&(self.number, step)).into());
        let answer = self.nats.client.send_request(self.subject(), request.timeout(Some(STEP_TIMEOUT)));
        decode(&self.nats.wait(answer).ok()?.payload).ok()
    }

    fn subject(&self) -> String {
        self.nats.subject(self.node.process, SUBJECT)
    }

    fn lost(&self) -> Error {
        match self.may_have_started {
            true => Error::NodeLost(self.node.node.clone()),
            false => Error::Elsewhere(format!("node {} does not answer", self.node.node)),
        }
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.keep_alive.abort();
        let (client, subject, close) =
            (self.nats.client.clone(), self.subject(), encoded(&(self.number, Step::Close)));
        // If this is lost, the call times out.
        self.nats.runtime().spawn(async move { client.publish(subject, close.into()).await });
    }
}

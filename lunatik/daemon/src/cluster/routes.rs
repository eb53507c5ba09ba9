//! One node's connections to the others, on which it makes requests as a client would.

use std::collections::HashMap;
use std::ops::ControlFlow::{Break, Continue};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use lunatik_base::{Error, Result};
use lunatik_files::read;
use lunatik_wire::wire;
use lunatik_wire::wire::{PIECE_BYTES, Reply, Request};
use nix::poll::{PollFd, PollFlags};
use parking_lot::Mutex;

use super::Cluster;
use super::pipes::Pipe;
use super::roster::Holder;
use crate::peer::{Peer, is_any_ready, is_readable};

/// Connections to one node that are kept for later requests.
const MOST_IDLE: usize = 16;
/// A node greets at once, whatever its states are doing.
const GREETING_LIMIT: Duration = Duration::from_secs(1);

/// A request that has surely not been performed, and may be made again.
pub(super) struct Missed(pub String);

/// A request's outcome, unless it was missed.
pub(super) type Attempt<T = ()> = Result<Result<T, Missed>>;

#[derive(Default)]
pub(crate) struct Routes {
    idle: Mutex<HashMap<Holder, Vec<Pipe>>>,
}

fn silence(node: &Holder) -> Missed {
    Missed(format!("node {} does not answer", node.node))
}

impl Routes {
    /// Closes the idle connections to all but these nodes.
    pub fn retain(&self, nodes: &[Holder]) {
        self.idle.lock().retain(|node, _| nodes.contains(node));
    }

    pub(super) fn connect(&self, cluster: &Cluster, node: &Holder) -> Result<Pipe, Missed> {
        let kept = || self.idle.lock().get_mut(node)?.pop();
        // All that an idle one can have to say is that it has closed.
        if let Some(pipe) = std::iter::from_fn(kept).find(|it| !is_readable(&it.stream, Instant::now())) {
            return Ok(pipe);
        }
        let pipe = cluster.open_pipe(node).map_err(|error| Missed(error.to_string()))?;
        let is_greeted =
            wire::greet(&pipe.stream).is_ok() && is_readable(&pipe.stream, Instant::now() + GREETING_LIMIT);
        match is_greeted.then(|| wire::receive(&pipe.stream)) {
            Some(Ok(Reply::Done)) => Ok(pipe),
            Some(Ok(Reply::Failed(reason))) => Err(Missed(format!("node {}: {reason}", node.node))),
            _ => Err(silence(node)),
        }
    }

    /// Has another node perform a request, and hands `take` each reply but the last. If `client` hangs up,
    /// so does this. The files that the request names are read here, where they are.
    pub(super) fn ask(
        &self,
        cluster: &Cluster,
        node: &Holder,
        request: &Request,
        client: Option<Peer>,
        mut take: impl FnMut(Reply) -> Result<()>,
    ) -> Attempt {
        let pipe = match self.connect(cluster, node) {
            Ok(pipe) => pipe,
            Err(missed) => return Ok(Err(missed)),
        };
        pipe.may_have_arrived.store(false, SeqCst);
        let mut heard = send(&pipe.stream, request);
        // A profile ends early when its client stirs, which any frame passes on.
        let (mut heeds_client, mut is_spent) = (matches!(request, Request::Profile { .. }), false);
        let outcome = loop {
            if let Some(client) = client.filter(|_| heard.is_ok())
                && !await_reply(&pipe.stream, client, heeds_client)?
            {
                (heard, heeds_client, is_spent) = (wire::send(&pipe.stream, &Request::Status), false, true);
                continue;
            }
            match heard.and_then(|()| wire::receive(&pipe.stream)).map(Reply::into_outcome) {
                Ok(Break(outcome)) => break outcome.map(Ok),
                Ok(Continue(Reply::Elsewhere(reason))) => break Ok(Err(Missed(reason))),
                Ok(Continue(Reply::Wants(query, path))) => {
                    heard = wire::send(&pipe.stream, &read::answer(query, path.as_ref()))
                }
                Ok(Continue(reply)) => heard = Ok(take(reply)?),
                Err(_) if !pipe.may_have_arrived.load(SeqCst) => return Ok(Err(silence(node))),
                Err(_) => return Err(Error::NodeLost(node.node.clone())),
            }
        };
        let mut idle = self.idle.lock();
        let kept = idle.entry(node.clone()).or_default();
        kept.extend((!is_spent && kept.len() < MOST_IDLE).then_some(pipe));
        outcome
    }

    /// Asks a node to take a state that has been offered to it.
    pub fn ask_to_take(&self, cluster: &Cluster, node: &Holder, state: &str) -> Result<()> {
        let asked = self.ask(cluster, node, &Request::Take { state: state.into() }, None, |_| Ok(()));
        asked
            .and_then(|asked| asked.map_err(|Missed(reason)| Error::Cluster(reason)))
            .inspect_err(|_| cluster.recount())
    }
}

/// A snapshot that has been put together here goes on in pieces again.
fn send(stream: &UnixStream, request: &Request) -> Result<()> {
    let Request::Restore { last_piece: snapshot, options, ticket } = request else {
        return wire::send(stream, request);
    };
    let mut pieces = snapshot.chunks(PIECE_BYTES);
    let last_piece = pieces.next_back().unwrap_or_default().into();
    for piece in pieces {
        wire::send(stream, &Request::Piece(piece.into()))?;
        wire::receive::<Reply>(stream)?;
    }
    wire::send(stream, &Request::Restore { last_piece, options: options.clone(), ticket: *ticket })
}

/// Returns false if a client that is heeded stirs first. The pipe closes by itself if its node falls silent.
fn await_reply(stream: &UnixStream, client: Peer, is_heeded: bool) -> Result<bool> {
    let mut watched = [PollFd::new(stream.as_fd(), PollFlags::POLLIN), client.hang_up()];
    if is_heeded {
        watched[1].set_events(PollFlags::POLLIN);
    }
    while !is_any_ready(&mut watched, Instant::now() + Duration::from_secs(3600)) {}
    match watched[1].any() == Some(false) {
        true => Ok(true),
        false if client.hangs_up_within(0) => Err(Error::Abandoned),
        false => Ok(false),
    }
}

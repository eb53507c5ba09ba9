//! One connection's conversation: its greeting, and then its requests, one after another.
//!
//! Between requests a session is a few words of data, so any thread can take it up again.

use std::io;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use lunatik_base::snapshot::append;
use lunatik_base::{Error, Result};
use lunatik_wire::wire;
use lunatik_wire::wire::{MAGIC, Reply, Request, VERSION};

use super::{hosting, requests, text};
use crate::peer::{ARRIVAL_LIMIT, BACKLOG, Holding, Incoming, Peer};
use crate::registry::Registry;

/// How long a thread stays for the client's next request.
const LINGER: Duration = Duration::from_millis(100);

pub(super) struct Session {
    stream: Arc<UnixStream>,
    is_node: bool,
    is_greeted: bool,
    named_node: Option<String>,
    /// The pieces so far.
    snapshot: Vec<u8>,
    received: Holding,
}

/// Why a session needs no thread.
#[derive(PartialEq)]
pub(super) enum Pause {
    Idle,
    Ended,
}

/// Serves another node's connection, on a thread of its own.
#[cfg(feature = "cluster")]
pub(crate) fn serve_node(registry: Registry, stream: UnixStream) {
    let work = move || {
        if let Err(error) = (Session { is_node: true, ..Session::new(Arc::new(stream)) }).serve(&registry) {
            log::info!("dropped a connection from another node: {error}");
        }
    };
    if let Err(error) = lunatik_base::threads::spawn("lunatik-node", work) {
        log::warn!("refused another node: {error}");
    }
}

impl Session {
    pub fn new(stream: Arc<UnixStream>) -> Self {
        let received = BACKLOG.holding(&stream);
        Self { stream, is_node: false, is_greeted: false, named_node: None, snapshot: Vec::new(), received }
    }

    pub fn is_greeted(&self) -> bool {
        self.is_greeted
    }

    /// Serves the client until it has finished or, unless it is a node, has nothing to ask for now.
    pub fn serve(&mut self, registry: &Registry) -> Result<Pause> {
        let Self { stream, is_node, is_greeted, named_node, snapshot, received } = self;
        let peer = Peer::framed(stream).with_nodes(*is_node, None);
        let mut reader = BufReader::new(Incoming::due(stream, received));
        if !*is_greeted {
            match peek(&mut reader).map_err(wire::broken)? {
                None => return Ok(Pause::Ended),
                Some(0) => {}
                Some(_) => return text::serve(registry, peer, reader).map(|()| Pause::Ended),
            }
        }
        let greeted = if std::mem::replace(is_greeted, true) { Ok(()) } else { greet(peer, &mut reader) };
        greeted.and_then(|()| serve_frames(registry, peer, reader, stream, snapshot, named_node)).inspect_err(
            |error| {
                // The client may be past hearing it, and must not be waited for.
                let _ = stream.set_nonblocking(true).map(|()| peer.send(Reply::Failed(error.to_string())));
            },
        )
    }
}

/// The next byte, without taking it, or none if the client has finished.
fn peek(reader: &mut impl BufRead) -> io::Result<Option<u8>> {
    loop {
        match reader.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::ConnectionReset => return Ok(None),
            filled => return Ok(filled?.first().copied()),
        }
    }
}

fn greet(peer: Peer, reader: &mut impl Read) -> Result<()> {
    let (mut magic, mut version) = ([0; MAGIC.len()], [0; 4]);
    reader.read_exact(&mut magic).map_err(wire::broken)?;
    if magic != MAGIC {
        return Err(Error::Protocol(
            "this is a Lunatik control socket, and that was not its greeting".into(),
        ));
    }
    reader.read_exact(&mut version).map_err(wire::broken)?;
    let version = u32::from_be_bytes(version);
    if version != VERSION {
        return Err(Error::Protocol(format!(
            "the daemon speaks version {VERSION} of the protocol and the client version {version}; \
             use the same release for both"
        )));
    }
    peer.send(Reply::Done)
}

fn serve_frames(
    registry: &Registry,
    peer: Peer,
    mut reader: BufReader<Incoming>,
    stream: &Arc<UnixStream>,
    snapshot: &mut Vec<u8>,
    named_node: &mut Option<String>,
) -> Result<Pause> {
    loop {
        reader.get_mut().timed.allow((!peer.is_node()).then_some(LINGER));
        match peek(&mut reader) {
            Ok(Some(_)) => {}
            Ok(None) => return Ok(Pause::Ended),
            Err(error) if matches!(error.kind(), io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock) => {
                return Ok(Pause::Idle);
            }
            Err(error) => return Err(wire::broken(error)),
        }
        reader.get_mut().timed.allow(Some(ARRIVAL_LIMIT));
        let (request, mut pieces) = (wire::receive(&mut reader)?, std::mem::take(snapshot));
        let asker = peer.with_nodes(peer.is_node(), named_node.as_deref());
        let outcome = match request {
            Request::Prefer(node) => requests::perform(registry, peer, Request::Prefer(node.clone()))
                .map(|()| *named_node = Some(node)),
            Request::Piece(piece) => {
                append(&mut pieces, &piece).map(|()| *snapshot = std::mem::take(&mut pieces))
            }
            Request::Restore { last_piece, options, ticket } => {
                append(&mut pieces, &last_piece).and_then(|()| {
                    let last_piece = std::mem::take(&mut pieces);
                    requests::perform(registry, asker, Request::Restore { last_piece, options, ticket })
                })
            }
            Request::Register { state, pid } => match hosting::host(registry, stream, state, pid) {
                Ok(()) => return Ok(Pause::Ended),
                refused => refused,
            },
            request => requests::perform(registry, asker, request),
        };
        drop(pieces);
        reader.get_mut().received.hold(snapshot.len()).map_err(wire::broken)?;
        reader.get_ref().received.await_client();
        match peer.conclude(outcome) {
            Err(Error::Abandoned) => return Ok(Pause::Ended),
            sent => sent?,
        }
    }
}

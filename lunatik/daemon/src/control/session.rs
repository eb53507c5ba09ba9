//! One connection to the socket: its greeting, and then its requests, one after another.
//!
//! Between requests a session is plain data, so any thread can take it up again.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lunatik_base::snapshot::append;
use lunatik_base::{Error, Result};
use lunatik_wire::frame::{self, MAGIC, Reply, VERSION};
use lunatik_wire::request::{AnyRequest, PeerRequest, PreferNode, SessionRequest};

use super::{handlers, hosting, text};
use crate::caller::socket::{self, ARRIVAL_TIMEOUT, Incoming};
use crate::caller::{BACKLOG, Caller, Reservation};
use crate::registry::Registry;

/// How long a thread waits for the client's next request before it leaves the connection idle.
const IDLE_TIMEOUT: Duration = Duration::from_millis(100);

pub(super) struct Session {
    stream: Arc<UnixStream>,
    received: Reservation,
    pub is_greeted: bool,
    prepared: Prepared,
}

/// What earlier requests have left for later ones.
#[derive(Default)]
struct Prepared {
    preferred_node: Option<String>,
    /// The start of a snapshot.
    pieces: Vec<u8>,
}

impl Session {
    pub fn new(stream: Arc<UnixStream>) -> Self {
        let received = BACKLOG.empty_reservation(stream.clone());
        Self { stream, received, is_greeted: false, prepared: Prepared::default() }
    }

    /// Serves requests until the client pauses or finishes. Returns whether the connection stays open.
    pub fn serve(&mut self, registry: &Registry) -> Result<bool> {
        let Self { stream, received, is_greeted, prepared } = self;
        let mut reader =
            BufReader::new(Incoming { stream, deadline: Instant::now() + ARRIVAL_TIMEOUT, received });
        let refuse = |error: &Error| socket::refuse(stream, error.to_string());
        if !std::mem::replace(is_greeted, true) {
            match peek(&mut reader).map_err(frame::broken)? {
                None => return Ok(false),
                Some(0) => greet(stream, &mut reader).inspect_err(refuse)?,
                Some(_) => return text::serve(registry, stream, reader).map(|()| false),
            }
        }
        serve_frames(registry, stream, reader, prepared).inspect_err(refuse)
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

fn greet(stream: &UnixStream, reader: &mut impl Read) -> Result<()> {
    let (mut magic, mut version) = ([0; MAGIC.len()], [0; 4]);
    reader.read_exact(&mut magic).map_err(frame::broken)?;
    if magic != MAGIC {
        let reason = "this is a Lunatik control socket, and that was not its greeting";
        return Err(Error::Protocol(reason.into()));
    }
    reader.read_exact(&mut version).map_err(frame::broken)?;
    match u32::from_be_bytes(version) {
        VERSION => frame::send(stream, &Reply::Done),
        version => Err(Error::Protocol(format!(
            "the daemon speaks version {VERSION} of the protocol and the client version {version}; \
             use the same release for both"
        ))),
    }
}

fn serve_frames(
    registry: &Registry,
    stream: &Arc<UnixStream>,
    mut reader: BufReader<Incoming>,
    prepared: &mut Prepared,
) -> Result<bool> {
    loop {
        reader.get_mut().deadline = Instant::now() + IDLE_TIMEOUT;
        match peek(&mut reader) {
            Ok(Some(_)) => reader.get_mut().deadline = Instant::now() + ARRIVAL_TIMEOUT,
            Ok(None) => return Ok(false),
            Err(error) if matches!(error.kind(), io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock) => {
                return Ok(true);
            }
            Err(error) => return Err(frame::broken(error)),
        }
        let outcome = match frame::receive(&mut reader)? {
            AnyRequest::Peer(PeerRequest::Register(request)) => {
                match hosting::host(registry, stream, request) {
                    Ok(()) => return Ok(false),
                    refused => refused,
                }
            }
            request => prepared.perform(registry, &Caller::new(stream.clone()), request),
        };
        reader.get_mut().received.resize(prepared.pieces.len()).map_err(frame::broken)?;
        reader.get_ref().received.await_client();
        match socket::conclude(stream, outcome) {
            Err(Error::Abandoned) => return Ok(false),
            sent => sent?,
        }
    }
}

impl Prepared {
    fn perform(&mut self, registry: &Registry, caller: &Caller, mut request: AnyRequest) -> Result<()> {
        let mut pieces = std::mem::take(&mut self.pieces);
        if let Some(snapshot) = request.snapshot_mut() {
            append(&mut pieces, snapshot)?;
            *snapshot = std::mem::take(&mut pieces);
        }
        match request {
            AnyRequest::Session(SessionRequest::AddPiece(it)) => {
                append(&mut pieces, &it.piece).map(|()| self.pieces = pieces)
            }
            AnyRequest::Session(SessionRequest::PreferNode(PreferNode { node })) => {
                let cluster = registry.cluster().ok_or_else(handlers::not_a_node)?;
                cluster.check_member(&node).map(|()| self.preferred_node = Some(node))
            }
            request => handlers::perform(registry, caller, &request, self.preferred_node.as_deref()),
        }
    }
}

//! Accepts connections, and gives each a thread on which its requests run.
//!
//! Nothing that a client does or leaves undone affects another: no lock is held while reading or writing,
//! and a request that has begun must arrive in time.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::Mutex;

use super::socket::{self, Claim, SocketPath};
use super::wire::{self, MAGIC, Reply, Request, VERSION};
use super::{guest, requests, text};
use crate::snapshot::too_large;
use crate::{Error, MAX_SNAPSHOT_BYTES, Registry, Result, disk, host};

const MAX_CONNECTIONS: usize = 512;
/// How long a greeting or a request may take to arrive, once it is due.
const ARRIVAL_LIMIT: Duration = Duration::from_secs(10);

type Connections = Arc<Mutex<HashMap<u64, Arc<UnixStream>>>>;

/// Serves a registry on a socket. Dropping it hangs up on every client and removes the socket.
pub struct Server {
    /// Shutting this down wakes the thread that accepts.
    stop: UnixStream,
    stopped: mpsc::Receiver<()>,
    connections: Connections,
    _claim: Claim,
}

/// A socket that is claimed and not yet served, so that a daemon knows it is the only one before it runs
/// its stored states. Clients that connect meanwhile wait.
pub struct Listener(UnixListener, Claim, SocketPath);

impl Listener {
    /// Fails if another daemon has the socket.
    pub fn claim(socket: &SocketPath) -> Result<Self> {
        socket::listen(socket).map(|(listener, claim)| Self(listener, claim, socket.clone()))
    }
}

impl Server {
    /// Clients can connect as soon as this returns.
    pub fn start(registry: Arc<Registry>, socket: &SocketPath) -> Result<Self> {
        Self::start_on(registry, Listener::claim(socket)?)
    }

    /// Serves a socket that was claimed before the registry was opened.
    pub fn start_on(registry: Arc<Registry>, Listener(listener, claim, socket): Listener) -> Result<Self> {
        listener.set_nonblocking(true).map_err(|error| socket.error(error))?;
        let (stop, stop_signal) = UnixStream::pair().map_err(|error| socket.error(error))?;
        let (running, stopped) = mpsc::channel();
        let server = Self { stop, stopped, connections: Connections::default(), _claim: claim };
        let connections = server.connections.clone();
        host::spawn("lunatik-accept", move || {
            let _running = running;
            accept(&listener, &stop_signal, &registry, &connections);
        })?;
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Each of these fails only if the other end has gone already.
        let _ = self.stop.shutdown(Shutdown::Both);
        let _ = self.stopped.recv();
        self.connections.lock().values().for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }
}

fn accept(listener: &UnixListener, stop: &UnixStream, registry: &Arc<Registry>, connections: &Connections) {
    for number in 0.. {
        let mut watched = [stop.as_fd(), listener.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        if poll(&mut watched, PollTimeout::NONE).is_ok() && watched[0].any() != Some(false) {
            return;
        }
        match listener.accept() {
            Ok((stream, _)) => admit(Arc::new(stream), number, registry, connections),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) => {
                // Most likely out of file descriptors, which trying again at once would not cure.
                log::warn!("cannot accept a client: {error}");
                std::thread::sleep(Duration::from_millis(200));
            }
        }
    }
}

/// A connection's place among those that are open, given up however its thread ends.
struct Seat(Connections, u64);

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}

fn admit(stream: Arc<UnixStream>, number: u64, registry: &Arc<Registry>, connections: &Connections) {
    let refusal = match stream.set_nonblocking(false).and_then(|()| socket::foreign_user(&stream)) {
        Ok(Some(user)) => format!("user {user} may not use this socket, which admits only its own user"),
        Err(error) => format!("cannot tell whose connection this is: {error}"),
        Ok(None) if connections.lock().len() >= MAX_CONNECTIONS => {
            format!("the daemon has {MAX_CONNECTIONS} connections open, which is its limit")
        }
        Ok(None) => {
            connections.lock().insert(number, stream.clone());
            let (seat, registry, stream) =
                (Seat(connections.clone(), number), registry.clone(), stream.clone());
            let work = move || {
                let _seat = seat;
                if let Err(error) = serve(&registry, Peer::framed(&stream)) {
                    log::warn!("dropped a client: {error}");
                }
            };
            match host::spawn("lunatik-client", work) {
                Ok(_) => return,
                Err(error) => error.to_string(),
            }
        }
    };
    log::warn!("refused a client: {refusal}");
    // So short a write to a new socket cannot block. It is a frame, whose text any client can make out.
    let _ = wire::send(&*stream, &Reply::Failed(refusal));
}

/// Serves another node's connection, on a thread of its own.
pub(crate) fn serve_node(registry: Registry, stream: UnixStream) {
    let work = move || {
        if let Err(error) = serve(&registry, Peer { is_node: true, ..Peer::framed(&Arc::new(stream)) }) {
            log::info!("dropped a connection from another node: {error}");
        }
    };
    if let Err(error) = host::spawn("lunatik-node", work) {
        log::warn!("refused another node: {error}");
    }
}

/// The client at the other end of a connection.
#[derive(Clone, Copy)]
pub(super) struct Peer<'a> {
    stream: &'a Arc<UnixStream>,
    /// In the text mode, where lines wait until the outcome is known.
    held_lines: Option<&'a RefCell<Vec<String>>>,
    /// Whether it is another node of the cluster.
    is_node: bool,
    /// Where it wants its new states.
    named_node: Option<&'a str>,
}

impl<'a> Peer<'a> {
    pub fn framed(stream: &'a Arc<UnixStream>) -> Self {
        Self { stream, held_lines: None, is_node: false, named_node: None }
    }

    pub fn is_node(self) -> bool {
        self.is_node
    }

    pub fn named_node(self) -> Option<&'a str> {
        self.named_node
    }

    /// The files of another node's machine.
    pub fn disk(self) -> disk::Remote {
        let stream = self.stream.clone();
        Box::new(move |query, path| {
            wire::send(&*stream, &Reply::Wants(query, path.display().to_string()))?;
            wire::receive(Timed { stream: &stream, deadline: Some(Instant::now() + ARRIVAL_LIMIT) })
        })
    }

    pub fn holding(self, lines: &'a RefCell<Vec<String>>) -> Self {
        Self { held_lines: Some(lines), ..self }
    }

    pub fn send(self, reply: Reply) -> Result<()> {
        match (self.held_lines, reply) {
            (Some(held), Reply::Lines(lines)) => held.borrow_mut().extend(lines),
            (_, reply) => wire::send(&**self.stream, &reply)?,
        }
        Ok(())
    }

    /// Sends a request's last reply, unless the client has gone.
    pub fn conclude(self, outcome: Result<()>) -> Result<()> {
        self.send(match outcome {
            Ok(()) => Reply::Done,
            Err(Error::Abandoned) => return Err(Error::Abandoned),
            Err(Error::Compile { summary, rendered }) => Reply::NotCompiled { summary, rendered },
            Err(Error::Elsewhere(reason)) => Reply::Elsewhere(reason),
            Err(error) => Reply::Failed(error.to_string()),
        })
    }

    pub fn write(self, text: &str) -> Result<()> {
        (&**self.stream).write_all(text.as_bytes()).map_err(wire::broken)
    }

    /// Becomes ready when the client closes its end. Closing only its writing side is not that.
    pub fn hang_up(self) -> PollFd<'a> {
        PollFd::new(self.stream.as_fd(), PollFlags::POLLHUP)
    }

    pub fn hangs_up_within(self, milliseconds: u16) -> bool {
        poll(&mut [self.hang_up()], milliseconds).is_ok_and(|ready| ready > 0)
    }

    /// Whether the client writes more, closes its writing side or hangs up.
    pub fn stirs_within(self, milliseconds: u16) -> bool {
        let mut watched = [PollFd::new(self.stream.as_fd(), PollFlags::POLLIN)];
        poll(&mut watched, milliseconds).is_ok_and(|ready| ready > 0)
    }

    /// Lets another thread ask whether the client has hung up.
    pub fn hang_up_check(self) -> impl Fn() -> bool + Send + 'static {
        let stream = self.stream.clone();
        move || Peer::framed(&stream).hangs_up_within(0)
    }
}

/// Reads with one deadline for a whole message, so that trickling it in gains nothing.
struct Timed<'a> {
    stream: &'a UnixStream,
    deadline: Option<Instant>,
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if left == Some(Duration::ZERO) {
            return Err(io::ErrorKind::TimedOut.into());
        }
        self.stream.set_read_timeout(left)?;
        self.stream.read(buffer)
    }
}

/// The next byte, without taking it, or none if the client has finished.
fn peek(reader: &mut impl BufRead) -> Result<Option<u8>> {
    loop {
        match reader.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::ConnectionReset => return Ok(None),
            filled => return Ok(filled.map_err(wire::broken)?.first().copied()),
        }
    }
}

fn serve(registry: &Registry, peer: Peer) -> Result<()> {
    let mut reader =
        BufReader::new(Timed { stream: peer.stream, deadline: Some(Instant::now() + ARRIVAL_LIMIT) });
    match peek(&mut reader)? {
        None => Ok(()),
        Some(0) => serve_frames(registry, peer, reader).inspect_err(|error| {
            // The client may be past hearing it.
            let _ = peer.send(Reply::Failed(error.to_string()));
        }),
        Some(_) => text::serve(registry, peer, reader),
    }
}

fn serve_frames(registry: &Registry, peer: Peer, mut reader: BufReader<Timed>) -> Result<()> {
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
    peer.send(Reply::Done)?;
    let (mut snapshot, mut named_node) = (Vec::new(), None::<String>);
    loop {
        reader.get_mut().deadline = None;
        if peek(&mut reader)?.is_none() {
            return Ok(());
        }
        reader.get_mut().deadline = Some(Instant::now() + ARRIVAL_LIMIT);
        let (request, mut pieces) = (wire::receive(&mut reader)?, std::mem::take(&mut snapshot));
        let asker = Peer { named_node: named_node.as_deref(), ..peer };
        let outcome = match request {
            Request::Prefer(node) => requests::perform(registry, peer, Request::Prefer(node.clone()))
                .map(|()| named_node = Some(node)),
            Request::Piece(piece) if pieces.len() + piece.len() > MAX_SNAPSHOT_BYTES => Err(too_large()),
            Request::Piece(piece) => {
                pieces.extend(piece);
                snapshot = pieces;
                Ok(())
            }
            Request::Restore { last_piece, options, ticket } => {
                pieces.extend(last_piece);
                requests::perform(registry, asker, Request::Restore { last_piece: pieces, options, ticket })
            }
            Request::Register { state, pid } => match guest::host(registry, peer.stream, state, pid) {
                Ok(()) => return Ok(()),
                refused => refused,
            },
            request => requests::perform(registry, asker, request),
        };
        match peer.conclude(outcome) {
            Err(Error::Abandoned) => return Ok(()),
            sent => sent?,
        }
    }
}

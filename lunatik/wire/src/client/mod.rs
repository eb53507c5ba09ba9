//! The client's end of a connection. It makes any request, and knows none by name but those that set it up.

mod destination;
mod methods;

use std::io::{BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use lunatik_base::report::StateInfo;
use lunatik_base::{Error, Result};
use serde::de::DeserializeOwned;

pub use self::destination::{Destination, relay};
use crate::frame::{self, PIECE_BYTES, Reply};
use crate::request::{AddPiece, AnyRequest, Register, Request, Stream};
use crate::socket::SocketPath;

/// How long a daemon that was started just before gets to claim its socket.
const STARTUP_TIMEOUT: Duration = Duration::from_millis(500);
/// A daemon greets at once, whatever its states are doing. A request may rightly take any time.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
/// How long one daemon waits for each answer of another. A user may be typing a password meanwhile.
const PEER_TIMEOUT: Duration = Duration::from_secs(120);

/// A connection to a daemon, on which requests are made one after another.
///
/// A request that fails gives the [`Error`] that the daemon had, and leaves the connection usable.
/// If the connection itself fails, that request and all later ones give [`Error::Protocol`].
pub struct Client {
    stream: BufReader<UnixStream>,
    /// Why the connection failed. It is not used again, as a late reply would be taken for the next request's.
    failure: Option<String>,
}

/// Ends a [`Client`]'s connection from another thread, and with it the call, evaluation or log in progress.
pub struct HangUp(UnixStream);

impl HangUp {
    /// The client's request fails at once, as do all its later ones.
    pub fn hang_up(&self) {
        // It fails only if the connection has ended already.
        let _ = self.0.shutdown(Shutdown::Both);
    }

    /// Ends a [profile](Client::profile) early, with what it has. The client can make no further request.
    pub fn ask_no_more(&self) {
        let _ = self.0.shutdown(Shutdown::Write);
    }
}

impl Client {
    /// Connects to the daemon on `socket`, which must belong to this user. One that was started just before
    /// is given half a second to claim its socket.
    pub fn connect(socket: &SocketPath) -> Result<Self> {
        let deadline = Instant::now() + STARTUP_TIMEOUT;
        let stream = loop {
            match socket.connect() {
                Err(Error::NoDaemon(_)) if Instant::now() < deadline => {
                    std::thread::sleep(STARTUP_TIMEOUT / 50)
                }
                connected => break connected?,
            }
        };
        let client = Self::greet_at(socket, BufReader::new(stream))?;
        client.stream.get_ref().set_read_timeout(None).map_err(frame::broken)?;
        Ok(client)
    }

    /// A daemon's own connection to another, on which no wait is unbounded.
    fn connect_to_peer(stream: UnixStream) -> Result<Self> {
        stream.set_write_timeout(Some(PEER_TIMEOUT)).map_err(frame::broken)?;
        Self::greet(BufReader::new(stream), PEER_TIMEOUT)
    }

    /// Registers a state, and returns the link.
    #[doc(hidden)]
    pub fn register(socket: &SocketPath, state: StateInfo) -> Result<UnixStream> {
        // Unbuffered, since what follows the last frame is not for this reader.
        let mut client = Self::greet_at(socket, BufReader::with_capacity(0, socket.connect()?))?;
        client.request(Register { state, pid: std::process::id() })?;
        Ok(client.stream.into_inner())
    }

    fn greet_at(socket: &SocketPath, stream: BufReader<UnixStream>) -> Result<Self> {
        Self::greet(stream, GREETING_TIMEOUT).map_err(|error| match error {
            Error::Protocol(reason) => socket.error(reason),
            refused => refused,
        })
    }

    fn greet(stream: BufReader<UnixStream>, read_timeout: Duration) -> Result<Self> {
        stream.get_ref().set_read_timeout(Some(read_timeout)).map_err(frame::broken)?;
        // If this fails the daemon has turned us away, and its reason is waiting to be read.
        let _ = frame::greet(stream.get_ref());
        let mut client = Self { stream, failure: None };
        client.receive(|part| frame::decode(&part)).map(|()| client)
    }

    /// A way for another thread to end this connection.
    pub fn hang_up_handle(&self) -> Result<HangUp> {
        self.stream.get_ref().try_clone().map(HangUp).map_err(frame::broken)
    }

    /// Makes a [request](crate::request) whose reply is one value.
    pub fn request<R: Request<Reply: DeserializeOwned>>(&mut self, request: R) -> Result<R::Reply> {
        let mut reply = Vec::new();
        self.send(request.into())?;
        self.receive(|part| {
            reply = part;
            Ok(())
        })?;
        frame::decode(&reply)
    }

    /// Makes a [request](crate::request) whose reply is a stream, and hands `take` each batch as it arrives.
    pub fn stream<T: DeserializeOwned>(
        &mut self,
        request: impl Request<Reply = Stream<T>>,
        mut take: impl FnMut(Vec<T>),
    ) -> Result<()> {
        self.send(request.into())?;
        self.receive(|part| frame::decode(&part).map(&mut take))
    }

    fn collect<T: DeserializeOwned>(&mut self, request: impl Request<Reply = Stream<T>>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.stream(request, |batch| items.extend(batch)).map(|()| items)
    }

    fn send(&mut self, request: AnyRequest) -> Result<()> {
        if let Some(failure) = &self.failure {
            return Err(Error::Protocol(failure.clone()));
        }
        let frame = frame::framed(&request)?;
        self.stream.get_ref().write_all(&frame).map_err(|error| self.fail(frame::broken(error)))
    }

    /// Sends all of a snapshot but its last piece, which it returns for the request that comes next.
    #[doc(hidden)]
    pub fn send_ahead(&mut self, snapshot: &[u8]) -> Result<serde_bytes::ByteBuf> {
        let mut pieces = snapshot.chunks(PIECE_BYTES);
        let last = pieces.next_back().unwrap_or_default();
        pieces.try_for_each(|piece| self.request(AddPiece { piece: piece.to_vec().into() }))?;
        Ok(last.to_vec().into())
    }

    fn receive(&mut self, mut take: impl FnMut(Vec<u8>) -> Result<()>) -> Result<()> {
        loop {
            let reply: Reply = frame::receive(&mut self.stream)
                .map_err(|error| self.fail(format_args!("no answer from the daemon: {error}")))?;
            let Some(part) = reply.into_part()? else { return Ok(()) };
            take(part).map_err(|error| self.fail(error))?;
        }
    }

    fn fail(&mut self, reason: impl ToString) -> Error {
        Error::Protocol(self.failure.insert(reason.to_string()).clone())
    }
}

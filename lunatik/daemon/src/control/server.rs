//! Accepts connections, watches the idle ones, and gives a thread to each that sends a request.
//!
//! Nothing that a client does or leaves undone affects another: no lock is held while reading or writing,
//! and a request that has begun must arrive in time. An idle connection costs a descriptor and no thread.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lunatik_base::{Result, threads};
use lunatik_wire::socket::Claim;
use lunatik_wire::{SocketPath, socket};
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};
use nix::sys::resource::{Resource, getrlimit};
use parking_lot::Mutex;

use super::session::Session;
use crate::caller::socket::ARRIVAL_TIMEOUT;
use crate::registry::Owner;

const MAX_CONNECTIONS: u64 = 4096;
/// The pause after a failure to accept, most likely for want of a descriptor.
const ACCEPT_RETRY_PAUSE: Duration = Duration::from_millis(200);

const STOP: Token = Token(usize::MAX - 1);
const LISTENER: Token = Token(usize::MAX - 2);

/// Serves a registry on a socket. Dropping it hangs up on every client and removes the socket.
pub struct Server {
    stop: Waker,
    stopped: crossbeam_channel::Receiver<()>,
    connections: Arc<Connections>,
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
    pub fn start(registry: Arc<Owner>, Listener(listener, claim, socket): Listener) -> Result<Self> {
        let watch = || -> io::Result<_> {
            let poll = Poll::new()?;
            listener.set_nonblocking(true)?;
            poll.registry().register(&mut SourceFd(&listener.as_raw_fd()), LISTENER, Interest::READABLE)?;
            let connections = Connections {
                // The other half is for the store, glue and HTTP.
                limit: MAX_CONNECTIONS.min(getrlimit(Resource::RLIMIT_NOFILE)?.0 / 2) as usize,
                watcher: poll.registry().try_clone()?,
                open: Mutex::default(),
            };
            Ok((Waker::new(poll.registry(), STOP)?, poll, Arc::new(connections)))
        };
        let (stop, poll, connections) = watch().map_err(|error| socket.error(error))?;
        let (running, stopped) = crossbeam_channel::bounded(0);
        let server = Self { stop, stopped, connections: connections.clone(), _claim: claim };
        threads::spawn("lunatik-accept", move || {
            let _running = running;
            accept_loop(poll, &listener, &registry, &connections);
        })?;
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Each of these fails only if the other end has gone already.
        let _ = self.stop.wake().map(|()| self.stopped.recv());
        self.connections.open.lock().drain().for_each(|(_, it)| drop(it.stream.shutdown(Shutdown::Both)));
    }
}

fn accept_loop(
    mut poll: Poll,
    listener: &UnixListener,
    registry: &Arc<Owner>,
    connections: &Arc<Connections>,
) {
    let (mut events, mut next_token) = (Events::with_capacity(256), 0);
    // When each new connection must have sent its first byte.
    let mut deadlines = VecDeque::new();
    loop {
        // The poll is edge-triggered, so accept until that would block.
        let next_accept = match listener.accept() {
            Ok((stream, _)) => {
                next_token += 1;
                connections.admit(Token(next_token), Arc::new(stream));
                deadlines.push_back((Instant::now() + ARRIVAL_TIMEOUT, Token(next_token)));
                Some(Duration::ZERO)
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => None,
            Err(error) => {
                log::warn!("cannot accept a client: {error}");
                Some(ACCEPT_RETRY_PAUSE)
            }
        };
        let next_deadline = deadlines.front().map(|(time, _)| time.saturating_duration_since(Instant::now()));
        // It fails only when a signal interrupts it.
        let _ = poll.poll(&mut events, next_accept.or(next_deadline));
        for event in &events {
            match event.token() {
                STOP => return,
                LISTENER => {}
                token => connections.wake(token, registry),
            }
        }
        while let Some((_, token)) = deadlines.pop_front_if(|(time, _)| *time <= Instant::now()) {
            connections.drop_if_silent(token);
        }
    }
}

struct Connections {
    limit: usize,
    /// Watches the idle connections.
    watcher: mio::Registry,
    open: Mutex<HashMap<Token, Connection>>,
}

struct Connection {
    stream: Arc<UnixStream>,
    /// Its session, unless a thread has that.
    idle: Option<Session>,
}

impl Connections {
    fn admit(&self, token: Token, stream: Arc<UnixStream>) {
        let reason = match stream.set_nonblocking(false).and_then(|()| socket::foreign_user(&stream)) {
            Ok(Some(user)) => format!("user {user} may not use this socket, which admits only its own user"),
            Err(error) => format!("cannot tell whose connection this is: {error}"),
            Ok(None) if self.open.lock().len() >= self.limit => {
                format!("the daemon has {} connections open, which is its limit", self.limit)
            }
            Ok(None) => {
                self.open.lock().insert(token, Connection { stream: stream.clone(), idle: None });
                return self.leave_idle(token, Session::new(stream));
            }
        };
        refuse(&stream, reason);
    }

    fn leave_idle(&self, token: Token, session: Session) {
        let mut open = self.open.lock();
        let Some(connection) = open.get_mut(&token) else { return };
        match self.watcher.register(&mut SourceFd(&connection.stream.as_raw_fd()), token, Interest::READABLE)
        {
            Ok(()) => connection.idle = Some(session),
            Err(error) => {
                refuse(&connection.stream, format!("cannot watch the connection: {error}"));
                open.remove(&token);
            }
        }
    }

    /// Takes a connection's session, if it is idle and `filter` accepts it.
    fn take(&self, token: Token, filter: fn(&mut Session) -> bool) -> Option<(Session, Arc<UnixStream>)> {
        let mut open = self.open.lock();
        let Connection { stream, idle } = open.get_mut(&token)?;
        let session = idle.take_if(filter)?;
        // It fails only for a descriptor that is not watched.
        let _ = self.watcher.deregister(&mut SourceFd(&stream.as_raw_fd()));
        Some((session, stream.clone()))
    }

    fn wake(self: &Arc<Self>, token: Token, registry: &Arc<Owner>) {
        let Some((mut session, stream)) = self.take(token, |_| true) else { return };
        let (connections, registry) = (self.clone(), registry.clone());
        let work = move || {
            match catch_unwind(AssertUnwindSafe(|| session.serve(&registry))) {
                Ok(Ok(true)) => return connections.leave_idle(token, session),
                Ok(Err(error)) => log::warn!("dropped a client: {error}"),
                // The client has finished, or the panic has been reported.
                Ok(Ok(false)) | Err(_) => {}
            }
            connections.open.lock().remove(&token);
        };
        if let Err(error) = threads::spawn("lunatik-client", work) {
            refuse(&stream, error.to_string());
            self.open.lock().remove(&token);
        }
    }

    fn drop_if_silent(&self, token: Token) {
        if self.take(token, |session| !session.is_greeted).is_some() {
            log::warn!("dropped a client: it has said nothing for {ARRIVAL_TIMEOUT:?}");
            self.open.lock().remove(&token);
        }
    }
}

fn refuse(stream: &UnixStream, reason: String) {
    log::warn!("refused a client: {reason}");
    crate::caller::socket::refuse(stream, reason);
}

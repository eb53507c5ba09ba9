//! A program's side of a registration: it offers one of its states under a name in a daemon.
//!
//! One thread keeps the link, and makes it again when the daemon restarts. It never takes the state's
//! lock, so it can always tell the daemon that the process is alive. Each request gets a thread of its own.

use std::io::ErrorKind;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Weak};
use std::time::Duration;

use lunatik_base::report::StateInfo;
use lunatik_base::{Error, Result, threads};
use lunatik_state::State;
use lunatik_wire::request::AnyRequest;
use lunatik_wire::{Client, SocketPath, frame};
use parking_lot::{Condvar, Mutex};

use super::handlers;
use crate::caller::{Caller, socket};
use crate::registered::link;

/// How often a daemon that has gone is looked for.
const RECONNECT_INTERVAL: Duration = Duration::from_millis(250);
/// How soon the name goes after its state is closed, if nobody asks for it meanwhile.
const CLOSE_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// How long a drop waits for the daemon to confirm that the name is free.
const UNREGISTER_TIMEOUT: Duration = Duration::from_secs(2);

/// A state's name in a daemon. Dropping it frees the name and ends the requests in progress.
#[must_use = "the name goes when this is dropped"]
pub struct Registration(Arc<Shared>);

struct Shared {
    name: Arc<str>,
    status: Mutex<Status>,
    changed: Condvar,
}

struct Status {
    link: Option<Arc<UnixStream>>,
    is_dropped: bool,
}

/// Offers `state` to the clients of the daemon on `socket`, as `name`.
/// `owner` is kept for as long as the name is.
pub fn register(
    state: &State,
    owner: impl Send + 'static,
    name: &str,
    socket: &SocketPath,
) -> Result<Registration> {
    if state.is_closed() {
        return Err(Error::Closed(state.name().into()));
    }
    let link = connect(state, name, socket)?;
    let status = Mutex::new(Status { link: Some(link.clone()), is_dropped: false });
    let shared = Arc::new(Shared { name: name.into(), status, changed: Condvar::new() });
    let (keeper, state, socket) = (shared.clone(), state.clone(), socket.clone());
    threads::spawn("lunatik-link", move || {
        keeper.keep(link, &state, &socket);
        drop(owner);
    })?;
    Ok(Registration(shared))
}

fn connect(state: &State, name: &str, socket: &SocketPath) -> Result<Arc<UnixStream>> {
    let link = Client::register(socket, StateInfo { name: name.into(), ..state.info() })?;
    link.set_read_timeout(Some(CLOSE_CHECK_INTERVAL)).map_err(frame::broken)?;
    Ok(Arc::new(link))
}

impl Registration {
    /// The name in the daemon.
    pub fn name(&self) -> &str {
        &self.0.name
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut status = self.0.status.lock();
        status.is_dropped = true;
        self.0.changed.notify_all();
        if let Some(link) = status.link.clone() {
            // Each of these fails only if the daemon has gone already.
            let _ = link.shutdown(Shutdown::Write);
            self.0.changed.wait_while_for(&mut status, |status| status.link.is_some(), UNREGISTER_TIMEOUT);
            let _ = link.shutdown(Shutdown::Both);
        }
    }
}

impl Shared {
    fn keep(&self, first: Arc<UnixStream>, state: &State, socket: &SocketPath) {
        let mut next = Some(first);
        while let Some(link) = next {
            let mut channels = Vec::new();
            let is_lost = self.serve(&link, state, &mut channels);
            for stream in channels.iter().filter_map(Weak::upgrade).chain([link]) {
                let _ = stream.shutdown(Shutdown::Both);
            }
            self.status.lock().link = None;
            self.changed.notify_all();
            next = if is_lost { self.reconnect(state, socket) } else { None };
        }
    }

    /// Answers the daemon until the link ends. Returns whether it broke, and so should be made again.
    fn serve(&self, link: &UnixStream, state: &State, channels: &mut Vec<Weak<UnixStream>>) -> bool {
        loop {
            let (purpose, channel) = match link::receive(link) {
                _ if state.is_closed() => return false,
                Ok((link::CLOSED, _)) => return false,
                Ok((purpose, Some(channel))) => (purpose, Arc::new(channel)),
                Ok((_, None)) => continue,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    continue;
                }
                Err(_) => return true,
            };
            // So short a write to a new socket cannot block. It fails if the daemon has timed out.
            if frame::send(&*channel, &state.info()).is_ok() && purpose == link::REQUEST {
                channels.retain(|channel| channel.strong_count() > 0);
                channels.push(Arc::downgrade(&channel));
                let (state, name) = (state.clone(), self.name.clone());
                if let Err(error) = threads::spawn("lunatik-client", move || answer(&state, name, &channel)) {
                    log::warn!("dropped a request for {:?}: {error}", self.name);
                }
            }
        }
    }

    fn reconnect(&self, state: &State, socket: &SocketPath) -> Option<Arc<UnixStream>> {
        let mut has_warned = false;
        loop {
            let mut status = self.status.lock();
            self.changed.wait_while_for(&mut status, |status| !status.is_dropped, RECONNECT_INTERVAL);
            if status.is_dropped || state.is_closed() {
                return None;
            }
            drop(status);
            match connect(state, &self.name, socket) {
                Ok(link) => {
                    let mut status = self.status.lock();
                    status.link = Some(link).filter(|_| !status.is_dropped);
                    return status.link.clone();
                }
                Err(Error::NoDaemon(_) | Error::Socket { .. } | Error::Protocol(_)) => {}
                Err(refusal) if !has_warned => {
                    log::warn!("cannot register {:?} again yet: {refusal}", self.name);
                    has_warned = true;
                }
                Err(_) => {}
            }
        }
    }
}

fn answer(state: &State, name: Arc<str>, channel: &Arc<UnixStream>) {
    let Ok(AnyRequest::State(request)) = frame::receive(&**channel) else { return };
    // Clients know the state only by its name in the daemon.
    let renamed = |own: &str| own.replacen(state.name(), &name, 1);
    let outcome =
        handlers::perform_in(state, &Caller::new(channel.clone()), &request).map_err(|error| match error {
            Error::NoSuchScript { name: script, .. } => {
                Error::NoSuchScript { state: name.clone(), name: script }
            }
            Error::Closed(_) => Error::Closed(name.clone()),
            Error::Away { name, reason } => Error::Away { name: renamed(&name), reason },
            Error::InDoubt { name, address, reason } => {
                Error::InDoubt { name: renamed(&name), address, reason }
            }
            Error::Stuck(_) => {
                Error::Refused(format!("state {name:?} is stuck in Lua that cannot be interrupted"))
            }
            other => other,
        });
    // It fails only if the daemon has gone, and its client with it.
    let _ = socket::conclude(channel, outcome);
}

//! The control socket: a [`Server`] offers a registry to other processes of the same user, and a
//! [`Client`] uses it. With [`register`], a program offers a state of its own through another's server.

use std::sync::Arc;

use lunatik_base::Result;
pub use lunatik_daemon::control::{Listener, Registration};
pub use lunatik_wire::{Client, HangUp, SocketPath, request};

use crate::registry::Registry;
use crate::state::State;

/// Serves a registry on a socket. Dropping it hangs up on every client and removes the socket.
///
/// It admits 4,096 connections, or half as many as the process may have descriptors if that is fewer.
pub struct Server {
    _inner: lunatik_daemon::control::Server,
}

impl Server {
    /// Clients can connect as soon as this returns.
    pub fn start(registry: Arc<Registry>, socket: &SocketPath) -> Result<Self> {
        Self::start_on(registry, Listener::claim(socket)?)
    }

    /// Serves a socket that was claimed before the registry was opened.
    pub fn start_on(registry: Arc<Registry>, listener: Listener) -> Result<Self> {
        Ok(Self { _inner: lunatik_daemon::control::Server::start(registry.inner.clone(), listener)? })
    }
}

/// Offers `state` to the clients of the daemon on `socket`, as `name`.
///
/// It fails if no daemon is listening or the name is taken. From then on the name comes back by itself
/// whenever the daemon restarts. It goes for good when the result is dropped, the state is closed, the
/// process ends, or a client closes it, which leaves the state itself running.
///
/// ```
/// use lunatik::control::{Client, Server, SocketPath, register};
/// use lunatik::{Registry, Settings};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let socket = SocketPath::choose(Some(folder.path().join("socket")));
/// # let _daemon = Server::start(Registry::new(Settings::default())?.into(), &socket)?;
/// let registry = Registry::new(Settings::default())?;
/// let _registration = register(&registry.create("main")?, "mine", &socket)?;
///
/// // Any process of this user can now reach it.
/// let mut lines = Vec::new();
/// Client::connect(&socket)?.eval("mine", b"6 * 7", &mut lines)?;
/// assert_eq!(lines, ["42"]);
/// # Ok::<(), lunatik::Error>(())
/// ```
pub fn register(state: &State, name: &str, socket: &SocketPath) -> Result<Registration> {
    lunatik_daemon::control::register(&state.inner, state.clone(), name, socket)
}

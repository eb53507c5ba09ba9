//! The control socket: a [`Server`] offers a registry to other processes of the same user, and a
//! [`Client`] uses it. With [`register`], a program offers a state of its own through another's server.
//!
//! The socket speaks two protocols, told apart by the first byte: framed messages for this library and the
//! command line, and a text mode for anything that can open, write and read.

mod backlog;
mod client;
mod debugging;
#[cfg(feature = "cluster")]
mod gathering;
mod guest;
mod link;
mod log_tap;
mod logs;
mod nodes;
mod observing;
mod peer;
mod readiness;
mod registration;
mod requests;
#[cfg(feature = "cluster")]
mod routes;
#[cfg(feature = "cluster")]
mod routing;
mod server;
mod session;
mod socket;
mod text;
mod wire;
#[cfg(test)]
mod wire_tests;

pub use self::client::{Client, HangUp};
pub(crate) use self::debugging::attach;
pub(crate) use self::guest::Guest;
pub use self::registration::{Registration, register};
pub use self::server::{Listener, Server};
pub use self::socket::SocketPath;
pub(crate) use self::socket::foreign_user;
#[cfg(feature = "cluster")]
pub(crate) use self::{routes::Routes, routing::deliver, session::serve_node};

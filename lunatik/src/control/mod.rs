//! The control socket: a [`Server`] offers a registry to other processes of the same user, and a
//! [`Client`] uses it. With [`register`], a program offers a state of its own through another's server.
//!
//! The socket speaks two protocols, told apart by the first byte: framed messages for this library and the
//! command line, and a text mode for anything that can open, write and read.

mod client;
mod debugging;
mod guest;
mod link;
mod logs;
mod observing;
mod registration;
mod requests;
mod server;
mod socket;
mod text;
mod wire;

pub use self::client::{Client, HangUp};
pub(crate) use self::debugging::attach;
pub(crate) use self::guest::Guest;
pub use self::registration::{Registration, register};
pub use self::server::{Listener, Server};
pub use self::socket::SocketPath;
pub(crate) use self::socket::foreign_user;

//! The daemon's end of the control socket: a [`Server`] offers a registry to other processes of the same user.
//! With [`register`], a program offers a state of its own through another's server.
//!
//! The socket speaks two protocols, told apart by the first byte: framed messages for this library and the
//! command line, and a text mode for anything that can open, write and read.

mod debugging;
pub(crate) mod handlers;
mod hosting;
pub(crate) mod logs;
mod registration;
mod server;
mod session;
mod text;

pub use self::debugging::attach;
pub use self::registration::{Registration, register};
pub use self::server::{Listener, Server};

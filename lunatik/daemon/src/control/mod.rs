//! The daemon's end of the control socket: a [`Server`] offers a registry to other processes of the same user.
//! With [`register`], a program offers a state of its own through another's server.
//!
//! The socket speaks two protocols, told apart by the first byte: framed messages for this library and the
//! command line, and a text mode for anything that can open, write and read.

mod debugging;
mod hosting;
mod logs;
mod observing;
mod registration;
mod requests;
mod server;
mod session;
mod text;

pub use self::debugging::attach;
pub use self::registration::{Registration, register};
pub use self::server::{Listener, Server};
#[cfg(feature = "cluster")]
pub(crate) use self::{
    logs::gap,
    requests::{perform_here, send_rows, states},
    session::serve_node,
};

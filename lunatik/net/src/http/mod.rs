//! The client and the server: all that needs hyper, tokio or rustls.

mod client;
mod guard;
mod message;
mod network;
mod page;
mod quota;
mod redirect;
mod runtime;
mod server;
mod site;
mod socket;
mod target;
mod tls;

pub use hyper::StatusCode;

pub use self::client::{Failure, Fetch, Fetched};
pub use self::message::{Fields, Headers, Request, Response};
pub use self::network::Network;
pub use self::page::Page;
pub use self::site::{Listener, Site};

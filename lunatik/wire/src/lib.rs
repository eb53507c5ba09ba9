//! The control protocol: its requests, its frames, its socket and its client. Nothing here knows a state.

#![allow(missing_docs, reason = "the facade documents what programs use; the rest is for its sibling crates")]

mod client;
pub mod frame;
pub mod request;
mod route;
pub mod socket;

#[cfg(test)]
mod tests;

pub use crate::client::{Client, Destination, HangUp, relay};
pub use crate::route::Route;
pub use crate::socket::SocketPath;

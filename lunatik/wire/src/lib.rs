//! The control protocol: its messages, its socket, and its client. Nothing here knows a state.

#![allow(missing_docs, reason = "the facade documents what programs use; the rest is for its sibling crates")]

mod client;
pub mod socket;
pub mod wire;

#[cfg(test)]
mod wire_tests;

pub use crate::client::{Client, Destination, HangUp, relay};
pub use crate::socket::SocketPath;

//! What the runtime's crates have in common: errors, options, reports, the snapshot's container, and the clock.
//!
//! Nothing here knows a state, a file's content or a socket.

#![allow(missing_docs, reason = "the facade documents what programs use; the rest is for its sibling crates")]

pub mod clock;
pub mod codec;
pub mod debug;
pub mod environment;
mod error;
mod foreign;
pub mod limits;
pub mod moves;
pub mod names;
pub mod numbers;
pub mod observe;
pub mod options;
pub mod report;
pub mod snapshot;
pub mod threads;

pub use crate::error::{Error, Result};

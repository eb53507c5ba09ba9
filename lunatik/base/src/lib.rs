//! What the runtime's crates have in common: errors, options, reports, the snapshot's container, and the clock.
//!
//! Nothing here knows a state, a file's content or a socket.

#![allow(missing_docs, reason = "the facade documents what programs use; the rest is for its sibling crates")]

mod clock;
mod codec;
pub mod debug;
pub mod environment;
mod error;
mod foreign;
mod limits;
mod moves;
pub mod names;
mod numbers;
pub mod observe;
mod options;
pub mod report;
pub mod snapshot;
pub mod threads;

pub use crate::clock::{Clock, ClockKind};
pub use crate::codec::{decoded, encoded, encoded_in, expect_end, malformed, put, take};
pub use crate::error::{Error, Result};
pub use crate::limits::{MAX_SCRIPTS, MAX_SNAPSHOT_BYTES, MAX_SOURCE_BYTES, MESSAGE_BYTES};
pub use crate::moves::{Departure, Ticket};
pub use crate::numbers::{next_serial, unique_number};
pub use crate::options::{Allow, Language, LoadOptions, RestoreOptions};

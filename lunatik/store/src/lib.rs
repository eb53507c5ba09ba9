//! Checksummed records under keys, written in transactions. Nothing here knows a state, or what a record means.

#![allow(missing_docs, reason = "the facade documents what programs use; the rest is for its sibling crates")]

mod backend;
mod folder;
pub mod keys;
mod store;

pub use crate::backend::{Backend, Changes};
pub use crate::store::{Partition, Record, Sources, Store, set};

//! Named states in one process, and all that reaches them from outside it: the control socket, the store,
//! moves to other daemons, and the cluster. Nothing here has a terminal.

#![allow(missing_docs, reason = "the facade documents what programs use; the rest is for its sibling crates")]

mod caller;
pub mod control;
mod data_folder;
mod ledger;
mod metrics;
mod migration;
mod node;
mod recorder;
mod registered;
mod registry;
mod table;

#[cfg(feature = "cluster")]
mod cluster;

#[cfg(feature = "cluster")]
pub use crate::cluster::ClusterSettings;
pub use crate::data_folder::default_data_folder;
pub use crate::metrics::Metrics;
pub use crate::migration::migrate;
pub use crate::registry::{Foundation, Owner, Registry, standalone_parts};

//! What the two ends of a move between daemons know of it. Both types are stored.

use serde::{Deserialize, Serialize};

use crate::error::Error;

/// The receiver's permission to send it one snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub number: u128,
    /// The identity of the receiver's store, if it has one. Only that store knows the outcome.
    pub store: Option<u128>,
}

/// A move whose outcome is not known yet.
#[derive(Clone, Serialize, Deserialize)]
pub struct Departure {
    /// None if the whole state is going. An object's name or key ends in a slash.
    pub script: Option<String>,
    pub was_stopped: bool,
    pub address: String,
    /// `STATE` or `STATE/NAME`, as it will be there.
    pub new_name: String,
    pub ticket: Ticket,
}

impl Departure {
    /// `STATE` or `STATE/NAME`, as it is here.
    pub fn old_name(&self, state: &str) -> String {
        self.script
            .as_ref()
            .map_or_else(|| state.into(), |script| format!("{state}/{}", script.trim_end_matches('/')))
    }

    pub fn place(&self, old_name: &str) -> String {
        let Self { address, new_name, .. } = self;
        if new_name == old_name { address.clone() } else { format!("{address} as {new_name}") }
    }

    /// What those who want it are told meanwhile.
    pub fn refusal(&self, state: &str) -> Error {
        let name = self.old_name(state);
        Error::Away { reason: self.absence(&name), name }
    }

    /// The end of a sentence that starts with `old_name`.
    pub fn absence(&self, old_name: &str) -> String {
        format!("is moving to {}", self.place(old_name))
    }
}

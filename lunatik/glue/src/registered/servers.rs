//! The HTTP servers that are open.

use std::sync::{Arc, Weak};

use lunatik_net::Site;
use rustc_hash::FxHashMap;

use super::callbacks::Reporter;
use super::owner::{Callback, Owner};

/// A state's servers. Each closes when it is dropped from here, as by a reload of its file.
#[derive(Clone, Default)]
pub(crate) struct Servers {
    pub open: FxHashMap<u64, (Callback, Arc<Site>)>,
    /// The servers of one file share an operation, which lasts as long as any of them.
    pub operations: Vec<(Owner, Weak<Reporter>)>,
}

impl Servers {
    pub fn owners(&self) -> impl Iterator<Item = Owner> {
        self.open.values().map(|(handler, _)| handler.owner)
    }

    pub fn forget(&mut self, owner: Owner) {
        self.open.retain(|_, (handler, _)| handler.owner != owner);
        self.operations.retain(|(known, _)| *known != owner);
    }
}

//! The policies that are set.

use std::collections::BTreeSet;
use std::sync::Arc;

use lunatik_lso::Builtin;
use lunatik_state::Subscriptions;

use super::owner::{Callback, Owner};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Admit,
    Call,
    Event,
    Schedule,
    Fault,
}

pub(crate) struct Policy {
    pub kind: Kind,
    /// The builtins or events that it is for, if not all.
    pub names: Option<BTreeSet<String>>,
    pub callback: Callback,
    pub serial: u64,
}

#[derive(Clone, Default)]
pub(crate) struct PolicyTable(pub Vec<Arc<Policy>>);

impl PolicyTable {
    pub fn forget(&mut self, owner: Owner) {
        self.0.retain(|policy| policy.callback.owner != owner);
    }

    pub fn owners(&self) -> impl Iterator<Item = Owner> {
        self.0.iter().map(|policy| policy.callback.owner)
    }

    pub fn of(&self, kind: Kind) -> impl DoubleEndedIterator<Item = &Arc<Policy>> {
        self.0.iter().filter(move |policy| policy.kind == kind)
    }

    pub fn about(&self, kind: Kind, name: &str) -> impl Iterator<Item = &Arc<Policy>> {
        self.of(kind).filter(move |policy| policy.names.as_ref().is_none_or(|names| names.contains(name)))
    }

    pub fn kinds(&self) -> Subscriptions {
        let has = |kind| self.of(kind).next().is_some();
        Subscriptions {
            calls: has(Kind::Call),
            events: has(Kind::Event),
            faults: has(Kind::Fault),
            ..Subscriptions::default()
        }
    }

    /// The builtins that a `call` policy must see.
    pub fn watched(&self) -> impl Iterator<Item = Builtin> {
        let all = self.of(Kind::Call).next().into_iter().flat_map(|_| Builtin::all());
        all.filter(|builtin| self.about(Kind::Call, builtin.name()).next().is_some())
    }

    pub fn schedule_serial(&self) -> Option<u64> {
        self.of(Kind::Schedule).next_back().map(|policy| policy.serial)
    }
}

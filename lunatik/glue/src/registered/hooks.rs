//! The hooks that are set, by the moment that each is for.

use lunatik_state::Subscriptions;

use super::owner::{Callback, Owner};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HookKind {
    Save,
    Restore,
    Load,
    Unload,
    Reset,
    State,
    Fault,
    Arrive,
    Event,
    Call,
}

/// In the order of [`HookKind`].
pub(crate) const NAMES: [&str; 10] =
    ["save", "restore", "load", "unload", "reset", "state", "fault", "arrive", "event", "call"];

#[derive(Clone, Default)]
pub(crate) struct HookTable(pub [Vec<Callback>; NAMES.len()]);

impl HookTable {
    pub fn forget(&mut self, owner: Owner) {
        self.0.iter_mut().for_each(|hooks| hooks.retain(|hook| hook.owner != owner));
    }

    pub fn owners(&self) -> impl Iterator<Item = Owner> {
        self.0.iter().flatten().map(|hook| hook.owner)
    }

    pub fn has_own(&self, moment: HookKind, owner: Owner) -> bool {
        self.0[moment as usize].iter().any(|hook| hook.owner == owner)
    }

    pub fn has(&self, moment: HookKind) -> bool {
        !self.0[moment as usize].is_empty()
    }

    /// Adds what hooks must see to what policies must.
    pub fn watching(&self, subscriptions: Subscriptions) -> Subscriptions {
        Subscriptions {
            calls: subscriptions.calls || self.has(HookKind::Call),
            events: subscriptions.events,
            faults: subscriptions.faults || self.has(HookKind::Fault),
            transitions: self.has(HookKind::Reset) || self.has(HookKind::State),
            handlers: self.has(HookKind::Event),
            loads: self.has(HookKind::Load),
        }
    }
}

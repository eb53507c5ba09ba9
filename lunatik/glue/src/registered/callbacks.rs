//! The functions that glue has registered, other than builtins and timers: hooks, policies, the receiver of
//! messages, HTTP handlers, and the callbacks of operations that are under way.

use std::collections::BTreeSet;
use std::sync::Arc;

use lunatik_lso::Builtin;
use lunatik_state::{Context, Operation, Subscriptions};
use rustc_hash::{FxHashMap, FxHashSet};

use super::owner::{Callback, Owner};
use crate::exchange::{Exchange, Mailbox};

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
pub(crate) const HOOK_NAMES: [&str; 10] =
    ["save", "restore", "load", "unload", "reset", "state", "fault", "arrive", "event", "call"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PolicyKind {
    Admit,
    Call,
    Event,
    Schedule,
    Fault,
}

pub(crate) struct Policy {
    pub kind: PolicyKind,
    /// The builtins or events that it is for, if not all.
    pub names: Option<BTreeSet<String>>,
    pub callback: Callback,
    pub serial: u64,
}

/// An operation outside the state, whose reports go to the callback of that serial.
pub(crate) struct Reporter {
    pub operation: Operation,
    pub serial: u64,
}

#[derive(Clone, Default)]
pub(crate) struct CallbackTable {
    pub hooks: [Vec<Callback>; HOOK_NAMES.len()],
    pub policies: Vec<Arc<Policy>>,
    /// The world's signals that each file listens for.
    pub topics: FxHashSet<(Owner, &'static str)>,
    pub receiver: Option<Callback>,
    /// It outlasts a reload of the receiver's file, so that no message is lost.
    pub mailbox: Option<Arc<Mailbox>>,
    pub operations: FxHashMap<u64, Callback>,
    /// Each server closes when it is dropped from here, as by a reload of its file.
    #[cfg(feature = "net")]
    pub servers: FxHashMap<u64, (Callback, Arc<lunatik_net::Site>)>,
    /// The servers of one file share an operation, which lasts as long as any of them.
    pub server_operations: FxHashMap<Owner, std::sync::Weak<Reporter>>,
}

impl CallbackTable {
    pub fn forget(&mut self, owner: Owner) {
        self.hooks.iter_mut().for_each(|hooks| hooks.retain(|hook| hook.owner != owner));
        self.policies.retain(|policy| policy.callback.owner != owner);
        self.topics.retain(|(listener, _)| *listener != owner);
        self.receiver.take_if(|receiver| receiver.owner == owner);
        self.operations.retain(|_, callback| callback.owner != owner);
        #[cfg(feature = "net")]
        self.servers.retain(|_, (handler, _)| handler.owner != owner);
        self.server_operations.remove(&owner);
    }

    pub fn has_hook(&self, kind: HookKind) -> bool {
        !self.hooks[kind as usize].is_empty()
    }

    pub fn policies(&self, kind: PolicyKind) -> impl DoubleEndedIterator<Item = &Arc<Policy>> {
        self.policies.iter().filter(move |policy| policy.kind == kind)
    }

    pub fn policies_for(&self, kind: PolicyKind, name: &str) -> impl Iterator<Item = &Arc<Policy>> {
        self.policies(kind).filter(move |it| it.names.as_ref().is_none_or(|names| names.contains(name)))
    }

    /// The serial of the newest policy of a kind, which shows whether another has been set since.
    pub fn policy_serial(&self, kind: PolicyKind) -> Option<u64> {
        self.policies(kind).next_back().map(|policy| policy.serial)
    }

    /// The builtins that a `call` policy must see.
    pub fn watched_builtins(&self) -> impl Iterator<Item = Builtin> {
        let all = self.policies(PolicyKind::Call).next().into_iter().flat_map(|_| Builtin::all());
        all.filter(|builtin| self.policies_for(PolicyKind::Call, builtin.name()).next().is_some())
    }

    /// What the policies and hooks must see.
    pub fn subscriptions(&self) -> Subscriptions {
        let has_policy = |kind| self.policies(kind).next().is_some();
        Subscriptions {
            calls: has_policy(PolicyKind::Call) || self.has_hook(HookKind::Call),
            events: has_policy(PolicyKind::Event),
            faults: has_policy(PolicyKind::Fault) || self.has_hook(HookKind::Fault),
            transitions: self.has_hook(HookKind::Reset) || self.has_hook(HookKind::State),
            handlers: self.has_hook(HookKind::Event),
            loads: self.has_hook(HookKind::Load),
        }
    }

    pub fn open_mailbox(&mut self, exchange: &Exchange, cx: Context) -> Arc<Mailbox> {
        let open = || exchange.open_mailbox(cx.state.name(), cx.state.downgrade());
        self.mailbox.get_or_insert_with(open).clone()
    }
}

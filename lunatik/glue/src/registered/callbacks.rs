//! The receiver of messages, and the callbacks of operations that are under way.

use std::sync::Arc;

use lunatik_state::{Context, Operation};
use rustc_hash::FxHashMap;

use super::owner::{Callback, Owner};
use crate::exchange::{Exchange, Mailbox};

#[derive(Clone, Default)]
pub(crate) struct CallbackTable {
    pub receiver: Option<Callback>,
    /// It outlasts a reload of the receiver's file, so that no message is lost.
    pub mailbox: Option<Arc<Mailbox>>,
    pub operations: FxHashMap<u64, Callback>,
}

impl CallbackTable {
    pub fn forget(&mut self, owner: Owner) {
        self.receiver.take_if(|receiver| receiver.owner == owner);
        self.operations.retain(|_, callback| callback.owner != owner);
    }

    pub fn receiver_owner(&self) -> Option<Owner> {
        self.receiver.as_ref().map(|receiver| receiver.owner)
    }

    pub fn mailbox(&self) -> Option<Arc<Mailbox>> {
        self.mailbox.clone()
    }

    pub fn open_mailbox(&mut self, exchange: &Exchange, cx: Context) -> Arc<Mailbox> {
        let open = || exchange.open_mailbox(cx.state.name(), cx.state.downgrade());
        self.mailbox.get_or_insert_with(open).clone()
    }

    pub fn close_unread_mailbox(&mut self) {
        self.mailbox.take_if(|_| self.receiver.is_none());
    }
}

/// An operation outside the state, whose reports go to the callback of that serial.
pub(crate) struct Reporter {
    pub operation: Operation,
    pub serial: u64,
}

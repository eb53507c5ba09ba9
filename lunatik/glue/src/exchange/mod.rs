//! What the states of one host have between them: messages, and a small shared table.
//!
//! Both hold plain copies behind locks of their own, so no state ever waits for another.

pub(crate) mod data;
mod table;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};

use lunatik_state::WeakState;
use parking_lot::Mutex;

pub(crate) use self::data::{Data, MAX_DEPTH};
pub use self::data::{Message, read_message, write_message};
pub(crate) use self::table::SharedTable;

pub const MAILBOX_MESSAGES: usize = 4096;
pub const MAILBOX_BYTES: usize = 16 << 20;
pub const NO_RECEIVER: &str = "no receiver";
pub const MAILBOX_FULL: &str = "mailbox full";

/// The messages that wait for one state. Senders find it for as long as that state keeps it.
pub struct Mailbox {
    state: WeakState,
    /// One lock for all, so that no message that was taken before a state froze is missed by its checkpoint.
    pub(crate) queue: Mutex<Queue>,
}

#[derive(Default)]
pub(crate) struct Queue {
    pub messages: VecDeque<Message>,
    bytes: usize,
    pub has_unsaved: bool,
}

impl Mailbox {
    pub fn take(&self) -> Option<Message> {
        let Queue { messages, bytes, .. } = &mut *self.queue.lock();
        messages.pop_front().inspect(|message| *bytes -= message.bytes)
    }

    /// `is_open` is asked under the lock, so a state that has been frozen and saved takes nothing more.
    pub fn push(&self, message: Message, is_open: impl FnOnce() -> bool) -> Result<(), &'static str> {
        let Queue { messages, bytes, has_unsaved } = &mut *self.queue.lock();
        if !is_open() {
            return Err(NO_RECEIVER);
        } else if messages.len() == MAILBOX_MESSAGES || *bytes + message.bytes > MAILBOX_BYTES {
            return Err(MAILBOX_FULL);
        }
        *bytes += message.bytes;
        messages.push_back(message);
        *has_unsaved = true;
        Ok(())
    }

    pub(crate) fn len(&self) -> usize {
        self.queue.lock().messages.len()
    }
}

#[derive(Default)]
pub struct Exchange {
    mailboxes: Mutex<HashMap<String, Weak<Mailbox>>>,
    pub table: SharedTable,
}

impl Exchange {
    pub fn open_mailbox(&self, name: &str, state: WeakState) -> Arc<Mailbox> {
        let mailbox = Arc::new(Mailbox { state, queue: Mutex::default() });
        let mut all = self.mailboxes.lock();
        // Only before the map would grow, so that the sweep is amortised.
        if all.len() == all.capacity() {
            all.retain(|_, other| other.strong_count() > 0);
        }
        all.insert(name.into(), Arc::downgrade(&mailbox));
        mailbox
    }

    /// Queues a message and wakes its state, or says why not.
    pub fn send(&self, to: &str, message: Message) -> Result<(), &'static str> {
        let mailbox = self.mailboxes.lock().get(to).and_then(Weak::upgrade).ok_or(NO_RECEIVER)?;
        let state = mailbox.state.upgrade().ok_or(NO_RECEIVER)?;
        mailbox.push(message, || state.is_open())?;
        state.announce_mail();
        Ok(())
    }
}

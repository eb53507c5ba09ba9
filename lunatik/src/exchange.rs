//! What the states of one host have between them: messages, and a small shared table.
//!
//! Both hold plain copies behind locks of their own, so no state ever waits for another.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use lunatik_lso::Value;
use parking_lot::Mutex;

use crate::State;
use crate::state::WeakState;

pub(crate) const MAILBOX_MESSAGES: usize = 4096;
pub(crate) const MAILBOX_BYTES: usize = 16 << 20;
/// How deep the tables of a [`Data`] may nest.
pub(crate) const DEEPEST: usize = 32;
pub(crate) const NO_RECEIVER: &str = "no receiver";
pub(crate) const MAILBOX_FULL: &str = "mailbox full";
const TABLE_BYTES: usize = 4 << 20;
/// What an entry of the shared table counts, beside its key and value.
const ENTRY_BYTES: usize = 64;

/// A Lua value that belongs to no state.
#[derive(Clone, Debug)]
pub(crate) enum Data {
    Nil,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Bytes(Arc<[u8]>),
    /// A key, a vector or a rotation.
    Lsl(Value),
    Table(Arc<[(Data, Data)]>),
}

#[derive(Clone)]
pub(crate) struct Message {
    pub sender: Arc<str>,
    pub values: Vec<Data>,
    pub bytes: usize,
}

/// The messages that wait for one state. Senders find it for as long as that state keeps it.
pub(crate) struct Mailbox {
    state: WeakState,
    waiting: Mutex<(VecDeque<Message>, usize)>,
    has_unsaved: AtomicBool,
}

impl Mailbox {
    pub fn take(&self) -> Option<Message> {
        let (messages, bytes) = &mut *self.waiting.lock();
        messages.pop_front().inspect(|message| *bytes -= message.bytes)
    }

    pub fn copies(&self) -> Vec<Message> {
        self.waiting.lock().0.iter().cloned().collect()
    }

    /// `is_open` is asked under the lock, so a state that has been frozen and saved takes nothing more.
    pub fn push(&self, message: Message, is_open: impl FnOnce() -> bool) -> Result<(), &'static str> {
        let (messages, bytes) = &mut *self.waiting.lock();
        if !is_open() {
            return Err(NO_RECEIVER);
        } else if messages.len() == MAILBOX_MESSAGES || *bytes + message.bytes > MAILBOX_BYTES {
            return Err(MAILBOX_FULL);
        }
        *bytes += message.bytes;
        messages.push_back(message);
        self.has_unsaved.store(true, Relaxed);
        Ok(())
    }

    /// Asked under the lock, so that no message that was taken before a state froze is missed.
    pub fn has_unsaved(&self) -> bool {
        let _waiting = self.waiting.lock();
        self.has_unsaved.load(Relaxed)
    }

    pub fn mark_saved(&self) {
        self.has_unsaved.store(false, Relaxed);
    }

    pub fn len(&self) -> usize {
        self.waiting.lock().0.len()
    }
}

impl State {
    /// Queues a message from this state for another, or says why not.
    pub(crate) fn send(&self, to: &str, message: Message) -> Result<(), &'static str> {
        #[cfg(feature = "cluster")]
        if let Some(cluster) = self.host().cluster() {
            return cluster.send(self, to, message);
        }
        self.host().exchange.send(to, message)
    }
}

#[derive(Default)]
struct SharedTable {
    /// Each value with what its entry counts.
    entries: BTreeMap<Vec<u8>, (Data, usize)>,
    bytes: usize,
}

impl SharedTable {
    fn set(&mut self, key: &[u8], value: Data, value_bytes: usize) -> Result<(), String> {
        let others = self.bytes - self.entries.get(key).map_or(0, |entry| entry.1);
        let own = if matches!(value, Data::Nil) { 0 } else { ENTRY_BYTES + key.len() + value_bytes };
        if others + own > TABLE_BYTES {
            return Err(format!("the shared table is full; it holds {} MiB", TABLE_BYTES >> 20));
        }
        self.bytes = others + own;
        match value {
            Data::Nil => self.entries.remove(key),
            value => self.entries.insert(key.into(), (value, own)),
        };
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Exchange {
    mailboxes: Mutex<HashMap<String, Weak<Mailbox>>>,
    table: Mutex<SharedTable>,
}

impl Exchange {
    pub fn open_mailbox(&self, name: &str, state: WeakState) -> Arc<Mailbox> {
        let (mailbox, mut all) = (
            Arc::new(Mailbox { state, waiting: Mutex::default(), has_unsaved: false.into() }),
            self.mailboxes.lock(),
        );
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

    pub fn get(&self, key: &[u8]) -> Data {
        self.table.lock().entries.get(key).map_or(Data::Nil, |entry| entry.0.clone())
    }

    pub fn set(&self, key: &[u8], value: Data, bytes: usize) -> Result<(), String> {
        self.table.lock().set(key, value, bytes)
    }

    /// Adds to an integer in one step; a missing one is zero.
    pub fn add(&self, key: &[u8], amount: i64) -> Result<i64, String> {
        let mut table = self.table.lock();
        let sum = match table.entries.get(key).map(|entry| &entry.0) {
            None => amount,
            Some(Data::Integer(old)) => old.wrapping_add(amount),
            Some(_) => return Err("that entry of the shared table is not an integer".into()),
        };
        table.set(key, Data::Integer(sum), size_of::<Data>()).map(|()| sum)
    }

    pub fn entries(&self) -> Data {
        let table = self.table.lock();
        Data::Table(
            table.entries.iter().map(|(key, entry)| (Data::Bytes(key[..].into()), entry.0.clone())).collect(),
        )
    }
}

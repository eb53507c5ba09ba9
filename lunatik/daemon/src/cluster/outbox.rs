//! Glue's messages to states that are not running here. A sender never waits: *courier* threads deliver them.
//!
//! Each message is delivered at most once, and those for one state in order. A receiver that is moving or
//! whose mailbox is full is waited for, and meanwhile its queue here fills as that mailbox would.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use lunatik_base::{Error, Result, names, threads};
use lunatik_glue::exchange::{
    MAILBOX_BYTES, MAILBOX_FULL, MAILBOX_MESSAGES, Message, NO_RECEIVER, read_message, write_message,
};
use lunatik_state::State;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::roster::{NodeId, uptime_ms};
use super::{Cluster, routing};

/// The limit for all receivers together. Each message counts its size plus the overhead.
const OUTBOX_BYTES: usize = 64 << 20;
const OVERHEAD_BYTES: usize = 256;
/// One request takes messages until it has this much.
const BATCH_BYTES: usize = 256 << 10;
/// A courier may have to wait for a node's lease to run out, so there are many.
const MAX_COURIERS: usize = 64;
const COURIER_IDLE_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Outbox {
    queued: Mutex<Queues>,
    work_arrived: Condvar,
    work_done: Condvar,
}

#[derive(Default)]
struct Queues {
    /// By receiver. A message stays in its queue until it is delivered or dropped.
    queues: HashMap<Arc<str>, Queue>,
    /// The receivers whose queues wait for a courier.
    ready: VecDeque<Arc<str>>,
    /// How many messages each sender has waiting.
    senders: HashMap<Arc<str>, usize>,
    bytes: usize,
    couriers: usize,
    idle_couriers: usize,
    /// Changes when the outbox is cleared, so that a courier does not take a new queue for its own.
    generation: u64,
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<Message>,
    bytes: usize,
}

impl Queues {
    fn push(&mut self, to: &str, message: Message) -> Result<(), &'static str> {
        let is_full =
            |it: &Queue| it.messages.len() == MAILBOX_MESSAGES || it.bytes + message.bytes > MAILBOX_BYTES;
        if self.bytes + message.bytes > OUTBOX_BYTES || self.queues.get(to).is_some_and(is_full) {
            return Err(MAILBOX_FULL);
        }
        let queue = self.queues.entry(to.into()).or_insert_with_key(|to| {
            self.ready.push_back(to.clone());
            Queue::default()
        });
        *self.senders.entry(message.sender.clone()).or_default() += 1;
        self.bytes += message.bytes + OVERHEAD_BYTES;
        queue.bytes += message.bytes;
        queue.messages.push_back(message);
        Ok(())
    }

    fn batch(&self, to: &str) -> Vec<Message> {
        let mut bytes = 0;
        let fits = |message: &&Message| {
            let is_full = bytes >= BATCH_BYTES;
            bytes += message.bytes + OVERHEAD_BYTES;
            !is_full
        };
        self.queues[to].messages.iter().take_while(fits).cloned().collect()
    }

    /// Drops that many messages from the front of a queue, which any courier may then take.
    fn finish(&mut self, to: Arc<str>, count: usize) {
        let Some(queue) = self.queues.get_mut(&to) else { return };
        for message in queue.messages.drain(..count) {
            queue.bytes -= message.bytes;
            self.bytes -= message.bytes + OVERHEAD_BYTES;
            let waiting = self.senders.entry(message.sender.clone()).or_insert(1);
            *waiting -= 1;
            if *waiting == 0 {
                self.senders.remove(&message.sender);
            }
        }
        match queue.messages.is_empty() {
            true => drop(self.queues.remove(&to)),
            false => self.ready.push_back(to),
        }
    }
}

impl Outbox {
    /// Waits until one sender's messages have gone, or all.
    pub fn await_sent(&self, sender: Option<&str>, deadline: Instant) {
        let has_some = |queued: &mut Queues| {
            sender.map_or(!queued.senders.is_empty(), |it| queued.senders.contains_key(it))
        };
        self.work_done.wait_while_until(&mut self.queued.lock(), has_some, deadline);
    }

    pub fn clear(&self) {
        let mut queued = self.queued.lock();
        let Queues { couriers, idle_couriers, generation, .. } = *queued;
        *queued = Queues { couriers, idle_couriers, generation: generation + 1, ..Queues::default() };
        self.work_done.notify_all();
    }
}

impl Cluster {
    /// Queues a message for a state on any node, or says why not.
    pub fn enqueue(self: &Arc<Self>, sender: &State, to: &str, message: Message) -> Result<(), &'static str> {
        let mut queued = self.outbox.queued.lock();
        // A sender whose term has ended may be running elsewhere by now.
        if sender.is_closed() || names::check_state(to).is_err() {
            return Err(NO_RECEIVER);
        }
        let is_running_here = || self.registry.get(to).is_ok_and(|state| state.is_open());
        if !queued.queues.contains_key(to) && is_running_here() {
            match self.registry.glue.exchange.send(to, message.clone()) {
                Err(NO_RECEIVER) if !is_running_here() => {}
                sent => return sent,
            }
        }
        queued.push(to, message)?;
        if queued.ready.len() > queued.idle_couriers && queued.couriers < MAX_COURIERS {
            let cluster = self.clone();
            queued.couriers +=
                usize::from(threads::spawn("lunatik-courier", move || cluster.run_courier()).is_ok());
        }
        self.outbox.work_arrived.notify_one();
        Ok(())
    }

    fn run_courier(&self) {
        let mut queued = self.outbox.queued.lock();
        loop {
            queued.idle_couriers += 1;
            let has_no_work = |queued: &mut Queues| queued.ready.is_empty();
            self.outbox.work_arrived.wait_while_for(&mut queued, has_no_work, COURIER_IDLE_TIMEOUT);
            queued.idle_couriers -= 1;
            let Some(to) = queued.ready.pop_front() else { break };
            let (batch, generation, term) = (queued.batch(&to), queued.generation, self.roster.me());
            let done = MutexGuard::unlocked(&mut queued, || self.deliver_batch(&term, &to, &batch));
            if queued.generation == generation {
                queued.finish(to, done);
                self.outbox.work_done.notify_all();
            }
        }
        queued.couriers -= 1;
    }

    /// Returns how many have been delivered or dropped.
    fn deliver_batch(&self, term: &NodeId, to: &str, batch: &[Message]) -> usize {
        let mut bytes = Vec::new();
        batch.iter().for_each(|message| write_message(&mut bytes, message));
        match routing::deliver(self, term, to, &bytes) {
            Ok(taken) if taken > 0 => return taken.min(batch.len()),
            // They have not left, and NATS or the receiver may yet be back.
            Ok(_) | Err(Error::Cluster(_)) => std::thread::sleep(RETRY_PAUSE),
            Err(error) => {
                for of_one in batch.chunk_by(|a, b| a.sender == b.sender) {
                    let text = format!("messages to {to} were dropped ({}): {error}", of_one.len());
                    self.registry.get(&of_one[0].sender).into_iter().for_each(|state| state.log_fault(&text));
                }
                return batch.len();
            }
        }
        0
    }

    /// Puts messages in the mailbox of a state that is here, and says how many fitted.
    pub fn take_delivery(&self, state: &str, mut messages: &[u8]) -> Result<usize> {
        let (mut taken, lease_end) = (0, self.roster.lease.end_ms.load(SeqCst));
        while !messages.is_empty() {
            match self.registry.glue.exchange.send(state, read_message(&mut messages)?) {
                Ok(()) => taken += 1,
                Err(NO_RECEIVER) if taken == 0 && uptime_ms() < lease_end => {
                    return Err(Error::Refused(format!("state {state:?} has no receiver")));
                }
                Err(_) => break,
            }
        }
        Ok(taken)
    }
}

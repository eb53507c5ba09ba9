//! What the states of one registry share beyond their engine: the store, the ledger of moves and the cluster.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use lunatik_base::{Error, Result, Ticket};
use lunatik_cache::Cache;
use lunatik_glue::Environment;
use lunatik_glue::exchange::Message;
use lunatik_state::{Engine, State, Workers};
use lunatik_store::{Changes, Sources, Store, keys, set};
use lunatik_wire::request::AnyRequest;
use parking_lot::RwLock;

use crate::caller::Caller;
use crate::ledger::{Ledger, Stage};
use crate::registered::RegisteredState;

/// What a registry is started with.
pub struct Foundation {
    pub workers: Workers,
    pub glue: Arc<Environment>,
    pub cache: Option<Arc<Cache>>,
    pub checkpoint_interval: Duration,
}

impl Foundation {
    /// What a store asks of this host.
    pub(crate) fn sources(&self) -> Sources {
        let glue = self.glue.clone();
        Sources {
            clock: self.workers.0.clock.clone(),
            shared_table: Box::new(move || glue.exchange.table.take_record()),
        }
    }
}

pub(crate) struct Host {
    pub engine: Arc<Engine>,
    pub glue: Arc<Environment>,
    pub cache: Option<Arc<Cache>>,
    pub checkpoint_interval: Duration,
    pub store: Option<Arc<Store>>,
    pub ledger: Arc<Ledger>,
    pub cluster: RwLock<Option<Arc<dyn Node>>>,
    pub lease: OnceLock<Arc<dyn lunatik_state::Lease>>,
}

/// All that the rest of the daemon knows of the cluster that it has joined.
pub(crate) trait Node: Send + Sync {
    fn name(&self) -> String;
    /// Performs a request on the node that holds its state.
    fn perform(
        self: Arc<Self>,
        caller: &Caller,
        request: &AnyRequest,
        preferred_node: Option<&str>,
    ) -> Result<()>;
    /// Fails if no node has that name.
    fn check_member(&self, node: &str) -> Result<()>;
    /// Registers another process's state here, and takes its name in the whole cluster.
    fn add_registered(&self, registered: RegisteredState) -> Result<Arc<RegisteredState>>;
    /// Frees the name of a registered state that has gone.
    fn release_registered(&self, name: &str);
    /// Queues a message for a state on any node, or says why not.
    fn send(self: Arc<Self>, sender: &State, to: &str, message: Message) -> Result<(), &'static str>;
    /// Hands over all that other nodes will take. The rest is left to the last checkpoint.
    fn prepare_to_leave(&self);
    /// Ends the term, so that nobody has to wait for its lease. The caller has closed the states.
    fn leave(&self);
}

impl Host {
    pub fn cluster(&self) -> Option<Arc<dyn Node>> {
        self.cluster.read().clone()
    }

    pub fn issue_ticket(&self) -> Ticket {
        let number = self.ledger.issue(Instant::now());
        Ticket { number, store: self.store.as_ref().map(|store| store.identity) }
    }

    /// Takes a ticket back. `arrive` must store the receipt that it is given along with what arrives.
    pub fn redeem_ticket<T>(&self, ticket: Ticket, arrive: impl FnOnce(&Changes) -> Result<T>) -> Result<T> {
        /// Settles the ticket however `arrive` ends.
        struct Arriving<'a>(&'a Ledger, u128, bool);
        impl Drop for Arriving<'_> {
            fn drop(&mut self) {
                let Self(ledger, number, has_arrived) = *self;
                match has_arrived {
                    true => ledger.tickets.lock().insert(number, Stage::Arrived),
                    false => ledger.tickets.lock().remove(&number),
                };
                ledger.settled.notify_all();
            }
        }
        self.ledger.begin_arrival(ticket.number, Instant::now())?;
        let mut arriving = Arriving(&self.ledger, ticket.number, false);
        arrive(&vec![set(keys::of_receipt(ticket.number), Vec::new())]).inspect(|_| arriving.2 = true)
    }

    /// Whether anything arrived with a ticket. If nothing has, nothing will.
    pub fn resolve_ticket(&self, ticket: Ticket) -> Result<bool> {
        if ticket.store.is_some() && ticket.store != self.store.as_ref().map(|store| store.identity) {
            return Err(Error::Argument("the daemon there now has another data folder".into()));
        }
        let mut tickets = self.ledger.tickets.lock();
        self.ledger.settled.wait_while(&mut tickets, |all| all.get(&ticket.number) == Some(&Stage::Arriving));
        if tickets.get(&ticket.number) == Some(&Stage::Arrived) {
            return Ok(true);
        }
        tickets.remove(&ticket.number);
        drop(tickets);
        // After a write that failed, only a store that can be read again knows.
        let Some(store) = &self.store else { return Ok(false) };
        Ok(!store.read(&keys::of_receipt(ticket.number))?.is_empty())
    }

    pub fn forget_ticket(&self, ticket: Ticket) -> Result<()> {
        let changes = vec![(keys::of_receipt(ticket.number), None)];
        self.store.as_ref().map_or(Ok(()), |store| store.commit_apart(changes))?;
        self.ledger.tickets.lock().remove(&ticket.number);
        Ok(())
    }
}

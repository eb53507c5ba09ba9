//! What a host remembers of moves: the tickets that it has issued, and where what has left it went.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::Ticket;
use crate::host::{Host, unique_number};
use crate::snapshot::{decoded, encoded};
use crate::store::{Changes, Store, keys, set};
use crate::{Error, Result};

/// A ticket that is not used within this time lapses.
const TICKET_LIFE: Duration = Duration::from_secs(3600);
/// The oldest forwarding addresses make way beyond this many.
const MOST_FORWARDS: usize = 100_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Issued(Instant),
    Arriving,
    Arrived,
}

#[derive(Default)]
struct Forwards {
    /// Each place with its number in `by_age`.
    places: BTreeMap<String, (u64, String)>,
    by_age: BTreeMap<u64, String>,
}

impl Forwards {
    fn insert(&mut self, name: &str, number: u64, place: String) {
        self.remove(name);
        self.places.insert(name.into(), (number, place));
        self.by_age.insert(number, name.into());
    }

    fn remove(&mut self, name: &str) -> bool {
        self.places.remove(name).inspect(|(number, _)| _ = self.by_age.remove(number)).is_some()
    }
}

#[derive(Default)]
pub(crate) struct Ledger {
    tickets: Mutex<HashMap<u128, Stage>>,
    settled: Condvar,
    forwards: Mutex<Forwards>,
}

impl Ledger {
    pub fn recover(&self, store: &Store) -> Result<()> {
        // A receipt says all that it has to by its key.
        let numbers = store.read(keys::RECEIPTS)?.into_iter().filter_map(|it| keys::ticket_in(&it.key));
        self.tickets.lock().extend(numbers.map(|number| (number, Stage::Arrived)));
        for record in store.read(keys::FORWARDS)? {
            let name = String::from_utf8_lossy(&record.key[keys::FORWARDS.len()..]);
            if let Some(Ok((number, place))) = record.value.as_deref().map(decoded::<(u64, &str)>) {
                self.forwards.lock().insert(&name, number, place.into());
            }
        }
        Ok(())
    }

    /// Notes where `STATE` or `STATE/NAME` has gone, and gives the changes that store it.
    pub fn forward(&self, name: &str, place: String) -> Changes {
        let mut forwards = self.forwards.lock();
        let number = forwards.by_age.last_key_value().map_or(0, |(last, _)| last + 1);
        let mut changes = vec![set(keys::of_forward(name), encoded(&(number, &place)))];
        forwards.insert(name, number, place);
        if forwards.places.len() > MOST_FORWARDS
            && let Some((_, oldest)) = forwards.by_age.pop_first()
        {
            forwards.places.remove(&oldest);
            changes.push((keys::of_forward(&oldest), None));
        }
        changes
    }

    /// Drops the address of a name that has been used here since, with those of a state's scripts, and gives
    /// the changes that store that.
    pub fn stop_forwarding(&self, name: &str) -> Changes {
        let (mut forwards, prefix) = (self.forwards.lock(), format!("{name}/"));
        let scripts = forwards.places.range(prefix.clone()..).map(|(script, _)| script.clone());
        let names: Vec<_> = scripts.take_while(|it| it.starts_with(&prefix)).chain([name.into()]).collect();
        names.iter().filter(|name| forwards.remove(name)).map(|name| (keys::of_forward(name), None)).collect()
    }

    /// The refusal for a name that has moved away.
    pub fn moved(&self, name: &str) -> Option<Error> {
        let reason = format!("has moved to {}", self.forwards.lock().places.get(name)?.1);
        Some(Error::Away { name: name.into(), reason })
    }
}

impl Host {
    pub fn issue_ticket(&self) -> Ticket {
        let (mut tickets, number) = (self.ledger.tickets.lock(), unique_number());
        // Only before the map would grow, so that the sweep is amortised.
        if tickets.len() == tickets.capacity() {
            tickets.retain(|_, stage| !matches!(stage, Stage::Issued(time) if time.elapsed() > TICKET_LIFE));
        }
        tickets.insert(number, Stage::Issued(Instant::now()));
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
        match self.ledger.tickets.lock().get_mut(&ticket.number) {
            Some(stage @ Stage::Issued(_)) => *stage = Stage::Arriving,
            _ => return Err(Error::Argument("the move has been called off".into())),
        }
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
        self.store.as_ref().map_or(Ok(()), |store| store.commit_apart(&self.clock, changes))?;
        self.ledger.tickets.lock().remove(&ticket.number);
        Ok(())
    }
}

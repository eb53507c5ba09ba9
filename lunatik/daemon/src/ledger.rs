//! What a host remembers of moves: the tickets that it has issued, and the forwarding addresses of
//! the states and scripts that have left.

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

use lunatik_base::{Error, Result, Ticket, decoded, encoded, unique_number};
use lunatik_store::{Changes, Store, keys, set};
use parking_lot::{Condvar, Mutex};

/// A ticket that is not used within this time lapses.
const TICKET_LIFETIME: Duration = Duration::from_secs(3600);
/// Beyond this many forwarding addresses, the oldest is dropped.
const MAX_FORWARDS: usize = 100_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// With the time at which it lapses.
    Issued(Instant),
    Arriving,
    Arrived,
}

impl Stage {
    fn has_expired(self, now: Instant) -> bool {
        matches!(self, Self::Issued(end) if now > end)
    }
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
        // A receipt has no value: its key holds the ticket's number.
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

    pub fn issue(&self, now: Instant) -> u128 {
        let (mut tickets, number) = (self.tickets.lock(), unique_number());
        // Only before the map would grow, so that the sweep is amortised.
        if tickets.len() == tickets.capacity() {
            tickets.retain(|_, stage| !stage.has_expired(now));
        }
        tickets.insert(number, Stage::Issued(now + TICKET_LIFETIME));
        number
    }

    fn begin_arrival(&self, number: u128, now: Instant) -> Result<()> {
        match self.tickets.lock().get_mut(&number) {
            Some(stage) if stage.has_expired(now) => {
                let minutes = TICKET_LIFETIME.as_secs() / 60;
                return Err(Error::Argument(format!("the move began more than {minutes} minutes ago")));
            }
            Some(stage @ Stage::Issued(_)) => *stage = Stage::Arriving,
            _ => return Err(Error::Argument("the move has been called off".into())),
        }
        Ok(())
    }

    /// Uses up a ticket. `arrive` must store the receipt that it is given along with what arrives.
    pub fn redeem<T>(&self, ticket: Ticket, arrive: impl FnOnce(&Changes) -> Result<T>) -> Result<T> {
        self.begin_arrival(ticket.number, Instant::now())?;
        let receipt = vec![set(keys::of_receipt(ticket.number), Vec::new())];
        // Even a panic must settle the ticket, as `resolve` waits for that.
        let outcome = catch_unwind(AssertUnwindSafe(|| arrive(&receipt)));
        match outcome {
            Ok(Ok(_)) => self.tickets.lock().insert(ticket.number, Stage::Arrived),
            _ => self.tickets.lock().remove(&ticket.number),
        };
        self.settled.notify_all();
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Whether anything arrived with a ticket. An unused ticket is cancelled, so a no stays true.
    pub fn resolve(&self, ticket: Ticket, store: Option<&Store>) -> Result<bool> {
        if ticket.store.is_some() && ticket.store != store.map(|store| store.identity) {
            return Err(Error::Argument("the daemon there now has another data folder".into()));
        }
        let mut tickets = self.tickets.lock();
        self.settled.wait_while(&mut tickets, |all| all.get(&ticket.number) == Some(&Stage::Arriving));
        if tickets.get(&ticket.number) == Some(&Stage::Arrived) {
            return Ok(true);
        }
        tickets.remove(&ticket.number);
        drop(tickets);
        // A write that was reported as failed may have stored the receipt all the same.
        let Some(store) = store else { return Ok(false) };
        Ok(!store.read(&keys::of_receipt(ticket.number))?.is_empty())
    }

    pub fn forget(&self, ticket: Ticket, store: Option<&Store>) -> Result<()> {
        store.map_or(Ok(()), |store| store.commit_global(vec![(keys::of_receipt(ticket.number), None)]))?;
        self.tickets.lock().remove(&ticket.number);
        Ok(())
    }

    /// Notes where `STATE` or `STATE/NAME` has gone, and gives the changes that store it.
    pub fn forward(&self, name: &str, place: String) -> Changes {
        let mut forwards = self.forwards.lock();
        let number = forwards.by_age.last_key_value().map_or(0, |(last, _)| last + 1);
        let mut changes = vec![set(keys::of_forward(name), encoded(&(number, &place)))];
        forwards.insert(name, number, place);
        if forwards.places.len() > MAX_FORWARDS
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unused_ticket_lapses_after_an_hour_and_then_takes_no_room() {
        let (ledger, start) = (Ledger::default(), Instant::now());
        let after = |seconds| start + Duration::from_secs(seconds);
        let (used, unused) = (ledger.issue(start), ledger.issue(start));
        ledger.begin_arrival(used, after(3600)).unwrap();
        assert!(ledger.begin_arrival(unused, after(3601)).unwrap_err().to_string().contains("60 minutes"));

        (0..10).for_each(|_| _ = ledger.issue(after(3601)));
        assert_eq!([used, unused].map(|it| ledger.tickets.lock().contains_key(&it)), [true, false]);
    }

    #[test]
    fn the_oldest_address_makes_way_past_100_000_in_the_store_too() {
        let ledger = Ledger::default();
        let leave = |number: u32| ledger.forward(&format!("s/{number}"), "there".into());
        let are_known = || ["s/0", "s/1", "s/2"].map(|name| ledger.moved(name).is_some());
        assert!((0..100_000).chain([0]).all(|number| leave(number).len() == 1));
        assert_eq!(are_known(), [true; 3]);
        assert_eq!(leave(100_000)[1..], [(keys::of_forward("s/1"), None)]);
        assert_eq!(are_known(), [true, false, true]);
    }
}

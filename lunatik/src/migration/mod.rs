//! Moves a script or a state to another daemon, so that it runs in exactly one place whoever dies when.
//!
//! 1. The receiver issues a *ticket*, which it keeps only in memory.
//! 2. The sender takes the snapshot, holds the script, and records the departure with that ticket.
//! 3. The receiver takes the ticket back, and stores the script and a *receipt* in one transaction.
//! 4. The sender drops the script, keeping its new address, and tells the receiver to forget the receipt.
//!
//! A sender that does not hear the end of step 3 holds the script and asks until it is answered. Asking
//! cancels the ticket, so an answer of no stays true.

mod address;
mod ledger;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use self::address::Tunnel;
pub use self::address::{Destination, relay};
pub(crate) use self::ledger::Ledger;
use crate::control::Client;
use crate::state::Departure;
use crate::{Error, RestoreOptions, Result, State, host};

const FIRST_RETRY: Duration = Duration::from_millis(50);
const SLOWEST_RETRY: Duration = Duration::from_secs(2);
/// A remote login costs more than a local connection.
const SLOWEST_REMOTE_RETRY: Duration = Duration::from_secs(30);

/// A receiver's leave to send it one snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub number: u128,
    /// The identity of the receiver's store, if it has one. Only that store knows the outcome.
    pub store: Option<u128>,
}

impl State {
    /// Moves the script of that name, or else the whole state, to another daemon.
    ///
    /// If that refuses, or cannot be reached, the script runs on here. [`Error::InDoubt`] means that the
    /// connection broke at the deciding step: the script is held until the receiver can say whether it has
    /// it, which this host goes on asking. The calling thread should not hold the state's lock.
    pub fn migrate(&self, script: Option<&str>, to: &Destination, options: &RestoreOptions) -> Result<()> {
        let earlier = self.departure(script)?.filter(|earlier| earlier.address == to.to_string());
        let mut receiver = to.connect()?;
        if let Some(earlier) = earlier
            && self.resolve(&earlier, &mut receiver)?
        {
            return Ok(());
        }
        let state = options.state.as_deref().unwrap_or(self.name());
        let new_name = match script {
            Some(script) => format!("{state}/{}", options.name.as_deref().unwrap_or(script)),
            None => state.into(),
        };
        let (script, address, ticket) = (script.map(Into::into), to.to_string(), receiver.expect()?);
        let mut departure = Departure { script, was_stopped: false, address, new_name, ticket };
        let snapshot = self.depart(&mut departure)?;

        let name = departure.old_name(self.name());
        let outcome = match receiver.offer(ticket, &snapshot, options) {
            Ok(()) => {
                if let Err(error) = self.hand_over(&departure, &mut receiver) {
                    log::warn!("{name} has moved, but this daemon has yet to record that: {error}");
                    resolve_in_background(self, departure);
                }
                return Ok(());
            }
            Err(reason @ (Error::Refused(_) | Error::Compile { .. })) => match self
                .resolve(&departure, &mut receiver)
            {
                Ok(false) => {
                    return Err(Error::Refused(format!("{to} refused {name}, which stays here: {reason}")));
                }
                resolved => resolved.map(drop),
            },
            Err(broken) => Err(broken),
        };
        outcome.map_err(|error| {
            resolve_in_background(self, departure);
            Error::InDoubt { name, address: to.to_string(), reason: error.to_string() }
        })
    }

    /// Asks the receiver what became of a departure, and acts on that. Returns whether it had arrived.
    fn resolve(&self, departure: &Departure, receiver: &mut Client) -> Result<bool> {
        let has_arrived = receiver.resolve(departure.ticket)?;
        match has_arrived {
            true => self.hand_over(departure, receiver)?,
            false => self.conclude(departure, false)?,
        }
        Ok(has_arrived)
    }

    fn hand_over(&self, departure: &Departure, receiver: &mut Client) -> Result<()> {
        // A receipt that stays behind does no harm.
        self.conclude(departure, true).map(|()| _ = receiver.forget(departure.ticket))
    }
}

/// Asks after a departure until it is settled, by this thread or another.
pub(crate) fn resolve_in_background(state: &State, departure: Departure) {
    let (state, name) = (state.downgrade(), departure.old_name(state.name()));
    let work = move || {
        let (mut pause, mut last_reason) = (FIRST_RETRY, String::new());
        while let Some(state) = state.upgrade() {
            let current = state.departure(departure.script.as_deref()).ok().flatten();
            let Ok(to) = departure.address.parse::<Destination>() else { return };
            if current.is_none_or(|current| current.ticket != departure.ticket) {
                return;
            }
            let Err(error) = to.connect().and_then(|mut receiver| state.resolve(&departure, &mut receiver))
            else {
                return;
            };
            if std::mem::replace(&mut last_reason, error.to_string()) != last_reason {
                log::warn!("{name} is held until {to} says whether it has arrived: {last_reason}");
            }
            drop(state);
            std::thread::sleep(pause);
            pause = (2 * pause).min(if to.is_remote() { SLOWEST_REMOTE_RETRY } else { SLOWEST_RETRY });
        }
    };
    if let Err(error) = host::spawn("lunatik-resolve", work) {
        log::warn!("{error}; run `lunatik migrate` again to settle a move");
    }
}

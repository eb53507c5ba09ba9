//! Makes requests wait while their state moves between nodes.
//!
//! Each name has a *gate*, which is like a reader-writer lock: any number of requests pass it, and a move shuts it.

use std::collections::HashMap;
use std::time::Duration;

use lunatik_base::{Error, Result};
use parking_lot::{Condvar, Mutex, MutexGuard};

/// How long anything waits at a gate that is shut.
const MOVE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long whoever shuts a gate waits for the requests inside.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default, PartialEq)]
struct Gate {
    inside: usize,
    is_shut: bool,
}

#[derive(Default)]
pub(super) struct Gates {
    in_use: Mutex<HashMap<String, Gate>>,
    changed: Condvar,
}

/// A guard. Dropping it ends a request that has passed the gate, or opens a gate that was shut.
pub(crate) struct Pass<'a> {
    gates: &'a Gates,
    state: String,
    has_shut: bool,
}

impl Gates {
    fn await_open(&self, state: &str) -> Result<MutexGuard<'_, HashMap<String, Gate>>> {
        let mut in_use = self.in_use.lock();
        let is_shut = |in_use: &mut HashMap<String, Gate>| in_use.get(state).is_some_and(|gate| gate.is_shut);
        match self.changed.wait_while_for(&mut in_use, is_shut, MOVE_TIMEOUT).timed_out() {
            true => Err(Error::Away { name: state.into(), reason: "is still moving between nodes".into() }),
            false => Ok(in_use),
        }
    }

    pub fn pass(&self, state: &str) -> Result<Pass<'_>> {
        self.await_open(state)?.entry(state.into()).or_default().inside += 1;
        Ok(Pass { gates: self, state: state.into(), has_shut: false })
    }

    pub fn shut(&self, state: &str) -> Result<Pass<'_>> {
        self.await_open(state)?.entry(state.into()).or_default().is_shut = true;
        Ok(Pass { gates: self, state: state.into(), has_shut: true })
    }
}

impl Pass<'_> {
    /// Waits for the requests that are inside to end. Returns whether they did.
    pub(super) fn await_empty(&self) -> bool {
        let is_busy = |in_use: &mut HashMap<String, Gate>| in_use[&self.state].inside > 0;
        !self.gates.changed.wait_while_for(&mut self.gates.in_use.lock(), is_busy, DRAIN_TIMEOUT).timed_out()
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        let mut in_use = self.gates.in_use.lock();
        let Some(gate) = in_use.get_mut(&self.state) else { return };
        if gate.is_shut {
            self.gates.changed.notify_all();
        }
        match self.has_shut {
            true => gate.is_shut = false,
            false => gate.inside -= 1,
        }
        if *gate == Gate::default() {
            in_use.remove(&self.state);
        }
    }
}

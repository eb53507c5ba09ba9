//! The grid's timing: a script starts at most one handler in each frame.
//!
//! The waits are kept beside the scripts, so a reset does not end one and no record holds one.

use std::collections::BTreeMap;
use std::time::Duration;

use lunatik_engine::SERVER_TICK;

use crate::script_id::ScriptId;

/// When scripts may start their handlers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Timing {
    /// As soon as there is an event.
    #[default]
    Immediate,
    /// As in Second Life: each script starts one in a frame of 1/45 s, and what a script rezzes starts late.
    Grid,
}

#[derive(Default)]
struct Gate {
    opens_at: Duration,
    /// Whether a handler has been refused since the last one started.
    is_awaited: bool,
}

/// When each script may start its next handler.
#[derive(Default)]
pub struct Frames(BTreeMap<ScriptId, Gate>);

impl Frames {
    /// Lets a script start no handler before `time`.
    pub fn hold_until(&mut self, id: ScriptId, time: Duration) {
        self.0.entry(id).or_default().opens_at = time;
    }

    /// Gives the script's frame to a handler that is about to start, or else says until when that must wait.
    pub(crate) fn claim(&mut self, id: ScriptId, now: Duration) -> Result<(), Duration> {
        let gate = self.0.entry(id).or_default();
        gate.is_awaited = now < gate.opens_at;
        if gate.is_awaited {
            return Err(gate.opens_at);
        }
        gate.opens_at = now + SERVER_TICK;
        Ok(())
    }

    /// How long it is until the first handler that waits may start.
    pub fn due_in(&self, now: Duration) -> Option<Duration> {
        let awaited = self.0.values().filter(|gate| gate.is_awaited && now < gate.opens_at);
        awaited.map(|gate| gate.opens_at - now).min()
    }

    pub(crate) fn forget(&mut self, id: ScriptId) {
        self.0.remove(&id);
    }

    pub(crate) fn into_waiting(self) -> impl Iterator<Item = ScriptId> {
        self.0.into_iter().filter(|(_, gate)| gate.is_awaited).map(|(id, _)| id)
    }
}

//! The effects that the world has on scripts and on the output, until the state is free to take them.

use std::collections::BTreeSet;
use std::ops::Range;

use lunatik_engine::Broadcast;
use lunatik_lso::Event;
use lunatik_state::Urgency;
use lunatik_world_model::ScriptRef;

use crate::signal::Signal;

/// A script pauses once so many events wait, where each [`BYTES_PER_EVENT`] of their texts count as one more.
const MOST_EVENTS: usize = 256;
const BYTES_PER_EVENT: usize = 1024;

pub(crate) enum Effect {
    /// An event, for that part of the outbox's audience.
    Post(Broadcast, Range<usize>),
    Command(ScriptRef, Command),
    Signal(Box<Signal>),
}

/// Something to do to one script. It is dropped if the script has gone meanwhile.
pub enum Command {
    /// Shows a line as the script's own.
    Print(String),
    Warn(String),
    /// Warns of a mistake, with the place where the script is. Repeats are folded.
    Complain(String),
    Start,
    Stop,
    /// A script that stops itself so first ends the slice that it is in.
    StopAfterSlice,
    Reset,
    /// For a script that is still in its prim, and removes itself.
    UnloadAfterSlice,
    /// Removes its waiting events of that kind.
    Withdraw(Event),
    /// Has the `llDetected` builtins forget the running handler's event.
    DropDetail,
}

#[derive(Default)]
pub(crate) struct Outbox {
    pub effects: Vec<Effect>,
    pub audience: Vec<ScriptRef>,
    /// The scripts that have left the world, and are to be unloaded. Their names are as good as free.
    pub doomed: BTreeSet<ScriptRef>,
    events: usize,
    is_urgent: bool,
}

impl Outbox {
    /// The audience is all that has been added to it since `start`.
    #[inline]
    pub fn post(&mut self, start: usize, broadcast: Broadcast) {
        let audience = start..self.audience.len();
        self.events += audience.len() + broadcast.bytes() / BYTES_PER_EVENT;
        self.is_urgent |= self.events >= MOST_EVENTS;
        self.effects.push(Effect::Post(broadcast, audience));
    }

    pub fn push_urgent(&mut self, effect: Effect) {
        self.effects.push(effect);
        self.is_urgent = true;
    }

    pub fn doom(&mut self, script: ScriptRef) {
        self.doomed.insert(script);
        self.is_urgent = true;
    }

    #[inline]
    pub fn urgency(&self) -> Urgency {
        match () {
            () if self.is_urgent => Urgency::Now,
            () if self.effects.is_empty() => Urgency::None,
            () => Urgency::AtNextStop,
        }
    }

    /// Keeps its buffers.
    #[inline]
    pub fn clear(&mut self) {
        self.effects.clear();
        self.audience.clear();
        (self.events, self.is_urgent) = (0, false);
        if !self.doomed.is_empty() {
            self.doomed.clear();
        }
    }
}

//! The parts of a script that few scripts have, kept apart so that an idle script stays small.

use std::sync::Arc;
use std::time::Duration;

use lunatik_ir::slots;
use lunatik_lso::Value;
use lunatik_vm::{Fibre, Program};

use crate::queue::Queue;

/// What a debugged script had when it faulted.
pub(crate) struct PostMortem {
    pub fibre: Fibre,
    pub queue: Queue,
    /// Keeps the frames' code.
    pub _program: Arc<Program>,
}

#[derive(Default)]
pub(crate) struct Extras {
    /// The least time from one handler's end to the next event's start.
    pub event_delay: Option<Duration>,
    pub next_event_at: Duration,
    /// Whether an event, or `state_entry` after a reset, waits for that time.
    pub is_holding_event: bool,
    pub is_profiling: bool,
    /// The most memory used while `llScriptProfiler` was on.
    pub peak_memory: u32,
    /// The list that came with the event being handled. A script has extras while an event with one waits.
    pub detail: Option<Value>,
    pub detail_bytes: usize,
    /// Only a script that has faulted under a probe has one.
    pub post_mortem: Option<Box<PostMortem>>,
}

impl Extras {
    #[inline]
    pub(crate) fn detail(&self) -> &[Value] {
        if let Some(Value::List(items)) = &self.detail { items } else { &[] }
    }

    pub(crate) fn set_detail(&mut self, detail: Option<Value>) {
        (self.detail_bytes, self.detail) = (slots::plain_bytes(detail.as_slice()), detail);
    }

    /// Whether `llMinEventDelay` keeps the next event waiting.
    pub(crate) fn holds_back(&mut self, queue: &Queue, now: impl FnOnce() -> Duration) -> bool {
        self.is_holding_event = self.event_delay.is_some() && !queue.is_empty() && now() < self.next_event_at;
        self.is_holding_event
    }
}

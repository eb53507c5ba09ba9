//! A script's events as its host sees them: posting them, with or without a detail, withdrawing them, and
//! looking at what is about to run.

use std::mem;
use std::time::Duration;

use lunatik_lso::{Event, EventRef, Type, Value};

use super::arguments::{Arguments, coerce, coerce_all};
use super::queue::Queue;
use super::{CallError, Extras, Script, Status, Urgent};
use crate::slots;

/// What became of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Posted {
    /// It waits for its turn.
    Queued,
    /// It is dropped, as the LSL state has no handler for it.
    Unhandled,
    /// It is dropped, as [`QUEUE_CAPACITY`](super::QUEUE_CAPACITY) events are waiting, or too much text.
    QueueFull,
    /// It is dropped, as the script has stopped on a fault.
    Faulted,
    /// The host has dropped it, as it has stopped the script.
    Stopped,
    /// The host has dropped it, by a policy of its own.
    Filtered,
}

/// Why a script is about to run `state_entry` again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    /// It has been reset.
    Reset,
    /// It has left one LSL state for another.
    StateChange,
}

/// What a script would do if it were resumed.
#[derive(Clone, Debug, PartialEq)]
pub enum Upcoming {
    /// It would start the handler of that event, with those arguments.
    Handler(EventRef, Vec<Value>),
    /// It has work that starts no handler.
    Other,
    /// It would run nothing, and return that.
    Nothing(Status),
}

impl Extras {
    #[inline]
    pub(super) fn detail(&self) -> &[Value] {
        if let Some(Value::List(items)) = &self.detail { items } else { &[] }
    }

    pub(super) fn set_detail(&mut self, detail: Option<Value>) {
        (self.detail_bytes, self.detail) = (slots::plain_bytes(detail.as_slice()), detail);
    }

    /// Whether `llMinEventDelay` keeps the next event waiting.
    pub(super) fn holds_back(&mut self, queue: &Queue, now: impl FnOnce() -> Duration) -> bool {
        self.is_holding_event = self.event_delay.is_some() && !queue.is_empty() && now() < self.next_event_at;
        self.is_holding_event
    }
}

impl Script {
    /// Queues an event, which is LSL's or one that the image declares. An integer will do for a float, and
    /// a string for a key.
    #[inline(always)]
    pub fn post(&mut self, event: impl Into<EventRef>, arguments: &[Value]) -> Result<Posted, CallError> {
        let event = event.into();
        let signature = self.program.image().event_signature(event);
        if self.queue.is_empty()
            && self.fault.is_none()
            && self.handler(event).is_some()
            && let Some(words) = Arguments::words(arguments, &signature.parameters)
        {
            self.queue.push_first(event, words);
            return Ok(Posted::Queued);
        }
        self.post_any(event, arguments)
    }

    fn post_any(&mut self, event: EventRef, arguments: &[Value]) -> Result<Posted, CallError> {
        let signature = self.program.image().event_signature(event);
        let arguments = Arguments::check(arguments, &signature.parameters, || signature.name.clone())?;
        Ok(self.enqueue(event, arguments))
    }

    #[inline]
    fn enqueue(&mut self, event: EventRef, arguments: Arguments) -> Posted {
        // A change of LSL state empties the queue, so an event is handled in this one or never.
        if self.fault.is_some() {
            Posted::Faulted
        } else if self.handler(event).is_none() {
            Posted::Unhandled
        } else if self.queue.push(event, arguments, self.memory_limit) {
            Posted::Queued
        } else {
            Posted::QueueFull
        }
    }

    /// As [`post`](Self::post), with a list that waits with the event and is the [`detail`](Self::detail)
    /// of its handler.
    pub fn post_with(
        &mut self,
        event: impl Into<EventRef>,
        arguments: &[Value],
        mut detail: Value,
    ) -> Result<Posted, CallError> {
        let event = event.into();
        let signature = self.program.image().event_signature(event);
        let values = coerce_all(arguments, &signature.parameters, &|| signature.name.clone())?;
        coerce(&mut detail, Type::List).map_err(|why| CallError::Arguments(format!("the detail {why}")))?;
        let posted = self.enqueue(event, Arguments::with_detail(&values, detail));
        if posted == Posted::Queued {
            self.extras.get_or_insert_default();
        }
        Ok(posted)
    }

    /// What was posted with the event whose handler is running.
    pub fn detail(&self) -> &[Value] {
        self.extras.as_deref().map_or(&[], Extras::detail)
    }

    /// Forgets the running handler's detail before that ends.
    pub fn drop_detail(&mut self) {
        self.extras.iter_mut().for_each(|extras| extras.set_detail(None));
    }

    /// Removes the waiting events of one kind, and says how many there were.
    pub fn withdraw(&mut self, event: impl Into<EventRef>) -> usize {
        let event = event.into();
        if self.queue.iter().all(|queued| queued.0 != event) {
            return 0;
        }
        let old = mem::take(&mut self.queue);
        for (kept, arguments) in old.iter().filter(|queued| queued.0 != event) {
            self.queue.insert(*kept, arguments.clone());
        }
        old.len() - self.queue.len()
    }

    /// Tells once, between a reset or a change of LSL state and the `state_entry` that follows, which it was.
    pub fn take_transition(&mut self) -> Option<Transition> {
        if let Urgent::Entry(transition) = &mut self.urgent { transition.take() } else { None }
    }

    /// What it would do if it were resumed at `now`. A tick of its timer that is due is queued.
    pub fn upcoming(&mut self, now: Duration) -> Upcoming {
        self.check_timer(now);
        let own = match self.urgent {
            _ if self.is_busy() => None,
            Urgent::Entry(_) if self.held_until().is_some_and(|end| now < end) => {
                return Upcoming::Nothing(Status::Sleeping);
            }
            Urgent::Entry(_) => Some(Event::STATE_ENTRY),
            Urgent::Exit(_) => Some(Event::STATE_EXIT),
            Urgent::Call(..) => None,
            Urgent::Nothing => {
                if self.extras.as_mut().is_some_and(|extras| extras.holds_back(&self.queue, || now)) {
                    return Upcoming::Nothing(Status::Sleeping);
                }
                let Some((event, arguments)) = self.queue.front() else {
                    return Upcoming::Nothing(Status::Idle);
                };
                let types = &self.program.image().event_signature(*event).parameters;
                return Upcoming::Handler(*event, arguments.values(types).into_vec());
            }
        };
        let handled = own.filter(|&event| self.handler(event).is_some());
        handled.map_or(Upcoming::Other, |event| Upcoming::Handler(event.into(), Vec::new()))
    }
}

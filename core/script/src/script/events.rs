//! How a host gives a script work: events, which wait in its queue, and calls of its functions, which run first.

use std::mem;
use std::time::Duration;

use lunatik_lso::{BodyId, Event, EventRef, Type, Value};

use super::{Script, Urgent};
use crate::activity::Job;
use crate::arguments::{Arguments, CallError, coerce, coerce_all};
use crate::broadcast::Broadcast;
use crate::extras::Extras;
use crate::status::{Posted, Status, Transition, Upcoming};

impl Script {
    /// Queues an event, which is LSL's or one that the image declares. An integer will do for a float, and
    /// a string for a key.
    #[inline(always)]
    pub fn post(&mut self, event: impl Into<EventRef>, arguments: &[Value]) -> Result<Posted, CallError> {
        let event = event.into();
        let signature = self.program.image().event_signature(event);
        if self.queue.is_empty()
            && self.rare.fault().is_none()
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
        if self.rare.fault().is_some() {
            Posted::Faulted
        } else if self.handler(event).is_none() {
            Posted::Unhandled
        } else if self.queue.push(event, arguments, self.memory.limit) {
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

    /// As [`post`](Self::post) or [`post_with`](Self::post_with), with no check and no copy.
    #[inline(always)]
    pub fn post_broadcast(&mut self, broadcast: &Broadcast) -> Posted {
        let event = broadcast.event.into();
        if let Arguments::Packet(packet, bytes) = &broadcast.arguments
            && self.queue.is_empty()
            && self.rare.fault().is_none()
            && self.handler(event).is_some()
        {
            self.queue.push_first(event, Arguments::Packet(packet.clone(), *bytes));
            return Posted::Queued;
        }
        self.post_any_broadcast(broadcast)
    }

    fn post_any_broadcast(&mut self, Broadcast { event, arguments }: &Broadcast) -> Posted {
        let posted = self.enqueue((*event).into(), arguments.clone());
        if posted == Posted::Queued && arguments.detail().is_some() {
            self.extras.get_or_insert_default();
        }
        posted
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
        if self.queue.iter().all(|queued| *queued.0 != event) {
            return 0;
        }
        let old = mem::take(&mut self.queue);
        for (kept, arguments) in old.iter().filter(|queued| *queued.0 != event) {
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
            Urgent::Exit => Some(Event::STATE_EXIT),
            Urgent::Call => None,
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

    /// Queues `changed(bits)` for a script that has arrived, if it handles that. A full queue takes it too, and
    /// one that is half full merges it into a `changed` that waits, so that moves do not crowd out events.
    pub fn announce(&mut self, bits: i32) {
        if self.rare.fault().is_none() && self.handler(Event::CHANGED).is_some() {
            self.queue.announce(bits);
        }
    }

    /// The events that wait, or that did when a debugged script faulted, with their arguments.
    pub fn queued(&self) -> Vec<(EventRef, Vec<Value>)> {
        let (image, queue) =
            (self.program.image(), self.post_mortem().map_or(&self.queue, |post_mortem| &post_mortem.queue));
        queue
            .iter()
            .map(|(event, it)| (*event, it.values(&image.event_signature(*event).parameters).into_vec()))
            .collect()
    }

    pub(super) fn check_timer(&mut self, now: Duration) {
        if self.rare.timer_mut().is_some_and(|timer| timer.tick(now)) && self.handler(Event::TIMER).is_some()
        {
            self.queue.push(Event::TIMER.into(), Arguments::NONE, self.memory.limit);
        }
    }

    /// Makes a call of a function the next thing that runs. It ends in
    /// [`Outcome::Returned`](crate::Outcome::Returned),
    /// [`Outcome::Faulted`](crate::Outcome::Faulted) or
    /// [`Outcome::Interrupted`](crate::Outcome::Interrupted).
    pub fn begin_call(&mut self, function: u32, arguments: &[Value]) -> Result<(), CallError> {
        let (image, body) = (self.program.image(), BodyId(function));
        let missing = || CallError::NoSuchFunction { number: function, count: image.functions().len() };
        let parameters = &image.functions().get(function as usize).ok_or_else(missing)?.parameters;
        self.program
            .module()
            .verified
            .body(body)
            .map_err(|error| CallError::Unverified(error.to_string()))?;
        let arguments = Arguments::check(arguments, parameters, || image.body_name(body))?;
        if self.rare.fault().is_some() {
            return Err(CallError::Faulted);
        }
        if self.activity.is_some() || !matches!(self.urgent, Urgent::Nothing) {
            return Err(CallError::Busy);
        }
        (self.urgent, self.rare.make().call) = (Urgent::Call, Some((body, arguments)));
        Ok(())
    }

    pub(super) fn drop_urgent_call(&mut self) {
        (self.urgent, self.rare.make().call) = (Urgent::Nothing, None);
    }

    /// Drops a call that has not ended. What it did to the globals stays.
    pub fn abandon_call(&mut self) {
        if matches!(self.urgent, Urgent::Call) {
            self.drop_urgent_call();
        } else if self.activity.as_ref().is_some_and(|activity| matches!(activity.job, Job::Call(_))) {
            self.drop_activity();
        }
    }
}

//! A script's queue of events.

use std::collections::VecDeque;
use std::mem;

use lunatik_lso::{Event, EventRef};

use crate::arguments::{Arguments, footprint_of};

/// An event that finds so many waiting is lost.
pub const QUEUE_CAPACITY: usize = 64;
/// So is one with more than numbers, if those that wait hold this much, and as much as the script's memory.
const QUEUE_BYTES: u32 = 512 << 10;

/// One event with no more text than this is part of what any script takes, and is not weighed.
const LIGHT_BYTES: u32 = 128;

type Queued = (EventRef, Arguments);

/// First in, first out, except that `on_rez` goes first.
#[derive(Debug)]
pub(crate) struct Queue {
    /// Most scripts never have more than one waiting, and so allocate nothing.
    first: Option<Arguments>,
    first_event: EventRef,
    #[allow(clippy::box_collection, reason = "it keeps an idle script small")]
    rest: Option<Box<VecDeque<Queued>>>,
    /// What the texts and lists of the events hold.
    bytes: u32,
    len: u8,
    holds_timer: bool,
}

impl Default for Queue {
    #[inline]
    fn default() -> Self {
        Self {
            first: None,
            first_event: Event::TIMER.into(),
            rest: None,
            bytes: 0,
            len: 0,
            holds_timer: false,
        }
    }
}

impl Queue {
    #[inline]
    pub fn len(&self) -> usize {
        self.len.into()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    #[inline]
    pub fn holds_timer(&self) -> bool {
        self.holds_timer
    }

    #[inline(always)]
    pub fn is_heavy(&self) -> bool {
        self.len > 1 || self.bytes > LIGHT_BYTES
    }

    /// About the bytes that it keeps allocated, erring high.
    #[inline]
    pub fn footprint(&self) -> usize {
        let places = |rest: &VecDeque<Queued>| size_of_val(rest) + rest.capacity() * size_of::<Queued>();
        let events = footprint_of(self.len(), self.bytes).saturating_sub(footprint_of(1, LIGHT_BYTES));
        self.rest.as_deref().map_or(0, places) + events
    }

    /// Puts an event in an empty queue.
    #[inline(always)]
    pub fn push_first(&mut self, event: EventRef, arguments: Arguments) {
        debug_assert!(self.is_empty());
        self.bytes = arguments.bytes();
        // With nothing to drop first, the arguments are built in place.
        mem::forget(self.first.replace(arguments));
        (self.first_event, self.len, self.holds_timer) = (event, 1, event == Event::TIMER);
    }

    /// Says whether it was taken. A second timer event merges with the first.
    pub fn push(&mut self, event: EventRef, arguments: Arguments, memory_limit: u32) -> bool {
        let fits = arguments.bytes() == 0 || self.bytes < QUEUE_BYTES.max(memory_limit);
        let is_taken = fits && self.len() < QUEUE_CAPACITY || event == Event::TIMER && self.holds_timer;
        if is_taken {
            self.insert(event, arguments);
        }
        is_taken
    }

    /// Adds `changed`, even to a full queue. From half full on, it merges with the last one that waits.
    pub fn announce(&mut self, bits: i32) {
        let (bits, is_crowded) = (u64::from(bits as u32), self.len() >= QUEUE_CAPACITY / 2);
        let rest = self.rest.iter_mut().flat_map(|rest| rest.iter_mut().map(|(event, it)| (*event, it)));
        let mut waiting = self.first.iter_mut().map(|it| (self.first_event, it)).chain(rest);
        let can_merge =
            |(event, it): &(_, &mut _)| *event == Event::CHANGED && matches!(it, Arguments::Words { .. });
        match waiting.rfind(|queued: &(EventRef, _)| is_crowded && can_merge(queued)) {
            Some((_, Arguments::Words { low, .. })) => *low |= bits,
            _ => self.insert(Event::CHANGED.into(), Arguments::Words { count: 1, low: bits, high: 0 }),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&EventRef, &Arguments)> {
        let rest = self.rest.iter().flat_map(|rest| rest.iter().map(|(event, arguments)| (event, arguments)));
        self.front().into_iter().chain(rest)
    }

    /// As [`push`](Self::push), with no regard to the capacity.
    pub fn insert(&mut self, event: EventRef, arguments: Arguments) {
        if event == Event::TIMER && self.holds_timer {
            return;
        }
        self.bytes = self.bytes.saturating_add(arguments.bytes());
        let ahead = || self.iter().take_while(|queued| *queued.0 == Event::ON_REZ).count();
        let place = if event == Event::ON_REZ { ahead() } else { self.len() };
        if place == self.len() && place > 0 {
            self.rest.get_or_insert_default().push_back((event, arguments));
        } else if place > 0 {
            self.rest.get_or_insert_default().insert(place - 1, (event, arguments));
        } else if let (old_event, Some(old)) =
            (mem::replace(&mut self.first_event, event), self.first.replace(arguments))
        {
            self.rest.get_or_insert_default().push_front((old_event, old));
        }
        self.len += 1;
        self.holds_timer |= event == Event::TIMER;
    }

    #[inline(always)]
    pub fn front(&self) -> Option<(&EventRef, &Arguments)> {
        Some((&self.first_event, self.first.as_ref()?))
    }

    /// Drops the event at the front.
    #[inline(always)]
    pub fn advance(&mut self) {
        let Some(arguments) = &self.first else { return };
        self.bytes = self.bytes.saturating_sub(arguments.bytes());
        self.holds_timer &= self.first_event != Event::TIMER;
        self.len -= 1;
        match self.rest.as_mut().and_then(|rest| rest.pop_front()) {
            Some((event, arguments)) => (self.first_event, self.first) = (event, Some(arguments)),
            None => self.first = None,
        }
    }
}

//! What a host does to a script from above: holding its clocks, changing its limit, and telling it that it
//! has arrived.

use std::time::Duration;

use lunatik_lso::Event;

use super::{MAX_MEMORY_LIMIT, Script, Wait, since};
use crate::fault::FaultKind;

impl Script {
    /// Queues `changed(bits)` for a script that has arrived, if it handles that. A full queue takes it too, and
    /// one that is half full merges it into a `changed` that waits, so that moves do not crowd out events.
    pub fn announce(&mut self, bits: i32) {
        if self.fault.is_none() && self.handler(Event::CHANGED).is_some() {
            self.queue.announce(bits);
        }
    }

    /// Stops its clocks. Until [`unpause`](Self::unpause), it must not be run or asked when it wakes.
    pub fn pause(&mut self, now: Duration) {
        self.move_times(now, |time| time.saturating_sub(now));
    }

    /// Lets its sleep, its timer and `llGetTime` go on from where they were.
    pub fn unpause(&mut self, now: Duration) {
        self.move_times(now, |left| now + left);
    }

    fn move_times(&mut self, now: Duration, change: impl Fn(Duration) -> Duration) {
        // The origin and the time since it turn into each other.
        self.time_origin = self.time_origin.map(|time| since(time, now));
        let sleep = self.activity.as_mut().and_then(|activity| match &mut activity.wait {
            Wait::Until(end, _) => Some(end),
            _ => None,
        });
        let others = [
            self.timer.as_mut().map(|timer| &mut timer.due),
            self.extras.as_mut().map(|extras| &mut extras.next_event_at),
        ];
        others.into_iter().chain([sleep]).flatten().for_each(|time| *time = change(*time));
    }

    /// Gives it another memory limit. If its texts, lists and frames no longer fit, it faults and is
    /// [released](Self::release).
    pub fn set_memory_limit(&mut self, limit: u32) {
        let limit = limit.min(MAX_MEMORY_LIMIT);
        self.balance.room += i64::from(limit) - i64::from(self.memory_limit);
        (self.memory_limit, self.memory_ceiling) = (limit, limit);
        if self.memory_used() > limit.max(self.program.module.globals.bytes) {
            self.fail(FaultKind::Memory);
            self.release();
        }
    }
}

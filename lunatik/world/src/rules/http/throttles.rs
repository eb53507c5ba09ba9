//! Second Life's three throttles on requests. Each looks at the times of the last so many.

use std::time::Duration;

use lunatik_world_model::{ObjectId, ScriptRef};

use crate::simulator::{Me, Simulator};

struct Window {
    most: usize,
    seconds: u64,
    reason: &'static str,
}

const PER_OBJECT: Window =
    Window { most: 25, seconds: 20, reason: "an object may make 25 requests in 20 seconds" };
const PER_OWNER: Window =
    Window { most: 1000, seconds: 20, reason: "an owner's objects may make 1000 requests in 20 seconds" };
const ERRORS: Window =
    Window { most: 5, seconds: 60, reason: "the script has had 5 server errors in 60 seconds" };

impl Window {
    fn holds(&self, time: Duration, now: Duration) -> bool {
        now.saturating_sub(time) < Duration::from_secs(self.seconds)
    }

    fn refusal(&self, times: &[Duration], now: Duration) -> Option<&'static str> {
        self.holds(times[times.len().checked_sub(self.most)?], now).then_some(self.reason)
    }

    fn count(&self, times: &mut Vec<Duration>, now: Duration) {
        let lapsed = times.partition_point(|&time| !self.holds(time, now));
        times.drain(..lapsed.max((times.len() + 1).saturating_sub(self.most)));
        times.push(now);
    }
}

/// Why the script may not send a request now.
pub(super) fn refusal(simulator: &Simulator, me: Me) -> Option<&'static str> {
    let (object, now) = (&simulator[me.object()], simulator.now());
    (PER_OBJECT.refusal(&object.extras.http_times, now))
        .or_else(|| PER_OWNER.refusal(&simulator[simulator.find_avatar(object.owner)?].http_times, now))
        .or_else(|| ERRORS.refusal(&simulator[me.script].extras.http_errors, now))
}

pub(super) fn count_request(simulator: &mut Simulator, object: ObjectId) {
    let now = simulator.now();
    PER_OBJECT.count(&mut simulator[object].extras.http_times, now);
    if let Some(owner) = simulator.find_avatar(simulator[object].owner) {
        PER_OWNER.count(&mut simulator[owner].http_times, now);
    }
}

pub(super) fn count_error(simulator: &mut Simulator, script: ScriptRef) {
    if simulator.prim_of(script).is_some() {
        let now = simulator.now();
        ERRORS.count(&mut simulator[script].extras.http_errors, now);
    }
}

//! What HTTP does later. Unlike the world's agenda this is never stored, as no connection outlasts its host.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use lunatik_world_model::{Charge, Key, ScriptRef};

use super::message::{Request, Response};
use super::options::Wishes;

/// About what a step takes beside its texts.
const STEP_BYTES: usize = 512;

/// A script's request that has yet to end. Whatever is to answer it owns this.
pub(crate) struct Exchange {
    pub key: Key,
    pub script: ScriptRef,
    /// The prim whose scripts get the response. With none, only the script does.
    pub prim: Option<Key>,
    pub wishes: Wishes,
    /// The server's name, for the log.
    pub host: String,
    pub _charge: Option<Charge>,
}

pub(crate) enum Step {
    /// Has the fake of that number answer.
    AskFake(Exchange, Arc<Request>, usize),
    /// Brings a request to a URL of this world.
    Visit(Exchange, Arc<Request>),
    /// With the server's response, or why there is none.
    End(Exchange, Result<Response, String>),
    /// Ends a request that no server has seen, with a status and a body.
    Decline(Exchange, i32, String),
    /// A request has gone on its way, and its object stops paying for its texts.
    Refund(Charge),
    /// Tells a script of the URL that it has asked for under that key.
    Verdict(ScriptRef, Key),
    /// A script has had its time to answer that request.
    TimeOut(ScriptRef, Key),
    /// For glue's call of that number.
    AnswerCall(u64, Response),
}

impl Step {
    fn bytes(&self) -> usize {
        STEP_BYTES
            + match self {
                Self::AskFake(_, request, _) | Self::Visit(_, request) => request.bytes(),
                Self::End(_, Ok(response)) | Self::AnswerCall(_, response) => response.body.len(),
                _ => 0,
            }
    }
}

/// Names a step by when it is due, and then by the order of their making.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Booking(Duration, u64);

#[derive(Default)]
pub(crate) struct Steps {
    entries: BTreeMap<Booking, Step>,
    made: u64,
    bytes: usize,
    has_changed: bool,
}

impl Steps {
    /// It is `due` by the world's clock.
    pub fn add(&mut self, due: Duration, step: Step) -> Booking {
        (self.made, self.bytes, self.has_changed) = (self.made + 1, self.bytes + step.bytes(), true);
        self.entries.insert(Booking(due, self.made), step);
        Booking(due, self.made)
    }

    pub fn remove(&mut self, booking: Booking) -> Option<Step> {
        let step = self.entries.remove(&booking)?;
        (self.bytes, self.has_changed) = (self.bytes - step.bytes(), true);
        Some(step)
    }

    pub fn take_due(&mut self, now: Duration) -> Option<Step> {
        let first = *self.entries.keys().next().filter(|first| first.0 <= now)?;
        self.remove(first)
    }

    /// Whether any has come or gone since the [next](Self::take_next_due) was last taken.
    #[inline]
    pub fn has_changed(&self) -> bool {
        self.has_changed
    }

    #[inline]
    pub fn take_next_due(&mut self) -> Option<Duration> {
        self.has_changed = false;
        Some(self.entries.first_key_value()?.0.0)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

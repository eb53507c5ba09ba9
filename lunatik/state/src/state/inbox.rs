//! Jobs that other threads leave for a state, without waiting for its lock.
//!
//! The state runs them in order, at the start of a turn.

use std::collections::VecDeque;
use std::thread;
use std::thread::Thread;
use std::time::Duration;

use lunatik_lso::{EventRef, Value};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::context::Context;
use super::{State, WeakState};
use crate::script_id::ScriptId;

/// The inbox takes no event once it has so many jobs.
const MOST_SENT_EVENTS: usize = 65_536;

pub(crate) enum Job {
    Work(Box<dyn FnOnce(Context) + Send>),
    /// Not a closure, so that sending one allocates nothing.
    Event(SentEvent),
}

/// An event on its way to a script's queue.
pub(crate) struct SentEvent {
    pub script: ScriptId,
    pub event: EventRef,
    pub arguments: SmallVec<[Value; 2]>,
    pub detail: Option<Value>,
}

type SharedJob = Box<dyn FnOnce(Context) + Send + Sync>;

#[derive(Default)]
pub(super) struct Inbox(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    jobs: VecDeque<Job>,
    /// How many [`Operation`]s are under way, and how many of those are open-ended.
    operations: usize,
    open_ended: usize,
    /// The threads that sleep until there is a job.
    sleepers: Vec<Thread>,
}

/// Work outside a state, such as a move, of which the state expects to hear. It ends when this is dropped.
pub struct Operation {
    state: WeakState,
    is_open_ended: bool,
    on_end: Option<SharedJob>,
}

impl Operation {
    /// Marks one that has no end of its own, such as a server. A virtual clock does not wait for it.
    pub fn make_open_ended(&mut self) {
        if let Some(state) = self.state.upgrade().filter(|_| !self.is_open_ended) {
            state.0.inbox.0.lock().open_ended += 1;
            self.is_open_ended = true;
        }
    }

    /// Leaves the state a job, if that still exists.
    pub fn send(&self, job: impl FnOnce(Context) + Send + 'static) {
        self.state.upgrade().into_iter().zip([job]).for_each(|(state, job)| state.send(job));
    }
}

impl Drop for Operation {
    fn drop(&mut self) {
        let Some((state, job)) = self.state.upgrade().zip(self.on_end.take()) else { return };
        state.change_inbox(Job::Work(job), |contents| {
            contents.operations -= 1;
            contents.open_ended -= usize::from(self.is_open_ended);
        });
    }
}

impl State {
    /// Leaves it a job.
    pub fn send(&self, job: impl FnOnce(Context) + Send + 'static) {
        self.change_inbox(Job::Work(Box::new(job)), |_| {});
    }

    /// Leaves an event for its next turn. Returns whether there was room.
    #[inline(always)]
    pub fn send_event(
        &self,
        script: ScriptId,
        event: EventRef,
        arguments: impl IntoIterator<Item = Value>,
        detail: Option<Value>,
    ) -> bool {
        let mut contents = self.0.inbox.0.lock();
        let waiting = contents.jobs.len();
        if waiting >= MOST_SENT_EVENTS {
            return false;
        }
        contents.jobs.push_back(Job::Event(SentEvent { script, event, arguments: SmallVec::new(), detail }));
        // They are written in place, as copying what has just been written stalls the processor.
        if let Some(Job::Event(sent)) = contents.jobs.back_mut() {
            for argument in arguments {
                sent.arguments.push(argument);
            }
        }
        // Earlier jobs have been announced, and a turn that leaves any announces them again.
        if waiting == 0 {
            self.announce_mail();
            contents.sleepers.iter().for_each(Thread::unpark);
        }
        true
    }

    fn change_inbox(&self, job: Job, change: impl FnOnce(&mut Contents)) {
        let mut contents = self.0.inbox.0.lock();
        change(&mut contents);
        contents.jobs.push_back(job);
        self.announce_mail();
        contents.sleepers.iter().for_each(Thread::unpark);
    }

    /// `on_end` is the operation's last job.
    pub fn begin_operation(&self, on_end: impl FnOnce(Context) + Send + Sync + 'static) -> Operation {
        self.0.inbox.0.lock().operations += 1;
        Operation { state: self.downgrade(), is_open_ended: false, on_end: Some(Box::new(on_end)) }
    }

    pub(crate) fn take_job(&self) -> Option<Job> {
        self.0.inbox.0.lock().jobs.pop_front()
    }

    pub(crate) fn job_count(&self) -> usize {
        self.0.inbox.0.lock().jobs.len()
    }

    /// Whether a job waits, or an operation that the clock waits for is under way.
    pub fn expects_jobs(&self) -> bool {
        let contents = self.0.inbox.0.lock();
        let unawaited = if self.engine().clock.is_virtual() { contents.open_ended } else { 0 };
        contents.operations > unawaited || !contents.jobs.is_empty()
    }

    /// Sleeps for so long, or until there is a job or the thread is unparked.
    pub(crate) fn await_job(&self, time: Duration) {
        let (mut contents, me) = (self.0.inbox.0.lock(), thread::current());
        if contents.jobs.is_empty() && !time.is_zero() {
            contents.sleepers.push(me.clone());
            parking_lot::MutexGuard::unlocked(&mut contents, || thread::park_timeout(time));
            contents.sleepers.retain(|sleeper| sleeper.id() != me.id());
        }
    }
}

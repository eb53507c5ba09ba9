//! A running instance of a program: its globals, LSL state, queue and timer, and the frames of the handler
//! that it is in.
//!
//! A script does nothing by itself. Its host posts events and calls [`Script::run`], which returns whenever
//! fuel runs out or the script must wait. Only [`Host::builtin`] runs above the script's frames.

mod answers;
mod arguments;
mod calendar;
mod calls;
mod driver;
mod events;
mod footprint;
mod globals;
mod host_call;
mod outcome;
mod probe;
mod pure;
mod queue;
mod record;
mod sampling;
mod services;
mod supervision;
mod variants;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem};

use lunatik_lso::{BodyId, BuiltinRef, Event, EventRef, Type, Value};
use lunatik_value::{Balance, Constants, Meter};

use arguments::Arguments;
pub use arguments::CallError;
pub use driver::{Fuel, Host, Machine};
pub use events::{Posted, Transition, Upcoming};
pub use host_call::{BuiltinCall, Reply};
pub use outcome::{Outcome, Status};
use probe::Wreck;
pub use probe::{Cell, Position, Probe, Waypoint};
pub use pure::call_pure;
pub use queue::QUEUE_CAPACITY;
use queue::{Queue, SERVER_TICK, Timer};
pub use record::RestoreError;
pub use sampling::{Account, Clocks, Sampler, Stack};
pub(crate) use sampling::{count, timed};
pub(crate) use services::Service;

use crate::fault::{Fault, FaultKind, Trace};
use crate::fibre::Fibre;
use crate::frame::Frame;
use crate::native::Context;
use crate::program::Program;

/// A script's memory limit in Second Life, in bytes.
pub const DEFAULT_MEMORY_LIMIT: u32 = 64 * 1024;
/// The highest memory limit; a higher one is lowered to it.
pub const MAX_MEMORY_LIMIT: u32 = 1 << 30;

/// What runs before any queued event.
#[derive(Debug, Default)]
enum Urgent {
    #[default]
    Nothing,
    /// `state_entry`, with what led to it until the host has taken that.
    Entry(Option<Transition>),
    /// `state_exit`, on the way to that LSL state.
    Exit(u32),
    Call(BodyId, Arguments),
}

/// What a fibre was started for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Job {
    #[default]
    Handler,
    Exit(u32),
    Call(Option<Type>),
}

/// What the top frame waits for. Where it has an answer, that is not yet in its registers.
#[derive(Debug, Default)]
enum Wait {
    #[default]
    Fuel,
    /// With the arguments, if the host has left them with the script.
    Answer(BuiltinRef, Option<Box<[Value]>>),
    /// Only its next turn, with an answer that is nothing, an integer or a float.
    Word(Option<u32>),
    /// It sleeps for that long from its next turn.
    Delay(Option<Duration>, Option<Value>),
    Until(Duration, Option<Value>),
}

/// A handler or call that is under way.
#[derive(Default)]
struct Activity {
    fibre: Fibre,
    job: Job,
    wait: Wait,
    /// What the values in `wait` take.
    kept_bytes: usize,
}

/// What few scripts use.
#[derive(Debug, Default)]
struct Extras {
    /// The least time from one handler's end to the next event's start.
    event_delay: Option<Duration>,
    next_event_at: Duration,
    /// Whether an event, or `state_entry` after a reset, waits for that time.
    is_holding_event: bool,
    is_profiling: bool,
    /// The most memory used while it was.
    peak_memory: u32,
    /// The list that came with the event being handled. A script has extras while an event with one waits.
    detail: Option<Value>,
    detail_bytes: usize,
    /// Only a script that has faulted under a probe has one.
    wreck: Option<Box<Wreck>>,
}

/// A copy of what the image says of the present LSL state, which every event would follow pointers to.
#[derive(Clone, Copy)]
struct Handlers {
    event_mask: u64,
    first_body: u32,
}

impl Handlers {
    fn of(program: &Program, lsl_state: u32) -> Self {
        let state = &program.image().states()[lsl_state as usize];
        Self { event_mask: state.event_mask(), first_body: state.bodies().next().map_or(0, |body| body.0) }
    }
}

/// The nanoseconds from an origin until now. Likewise, the origin that lies so many nanoseconds back.
fn since(nanoseconds: i64, now: Duration) -> i64 {
    (now.as_nanos() as i64).wrapping_sub(nanoseconds)
}

/// An instance of a program.
pub struct Script {
    program: Arc<Program>,
    name: Arc<str>,
    globals: Vec<u64>,
    activity: Option<Box<Activity>>,
    urgent: Urgent,
    queue: Queue,
    timer: Option<Timer>,
    /// When `llGetTime` was zero, in nanoseconds of the host's clock, which may be younger than the script.
    /// Not known until the script has started.
    time_origin: Option<i64>,
    fault: Option<Box<Fault>>,
    extras: Option<Box<Extras>>,
    /// The constants of its record for which its program had no room.
    constants: Option<Box<Constants>>,
    /// Its room is the limit, less the globals, texts and lists.
    balance: Balance,
    memory_limit: u32,
    /// What the host allows. The script may set itself a lower limit.
    memory_ceiling: u32,
    lsl_state: u32,
    handlers: Handlers,
    chosen_state: u32,
}

// SAFETY: no counted value leaves a script, so all references to one move with it, and `&Script` is not
// `Sync`. Its frames point into its program, which is shared safely.
unsafe impl Send for Script {}

impl Script {
    /// A script that is about to run its `state_entry`.
    pub fn new(program: Arc<Program>, name: Arc<str>, memory_limit: u32) -> Self {
        let (globals, memory_limit) = (&program.module.globals, memory_limit.min(MAX_MEMORY_LIMIT));
        Self {
            name,
            globals: globals.initial[..].into(),
            activity: None,
            urgent: Urgent::Entry(None),
            queue: Queue::default(),
            timer: None,
            time_origin: None,
            fault: None,
            extras: None,
            constants: None,
            balance: Balance::new(i64::from(memory_limit) - i64::from(globals.bytes)),
            memory_limit,
            memory_ceiling: memory_limit,
            lsl_state: 0,
            handlers: Handlers::of(&program, 0),
            chosen_state: Context::NO_STATE,
            program,
        }
    }

    /// Starts afresh at once. It also clears a fault.
    pub fn reset(&mut self) {
        let fresh = Self::new(Arc::clone(&self.program), Arc::clone(&self.name), self.memory_ceiling);
        let old = mem::replace(self, fresh);
        self.balance = old.balance.emptied(self.balance.room);
        self.urgent = Urgent::Entry(Some(Transition::Reset));
        if let Some(draws) = self.program.module.globals.draws.map(|slot| slot as usize..) {
            self.globals[draws.clone()].copy_from_slice(&old.globals[draws]);
        }
    }

    /// As [`reset`](Self::reset), but `state_entry` waits for the region's next frame. So a script that resets itself
    /// again and again lets time pass.
    pub fn reset_for_next_frame(&mut self, now: Duration) {
        self.reset();
        let waiting =
            Extras { next_event_at: now + SERVER_TICK, is_holding_event: true, ..Extras::default() };
        self.extras = Some(Box::new(waiting));
    }

    /// Stops the script with a fault, wherever it is. On [`FaultKind::Budget`] it is [released](Self::release) too.
    pub fn fail(&mut self, kind: FaultKind) -> Fault {
        let trace = Trace::of(self.frames());
        let wreck = self.take_wreck();
        self.drop_activity();
        (self.urgent, self.queue, self.timer) = Default::default();
        if kind == FaultKind::Budget {
            self.release();
        }
        // Only now, as the system may have had no memory for it.
        let fault = Fault::new(kind, self.program.image(), trace);
        self.extras = wreck.is_some().then(|| Box::new(Extras { wreck, ..Extras::default() }));
        self.fault = Some(Box::new(fault.clone()));
        fault
    }

    /// The name that `llGetScriptName` gives.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// What it is an instance of.
    #[inline]
    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    /// Whether [`run`](Self::run) has something to do now, leaving time aside.
    #[inline]
    pub fn has_work(&self) -> bool {
        match &self.activity {
            Some(activity) => matches!(activity.wait, Wait::Fuel | Wait::Word(_) | Wait::Delay(..)),
            None => match self.urgent {
                Urgent::Nothing => !self.queue.is_empty() && self.held_until().is_none(),
                Urgent::Entry(_) => self.held_until().is_none(),
                Urgent::Exit(_) | Urgent::Call(..) => true,
            },
        }
    }

    /// Whether no handler is under way or waits, and no reset or change of LSL state either.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.activity.is_none() && matches!(self.urgent, Urgent::Nothing) && self.queue.is_empty()
    }

    /// When time next gives it something to do: its sleep ends, or its timer queues an event.
    #[inline]
    pub fn wake_at(&self) -> Option<Duration> {
        if self.timer.is_none() && self.activity.is_none() && self.extras.is_none() {
            return None;
        }
        self.earliest_wake()
    }

    fn earliest_wake(&self) -> Option<Duration> {
        let tick = self.timer.filter(|_| !self.queue.holds_timer() && self.handler(Event::TIMER).is_some());
        let sleep = self.activity.as_ref().and_then(|activity| match activity.wait {
            Wait::Until(end, _) => Some(end),
            _ => None,
        });
        sleep.into_iter().chain(tick.map(|timer| timer.due)).chain(self.held_until()).min()
    }

    /// Whether a handler or a call is under way.
    #[inline]
    pub fn is_busy(&self) -> bool {
        self.activity.is_some() || matches!(self.urgent, Urgent::Call(..))
    }

    /// What it has stopped on.
    #[inline]
    pub fn fault(&self) -> Option<&Fault> {
        self.fault.as_deref()
    }

    /// The number of its LSL state; `default` is 0.
    pub fn lsl_state(&self) -> u32 {
        self.lsl_state
    }

    /// How many events are waiting.
    pub fn queue_len(&self) -> usize {
        self.queue.len()
    }

    /// What its globals, frames, texts and lists count against its limit, in bytes.
    pub fn memory_used(&self) -> u32 {
        (i64::from(self.memory_limit) - self.balance.room + self.stack_bytes()) as u32
    }

    /// Its memory limit, in bytes.
    pub fn memory_limit(&self) -> u32 {
        self.memory_limit
    }

    /// The limit that its host gave it, which the script may have lowered.
    pub fn memory_ceiling(&self) -> u32 {
        self.memory_ceiling
    }

    /// Outermost first.
    fn frames(&self) -> impl DoubleEndedIterator<Item = Frame> {
        self.activity.iter().flat_map(|activity| activity.fibre.frames())
    }

    /// What its frames count against its limit.
    #[inline]
    fn stack_bytes(&self) -> i64 {
        self.activity.as_ref().map_or(0, |activity| activity.fibre.stack_bytes())
    }

    /// Runs work that may allocate only what the frames leave free.
    #[inline]
    fn beside_frames<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        let stack = self.stack_bytes();
        self.balance.room -= stack;
        let result = self.metered(work);
        self.balance.room += stack;
        result
    }

    #[inline]
    fn held_until(&self) -> Option<Duration> {
        self.extras
            .as_ref()
            .filter(|extras| extras.is_holding_event && self.activity.is_none())
            .map(|extras| extras.next_event_at)
    }

    /// The body that handles an event in the present LSL state.
    #[inline]
    pub fn handler(&self, event: impl Into<EventRef>) -> Option<BodyId> {
        // Bodies are numbered in the order of their events' bits.
        let (Handlers { event_mask, first_body }, bit) = (self.handlers, 1u64 << event.into().bit());
        (event_mask & bit != 0).then(|| BodyId(first_body + (event_mask & (bit - 1)).count_ones()))
    }

    /// Runs work that makes or drops the script's values.
    #[inline]
    fn metered<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        let meter = Meter::of(self.balance, 0);
        let result = meter.install(|| work(self));
        self.balance = meter.balance();
        result
    }

    fn drop_activity(&mut self) {
        if let Some(mut activity) = self.activity.take() {
            self.metered(|_| activity.fibre.clear());
        }
        self.chosen_state = Context::NO_STATE;
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        self.drop_activity();
        self.drop_wreck();
        self.release();
    }
}

impl fmt::Debug for Script {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Script")
            .field("name", &self.name)
            .field("lsl_state", &self.lsl_state)
            .finish_non_exhaustive()
    }
}

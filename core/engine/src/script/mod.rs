//! A running instance of a program: its globals, LSL state, queue and timer, and the frames of the handler
//! that it is in.
//!
//! A script does nothing by itself. Its host posts events and calls [`Script::run`], which returns whenever
//! fuel runs out or the host is needed, so the host's code never runs above the script's frames.

mod arguments;
mod calendar;
mod driver;
mod events;
mod outcome;
mod probe;
mod pure;
mod queue;
mod record;
mod sampling;
mod services;
mod supervision;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem};

use lunatik_lso::{BodyId, BuiltinRef, Event, EventRef, Type, Value};
use lunatik_value::Meter;

use arguments::Arguments;
pub use arguments::CallError;
pub use driver::{Fuel, Host, Machine};
pub use events::{Transition, Upcoming};
pub use outcome::{Outcome, Status};
use probe::Wreck;
pub use probe::{Cell, Position, Probe, Waypoint};
pub use pure::call_pure;
pub use queue::QUEUE_CAPACITY;
use queue::{Queue, Timer};
pub use record::RestoreError;
pub use sampling::{Account, Clocks, Sampler, Stack};
pub(crate) use sampling::{count, timed};
pub(crate) use services::Service;

use crate::fault::{Fault, FaultKind};
use crate::fibre::Fibre;
use crate::native::Context;
use crate::program::Program;
use crate::{portable, slots};

/// A script's memory limit in Second Life, in bytes.
pub const DEFAULT_MEMORY_LIMIT: u32 = 64 * 1024;
/// The highest memory limit; a higher one is lowered to it.
pub const MAX_MEMORY_LIMIT: u32 = 1 << 30;

/// What became of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Posted {
    /// It waits for its turn.
    Queued,
    /// It is dropped, as the LSL state has no handler for it.
    Unhandled,
    /// It is dropped, as [`QUEUE_CAPACITY`] events are waiting.
    QueueFull,
    /// It is dropped, as the script has stopped on a fault.
    Faulted,
    /// The host has dropped it, as it has stopped the script.
    Stopped,
    /// The host has dropped it, by a policy of its own.
    Filtered,
}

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
}

/// What few scripts use.
#[derive(Debug, Default)]
struct Extras {
    /// The least time from one handler's end to the next event's start.
    event_delay: Option<Duration>,
    next_event_at: Duration,
    /// Whether an event was found waiting for that time.
    is_holding_event: bool,
    is_profiling: bool,
    /// The most memory used while it was.
    peak_memory: u32,
    /// The list that came with the event being handled. A script has extras while an event with one waits.
    detail: Option<Value>,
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
    globals: Box<[u64]>,
    activity: Option<Box<Activity>>,
    urgent: Urgent,
    queue: Queue,
    timer: Option<Timer>,
    /// When `llGetTime` was zero, in nanoseconds of the host's clock, which may be younger than the script.
    /// Not known until the script has started.
    time_origin: Option<i64>,
    fault: Option<Box<Fault>>,
    extras: Option<Box<Extras>>,
    /// The limit, less the globals, texts and lists.
    room: i64,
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
            room: i64::from(memory_limit) - i64::from(globals.bytes),
            memory_limit,
            memory_ceiling: memory_limit,
            lsl_state: 0,
            handlers: Handlers::of(&program, 0),
            chosen_state: Context::NO_STATE,
            program,
        }
    }

    /// Starts afresh, as `llResetScript` does. It also clears a fault.
    pub fn reset(&mut self) {
        let fresh = Self::new(Arc::clone(&self.program), Arc::clone(&self.name), self.memory_ceiling);
        let old = mem::replace(self, fresh);
        self.urgent = Urgent::Entry(Some(Transition::Reset));
        if let Some(draws) = self.program.module.globals.draws.map(|slot| slot as usize..) {
            self.globals[draws.clone()].copy_from_slice(&old.globals[draws]);
        }
    }

    /// Chooses what `llFrand`, `llListRandomize` and `llGenerateKey` will give. `seed` is asked only if the
    /// image calls one. A reset does not repeat them.
    #[inline]
    pub fn seed(&mut self, seed: impl FnOnce() -> u64) {
        if let Some(draws) = self.program.module.globals.draws {
            let seed = seed();
            self.globals[draws as usize..].copy_from_slice(&[seed, seed >> 32]);
        }
    }

    /// Queues an event, which is LSL's or one that the image declares. An integer will do for a float, and a string for a key.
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
        } else if self.queue.push(event, arguments) {
            Posted::Queued
        } else {
            Posted::QueueFull
        }
    }

    /// Makes a call of a function the next thing that runs. It ends in [`Outcome::Returned`],
    /// [`Outcome::Faulted`] or [`Outcome::Interrupted`].
    #[inline(always)]
    pub fn begin_call(&mut self, function: u32, arguments: &[Value]) -> Result<(), CallError> {
        if let Some(callee) = self.program.image().functions().get(function as usize)
            && self.program.module.verified.body(BodyId(function)).is_ok()
            && let Some(words) = Arguments::words(arguments, &callee.parameters)
            && let (None, None, Urgent::Nothing) = (&self.fault, &self.activity, &self.urgent)
        {
            // With nothing to drop first, the arguments are built in place.
            mem::forget(mem::replace(&mut self.urgent, Urgent::Call(BodyId(function), words)));
            return Ok(());
        }
        self.begin_any_call(function, arguments)
    }

    fn begin_any_call(&mut self, function: u32, arguments: &[Value]) -> Result<(), CallError> {
        let (image, body) = (self.program.image(), BodyId(function));
        let missing = || CallError::NoSuchFunction { number: function, count: image.functions().len() };
        let parameters = &image.functions().get(function as usize).ok_or_else(missing)?.parameters;
        self.program.module.verified.body(body).map_err(|error| CallError::Unverified(error.to_string()))?;
        let arguments = Arguments::check(arguments, parameters, || image.body_name(body))?;
        if self.fault.is_some() {
            return Err(CallError::Faulted);
        }
        if self.activity.is_some() || !matches!(self.urgent, Urgent::Nothing) {
            return Err(CallError::Busy);
        }
        self.urgent = Urgent::Call(body, arguments);
        Ok(())
    }

    /// Drops a call that has not ended. What it did to the globals stays.
    pub fn abandon_call(&mut self) {
        if matches!(self.urgent, Urgent::Call(..)) {
            self.urgent = Urgent::Nothing;
        } else if self.activity.as_ref().is_some_and(|activity| matches!(activity.job, Job::Call(_))) {
            self.drop_activity();
        }
    }

    /// Answers an [`Outcome::Builtin`] or [`Outcome::Import`]. The script then sleeps for the builtin's forced delay.
    #[inline(always)]
    pub fn answer(&mut self, result: Option<&Value>) -> Result<(), CallError> {
        let Some(activity) = self.activity.as_deref_mut() else { return Err(CallError::NotWaiting) };
        let Wait::Answer(builtin, _) = activity.wait else { return Err(CallError::NotWaiting) };
        let image = self.program.image();
        let word = match (result, image.builtin_signature(builtin).result) {
            (None, None) => None,
            (Some(Value::Integer(integer)), Some(Type::Integer)) => Some(*integer as u32),
            (Some(Value::Float(float)), Some(Type::Float)) => Some(float.to_bits()),
            _ => return self.hold_answer(builtin, result),
        };
        if queue::forced_delay(builtin, image.dialect()).is_some() {
            return self.hold_answer(builtin, result);
        }
        activity.wait = Wait::Word(word);
        Ok(())
    }

    fn hold_answer(&mut self, builtin: BuiltinRef, result: Option<&Value>) -> Result<(), CallError> {
        let mut result = result.cloned();
        let wait = &mut self.activity.as_mut().ok_or(CallError::NotWaiting)?.wait;
        let signature = self.program.image().builtin_signature(builtin);
        match (&mut result, signature.result) {
            (Some(value), Some(ty)) => arguments::coerce(value, ty),
            (None, Some(ty)) => Err(format!("must be of type {ty}, but there is none")),
            (Some(_), None) => Err("must be nothing".to_owned()),
            (None, None) => Ok(()),
        }
        .map_err(|why| CallError::Arguments(format!("the result of {} {why}", signature.name)))?;
        *wait = Wait::Delay(queue::forced_delay(builtin, self.program.image().dialect()), result);
        Ok(())
    }

    /// Stops the script with a fault, wherever it is.
    pub fn fail(&mut self, kind: FaultKind) -> Fault {
        let frames = self.activity.as_ref().map_or(&[][..], |activity| activity.fibre.frames());
        let fault = Fault::new(kind, self.program.image(), frames);
        let wreck = self.take_wreck();
        self.drop_activity();
        (self.urgent, self.queue, self.timer) = Default::default();
        self.extras = wreck.is_some().then(|| Box::new(Extras { wreck, ..Extras::default() }));
        self.fault = Some(Box::new(fault.clone()));
        fault
    }

    /// Moves to a [variant](Program::variant) of its program, even in the middle of a handler. A script that is
    /// debugged stays so.
    ///
    /// # Panics
    /// If `program` is not one.
    pub fn rebind(&mut self, program: Arc<Program>) {
        assert!(Arc::ptr_eq(&program.module, &self.program.module), "a script keeps its image");
        let stops = self.program.debugging.as_ref().map(|debugging| debugging.stops.clone());
        self.move_to(stops.map_or_else(|| program.plain().clone(), |stops| program.debug_variant(stops)));
    }

    fn move_to(&mut self, program: Arc<Program>) {
        self.rebuild(program, |_, _| {});
    }

    /// `program` is of its module, and `edit` leaves each slot owning a value of its type.
    fn rebuild(&mut self, program: Arc<Program>, edit: impl FnMut(usize, &mut portable::Blank)) {
        self.metered(|script| {
            if let Some(Activity { fibre, .. }) = script.activity.as_deref_mut() {
                // SAFETY: the programs share their module, and the script keeps the new one from here on.
                let copy = unsafe { portable::copy(fibre, &program, edit) };
                mem::replace(fibre, copy).clear();
            }
            script.program = program;
        });
    }

    /// A copy of the global of that index. After a fault, one that was being changed may be empty.
    pub fn global(&self, index: usize) -> Option<Value> {
        let (ty, start) =
            (self.program.image().globals().get(index)?.ty, self.program.module.globals.starts[index]);
        // SAFETY: a global's slots hold a value of its type.
        Some(unsafe { slots::read(&self.globals[start as usize..], ty) })
    }

    /// Replaces the global of that index.
    pub fn set_global(&mut self, index: usize, value: &Value) -> Result<(), CallError> {
        let globals = self.program.image().globals();
        let global = globals.get(index).ok_or(CallError::NoSuchGlobal { index, count: globals.len() })?;
        let mut value = value.clone();
        arguments::coerce(&mut value, global.ty)
            .map_err(|why| CallError::Arguments(format!("the global {why}")))?;
        let start = self.program.module.globals.starts[index] as usize;
        self.metered(|script| {
            let old = script.globals[start];
            slots::write(&mut script.globals[start..], &value).map_err(|_| CallError::OutOfMemory)?;
            // SAFETY: the global owned it.
            unsafe { slots::release(old, script.program.module.globals.types[start]) };
            Ok(())
        })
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
            None => {
                !matches!(self.urgent, Urgent::Nothing)
                    || !self.queue.is_empty() && self.held_until().is_none()
            }
        }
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
        let top = self.activity.as_ref().and_then(|activity| activity.fibre.frames().last());
        let stack = top.map_or(0, |top| {
            top.stack + i64::from(top.code().scopes[top.site().origin.scope as usize].inlined_bytes)
        });
        (i64::from(self.memory_limit) - self.room + stack) as u32
    }

    /// Its memory limit, in bytes.
    pub fn memory_limit(&self) -> u32 {
        self.memory_limit
    }

    /// The limit that its host gave it, which the script may have lowered.
    pub fn memory_ceiling(&self) -> u32 {
        self.memory_ceiling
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
        let meter = Meter::new(self.room, 0);
        let result = meter.install(|| work(self));
        self.room = meter.room.get();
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
        self.metered(|script| {
            for (&bits, &ty) in
                mem::take(&mut script.globals).iter().zip(&script.program.module.globals.types)
            {
                // SAFETY: each global owns its value.
                unsafe { slots::release(bits, ty) }
            }
        });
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

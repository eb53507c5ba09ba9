//! A running instance of a program: its globals, LSL state, queue and timer, and the frames of the handler
//! that it is in.
//!
//! A script does nothing by itself. Its host posts events and calls [`Script::run`], which returns whenever
//! fuel runs out or the script must wait. Only a [host's function](crate::HostFunction) runs above the script's frames.

mod answers;
mod direct;
mod driver;
mod events;
mod services;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem};

use lunatik_ir::native::Context;
use lunatik_ir::routine::scramble;
use lunatik_lso::{BodyId, Event, EventRef, Value};
use lunatik_value::Meter;
use lunatik_vm::Program;
use lunatik_vm::rebuild::{self, OwnedFrame};

pub(crate) use driver::{Observer, Step, drive};

pub use self::direct::FunctionCall;
use crate::activity::{Activity, Wait};
use crate::arguments::CallError;
use crate::extras::{Extras, PostMortem};
use crate::fault::{Fault, FaultKind, Location, Trace};
use crate::globals::Globals;
use crate::lsl_state::LslState;
use crate::memory::{MAX_MEMORY_LIMIT, Memory};
use crate::queue::Queue;
use crate::rare::Rare;
use crate::status::{Status, Transition};
use crate::time::{SERVER_TICK, since};
use crate::words::Words;

/// What runs before any queued event.
#[derive(Debug, Default)]
pub(crate) enum Urgent {
    #[default]
    Nothing,
    /// `state_entry`, with what led to it until the host has taken that.
    Entry(Option<Transition>),
    /// `state_exit`, on the way to the LSL state that is chosen.
    Exit,
    /// The call that is among its rare parts.
    Call,
}

/// An instance of a program.
pub struct Script {
    pub(crate) program: Arc<Program>,
    pub(crate) name: Arc<str>,
    pub(crate) globals: Globals,
    pub(crate) activity: Option<Box<Activity>>,
    pub(crate) urgent: Urgent,
    pub(crate) queue: Queue,
    pub(crate) rare: Rare,
    pub(crate) extras: Option<Box<Extras>>,
    pub(crate) memory: Memory,
    pub(crate) state: LslState,
}

// SAFETY: no counted value leaves a script, so all references to one move with it, and `&Script` is not
// `Sync`. Its frames point into its program, which is shared safely.
unsafe impl Send for Script {}

impl Script {
    /// A script that is about to run its `state_entry`.
    pub fn new(program: Arc<Program>, name: Arc<str>, memory_limit: u32) -> Self {
        let globals = &program.module().globals;
        Self {
            name,
            globals: Globals { slots: Words::new(&globals.initial, 1) },
            activity: None,
            urgent: Urgent::Entry(None),
            queue: Queue::default(),
            rare: Rare::default(),
            extras: None,
            memory: Memory::new(memory_limit, globals.bytes),
            state: LslState::new(program.image(), 0),
            program,
        }
    }

    /// Starts afresh at once. It also clears a fault.
    pub fn reset(&mut self) {
        let fresh = Self::new(Arc::clone(&self.program), Arc::clone(&self.name), self.memory.ceiling);
        let old = mem::replace(self, fresh);
        self.memory.balance = old.memory.balance.emptied(self.memory.balance.available);
        self.urgent = Urgent::Entry(Some(Transition::Reset));
        let layout = &self.program.module().globals;
        self.globals.set_draws(layout, old.globals.draws(layout));
    }

    /// As [`reset`](Self::reset), but at most once in each of the region's frames: after a second, `state_entry` waits
    /// for the next. So a script that resets itself again and again lets time pass.
    pub fn reset_once_a_frame(&mut self, now: Duration) {
        // Its own clock was started by the last reset, if not since.
        let is_again =
            self.rare.time_origin().is_some_and(|origin| since(origin, now) < since(0, SERVER_TICK));
        self.reset();
        let start = if is_again { now + SERVER_TICK } else { now };
        self.rare.make().time_origin = Some(since(0, start));
        self.extras = is_again
            .then(|| Box::new(Extras { next_event_at: start, is_holding_event: true, ..Extras::default() }));
    }

    /// Stops the script with a fault, wherever it is. On [`FaultKind::Budget`] it is [released](Self::release) too.
    pub fn fail(&mut self, kind: FaultKind) -> Fault {
        let trace = Trace::of(self.activity.iter().flat_map(|activity| activity.fibre.frames()));
        let post_mortem = self.take_post_mortem();
        self.drop_activity();
        (self.urgent, self.queue) = Default::default();
        self.rare.get_mut().into_iter().for_each(|rare| (rare.timer, rare.call) = (None, None));
        if kind == FaultKind::Budget {
            self.release();
        }
        // Only now, as the system may have had no memory for it.
        let fault = Fault::new(kind, self.program.image(), trace);
        self.extras = post_mortem.is_some().then(|| Box::new(Extras { post_mortem, ..Extras::default() }));
        self.rare.make().fault = Some(Box::new(fault.clone()));
        fault
    }

    /// Where it is, if it is in a handler or a call.
    pub fn location(&self) -> Option<Location> {
        let (body, origin) = self.activity.as_ref()?.fibre.top()?.calls().next()?;
        Some(Location::new(self.program.image(), body, origin.offset))
    }

    /// The event whose handler it is in.
    pub fn event_in_hand(&self) -> Option<EventRef> {
        let (body, _) = self.activity.as_ref()?.fibre.frames().next()?.calls().last()?;
        Some(self.program.image().handler(body)?.event)
    }

    /// Whether it has been reset or has changed its LSL state, and nobody has [taken](Self::take_transition) that yet.
    #[inline]
    pub fn has_transition(&self) -> bool {
        matches!(self.urgent, Urgent::Entry(Some(_)))
    }

    /// The name that `llGetScriptName` gives.
    #[inline]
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
                Urgent::Exit | Urgent::Call => true,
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
        if self.rare.timer().is_none() && self.activity.is_none() && self.extras.is_none() {
            return None;
        }
        self.earliest_wake()
    }

    fn earliest_wake(&self) -> Option<Duration> {
        let tick =
            self.rare.timer().filter(|_| !self.queue.holds_timer() && self.handler(Event::TIMER).is_some());
        let sleep = self.activity.as_ref().and_then(|activity| match activity.wait {
            Wait::Until(end, _) => Some(end),
            _ => None,
        });
        sleep.into_iter().chain(tick.map(|timer| timer.due)).chain(self.held_until()).min()
    }

    /// Whether a handler or a call is under way.
    #[inline]
    pub fn is_busy(&self) -> bool {
        self.activity.is_some() || matches!(self.urgent, Urgent::Call)
    }

    /// What it has stopped on.
    #[inline]
    pub fn fault(&self) -> Option<&Fault> {
        self.rare.fault()
    }

    /// The number of its LSL state; `default` is 0.
    pub fn lsl_state(&self) -> u32 {
        self.state.number
    }

    /// How many events are waiting.
    #[inline]
    pub fn queue_len(&self) -> usize {
        self.queue.len()
    }

    /// What its globals, frames, texts and lists count against its limit, in bytes.
    pub fn memory_used(&self) -> u32 {
        (i64::from(self.memory.limit) - self.memory.balance.available + self.stack_bytes()) as u32
    }

    /// Its memory limit, in bytes.
    pub fn memory_limit(&self) -> u32 {
        self.memory.limit
    }

    /// The limit that its host gave it, which the script may have lowered.
    pub fn memory_ceiling(&self) -> u32 {
        self.memory.ceiling
    }

    /// The body that handles an event in the present LSL state.
    #[inline]
    pub fn handler(&self, event: impl Into<EventRef>) -> Option<BodyId> {
        self.state.handler(event.into())
    }

    /// A copy of the global of that index. After a fault, one that was being changed may be empty.
    pub fn global(&self, index: usize) -> Option<Value> {
        self.globals.get(self.program.module(), index)
    }

    /// Replaces the global of that index, if the value fits in its memory.
    pub fn set_global(&mut self, index: usize, value: &Value) -> Result<(), CallError> {
        self.memory
            .beside(self.stack_bytes(), || self.globals.set(self.program.module(), index, value.clone()))?;
        let program = self.program.clone().suiting(&self.globals.slots);
        if !Arc::ptr_eq(&program, &self.program) {
            self.move_to(program);
        }
        Ok(())
    }

    /// Chooses what `llFrand`, `llListRandomize` and `llGenerateKey` will give. `seed` is asked only if the
    /// image calls one. A reset does not repeat them.
    #[inline]
    pub fn seed(&mut self, seed: impl FnOnce() -> u64) {
        let layout = &self.program.module().globals;
        self.globals.set_draws(layout, layout.draws.map(|_| seed()));
    }

    /// Starts another stream of random draws, even in the middle of a handler: code keeps no draw across a stop.
    /// Seeds that are close to each other give streams that lie far apart.
    pub fn reseed(&mut self, seed: u64) {
        self.seed(|| scramble(seed));
    }

    /// Whether a [`Probe`](crate::Probe) is attached to it.
    pub fn is_debugged(&self) -> bool {
        self.program.debug_polls().is_some()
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
        // A paused script keeps the time elapsed in place of the origin. `since` converts either way.
        if let Some(rare) = self.rare.get_mut() {
            rare.time_origin = rare.time_origin.map(|time| since(time, now));
            rare.timer.iter_mut().for_each(|timer| timer.due = change(timer.due));
        }
        if let Some(Activity { wait: Wait::Until(end, _), .. }) = self.activity.as_deref_mut() {
            *end = change(*end);
        }
        self.extras.iter_mut().for_each(|extras| extras.next_event_at = change(extras.next_event_at));
    }

    /// Gives it another memory limit. If its texts, lists and frames no longer fit, it faults and is
    /// [released](Self::release).
    pub fn set_memory_limit(&mut self, limit: u32) {
        let limit = limit.min(MAX_MEMORY_LIMIT);
        self.memory.set_limit(limit);
        self.memory.ceiling = limit;
        if self.memory_used() > limit.max(self.program.module().globals.bytes) {
            self.fail(FaultKind::Memory);
            self.release();
        }
    }

    /// About the bytes that it keeps allocated, erring high: its globals, texts, lists, frames and waiting
    /// events. What it shares with the other scripts of its program is left out. It takes constant time.
    #[inline(always)]
    pub fn footprint(&self) -> usize {
        let data = self.globals.slots.size() * size_of::<u64>() + self.memory.balance.held_bytes();
        let is_idle = self.activity.is_none() && self.extras.is_none();
        data + self.queue.footprint()
            + self.rare.footprint()
            + if is_idle { 0 } else { self.footprint_of_rest() }
    }

    /// Whether its queue holds more than one small event.
    #[inline(always)]
    pub fn has_heavy_queue(&self) -> bool {
        self.queue.is_heavy()
    }

    /// The part of its footprint that a handler which runs to its end can change much.
    #[inline(always)]
    pub fn data_bytes(&self) -> usize {
        self.memory.balance.held_bytes()
    }

    fn footprint_of_rest(&self) -> usize {
        let of_extras = |it: &Extras| size_of::<Extras>() + it.detail_bytes;
        self.activity.as_deref().map_or(0, Activity::footprint) + self.extras.as_deref().map_or(0, of_extras)
    }

    /// Lets its texts, lists and frames take about so many more bytes than they do now, or any number. Past
    /// that it stops on [`FaultKind::Budget`](crate::FaultKind::Budget), before it allocates. Blocks that the
    /// thread has cached, 1 MiB at most, are not refused. The cap outlasts a reset.
    #[inline]
    pub fn cap_growth(&mut self, bytes: Option<usize>) {
        self.memory.balance.cap_growth(bytes);
    }

    /// Frees the texts and lists in its globals, which get their first values again. It is for a script that
    /// has faulted.
    pub fn release(&mut self) {
        self.memory.balance.metered(|| self.globals.release(&self.program.module().globals));
    }

    /// Moves to a [variant](Program::variant) of its program, even in the middle of a handler. A script that is
    /// debugged stays so.
    ///
    /// # Panics
    /// If `program` is not one.
    pub fn rebind(&mut self, program: Arc<Program>) {
        let debug_polls = self.program.debug_polls().cloned();
        self.move_to(
            debug_polls.map_or_else(|| program.plain().clone(), |polls| program.debug_variant(polls)),
        );
    }

    pub(crate) fn move_to(&mut self, program: Arc<Program>) {
        assert!(std::ptr::eq(program.module(), self.program.module()), "a script keeps its image");
        // SAFETY: the module is the same.
        unsafe { self.rebuild(program.suiting(&self.globals.slots), |_, _| {}) };
    }

    /// Rebuilds its frames in that program, after `edit` has seen each. If the host has no memory for the new
    /// frames, the script faults.
    ///
    /// # Safety
    /// `program` is of its module.
    pub(crate) unsafe fn rebuild(&mut self, program: Arc<Program>, edit: impl FnMut(usize, &mut OwnedFrame)) {
        let meter = Meter::of(self.memory.balance, 0);
        if let Some(Activity { fibre, .. }) = self.activity.as_deref_mut() {
            meter.install(|| {
                // SAFETY: the caller's promise, and the script keeps the new program from here on.
                let copy = unsafe { rebuild::copy(fibre, &program, edit) };
                mem::replace(fibre, copy).clear();
            });
        }
        let shortage = meter.revive();
        (self.program, self.memory.balance) = (program, meter.balance());
        shortage.into_iter().for_each(|why| _ = self.fail(why.into()));
    }

    /// What its frames count against its limit.
    #[inline]
    pub(crate) fn stack_bytes(&self) -> i64 {
        self.activity.as_ref().map_or(0, |activity| activity.fibre.stack_bytes())
    }

    #[inline]
    fn held_until(&self) -> Option<Duration> {
        let extras = self.extras.as_ref().filter(|extras| extras.is_holding_event && self.activity.is_none());
        extras.map(|extras| extras.next_event_at)
    }

    #[cold]
    pub(crate) fn stop_on(&mut self, kind: FaultKind) -> Status {
        self.fail(kind);
        Status::Faulted
    }

    fn drop_activity(&mut self) {
        if let Some(mut activity) = self.activity.take() {
            self.memory.balance.metered(|| activity.fibre.clear());
        }
        self.state.chosen = Context::NO_STATE;
    }

    /// Takes the frames and the queue of a script that is about to fault, if it is debugged.
    pub(crate) fn take_post_mortem(&mut self) -> Option<Box<PostMortem>> {
        if let Some(earlier) = self.extras.as_mut().and_then(|extras| extras.post_mortem.take()) {
            return Some(earlier);
        }
        self.is_debugged().then(|| {
            let fibre = self.activity.take().map(|activity| activity.fibre).unwrap_or_default();
            Box::new(PostMortem { fibre, queue: mem::take(&mut self.queue), _program: self.program.clone() })
        })
    }

    pub(crate) fn drop_post_mortem(&mut self) {
        if let Some(mut post_mortem) =
            self.extras.take_if(|extras| extras.post_mortem.is_some()).and_then(|it| it.post_mortem)
        {
            self.memory.balance.metered(|| post_mortem.fibre.clear());
        }
    }

    pub(crate) fn post_mortem(&self) -> Option<&PostMortem> {
        self.extras.as_ref()?.post_mortem.as_deref()
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        self.drop_activity();
        self.drop_post_mortem();
        self.release();
    }
}

impl fmt::Debug for Script {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Script")
            .field("name", &self.name)
            .field("lsl_state", &self.lsl_state())
            .finish_non_exhaustive()
    }
}

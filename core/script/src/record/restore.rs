//! Makes a script from a record, which may come from anywhere.
//!
//! What it lets through:
//!
//! - every global has its declared kind, and every text is UTF-8;
//! - every waiting event has a handler in the LSL state, and that handler's arguments;
//! - the first frame is such a handler, and each other is of the function that the one before it calls;
//! - every frame is at a reachable instruction, and holds only what the verifier proved is there;
//! - what the last frame waits for is what its instruction asks for, and an answer has its type;
//! - the script fits its memory limit, or is overdrawn by no more than a script that runs can be;
//! - its frames take a bounded amount of memory, and took a bounded amount of lifting.
//!
//! Frames that fit only without their operands are taken *on credit*: their operands count nothing until they return.

use std::sync::Arc;
use std::time::Duration;

use lunatik_ir::{DEEPEST_INLINING, Slot, proven};
use lunatik_lso::{Action, BodyId, Builtin, BuiltinRef, Event, Type, Value};
use lunatik_value::Meter;
use lunatik_vm::rebuild::{OwnedFrame, Rebuilder};
use lunatik_vm::{Fibre, Program, escape_controls};

use super::bytes::Input;
use super::values::{OVERRUN_BYTES, Reader};
use super::{FRAME_ORIGIN, HAS_DETAIL, RestoreError, Result, fault, flag, phase, plain, tag, wait};
use crate::activity::{Activity, Job, Wait};
use crate::arguments::Arguments;
use crate::fault::{Fault, FaultKind, INNERMOST_CALLS, Location, SHORT_OF_MEMORY};
use crate::lsl_state::LslState;
use crate::memory::STACK_BYTES;
use crate::queue::QUEUE_CAPACITY;
use crate::script::{Script, Urgent};
use crate::time::{SERVER_TICK, Timer, since};

/// The weight of code that one record may have lifted: so much, and so much more for each step of the image.
const LIFTED_WEIGHT: usize = 400_000;
const LIFTED_WEIGHT_PER_STEP: usize = 16;
/// The registers that frames on credit may need for each byte of the limit. Records that count nothing for operands
/// need up to five. Each byte of the record allows one more, and so does the largest frame.
const REGISTERS_PER_BYTE: usize = 8;
/// Script time stops at 146 years, so that it can be added to.
const LONGEST_LIFE_NANOSECONDS: u128 = 1 << 62;

struct Restorer<'a> {
    script: &'a mut Script,
    program: &'a Program,
    input: Input<'a>,
    meter: &'a Meter,
    now: Option<Duration>,
    age: Duration,
    flags: u8,
    /// How far it may be over its limit.
    overdraft: i64,
    most_registers: usize,
    /// What the frames count without their operands, as far as they must fit.
    checked_stack: i64,
    values: Reader<'a>,
    plain: plain::Reader,
}

impl Script {
    /// The script that [`save`](Self::save) wrote, in a program of the same image.
    ///
    /// `now` is the host's clock, and `age` how long the script has gone on waiting since the record was
    /// written. With no clock the script is [paused](Self::pause), and has not aged.
    pub fn restore(
        program: Arc<Program>,
        name: Arc<str>,
        memory_ceiling: u32,
        record: &[u8],
        now: Option<Duration>,
        age: Duration,
    ) -> std::result::Result<Self, RestoreError> {
        let mut script = Self::new(program, name, memory_ceiling);
        // SAFETY: the script holds its program, or one that holds it, until after the last use of this.
        let program = unsafe { &*Arc::as_ptr(&script.program) };
        let meter = Meter::new(script.memory.balance.available + OVERRUN_BYTES, 0);
        let ceiling = script.memory.ceiling;
        let restored = meter.install(|| {
            let mut restorer = Restorer {
                values: Reader::new(program.module(), ceiling, program.module().most_unpooled_bytes()),
                plain: plain::Reader::default(),
                script: &mut script,
                program,
                input: Input::new(record),
                meter: &meter,
                now,
                age: now.map_or(Duration::ZERO, |_| age),
                flags: 0,
                overdraft: 0,
                most_registers: REGISTERS_PER_BYTE * ceiling as usize + record.len() + usize::from(u16::MAX),
                checked_stack: 0,
            };
            let read = restorer.all();
            // Even after an error, as the script's values may refer to them until it is dropped.
            if let Some(constants) = restorer.values.take_constants() {
                restorer.script.rare.make().constants = Some(constants);
            }
            read.map(|()| (restorer.flags, restorer.overdraft, restorer.checked_stack))
        });
        if meter.revive().is_some() {
            return Err(RestoreError::Budget);
        }
        let (flags, overdraft, stack) = restored.map_err(|error| *error)?;
        fits(ceiling, meter.available.get() - OVERRUN_BYTES - stack).map_err(|error| *error)?;
        let spare = meter.available.get() - OVERRUN_BYTES - overdraft;
        script.memory.balance = meter.balance();
        script.memory.balance.available = spare - i64::from(ceiling - script.memory.limit);
        if let Some(Activity { fibre, .. }) = script.activity.as_deref_mut() {
            let below_top = fibre.top().map_or(0, |top| top.stack);
            if flags & flag::OVERDRAWN != 0
                || fibre.stack_bytes() > script.memory.balance.available
                || below_top > STACK_BYTES
            {
                fibre.grant_credit(&script.program);
            }
        }
        Ok(script)
    }
}

/// Fails if less than nothing is spare.
pub(super) fn fits(limit: u32, spare: i64) -> Result {
    if spare >= 0 {
        return Ok(());
    }
    Err(Box::new(RestoreError::Memory { needed: u64::from(limit) + spare.unsigned_abs(), limit }))
}

#[cold]
fn impossible(program: &Program, body: BodyId, offset: u32, why: &'static str) -> Box<RestoreError> {
    Box::new(RestoreError::Frame { body: program.image().body_name(body), offset, why })
}

impl<'a> Restorer<'a> {
    fn all(&mut self) -> Result {
        self.header()?;
        self.globals()?;
        self.queue()?;
        self.phase()?;
        self.input.end()
    }

    fn lsl_state(&self, number: u32) -> Result<u32> {
        let exists = (number as usize) < self.program.image().states().len();
        self.input.ensure(exists, "it names an LSL state that the image lacks").map(|()| number)
    }

    fn next_lsl_state(&mut self) -> Result<u32> {
        self.input.number().and_then(|number| self.lsl_state(number))
    }

    fn deadline(&mut self) -> Result<Duration> {
        Ok(self.now.unwrap_or_default().saturating_add(self.input.duration()?.saturating_sub(self.age)))
    }

    fn interval(&mut self) -> Result<Duration> {
        let interval = self.input.duration()?;
        self.input.ensure(interval >= SERVER_TICK, "an interval is shorter than a tick").map(|()| interval)
    }

    fn boolean(&mut self) -> Result<bool> {
        let byte = self.input.byte()?;
        self.input.ensure(byte <= 1, "a truth value is neither 0 nor 1").map(|()| byte == 1)
    }

    fn header(&mut self) -> Result {
        let flags = self.input.byte()?;
        self.input.ensure(flags & flag::UNKNOWN == 0, "it has an unknown flag")?;
        (self.flags, self.script.state) =
            (flags, LslState::new(self.program.image(), self.next_lsl_state()?));
        if flags & flag::OVERDRAWN != 0 {
            // What a debugger lends, and the globals themselves, which no script starts without.
            let globals = self.program.module().globals.bytes;
            self.overdraft = 2 * i64::from(self.script.memory.ceiling) + i64::from(globals);
            self.meter.available.set(self.meter.available.get() + self.overdraft);
        }
        if flags & flag::LIMIT != 0 {
            self.script.memory.limit = self.script.memory.ceiling.min(self.input.number()?);
        }
        if flags & flag::TIME != 0 {
            let elapsed = self.input.duration()?.saturating_add(self.age).as_nanos();
            let elapsed = elapsed.min(LONGEST_LIFE_NANOSECONDS) as i64;
            self.script.rare.make().time_origin = Some(self.now.map_or(elapsed, |now| since(elapsed, now)));
        }
        if flags & flag::RANDOM != 0 {
            let draws = u64::from_le_bytes(self.input.array()?);
            self.script.seed(|| draws);
        }
        if flags & flag::TIMER != 0 {
            self.script.rare.make().timer = Some(Timer { interval: self.interval()?, due: self.deadline()? });
        }
        if flags & flag::EVENT_DELAY != 0 {
            let (delay, end) = (self.interval()?, self.deadline()?);
            let extras = self.script.extras.get_or_insert_default();
            (extras.event_delay, extras.next_event_at) = (Some(delay), end);
        }
        if flags & flag::PROFILER != 0 {
            let profiler = (self.boolean()?, self.input.number()?);
            let extras = self.script.extras.get_or_insert_default();
            (extras.is_profiling, extras.peak_memory) = profiler;
        }
        Ok(())
    }

    fn globals(&mut self) -> Result {
        let (layout, mut has_set_any) = (&self.program.module().globals, false);
        for (slot, &ty) in self.script.globals.slots[..layout.declared_slots()].iter_mut().zip(&layout.types)
        {
            if !self.input.skip(tag::INITIAL) {
                // What it replaces is a constant, which nobody owns.
                let bits = self.values.slot(&mut self.input, ty)?;
                *slot = bits.ok_or_else(|| self.input.damaged("a global has the wrong type"))?;
                has_set_any = true;
            }
        }
        if has_set_any {
            self.script.program = self.script.program.clone().suiting(&self.script.globals.slots);
            // SAFETY: the script holds it from here on.
            self.program = unsafe { &*Arc::as_ptr(&self.script.program) };
        }
        Ok(())
    }

    fn queue(&mut self) -> Result {
        let image = self.program.image();
        for index in 0..usize::from(self.input.byte()?) {
            let marked = self.input.byte()?;
            let bit = marked & !HAS_DETAIL;
            let handlers = image.states()[self.script.state.number as usize].bodies();
            let event =
                handlers.filter_map(|body| Some(image.handler(body)?.event)).find(|event| event.bit() == bit);
            let event = event.ok_or_else(|| self.input.damaged("a waiting event has no handler"))?;
            let has_place = index < QUEUE_CAPACITY || index == QUEUE_CAPACITY && event == Event::CHANGED;
            self.input.ensure(has_place, "too many events wait")?;
            let types = &image.event_signature(event).parameters;
            let values = self.plain.values(&mut self.input, types)?;
            let arguments = if marked & HAS_DETAIL == 0 {
                let general = || Arguments::general(values[..].into(), false);
                Arguments::words(&values, types).unwrap_or_else(general)
            } else {
                self.script.extras.get_or_insert_default();
                Arguments::with_detail(&values, self.detail()?)
            };
            self.script.queue.insert(event, arguments);
        }
        Ok(())
    }

    fn detail(&mut self) -> Result<Value> {
        Ok(self.plain.values(&mut self.input, &[Type::List])?.remove(0))
    }

    fn phase(&mut self) -> Result {
        self.script.urgent = Urgent::Nothing;
        match self.input.byte()? {
            phase::IDLE => {}
            phase::BEFORE_ENTRY => self.script.urgent = Urgent::Entry(None),
            phase::BEFORE_EXIT => {
                (self.script.urgent, self.script.state.chosen) = (Urgent::Exit, self.exit()?)
            }
            phase::IN_HANDLER => self.activity(Job::Handler)?,
            phase::IN_HANDLER_WITH_DETAIL => {
                let detail = self.detail()?;
                self.script.extras.get_or_insert_default().set_detail(Some(detail));
                self.activity(Job::Handler)?;
            }
            phase::IN_EXIT => self.exit().and_then(|to| self.activity(Job::Exit(to)))?,
            phase::FAULTED => self.script.rare.make().fault = Some(Box::new(self.fault()?)),
            _ => return Err(self.input.damaged("its phase is unknown")),
        }
        Ok(())
    }

    /// The LSL state that `state_exit` leads to.
    fn exit(&mut self) -> Result<u32> {
        self.input
            .ensure(self.script.handler(Event::STATE_EXIT).is_some(), "its LSL state has no state_exit")?;
        self.next_lsl_state()
    }

    fn activity(&mut self, job: Job) -> Result {
        if let Some(chosen) = self.input.number::<u32>()?.checked_sub(1) {
            self.script.state.chosen = self.lsl_state(chosen)?;
        }
        let awaited = self.input.byte()?;
        let mut activity = Box::<Activity>::default();
        activity.job = job;
        let action = self.frames(&mut activity.fibre, job, awaited != wait::FUEL);
        let wait = action.and_then(|action| self.wait(awaited, action));
        // Even after an error, as the script then releases what the frames hold.
        let activity = self.script.activity.insert(activity);
        activity.wait_for(wait?);
        Ok(())
    }

    /// Gives the instruction that the last frame is at.
    fn frames(&mut self, fibre: &mut Fibre, job: Job, is_waiting: bool) -> Result<&'a Action> {
        let (program, module) = (self.program, self.program.module());
        let depth = self.input.count()?;
        let unchecked = if self.flags & flag::OVERDRAWN == 0 { 0 } else { DEEPEST_INLINING - 1 };
        let (mut rebuilder, mut last, mut stack) = (Rebuilder::new(fibre, program), None, 0);
        for index in 0..depth {
            let (body, offset) = (BodyId(self.input.number()?), self.input.number()?);
            let is_handler =
                || program.image().handler(body).is_some_and(|it| it.state == self.script.state.number);
            let (is_expected, why) = match (last, job) {
                (Some(action), _) => (
                    action == &Action::Call(body),
                    "a frame is not of the function that the one before it calls",
                ),
                (None, Job::Exit(_)) => (
                    self.script.handler(Event::STATE_EXIT) == Some(body),
                    "its first frame is not state_exit",
                ),
                (None, _) => (is_handler(), "its first frame is not a handler of its LSL state"),
            };
            self.input.ensure(is_expected, why)?;
            let refuse = |why| impossible(program, body, offset, why);
            let proof = module.body(body);
            let step =
                proof.step_at(offset).ok_or_else(|| refuse("no reachable instruction starts there"))?;
            let action = &proof.steps[step].action;
            let waits = match (index + 1 == depth, action) {
                (true, _) if !is_waiting => false,
                (true, Action::CallBuiltin(_) | Action::Print(_) | Action::Sleep)
                | (false, Action::Call(_)) => true,
                _ => return Err(refuse("the instruction there does not wait for that")),
            };
            let mut frame = OwnedFrame::new(program, body, step, waits);
            let slots = proven(module, body, frame.start());
            self.fill(&mut frame, &slots, refuse)?;
            // SAFETY: the script keeps the program, and the call is checked above.
            unsafe { rebuilder.push(frame) };
            let limit = LIFTED_WEIGHT + LIFTED_WEIGHT_PER_STEP * module.total_steps;
            if rebuilder.lifted > limit {
                return Err(Box::new(RestoreError::TooManyPlaces { weight: rebuilder.lifted, limit }));
            }
            if rebuilder.live_registers > self.most_registers {
                let needed = 4 * rebuilder.live_registers as u64;
                return Err(Box::new(RestoreError::Memory { needed, limit: self.script.memory.ceiling }));
            }
            stack += i64::from(module.frame_bytes(body));
            if index == 0 || index + unchecked < depth {
                self.checked_stack = stack;
                fits(self.script.memory.ceiling, self.meter.available.get() - OVERRUN_BYTES - stack)?;
            }
            last = Some(action);
        }
        rebuilder.finish();
        last.ok_or_else(|| self.input.damaged("a handler has no frame"))
    }

    fn fill(
        &mut self,
        frame: &mut OwnedFrame,
        slots: &[Slot],
        refuse: impl Fn(&'static str) -> Box<RestoreError>,
    ) -> Result {
        let mut next = self.next_position(FRAME_ORIGIN)?;
        for slot in slots {
            let bits = if next == Some(slot.position) {
                let bits = self.values.slot(&mut self.input, slot.ty)?;
                bits.ok_or_else(|| refuse("a value has the wrong type"))?
            } else if let Some(constant) = slot.constant {
                (constant as u32).into()
            } else {
                continue;
            };
            // SAFETY: it is of the slot's type, and we own it.
            unsafe { frame.set(slot.position, slot.ty, bits) };
            if slot.is_byte && bits > 0xff || slot.constant.is_some_and(|constant| constant != bits as i32) {
                return Err(refuse("an operand is not what the code has pushed"));
            }
            if next == Some(slot.position) {
                next = self.next_position(slot.position)?;
            }
        }
        next.map_or(Ok(()), |_| Err(refuse("it has a value where the code has none")))
    }

    fn next_position(&mut self, previous: i32) -> Result<Option<i32>> {
        let distance = self.input.number::<u32>()?;
        Ok((distance > 0).then(|| previous.saturating_add_unsigned(distance)))
    }

    fn wait(&mut self, awaited: u8, action: &Action) -> Result<Wait> {
        let builtin = if let &Action::CallBuiltin(builtin) = action { Some(builtin) } else { None };
        Ok(match (awaited, builtin) {
            (wait::FUEL, _) => Wait::Fuel,
            (wait::ANSWER, Some(builtin)) => Wait::Answer(builtin, None),
            (wait::ANSWER_TO_ARGUMENTS, Some(builtin)) => {
                let types = &self.program.image().builtin_signature(builtin).parameters;
                Wait::Answer(builtin, Some(self.plain.values(&mut self.input, types)?.into_iter().collect()))
            }
            (wait::TURN, _) => Wait::Delay(None, self.answer(builtin)?),
            (wait::DELAY, _) => Wait::Delay(Some(self.input.duration()?), self.answer(builtin)?),
            (wait::SLEEP, _) => Wait::Until(self.deadline()?, self.answer(builtin)?),
            _ => return Err(self.input.damaged("its last frame cannot wait for that")),
        })
    }

    fn answer(&mut self, builtin: Option<BuiltinRef>) -> Result<Option<Value>> {
        let result = builtin.and_then(|builtin| self.program.image().builtin_signature(builtin).result);
        Ok(self.plain.values(&mut self.input, result.as_slice())?.pop())
    }

    fn fault(&mut self) -> Result<Fault> {
        let Script { queue, rare, extras, .. } = &*self.script;
        let is_idle = queue.is_empty() && rare.timer().is_none() && extras.is_none();
        self.input.ensure(is_idle, "it has a fault and work to do")?;
        let kind = match self.input.byte()? {
            fault::MATH => Some(FaultKind::Math),
            fault::MEMORY => Some(FaultKind::Memory),
            fault::UNSUPPLIED => Builtin::by_number(self.input.number()?).map(FaultKind::Unsupplied),
            fault::HOST => Some(match self.input.text()? {
                SHORT_OF_MEMORY => FaultKind::Budget,
                reason => FaultKind::Host(reason.into()),
            }),
            _ => None,
        };
        let kind = kind.ok_or_else(|| self.input.damaged("its fault is unknown"))?;
        let (omitted_calls, count) = (self.input.number()?, self.input.byte()?);
        self.input.ensure(usize::from(count) <= INNERMOST_CALLS + 1, "its backtrace is too long")?;
        let backtrace = (0..count).map(|_| {
            let (body, offset) = (escape_controls(self.input.text()?), self.input.number()?);
            let has_source = self.boolean()?;
            let source =
                has_source.then(|| Result::Ok((escape_controls(self.input.text()?), self.input.number()?)));
            Ok(Location { body, offset, source: source.transpose()? })
        });
        Ok(Fault { kind, backtrace: backtrace.collect::<Result<_>>()?, omitted_calls })
    }
}

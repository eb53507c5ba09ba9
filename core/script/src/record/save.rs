//! Writes a script's record.

use std::time::Duration;

use lunatik_ir::{SiteKind, Ty};
use lunatik_lso::Value;
use lunatik_vm::portable;

use super::bytes::Put;
use super::values::{Holder, Numbers};
use super::{FRAME_ORIGIN, HAS_DETAIL, fault, flag, phase, plain, tag, wait};
use crate::activity::{Activity, Job, Wait};
use crate::fault::{Fault, FaultKind};
use crate::script::{Script, Urgent};
use crate::time::since;

struct Saver<'a> {
    script: &'a Script,
    out: &'a mut Vec<u8>,
    /// A paused script's deadlines count from zero.
    now: Duration,
    values: Numbers,
    plain: Numbers,
    /// Texts are numbered by address, so the copies of a packet's must stay as long as the numbers.
    copies: Vec<Value>,
}

impl Script {
    /// Appends its record, from which [`restore`](Self::restore) makes the same script again. `now` is the
    /// host's clock, or `None` if the script is [paused](Self::pause).
    ///
    /// A [call by the host](Self::begin_call) is left out, as if it were [abandoned](Self::abandon_call).
    pub fn save(&mut self, now: Option<Duration>, out: &mut Vec<u8>) {
        let elapsed = self.rare.time_origin().map(|origin| now.map_or(origin, |now| since(origin, now)));
        let (values, plain, copies) = Default::default();
        let mut saver = Saver { script: self, out, now: now.unwrap_or_default(), values, plain, copies };
        saver.header(elapsed);
        saver.globals();
        saver.queue();
        saver.phase();
    }
}

impl Saver<'_> {
    fn header(&mut self, elapsed_nanoseconds: Option<i64>) {
        let (script, out) = (self.script, &mut *self.out);
        let (start, mut flags) = (out.len(), 0);
        out.push(0);
        out.number(script.state.number);
        if script.memory.limit < script.memory.ceiling {
            flags |= flag::LIMIT;
            out.number(script.memory.limit);
        }
        if let Some(elapsed) = elapsed_nanoseconds {
            flags |= flag::TIME;
            out.number(elapsed.max(0) as u64);
        }
        if let Some(draws) = script.globals.draws(&script.program.module().globals) {
            flags |= flag::RANDOM;
            out.extend(draws.to_le_bytes());
        }
        if let Some(timer) = script.rare.timer() {
            flags |= flag::TIMER;
            out.duration(timer.interval);
            out.duration(timer.due.saturating_sub(self.now));
        }
        if let Some(extras) = &script.extras {
            if let Some(delay) = extras.event_delay {
                flags |= flag::EVENT_DELAY;
                out.duration(delay);
                out.duration(extras.next_event_at.saturating_sub(self.now));
            }
            if extras.is_profiling || extras.peak_memory > 0 {
                flags |= flag::PROFILER;
                out.push(extras.is_profiling.into());
                out.number(extras.peak_memory);
            }
        }
        let is_on_credit = script.activity.as_ref().is_some_and(|activity| activity.fibre.is_on_credit());
        if is_on_credit || script.memory_used() > script.memory.limit {
            flags |= flag::OVERDRAWN;
        }
        out[start] = flags;
    }

    fn globals(&mut self) {
        let layout = &self.script.program.module().globals;
        let slots = &self.script.globals.slots[..layout.declared_slots()];
        for (slot, (&bits, &ty)) in slots.iter().zip(&layout.types).enumerate() {
            if layout.is_initial(slot, bits) {
                self.out.push(tag::INITIAL);
            } else {
                // SAFETY: a global's slot holds a value of its type, and the script is borrowed.
                unsafe { self.values.slot(self.out, ty, bits, Holder::Owner) }
            }
        }
    }

    fn queue(&mut self) {
        let script = self.script;
        self.out.push(script.queue.len() as u8);
        for (event, arguments) in script.queue.iter() {
            self.out.push(event.bit() | arguments.detail().map_or(0, |_| HAS_DETAIL));
            let values = arguments.values(&script.program.image().event_signature(*event).parameters);
            self.plain(&values);
            self.copies.extend(values.into_iter().filter(|value| value.text_bytes() > 0));
            self.plain(arguments.detail().map_or(&[], std::slice::from_ref));
        }
    }

    fn plain(&mut self, values: &[Value]) {
        values.iter().for_each(|value| plain::write(self.out, &mut self.plain, value));
    }

    fn phase(&mut self) {
        let script = self.script;
        match (script.rare.fault(), script.activity.as_deref(), &script.urgent) {
            (Some(fault), ..) => self.fault(fault),
            (_, Some(activity @ Activity { job: Job::Handler, .. }), _) => {
                let detail = script.extras.as_ref().map_or(&[][..], |extras| extras.detail.as_slice());
                let phase = if detail.is_empty() { phase::IN_HANDLER } else { phase::IN_HANDLER_WITH_DETAIL };
                self.out.push(phase);
                self.plain(detail);
                self.activity(activity);
            }
            (_, Some(activity @ &Activity { job: Job::Exit(to), .. }), _) => {
                self.out.push(phase::IN_EXIT);
                self.out.number(to);
                self.activity(activity);
            }
            (.., Urgent::Entry(_)) => self.out.push(phase::BEFORE_ENTRY),
            (.., Urgent::Exit) => {
                self.out.push(phase::BEFORE_EXIT);
                self.out.number(script.state.chosen);
            }
            (.., Urgent::Nothing | Urgent::Call) => self.out.push(phase::IDLE),
        }
    }

    fn activity(&mut self, activity: &Activity) {
        self.out.number(self.script.state.chosen.wrapping_add(1));
        self.out.push(match activity.wait {
            Wait::Fuel => wait::FUEL,
            Wait::Answer(_, None) => wait::ANSWER,
            Wait::Answer(_, Some(_)) => wait::ANSWER_TO_ARGUMENTS,
            Wait::Word(_) | Wait::Delay(None, _) => wait::TURN,
            Wait::Delay(Some(_), _) => wait::DELAY,
            Wait::Until(..) => wait::SLEEP,
        });
        self.out.number(portable::depth(&activity.fibre) as u64);
        portable::describe(&activity.fibre, |frame| {
            self.out.number(frame.body.0);
            self.out.number(frame.offset);
            let mut previous = FRAME_ORIGIN;
            for (position, ty, bits) in frame.values() {
                if bits as u32 != 0 || matches!(ty, Ty::Double | Ty::Text | Ty::List) && bits != 0 {
                    self.out.number(position.abs_diff(previous));
                    previous = position;
                    // SAFETY: a frame state's values are alive at its site, and the script is borrowed.
                    unsafe { self.values.slot(self.out, ty, bits, Holder::Frame) }
                }
            }
            self.out.push(0);
        });
        match &activity.wait {
            Wait::Fuel | Wait::Word(None) => {}
            Wait::Answer(_, arguments) => self.plain(arguments.as_deref().unwrap_or_default()),
            Wait::Word(Some(_)) => {
                let SiteKind::HostCall(request) = activity.fibre.top().expect("it waits").site().kind else {
                    unreachable!("only a host call has an answer")
                };
                let (_, result) = request.signature(self.script.program.module());
                self.plain(result.and_then(|ty| self.script.unused_answer(ty)).as_slice());
            }
            Wait::Delay(delay, answer) => {
                delay.inspect(|&delay| self.out.duration(delay));
                self.plain(answer.as_slice());
            }
            Wait::Until(end, answer) => {
                self.out.duration(end.saturating_sub(self.now));
                self.plain(answer.as_slice());
            }
        }
    }

    fn fault(&mut self, Fault { kind, backtrace, omitted_calls }: &Fault) {
        let out = &mut *self.out;
        out.push(phase::FAULTED);
        match kind {
            FaultKind::Math => out.push(fault::MATH),
            FaultKind::Memory => out.push(fault::MEMORY),
            FaultKind::Unsupplied(builtin) => {
                out.push(fault::UNSUPPLIED);
                out.number(builtin.number());
            }
            FaultKind::Budget | FaultKind::Host(_) => {
                out.push(fault::HOST);
                out.text(&kind.to_string());
            }
        }
        out.number(*omitted_calls as u64);
        out.push(backtrace.len() as u8);
        for location in backtrace {
            out.text(&location.body);
            out.number(location.offset);
            out.push(location.source.is_some().into());
            if let Some((file, line)) = &location.source {
                out.text(file);
                out.number(*line);
            }
        }
    }
}

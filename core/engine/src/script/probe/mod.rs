//! Runs a script for a debugger: from one poll of its [debug code](crate::stops) to the next.
//!
//! The code is given no fuel, so the interpreter needs no word of this. A fault leaves its frames to be looked
//! at: a division is tried before it runs, and memory is lent beyond the limit until the next poll.

mod frames;
mod lost;
mod memory;

use std::collections::BTreeSet;
use std::sync::Arc;

use lunatik_lso::{Action, BinaryOp, Type};
use lunatik_value::Meter;

pub(super) use frames::Wreck;
pub use frames::{Cell, Position};
use lost::Lost;

use super::driver::host_calls;
use super::host_call::{Caller, HostCalls};
use super::{Fuel, Host, Machine, Script, Status};
use crate::fault::FaultKind;
use crate::fibre::Halt;
use crate::ir::{Binary, Unary};
use crate::lift::successors;
use crate::native::{Context, Stop};
use crate::program::Program;
use crate::stops::{Stops, TooLarge};

/// What coming back from the interpreter costs.
const POLL_FUEL: u32 = 32;

/// A place at which a debugged script can be held. Its instruction has yet to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waypoint {
    /// Of the top frame.
    pub position: Position,
    /// How many frames there are.
    pub depth: usize,
    /// Whether the top frame has just started.
    pub is_entry: bool,
    /// Whether a statement starts here.
    pub is_statement: bool,
}

/// A debugger's hold on one script. Every method must be given that script, and only while it
/// [is debugged](Script::is_debugged).
pub struct Probe {
    lost: Lost,
    /// The last waypoint of the handler that is under way.
    last: Option<Waypoint>,
    has_entered: bool,
    /// Whether the statement in hand may hold copies that ordinary code would not make.
    may_hold_copies: bool,
    /// Where the top frame has faulted, if it rests further on.
    fault_offset: Option<u32>,
    /// The variant that it last left, as steps of the two sizes often alternate.
    spare: Option<Arc<Program>>,
}

impl Program {
    fn stops(&self) -> &Stops {
        &self.debugging.as_ref().expect("a probe's script is debugged").stops
    }
}

impl Script {
    /// Whether a [`Probe`] is attached to it.
    pub fn is_debugged(&self) -> bool {
        self.program.debugging.is_some()
    }
}

impl Probe {
    /// Moves a script, wherever it is, to code that can stop anywhere. It must have no other probe.
    pub fn attach(script: &mut Script) -> Result<Self, TooLarge> {
        script.move_to(script.program.debug_variant(Stops::new(&script.program.module)?));
        let lost = Lost::at_rest(script);
        Ok(Self {
            lost,
            last: None,
            has_entered: false,
            may_hold_copies: true,
            fault_offset: None,
            spare: None,
        })
    }

    /// Returns the script to its ordinary code and tier.
    pub fn detach(self, script: &mut Script) {
        script.drop_wreck();
        script.move_to(script.program.plain().clone());
    }

    /// Makes waypoints of those instructions, beside the statements. With `by_instruction`, the instruction that
    /// follows the present one is a waypoint too.
    pub fn aim(&mut self, script: &mut Script, wanted: &[Position], by_instruction: bool) {
        let (module, present) = (&*script.program.module, script.program.stops());
        let mut stops = present.clone();
        (stops.by_instruction, stops.extra) = (by_instruction, BTreeSet::new());
        let step_of =
            |it: &Position| Some((it.body, module.verified.body(it.body).ok()?.step_at(it.offset)?));
        let top = self.position(script, 0).filter(|_| by_instruction).as_ref().and_then(step_of);
        let next =
            top.into_iter().flat_map(|(id, step)| successors(module.body(id), step).map(move |it| (id, it)));
        let places = wanted.iter().filter_map(step_of).chain(next);
        stops.extra = places.filter(|&(body, step)| !stops.include(module, body, step)).collect();

        let fits = |other: &Stops| (other.by_instruction, &other.extra) == (by_instruction, &stops.extra);
        if !fits(present) {
            let spare = self.spare.replace(script.program.clone());
            let spare =
                spare.filter(|it| fits(it.stops()) && Arc::ptr_eq(it.plain(), script.program.plain()));
            script.move_to(spare.unwrap_or_else(|| script.program.debug_variant(stops)));
        }
    }

    /// As [`Script::resume`], but only as far as the next waypoint.
    pub fn advance(
        &mut self,
        script: &mut Script,
        machine: &mut Machine,
        host: &mut dyn Host,
        fuel: &mut Fuel,
    ) -> Result<Waypoint, Status> {
        if script.timer.is_some() {
            script.check_timer(host.now());
        }
        if script.activity.is_none() {
            // With no fuel it stops at its first instruction.
            match script.start_next(machine, host, &mut Fuel(-1)) {
                Ok(()) | Err(Status::Preempted) => {}
                Err(status) => return Err(status),
            }
            (self.lost, self.last, self.has_entered) = (Lost::default(), None, true);
        }
        loop {
            let loan = memory::loan(script);
            script.balance.room += loan;
            let readied = script.get_ready(host, *fuel);
            script.balance.room -= loan;
            readied?;
            if self.is_about_to_divide_badly(script) {
                return Err(script.stop_on(FaultKind::Math));
            }
            let mut lent = script.balance;
            lent.room += loan;
            let meter = Meter::of(lent, -1);
            let context = Context::new(meter, script.globals.as_mut_ptr(), script.chosen_state);
            let mut calls = host_calls!(script, host, machine);
            calls.attach(&context);
            let (meter, fibre) = (&context.meter, &mut script.activity.as_mut().expect("it is ready").fibre);
            // SAFETY: the frame is ready, and the context is this script's.
            let halt =
                meter.install(|| unsafe { fibre.run(&script.program, &context, &mut machine.spill_space) });
            let least_room = meter.least_room() - loan;
            meter.room.set(meter.room.get() - loan);
            fuel.spend(meter.fuel.get().unsigned_abs() + POLL_FUEL);
            meter.fuel.set(fuel.0);
            if !matches!(halt, Halt::Preempted) {
                script.attend(halt, &context, machine, host, fuel)?;
                continue;
            }
            _ = script.attend(halt, &context, machine, host, fuel);
            if let Some(waypoint) = self.arrive(script) {
                self.check_memory(script, waypoint, least_room)?;
                return Ok(*self.last.insert(waypoint));
            }
        }
    }

    /// Notes where the frames have stopped. A frame's start is no waypoint, as a poll follows at once.
    fn arrive(&mut self, script: &Script) -> Option<Waypoint> {
        let (frames, module) = (script.shown_frames(), &script.program.module);
        let top = frames.last()?;
        if top.site().stop == Stop::Enter {
            self.has_entered = true;
            self.lost.follow(module, &frames[..frames.len() - 1]);
            return None;
        }
        self.lost.follow(module, frames);
        let (body, step) = frames::step_of(module, top);
        Some(Waypoint {
            position: Position::of(top),
            depth: frames.len(),
            is_entry: std::mem::take(&mut self.has_entered),
            is_statement: script.program.stops().is_statement(body, step),
        })
    }

    /// Whether the next instruction would raise a `Math Error`, after which its frame could not be described.
    fn is_about_to_divide_badly(&self, script: &Script) -> bool {
        let module = &script.program.module;
        let Some(top) = script.shown_frames().last().filter(|top| top.site().stop == Stop::Poll) else {
            return false;
        };
        let (body, step) = frames::step_of(module, top);
        let step = &module.body(body).steps[step];
        let Action::Binary(op @ (BinaryOp::Div | BinaryOp::Mod), left, right) = step.action else {
            return false;
        };
        let (dividend_at, divisor_at) = (step.depth as i32 - 4, (step.depth - left.size()) as i32 - 4);
        let (dividend, divisor) =
            (script.number_at(top, dividend_at, left), script.number_at(top, divisor_at, right));
        let rounded = |number: f64| u64::from((number as f32).to_bits());
        match (op, left, right) {
            (_, Type::Integer, Type::Integer) => divisor == 0.0,
            // Two floats make a Math Error as doubles just when they do as floats.
            (BinaryOp::Div, Type::Integer | Type::Float, _) => {
                Binary::DoubleDiv.evaluate(dividend.to_bits(), divisor.to_bits()).is_none()
            }
            (BinaryOp::Div, Type::Vector, Type::Integer | Type::Float) => {
                Unary::Reciprocal.evaluate(rounded(divisor)).is_none()
            }
            _ => false,
        }
    }
}

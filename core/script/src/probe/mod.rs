//! The observer that runs a script for a debugger, from one poll of its [debug code](DebugPolls) to the next.
//!
//! The code is given no fuel, so it halts at every poll, and the interpreter knows nothing of debugging. A fault must
//! leave frames that can be looked at. So a division is tried before it runs, and memory is lent until the next poll.

mod frames;
mod lost;
mod memory;

use std::collections::BTreeSet;
use std::sync::Arc;

use lunatik_ir::{Binary, DebugPolls, SiteKind, TooLarge, Unary, successors};
use lunatik_lso::{Action, BinaryOp, Type};
use lunatik_vm::{Execution, Halt, Program};

use frames::Inspector;
pub use frames::{Cell, Position};
use lost::Lost;

use crate::fault::FaultKind;
use crate::host::{Fuel, Host};
use crate::machine::Machine;
use crate::script::{Observer, Script, Step, drive};
use crate::status::Status;

/// What coming back from the interpreter costs.
const POLL_FUEL: u32 = 32;

/// A place at which a debugged script can be stopped. Its instruction has yet to run.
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

/// A debugger's attachment to one script. Every method must be given that script, and only while it
/// [is debugged](Script::is_debugged).
#[derive(Default)]
pub struct Probe {
    lost: Lost,
    /// The last waypoint of the handler that is under way.
    last: Option<Waypoint>,
    has_entered: bool,
    /// Whether the statement in hand may hold copies that ordinary code would not make.
    may_hold_copies: bool,
    /// Where the top frame has faulted, if it rests further on.
    fault_offset: Option<u32>,
    /// The previous debug variant, kept because steps by statement and by instruction often alternate.
    spare: Option<Arc<Program>>,
}

fn polls_of(program: &Program) -> &DebugPolls {
    program.debug_polls().expect("a probe's script is debugged")
}

/// A probe on its way to the next waypoint.
struct Advance<'a> {
    probe: &'a mut Probe,
    /// The fewest bytes that were available in the last run, with the loan.
    least_available: i64,
    reached: Option<Waypoint>,
}

impl Observer for Advance<'_> {
    fn started(&mut self) {
        (self.probe.lost, self.probe.last, self.probe.has_entered) = (Lost::default(), None, true);
    }

    fn loan(&self, script: &Script) -> i64 {
        memory::loan(script)
    }

    fn before_run(&mut self, script: &mut Script) -> Step {
        if is_about_to_divide_badly(script) { Err(script.stop_on(FaultKind::Math)) } else { Ok(()) }
    }

    unsafe fn run(&mut self, execution: &mut Execution) -> Halt {
        let meter = &execution.context.meter;
        let mut fuel = Fuel(meter.fuel.replace(-1));
        // SAFETY: the caller's promise.
        let halt = unsafe { execution.run() };
        fuel.spend(meter.fuel.get().unsigned_abs() + POLL_FUEL);
        meter.fuel.set(fuel.0);
        self.least_available = meter.least_available();
        halt
    }

    fn after_run(&mut self, script: &mut Script, step: Step) -> Step {
        if step != Err(Status::Preempted) {
            return step;
        }
        let Some(waypoint) = self.probe.arrive(script) else { return Ok(()) };
        self.probe.check_memory(script, waypoint, self.least_available - memory::loan(script))?;
        (self.probe.last, self.reached) = (Some(waypoint), Some(waypoint));
        step
    }
}

impl Probe {
    /// Moves a script, wherever it is, to code that can stop anywhere. It must have no other probe.
    pub fn attach(script: &mut Script) -> Result<Self, TooLarge> {
        script.move_to(script.program.debug_variant(DebugPolls::new(script.program.module())?));
        Ok(Self { lost: Lost::at_rest(script), may_hold_copies: true, ..Self::default() })
    }

    /// Returns the script to its ordinary code and tier.
    pub fn detach(self, script: &mut Script) {
        script.drop_post_mortem();
        script.move_to(script.program.plain().clone());
    }

    /// Makes waypoints of those instructions, beside the statements. With `by_instruction`, the instruction that
    /// follows the present one is a waypoint too.
    pub fn aim(&mut self, script: &mut Script, wanted: &[Position], by_instruction: bool) {
        let (module, present) = (script.program.module(), polls_of(&script.program));
        let mut debug_polls = present.clone();
        (debug_polls.by_instruction, debug_polls.extra) = (by_instruction, BTreeSet::new());
        let step_of =
            |it: &Position| Some((it.body, module.verified.body(it.body).ok()?.step_at(it.offset)?));
        let top = self.position(script, 0).filter(|_| by_instruction).as_ref().and_then(step_of);
        let next =
            top.into_iter().flat_map(|(id, step)| successors(module.body(id), step).map(move |it| (id, it)));
        let places = wanted.iter().filter_map(step_of).chain(next);
        debug_polls.extra = places.filter(|&(body, step)| !debug_polls.include(module, body, step)).collect();

        let fits =
            |other: &DebugPolls| (other.by_instruction, &other.extra) == (by_instruction, &debug_polls.extra);
        if !fits(present) {
            let spare = self.spare.replace(script.program.clone());
            let spare =
                spare.filter(|it| fits(polls_of(it)) && Arc::ptr_eq(it.plain(), script.program.plain()));
            script.move_to(spare.unwrap_or_else(|| script.program.debug_variant(debug_polls)));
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
        let mut advance = Advance { probe: self, least_available: 0, reached: None };
        let status = drive(script, machine, host, fuel, &mut advance);
        advance.reached.ok_or(status)
    }

    /// Notes where the frames have stopped. A frame's start is no waypoint, as a poll follows at once.
    fn arrive(&mut self, script: &Script) -> Option<Waypoint> {
        let (frames, module) = (Inspector(script).frames(), script.program.module());
        let top = frames.last()?;
        if top.site().kind == SiteKind::Enter {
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
            is_statement: polls_of(&script.program).is_statement(body, step),
        })
    }
}

/// Whether the next instruction would raise a `Math Error`, after which its frame could not be described.
fn is_about_to_divide_badly(script: &Script) -> bool {
    let module = script.program.module();
    let Some(top) = Inspector(script).frames().last().filter(|top| top.site().kind == SiteKind::Poll) else {
        return false;
    };
    let (body, step) = frames::step_of(module, top);
    let step = &module.body(body).steps[step];
    let Action::Binary(op @ (BinaryOp::Div | BinaryOp::Mod), left, right) = step.action else {
        return false;
    };
    let dividend = Inspector(script).number_at(top, step.depth as i32 - 4, left);
    let divisor = Inspector(script).number_at(top, (step.depth - left.size()) as i32 - 4, right);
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

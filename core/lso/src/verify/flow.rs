//! Follows every path through one body until what is known of each stack stops changing.
//!
//! Whenever a join weakens a stack, everything downstream is checked again. So in the end each
//! instruction was last checked against the stack that is recorded for it, and that stack describes every
//! path to it.

use std::collections::BTreeSet;

use super::effects::Then;
use super::machine::Machine;
use super::stack::Stack;
use super::{Budget, Cause, VerifyError, complexity};
use crate::{Action, Body, BodyId, Decoded, Image, Operation, Step, decode};

/// A reachable CALL.
pub(super) struct CallSite {
    pub offset: u32,
    pub callee: BodyId,
    pub frame_size: u32,
}

/// What is known at one instruction.
#[derive(Clone)]
struct Point {
    /// The stack before it; `None` until a path reaches it.
    stack: Option<Stack>,
    /// The frame that the POPBP before it sets up.
    call_frame: Option<u32>,
    /// Whether anything but the instruction before it leads here.
    is_target: bool,
    /// Jumps in it count instructions, not steps.
    action: Action,
}

struct Flow<'a> {
    machine: Machine<'a>,
    code: Vec<Decoded<'a>>,
    points: Vec<Point>,
    /// Taken lowest first, so that forward branches have all joined before their target is checked.
    pending: BTreeSet<usize>,
    /// The offset that an error is reported at.
    offset: u32,
}

pub(super) fn verify_body(
    image: &Image,
    body: BodyId,
    frame_size: u32,
    budget: &Budget,
) -> Result<(Body, Vec<CallSite>), VerifyError> {
    let at = |offset: u32, cause: Cause| VerifyError { body: image.body_name(body), offset, cause };
    let machine = Machine::new(image, body, frame_size).map_err(|cause| at(0, cause))?;
    let size = image.code(body).len() + machine.locals.len();
    budget.work.spend(size as u64).map_err(|limit| at(0, limit.into()))?;
    let code: Vec<Decoded> = decode(image.code(body)).collect();
    let points =
        vec![Point { stack: None, call_frame: None, is_target: false, action: Action::Nothing }; code.len()];
    let mut flow = Flow { machine, code, points, pending: BTreeSet::new(), offset: 0 };
    flow.run(budget).map_err(|cause| at(flow.offset, cause))?;

    let calls = flow.call_sites();
    let verified = flow.into_body(body);
    budget.complexity.spend(verified.complexity).map_err(|limit| at(0, limit.into()))?;
    Ok((verified, calls))
}

impl Flow<'_> {
    fn run(&mut self, budget: &Budget) -> Result<(), Cause> {
        if self.code.is_empty() {
            return refuse!("the body is empty");
        }
        self.points[0].is_target = true;
        self.join(0)?;
        while let Some(start) = self.pending.pop_first() {
            let mut next = Some(start);
            while let Some(index) = next {
                let outcome = self.step(index);
                // Even a step that fails is paid for: an image may hold many functions that do.
                let Decoded { offset, end, .. } = self.code[index];
                let nodes = std::mem::take(&mut self.machine.arena.work);
                budget.work.spend(1 + u64::from(end - offset) / 32 + nodes)?;
                next = outcome?;
            }
        }
        Ok(())
    }

    /// Checks one instruction, and returns the next one if only this one leads there.
    fn step(&mut self, index: usize) -> Result<Option<usize>, Cause> {
        let Decoded { offset, end, instruction } = self.code[index];
        self.offset = offset;
        let instruction = instruction.map_err(|error| Cause::Rule(error.to_string()))?;
        let Point { stack, call_frame, .. } = self.points[index];
        self.machine.stack = stack.expect("only an instruction that was reached is checked");
        let (mut action, then) = self.machine.execute(instruction, end, call_frame)?;

        if let (Then::Jump(offset) | Then::Branch(offset), Action::Jump(to) | Action::Branch { to, .. }) =
            (&then, &mut action)
        {
            *to = self.target(*offset)?;
            self.points[*to].is_target = true;
            self.join(*to)?;
        }
        self.points[index].action = action;
        match then {
            Then::Jump(_) | Then::Leave => Ok(None),
            Then::Next | Then::Branch(_) => self.fall_through(index + 1),
            Then::Call(frame) if self.is_call(index + 1) => {
                self.points[index + 1].call_frame = Some(frame);
                self.fall_through(index + 1)
            }
            Then::Call(_) => refuse!("POPBP is not followed by a call"),
        }
    }

    fn is_call(&self, index: usize) -> bool {
        let instruction = self.code.get(index).and_then(|decoded| decoded.instruction.ok());
        instruction
            .is_some_and(|it| matches!(it.opcode().operation(), Operation::Call | Operation::CallBuiltin))
    }

    /// The instruction that a jump to `offset` lands on.
    fn target(&self, offset: i64) -> Result<usize, Cause> {
        let (opcode, length) = (self.machine.opcode, self.code.last().map_or(0, |last| last.end));
        if !(0..i64::from(length)).contains(&offset) {
            return refuse!("{opcode} leaves the body: it goes to offset {offset} of {length} bytes");
        }
        match self.code.binary_search_by_key(&(offset as u32), |decoded| decoded.offset) {
            Err(_) => refuse!("{opcode} goes to {offset:#x}, which is inside an instruction"),
            // So a call is reached only through its own POPBP.
            Ok(index) if self.is_call(index) => {
                refuse!("{opcode} goes to the call at {offset:#x}, past the POPBP that sets up its frame")
            }
            Ok(index) => Ok(index),
        }
    }

    fn fall_through(&mut self, next: usize) -> Result<Option<usize>, Cause> {
        match self.points.get_mut(next) {
            None => refuse!("control runs off the end of the body after {}", self.machine.opcode),
            Some(point) if point.is_target => self.join(next).map(|()| None),
            Some(point) => {
                point.stack = Some(self.machine.stack);
                Ok(Some(next))
            }
        }
    }

    /// Brings the machine's stack to an instruction that several paths may reach.
    fn join(&mut self, index: usize) -> Result<(), Cause> {
        let arriving = self.machine.stack;
        let joined =
            self.points[index].stack.map_or(Ok(arriving), |it| self.machine.arena.join(it, arriving));
        let joined = joined.inspect_err(|_| self.offset = self.code[index].offset)?;
        if self.points[index].stack.replace(joined) != Some(joined) {
            self.pending.insert(index);
        }
        Ok(())
    }

    fn call_sites(&self) -> Vec<CallSite> {
        let site = |(point, decoded): (&Point, &Decoded)| match (&point.action, point.call_frame) {
            (&Action::Call(callee), Some(frame_size)) => {
                Some(CallSite { offset: decoded.offset, callee, frame_size })
            }
            _ => None,
        };
        self.points.iter().zip(&self.code).filter_map(site).collect()
    }

    fn into_body(self, body: BodyId) -> Body {
        let Flow { machine: Machine { image, result, frame_size, arena, locals, .. }, code, points, .. } =
            self;
        let reached: Vec<usize> = (0..points.len()).filter(|&index| points[index].stack.is_some()).collect();

        let mut jump_targets = 0;
        let mut steps = Vec::with_capacity(reached.len());
        for (index, (Point { stack, is_target, mut action, .. }, decoded)) in
            points.into_iter().zip(code).enumerate()
        {
            let Some(Stack { top, depth, floor }) = stack else { continue };
            jump_targets += usize::from(is_target && index > 0);
            if let Action::Jump(to) | Action::Branch { to, .. } = &mut action {
                *to = reached.partition_point(|index| index < to);
            }
            steps.push(Step { offset: decoded.offset, depth, floor, action, top });
        }
        Body {
            parameters: image.body_types(body).0.to_vec(),
            result,
            frame_size,
            complexity: complexity::of(&steps, jump_targets, locals.len(), &arena),
            steps,
            locals: locals.into_iter().collect(),
            arena,
        }
    }
}

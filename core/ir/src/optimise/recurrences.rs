//! Starts the float arithmetic of a loop's next round before a test of floats that may leave the loop.
//!
//! A processor gives its float units to the oldest work first. Only the next round waits for that arithmetic, and
//! nothing waits for a test that is predicted.

use super::branches::is_cheap;
use crate::function::{Exit, Function, Instruction};
use crate::op::Op;
use crate::ty::Ty;

/// No more instructions are run in vain when the loop ends.
const MOST_ADVANCED: usize = 8;

pub(super) fn advance(function: &mut Function) {
    let predecessors = function.predecessors();
    for test in 0..function.blocks.len() {
        let Exit::Branch(condition, edges) = &function.blocks[test].exit else { continue };
        let jumps_back =
            |block: usize| matches!(&function.blocks[block].exit, Exit::Jump(edge) if edge.target <= test);
        let goes_round = |&block: &usize| block > test && predecessors[block].len() == 1 && jumps_back(block);
        let mut targets = edges.iter().map(|edge| edge.target).filter(goes_round);
        let (Some(latch), None) = (targets.next(), targets.next()) else { continue };
        let is_on_floats = |it: &Instruction| {
            matches!(it.op, Op::Binary(op) if op.operand_ty() != Ty::Int) && is_cheap(function, it)
        };
        let (before, after) = (&function.blocks[test].instructions, &function.blocks[latch]);
        if !after.parameters.is_empty()
            || !before.last().is_some_and(|it| is_on_floats(it) && it.results[0] == *condition)
        {
            continue;
        }
        let count = after.instructions.iter().take(MOST_ADVANCED).take_while(|it| is_on_floats(it)).count();
        let is_needed = |it: &Instruction| {
            after.instructions[..count].iter().any(|user| user.arguments.contains(&it.results[0]))
        };
        let place =
            before.len() - before.iter().rev().take_while(|it| is_on_floats(it) && !is_needed(it)).count();
        let advanced = Vec::from_iter(function.blocks[latch].instructions.drain(..count));
        function.blocks[test].instructions.splice(place..place, advanced);
    }
}

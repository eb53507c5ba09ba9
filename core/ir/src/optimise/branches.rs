//! Fewer blocks and branches.

use std::mem;

use super::dead::is_pure;
use crate::function::{Block, Edge, Exit, Function, Instruction};
use crate::number::{Binary, Unary};
use crate::op::{Effect, Op};
use crate::ty::Ty;

/// Both arms of a branch are computed, and the result selected, if that takes no more instructions.
const MOST_SPECULATED: usize = 5;

/// Joins each block to the one that alone jumps to it, and leads edges past empty blocks.
pub(super) fn merge_blocks(function: &mut Function) {
    let predecessors = function.predecessors();
    let blocks = &mut function.blocks;
    for first in 0..blocks.len() {
        while let Exit::Jump(Edge { target, arguments }) = &blocks[first].exit
            && arguments.is_empty()
            && predecessors[*target].len() == 1
        {
            let target = *target;
            let mut next = mem::take(&mut blocks[target]);
            blocks[first].instructions.append(&mut next.instructions);
            blocks[first].exit = next.exit;
        }
    }
    // Later blocks first, so that a chain of empty ones is passed in one step. None is a whole cycle, as
    // every cycle has a poll.
    for from in (0..blocks.len()).rev() {
        for index in 0..blocks[from].exit.edges().len() {
            let between = &blocks[blocks[from].exit.edges()[index].target];
            if let (Exit::Jump(onward), [], []) =
                (&between.exit, &between.parameters[..], &between.instructions[..])
            {
                blocks[from].exit.edges_mut()[index] = onward.clone();
            }
        }
    }
    function.sort_blocks();
}

pub(super) fn is_cheap(function: &Function, instruction: &Instruction) -> bool {
    let Instruction { op, arguments, .. } = instruction;
    let is_slow = if matches!(op, Op::Binary(Binary::IntDiv | Binary::IntRem)) {
        function.values.integer(arguments[1]).is_none_or(|divisor| divisor.count_ones() != 1)
    } else {
        *op == Op::Unary(Unary::FloatSqrt) || op.price() > 1
    };
    op.effect() == Effect::Pure && is_pure(&function.values, instruction) && !is_slow
}

/// Replaces a short `if` that only computes words by selects, as its condition is often unpredictable.
/// Says whether it found one.
pub(super) fn convert_to_selects(function: &mut Function) -> bool {
    let predecessors = function.predecessors();
    let mut has_changed = false;
    for block in 0..function.blocks.len() {
        let Exit::Branch(condition, edges) = &function.blocks[block].exit else { continue };
        // What is computed on the way along an edge, and the edge that follows.
        let arm = |edge: &'_ Edge| match &function.blocks[edge.target] {
            arm @ Block { exit: Exit::Jump(onward), .. }
                if predecessors[edge.target].len() == 1
                    && arm.parameters.is_empty()
                    && arm.instructions.iter().all(|instruction| is_cheap(function, instruction)) =>
            {
                (&arm.instructions[..], onward.clone())
            }
            _ => (&[][..], edge.clone()),
        };
        let (condition, [(yes_work, yes), (no_work, no)]) = (*condition, [arm(&edges[0]), arm(&edges[1])]);
        let mut differing = yes.arguments.iter().zip(&no.arguments).filter(|(yes, no)| yes != no);
        let is_wide = |value| matches!(function.values.ty(value), Ty::Double | Ty::Text | Ty::List);
        if yes.target != no.target
            || yes_work.len() + no_work.len() + differing.clone().count() > MOST_SPECULATED
            || differing.any(|(&value, _)| is_wide(value))
        {
            continue;
        }
        let mut work = [yes_work, no_work].concat();
        let nearest = work.first().or(function.blocks[block].instructions.last());
        let origin = nearest.map(|it| it.origin).unwrap_or_default();
        let mut select = |(&yes, &no)| {
            if yes == no {
                return yes;
            }
            let selected = function.values.variable(Ty::Word);
            work.push(Instruction::new(Op::Select, &[condition, yes, no], &[selected], origin));
            selected
        };
        let arguments = yes.arguments.iter().zip(&no.arguments).map(&mut select).collect();
        function.blocks[block].instructions.append(&mut work);
        function.blocks[block].exit = Exit::Jump(Edge { target: yes.target, arguments });
        has_changed = true;
    }
    function.sort_blocks();
    has_changed
}

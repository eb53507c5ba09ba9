//! Counts references: adds the `Retain` and `Release` instructions.
//!
//! Between instructions, each variable that is a handle and is still needed owns exactly one reference.
//! Its last use takes that reference over if it can, which is what leaves a value unique, and so
//! changeable in place. So a sum of texts takes its tail too, if that dies there, and a substring borrows a text that does not.
//! Constants and borrowed globals own none.

use std::mem;

use super::liveness::Liveness;
use crate::function::{Exit, Function, Instruction, Origin, PerValue, Value, ValueTable, Values};
use crate::op::{Op, Ownership, Request};
use crate::routine::Routine;
use crate::ty::Ty;

/// A `Retain` or a `Release` for each of those values.
fn counts(
    op: fn(Ty) -> Op,
    counted: impl IntoIterator<Item = Value>,
    values: &ValueTable,
    origin: Origin,
) -> impl Iterator<Item = Instruction> {
    counted.into_iter().map(move |value| Instruction::new(op(values.ty(value)), &[value], &[], origin))
}

pub(super) fn borrowed_values(function: &Function) -> PerValue<bool> {
    let mut is_borrowed = PerValue::new(&function.values, false);
    for instruction in function.instructions() {
        if instruction.op.ownership() == Ownership::Lends {
            is_borrowed[instruction.results[0]] = true;
        }
    }
    is_borrowed
}

pub(super) fn count_references(function: &mut Function) {
    let is_borrowed = borrowed_values(function);
    let liveness =
        Liveness::of(function, |value| function.values.ty(value).is_handle() && !is_borrowed[value]);
    for number in 0..function.blocks.len() {
        let (block, values) = (&mut function.blocks[number], &function.values);
        let at_exit = liveness.at_exit(block);
        let exit_origin = block.instructions.last().map(|last| last.origin).unwrap_or_default();
        let mut live = at_exit.clone();
        let mut reversed = Vec::new();
        for mut instruction in mem::take(&mut block.instructions).into_iter().rev() {
            if let (Op::Routine(Routine::AppendText), &[head, tail]) =
                (instruction.op, &instruction.arguments[..])
                && liveness.tracks(tail)
                && !live.contains(&tail)
                && head != tail
            {
                instruction.op = Op::Routine(Routine::Concatenate);
            } else if let (Op::Routine(Routine::SubString), &[whole, ..]) =
                (instruction.op, &instruction.arguments[..])
                && (!liveness.tracks(whole) || live.contains(&whole))
            {
                instruction.op = Op::Routine(Routine::CopyPart);
            }
            let origin = instruction.origin;
            let is_unused = |&result: &Value| liveness.tracks(result) && !live.remove(&result);
            let mut released: Values = instruction.results.iter().copied().filter(is_unused).collect();
            let is_consumed = |at: usize| at < instruction.arguments.len() && instruction.op.consumes(at);
            let uses =
                |consumed| instruction.uses().enumerate().filter(move |it| is_consumed(it.0) == consumed);
            released.extend(
                uses(false).map(|it| it.1).filter(|&used| liveness.tracks(used) && live.insert(used)),
            );
            let is_needed_again =
                |&used: &Value| is_borrowed[used] || liveness.tracks(used) && !live.insert(used);
            let retained: Values = uses(true).map(|it| it.1).filter(is_needed_again).collect();

            reversed.extend(counts(Op::Release, released, values, origin));
            reversed.push(instruction);
            reversed.extend(counts(Op::Retain, retained, values, origin));
        }
        // A poll stays first in its block, where both tiers have a fast way to it.
        let leading_poll = reversed
            .pop_if(|first| first.op.is_poll() || matches!(first.op, Op::HostCall(Request::Resume(_))));
        let unused = block.parameters.iter().copied().filter(|it| liveness.tracks(*it) && !live.contains(it));
        reversed.extend(counts(Op::Release, unused, values, exit_origin).chain(leading_poll));
        block.instructions = reversed.into_iter().rev().collect();

        for index in 0..block.exit.edges().len() {
            let edge = &function.blocks[number].exit.edges()[index];
            let mut spare = at_exit.clone();
            liveness.at_start(edge.target).iter().for_each(|kept| _ = spare.remove(kept));
            let retained =
                edge.arguments.iter().copied().filter(|it| liveness.tracks(*it) && !spare.remove(it));
            let mut added: Vec<_> = counts(Op::Retain, retained, &function.values, exit_origin).collect();
            added.extend(counts(Op::Release, spare, &function.values, exit_origin));
            if !added.is_empty() {
                let is_only_edge = matches!(function.blocks[number].exit, Exit::Jump(_));
                let on_edge = if is_only_edge { number } else { function.split_edge(number, index) };
                function.blocks[on_edge].instructions.append(&mut added);
            }
        }
    }
    function.sort_blocks();
}

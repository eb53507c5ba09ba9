//! Moves a read of a text or list ahead of a change to it, so that the change is its last use and is made in place.
//!
//! LSL evaluates the right operand first, so `llGetSubString(s, 0, 0) + llToLower(s)` would otherwise copy `s`.

use rustc_hash::FxHashMap;

use crate::function::{Function, Instruction, Value};
use crate::op::Effect;
use crate::routine::Routine;

/// A read moves past no more instructions.
const FARTHEST_MOVE: usize = 16;

/// The text or list of which it reads a small part, at a place that is known beforehand.
fn subject_of_read(function: &Function, instruction: &Instruction) -> Option<Value> {
    use Routine::*;
    let is_read = matches!(
        instruction.op.routine()?,
        TextLength | Character | Excerpt | CodeAt | ListLength | IntegerAt | FloatAt | VectorAt | RotationAt
    );
    let (&subject, rest) = instruction.arguments.split_first()?;
    (is_read && rest.iter().all(|&it| function.values.constant(it).is_some())).then_some(subject)
}

pub(super) fn hoist_reads(function: &mut Function) {
    for block in 0..function.blocks.len() {
        // The index of the first change of each value since the last safepoint. A move puts a read there.
        let mut changes: FxHashMap<Value, usize> = FxHashMap::default();
        let mut places = Vec::from_iter((0..function.blocks[block].instructions.len()).map(|at| (at, true)));
        for (index, instruction) in function.blocks[block].instructions.iter().enumerate() {
            if let Some(&change) = subject_of_read(function, instruction).and_then(|it| changes.get(&it))
                && index - change <= FARTHEST_MOVE
            {
                places[index] = (change, false);
            } else if instruction.op.is_safepoint() {
                changes.clear();
            } else if instruction.op.effect() == Effect::Pure && instruction.op.routine().is_some() {
                let consumed =
                    instruction.arguments.iter().enumerate().filter(|it| instruction.op.consumes(it.0));
                consumed.for_each(|(_, &value)| _ = changes.entry(value).or_insert(index));
            }
        }
        let instructions = &mut function.blocks[block].instructions;
        let mut placed = Vec::from_iter(places.into_iter().zip(instructions.drain(..)));
        placed.sort_by_key(|(place, _)| *place);
        instructions.extend(placed.into_iter().map(|(_, instruction)| instruction));
    }
}

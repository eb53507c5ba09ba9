//! Bounds the work of translating a body, whose code lists the live variables at every place where it can stop.

use super::stack::Arena;
use crate::{Action, BinaryOp, Kind, Step, Type};

/// Whether paths part at the step, or a script can rest or fault in it.
fn is_busy(action: &Action) -> bool {
    let allocates = |result: Type| result.shape().kind() != Kind::Word;
    match *action {
        Action::Jump(_) | Action::Branch { .. } => true,
        Action::Call(_) | Action::CallBuiltin(_) | Action::Print(_) | Action::Sleep => true,
        Action::Binary(BinaryOp::Div | BinaryOp::Mod, ..) | Action::StackToText(_) => true,
        Action::Binary(op, left, right) => op.result(left, right).is_some_and(allocates),
        Action::Cast(from, to) => allocates(to) && from.shape() != to.shape(),
        _ => false,
    }
}

/// See [`Body::complexity`](crate::Body::complexity).
pub(super) fn of(steps: &[Step], jump_targets: usize, locals: usize, arena: &Arena) -> u64 {
    let points = steps.iter().filter(|step| is_busy(&step.action)).count() + jump_targets + steps.len() / 16;
    let variables = |operands: u32| locals as u64 + u64::from(operands);
    // A list is built item by item. Its items count nothing for each other, or no long literal would load.
    let lists = steps.windows(2).map(|pair| match &pair[0].action {
        Action::StackToList(items) => items.len() as u64 * variables(arena.count(pair[1].top)),
        _ => 0,
    });
    points as u64 * variables(arena.deepest) + lists.sum::<u64>()
}

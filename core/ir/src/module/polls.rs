//! Chooses the steps before which code polls.
//!
//! A poll pays in advance for plain steps. Work on a text or list is paid for afterwards, by its size, so a poll
//! must follow before much more of it is done. That poll waits for a store that comes next, as a global that has
//! lent its value to be changed in place cannot be seen until then.

use lunatik_lso::{Action, BinaryOp, BodyId, Builtin, BuiltinRef, Image, Type};

use super::Module;
use super::marks::{Mark, successors};
use crate::routine::Routine;

/// Straight-line code polls at the first statement after so many steps...
const STEPS_BETWEEN_POLLS: u32 = 2000;
/// ...and inside a statement after so many.
const MOST_STEPS_BETWEEN_POLLS: u32 = 4 * STEPS_BETWEEN_POLLS;
/// A builtin, in steps.
const BUILTIN_STEPS: u32 = 64;

/// The weight of work that nearly always takes constant time, such as comparing texts. Four share a poll.
const PEEK: u32 = 2;
/// Of work that copies or searches at the speed of memory. A poll follows its statement.
const COPY: u32 = 8;
/// Of what a function may leave to its caller's next poll.
const CALL: u32 = 32;
/// Of any other work that grows with its arguments. A poll follows at once.
const SCAN: u32 = 64;

fn is_sized(ty: Type) -> bool {
    matches!(ty, Type::String | Type::Key | Type::List)
}

/// The standard builtin that a step calls.
pub(super) fn builtin_of(action: &Action) -> Option<Builtin> {
    if let Action::CallBuiltin(BuiltinRef::Standard(builtin)) = *action { Some(builtin) } else { None }
}

/// The weight of a step's own work. What the host or the driver answers has none, as both look at the fuel.
fn weight(action: &Action) -> u32 {
    use Routine::*;
    match (action, builtin_of(action).and_then(Routine::of)) {
        (&Action::Binary(BinaryOp::Add, a, b), _) if is_sized(a) || is_sized(b) => COPY,
        (Action::Binary(_, Type::String | Type::Key, _), _) => PEEK,
        (Action::Cast(Type::List, Type::String), _) => SCAN,
        (&Action::Cast(Type::String, to), _) if !is_sized(to) => PEEK,
        (_, None | Some(TextLength | ListLength | EntryType | StringAt | KeyAt | VectorAt | RotationAt)) => 0,
        (_, Some(IntegerAt | FloatAt | CodeAt)) => PEEK,
        (_, Some(SubString | DeleteSubString | InsertString | SubStringIndex)) => COPY,
        (_, Some(SubList | DeleteSubList | ReplaceList | InsertList)) => COPY,
        (_, Some(routine)) if routine.takes_handle() => SCAN,
        _ => 0,
    }
}

/// Whether a step itself may make a text or list, or work through one.
pub(crate) fn handles_values(image: &Image, action: &Action) -> bool {
    let returns_one = |builtin| image.builtin_signature(builtin).result.is_some_and(is_sized);
    weight(action) > 0
        || matches!(*action, Action::CallBuiltin(builtin) if returns_one(builtin))
        || builtin_of(action).and_then(Routine::of).is_some_and(Routine::allocates)
        || matches!(*action, Action::StackToText(_) | Action::StackToList(_))
        || matches!(*action, Action::Cast(_, to) if is_sized(to))
}

fn steps_after(action: &Action, before: u32) -> u32 {
    match action {
        // The callee paid for nothing of ours, and a deep recursion may return through here many times.
        Action::Call(_) => before.max(STEPS_BETWEEN_POLLS - 4 * BUILTIN_STEPS) + 1,
        Action::CallBuiltin(_) => before + BUILTIN_STEPS,
        &Action::Binary(_, a, b) | &Action::Cast(a, b) if is_sized(a) || is_sized(b) => {
            before + BUILTIN_STEPS
        }
        _ => before + 1,
    }
}

/// Adds to the polls that `marks` has at the targets of backward jumps.
pub(super) fn place(module: &Module, id: BodyId, marks: &mut [Mark]) {
    let (body, is_function) = (module.body(id), module.image().handler(id).is_none());
    let weight_of = |action: &Action| match *action {
        Action::Call(callee) if module.handles_values(callee) => CALL,
        _ => weight(action),
    };
    let weights: Vec<u32> = body.steps.iter().map(|step| weight_of(&step.action)).collect();
    // Whether work with a weight, and whether a return to a caller, may come before a loop's poll.
    let mut ahead = vec![(false, false); marks.len()];
    for (index, step) in body.steps.iter().enumerate().rev() {
        let own =
            (weights[index] > 0, is_function && matches!(step.action, Action::Return | Action::State(_)));
        let onward = successors(body, index).filter(|&next| !marks[next].polls).map(|next| ahead[next]);
        ahead[index] = onward.fold(own, |all, next| (all.0 | next.0, all.1 | next.1));
    }
    // The most steps, and the most weight, on any path from a poll.
    let mut unpolled = vec![(0, 0); marks.len()];
    for (index, step) in body.steps.iter().enumerate() {
        let ((steps, owed), (is_work_ahead, is_return_ahead)) = (unpolled[index], ahead[index]);
        let starts_statement = step.depth == body.frame_size;
        let (most_steps, most_owed) =
            if starts_statement { (STEPS_BETWEEN_POLLS, COPY) } else { (MOST_STEPS_BETWEEN_POLLS, SCAN) };
        let is_due = is_work_ahead && owed >= most_owed || is_return_ahead && owed > CALL;
        let can_wait = !starts_statement
            && matches!(step.action, Action::Store(..) | Action::PopInto(..) | Action::Nothing);
        marks[index].polls |= steps > most_steps || is_due && !can_wait;
        let (steps, owed) = if marks[index].polls { (0, 0) } else { (steps, owed) };
        let after = (steps_after(&step.action, steps), owed + weights[index]);
        for next in successors(body, index) {
            unpolled[next] = (unpolled[next].0.max(after.0), unpolled[next].1.max(after.1));
        }
    }
}

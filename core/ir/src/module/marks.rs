//! A body's flow of control: where paths join, and its loops.

use lunatik_lso::{Action, Body};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mark {
    /// More than one path leads here.
    pub is_join: bool,
    /// A poll comes before the step. Every cycle has one, as each has a backward jump.
    pub polls: bool,
    pub is_in_loop: bool,
}

/// The steps that may follow one.
pub fn successors(body: &Body, step: usize) -> impl Iterator<Item = usize> {
    match body.steps[step].action {
        Action::Jump(to) => [Some(to), None],
        Action::Branch { to, .. } => [Some(to), Some(step + 1)],
        Action::Return | Action::State(_) => [None, None],
        _ => [Some(step + 1), None],
    }
    .into_iter()
    .flatten()
}

/// A mark for each step, with only the polls of loops.
pub(super) fn mark_steps(body: &Body) -> Vec<Mark> {
    let count = body.steps.len();
    let mut marks = vec![Mark::default(); count];
    let (mut is_reached, mut loops_entered) = (vec![false; count], vec![0; count + 1]);
    is_reached[0] = true;
    for step in 0..count {
        for next in successors(body, step) {
            marks[next].is_join |= std::mem::replace(&mut is_reached[next], true);
            if next <= step {
                marks[next].polls = true;
                loops_entered[next] += 1;
                loops_entered[step + 1] -= 1;
            }
        }
    }
    let mut loops = 0;
    for (mark, entered) in marks.iter_mut().zip(loops_entered) {
        loops += entered;
        mark.is_in_loop = loops > 0;
    }
    marks
}

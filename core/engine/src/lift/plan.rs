//! What the lifter must know of a body beforehand: where paths join, where to poll, and which locals are
//! still needed at each place where it may stop.

use lunatik_lso::{Action, Body, Kind, Place, Shape, Type};

/// Straight-line code polls at the first statement after this much work...
const WORK_BETWEEN_POLLS: u32 = 2000;
/// ...and inside a statement after this much.
const MOST_WORK_BETWEEN_POLLS: u32 = 4 * WORK_BETWEEN_POLLS;
/// An operation whose time grows with a text or list, in steps.
const SIZED_WORK: u32 = 64;
/// The most steps that an early exit may take.
const EARLY_EXIT_STEPS: usize = 24;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mark {
    /// More than one path leads here.
    pub is_join: bool,
    /// A poll comes before the step. Every cycle has one, as each has a backward jump.
    pub polls: bool,
    pub is_in_loop: bool,
}

#[derive(Debug)]
pub(crate) struct Plan {
    pub marks: Vec<Mark>,
    /// If the body starts with a test that may return at once, the step where it goes on otherwise.
    /// Nothing before that step has an effect, so a caller can make the test and then still call.
    pub after_early_exit: Option<usize>,
    /// The steps that start a stretch, ascending, and the indices of the locals live before each.
    stretches: Vec<(usize, Vec<u16>)>,
}

pub(crate) fn successors(body: &Body, step: usize) -> impl Iterator<Item = usize> {
    match body.steps[step].action {
        Action::Jump(to) => [Some(to), None],
        Action::Branch { to, .. } => [Some(to), Some(step + 1)],
        Action::Return | Action::State(_) => [None, None],
        _ => [Some(step + 1), None],
    }
    .into_iter()
    .flatten()
}

/// The locals that are still in the frame before a step, needed or not.
pub(super) fn unpopped_locals(body: &Body, step: usize) -> impl Iterator<Item = (i32, Kind)> {
    body.locals().iter().copied().filter(move |local| local.0 < body.steps[step].floor as i32)
}

fn may_stop(action: &Action) -> bool {
    matches!(action, Action::Call(_) | Action::CallBuiltin(_) | Action::Print(_) | Action::Sleep)
}

fn work_after(action: &Action, before: u32) -> u32 {
    let is_sized = |ty: &Type| matches!(ty, Type::String | Type::Key | Type::List);
    match action {
        // The callee paid for nothing of ours, and a deep recursion may return through here many times.
        Action::Call(_) => before.max(WORK_BETWEEN_POLLS - 4 * SIZED_WORK) + 1,
        Action::CallBuiltin(_) => before + SIZED_WORK,
        Action::Binary(_, a, b) | Action::Cast(a, b) if is_sized(a) || is_sized(b) => before + SIZED_WORK,
        _ => before + 1,
    }
}

fn mark_steps(body: &Body) -> Vec<Mark> {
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
    let (mut unpolled_work, mut loops) = (vec![0; count], 0);
    for (index, step) in body.steps.iter().enumerate() {
        loops += loops_entered[index];
        marks[index].is_in_loop = loops > 0;
        let starts_statement = step.depth == body.frame_size;
        let allowed = if starts_statement { WORK_BETWEEN_POLLS } else { MOST_WORK_BETWEEN_POLLS };
        marks[index].polls |= unpolled_work[index] > allowed;
        let work = work_after(&step.action, if marks[index].polls { 0 } else { unpolled_work[index] });
        successors(body, index).for_each(|next| unpolled_work[next] = work.max(unpolled_work[next]));
    }
    marks
}

fn find_early_exit(body: &Body, marks: &[Mark]) -> Option<usize> {
    let first_notable = |from: usize| {
        (from..body.steps.len()).take(EARLY_EXIT_STEPS).find(|&step| {
            let action = &body.steps[step].action;
            marks[step].polls
                || may_stop(action)
                || successors(body, step).ne([step + 1])
                || matches!(action, Action::Store(_, Place::Global(_)) | Action::PopInto(_, Place::Global(_)))
        })
    };
    let action = |step: usize| Some(&body.steps[step].action).filter(|_| !marks[step].polls);
    let returns = |from| matches!(first_notable(from).and_then(action), Some(Action::Return));
    let test = first_notable(0)?;
    match *action(test)? {
        Action::Branch { to, .. } if returns(test + 1) && !returns(to) => Some(to),
        Action::Branch { to, .. } if returns(to) && !returns(test + 1) => Some(test + 1),
        _ => None,
    }
}

/// Tells `note` of the locals that a step reads, and then of those that it overwrites.
fn accesses(body: &Body, index: usize, mut note: impl FnMut(usize, bool)) {
    let (step, locals) = (&body.steps[index], body.locals());
    let within = |start: i64, end: i64| {
        let first_from = |position: i64| locals.partition_point(|local| i64::from(local.0) < position);
        first_from(start)..first_from(end)
    };
    let at =
        |shape: Shape, position: i32| within(position.into(), i64::from(position) + i64::from(shape.size()));
    let (depth, floor) = (i64::from(step.depth), i64::from(step.floor));

    // A text or list that is only dropped stays until then, as it counts against the memory limit.
    let floor_after = successors(body, index).next().map_or(floor, |next| body.steps[next].floor.into());
    let is_read = |&local: &usize| !matches!(step.action, Action::Nothing) || locals[local].1 != Kind::Word;
    within(floor_after, floor).filter(is_read).for_each(|local| note(local, true));

    let read = match step.action {
        Action::Push(shape, Place::Local(position)) => at(shape, position),
        Action::Duplicate(shape) | Action::Store(shape, _) => within(depth - i64::from(shape.size()), floor),
        Action::Return | Action::State(_) => within(i64::MIN, 0),
        _ => 0..0,
    };
    read.for_each(|local| note(local, true));
    if let Action::Store(shape, Place::Local(position)) | Action::PopInto(shape, Place::Local(position)) =
        step.action
    {
        at(shape, position).for_each(|local| note(local, false));
    }
}

/// Follows each local back from its reads, so the time is that of writing the answer down.
fn find_live_locals(body: &Body, marks: &[Mark]) -> Vec<(usize, Vec<u16>)> {
    let count = body.steps.len();
    let starts_stretch = |&step: &usize| {
        step == 0
            || marks[step].is_join
            || marks[step].polls
            || may_stop(&body.steps[step - 1].action)
            || successors(body, step - 1).ne([step])
    };
    let starts: Vec<usize> = (0..count).filter(starts_stretch).collect();
    let mut predecessors = vec![Vec::new(); starts.len()];
    // For each local, the stretches that touch it, and whether they read it first.
    let mut touches: Vec<Vec<(usize, bool)>> = vec![Vec::new(); body.locals().len()];
    for (stretch, &start) in starts.iter().enumerate() {
        let end = starts.get(stretch + 1).copied().unwrap_or(count);
        for step in start..end {
            accesses(body, step, |local, is_read| {
                if touches[local].last().is_none_or(|touch| touch.0 != stretch) {
                    touches[local].push((stretch, is_read));
                }
            });
        }
        for next in successors(body, end - 1) {
            predecessors[starts.partition_point(|&start| start < next)].push(stretch);
        }
    }

    let mut stretches: Vec<_> = starts.iter().map(|&start| (start, Vec::new())).collect();
    let mut settled_for = vec![usize::MAX; starts.len()];
    for (local, touches) in touches.iter().enumerate() {
        touches.iter().for_each(|&(stretch, _)| settled_for[stretch] = local);
        let mut pending: Vec<_> = touches.iter().filter(|touch| touch.1).map(|touch| touch.0).collect();
        while let Some(stretch) = pending.pop() {
            stretches[stretch].1.push(local as u16);
            let is_new = |&&before: &&usize| std::mem::replace(&mut settled_for[before], local) != local;
            pending.extend(predecessors[stretch].iter().filter(is_new));
        }
    }
    stretches
}

impl Plan {
    pub fn new(body: &Body) -> Self {
        let marks = mark_steps(body);
        Self {
            after_early_exit: find_early_exit(body, &marks),
            stretches: find_live_locals(body, &marks),
            marks,
        }
    }

    /// The locals whose values may still be needed before a step.
    pub fn live_locals(&self, body: &Body, step: usize) -> Vec<(i32, Kind)> {
        match self.stretches.binary_search_by_key(&step, |stretch| stretch.0) {
            Ok(stretch) => {
                self.stretches[stretch].1.iter().map(|&local| body.locals()[usize::from(local)]).collect()
            }
            // Only a rebuilt frame starts elsewhere, and it may as well keep them all.
            Err(_) => unpopped_locals(body, step).collect(),
        }
    }

    /// The positions of the locals that no path from a step reads before it overwrites them.
    pub fn dead_locals(&self, body: &Body, step: usize) -> Vec<i32> {
        let after = self.stretches.partition_point(|stretch| stretch.0 <= step);
        let end = self.stretches.get(after).map_or(body.steps.len(), |next| next.0);
        let mut is_read_first = vec![None; body.locals().len()];
        for step in step..end {
            accesses(body, step, |local, is_read| _ = is_read_first[local].get_or_insert(is_read));
        }
        for next in successors(body, end - 1) {
            let (_, live) = &self.stretches[self.stretches.partition_point(|stretch| stretch.0 < next)];
            live.iter().for_each(|&local| _ = is_read_first[usize::from(local)].get_or_insert(true));
        }
        let locals = body.locals().iter().zip(is_read_first);
        locals.filter(|(_, is_read)| *is_read != Some(true)).map(|(local, _)| local.0).collect()
    }
}

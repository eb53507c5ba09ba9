//! What the lifter must know of a body beforehand: where paths join, where to poll, and which locals are
//! still needed at each place where it may stop.

use lunatik_lso::{Action, Body, BodyId, Kind, LINKAGE_BYTES, Operand, Place, Shape, Type};

use super::marks::{Mark, mark_steps, successors};
use super::{Module, polls};

/// The most steps that an early exit may take.
const EARLY_EXIT_STEPS: usize = 24;

/// The analysis of one body.
#[derive(Debug)]
pub struct Plan {
    pub(crate) marks: Vec<Mark>,
    /// If the body starts with a test that may return at once, the step where it goes on otherwise.
    /// Nothing before that step has an effect, so a caller can make the test and then still call.
    pub(crate) after_early_exit: Option<usize>,
    /// The steps that start a stretch, ascending, and the indices of the locals live before each.
    stretches: Vec<(usize, Vec<u16>)>,
    /// The offset of each call of a function, ascending, with its [`operand_bytes`](Self::operand_bytes).
    calls: Vec<(u32, u32)>,
}

/// The locals that are still in the frame before a step, needed or not.
pub(crate) fn unpopped_locals(body: &Body, step: usize) -> impl Iterator<Item = (i32, Kind)> {
    body.locals().iter().copied().filter(move |local| local.0 < body.steps[step].floor as i32)
}

fn may_stop(action: &Action) -> bool {
    matches!(action, Action::Call(_) | Action::CallBuiltin(_) | Action::Print(_) | Action::Sleep)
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
    pub(super) fn new(module: &Module, id: BodyId) -> Self {
        let body = module.body(id);
        let mut marks = mark_steps(body);
        polls::place(module, id, &mut marks);
        let (after_early_exit, stretches) = (find_early_exit(body, &marks), find_live_locals(body, &marks));
        let mut plan = Self { marks, after_early_exit, stretches, calls: Vec::new() };
        let call = |(index, step): (usize, &lunatik_lso::Step)| {
            let Action::Call(callee) = step.action else { return None };
            let result_bytes = module.body(callee).result.map_or(0, Type::size);
            Some((step.offset, plan.operand_bytes_before(body, index + 1, result_bytes)))
        };
        plan.calls = body.steps.iter().enumerate().filter_map(call).collect();
        plan
    }

    /// The bytes of the operands before a step, but for those on top, and of a result that is already stored.
    fn operand_bytes_before(&self, body: &Body, step: usize, top_bytes: u32) -> u32 {
        let end = (body.steps[step].depth - top_bytes) as i32;
        let operands = body.operands(step).into_iter().filter(|operand| operand.0 < end);
        // A byte that is not constant takes a register, as a word does.
        let sizes =
            operands.map(|(_, operand)| if matches!(operand, Operand::Byte(Some(_))) { 1 } else { 4 });
        let results =
            self.live_locals(body, step).into_iter().take_while(|it| it.0 < -(LINKAGE_BYTES as i32));
        sizes.sum::<u32>() + 4 * results.count() as u32
    }

    /// What the frame counts, beside its parameters and locals, while it waits in the call at that offset.
    #[inline]
    pub fn operand_bytes(&self, offset: u32) -> u32 {
        self.calls.binary_search_by_key(&offset, |call| call.0).map_or(0, |call| self.calls[call].1)
    }

    /// The locals whose values may still be needed before a step.
    pub(crate) fn live_locals(&self, body: &Body, step: usize) -> Vec<(i32, Kind)> {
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

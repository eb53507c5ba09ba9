//! Builds what is left of list literals in few steps: one that makes room for all the items, and none for what is constant.

use std::mem;

use crate::function::{Function, Instruction, Replacements};
use crate::module::Module;
use crate::op::Op;
use crate::routine::Routine;
use crate::ty::Ty;

fn is_push(instruction: &Instruction) -> bool {
    instruction.op.routine().is_some_and(Routine::pushes)
}

/// Puts a `Reserve` before each run of pushes onto one list.
pub(super) fn reserve_room(function: &mut Function) {
    let uses = function.use_counts();
    let is_run = |a: &Instruction, b: &Instruction| {
        is_push(a) && is_push(b) && b.arguments[0] == a.results[0] && uses[a.results[0]] == 1
    };
    for block in &mut function.blocks {
        let mut instructions = mem::take(&mut block.instructions);
        for run in instructions.chunk_by_mut(is_run).flat_map(|run| run.chunks_mut(u8::MAX.into())) {
            if run.len() > 1 {
                let (roomy, count) =
                    (function.values.variable(Ty::List), function.values.word(run.len() as i32));
                let list = mem::replace(&mut run[0].arguments[0], roomy);
                block.instructions.push(Instruction::new(
                    Op::Routine(Routine::Reserve),
                    &[list, count],
                    &[roomy],
                    run[0].origin,
                ));
            }
            block.instructions.extend_from_slice(run);
        }
    }
}

/// Builds once each list of one constant. A constant vector or rotation is appended as such a list, and so needs no block.
pub(super) fn pool_constant_items(function: &mut Function, module: &Module) {
    let Function { blocks, values, .. } = function;
    let mut constants = Replacements::new(values, None);
    for instruction in blocks.iter_mut().flat_map(|block| &mut block.instructions).filter(|it| is_push(it)) {
        if let (Op::Routine(push), &[list, ref members @ ..]) = (instruction.op, &instruction.arguments[..])
            && (values.is_zero(list) || members.len() > 1)
            && let Some(bits) = values.constants(members)
        {
            // SAFETY: these are the push's own arguments, and constant texts come from the pool.
            let one = values.intern(Ty::List, unsafe { module.pool().list(vec![(push, bits)]) });
            constants[instruction.results[0]] = values.is_zero(list).then_some(one);
            (instruction.op, instruction.arguments) =
                (Op::Routine(Routine::AppendList), [list, one][..].into());
        }
    }
    function.replace_uses(&constants);
}

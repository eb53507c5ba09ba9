//! Removes instructions and block parameters whose values nothing needs.

use std::mem;

use crate::function::{Function, Instruction, PerValue, Value, ValueTable, incoming};
use crate::op::{Effect, SiteKind};

#[derive(Clone, Copy)]
enum Definition {
    Constant,
    Parameter { block: usize, index: usize },
    Result { block: usize, index: usize },
}

/// Whether an instruction only computes its results.
pub(super) fn is_pure(values: &ValueTable, instruction: &Instruction) -> bool {
    matches!(instruction.op.effect(), Effect::Pure | Effect::Reads(_))
        && values.site_kind(instruction) != Some(SiteKind::MathError)
}

pub(super) fn remove_dead_code(function: &mut Function) {
    let predecessors = function.predecessors();
    let Function { blocks, values, .. } = function;
    let mut definitions = PerValue::new(values, Definition::Constant);
    let mut pending: Vec<Value> = blocks[0].parameters.clone();
    for (number, block) in blocks.iter_mut().enumerate() {
        for (index, &parameter) in block.parameters.iter().enumerate() {
            definitions[parameter] = Definition::Parameter { block: number, index };
        }
        for (index, instruction) in block.instructions.iter().enumerate() {
            if is_pure(values, instruction) {
                let definition = Definition::Result { block: number, index };
                instruction.results.iter().for_each(|&result| definitions[result] = definition);
            } else {
                pending.extend(instruction.uses());
            }
        }
        pending.extend(&*block.exit.parts_mut().0);
    }

    let mut is_needed = PerValue::new(values, false);
    while let Some(value) = pending.pop() {
        if mem::replace(&mut is_needed[value], true) {
            continue;
        }
        match definitions[value] {
            Definition::Constant => {}
            Definition::Result { block, index } => pending.extend(blocks[block].instructions[index].uses()),
            Definition::Parameter { block, index } => {
                pending.extend(incoming(blocks, &predecessors[block], index))
            }
        }
    }

    for (number, predecessors) in predecessors.iter().enumerate() {
        let mut parameters = mem::take(&mut blocks[number].parameters);
        for &(from, edge) in predecessors {
            let mut needed = parameters.iter().map(|&parameter| is_needed[parameter]);
            blocks[from].exit.edges_mut()[edge].arguments.retain(|_| needed.next() == Some(true));
        }
        parameters.retain(|&parameter| is_needed[parameter]);
        blocks[number].parameters = parameters;
        blocks[number].instructions.retain(|instruction| {
            !is_pure(values, instruction) || instruction.results.iter().any(|&result| is_needed[result])
        });
    }
}

//! Gives each variable a register of the interpreter's frame.
//!
//! In SSA form, one walk in the order of the blocks needs no more registers than are ever live at once.
//! A value prefers the register of the parameter that it flows into, so that most edges move nothing.

use std::collections::BTreeSet;

use super::liveness::Liveness;
use crate::function::{Function, PerValue, Value, incoming};

/// An index into a frame. The verifier's limits on locals and operands keep a frame within its range.
pub type Register = u16;

const NONE: Register = Register::MAX;

struct Allocator {
    registers: PerValue<Register>,
    /// The registers below `used` that are free here.
    free: BTreeSet<Register>,
    used: Register,
}

impl Allocator {
    fn assign(&mut self, value: Value, preferred: impl IntoIterator<Item = Value>) {
        let liked = preferred.into_iter().map(|other| self.registers[other]).find(|it| self.free.remove(it));
        self.registers[value] = liked.or_else(|| self.free.pop_first()).unwrap_or_else(|| {
            self.used += 1;
            assert!(self.used < NONE - 1024, "the verifier bounds a frame");
            self.used - 1
        });
    }

    fn release(&mut self, values: impl IntoIterator<Item = Value>) {
        self.free.extend(values.into_iter().map(|value| self.registers[value]));
    }
}

/// Each variable's register, and how many registers that takes.
pub(super) fn allocate(function: &Function, liveness: &Liveness) -> (PerValue<Register>, usize) {
    let predecessors = function.predecessors();
    let mut flows_into = PerValue::new(&function.values, None);
    for edge in function.blocks.iter().flat_map(|block| block.exit.edges()) {
        let pairs = edge.arguments.iter().zip(&function.blocks[edge.target].parameters);
        pairs.for_each(|(&argument, &parameter)| flows_into[argument] = Some(parameter));
    }
    let destinations =
        |value: Value| std::iter::successors(flows_into[value], |&next| flows_into[next]).take(4);

    let mut allocator =
        Allocator { registers: PerValue::new(&function.values, NONE), free: BTreeSet::new(), used: 0 };
    for (number, block) in function.blocks.iter().enumerate() {
        // For each instruction, last first: the values that it uses for the last time, then its dead results.
        let mut live = liveness.at_exit(block);
        let mut deaths: Vec<(Vec<Value>, Vec<Value>)> = Vec::new();
        for instruction in block.instructions.iter().rev() {
            let unused = instruction.results.iter().copied().filter(|result| !live.remove(result)).collect();
            let last_used = instruction.uses().filter(|&used| liveness.tracks(used) && live.insert(used));
            deaths.push((last_used.collect(), unused));
        }

        allocator.free = (0..allocator.used).collect();
        for &value in liveness.at_start(number) {
            allocator.free.remove(&allocator.registers[value]);
        }
        for (index, &parameter) in block.parameters.iter().enumerate() {
            let preferred =
                destinations(parameter).chain(incoming(&function.blocks, &predecessors[number], index));
            allocator.assign(parameter, preferred.filter(|_| number > 0));
        }
        allocator.release(block.parameters.iter().copied().filter(|parameter| !live.contains(parameter)));
        for (instruction, (last_used, unused)) in block.instructions.iter().zip(deaths.into_iter().rev()) {
            allocator.release(last_used);
            for &result in &instruction.results {
                allocator.assign(result, destinations(result).chain(instruction.arguments.first().copied()));
            }
            allocator.release(unused);
        }
    }
    (allocator.registers, allocator.used.into())
}

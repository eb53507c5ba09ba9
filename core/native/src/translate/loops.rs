//! Finds the loops. Each is taken to be all blocks from its header to the last that jumps back there, which only
//! decides what is kept in registers.

use lunatik_ir::{BlockId, Instruction};

use super::Translator;

/// A loop of more blocks is taken to make calls.
const LARGEST_LEAF_LOOP: usize = 200;

/// Where a block stands among the loops.
#[derive(Clone, Copy, Default)]
pub(super) struct Nesting {
    /// The last block of the loop of which it is the header.
    pub end: Option<BlockId>,
    /// Whether that loop makes no call on its usual paths.
    pub is_leaf: bool,
    /// Whether it is a leaf, and holds no other loop.
    pub is_innermost_leaf: bool,
    pub is_in_leaf_loop: bool,
    /// The last block of the innermost such loop whose body it is in.
    pub leaf_end: Option<BlockId>,
}

impl Translator<'_> {
    pub(super) fn find_loops(&self) -> Vec<Nesting> {
        let blocks = &self.function.ir.blocks;
        let mut loops = vec![Nesting::default(); blocks.len()];
        for (number, block) in blocks.iter().enumerate() {
            block
                .successors()
                .filter(|&next| next <= number)
                .for_each(|header| loops[header].end = Some(number));
        }
        let is_call = |it: &Instruction| {
            it.op.is_call() || it.op.routine().is_some_and(|routine| self.inline_case(routine, it).is_none())
        };
        let calls = Vec::from_iter(blocks.iter().map(|block| block.instructions.iter().any(is_call)));
        for header in 0..blocks.len() {
            if let Some(end) = loops[header].end.filter(|end| end - header < LARGEST_LEAF_LOOP)
                && !calls[header..=end].contains(&true)
            {
                loops[header].is_leaf = true;
                loops[header..=end].iter_mut().for_each(|block| block.is_in_leaf_loop = true);
                let is_innermost = loops[header + 1..=end].iter().all(|block| block.end.is_none());
                loops[header].is_innermost_leaf = is_innermost;
                loops[header + 1..=end]
                    .iter_mut()
                    .for_each(|block| block.leaf_end = is_innermost.then_some(end));
            }
        }
        loops
    }
}

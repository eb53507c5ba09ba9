//! Walks over a function's blocks. None recurses, as an image chooses how deep they go.

use std::mem;

use super::{Block, BlockId, Edge, Exit, Function, Instruction, PerValue, Replacements, Value};

/// The nodes that `roots` reach, each after those of its successors that don't lead back to it.
pub(crate) fn postorder<I: Iterator<Item = usize>>(
    count: usize,
    roots: impl IntoIterator<Item = usize>,
    successors: impl Fn(usize) -> I,
) -> Vec<usize> {
    let (mut is_seen, mut order, mut path) = (vec![false; count], Vec::new(), Vec::new());
    for root in roots {
        if !mem::replace(&mut is_seen[root], true) {
            path.push((root, successors(root)));
        }
        while let Some((node, rest)) = path.last_mut() {
            match rest.find(|&next| !mem::replace(&mut is_seen[next], true)) {
                Some(next) => path.push((next, successors(next))),
                None => {
                    order.push(*node);
                    path.pop();
                }
            }
        }
    }
    order
}

/// What each of a block's `predecessors` passes to its parameter of that index.
pub(crate) fn incoming(
    blocks: &[Block],
    predecessors: &[(BlockId, usize)],
    index: usize,
) -> impl Iterator<Item = Value> {
    predecessors.iter().map(move |&(from, edge)| blocks[from].exit.edges()[edge].arguments[index])
}

impl Function {
    /// Every instruction, in the order of the blocks.
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    /// Replaces every use of a value that has a replacement.
    pub(crate) fn replace_uses(&mut self, replacements: &Replacements) {
        for block in &mut self.blocks {
            let uses = block.instructions.iter_mut().flat_map(Instruction::uses_mut);
            uses.chain(block.exit.uses_mut()).for_each(|value| *value = replacements.resolve(*value));
        }
    }

    pub(crate) fn add_block(&mut self, block: Block) -> BlockId {
        self.blocks.push(block);
        self.blocks.len() - 1
    }

    /// Drops unreachable blocks, and numbers the rest so that definitions come before uses and a
    /// branch's first target tends to follow it.
    pub(crate) fn sort_blocks(&mut self) {
        let mut order = postorder(self.blocks.len(), [0], |block| self.blocks[block].successors().rev());
        order.reverse();
        let mut numbers = vec![0; self.blocks.len()];
        order.iter().enumerate().for_each(|(new, &old)| numbers[old] = new);
        self.blocks = order.iter().map(|&old| mem::take(&mut self.blocks[old])).collect();
        for edge in self.blocks.iter_mut().flat_map(|block| block.exit.edges_mut()) {
            edge.target = numbers[edge.target];
        }
    }

    /// For each block, the edges into it: a block, and an index among its edges.
    pub fn predecessors(&self) -> Vec<Vec<(BlockId, usize)>> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for (from, block) in self.blocks.iter().enumerate() {
            for (index, edge) in block.exit.edges().iter().enumerate() {
                predecessors[edge.target].push((from, index));
            }
        }
        predecessors
    }

    /// Puts a new, empty block on an edge.
    pub(crate) fn split_edge(&mut self, from: BlockId, index: usize) -> BlockId {
        let between = self.blocks.len();
        let edge = mem::replace(&mut self.blocks[from].exit.edges_mut()[index], Edge::to(between));
        self.add_block(Block { exit: Exit::Jump(edge), ..Block::default() })
    }

    /// How often each value is used.
    pub fn use_counts(&self) -> PerValue<u32> {
        let mut counts = PerValue::new(&self.values, 0);
        self.blocks.iter().flat_map(Block::uses).for_each(|value| counts[value] += 1);
        counts
    }

    /// How many instructions there are, counting each block's exit as one.
    pub fn size(&self) -> usize {
        self.blocks.iter().map(|block| block.instructions.len() + 1).sum()
    }
}

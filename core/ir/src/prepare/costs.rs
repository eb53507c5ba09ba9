//! Prices each poll at the work on the longest path from it to the next, so fuel is paid in advance and
//! costs nothing in between.

use crate::function::{Function, Instruction, postorder};

/// Leaves room to subtract a cost from the deepest debt.
const HIGHEST_COST: u32 = 1 << 20;

/// Prices a block's polls, given the work after its end, and gives the work before its first poll.
fn price_block(instructions: &mut [Instruction], after_end: u32) -> u32 {
    instructions.iter_mut().rev().fold(after_end + 1, |work, instruction| match instruction.op.cost_mut() {
        Some(cost) => {
            *cost = work;
            0
        }
        None => (work + instruction.op.price()).min(HIGHEST_COST),
    })
}

pub(super) fn price_polls(function: &mut Function) {
    let blocks = &mut function.blocks;
    let polls: Vec<bool> =
        blocks.iter().map(|block| block.instructions.iter().any(|it| it.op.is_poll())).collect();
    // Without the edges that leave a polling block there is no cycle, so this order is topological.
    let successors = |block: usize| {
        let polls = polls[block];
        blocks[block].exit.edges().iter().filter(move |_| !polls).map(|edge| edge.target)
    };
    let order = postorder(blocks.len(), 0..blocks.len(), successors);

    // The first round finds the work before each block's first poll; the second prices the last ones.
    let mut before_poll = vec![0; blocks.len()];
    for &block in order.iter().chain(order.iter().filter(|&&block| polls[block])) {
        let after_end = blocks[block].exit.edges().iter().map(|edge| before_poll[edge.target]).max();
        before_poll[block] = price_block(&mut blocks[block].instructions, after_end.unwrap_or(0));
    }
}

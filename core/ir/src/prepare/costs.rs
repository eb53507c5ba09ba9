//! Prices each poll at the work on the longest path from it to the next, so fuel is paid in advance and
//! costs nothing in between.

use crate::function::{Function, Instruction, postorder};

/// Low enough that a cost can be subtracted from the deepest debt without overflow.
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
    // These edges form no cycle, so the order is topological.
    let order = postorder(blocks.len(), 0..blocks.len(), |block| blocks[block].unpolled_successors());

    // The first round finds the work before each block's first poll; the second prices the last ones.
    let mut before_poll = vec![0; blocks.len()];
    for &block in order.iter().chain(&order) {
        let after_end = blocks[block].successors().map(|next| before_poll[next]).max();
        before_poll[block] = price_block(&mut blocks[block].instructions, after_end.unwrap_or(0));
    }
}

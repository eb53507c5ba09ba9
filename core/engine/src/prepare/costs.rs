//! Prices each poll at the work on the longest path from it to the next, so fuel is paid in advance and
//! costs nothing in between.

use crate::ir::{Function, Instruction, Op, Request, postorder};

/// Leaves room to subtract a cost from the deepest debt.
const HIGHEST_COST: u32 = 1 << 20;

/// The price of a builtin that the host answers in place.
const HOST_CALL_FUEL: u32 = 40;
/// What a stop for the driver costs beyond that.
pub(crate) const STOP_FUEL: u32 = 160;

/// An instruction's fixed price. A routine pays for the size of its work itself.
pub(crate) fn price(op: Op) -> u32 {
    match op {
        Op::CheckFrame { .. } => 0,
        Op::Ask(Request::Builtin(_)) => HOST_CALL_FUEL,
        Op::Ask(_) => HOST_CALL_FUEL + STOP_FUEL,
        Op::Routine(routine) if routine.allocates() => 16,
        Op::Routine(_) | Op::Call(_) => 8,
        _ => 1,
    }
}

/// Prices a block's polls, given the work after its end, and gives the work before its first poll.
fn price_block(instructions: &mut [Instruction], after_end: u32) -> u32 {
    instructions.iter_mut().rev().fold(after_end + 1, |work, instruction| match &mut instruction.op {
        Op::Enter { cost } | Op::Poll { cost } => {
            *cost = work;
            0
        }
        op => (work + price(*op)).min(HIGHEST_COST),
    })
}

pub(super) fn price_polls(function: &mut Function) {
    let blocks = &mut function.blocks;
    let is_poll = |instruction: &Instruction| matches!(instruction.op, Op::Enter { .. } | Op::Poll { .. });
    let polls: Vec<bool> = blocks.iter().map(|block| block.instructions.iter().any(is_poll)).collect();
    // Without the edges that leave a polling block there is no cycle, so this order is topological.
    let successors = |block: usize| {
        blocks[block]
            .exit
            .edges()
            .iter()
            .filter({
                let polls = polls[block];
                move |_| !polls
            })
            .map(|edge| edge.target)
    };
    let order = postorder(blocks.len(), 0..blocks.len(), successors);

    // The first round finds the work before each block's first poll; the second prices the last ones.
    let mut before_poll = vec![0; blocks.len()];
    for &block in order.iter().chain(order.iter().filter(|&&block| polls[block])) {
        let after_end = blocks[block].exit.edges().iter().map(|edge| before_poll[edge.target]).max();
        before_poll[block] = price_block(&mut blocks[block].instructions, after_end.unwrap_or(0));
    }
}

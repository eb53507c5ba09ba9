//! Finds the checks of inlined frames that one check at the start can stand for.
//!
//! Until code has made a text or list, it has at least the memory with which it was entered. So native code is
//! entered only with enough for those frames, and leaves their checks out. With less, the interpreter runs it.

use crate::function::{Function, Instruction};
use crate::module::Module;
use crate::op::{Op, SiteKind};

/// Marks those checks, and gives the bytes that they need.
pub(super) fn reserve_frames(function: &mut Function, module: &Module) -> u32 {
    let Function { blocks, scopes, values, .. } = function;
    let allocates = |instruction: &Instruction| match instruction.op.site_kind() {
        Some(SiteKind::OutOfMemory) => !matches!(instruction.op, Op::CheckFrame { .. }),
        Some(SiteKind::Call(callee)) => module.handles_values(callee),
        Some(SiteKind::HostCall(_)) => {
            instruction.results.iter().any(|&result| values.ty(result).is_handle())
        }
        Some(SiteKind::Enter | SiteKind::Poll | SiteKind::MathError) | None => false,
    };
    let mut follows_allocation = vec![false; blocks.len()];
    let mut pending: Vec<_> =
        blocks.iter().filter(|block| block.instructions.iter().any(allocates)).collect();
    while let Some(block) = pending.pop() {
        let new = block.successors().filter(|&next| !std::mem::replace(&mut follows_allocation[next], true));
        pending.extend(new.map(|next| &blocks[next]));
    }
    let mut bytes = 0;
    for (block, _) in blocks.iter_mut().zip(follows_allocation).filter(|(_, follows)| !follows) {
        for instruction in block.instructions.iter_mut().take_while(|instruction| !allocates(instruction)) {
            if let Op::CheckFrame { is_reserved } = &mut instruction.op {
                *is_reserved = true;
                bytes = scopes[instruction.origin.scope as usize].inlined_bytes.max(bytes);
            }
        }
    }
    bytes
}

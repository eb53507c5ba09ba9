//! Describes each place where a function can stop, by what its frame then holds.

use super::liveness::Liveness;
use super::ownership::borrowed_values;
use crate::function::{Function, Value};
use crate::module::Module;
use crate::op::SiteKind;

/// A place where a function can stop.
#[derive(Debug)]
pub struct Site {
    /// Why it does.
    pub kind: SiteKind,
    /// Whether native code can go on from it. At a poll it can only where the function or a loop starts, as each
    /// way in costs time to compile and hides what comes before it. The interpreter runs up to the next such site.
    pub is_resumable: bool,
    /// At a call, how much more the frames count against the memory limit while the callee runs.
    pub callee_bytes: u32,
    /// The variables that must be in their registers while it is stopped. At a fault, only those that own
    /// a handle.
    pub live: Vec<Value>,
}

pub(super) fn describe(function: &mut Function, liveness: &Liveness, module: &Module) -> Vec<Site> {
    let is_borrowed = borrowed_values(function);
    let Function { blocks, values, scopes, .. } = function;
    let mut sites = Vec::new();
    let mut is_head = vec![false; blocks.len()];
    for (number, block) in blocks.iter().enumerate() {
        block.successors().filter(|&next| next <= number).for_each(|next| is_head[next] = true);
    }
    is_head[0] = true;
    for (block, is_head) in blocks.iter_mut().zip(is_head) {
        let first_poll = block.instructions.iter().position(|it| it.op.is_poll()).filter(|_| is_head);
        let mut live = liveness.at_exit(block);
        let is_owner = |&value: &Value| values.ty(value).is_handle() && !is_borrowed[value];
        let mut owners: super::liveness::Live = live.iter().copied().filter(is_owner).collect();
        let mut in_block = Vec::new();
        for (index, instruction) in block.instructions.iter_mut().enumerate().rev() {
            let (kind, is_safepoint) = (values.site_kind(instruction), instruction.op.is_safepoint());
            let at_fault = kind.filter(|_| !is_safepoint).map(|_| owners.iter().copied().collect());
            instruction.results.iter().for_each(|result| _ = (live.remove(result), owners.remove(result)));
            live.extend(
                instruction.state.iter().map(|slot| slot.value).filter(|&value| liveness.tracks(value)),
            );
            let site = kind.map(|kind| {
                let (scope, mut callee_bytes) = (scopes[instruction.origin.scope as usize], 0);
                if let SiteKind::Call(callee) = kind {
                    let operand_bytes = module.plan(scope.body).operand_bytes(instruction.origin.offset);
                    callee_bytes = scope.inlined_bytes + operand_bytes + module.frame_bytes(callee);
                }
                Site {
                    kind,
                    is_resumable: instruction.op.is_call() || first_poll == Some(index),
                    callee_bytes,
                    live: at_fault.unwrap_or_else(|| live.iter().copied().collect()),
                }
            });
            let arguments = instruction.arguments.iter().copied().filter(|&value| liveness.tracks(value));
            live.extend(arguments.clone());
            owners.extend(arguments.filter(is_owner));
            in_block.extend(site.map(|site| (instruction, site)));
        }
        for (instruction, site) in in_block.into_iter().rev() {
            instruction.site = Some(sites.len() as u32);
            sites.push(site);
        }
    }
    sites
}

//! Describes each place where a function can stop, by what its frame then holds.

use lunatik_lso::BodyId;

use super::liveness::Liveness;
use super::ownership::borrowed_values;
use crate::ir::{Function, Op, Request, Value};
use crate::module::Module;

/// Why code stops at a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// At its start: out of memory for its frame, of fuel, or of native stack.
    Enter,
    /// Out of fuel.
    Poll,
    /// Its callee stopped, or has no native code and is yet to be called.
    Call {
        /// The function.
        callee: BodyId,
        /// How much more the frames count against the memory limit while the callee runs.
        stack_bytes: u32,
    },
    /// The arguments wait after the frame's registers, and the answer goes there too.
    Ask(Request),
    /// A `Math Error`.
    MathError,
    /// A routine or an inlined frame passed the memory limit.
    OutOfMemory,
}

/// A place where a function can stop.
#[derive(Debug)]
pub struct Site {
    /// Why it does.
    pub stop: Stop,
    /// The variables that must be in their registers while it is stopped. At a fault, only those that own
    /// a handle.
    pub live: Vec<Value>,
}

pub(super) fn describe(function: &mut Function, liveness: &Liveness, module: &Module) -> Vec<Site> {
    let is_borrowed = borrowed_values(function);
    let Function { blocks, values, scopes, .. } = function;
    let mut sites = Vec::new();
    for block in blocks {
        let mut live = liveness.at_exit(block);
        let is_owner = |&value: &Value| values.ty(value).is_handle() && !is_borrowed[value];
        let mut owners: super::liveness::Live = live.iter().copied().filter(is_owner).collect();
        let mut in_block = Vec::new();
        for instruction in block.instructions.iter_mut().rev() {
            let fault = match instruction.op {
                Op::Routine(routine) if routine.allocates() => Some(Stop::OutOfMemory),
                Op::CheckFrame { .. } => Some(Stop::OutOfMemory),
                _ => values.may_fault(instruction).then_some(Stop::MathError),
            };
            let mut site = fault.map(|stop| Site { stop, live: owners.iter().copied().collect() });
            instruction.results.iter().for_each(|result| _ = (live.remove(result), owners.remove(result)));
            live.extend(
                instruction.state.iter().map(|held| held.value).filter(|&value| liveness.tracks(value)),
            );
            let safepoint = match instruction.op {
                Op::Enter { .. } => Some(Stop::Enter),
                Op::Poll { .. } => Some(Stop::Poll),
                Op::Ask(request) => Some(Stop::Ask(request)),
                Op::Call(callee) => {
                    let scope = scopes[instruction.origin.scope as usize];
                    let own = scope.inlined_bytes
                        + module.plan(scope.body).operand_bytes(instruction.origin.offset);
                    Some(Stop::Call { callee, stack_bytes: own + module.frame_bytes(callee) })
                }
                _ => None,
            };
            if let Some(stop) = safepoint {
                site = Some(Site { stop, live: live.iter().copied().collect() });
            }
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

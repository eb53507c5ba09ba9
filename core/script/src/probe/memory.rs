//! The memory limit of a debugged script.
//!
//! Debug code can use more memory than ordinary code: it keeps dead locals, and makes copies that inlining or fewer
//! polls would have spared. That must not make it fault. So it runs with a loan of memory, and the limit is checked at
//! its polls, where the extra bytes can be told apart.

use lunatik_ir::DEEPEST_INLINING;
use lunatik_lso::Kind;
use lunatik_vm::rebuild::OwnedFrame;

use super::frames::Inspector;
use super::{Probe, Waypoint, lost, polls_of};
use crate::fault::{FaultKind, Location};
use crate::script::Script;
use crate::status::Status;

/// What a debugged script may use beyond its limit from one poll to the next.
pub(super) fn loan(script: &Script) -> i64 {
    2 * i64::from(script.memory.limit)
}

/// Whether a call that might have been inlined was given a text or list, which a global may hold too.
fn may_share_arguments(script: &Script) -> bool {
    let calls = Inspector(script).frames().iter().skip(1).rev().take(DEEPEST_INLINING - 1);
    let mut parameters =
        calls.flat_map(|frame| &script.program.module().body(frame.code().body()).parameters);
    parameters.any(|ty| ty.shape().kind() != Kind::Word)
}

impl Probe {
    /// Faults the script if it has passed its limit on the way to `waypoint`, with no more than `least_available` left.
    pub(super) fn check_memory(
        &mut self,
        script: &mut Script,
        waypoint: Waypoint,
        least_available: i64,
    ) -> Result<(), Status> {
        let (debug_polls, shares, stack) =
            (polls_of(&script.program), may_share_arguments(script), script.stack_bytes());
        let makes_copies = shares || debug_polls.by_instruction || !debug_polls.extra.is_empty();
        let shortfall = match self.may_hold_copies || makes_copies {
            false => (-least_available).max(stack - script.memory.balance.available),
            true if waypoint.is_statement && !shares => stack - script.memory.balance.available,
            true => stack - i64::from(script.memory.limit),
        };
        self.may_hold_copies = makes_copies || self.may_hold_copies && !waypoint.is_statement;
        if shortfall <= 0 || self.release_dead_locals(script) >= shortfall {
            return Ok(());
        }
        let status = script.stop_on(FaultKind::Memory);
        if let Some(last) = self.last.filter(|last| last.depth == waypoint.depth && !waypoint.is_entry) {
            let location = Location::new(script.program.image(), last.position.body, last.position.offset);
            script.rare.make().fault.as_mut().expect("it has just faulted").backtrace[0] = location;
            self.fault_offset = Some(last.position.offset);
        }
        Err(status)
    }

    /// Gives up the texts and lists that only the debugger wants, and says how many bytes that frees.
    fn release_dead_locals(&mut self, script: &mut Script) -> i64 {
        let (mut dead, available) = (lost::dead_locals(script), script.memory.balance.available);
        for (frame, positions) in Inspector(script).frames().iter().zip(&mut dead) {
            positions.retain(|&position| Inspector(script).holds_counted_value(frame, position));
        }
        if dead.iter().all(Vec::is_empty) {
            return 0;
        }
        let edit = |index: usize, frame: &mut OwnedFrame| dead[index].iter().for_each(|&at| frame.empty(at));
        // SAFETY: the program is the same.
        unsafe { script.rebuild(script.program.clone(), edit) };
        dead.into_iter().enumerate().for_each(|(index, positions)| self.lost.add(script, index, positions));
        script.memory.balance.available - available
    }
}

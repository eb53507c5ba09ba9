//! The memory limit of a debugged script.
//!
//! Debug code can hold more than ordinary code: locals that are dead, and copies that inlining, or a poll that
//! is not there, would have spared. None of that may be what makes it fault. So it runs on a loan, and is judged
//! at its polls, where its frames are whole.

use lunatik_lso::Kind;

use super::{Probe, Waypoint, lost};
use crate::fault::{FaultKind, Location};
use crate::lift::DEEPEST_INLINING;
use crate::rebuild::LooseFrame;
use crate::script::{Script, Status};

/// What a debugged script may use beyond its limit from one poll to the next.
pub(super) fn loan(script: &Script) -> i64 {
    2 * i64::from(script.memory_limit)
}

/// Whether a call that might have been inlined was given a text or list, which a global may hold too.
fn may_share_arguments(script: &Script) -> bool {
    let calls = script.shown_frames().iter().skip(1).rev().take(DEEPEST_INLINING - 1);
    let mut parameters = calls.flat_map(|frame| &script.program.module.body(frame.code().body()).parameters);
    parameters.any(|ty| ty.shape().kind() != Kind::Word)
}

impl Probe {
    /// Faults the script if it has passed its limit on the way to `waypoint`, with no more than `least_room` left.
    pub(super) fn check_memory(
        &mut self,
        script: &mut Script,
        waypoint: Waypoint,
        least_room: i64,
    ) -> Result<(), Status> {
        let (stops, shares, stack) =
            (script.program.stops(), may_share_arguments(script), script.stack_bytes());
        let makes_copies = shares || stops.by_instruction || !stops.extra.is_empty();
        let shortfall = match self.may_hold_copies || makes_copies {
            false => (-least_room).max(stack - script.balance.room),
            true if waypoint.is_statement && !shares => stack - script.balance.room,
            true => stack - i64::from(script.memory_limit),
        };
        self.may_hold_copies = makes_copies || self.may_hold_copies && !waypoint.is_statement;
        if shortfall <= 0 || self.release_dead_locals(script) >= shortfall {
            return Ok(());
        }
        let status = script.stop_on(FaultKind::Memory);
        if let Some(last) = self.last.filter(|last| last.depth == waypoint.depth && !waypoint.is_entry) {
            let location = Location::new(script.program.image(), last.position.body, last.position.offset);
            script.fault.as_mut().expect("it has just faulted").backtrace[0] = location;
            self.fault_offset = Some(last.position.offset);
        }
        Err(status)
    }

    /// Gives up the texts and lists that only the debugger wants, and says how many bytes that frees.
    fn release_dead_locals(&mut self, script: &mut Script) -> i64 {
        let (mut dead, room) = (lost::dead_locals(script), script.balance.room);
        for (frame, positions) in script.shown_frames().iter().zip(&mut dead) {
            positions.retain(|&position| script.holds_counted_value(frame, position));
        }
        if dead.iter().all(Vec::is_empty) {
            return 0;
        }
        let edit = |index: usize, frame: &mut LooseFrame| dead[index].iter().for_each(|&at| frame.empty(at));
        // SAFETY: the program is the same.
        unsafe { script.rebuild(script.program.clone(), edit) };
        dead.into_iter().enumerate().for_each(|(index, positions)| self.lost.add(script, index, positions));
        script.balance.room - room
    }
}

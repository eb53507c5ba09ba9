//! The locals whose values a debugger cannot know.
//!
//! Ordinary code, and a record, keep a local only while it may be read again. Any other is zero in a rebuilt frame,
//! which is not its value. It stays lost until its frame passes an instruction that assigns it.

use std::collections::BTreeMap;

use lunatik_ir::Module;
use lunatik_lso::{Action, BodyId, Place};
use lunatik_vm::Frame;
use rustc_hash::FxHashMap;

use super::frames::{Inspector, step_of};
use crate::script::Script;

struct LostLocals {
    /// Ascending.
    positions: Vec<i32>,
    /// Where the frame was last seen.
    step: usize,
}

/// By the index of a frame, from the outermost.
#[derive(Default)]
pub(super) struct Lost(BTreeMap<usize, LostLocals>);

/// For each frame, the positions of the locals that will not be read before they are assigned.
pub(super) fn dead_locals(script: &Script) -> Vec<Vec<i32>> {
    let (module, mut known) = (script.program.module(), FxHashMap::<(BodyId, usize), Vec<i32>>::default());
    let of_frame = |frame: &Frame| {
        let (body, step) = step_of(module, frame);
        let find = || module.plan(body).dead_locals(module.body(body), step);
        known.entry((body, step)).or_insert_with(find).clone()
    };
    Inspector(script).frames().iter().map(of_frame).collect()
}

impl Lost {
    /// Of frames that have just come from ordinary code.
    pub fn at_rest(script: &Script) -> Self {
        let mut lost = Self::default();
        dead_locals(script).into_iter().enumerate().for_each(|(index, dead)| lost.add(script, index, dead));
        lost
    }

    pub fn add(&mut self, script: &Script, index: usize, mut positions: Vec<i32>) {
        if !positions.is_empty() {
            positions.extend(self.0.remove(&index).into_iter().flat_map(|lost| lost.positions));
            positions.sort_unstable();
            positions.dedup();
            let (_, step) = step_of(script.program.module(), &Inspector(script).frames()[index]);
            self.0.insert(index, LostLocals { positions, step });
        }
    }

    pub fn has(&self, index: usize, position: i32) -> bool {
        self.0.get(&index).is_some_and(|lost| lost.positions.binary_search(&position).is_ok())
    }

    pub fn assign(&mut self, index: usize, start: i32, bytes: u32) {
        if let Some(lost) = self.0.get_mut(&index) {
            lost.positions.retain(|position| !(start..start + bytes as i32).contains(position));
        }
    }

    /// Notes that only these frames are left, and that the last has run from where it was to where it rests.
    pub fn follow(&mut self, module: &Module, frames: &[Frame]) {
        while let Some(returned) = self.0.last_entry().filter(|last| *last.key() >= frames.len()) {
            returned.remove();
        }
        let Some((index, top)) = frames.iter().enumerate().next_back() else { return };
        let Some(lost) = self.0.get_mut(&index) else { return };
        let (body, end) = step_of(module, top);
        let mut step = std::mem::replace(&mut lost.step, end);
        // A frame that has not moved rests at a call, and every way on from a branch polls.
        if step == end && matches!(module.body(body).steps[step].action, Action::Call(_)) {
            return;
        }
        loop {
            step = match module.body(body).steps[step].action {
                Action::Store(shape, Place::Local(position))
                | Action::PopInto(shape, Place::Local(position)) => {
                    self.assign(index, position, shape.size());
                    step + 1
                }
                Action::Jump(to) => to,
                Action::Branch { .. } | Action::Return | Action::State(_) => end,
                _ => step + 1,
            };
            if step == end {
                break;
            }
        }
        if self.0[&index].positions.is_empty() {
            self.0.remove(&index);
        }
    }
}

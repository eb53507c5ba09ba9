//! Draws the order of scripts that become ready together: in one step, or between two.
//!
//! They still go after all that were ready before them, so no script starves.

use std::collections::VecDeque;

use lunatik_engine::scramble;

use crate::script_id::ScriptId;

pub struct Shuffle {
    pub seed: u64,
    draws: u64,
    /// Where the shuffled part of the lane ends, counting all that have left it.
    end: u64,
}

impl Shuffle {
    pub(crate) fn new(seed: u64) -> Self {
        Self { seed, draws: scramble(seed), end: 0 }
    }

    /// Shuffles those that have joined a lane since the last call. So many have been `served` from it in all.
    pub(super) fn newcomers(&mut self, lane: &mut VecDeque<ScriptId>, served: u64) {
        let first = self.end.saturating_sub(served) as usize;
        for last in (first + 1..lane.len()).rev() {
            self.draws = self.draws.wrapping_add(1);
            lane.swap(last, first + (scramble(self.draws) % (last - first + 1) as u64) as usize);
        }
        self.end = served + lane.len() as u64;
    }
}

//! Which variables are still needed where each block starts.

use std::collections::BTreeSet;

use crate::function::{Block, BlockId, Function, PerValue, Value};

pub(super) struct Liveness {
    /// For each block, ascending, and without its own parameters.
    live_in: Vec<Vec<Value>>,
    is_tracked: PerValue<bool>,
}

/// The variables that are needed at some point, during a walk from a block's end to its start.
pub(super) type Live = BTreeSet<Value>;

impl Liveness {
    /// Follows each variable back from its uses, so the time is that of writing the answer down.
    pub fn of(function: &Function, is_wanted: impl Fn(Value) -> bool) -> Self {
        let mut home = PerValue::new(&function.values, 0);
        let mut is_tracked = PerValue::new(&function.values, false);
        let mut uses = Vec::new();
        for (number, block) in function.blocks.iter().enumerate() {
            let results = block.instructions.iter().flat_map(|instruction| &instruction.results);
            for &defined in block.parameters.iter().chain(results) {
                (home[defined], is_tracked[defined]) = (number, is_wanted(defined));
            }
            let is_foreign = |&used: &Value| is_tracked[used] && home[used] != number;
            uses.extend(block.uses().filter(is_foreign).map(|used| (used, number)));
        }
        uses.sort_unstable();

        let predecessors = function.predecessors();
        let mut live_in = vec![Vec::new(); function.blocks.len()];
        let mut pending = Vec::new();
        for (value, block) in uses {
            pending.push(block);
            while let Some(block) = pending.pop() {
                if block != home[value] && live_in[block].last() != Some(&value) {
                    live_in[block].push(value);
                    pending.extend(predecessors[block].iter().map(|edge| edge.0));
                }
            }
        }
        Self { live_in, is_tracked }
    }

    pub fn tracks(&self, value: Value) -> bool {
        self.is_tracked[value]
    }

    pub fn at_start(&self, block: BlockId) -> &[Value] {
        &self.live_in[block]
    }

    /// What is needed after a block's last instruction.
    pub fn at_exit(&self, block: &Block) -> Live {
        let beyond = block.successors().flat_map(|next| &self.live_in[next]).copied();
        beyond.chain(block.exit.uses().filter(|&used| self.tracks(used))).collect()
    }
}

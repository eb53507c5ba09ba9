//! A function's IR as a graph to walk, with the odds of its branches.

use std::collections::BTreeMap;

use lunatik_ir::{Function, Instruction, Op, Origin};
use lunatik_lso::BodyId;
use rustc_hash::FxHashSet;

/// How likely a branch that was never seen is to leave a loop, against 1 for staying.
const LOOP_EXIT_ODDS: f64 = 0.01;
/// Keeps apart the chances of blocks behind edges that were never taken.
const LEAST_ODDS: f64 = 1e-6;
/// Loops that lie deeper are not told apart, so that finding them takes linear time.
const DEEPEST_LOOP: u32 = 16;

/// A body, and an offset in it.
pub(super) type Call = (BodyId, u32);
/// A block, and an index among its instructions.
pub(super) type Position = (usize, usize);

pub(super) struct FlowGraph {
    pub ir: Function,
    pub sites: Vec<Position>,
    pub predecessors: Vec<Vec<(usize, usize)>>,
    /// By block and edge, how often it was seen to be taken.
    pub taken: Vec<Vec<u64>>,
    loop_depths: Vec<u32>,
}

impl FlowGraph {
    pub fn new(ir: Function) -> Self {
        let (mut sites, predecessors) = (Vec::new(), ir.predecessors());
        for (number, block) in ir.blocks.iter().enumerate() {
            let stopping = block.instructions.iter().enumerate().filter(|(_, it)| it.site.is_some());
            sites.extend(stopping.map(|(index, _)| (number, index)));
        }
        let mut loop_depths = vec![0; ir.blocks.len()];
        for head in 0..ir.blocks.len() {
            let (mut pending, mut inside) = (predecessors[head].clone(), FxHashSet::default());
            while let Some((block, _)) = pending.pop() {
                if block >= head && loop_depths[block] < DEEPEST_LOOP && inside.insert(block) {
                    loop_depths[block] += 1;
                    pending.extend(predecessors[block].iter().filter(|_| block != head));
                }
            }
        }
        let taken = ir.blocks.iter().map(|block| vec![0; block.exit.edges().len()]).collect();
        Self { ir, sites, predecessors, taken, loop_depths }
    }

    fn at(&self, site: u32) -> &Instruction {
        let (block, index) = self.sites[site as usize];
        &self.ir.blocks[block].instructions[index]
    }

    pub fn origin(&self, site: Option<u32>) -> Origin {
        site.map_or(Origin::default(), |site| self.at(site).origin)
    }

    /// `outer`, then the inlined calls that lead to a place, then the place.
    pub fn calls(&self, outer: &[Call], origin: Origin) -> Vec<Call> {
        let mut calls = outer.to_vec();
        calls.extend(self.ir.chain(origin));
        calls[outer.len()..].reverse();
        calls
    }

    pub fn ends(&self) -> Vec<Position> {
        let last = self.ir.blocks.iter().enumerate().filter(|(_, block)| block.exit.edges().is_empty());
        last.map(|(number, block)| (number, block.instructions.len())).collect()
    }

    /// The later blocks that may follow one, each with its chance.
    fn onward(&self, block: usize) -> impl Iterator<Item = (usize, f64)> {
        let is_seen = self.taken[block].iter().any(|&count| count > 0);
        let edges = self.ir.blocks[block].exit.edges().iter().zip(&self.taken[block]);
        let odds = edges.map(move |(edge, &count)| match is_seen {
            true => (edge.target, count as f64),
            false if self.loop_depths[edge.target] < self.loop_depths[block] => (edge.target, LOOP_EXIT_ODDS),
            false => (edge.target, 1.0),
        });
        let all: f64 = odds.clone().map(|(_, odds)| odds).sum();
        odds.filter(move |&(target, _)| target > block).map(move |(target, odds)| (target, odds / all))
    }

    /// For each block, a chance above zero that it is reached, if no loop goes round.
    pub fn chances(&self) -> Vec<f64> {
        let mut chances = vec![f64::MIN_POSITIVE; self.ir.blocks.len()];
        chances[0] = 1.0;
        for block in 0..chances.len() {
            self.onward(block).for_each(|(to, odds)| chances[to] += chances[block] * odds.max(LEAST_ODDS));
        }
        chances
    }

    /// Visits what follows a site, with its chance, as far as `is_end`. Gives the expected number of exits passed.
    fn walk(&self, site: u32, is_end: fn(Op) -> bool, mut visit: impl FnMut(&Instruction, f64)) -> f64 {
        let (block, index) = self.sites[site as usize];
        let (mut pending, mut blocks) = (BTreeMap::from([((block, index + 1), 1.0)]), 0.0);
        'blocks: while let Some(((block, index), chance)) = pending.pop_first() {
            for instruction in &self.ir.blocks[block].instructions[index..] {
                if is_end(instruction.op) {
                    continue 'blocks;
                }
                visit(instruction, chance);
            }
            blocks += chance;
            for (target, odds) in self.onward(block).filter(|&(_, odds)| odds > 0.0) {
                *pending.entry((target, 0)).or_default() += chance * odds;
            }
        }
        blocks
    }

    /// The work that is to be expected at each place, from a site to the next stops.
    pub fn ahead(&self, site: u32) -> Vec<(Origin, f64)> {
        let place = |instruction: &Instruction| (instruction.origin.scope, instruction.origin.offset);
        let mut work = BTreeMap::from([(place(self.at(site)), 1.0)]);
        let is_stop = |op| matches!(op, Op::Poll { .. } | Op::HostCall(_));
        self.walk(site, is_stop, |instruction, chance| {
            let amount = if matches!(instruction.op, Op::Routine(_) | Op::Call(_)) { 3.0 } else { 1.0 };
            *work.entry(place(instruction)).or_default() += amount * chance;
        });
        work.into_iter().map(|((scope, offset), amount)| (Origin { scope, offset }, amount)).collect()
    }

    /// A poll pays for the longest path from it. This is the part of that which is used, on average.
    pub fn used_share(&self, site: u32) -> f64 {
        let (Op::Enter { cost } | Op::Poll { cost }) = self.at(site).op else { return 1.0 };
        let mut work = 0.0;
        let is_poll = |op| matches!(op, Op::Poll { .. });
        let exits = self.walk(site, is_poll, |it, chance| work += f64::from(it.op.price()) * chance);
        (work + exits) / f64::from(cost.max(1))
    }
}

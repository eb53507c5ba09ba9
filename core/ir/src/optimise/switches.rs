//! Turns a chain of tests of one integer against constants into jump tables and a binary search.

use std::collections::BTreeMap;

use crate::function::{Block, BlockId, Edge, Exit, Function, Instruction, Origin, PerValue, Value};
use crate::number::Binary;
use crate::op::Op;
use crate::ty::Ty;

/// A shorter chain is as fast as it stands.
const FEWEST_CASES: usize = 5;
/// Among so few cases, a search tries each in turn.
const LONGEST_RUN: usize = 3;

/// A block's closing test of a value against a constant.
struct Test<'a> {
    subject: Value,
    case: i32,
    equal: &'a Edge,
    other: &'a Edge,
    /// Whether the block does nothing else.
    is_alone: bool,
}

fn test_of<'a>(function: &'a Function, uses: &PerValue<u32>, block: BlockId) -> Option<Test<'a>> {
    let Block { parameters, instructions, exit } = &function.blocks[block];
    let Exit::Branch(condition, [yes, no]) = exit else { return None };
    let is_alone = |own: usize| parameters.is_empty() && instructions.len() == own;
    let comparison = instructions
        .last()
        .filter(|last| last.results[..] == [*condition] && uses.get(*condition) == Some(&1));
    let compared = comparison.map(|last| (last.op, &last.arguments[..]));
    let Some((Op::Binary(op @ (Binary::IntEq | Binary::IntNe)), &[subject, case])) = compared else {
        return Some(Test { subject: *condition, case: 0, equal: no, other: yes, is_alone: is_alone(0) });
    };
    let (equal, other) = if op == Binary::IntEq { (yes, no) } else { (no, yes) };
    Some(Test { subject, case: function.values.integer(case)?, equal, other, is_alone: is_alone(1) })
}

struct Search<'a> {
    function: &'a mut Function,
    subject: Value,
    default: Edge,
    origin: Origin,
}

impl Search<'_> {
    fn edge_to(&mut self, cases: &[(i32, Edge)]) -> Edge {
        if cases.is_empty() {
            return self.default.clone();
        }
        let (low, high) = (cases[0].0, cases[cases.len() - 1].0);
        let span = high.abs_diff(low) as usize;
        let block = if cases.len() <= LONGEST_RUN {
            let edges = [cases[0].1.clone(), self.edge_to(&cases[1..])];
            self.branch(Binary::IntEq, low, edges)
        } else if span <= 4 * cases.len() {
            let mut table = vec![0; span + 1];
            (1..).zip(cases).for_each(|(index, (case, _))| table[case.abs_diff(low) as usize] = index);
            let edges =
                [&self.default].into_iter().chain(cases.iter().map(|case| &case.1)).cloned().collect();
            let exit = Exit::Switch { subject: self.subject, first: low, table, edges };
            Block { exit, ..Block::default() }
        } else {
            // The widest gap near the middle keeps dense runs whole and the search shallow.
            let middle = cases.len() / 4..cases.len() - cases.len() / 4;
            let widest_gap = middle.max_by_key(|&at| cases[at].0.abs_diff(cases[at - 1].0));
            let (below, rest) = cases.split_at(widest_gap.unwrap_or(1));
            let edges = [self.edge_to(below), self.edge_to(rest)];
            self.branch(Binary::IntLt, rest[0].0, edges)
        };
        Edge::to(self.function.add_block(block))
    }

    fn branch(&mut self, op: Binary, constant: i32, edges: [Edge; 2]) -> Block {
        let (constant, holds) = (self.function.values.word(constant), self.function.values.variable(Ty::Int));
        let test = Instruction::new(Op::Binary(op), &[self.subject, constant], &[holds], self.origin);
        Block { parameters: Vec::new(), instructions: vec![test], exit: Exit::Branch(holds, edges) }
    }
}

pub(super) fn form_switches(function: &mut Function) {
    let (uses, predecessors) = (function.use_counts(), function.predecessors());
    let mut is_absorbed = vec![false; function.blocks.len()];
    for head in 0..function.blocks.len() {
        let Some(first) = test_of(function, &uses, head).filter(|_| !is_absorbed[head]) else { continue };
        let subject = first.subject;
        let follower = |test: &Test| {
            let next = test_of(function, &uses, test.other.target)?;
            (next.is_alone && next.subject == subject && predecessors[test.other.target].len() == 1)
                .then_some(next)
        };
        let chain: Vec<Test> = std::iter::successors(Some(first), follower).collect();
        let [leading @ .., last] = &chain[..] else { continue };
        if chain.len() < FEWEST_CASES {
            continue;
        }
        leading.iter().for_each(|test| is_absorbed[test.other.target] = true);
        // Of two tests for one constant, the earlier wins.
        let cases: BTreeMap<i32, Edge> =
            chain.iter().rev().map(|test| (test.case, test.equal.clone())).collect();
        let origin = function.blocks[head].instructions.last().map(|last| last.origin).unwrap_or_default();
        let mut search = Search { default: last.other.clone(), function, subject, origin };
        let root = search.edge_to(&Vec::from_iter(cases));
        function.blocks[head].exit = Exit::Jump(root);
    }
    function.sort_blocks();
}

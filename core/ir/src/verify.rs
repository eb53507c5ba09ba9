//! Checks that a function is well formed. It runs after every pass in debug builds, tests and fuzzing.
//!
//! Always:
//!
//! - the entry block starts with a safepoint, and no edge leads to it;
//! - every edge has a target, and an argument for each parameter there; a switch names only edges that it has;
//! - every variable is defined once, no constant is defined, and every definition dominates its uses;
//! - arguments, results, edges and returns have the number and types that the [table](crate::op) gives;
//! - only a safepoint has a frame state, and every origin and frame slot names a scope of the function;
//! - every cycle passes a poll;
//! - a borrowed global is used only in its block, before the next safepoint or change of that global;
//! - a global that was taken is stored again in that block, before the next safepoint.
//!
//! From [`Stage::Typed`] on, no variable is an untyped word, and no integer stands for a float or the reverse.
//!
//! From [`Stage::Counted`] on, a text or list is used only while it owns a reference, all paths into a block own the
//! same references, and none is left at a return.
//!
//! Blocks that cannot be reached are not looked at.

use std::collections::BTreeMap;

use crate::function::{BlockId, Exit, Function, Instruction, PerValue, Value, postorder};
use crate::module::Module;
use crate::op::{Effect, Op, Ownership};
use crate::print::Printer;
use crate::ty::Ty;

/// How far a function has come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Lifted,
    Typed,
    Counted,
}

type Checked = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($why:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($why)+));
        }
    };
}

/// Panics if a pass has left a function broken. In a release build it does nothing.
pub(crate) fn after(pass: &str, function: &Function, module: &Module, stage: Stage) {
    if cfg!(any(debug_assertions, fuzzing))
        && let Err(why) = verify(function, module, stage)
    {
        let name = module.image().body_name(function.scopes[0].body);
        let listing = Printer { function, module }.print(|text, at| format!("  {:04x}  {text}\n", at.offset));
        panic!("the IR of {name} is broken after {pass}: {why}\n{listing}");
    }
}

fn verify(function: &Function, module: &Module, stage: Stage) -> Checked {
    let blocks = &function.blocks;
    let first = blocks.first().and_then(|entry| entry.instructions.first());
    ensure!(first.is_some_and(|it| it.op.is_safepoint()), "the entry does not start with a safepoint");
    for target in blocks.iter().flat_map(|block| block.successors()) {
        ensure!((1..blocks.len()).contains(&target), "an edge leads to b{target}");
    }
    let mut order = postorder(blocks.len(), [0], |block| blocks[block].successors());
    order.reverse();

    let verifier = Verifier { function, module, stage, order };
    verifier.check_definitions()?;
    for &block in &verifier.order {
        let checked = verifier.check_types(block).and_then(|()| verifier.check_globals(block));
        checked.map_err(|why| format!("b{block}: {why}"))?;
    }
    verifier.check_polls()?;
    if stage >= Stage::Counted { verifier.check_references() } else { Ok(()) }
}

/// Each block's rank in an order, or `usize::MAX` if it is not in it.
fn ranks(order: &[BlockId], count: usize) -> Vec<usize> {
    let mut ranks = vec![usize::MAX; count];
    order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
    ranks
}

struct Verifier<'a> {
    function: &'a Function,
    module: &'a Module,
    stage: Stage,
    /// The reachable blocks, in reverse postorder.
    order: Vec<BlockId>,
}

impl Verifier<'_> {
    /// Gives a test of whether one block dominates another. The algorithm is Cooper, Harvey and Kennedy's.
    fn dominance(&self) -> impl Fn(BlockId, BlockId) -> bool {
        let (ranks, count) = (ranks(&self.order, self.function.blocks.len()), self.order.len());
        let mut predecessors = vec![Vec::new(); count];
        // Latest first, so that a long chain of tests that all lead to one block is climbed once.
        for (rank, &block) in self.order.iter().enumerate().rev() {
            self.function.blocks[block].successors().for_each(|to| predecessors[ranks[to]].push(rank));
        }
        let (mut parents, mut has_changed) = (vec![usize::MAX; count], true);
        parents[0] = 0;
        while std::mem::take(&mut has_changed) {
            for rank in 1..count {
                let known = predecessors[rank].iter().copied().filter(|&from| parents[from] != usize::MAX);
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        (a, b) = (a.min(b), parents[a.max(b)]);
                    }
                    a
                });
                let parent = common.expect("an earlier block leads to it");
                has_changed |= std::mem::replace(&mut parents[rank], parent) != parent;
            }
        }
        // Numbered in preorder, each subtree is an interval.
        let (mut sizes, mut spans) = (vec![1; count], vec![(0, 1); count]);
        (1..count).rev().for_each(|rank| sizes[parents[rank]] += sizes[rank]);
        for rank in 1..count {
            let start = spans[parents[rank]].1;
            spans[parents[rank]].1 += sizes[rank];
            spans[rank] = (start, start + 1);
        }
        move |a, b| (spans[ranks[a]].0..spans[ranks[a]].1).contains(&spans[ranks[b]].0)
    }

    fn check_definitions(&self) -> Checked {
        let (Function { blocks, values, .. }, dominates) = (self.function, self.dominance());
        // The block, and whether the value is only borrowed.
        let mut homes = PerValue::new(values, None);
        for &number in &self.order {
            let check_use = |homes: &PerValue<Option<(BlockId, bool)>>, value: Value| {
                let reaches = |(home, is_borrowed): (_, bool)| {
                    home == number || !is_borrowed && dominates(home, number)
                };
                let is_defined = values.constant(value).is_some() || homes[value].is_some_and(reaches);
                ensure!(is_defined, "b{number}: v{} is not defined there", value.0);
                Ok(())
            };
            let block = &blocks[number];
            let steps = block.instructions.iter().map(|it| (Some(it), &it.results[..]));
            for (instruction, defined) in [(None, &block.parameters[..])].into_iter().chain(steps) {
                instruction
                    .into_iter()
                    .flat_map(Instruction::uses)
                    .try_for_each(|it| check_use(&homes, it))?;
                let is_borrowed = instruction.is_some_and(|it| it.op.ownership() == Ownership::Lends);
                for &value in defined {
                    let is_new = homes[value].replace((number, is_borrowed)).is_none();
                    ensure!(is_new && values.constant(value).is_none(), "v{} is defined twice", value.0);
                    let is_typed = self.stage < Stage::Typed || values.ty(value) != Ty::Word;
                    ensure!(is_typed, "v{} has no type", value.0);
                }
            }
            block.exit.uses().try_for_each(|it| check_use(&homes, it))?;
        }
        Ok(())
    }

    fn check_values(&self, values: &[Value], wanted: &[Ty]) -> Checked {
        ensure!(values.len() == wanted.len(), "found {} values, wanted {}", values.len(), wanted.len());
        for (&value, &wanted) in values.iter().zip(wanted) {
            let found = self.function.values.ty(value);
            let are_words = [found, wanted].iter().all(|ty| matches!(ty, Ty::Word | Ty::Int | Ty::Float));
            let is_loose = self.stage < Stage::Typed || found == Ty::Word || wanted == Ty::Word;
            ensure!(found == wanted || are_words && is_loose, "found {found:?}, wanted {wanted:?}");
        }
        Ok(())
    }

    fn check_types(&self, block: BlockId) -> Checked {
        let (Function { blocks, values, scopes, results }, module) = (self.function, self.module);
        for Instruction { op, arguments, results, origin, state, .. } in &blocks[block].instructions {
            self.check_values(arguments, &op.argument_types(module))
                .and_then(|()| self.check_values(results, &op.result_types(module)))
                .map_err(|why| format!("{op:?}: {why}"))?;
            ensure!(state.is_empty() || op.is_safepoint(), "{op:?} has a frame state");
            let mut named = state.iter().map(|slot| slot.scope).chain([origin.scope]);
            ensure!(named.all(|scope| (scope as usize) < scopes.len()), "{op:?} names no scope");
        }
        let exit = &blocks[block].exit;
        for edge in exit.edges() {
            let wanted: Vec<_> = blocks[edge.target].parameters.iter().map(|&it| values.ty(it)).collect();
            self.check_values(&edge.arguments, &wanted)
                .map_err(|why| format!("to b{}: {why}", edge.target))?;
        }
        match exit {
            Exit::Jump(_) => Ok(()),
            Exit::Branch(condition, _) => self.check_values(&[*condition], &[Ty::Int]),
            Exit::Switch { subject, table, edges, .. } => {
                ensure!(table.iter().chain([&0]).all(|&edge| edge < edges.len()), "a case has no edge");
                self.check_values(&[*subject], &[Ty::Int])
            }
            Exit::Return(members) => self.check_values(members, results),
        }
    }

    fn check_globals(&self, block: BlockId) -> Checked {
        let block = &self.function.blocks[block];
        // By value, the slot and the time of a borrow; by slot, the time of the last change.
        let (mut borrows, mut changes) = (BTreeMap::new(), BTreeMap::new());
        let (mut taken, mut safepoint) = (Vec::new(), None);
        for (time, instruction) in block.instructions.iter().enumerate() {
            match instruction.op.effect() {
                Effect::Reads(slot) if instruction.op.ownership() == Ownership::Lends => {
                    borrows.insert(instruction.results[0], (slot, time));
                }
                Effect::Writes(slot) => {
                    changes.insert(slot, time);
                    taken.retain(|&other| other != slot);
                    taken.extend((instruction.op == Op::TakeGlobal(slot)).then_some(slot));
                }
                Effect::Safepoint => {
                    ensure!(taken.is_empty(), "a global is still taken at a safepoint");
                    safepoint = Some(time);
                }
                Effect::Pure | Effect::Reads(_) | Effect::Hidden => {}
            }
            for (value, (slot, since)) in instruction.uses().filter_map(|it| borrows.get_key_value(&it)) {
                let is_valid = changes.get(slot).copied().max(safepoint) < Some(*since);
                ensure!(is_valid, "v{} is borrowed from a global that may have changed", value.0);
            }
        }
        ensure!(taken.is_empty(), "a global is still taken at the exit");
        ensure!(!block.exit.uses().any(|it| borrows.contains_key(&it)), "the exit uses a borrowed global");
        Ok(())
    }

    /// Without the edges that leave a polling block, the graph must have no cycle.
    fn check_polls(&self) -> Checked {
        let blocks = &self.function.blocks;
        let unpolled = |block: BlockId| blocks[block].unpolled_successors();
        let ranks = ranks(&postorder(blocks.len(), self.order.iter().copied(), unpolled), blocks.len());
        for &block in &self.order {
            let leads_on = unpolled(block).all(|to| ranks[to] < ranks[block]);
            ensure!(leads_on, "a cycle through b{block} has no poll");
        }
        Ok(())
    }

    fn check_references(&self) -> Checked {
        let Function { blocks, values, .. } = self.function;
        let is_counted = |value: &Value| values.ty(*value).is_handle() && values.constant(*value).is_none();
        let give_up = |owned: &mut BTreeMap<Value, u32>, given: &[Value]| {
            for &value in given.iter().filter(|it| is_counted(it)) {
                let count =
                    owned.remove(&value).ok_or_else(|| format!("v{} is consumed but not owned", value.0))?;
                owned.extend((count > 1).then_some((value, count - 1)));
            }
            Checked::Ok(())
        };
        let mut at_start = vec![None; blocks.len()];
        for &number in &self.order {
            let (block, mut borrowed) = (&blocks[number], BTreeMap::new());
            let mut owned: BTreeMap<_, _> = at_start[number].clone().unwrap_or_default();
            owned.extend(block.parameters.iter().copied().filter(is_counted).map(|value| (value, 1)));
            for Instruction { op, arguments, results, state, .. } in &block.instructions {
                for index in (0..arguments.len()).filter(|&index| op.consumes(index)) {
                    give_up(&mut owned, &arguments[index..=index])?;
                }
                let kept = arguments.iter().enumerate().filter(|it| !op.consumes(it.0)).map(|it| *it.1);
                for value in kept.chain(state.iter().map(|slot| slot.value)).filter(is_counted) {
                    let is_alive = owned.contains_key(&value) || borrowed.contains_key(&value);
                    ensure!(is_alive, "v{} is used after its release", value.0);
                }
                let gainers = if op.ownership() == Ownership::Retains { arguments } else { results };
                let counts = if op.ownership() == Ownership::Lends { &mut borrowed } else { &mut owned };
                gainers.iter().copied().filter(is_counted).for_each(|it| *counts.entry(it).or_default() += 1);
            }
            if let Exit::Return(members) = &block.exit {
                give_up(&mut owned, members)?;
                ensure!(owned.is_empty(), "b{number} returns and leaks a reference");
            }
            for edge in block.exit.edges() {
                let mut left = owned.clone();
                give_up(&mut left, &edge.arguments)?;
                let expected = at_start[edge.target].get_or_insert_with(|| left.clone());
                ensure!(*expected == left, "the paths into b{} own different references", edge.target);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use lunatik_lso::{Image, assemble};

    use super::*;
    use crate::function::{Block, Edge, FrameSlot, Scope};
    use crate::number::Binary;

    const TEXT: Value = Value(0);
    const INTEGER: Value = Value(1);
    const SUM: Value = Value(2);
    const FLOAT: Value = Value(3);
    const SPARE_TEXT: Value = Value(4);

    fn instruction(op: Op, arguments: &[Value], results: &[Value]) -> Instruction {
        Instruction::new(op, arguments, results, Default::default())
    }

    /// Verifies a loop that owns a text, after `edit` has been at it.
    #[track_caller]
    fn check(edit: impl FnOnce(&mut [Block]), expected: &str) {
        let image = Image::parse(&assemble("global string g; on state_entry; RETURN").unwrap()).unwrap();
        let module = Module::new(lunatik_lso::verify(image).unwrap());
        let scope = Scope { body: lunatik_lso::BodyId(0), caller: None, inlined_bytes: 0 };
        let mut function = Function { scopes: vec![scope], ..Function::default() };
        _ = [Ty::Text, Ty::Int, Ty::Int, Ty::Float, Ty::Text].map(|ty| function.values.variable(ty));
        function.blocks = vec![
            Block {
                parameters: vec![TEXT, INTEGER, FLOAT],
                instructions: vec![instruction(Op::Enter { cost: 0 }, &[], &[])],
                exit: Exit::Branch(INTEGER, [Edge::to(1), Edge::to(2)]),
            },
            Block {
                parameters: Vec::new(),
                instructions: vec![
                    instruction(Op::Poll { cost: 0 }, &[], &[]),
                    instruction(Op::Binary(Binary::IntAdd), &[INTEGER, INTEGER], &[SUM]),
                ],
                exit: Exit::Branch(SUM, [Edge::to(1), Edge::to(2)]),
            },
            Block {
                instructions: vec![instruction(Op::Release(Ty::Text), &[TEXT], &[])],
                ..Block::default()
            },
        ];
        edit(&mut function.blocks);
        assert_eq!(verify(&function, &module, Stage::Counted).err().unwrap_or_default(), expected);
    }

    #[test]
    fn a_sound_function_passes() {
        check(|_| {}, "");
    }

    #[test]
    fn a_broken_graph_is_refused() {
        check(|b| b[0].instructions.clear(), "the entry does not start with a safepoint");
        check(|b| b[1].exit = Exit::Jump(Edge::to(0)), "an edge leads to b0");
        check(|b| b[1].exit.edges_mut()[1].arguments.push(SUM), "b1: to b2: found 1 values, wanted 0");
        check(|b| _ = b[1].instructions.remove(0), "a cycle through b1 has no poll");
    }

    #[test]
    fn a_use_needs_one_definition_that_dominates_it() {
        check(|b| b[1].instructions[1].results[0] = INTEGER, "v1 is defined twice");
        check(|b| b[1].instructions[1].arguments[0] = SUM, "b1: v2 is not defined there");
        check(|b| b[2].exit = Exit::Return([SUM][..].into()), "b2: v2 is not defined there");
    }

    #[test]
    fn an_instruction_must_fit_its_line_of_the_table() {
        check(|b| b[1].instructions[1].arguments[0] = FLOAT, "b1: Binary(IntAdd): found Float, wanted Int");
        let slot = FrameSlot { scope: 0, position: 0, value: INTEGER };
        check(|b| b[1].instructions[1].state.push(slot), "b1: Binary(IntAdd) has a frame state");
    }

    #[test]
    fn references_must_balance() {
        let release = || instruction(Op::Release(Ty::Text), &[TEXT], &[]);
        let retain = || instruction(Op::Retain(Ty::Text), &[TEXT], &[]);
        check(|b| b[2].instructions.clear(), "b2 returns and leaks a reference");
        check(|b| b[2].instructions.push(release()), "v0 is consumed but not owned");
        check(|b| b[2].instructions.push(retain()), "v0 is used after its release");
        check(|b| b[1].instructions.push(release()), "the paths into b1 own different references");
    }

    #[test]
    fn a_global_is_neither_borrowed_nor_taken_across_a_safepoint() {
        let across = |op| {
            let retain = instruction(Op::Retain(Ty::Text), &[SPARE_TEXT], &[]);
            [instruction(op, &[], &[SPARE_TEXT]), instruction(Op::Poll { cost: 0 }, &[], &[]), retain]
        };
        let (borrow, take) = (across(Op::BorrowGlobal(0)), across(Op::TakeGlobal(0)));
        check(|b| b[2].instructions.extend(borrow), "b2: v4 is borrowed from a global that may have changed");
        check(|b| b[2].instructions.extend(take), "b2: a global is still taken at a safepoint");
    }
}

//! Fuses idioms, so that no text or list is built only to be copied into another.
//!
//! `s + ("x" + (string)i)` appends both parts straight to `s`, `l + [a, b]` pushes onto `l`, and
//! `llListFindList(l, [a])` and `llListReplaceList(l, [a], i, i)` take the item itself.

use std::mem;

use rustc_hash::FxHashMap;

use crate::function::{Exit, Function, Instruction, PerValue, Value, ValueTable, Values};
use crate::module::Module;
use crate::number::Binary;
use crate::op::Op;
use crate::routine::Routine;
use crate::ty::Ty;

/// How many parts of a temporary are followed, which keeps nested sums linear.
const LONGEST_CHAIN: usize = 32;

struct Fuser<'a> {
    values: &'a mut ValueTable,
    uses: &'a PerValue<u32>,
    /// The block so far. What a fusion bypasses stays in it, as dead code.
    output: Vec<Instruction>,
    defined_at: FxHashMap<Value, usize>,
}

pub(super) fn fuse(function: &mut Function, module: &Module) {
    let uses = function.use_counts();
    for block in &mut function.blocks {
        let mut fuser = Fuser {
            values: &mut function.values,
            uses: &uses,
            output: Vec::new(),
            defined_at: FxHashMap::default(),
        };
        for instruction in mem::take(&mut block.instructions) {
            let Instruction { op, arguments, .. } = &instruction;
            let is_equality = matches!(op, Op::Binary(Binary::IntEq | Binary::IntNe));
            if *op == Op::Select || is_equality && fuser.values.integer(arguments[1]) == Some(0) {
                fuser.only_tested(arguments[0]);
            }
            match op.routine() {
                Some(Routine::AppendText | Routine::AppendList) => fuser.append(instruction),
                Some(Routine::ReplaceList) => fuser.replace(instruction),
                Some(Routine::DeleteSubList) if arguments[1] == arguments[2] => {
                    let arguments = arguments[..2].into();
                    fuser.emit(Instruction { op: Op::Routine(Routine::Remove), arguments, ..instruction });
                }
                Some(Routine::FindList) => fuser.find(instruction),
                _ => fuser.emit(instruction),
            }
        }
        if let Exit::Branch(condition, _) = block.exit {
            fuser.only_tested(condition);
        }
        block.instructions = fuser.output;
    }
    make_constant_lists(function, module);
}

/// Builds once each list of one constant that is still needed as a list.
fn make_constant_lists(function: &mut Function, module: &Module) {
    super::dead::remove_dead_code(function);
    let Function { blocks, values, .. } = function;
    let mut constants = PerValue::new(values, None);
    for instruction in blocks.iter().flat_map(|block| &block.instructions) {
        if let (Op::Routine(push), [list, members @ ..]) = (instruction.op, &instruction.arguments[..])
            && push.pushes()
            && values.constant(*list) == Some(0)
            && members.iter().all(|&member| values.constant(member).is_some())
        {
            let bits = std::array::from_fn(|at| {
                members.get(at).and_then(|&member| values.constant(member)).unwrap_or(0)
            });
            // SAFETY: these are the push's own arguments, and constant texts come from the pool.
            let handle = unsafe { module.pool().list(vec![(push, bits)]) };
            constants[instruction.results[0]] = Some(values.intern(Ty::List, handle));
        }
    }
    for block in blocks {
        let used = block.instructions.iter_mut().flat_map(Instruction::uses_mut).chain(block.exit.uses_mut());
        used.for_each(|value| *value = constants.get(*value).copied().flatten().unwrap_or(*value));
    }
}

impl Fuser<'_> {
    fn emit(&mut self, instruction: Instruction) {
        self.defined_at.extend(instruction.results.first().map(|&result| (result, self.output.len())));
        self.output.push(instruction);
    }

    /// Where this block computes a value that has no other use than the one at hand.
    fn temporary(&self, value: Value) -> Option<usize> {
        self.defined_at.get(&value).copied().filter(|_| self.uses.get(value).is_none_or(|&uses| uses == 1))
    }

    fn is_empty(&self, value: Value) -> bool {
        self.values.constant(value) == Some(0)
    }

    fn append(&mut self, mut append: Instruction) {
        let (mut built, mut tail_start) = (append.arguments[0], append.arguments[1]);
        let is_extension =
            |&at: &usize| matches!(self.output[at].op, Op::Routine(routine) if routine.extends());
        let mut parts = Vec::new();
        while let Some(at) =
            self.temporary(tail_start).filter(is_extension).filter(|_| parts.len() < LONGEST_CHAIN)
        {
            tail_start = self.output[at].arguments[0];
            parts.push(self.output[at].clone());
        }
        if append.op == Op::Routine(Routine::AppendList)
            && self.is_literal(built)
            && !self.is_empty(tail_start)
        {
            append.op = Op::Routine(Routine::PrependList);
            return self.emit(append);
        }
        let result = append.results[0];
        if parts.is_empty() || !self.is_empty(tail_start) {
            append.arguments[1] = tail_start;
            parts.push(append);
        }
        while let Some(mut part) = parts.pop() {
            part.arguments[0] = built;
            built = if parts.is_empty() { result } else { self.values.variable(self.values.ty(result)) };
            part.results[0] = built;
            self.emit(part);
        }
    }

    /// Whether a list is written out in the script, and so is likely to be the shorter side of a sum.
    fn is_literal(&self, mut list: Value) -> bool {
        for _ in 0..LONGEST_CHAIN {
            let defined = self.temporary(list).map(|at| &self.output[at]);
            let Some(push) = defined.filter(|it| it.op.routine().is_some_and(Routine::pushes)) else { break };
            list = push.arguments[0];
        }
        self.values.constant(list).is_some()
    }

    /// The push that makes a temporary list of one, and that item's members.
    fn only_item(&self, list: Value) -> Option<(Routine, &[Value])> {
        let Instruction { op: Op::Routine(push), arguments, .. } = &self.output[self.temporary(list)?] else {
            return None;
        };
        (push.pushes() && self.is_empty(arguments[0])).then(|| (*push, &arguments[1..]))
    }

    fn find(&mut self, mut find: Instruction) {
        let fused = self.only_item(find.arguments[1]).and_then(|(push, members)| {
            let routine = match push {
                Routine::PushInteger => Routine::FindInteger,
                Routine::PushString => Routine::FindString,
                Routine::PushKey => Routine::FindKey,
                Routine::PushAsMade => Routine::FindAsMade,
                _ => return None,
            };
            Some((Op::Routine(routine), members[0]))
        });
        if let Some(fused) = fused {
            (find.op, find.arguments[1]) = fused;
        }
        self.emit(find);
    }

    fn replace(&mut self, mut replace: Instruction) {
        let [list, with, start, end] = replace.arguments[..] else {
            unreachable!("llListReplaceList takes four")
        };
        let fused = self.only_item(with).filter(|_| start == end).and_then(|(push, members)| {
            let routine = match push {
                Routine::PushInteger => Routine::SetInteger,
                Routine::PushFloat => Routine::SetFloat,
                Routine::PushString => Routine::SetString,
                Routine::PushKey => Routine::SetKey,
                Routine::PushVector => Routine::SetVector,
                _ => return None,
            };
            Some((Op::Routine(routine), [list, start].iter().chain(members).copied().collect::<Values>()))
        });
        if let Some(fused) = fused {
            (replace.op, replace.arguments) = fused;
        }
        self.emit(replace);
    }

    /// A remainder by a power of two, of which only being zero matters, is a mask.
    fn only_tested(&mut self, value: Value) {
        let Some(instruction) = self.temporary(value).map(|at| &mut self.output[at]) else { return };
        if instruction.op == Op::Binary(Binary::IntRem)
            && let Some(divisor) = self.values.integer(instruction.arguments[1])
            && divisor.count_ones() == 1
        {
            instruction.op = Op::Binary(Binary::And);
            instruction.arguments[1] = self.values.word(divisor.wrapping_sub(1));
        }
    }
}

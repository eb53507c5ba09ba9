//! Fuses idioms, so that no text or list is built only to be copied into another.
//!
//! `s + ("x" + (string)i)` appends both parts straight to `s`, `l + [a, b]` pushes onto `l`, and
//! `llListFindList(l, [a])` and `llListReplaceList(l, [a, b], i, j)` take the items themselves. A substring of a sum
//! is cut from its two parts.

mod conditions;
mod lists;
mod texts;

use std::mem;

use rustc_hash::FxHashMap;

use crate::function::{Exit, Function, Instruction, PerValue, Value, ValueTable};
use crate::module::Module;
use crate::number::Binary;
use crate::op::Op;
use crate::routine::Routine::{self, *};

/// How many parts of a temporary are followed, which keeps nested sums linear.
const LONGEST_CHAIN: usize = 32;

struct Fuser<'a> {
    module: &'a Module,
    values: &'a mut ValueTable,
    uses: &'a PerValue<u32>,
    /// The block so far. What a fusion bypasses stays in it, as dead code.
    output: Vec<Instruction>,
    defined_at: FxHashMap<Value, usize>,
}

pub(super) fn fuse(function: &mut Function, module: &Module) {
    let uses = function.use_counts();
    for block in &mut function.blocks {
        let (output, defined_at) = Default::default();
        let mut fuser = Fuser { module, values: &mut function.values, uses: &uses, output, defined_at };
        for instruction in mem::take(&mut block.instructions) {
            let Instruction { op, arguments, .. } = &instruction;
            let is_equality = matches!(op, Op::Binary(Binary::IntEq | Binary::IntNe));
            if *op == Op::Select || is_equality && fuser.values.integer(arguments[1]) == Some(0) {
                fuser.only_tested(arguments[0]);
            }
            match op.routine() {
                Some(AppendText | AppendList) => fuser.append(instruction),
                Some(ReplaceList) => fuser.replace(instruction),
                Some(FindList) => fuser.find(instruction),
                Some(Parse | ParseKeepingNulls) => fuser.split(instruction),
                Some(SubString) => fuser.sub_string(instruction),
                Some(TextEqual) => fuser.text_equal(instruction),
                _ if *op == Op::Select => fuser.clamp(instruction),
                _ => fuser.emit(instruction),
            }
        }
        if let Exit::Branch(condition, _) = block.exit {
            fuser.only_tested(condition);
        }
        block.instructions = fuser.output;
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

    /// Whether nothing has taken memory since that instruction. Its arguments may then be kept until here.
    fn is_last_to_allocate(&self, at: usize) -> bool {
        let later = &self.output[at + 1..];
        later.len() < LONGEST_CHAIN && !later.iter().any(|it| it.op.routine().is_some_and(Routine::allocates))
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
        if append.op == Op::Routine(AppendList) && self.is_literal(built) && !self.values.is_zero(tail_start)
        {
            append.op = Op::Routine(PrependList);
            return self.emit(append);
        }
        let result = append.results[0];
        if parts.is_empty() || !self.values.is_zero(tail_start) {
            append.arguments[1] = tail_start;
            if let Some(part) =
                self.sub_list(tail_start).filter(|part| part[0] != built && self.is_held(part[0]))
            {
                (append.op, append.arguments) =
                    (Op::Routine(AppendPart), [built].into_iter().chain(part).collect());
            }
            parts.push(append);
        }
        while let Some(mut part) = parts.pop() {
            part.arguments[0] = built;
            built = if parts.is_empty() { result } else { self.values.variable(self.values.ty(result)) };
            part.results[0] = built;
            self.emit(part);
        }
    }
}

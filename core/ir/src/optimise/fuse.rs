//! Fuses idioms, so that no text or list is built only to be copied into another.
//!
//! `s + ("x" + (string)i)` appends both parts straight to `s`, `l + [a, b]` pushes onto `l`, and
//! `llListFindList(l, [a])` and `llListReplaceList(l, [a], i, i)` take the item itself. A substring of a sum
//! is cut from its two parts.

use std::mem;

use lunatik_value::Text;
use rustc_hash::FxHashMap;

use crate::function::{Exit, Function, Instruction, PerValue, Replacements, Value, ValueTable};
use crate::module::Module;
use crate::number::Binary;
use crate::op::Op;
use crate::routine::Routine::{self, *};
use crate::ty::Ty;

/// How many parts of a temporary are followed, which keeps nested sums linear.
const LONGEST_CHAIN: usize = 32;

/// For each push, the routine that searches a list for such an item.
const FINDS: &[(Routine, Routine)] =
    &[(PushInteger, FindInteger), (PushString, FindString), (PushKey, FindKey), (PushAsMade, FindAsMade)];
/// For each push, the routine that replaces one item of a list by such an item.
const SETS: &[(Routine, Routine)] = &[
    (PushInteger, SetInteger),
    (PushFloat, SetFloat),
    (PushString, SetString),
    (PushKey, SetKey),
    (PushVector, SetVector),
];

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
        let (output, defined_at) = Default::default();
        let mut fuser = Fuser { values: &mut function.values, uses: &uses, output, defined_at };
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
    make_constant_lists(function, module);
}

/// Builds once each list of one constant that is still needed as a list.
fn make_constant_lists(function: &mut Function, module: &Module) {
    super::dead::remove_dead_code(function);
    let Function { blocks, values, .. } = function;
    let mut constants = Replacements::new(values, None);
    for instruction in blocks.iter().flat_map(|block| &block.instructions) {
        if let (Op::Routine(push), [list, members @ ..]) = (instruction.op, &instruction.arguments[..])
            && push.pushes()
            && values.is_zero(*list)
            && let Some(bits) = values.constants(members)
        {
            // SAFETY: these are the push's own arguments, and constant texts come from the pool.
            let handle = unsafe { module.pool().list(vec![(push, bits)]) };
            constants[instruction.results[0]] = Some(values.intern(Ty::List, handle));
        }
    }
    function.replace_uses(&constants);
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

    /// If `list` is a temporary list of one, made by a push among `fusions`: the fused operation, and the item's members.
    fn only_item(&self, list: Value, fusions: &[(Routine, Routine)]) -> Option<(Op, &[Value])> {
        let Instruction { op, arguments, .. } = &self.output[self.temporary(list)?];
        let &(_, fused) = fusions.iter().find(|(push, _)| *op == Op::Routine(*push))?;
        self.values.is_zero(arguments[0]).then(|| (Op::Routine(fused), &arguments[1..]))
    }

    fn find(&mut self, mut find: Instruction) {
        if let Some((op, item)) = self.only_item(find.arguments[1], FINDS) {
            (find.op, find.arguments[1]) = (op, item[0]);
        }
        self.emit(find);
    }

    fn replace(&mut self, mut replace: Instruction) {
        if let [list, with, start, end] = replace.arguments[..]
            && start == end
            && let Some((op, item)) = self.only_item(with, SETS)
        {
            (replace.op, replace.arguments) = (op, [&[list, start], item].concat().into());
        }
        self.emit(replace);
    }

    fn sub_string(&mut self, mut cut: Instruction) {
        if let Some(sum) = self.temporary(cut.arguments[0]).map(|at| &self.output[at])
            && sum.op == Op::Routine(AppendText)
        {
            cut.op = Op::Routine(SubStringOfSum);
            cut.arguments = [&sum.arguments[..], &cut.arguments[1..]].concat().into();
        }
        self.emit(cut);
    }

    /// A character that is only compared with a constant one is compared by its code.
    fn text_equal(&mut self, mut test: Instruction) {
        for [one, other] in [[0, 1], [1, 0]].map(|sides| sides.map(|side| test.arguments[side])) {
            if let Some(at) = self.temporary(one).filter(|&at| self.output[at].op == Op::Routine(Character))
                // SAFETY: a constant needs no owner.
                && let Some(text) = self.values.constant(other).map(|bits| unsafe { Text::from_bits(bits) })
                && let Ok(character @ '\x01'..) = text.parse::<char>()
            {
                let code = self.values.variable(Ty::Int);
                (self.output[at].op, self.output[at].results[0]) = (Op::Routine(CodeAt), code);
                test.op = Op::Binary(Binary::IntEq);
                test.arguments = [code, self.values.word(character as i32)][..].into();
            }
        }
        self.emit(test);
    }

    /// Makes the outer test of a clamp between constants compare the inner result, so that both are a minimum or a
    /// maximum and need no branch.
    fn clamp(&mut self, mut outer: Instruction) {
        // The comparison by which `select` chooses a constant over a value, that value, and the constant.
        let bound = |select: &Instruction| {
            let test =
                &self.output[self.temporary(select.arguments[0]).filter(|_| select.op == Op::Select)?];
            let limit = f32::from_bits(self.values.integer(select.arguments[1])? as u32);
            let is_order = matches!(test.op, Op::Binary(Binary::FloatLt | Binary::FloatGt));
            (is_order && test.arguments[1] == select.arguments[1])
                .then(|| (test.op, test.arguments[0], limit))
        };
        let inner = self
            .defined_at
            .get(&outer.arguments[2])
            .map(|&at| &self.output[at])
            .filter(|it| it.op == Op::Select);
        if let Some((op, value, limit)) = bound(&outer)
            && let Some((inner_op, inner_value, inner_limit)) = inner.and_then(bound)
            && inner.is_some_and(|inner| inner.arguments[2] == value && inner_value == value)
            && inner_op != op
            && if op == Op::Binary(Binary::FloatGt) { inner_limit <= limit } else { limit <= inner_limit }
        {
            outer.arguments[0] = self.values.variable(Ty::Int);
            let compared = [outer.arguments[2], outer.arguments[1]];
            self.emit(Instruction::new(op, &compared, &outer.arguments[..1], outer.origin));
        }
        self.emit(outer);
    }

    /// Where only being zero matters, a remainder by a power of two is a mask, and a search is a look at the start.
    fn only_tested(&mut self, value: Value) {
        let Some(at) = self.temporary(value) else { return };
        if self.output[at].op == Op::Routine(SubStringIndex) && at + 1 == self.output.len() {
            let instruction = &mut self.output[at];
            let (starts, origin) = (self.values.variable(Ty::Int), instruction.origin);
            (instruction.op, instruction.results[0]) = (Op::Routine(StartsWith), starts);
            let arguments = [starts, self.values.word(0)];
            return self.emit(Instruction::new(Op::Binary(Binary::IntEq), &arguments, &[value], origin));
        }
        let instruction = &mut self.output[at];
        if instruction.op == Op::Binary(Binary::IntRem)
            && let Some(divisor) = self.values.integer(instruction.arguments[1])
            && divisor.count_ones() == 1
        {
            instruction.op = Op::Binary(Binary::And);
            instruction.arguments[1] = self.values.word(divisor.wrapping_sub(1));
        }
    }
}

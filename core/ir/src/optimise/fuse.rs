//! Fuses idioms, so that no text or list is built only to be copied into another.
//!
//! `s + ("x" + (string)i)` appends both parts straight to `s`, `l + [a, b]` pushes onto `l`, and
//! `llListFindList(l, [a])` and `llListReplaceList(l, [a, b], i, j)` take the items themselves. A substring of a sum
//! is cut from its two parts.

use std::mem;

use lunatik_lso::Type;
use lunatik_value::layout::SHORT_TEXT;
use lunatik_value::{List, Text};
use rustc_hash::FxHashMap;

use crate::function::{Exit, Function, Instruction, PerValue, Value, ValueTable, Values};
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
    (PushRotation, SetRotation),
];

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
            if let Some(part) = self.sub_list(tail_start).filter(|part| part[0] != built) {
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

    /// Whether a list is written out in the script, and so is likely to be the shorter side of a sum.
    fn is_literal(&self, mut list: Value) -> bool {
        for _ in 0..LONGEST_CHAIN {
            let defined = self.temporary(list).map(|at| &self.output[at]);
            let Some(push) = defined.filter(|it| it.op.routine().is_some_and(Routine::pushes)) else { break };
            list = push.arguments[0];
        }
        self.values.constant(list).is_some()
    }

    /// If `list` is a temporary that pushes among `fusions` make: for each item, the fused routine and the members.
    fn items(&self, mut list: Value, fusions: &[(Routine, Routine)]) -> Option<Vec<(Routine, Values)>> {
        let mut items = Vec::new();
        while !self.values.is_zero(list) {
            let at = self.temporary(list).filter(|_| items.len() < LONGEST_CHAIN)?;
            let Instruction { op, arguments, .. } = &self.output[at];
            let &(_, fused) = fusions.iter().find(|(push, _)| *op == Op::Routine(*push))?;
            items.insert(0, (fused, arguments[1..].into()));
            list = arguments[0];
        }
        Some(items)
    }

    /// If `list` is a temporary that llList2List gives: its arguments.
    fn sub_list(&self, list: Value) -> Option<[Value; 3]> {
        let Instruction { op, arguments, .. } = &self.output[self.temporary(list)?];
        arguments[..].try_into().ok().filter(|_| *op == Op::Routine(SubList))
    }

    fn find(&mut self, mut find: Instruction) {
        if let Some([(routine, item)]) = self.items(find.arguments[1], FINDS).as_deref() {
            (find.op, find.arguments[1]) = (Op::Routine(*routine), item[0]);
        } else if let Some([other, index, _]) = self.sub_list(find.arguments[1]).filter(|it| it[1] == it[2]) {
            (find.op, find.arguments) =
                (Op::Routine(FindItemOf), [find.arguments[0], other, index][..].into());
        }
        self.emit(find);
    }

    fn split(&mut self, mut split: Instruction) {
        let [text, separators, spacers] = split.arguments[..] else { unreachable!("it takes those three") };
        if self.values.is_zero(spacers)
            && let Some(separator) = self.only_string(separators)
        {
            let keeps_nulls = self.values.word((split.op == Op::Routine(ParseKeepingNulls)).into());
            (split.op, split.arguments) = (Op::Routine(SplitAt), [text, separator, keeps_nulls][..].into());
        }
        self.emit(split);
    }

    /// The item of a list that is known to hold just one string.
    fn only_string(&mut self, list: Value) -> Option<Value> {
        let Some(bits) = self.values.constant(list) else {
            let items = self.items(list, &[(PushString, PushString)])?;
            return (items.len() == 1).then(|| items[0].1[0]);
        };
        // SAFETY: a constant needs no owner.
        let [item] = &unsafe { List::from_bits(bits) }[..] else { return None };
        (item.ty() == Type::String).then(|| self.values.intern(Ty::Text, item.bits()))
    }

    fn replace(&mut self, replace: Instruction) {
        let [mut list, with, mut first, end] = replace.arguments[..] else {
            unreachable!("it takes those four")
        };
        if let Some([whole, from, to]) = self.sub_list(with)
            && (whole, from, first) == (list, to, end)
        {
            return self.emit(Instruction::new(
                Op::Routine(CopyItem),
                &[list, from, first],
                &replace.results,
                replace.origin,
            ));
        }
        let Some(items) = self.items(with, SETS).filter(|items| !items.is_empty()) else {
            return self.emit(replace);
        };
        if items.len() > 1 || first != end {
            // SAFETY: these are the push's own arguments.
            let blanks = unsafe { self.module.pool().list(vec![(PushInteger, [0; 4]); items.len()]) };
            let arguments = [list, self.values.intern(Ty::List, blanks), first, end];
            (list, first) = (self.values.variable(Ty::List), self.values.variable(Ty::Int));
            self.emit(Instruction::new(Op::Routine(MakeGap), &arguments, &[list, first], replace.origin));
        }
        for (place, (set, members)) in items.iter().enumerate() {
            let mut index = first;
            if place > 0 {
                let arguments = [first, self.values.word(place as i32)];
                index = self.values.variable(Ty::Int);
                self.emit(Instruction::new(Op::Binary(Binary::IntAdd), &arguments, &[index], replace.origin));
            }
            let arguments = [&[list, index], &members[..]].concat();
            list = if place + 1 == items.len() { replace.results[0] } else { self.values.variable(Ty::List) };
            self.emit(Instruction::new(Op::Routine(*set), &arguments, &[list], replace.origin));
        }
    }

    fn sub_string(&mut self, mut cut: Instruction) {
        if let Some(sum) = self.temporary(cut.arguments[0]).map(|at| &self.output[at])
            && sum.op == Op::Routine(AppendText)
        {
            cut.op = Op::Routine(SubStringOfSum);
            cut.arguments = [&sum.arguments[..], &cut.arguments[1..]].concat().into();
        } else {
            let [(from, start), (to, end)] = [1, 2].map(|at| self.as_sum(cut.arguments[at]));
            let count_alike = from.is_some() || (start < 0) == (end < 0);
            if from == to && count_alike && (end.wrapping_sub(start) as usize) < SHORT_TEXT {
                cut.op = Op::Routine(Excerpt);
            }
        }
        self.emit(cut);
    }

    /// A word as a variable, unless it is constant, and a constant that is added to that.
    fn as_sum(&self, word: Value) -> (Option<Value>, i32) {
        let sum = self
            .defined_at
            .get(&word)
            .map(|&at| &self.output[at])
            .filter(|it| it.op == Op::Binary(Binary::IntAdd));
        let parts =
            sum.and_then(|sum| Some((Some(sum.arguments[0]), self.values.integer(sum.arguments[1])?)));
        parts
            .unwrap_or_else(|| self.values.integer(word).map_or((Some(word), 0), |constant| (None, constant)))
    }

    /// A character that is only compared is never made. With a constant one, it is compared by its code.
    fn text_equal(&mut self, mut test: Instruction) {
        let as_character = |sides: [usize; 2]| {
            let at = self.temporary(test.arguments[sides[0]])?;
            (self.output[at].op == Op::Routine(Character)).then(|| (at, test.arguments[sides[1]]))
        };
        let Some((at, other)) = as_character([0, 1]).or_else(|| as_character([1, 0])) else {
            return self.emit(test);
        };
        // SAFETY: a constant needs no owner.
        let constant =
            self.values.constant(other).and_then(|bits| unsafe { Text::from_bits(bits) }.parse().ok());
        if let Some(character @ '\x01'..) = constant {
            let code = self.values.variable(Ty::Int);
            (self.output[at].op, self.output[at].results[0]) = (Op::Routine(CodeAt), code);
            test.op = Op::Binary(Binary::IntEq);
            test.arguments = [code, self.values.word(character as i32)][..].into();
        } else {
            test.op = Op::Routine(HasCharacter);
            test.arguments = [&self.output[at].arguments[..], &[other]].concat().into();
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

//! Gives a search, a split or a replacement the items themselves, in place of a list that would only hold them.

use lunatik_lso::Type;
use lunatik_value::List;

use super::{Fuser, LONGEST_CHAIN};
use crate::function::{Instruction, Value, Values};
use crate::number::Binary;
use crate::op::Op;
use crate::routine::Routine::{self, *};
use crate::ty::Ty;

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

impl Fuser<'_> {
    /// Whether a list is written out in the script, and so is likely to be the shorter side of a sum.
    pub(super) fn is_literal(&self, mut list: Value) -> bool {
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
    pub(super) fn sub_list(&self, list: Value) -> Option<[Value; 3]> {
        let Instruction { op, arguments, .. } =
            &self.output[self.temporary(list).filter(|&at| self.is_last_to_allocate(at))?];
        arguments[..].try_into().ok().filter(|_| *op == Op::Routine(SubList))
    }

    /// Whether a variable holds a list, so that it counts against the memory limit in any case.
    pub(super) fn is_held(&self, list: Value) -> bool {
        self.temporary(list).is_none_or(|at| matches!(self.output[at].op, Op::LoadGlobal(_)))
    }

    pub(super) fn find(&mut self, mut find: Instruction) {
        if let Some([(routine, item)]) = self.items(find.arguments[1], FINDS).as_deref() {
            (find.op, find.arguments[1]) = (Op::Routine(*routine), item[0]);
        } else if let Some([other, index, _]) = self.sub_list(find.arguments[1]).filter(|it| it[1] == it[2]) {
            (find.op, find.arguments) =
                (Op::Routine(FindItemOf), [find.arguments[0], other, index][..].into());
        }
        self.emit(find);
    }

    pub(super) fn split(&mut self, mut split: Instruction) {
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

    pub(super) fn replace(&mut self, replace: Instruction) {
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
        // In a literal, a constant vector or rotation takes no memory of its own.
        if items.iter().any(|(_, members)| members.len() > 1 && self.values.constants(members).is_some()) {
            return self.emit(replace);
        }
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
}

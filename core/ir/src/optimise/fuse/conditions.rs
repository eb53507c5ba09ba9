//! Makes cheaper what is only tested.

use super::Fuser;
use crate::function::{Instruction, Value};
use crate::number::Binary;
use crate::op::Op;
use crate::routine::Routine::*;
use crate::ty::Ty;

impl Fuser<'_> {
    /// Makes the outer test of a clamp between constants compare the inner result, so that both are a minimum or a
    /// maximum and need no branch.
    pub(super) fn clamp(&mut self, mut outer: Instruction) {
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
    pub(super) fn only_tested(&mut self, value: Value) {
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

//! Takes a part of a text in the cheapest way, or not at all if it is only compared.

use lunatik_value::Text;
use lunatik_value::layout::SHORT_TEXT;

use super::Fuser;
use crate::function::{Instruction, Value};
use crate::number::Binary;
use crate::op::Op;
use crate::routine::Routine::*;
use crate::ty::Ty;

impl Fuser<'_> {
    pub(super) fn sub_string(&mut self, mut cut: Instruction) {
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
    pub(super) fn text_equal(&mut self, mut test: Instruction) {
        let as_character = |sides: [usize; 2]| {
            let at = self.temporary(test.arguments[sides[0]]).filter(|&at| self.is_last_to_allocate(at))?;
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
}

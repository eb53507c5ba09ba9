//! What a branch tests.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{self as clif, InstBuilder, InstructionData, Opcode};

use super::Translator;

/// A condition of more comparisons is computed whole.
const MOST_TERMS: usize = 8;

/// A block, with its arguments.
type Target = (clif::Block, Vec<clif::BlockArg>);

impl Translator<'_> {
    /// Ends the block with a branch. LSL computes both sides of `&&` and `||`, but comparisons need not all be made.
    pub fn branch(&mut self, condition: clif::Value, [yes, no]: [Target; 2]) {
        let is_conjunction = self.maker(condition).is_some_and(|it| it.opcode() == Opcode::Band);
        let mut terms = Vec::new();
        let opcode = if is_conjunction { Opcode::Band } else { Opcode::Bor };
        if !self.gather_comparisons(condition, opcode, &mut terms) {
            terms = vec![condition];
        }
        let mut tests = Vec::new();
        while let Some(term) = terms.pop() {
            let range = terms.last().and_then(|&other| self.test_range([term, other], is_conjunction));
            terms.truncate(terms.len() - usize::from(range.is_some()));
            tests.push(range.unwrap_or(term));
        }
        let last = tests.pop().expect("there is a term");
        for test in tests {
            let (test, next) = (self.quicker(test), self.builder.create_block());
            match is_conjunction {
                true => self.builder.ins().brif(test, next, &[], no.0, &no.1),
                false => self.builder.ins().brif(test, yes.0, &yes.1, next, &[]),
            };
            self.continue_in(next);
        }
        let last = self.quicker(last);
        self.builder.ins().brif(last, yes.0, &yes.1, no.0, &no.1);
    }

    fn comparison(&self, condition: clif::Value) -> Option<InstructionData> {
        let InstructionData::Unary { opcode: Opcode::Uextend, arg } = self.maker(condition)? else {
            return None;
        };
        self.maker(arg).filter(|it| matches!(it.opcode(), Opcode::Icmp | Opcode::Fcmp))
    }

    /// Says whether that operation makes the condition of a few comparisons alone. They come last first.
    fn gather_comparisons(
        &self,
        condition: clif::Value,
        joiner: Opcode,
        terms: &mut Vec<clif::Value>,
    ) -> bool {
        let mut pending = vec![condition];
        while let Some(next) = pending.pop().filter(|_| terms.len() + pending.len() < MOST_TERMS) {
            match self.maker(next) {
                Some(InstructionData::Binary { opcode, args }) if opcode == joiner => pending.extend(args),
                _ if self.comparison(next).is_some() => terms.push(next),
                _ => return false,
            }
            if pending.is_empty() {
                return true;
            }
        }
        false
    }

    /// One test for two that say whether an integer is inside constant bounds, or else outside them.
    fn test_range(&mut self, terms: [clif::Value; 2], is_inside: bool) -> Option<clif::Value> {
        // The integer, and the first and last that are inside.
        let [a, b] = terms.map(|term| {
            let InstructionData::IntCompare { args: [integer, bound], cond, .. } = self.comparison(term)?
            else {
                return None;
            };
            let InstructionData::UnaryImm { imm, .. } = self.maker(bound)? else { return None };
            let (bound, least, greatest) =
                (i64::from(imm.bits() as i32), i64::from(i32::MIN), i64::from(i32::MAX));
            let (first, last) = match if is_inside { cond } else { cond.complement() } {
                IntCC::SignedGreaterThanOrEqual => (bound, greatest),
                IntCC::SignedGreaterThan => (bound + 1, greatest),
                IntCC::SignedLessThanOrEqual => (least, bound),
                IntCC::SignedLessThan => (least, bound - 1),
                _ => return None,
            };
            (self.builder.func.dfg.value_type(integer) == I32).then_some((integer, first, last))
        });
        let (a, b) = a.zip(b).filter(|(a, b)| a.0 == b.0 && a.1.max(b.1) <= a.2.min(b.2))?;
        let (first, last) = (a.1.max(b.1), a.2.min(b.2));
        let offset = self.builder.ins().iadd_imm_u(a.0, i64::from(first.wrapping_neg() as u32));
        let order = if is_inside { IntCC::UnsignedLessThanOrEqual } else { IntCC::UnsignedGreaterThan };
        Some(self.builder.ins().icmp_imm_u(order, offset, last - first))
    }

    /// On x86-64, a test of whether a float lies beyond a constant becomes one of its bits. That takes less of the
    /// float units, for which the script's own work is waiting.
    fn quicker(&mut self, condition: clif::Value) -> clif::Value {
        self.test_beyond(condition)
            .filter(|_| self.isa().name() == "x64")
            .map_or(condition, |test| self.test_bits(test))
    }

    /// The float that is tested, and the nearest to zero that passes, if all further ones pass too.
    fn test_beyond(&self, condition: clif::Value) -> Option<(clif::Value, f32)> {
        let InstructionData::FloatCompare { args: [a, b], cond, .. } = self.comparison(condition)? else {
            return None;
        };
        let (float, order, limit) = match (self.float_constant(a), self.float_constant(b)) {
            (_, Some(limit)) => (a, cond, limit),
            (limit, None) => (b, cond.swap_args(), limit?),
        };
        let first = match order {
            _ if !limit.is_finite() => return None,
            FloatCC::GreaterThan if limit >= 0.0 => limit.next_up(),
            FloatCC::GreaterThanOrEqual if limit > 0.0 => limit,
            FloatCC::LessThan if limit <= 0.0 => limit.next_down(),
            FloatCC::LessThanOrEqual if limit < 0.0 => limit,
            _ => return None,
        };
        Some((float, first))
    }

    fn test_bits(&mut self, (float, first): (clif::Value, f32)) -> clif::Value {
        let signed = self.magnitudes.get(&float).copied();
        let mut bits = self.reinterpret(signed.unwrap_or(float), I32);
        if signed.is_some() {
            bits = self.masked(bits, i32::MAX as u64);
        }
        let (last, first) = (f32::INFINITY.copysign(first).to_bits(), first.to_bits());
        let beyond = self.builder.ins().iadd_imm_u(bits, i64::from(first.wrapping_neg()));
        self.builder.ins().icmp_imm_u(IntCC::UnsignedLessThanOrEqual, beyond, i64::from(last - first))
    }
}

//! What a branch tests.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{self as clif, InstBuilder, InstructionData, Opcode};

use super::Translator;

impl Translator<'_> {
    /// On x86-64, a test of whether a float lies beyond a constant becomes one of its bits. That takes less of the
    /// float units, for which the script's own work is waiting.
    pub fn branch_condition(&mut self, condition: clif::Value) -> clif::Value {
        if self.isa().name() != "x64" {
            return condition;
        } else if let Some(InstructionData::Binary { opcode: Opcode::Bor, args: [a, b] }) =
            self.maker(condition)
            && let (Some(a), Some(b)) = (self.test_beyond(a), self.test_beyond(b))
        {
            let (a, b) = (self.test_bits(a), self.test_bits(b));
            return self.builder.ins().bor(a, b);
        }
        self.test_beyond(condition).map_or(condition, |test| self.test_bits(test))
    }

    /// The float that is tested, and the nearest to zero that passes, if all further ones pass too.
    fn test_beyond(&self, condition: clif::Value) -> Option<(clif::Value, f32)> {
        let InstructionData::Unary { opcode: Opcode::Uextend, arg } = self.maker(condition)? else {
            return None;
        };
        let InstructionData::FloatCompare { args: [a, b], cond, .. } = self.maker(arg)? else { return None };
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

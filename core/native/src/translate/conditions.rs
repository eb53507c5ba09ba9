//! What a branch tests.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{self as clif, InstBuilder, InstructionData, Opcode};

use super::Translator;

impl Translator<'_> {
    /// On x86-64, a test of whether a float lies beyond a constant becomes one of its bits. That takes less of the
    /// float units, for which the script's own work is waiting.
    pub fn branch_condition(&mut self, condition: clif::Value) -> clif::Value {
        let Some((float, first)) = self.test_beyond(condition).filter(|_| self.isa().name() == "x64") else {
            return condition;
        };
        let infinity = f32::INFINITY.copysign(f32::from_bits(first)).to_bits();
        let bits = self.reinterpret(float, I32);
        let beyond = self.builder.ins().iadd_imm_u(bits, i64::from(first.wrapping_neg()));
        self.builder.ins().icmp_imm_u(IntCC::UnsignedLessThanOrEqual, beyond, i64::from(infinity - first))
    }

    /// The float that is tested, and the bits of the nearest to zero that passes, if all further ones pass too.
    fn test_beyond(&self, condition: clif::Value) -> Option<(clif::Value, u32)> {
        let InstructionData::Unary { opcode: Opcode::Uextend, arg } = self.maker(condition)? else {
            return None;
        };
        let InstructionData::FloatCompare { args: [a, b], cond, .. } = self.maker(arg)? else { return None };
        let (float, order, limit) = match (self.maker(a), self.maker(b)) {
            (_, Some(InstructionData::UnaryIeee32 { imm, .. })) => (a, cond, imm.as_f32()),
            (Some(InstructionData::UnaryIeee32 { imm, .. }), _) => (b, cond.swap_args(), imm.as_f32()),
            _ => return None,
        };
        let first = match order {
            _ if !limit.is_finite() => return None,
            FloatCC::GreaterThan if limit >= 0.0 => limit.next_up(),
            FloatCC::GreaterThanOrEqual if limit > 0.0 => limit,
            FloatCC::LessThan if limit <= 0.0 => limit.next_down(),
            FloatCC::LessThanOrEqual if limit < 0.0 => limit,
            _ => return None,
        };
        Some((float, first.to_bits()))
    }

    /// The instruction whose result a value is.
    pub fn maker(&self, value: clif::Value) -> Option<InstructionData> {
        let graph = &self.builder.func.dfg;
        graph.value_def(value).inst().map(|made| graph.insts[made])
    }
}

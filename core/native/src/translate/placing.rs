//! Steers where Cranelift puts a value: in which block it is computed, and where a constant comes from.

use cranelift_codegen::ir::types::{F32, F32X4, F64, F64X2, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder, InstructionData, Opcode};

use super::Translator;

impl Translator<'_> {
    /// The instruction whose result a value is.
    pub fn maker(&self, value: clif::Value) -> Option<InstructionData> {
        let graph = &self.builder.func.dfg;
        graph.value_def(value).inst().map(|made| graph.insts[made])
    }

    /// Has a value computed here, by a use that gives no code. Cranelift would put it off until a block needs it, and
    /// so compute it, and all that it is made of, again in each such block. A comparison is best left to its branch.
    pub fn anchor(&mut self, value: clif::Value) {
        let bits = match self.builder.func.dfg.value_type(value) {
            _ if self.maker(value).is_some_and(|it| it.opcode() == Opcode::Uextend) => return,
            F32 => self.reinterpret(value, I32),
            F64 => self.reinterpret(value, I64),
            _ => value,
        };
        // What has two results stays in its place, and is dropped only when instructions are selected.
        self.builder.ins().uadd_overflow(bits, bits);
    }

    /// For an operand that must be in a register. If it is a constant float, it is loaded, and before any loop.
    /// Cranelift would move it there from an integer register each time, which is slow.
    pub fn loaded(&mut self, value: clif::Value) -> clif::Value {
        let (ty, bytes) = match self.maker(value) {
            Some(InstructionData::UnaryIeee32 { imm, .. }) if imm.bits() != 0 => {
                (F32X4, imm.bits().to_le_bytes().repeat(4))
            }
            Some(InstructionData::UnaryIeee64 { imm, .. }) if imm.bits() != 0 => {
                (F64X2, imm.bits().to_le_bytes().repeat(2))
            }
            _ => return value,
        };
        let constant = self.builder.func.dfg.constants.insert(bytes.into());
        let vector = self.builder.ins().vconst(ty, constant);
        self.builder.ins().extractlane(vector, 0)
    }

    /// The float that a value always is, whether or not it is [loaded](Self::loaded).
    pub fn float_constant(&self, value: clif::Value) -> Option<f32> {
        let graph = &self.builder.func.dfg;
        match self.maker(value).filter(|_| graph.value_type(value) == F32)? {
            InstructionData::UnaryIeee32 { imm, .. } => Some(imm.as_f32()),
            InstructionData::BinaryImm8 { opcode: Opcode::Extractlane, arg, .. } => {
                let InstructionData::UnaryConst { constant_handle, .. } = self.maker(arg)? else {
                    return None;
                };
                graph
                    .constants
                    .get(constant_handle)
                    .as_slice()
                    .first_chunk()
                    .map(|&bytes| f32::from_le_bytes(bytes))
            }
            _ => None,
        }
    }
}

//! The operations on numbers. Cranelift's division and conversion trap where LSL's do not, so no operand
//! that could trap reaches them.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F32X4, F64, F64X2, I32, I32X4, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder, InstructionData, MemFlagsData, Opcode};
use lunatik_ir::{Binary, Instruction, Ty, Unary};

use super::Translator;

impl Translator<'_> {
    pub fn reinterpret(&mut self, value: clif::Value, ty: clif::Type) -> clif::Value {
        self.builder.ins().bitcast(ty, MemFlagsData::new(), value)
    }

    pub fn integer(&mut self, integer: i32) -> clif::Value {
        self.builder.ins().iconst(I32, i64::from(integer as u32))
    }

    pub fn unary(&mut self, op: Unary, instruction: &Instruction) -> clif::Value {
        let a = self.get(instruction.arguments[0], op.operand_ty());
        match op {
            Unary::IntNeg => self.builder.ins().ineg(a),
            Unary::FloatNeg | Unary::DoubleNeg => self.negated(a),
            Unary::FloatAbs => {
                let negated = self.negated(a);
                let is_negative = self.builder.ins().fcmp(FloatCC::LessThan, a, negated);
                let magnitude = self.builder.ins().select(is_negative, negated, a);
                self.magnitudes.insert(magnitude, a);
                magnitude
            }
            Unary::FloatSqrt => self.builder.ins().sqrt(a),
            Unary::Reciprocal => {
                let [zero, one] = [0.0, 1.0].map(|it| self.builder.ins().f32const(it));
                if self.known(instruction.arguments[0]).is_none_or(|bits| bits << 33 == 0) {
                    let is_zero = self.builder.ins().fcmp(FloatCC::Equal, a, zero);
                    self.stop_if(is_zero, instruction);
                }
                let one = self.loaded(one);
                self.builder.ins().fdiv(one, a)
            }
            Unary::IntToFloat => self.integer_to_float(a, F32),
            Unary::FloatToInt => self.float_to_integer(a),
            Unary::FloatBits => {
                let is_nan = self.builder.ins().fcmp(FloatCC::Unordered, a, a);
                let (nan, bits) = (self.integer(Unary::NAN_BITS), self.reinterpret(a, I32));
                self.builder.ins().select(is_nan, nan, bits)
            }
            Unary::BitsFloat => self.reinterpret(a, F32),
            Unary::Widen => self.builder.ins().fpromote(F64, a),
            Unary::Narrow => self.builder.ins().fdemote(F32, a),
            Unary::IntToDouble => self.integer_to_float(a, F64),
        }
    }

    /// Cranelift's own way makes its mask anew each time.
    fn negated(&mut self, float: clif::Value) -> clif::Value {
        let is_double = self.builder.func.dfg.value_type(float) == F64;
        let sign =
            if is_double { self.builder.ins().f64const(-0.0) } else { self.builder.ins().f32const(-0.0) };
        let sign = self.loaded(sign);
        self.builder.ins().bxor(float, sign)
    }

    pub fn binary(&mut self, op: Binary, instruction: &Instruction) -> clif::Value {
        let [a, b] = [0, 1].map(|index| self.get(instruction.arguments[index], op.operand_ty()));
        // A select takes its constants so, and must have the same ones as its test to be a minimum or a maximum.
        let is_order = matches!(op, Binary::FloatLt | Binary::FloatGt);
        let [a, b] = [a, b].map(|it| if is_order { self.loaded(it) } else { it });
        let a = if matches!(op, Binary::FloatSub | Binary::DoubleSub | Binary::FloatDiv | Binary::DoubleDiv) {
            self.loaded(a)
        } else {
            a
        };
        let ins = self.builder.ins();
        let holds = match op {
            Binary::IntAdd => return ins.iadd(a, b),
            Binary::IntSub => return ins.isub(a, b),
            Binary::IntMul => return self.multiply_integers(a, b, self.known(instruction.arguments[1])),
            Binary::IntDiv | Binary::IntRem => return self.divide(op, [a, b], instruction),
            Binary::And => return ins.band(a, b),
            Binary::Or => return ins.bor(a, b),
            Binary::Xor => return ins.bxor(a, b),
            Binary::ShiftLeft => return ins.ishl(a, b),
            Binary::ShiftRight => return ins.sshr(a, b),
            Binary::FloatAdd | Binary::DoubleAdd => return ins.fadd(a, b),
            Binary::FloatSub | Binary::DoubleSub => return ins.fsub(a, b),
            Binary::FloatMul | Binary::DoubleMul => return ins.fmul(a, b),
            Binary::FloatDiv | Binary::DoubleDiv => {
                let quotient = self.divide_floats(a, b);
                self.check_quotient(quotient, b, instruction);
                return quotient;
            }
            Binary::WideProduct => {
                let [a, b] = [a, b].map(|it| self.builder.ins().fpromote(F64, it));
                return self.builder.ins().fmul(a, b);
            }
            Binary::NarrowSum => {
                let sum = ins.fadd(a, b);
                return self.builder.ins().fdemote(F32, sum);
            }
            Binary::DoubledProduct => return self.scaled_product(2.0, a, b),
            Binary::HalvedProduct => return self.scaled_product(0.5, a, b),
            Binary::IntEq => ins.icmp(IntCC::Equal, a, b),
            Binary::IntNe => ins.icmp(IntCC::NotEqual, a, b),
            Binary::IntLt => ins.icmp(IntCC::SignedLessThan, a, b),
            Binary::IntLe => ins.icmp(IntCC::SignedLessThanOrEqual, a, b),
            Binary::IntGt => ins.icmp(IntCC::SignedGreaterThan, a, b),
            Binary::IntGe => ins.icmp(IntCC::SignedGreaterThanOrEqual, a, b),
            Binary::FloatEq | Binary::DoubleEq => ins.fcmp(FloatCC::Equal, a, b),
            Binary::FloatNe | Binary::DoubleNe => ins.fcmp(FloatCC::NotEqual, a, b),
            Binary::FloatLt | Binary::DoubleLt => ins.fcmp(FloatCC::LessThan, a, b),
            Binary::FloatLe | Binary::DoubleLe => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
            // Only in this form is a select of the same two seen to be a minimum or a maximum.
            Binary::FloatGt | Binary::DoubleGt => ins.fcmp(FloatCC::LessThan, b, a),
            Binary::FloatGe | Binary::DoubleGe => ins.fcmp(FloatCC::GreaterThanOrEqual, a, b),
        };
        self.builder.ins().uextend(I32, holds)
    }

    /// `factor * a * b`, rounded once. Scaling a float by a power of two is exact, except at the ends of its range.
    fn scaled_product(&mut self, factor: f32, a: clif::Value, b: clif::Value) -> clif::Value {
        let (is_doubled, factor) = (factor > 1.0, self.builder.ins().f32const(factor));
        let (scaled, is_inexact);
        if is_doubled {
            // Tested as an integer, which leaves the float units to the script's own work.
            let bits = self.reinterpret(a, I32);
            let magnitude = self.builder.ins().iadd(bits, bits);
            is_inexact =
                self.builder.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, magnitude, 0xfe << 24);
            scaled = self.builder.ins().fadd(a, a);
        } else {
            scaled = self.builder.ins().fmul(a, factor);
            let back = self.builder.ins().fadd(scaled, scaled);
            is_inexact = self.builder.ins().fcmp(FloatCC::OrderedNotEqual, back, a);
        }
        let done = self.builder.create_block();
        let result = self.builder.append_block_param(done, F32);
        self.rarely(is_inexact, |translator| {
            let [a, b, factor] = [a, b, factor].map(|it| translator.builder.ins().fpromote(F64, it));
            let scaled = translator.builder.ins().fmul(a, factor);
            let product = translator.builder.ins().fmul(scaled, b);
            let product = translator.builder.ins().fdemote(F32, product);
            translator.jump(done, &[product]);
        });
        let product = self.builder.ins().fmul(scaled, b);
        self.jump(done, &[product]);
        self.continue_in(done);
        result
    }

    /// To multiply by the reciprocal of a power of two gives the same bits sooner.
    fn divide_floats(&mut self, a: clif::Value, b: clif::Value) -> clif::Value {
        let reciprocal = match self.maker(b) {
            Some(InstructionData::UnaryIeee32 { imm, .. })
                if imm.bits() << 9 == 0 && imm.as_f32().recip().is_normal() =>
            {
                self.builder.ins().f32const(imm.as_f32().recip())
            }
            Some(InstructionData::UnaryIeee64 { imm, .. })
                if imm.bits() << 12 == 0 && imm.as_f64().recip().is_normal() =>
            {
                self.builder.ins().f64const(imm.as_f64().recip())
            }
            _ => return self.builder.ins().fdiv(a, b),
        };
        self.builder.ins().fmul(a, reciprocal)
    }

    /// Stops if the divisor is zero or the quotient is NaN.
    fn check_quotient(&mut self, quotient: clif::Value, divisor: clif::Value, instruction: &Instruction) {
        let (stopping, next) = (self.cold_block(), self.builder.create_block());
        let (is_double, known) =
            (self.ty(instruction.arguments[1]) == Ty::Double, self.known(instruction.arguments[1]));
        // All but the sign.
        let magnitude = if is_double { u64::MAX >> 1 } else { u64::from(u32::MAX >> 1) };
        if known.is_none_or(|bits| bits & magnitude == 0) {
            let ins = self.builder.ins();
            let zero = if is_double { ins.f64const(0.0) } else { ins.f32const(0.0) };
            let is_allowed = self.builder.ins().fcmp(FloatCC::OrderedNotEqual, divisor, zero);
            self.require(is_allowed, stopping);
        }
        let is_nan = self.builder.ins().fcmp(FloatCC::Unordered, quotient, quotient);
        self.builder.ins().brif(is_nan, stopping, &[], next, &[]);
        self.continue_in(stopping);
        self.stop(instruction);
        self.continue_in(next);
    }

    /// Out of range or NaN gives the least integer.
    pub fn float_to_integer(&mut self, float: clif::Value) -> clif::Value {
        if self.isa().name() == "x64" {
            // That is just what its own conversion gives.
            let vector = self.builder.ins().scalar_to_vector(F32X4, float);
            let converted = self.builder.ins().x86_cvtt2dq(I32X4, vector);
            return self.builder.ins().extractlane(converted, 0);
        }
        let limit = self.builder.ins().f32const(2_147_483_648.0);
        let fits = self.builder.ins().fcmp(FloatCC::LessThan, float, limit);
        let (saturated, least) = (self.builder.ins().fcvt_to_sint_sat(I32, float), self.integer(i32::MIN));
        self.builder.ins().select(fits, saturated, least)
    }

    /// An integer that was just made from a float is taken from the vector register that it was made in.
    fn integer_to_float(&mut self, integer: clif::Value, ty: clif::Type) -> clif::Value {
        let Some(InstructionData::BinaryImm8 { opcode: Opcode::Extractlane, arg, imm }) = self.maker(integer)
        else {
            return self.builder.ins().fcvt_from_sint(ty, integer);
        };
        let integers = if ty == F64 { self.builder.ins().swiden_low(arg) } else { arg };
        let floats = self.builder.ins().fcvt_from_sint(if ty == F64 { F64X2 } else { F32X4 }, integers);
        self.builder.ins().extractlane(floats, imm)
    }

    /// A shift and a subtraction are faster for a factor such as 31, with which scripts hash.
    fn multiply_integers(&mut self, a: clif::Value, b: clif::Value, known: Option<u64>) -> clif::Value {
        let Some(power) =
            known.map(|factor| factor + 1).filter(|it| it.is_power_of_two() && (8..1 << 32).contains(it))
        else {
            return self.builder.ins().imul(a, b);
        };
        let shifted = self.builder.ins().ishl_imm_u(a, i64::from(power.ilog2()));
        self.builder.ins().isub(shifted, a)
    }

    /// Whether a word has just been masked so that it is not negative.
    fn is_masked(&self, word: clif::Value) -> bool {
        let Some(InstructionData::Binary { opcode: Opcode::Band, args: [_, mask] }) = self.maker(word) else {
            return false;
        };
        matches!(self.maker(mask), Some(InstructionData::UnaryImm { imm, .. }) if imm.bits() as i32 >= 0)
    }

    /// By a constant of 3 or more, with one wide multiplication. Cranelift's own way ties up two fixed registers.
    fn divide_by_constant(&mut self, op: Binary, dividend: clif::Value, divisor: i32) -> clif::Value {
        // The factor has 32 bits, and is too large by so little that no quotient changes.
        let shift = 32 + (divisor - 1).ilog2();
        let is_natural = self.is_masked(dividend);
        let wide = if is_natural {
            self.builder.ins().uextend(I64, dividend)
        } else {
            self.builder.ins().sextend(I64, dividend)
        };
        let scaled = self.builder.ins().imul_imm_s(wide, (1 << shift) / i64::from(divisor) + 1);
        let floor = self.builder.ins().sshr_imm_u(scaled, i64::from(shift));
        let mut quotient = self.builder.ins().ireduce(I32, floor);
        if !is_natural {
            let sign = self.builder.ins().sshr_imm_u(dividend, 31);
            quotient = self.builder.ins().isub(quotient, sign);
        }
        if op == Binary::IntDiv {
            return quotient;
        }
        let multiple = self.builder.ins().imul_imm_s(quotient, i64::from(divisor));
        self.builder.ins().isub(dividend, multiple)
    }

    fn divide(&mut self, op: Binary, [a, b]: [clif::Value; 2], instruction: &Instruction) -> clif::Value {
        let usual = |translator: &mut Self| match op {
            Binary::IntDiv => translator.builder.ins().sdiv(a, b),
            _ => translator.builder.ins().srem(a, b),
        };
        let known = self.function.ir.values.integer(instruction.arguments[1]);
        match known {
            Some(divisor @ 3..) if divisor.count_ones() > 1 => {
                return self.divide_by_constant(op, a, divisor);
            }
            Some(..-1 | 1..) => return usual(self),
            _ => {}
        }
        let done = self.builder.create_block();
        let result = self.builder.append_block_param(done, I32);
        let shifted = self.builder.ins().iadd_imm_u(b, 1);
        let is_special = self.builder.ins().icmp_imm_u(IntCC::UnsignedLessThan, shifted, 2);
        self.rarely(is_special, |translator| {
            if instruction.site.is_some() {
                translator.stop_if(shifted, instruction);
            }
            let by_minus_one =
                if op == Binary::IntDiv { translator.builder.ins().ineg(a) } else { translator.integer(0) };
            translator.jump(done, &[by_minus_one]);
        });
        let computed = usual(self);
        self.jump(done, &[computed]);
        self.continue_in(done);
        result
    }
}

//! Rounding, trigonometry and the lengths of vectors.

use std::f32::consts::FRAC_PI_2;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F64, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use lunatik_ir::Instruction;
use lunatik_ir::routine::Routine;
use lunatik_library::geometry::{self, Arithmetic, Doubles};
use lunatik_library::spatial::{self, ERROR, NEAR};
use lunatik_library::trigonometry::{ANGLE_LIMIT, DOUBT, HALF_WAY, acute, acute_sine, arc_near_one};

use super::Call;
use crate::translate::Translator;

impl Translator<'_> {
    pub(super) fn whole_number(&mut self, call: &Call) -> Vec<clif::Value> {
        let mut float = call.arguments[0];
        if call.routine == Routine::Round {
            let half = self.builder.ins().f32const(0.5);
            float = self.add(float, half);
        }
        let ins = self.builder.ins();
        let whole = if call.routine == Routine::Ceil { ins.ceil(float) } else { ins.floor(float) };
        vec![self.float_to_integer(whole)]
    }

    pub(super) fn sine(&mut self, call: &Call) -> Vec<clif::Value> {
        let near = self.near_sine(call.arguments[0], call.routine == Routine::Cos, call.slow);
        vec![self.nearest(near, call.slow)]
    }

    fn is_below(&mut self, float: clif::Value, limit: f32) -> clif::Value {
        let bits = self.reinterpret(float, I32);
        let magnitude = self.masked(bits, i32::MAX as u64);
        self.builder.ins().icmp_imm_u(IntCC::UnsignedLessThan, magnitude, i64::from(limit.to_bits()))
    }

    /// A double near the sine of a float, or else its cosine.
    fn near_sine(&mut self, float: clif::Value, is_cosine: bool, slow: clif::Block) -> clif::Value {
        let angle = self.builder.ins().fpromote(F64, float);
        let reduced = |translator: &mut Self| {
            let is_in_range = translator.is_below(float, ANGLE_LIMIT);
            translator.require(is_in_range, slow);
            acute(translator, angle, is_cosine)
        };
        let acute = if is_cosine {
            reduced(self)
        } else {
            let is_acute = self.is_below(float, FRAC_PI_2);
            self.either(is_acute, |_| angle, reduced)
        };
        acute_sine(self, acute)
    }

    /// The constant axis of llAxisAngle2Rot, if it is a unit vector along one of the three.
    pub(super) fn plain_axis(&self, instruction: &Instruction) -> Option<[f32; 3]> {
        let [x, y, z] =
            [0, 1, 2].map(|at| self.known(instruction.arguments[at]).map(|bits| f32::from_bits(bits as u32)));
        let axis = [x?, y?, z?];
        [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].contains(&axis.map(f32::abs)).then_some(axis)
    }

    pub(super) fn turn_about_axis(&mut self, call: &Call) -> Vec<clif::Value> {
        let (axis, factor) =
            (self.plain_axis(call.instruction).expect("it is plain"), self.builder.ins().f32const(0.5));
        let half = self.multiply(call.arguments[3], factor);
        let whole = self.add(half, half);
        let is_exact = self.builder.ins().fcmp(FloatCC::Equal, whole, call.arguments[3]);
        self.require(is_exact, call.slow);
        let [sine, cosine] = [false, true].map(|is_cosine| {
            let near = self.near_sine(half, is_cosine, call.slow);
            self.nearest(near, call.slow)
        });
        let along = axis.map(|member| {
            let member = self.builder.ins().f32const(member);
            self.multiply(sine, member)
        });
        along.into_iter().chain([cosine]).collect()
    }

    /// For a cosine from a half to one, as that of the angle between two directions usually is.
    pub(super) fn arc_cosine(&mut self, call: &Call) -> Vec<clif::Value> {
        let (bits, half) = (self.reinterpret(call.arguments[0], I32), 0.5f32.to_bits());
        let (from_half, span) = (
            self.builder.ins().iadd_imm_s(bits, -i64::from(half)),
            self.integer((1f32.to_bits() - half + 1) as i32),
        );
        self.require_below(from_half, span, call.slow);
        let cosine = self.builder.ins().fpromote(F64, call.arguments[0]);
        let near = arc_near_one(self, cosine);
        vec![self.nearest(near, call.slow)]
    }

    /// Goes on only if the nearest float is not in doubt.
    fn nearest(&mut self, near: clif::Value, slow: clif::Block) -> clif::Value {
        let bits = self.reinterpret(near, I64);
        let low_half = self.builder.ins().ireduce(I32, bits);
        let from_doubt = self.builder.ins().iadd_imm_s(low_half, DOUBT as i64 - HALF_WAY as i64);
        let lost_places = self.masked(from_doubt, 2 * HALF_WAY - 1);
        let is_sure =
            self.builder.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, lost_places, 2 * DOUBT as i64);
        self.require(is_sure, slow);
        self.builder.ins().fdemote(F32, near)
    }

    /// llRot2Fwd, llRot2Left and llRot2Up, for a rotation whose length is near one.
    pub(super) fn turned_axis(&mut self, call: &Call) -> Vec<clif::Value> {
        let rotation = std::array::from_fn(|at| self.builder.ins().fpromote(F64, call.arguments[at]));
        let axis = usize::from(call.routine != Routine::Forward) + usize::from(call.routine == Routine::Up);
        let (column, squared_length) = spatial::column(self, rotation, axis);
        let [one, two, near, error] = [1.0, 2.0, NEAR * NEAR, ERROR].map(|it| self.constant(it));
        let (excess, two) = (self.subtract(squared_length, one), self.loaded(two));
        let (linear, square) = (self.subtract(two, squared_length), self.multiply(excess, excess));
        let is_near = self.builder.ins().fcmp(FloatCC::LessThan, square, near);
        self.require(is_near, call.slow);
        let scale = self.add(linear, square);
        let narrowed = column.map(|member| {
            let near = self.multiply(member, scale);
            let bounds = [self.subtract(near, error), self.add(near, error)];
            let [low, high] = bounds.map(|bound| self.builder.ins().fdemote(F32, bound));
            let is_sure = self.builder.ins().fcmp(FloatCC::GreaterThanOrEqual, low, high);
            self.require(is_sure, call.slow);
            low
        });
        narrowed.into()
    }

    /// llVecMag, llVecDist and llVecNorm.
    pub(super) fn by_length(&mut self, call: &Call) -> Vec<clif::Value> {
        let wide: Vec<_> = call.arguments.iter().map(|&it| self.builder.ins().fpromote(F64, it)).collect();
        let vector =
            std::array::from_fn(|at| wide.get(at + 3).map_or(wide[at], |&it| self.subtract(wide[at], it)));
        let square = geometry::dot(self, vector, vector);
        let length = self.builder.ins().sqrt(square);
        let mut results = vec![length];
        if call.routine == Routine::Normalised {
            // No square of a float is smaller, and zero then stays zero.
            let least = self.constant(1e-100);
            let least = self.loaded(least);
            let is_zero = self.builder.ins().fcmp(FloatCC::LessThan, length, least);
            let divisor = self.builder.ins().select(is_zero, least, length);
            results = vector.map(|member| self.builder.ins().fdiv(member, divisor)).into();
        }
        results.into_iter().map(|result| self.builder.ins().fdemote(F32, result)).collect()
    }
}

impl Arithmetic<clif::Value> for Translator<'_> {
    fn add(&mut self, a: clif::Value, b: clif::Value) -> clif::Value {
        self.builder.ins().fadd(a, b)
    }

    fn subtract(&mut self, a: clif::Value, b: clif::Value) -> clif::Value {
        self.builder.ins().fsub(a, b)
    }

    fn multiply(&mut self, a: clif::Value, b: clif::Value) -> clif::Value {
        self.builder.ins().fmul(a, b)
    }

    fn negate(&mut self, a: clif::Value) -> clif::Value {
        self.builder.ins().fneg(a)
    }
}

impl Doubles<clif::Value> for Translator<'_> {
    fn constant(&mut self, double: f64) -> clif::Value {
        self.builder.ins().f64const(double)
    }

    fn multiply_add(&mut self, a: clif::Value, b: clif::Value, c: clif::Value) -> clif::Value {
        if self.isa().has_native_fma() {
            let a = self.loaded(a);
            return self.builder.ins().fma(a, b, c);
        }
        let product = self.multiply(a, b);
        self.add(product, c)
    }

    fn square_root(&mut self, a: clif::Value) -> clif::Value {
        self.builder.ins().sqrt(a)
    }

    fn negate_if_odd(&mut self, a: clif::Value, b: clif::Value) -> clif::Value {
        let bits = self.reinterpret(b, I64);
        let sign = self.builder.ins().ishl_imm_u(bits, 63);
        let sign = self.reinterpret(sign, F64);
        self.builder.ins().bxor(a, sign)
    }
}

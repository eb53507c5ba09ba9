//! The operations on numbers. Each one's meaning is written here once, for the interpreter and for the
//! folding of constants; the native tier is tested against it.

use lunatik_library::cast::float_to_integer;
use lunatik_lso::BinaryOp;

use crate::ty::Ty;

/// A Rust type as the low bits of a register.
trait Number: Sized {
    const TY: Ty;
    fn from_register(bits: u64) -> Self;
    /// `None` is a `Math Error`.
    fn into_register(self) -> Option<u64>;
}

macro_rules! numbers {
    ($($ty:ty: $name:ident, |$bits:ident| $from:expr, |$number:ident| $into:expr;)*) => {$(
        impl Number for $ty {
            const TY: Ty = Ty::$name;

            #[inline(always)]
            fn from_register($bits: u64) -> Self {
                $from
            }

            #[inline(always)]
            fn into_register(self) -> Option<u64> {
                let $number = self;
                Some($into)
            }
        }
    )*};
}

numbers! {
    i32: Int, |bits| bits as i32, |integer| u64::from(integer as u32);
    f32: Float, |bits| f32::from_bits(bits as u32), |float| float.to_bits().into();
    f64: Double, |bits| f64::from_bits(bits), |double| double.to_bits();
}

/// Whether those bits of that type are a NaN. Processors differ in the bits of one.
#[inline]
pub fn is_nan(ty: Ty, bits: u64) -> bool {
    ty == Ty::Float && f32::from_register(bits).is_nan() || ty == Ty::Double && f64::from_bits(bits).is_nan()
}

/// The float that is exactly that double, if there is one.
#[inline]
pub fn as_float(double: f64) -> Option<f32> {
    Some(double as f32).filter(|&float| f64::from(float) == double)
}

macro_rules! operations {
    ($(#[$about:meta])* $name:ident $operands:tt { $($table:tt)* }) => {
        operations!(@ $(#[$about])* $name $operands $operands { $($table)* });
    };
    (@ $(#[$about:meta])* $name:ident ($($operand:ident),+) $operands:tt {
        $($(#[doc = $doc:literal])* $op:ident($from:ty) -> $to:ty $(, $faults:ident)? = $meaning:expr;)*
    }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $(#[doc = concat!("`", stringify!($meaning), "`")] $(#[doc = $doc])* $op,)*
        }

        impl $name {
            /// The type of each operand.
            pub fn operand_ty(self) -> Ty {
                match self { $(Self::$op => <$from>::TY,)* }
            }

            /// The type of the result.
            pub fn result_ty(self) -> Ty {
                match self { $(Self::$op => <$to>::TY,)* }
            }

            /// Whether it can raise a `Math Error`.
            pub fn may_fault(self) -> bool {
                match self { $(Self::$op => stringify!($($faults)?) == "may_fault",)* }
            }

            /// The result's bits, or `None` for a `Math Error`.
            #[inline(always)]
            pub fn evaluate(self, $($operand: u64),+) -> Option<u64> {
                match self { $(Self::$op => operations!(@evaluate $operands $from, $to, $meaning),)* }
            }

            /// The result for constants. A NaN is left to run time, where its bits are hidden.
            pub(crate) fn fold(self, $($operand: u64),+) -> Option<u64> {
                self.evaluate($($operand),+).filter(|&bits| !is_nan(self.result_ty(), bits))
            }
        }
    };
    (@evaluate ($($operand:ident),+) $from:ty, $to:ty, $meaning:expr) => {{
        $(let $operand = <$from>::from_register($operand);)+
        <$to>::into_register($meaning)
    }};
}

operations! {
    /// An operation on one number.
    Unary(a) {
        IntNeg(i32) -> i32 = a.wrapping_neg();
        FloatNeg(f32) -> f32 = -a;
        /// As in Second Life, -0.0 stays.
        FloatAbs(f32) -> f32 = if a < -a { -a } else { a };
        FloatSqrt(f32) -> f32 = a.sqrt();
        /// Faults on zero.
        Reciprocal(f32) -> f32, may_fault = 1.0 / (a != 0.0).then_some(a)?;
        IntToFloat(i32) -> f32 = a as f32;
        FloatToInt(f32) -> i32 = float_to_integer(a);
        /// Processors differ in the bits of a NaN, and this is the one place where a script sees them.
        FloatBits(f32) -> i32 = if a.is_nan() { Self::NAN_BITS } else { a.to_bits() as i32 };
        BitsFloat(i32) -> f32 = f32::from_bits(a as u32);
        Widen(f32) -> f64 = a.into();
        Narrow(f64) -> f32 = a as f32;
        IntToDouble(i32) -> f64 = a.into();
        DoubleNeg(f64) -> f64 = -a;
    }
}

impl Unary {
    /// The bits of every NaN, as a script sees them.
    pub const NAN_BITS: i32 = 0x7fc0_0000;
}

operations! {
    /// An operation on two numbers.
    Binary(a, b) {
        IntAdd(i32) -> i32 = a.wrapping_add(b);
        IntSub(i32) -> i32 = a.wrapping_sub(b);
        IntMul(i32) -> i32 = a.wrapping_mul(b);
        /// Faults on a zero divisor.
        IntDiv(i32) -> i32, may_fault = a.wrapping_div((b != 0).then_some(b)?);
        /// Faults on a zero divisor.
        IntRem(i32) -> i32, may_fault = a.wrapping_rem((b != 0).then_some(b)?);
        And(i32) -> i32 = a & b;
        Or(i32) -> i32 = a | b;
        Xor(i32) -> i32 = a ^ b;
        ShiftLeft(i32) -> i32 = a.wrapping_shl(b as u32);
        ShiftRight(i32) -> i32 = a.wrapping_shr(b as u32);
        IntEq(i32) -> i32 = (a == b).into();
        IntNe(i32) -> i32 = (a != b).into();
        IntLt(i32) -> i32 = (a < b).into();
        IntLe(i32) -> i32 = (a <= b).into();
        IntGt(i32) -> i32 = (a > b).into();
        IntGe(i32) -> i32 = (a >= b).into();
        FloatAdd(f32) -> f32 = a + b;
        FloatSub(f32) -> f32 = a - b;
        FloatMul(f32) -> f32 = a * b;
        /// Faults on a zero divisor, and on a result that is NaN.
        FloatDiv(f32) -> f32, may_fault = Some(a / b).filter(|quotient| b != 0.0 && !quotient.is_nan())?;
        FloatEq(f32) -> i32 = (a == b).into();
        FloatNe(f32) -> i32 = (a != b).into();
        FloatLt(f32) -> i32 = (a < b).into();
        FloatLe(f32) -> i32 = (a <= b).into();
        FloatGt(f32) -> i32 = (a > b).into();
        FloatGe(f32) -> i32 = (a >= b).into();
        /// Rounds once, as Mono does. Native code needs no conversion for it.
        DoubledProduct(f32) -> f32 = (2.0 * f64::from(a) * f64::from(b)) as f32;
        /// Likewise.
        HalvedProduct(f32) -> f32 = (0.5 * f64::from(a) * f64::from(b)) as f32;
        /// With the next, it saves the interpreter the conversions in a sum of products.
        WideProduct(f32) -> f64 = f64::from(a) * f64::from(b);
        NarrowSum(f64) -> f32 = (a + b) as f32;
        DoubleAdd(f64) -> f64 = a + b;
        DoubleSub(f64) -> f64 = a - b;
        DoubleMul(f64) -> f64 = a * b;
        /// Faults on a zero divisor, and on a result that is NaN.
        DoubleDiv(f64) -> f64, may_fault = Some(a / b).filter(|quotient| b != 0.0 && !quotient.is_nan())?;
        DoubleEq(f64) -> i32 = (a == b).into();
        DoubleNe(f64) -> i32 = (a != b).into();
        DoubleLt(f64) -> i32 = (a < b).into();
        DoubleLe(f64) -> i32 = (a <= b).into();
        DoubleGt(f64) -> i32 = (a > b).into();
        DoubleGe(f64) -> i32 = (a >= b).into();
    }
}

impl Binary {
    /// The operation that gives the same for swapped operands.
    pub(crate) fn swapped(self) -> Option<Self> {
        use Binary::*;
        Some(match self {
            IntAdd | IntMul | And | Or | Xor | IntEq | IntNe | FloatAdd | FloatMul | FloatEq | FloatNe => {
                self
            }
            DoubledProduct | HalvedProduct | WideProduct | NarrowSum => self,
            DoubleAdd | DoubleMul | DoubleEq | DoubleNe => self,
            IntLt => IntGt,
            IntLe => IntGe,
            IntGt => IntLt,
            IntGe => IntLe,
            FloatLt => FloatGt,
            FloatLe => FloatGe,
            FloatGt => FloatLt,
            FloatGe => FloatLe,
            DoubleLt => DoubleGt,
            DoubleLe => DoubleGe,
            DoubleGt => DoubleLt,
            DoubleGe => DoubleLe,
            IntSub | IntDiv | IntRem | ShiftLeft | ShiftRight => return None,
            FloatSub | FloatDiv | DoubleSub | DoubleDiv => return None,
        })
    }

    /// For each of LSL's operators, its operation on integers and then, if it has them, on floats and on doubles.
    pub(crate) const OPERATORS: [(BinaryOp, &[Self]); 18] = {
        use Binary::*;
        [
            (BinaryOp::Add, &[IntAdd, FloatAdd, DoubleAdd]),
            (BinaryOp::Sub, &[IntSub, FloatSub, DoubleSub]),
            (BinaryOp::Mul, &[IntMul, FloatMul, DoubleMul]),
            (BinaryOp::Div, &[IntDiv, FloatDiv, DoubleDiv]),
            (BinaryOp::Eq, &[IntEq, FloatEq, DoubleEq]),
            (BinaryOp::Neq, &[IntNe, FloatNe, DoubleNe]),
            (BinaryOp::Less, &[IntLt, FloatLt, DoubleLt]),
            (BinaryOp::Leq, &[IntLe, FloatLe, DoubleLe]),
            (BinaryOp::Greater, &[IntGt, FloatGt, DoubleGt]),
            (BinaryOp::Geq, &[IntGe, FloatGe, DoubleGe]),
            (BinaryOp::Mod, &[IntRem]),
            (BinaryOp::BitAnd, &[And]),
            (BinaryOp::BoolAnd, &[And]),
            (BinaryOp::BitOr, &[Or]),
            (BinaryOp::BoolOr, &[Or]),
            (BinaryOp::BitXor, &[Xor]),
            (BinaryOp::Shl, &[ShiftLeft]),
            (BinaryOp::Shr, &[ShiftRight]),
        ]
    };

    /// The comparison that holds whenever this one does not. Because of NaN, an order of floats has none.
    pub fn negated(self) -> Option<Self> {
        use Binary::*;
        let pairs =
            [(IntEq, IntNe), (IntLt, IntGe), (IntLe, IntGt), (FloatEq, FloatNe), (DoubleEq, DoubleNe)];
        pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == self).map(|pair| pair.1)
    }

    /// Whether the result is always 0 or 1.
    pub fn is_comparison(self) -> bool {
        self.negated().is_some() || self.operand_ty() != Ty::Int && self.result_ty() == Ty::Int
    }
}

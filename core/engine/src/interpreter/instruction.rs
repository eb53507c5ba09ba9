//! The interpreter's instructions: 16 bytes each, three-address, with forms for a constant operand and
//! for a comparison fused with its branch.
//!
//! Dispatch costs more than most operations do, so common neighbours are *paired*: the first is replaced by
//! an instruction that does both. The second stays where it is, so a jump to it still works.

use crate::ir::{Binary, Unary};
use crate::prepare::Register;
use crate::routine::{REGISTER_ARGUMENTS, Routine};

/// How many arguments a `Call` copies itself. The rest are moved into place before it.
pub const CALL_ARGUMENTS: usize = 2;

/// Hands `$callback` the families of instructions, each as an operation and the names of its forms, and
/// every pair within each group of forms that cannot fault.
macro_rules! with_families {
    ($callback:ident) => {
        with_families! { @groups $callback []
            [
                (IntAdd IntAdd Register) (IntAddK IntAdd u32) (IntSub IntSub Register) (IntMul IntMul Register)
                (IntMulK IntMul u32) (AndK And u32) (Xor Xor Register) (ShiftLeftK ShiftLeft u32)
                (ShiftRightK ShiftRight u32)
            ]
            [(FloatAdd FloatAdd Register) (FloatSub FloatSub Register) (FloatMul FloatMul Register) (FloatMulK FloatMul u32)]
        }
    };
    (@groups $callback:ident $pairs:tt $group:tt $($groups:tt)*) => {
        with_families! { @firsts $callback $pairs $group $group $($groups)* }
    };
    (@firsts $callback:ident [$($pairs:tt)*] [$first:tt $($firsts:tt)*] [$($second:tt)*] $($groups:tt)*) => {
        with_families! { @firsts $callback [$($pairs)* $($first $second)*] [$($firsts)*] [$($second)*] $($groups)* }
    };
    (@firsts $callback:ident $pairs:tt [] $seconds:tt $($groups:tt)*) => {
        with_families! { @groups $callback $pairs $($groups)* }
    };
    (@groups $callback:ident $pairs:tt) => {
        $callback! {
            pairs $pairs
            unary { IntNeg FloatNeg FloatAbs FloatSqrt Reciprocal IntToFloat FloatToInt FloatBits BitsFloat Widen Narrow IntToDouble DoubleNeg }
            binary {
                IntAdd IntAddK, IntSub IntSubK, IntMul IntMulK, IntDiv IntDivK, IntRem IntRemK,
                And AndK, Or OrK, Xor XorK, ShiftLeft ShiftLeftK, ShiftRight ShiftRightK,
                IntEq IntEqK, IntNe IntNeK, IntLt IntLtK, IntLe IntLeK, IntGt IntGtK, IntGe IntGeK,
                FloatAdd FloatAddK, FloatSub FloatSubK, FloatMul FloatMulK, FloatDiv FloatDivK,
                FloatEq FloatEqK, FloatNe FloatNeK, FloatLt FloatLtK, FloatLe FloatLeK,
                FloatGt FloatGtK, FloatGe FloatGeK
            }
            double { DoubleAdd DoubleAddK, DoubleSub DoubleSubK, DoubleMul DoubleMulK, DoubleDiv DoubleDivK }
            registers_only {
                DoubledProduct HalvedProduct WideProduct NarrowSum DoubleEq DoubleNe DoubleLt DoubleLe DoubleGt DoubleGe
            }
            integer_branch {
                IntEq IfEq IfEqK LoopUnlessEq LoopUnlessEqK,
                IntNe IfNe IfNeK LoopUnlessNe LoopUnlessNeK,
                IntLt IfLt IfLtK LoopUnlessLt LoopUnlessLtK,
                IntLe IfLe IfLeK LoopUnlessLe LoopUnlessLeK,
                IntGt IfGt IfGtK LoopUnlessGt LoopUnlessGtK,
                IntGe IfGe IfGeK LoopUnlessGe LoopUnlessGeK
            }
            float_branch {
                FloatEq IfFloatEq IfFloatEqK, FloatNe IfFloatNe IfFloatNeK, FloatLt IfFloatLt IfFloatLtK,
                FloatLe IfFloatLe IfFloatLeK, FloatGt IfFloatGt IfFloatGtK, FloatGe IfFloatGe IfFloatGeK
            }
        }
    };
}
pub(super) use with_families;

/// The right operand of an operation.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    Register(Register),
    Constant(u64),
}

macro_rules! define_instructions {
    (
        pairs [$(($first:ident $first_op:ident $operand:ident) ($second:ident $second_op:ident $_:ident))*]
        unary { $($unary:ident)* }
        binary { $($binary:ident $binary_k:ident),* }
        double { $($double:ident $double_k:ident),* }
        registers_only { $($plain:ident)* }
        integer_branch { $($compare:ident $if:ident $if_k:ident $loop:ident $loop_k:ident),* }
        float_branch { $($float_compare:ident $if_float:ident $if_float_k:ident),* }
    ) => { pastey::paste! {
        /// A `jump` counts instructions from the next one. `outgoing` is the first register after the frame.
        #[derive(Clone, Copy, Debug)]
        #[repr(u8)]
        pub(crate) enum Instruction {
            Move { to: Register, from: Register },
            Constant { to: Register, bits: u64 },
            Select { to: Register, condition: Register, yes: Register, no: Register },
            LoadGlobal { to: Register, slot: u32 },
            CopyGlobal { to: Register, slot: u32 },
            TakeGlobal { to: Register, slot: u32 },
            StoreGlobal { from: Register, slot: u32 },
            StoreGlobalText { from: Register, slot: u32 },
            StoreGlobalList { from: Register, slot: u32 },
            Retain { handle: Register },
            ReleaseText { handle: Register },
            ReleaseList { handle: Register },
            Routine { routine: Routine, to: Register, outgoing: Register, arguments: [Register; REGISTER_ARGUMENTS] },
            Allocate { routine: Routine, to: Register, outgoing: Register, arguments: [Register; REGISTER_ARGUMENTS] },
            SetState { state: u32 },
            Count { statement: u32 },
            Enter { cost: i32 },
            Poll { cost: i32 },
            /// Stops unless there is room for the frames, and so many more bytes.
            Check { bytes: u32 },
            /// A `Move` of the result's first member always follows, and `Return` makes it on its way.
            Call { callee: u16, outgoing: Register, arguments: [Register; CALL_ARGUMENTS], stack_bytes: u32 },
            /// Followed as `Call` is.
            Ask,
            /// An `Ask` that the host may answer at once. Inlined calls count so many more bytes there.
            HostCall { outgoing: Register, builtin: u32, inlined_bytes: u32 },
            /// The result's other members are in the registers from 1 on.
            Return { first: Register },
            Jump { jump: i32 },
            /// A jump follows for each of `count` values from `first` on, and then one for all others.
            Switch { subject: Register, first: u32, count: u32 },
            /// A jump to a poll, which it makes on its way if the fuel suffices.
            Loop { cost: i32, jump: i32 },
            $($unary { to: Register, a: Register },)*
            $($binary { to: Register, a: Register, b: Register }, $binary_k { to: Register, a: Register, b: u32 },)*
            $($double { to: Register, a: Register, b: Register }, $double_k { to: Register, a: Register, b: u64 },)*
            $($plain { to: Register, a: Register, b: Register },)*
            $(
                $if { a: Register, b: Register, jump: i32 },
                $if_k { a: Register, b: u32, jump: i32 },
                /// A `Loop` that also makes the test after the poll, when that is not taken.
                $loop { a: Register, b: Register, cost: i32, jump: i32 },
                $loop_k { a: Register, b: u32, cost: i32, jump: i32 },
                [<IntAddK $loop>] { to: Register, a: Register, b: u32 },
                [<IntAddK $loop_k>] { to: Register, a: Register, b: u32 },
            )*
            $([<$first $second>] { to: Register, a: Register, b: $operand },)*
            $(
                $if_float { when: bool, a: Register, b: Register, jump: i32 },
                $if_float_k { when: bool, a: Register, b: u32, jump: i32 },
            )*
        }

        impl Instruction {
            pub(super) fn unary(op: Unary, to: Register, a: Register) -> Self {
                match op { $(Unary::$unary => Self::$unary { to, a },)* }
            }

            /// `None` if the operation has no form for a constant.
            pub(super) fn binary(op: Binary, to: Register, a: Register, b: Operand) -> Option<Self> {
                Some(match (op, b) {$(
                    (Binary::$binary, Operand::Register(b)) => Self::$binary { to, a, b },
                    (Binary::$binary, Operand::Constant(b)) => Self::$binary_k { to, a, b: b as u32 },
                )*$(
                    (Binary::$double, Operand::Register(b)) => Self::$double { to, a, b },
                    (Binary::$double, Operand::Constant(b)) => Self::$double_k { to, a, b },
                )*$(
                    (Binary::$plain, Operand::Register(b)) => Self::$plain { to, a, b },
                    (Binary::$plain, Operand::Constant(_)) => return None,
                )*})
            }

            /// A branch that is taken if the comparison's result is `when`.
            pub(super) fn branch(op: Binary, when: bool, a: Register, b: Operand) -> Self {
                let (op, when) = op.negated().filter(|_| !when).map_or((op, when), |negated| (negated, true));
                match (op, b) {
                    $(
                        (Binary::$compare, Operand::Register(b)) => Self::$if { a, b, jump: 0 },
                        (Binary::$compare, Operand::Constant(b)) => Self::$if_k { a, b: b as u32, jump: 0 },
                    )*
                    $(
                        (Binary::$float_compare, Operand::Register(b)) => Self::$if_float { when, a, b, jump: 0 },
                        (Binary::$float_compare, Operand::Constant(b)) => Self::$if_float_k { when, a, b: b as u32, jump: 0 },
                    )*
                    _ => unreachable!("only a comparison is fused with a branch"),
                }
            }

            pub(super) fn set_jump(&mut self, distance: i32) {
                match self {
                    Self::Jump { jump }
                    $(| Self::$if { jump, .. } | Self::$if_k { jump, .. })*
                    $(| Self::$if_float { jump, .. } | Self::$if_float_k { jump, .. })* => *jump = distance,
                    _ => unreachable!("only jumps and branches have targets"),
                }
            }

            /// What a jump becomes whose target starts with those instructions.
            pub(super) fn fused_jump(jump: i32, target: &[Self]) -> Self {
                match *target {
                    $(
                        [Self::Poll { cost }, Self::$if { a, b, .. }, ..] => Self::$loop { a, b, cost, jump },
                        [Self::Poll { cost }, Self::$if_k { a, b, .. }, ..] => Self::$loop_k { a, b, cost, jump },
                    )*
                    [Self::Poll { cost }, ..] => Self::Loop { cost, jump },
                    [finish @ Self::Return { .. }, ..] => finish,
                    _ => Self::Jump { jump },
                }
            }

            /// The instruction that does both this and the next.
            pub(super) fn paired_with(self, next: Self) -> Option<Self> {
                Some(match (self, next) {
                    $((Self::$first { to, a, b }, Self::$second { .. }) => Self::[<$first $second>] { to, a, b },)*
                    $(
                        (Self::IntAddK { to, a, b }, Self::$loop { .. }) => Self::[<IntAddK $loop>] { to, a, b },
                        (Self::IntAddK { to, a, b }, Self::$loop_k { .. }) => Self::[<IntAddK $loop_k>] { to, a, b },
                    )*
                    _ => return None,
                })
            }
        }
    }};
}

with_families!(define_instructions);

const _: () = assert!(size_of::<Instruction>() == 16);

//! The interpreter's instructions: 16 bytes each, three-address, with forms for a constant operand and
//! for a comparison fused with its branch. This file has each one's fields and meaning, and chooses one for each
//! operation of the IR. Only calls and jumps have their meaning in [`crate::interpreter`].
//!
//! Dispatch costs more than most operations do, so common neighbours are *paired*: the first is replaced by
//! an instruction that does both. The second stays where it is, so a jump to it still works.

mod encode;

use lunatik_ir::routine::{REGISTER_ARGUMENTS, Routine};
use lunatik_ir::{self as ir, Binary, Op, Register, Request, Ty, Unary};

use encode::Encoder;
pub(crate) use encode::encode;

/// Marks a case that the encoder rules out. It panics in debug builds.
///
/// # Safety
/// It is never reached.
#[inline(always)]
pub(crate) unsafe fn impossible() -> ! {
    if cfg!(any(debug_assertions, fuzzing)) {
        unreachable!("the interpreter has met code that the encoder never makes");
    }
    // SAFETY: the caller's promise.
    unsafe { std::hint::unreachable_unchecked() }
}

/// How many arguments a `Call` copies itself. The rest are moved into place before it.
const CALL_ARGUMENTS: usize = 2;

/// Hands `$callback` the families of instructions, each as an operation and the names of its forms, and
/// every pair within each group of forms that cannot fault. The `simple` ones come with their meanings, which use
/// the macros of `interpreter::run`, and `break` to stop at their site.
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
            simple {
                Move { to: Register, from: Register } => slot!(to) = slot!(from);
                Constant { to: Register, bits: u64 } => slot!(to) = bits;
                Select { to: Register, condition: Register, yes: Register, no: Register } =>
                    slot!(to) = std::hint::select_unpredictable(word!(condition) != 0, slot!(yes), slot!(no));
                LoadGlobal { to: Register, slot: u32 } => slot!(to) = global!(slot);
                CopyGlobal { to: Register, slot: u32 } => { retain(global!(slot)); slot!(to) = global!(slot) };
                TakeGlobal { to: Register, slot: u32 } => slot!(to) = std::mem::take(&mut global!(slot));
                StoreGlobal { from: Register, slot: u32 } => global!(slot) = slot!(from);
                StoreGlobalText { from: Register, slot: u32 } => release(replace(&mut global!(slot), slot!(from)), Ty::Text);
                StoreGlobalList { from: Register, slot: u32 } => release(replace(&mut global!(slot), slot!(from)), Ty::List);
                Retain { handle: Register } => retain(slot!(handle));
                ReleaseText { handle: Register } => release(slot!(handle), Ty::Text);
                ReleaseList { handle: Register } => release(slot!(handle), Ty::List);
                SetState { state: u32 } => context!().chosen_state.set(state);
                Count { counter: u32 } => count(program!(), counter);
                Enter { cost: i32 } => { fuel!() -= cost; if fuel!() < 0 || lacks_memory!(0u32) { break } };
                Poll { cost: i32 } => { fuel!() -= cost; if fuel!() < 0 { break } };
                CheckMemory { bytes: u32 } => if lacks_memory!(bytes) { break };
            }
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
pub(crate) use with_families;

/// The right operand of an operation.
#[derive(Clone, Copy)]
enum Operand {
    Register(Register),
    Constant(u64),
}

macro_rules! define_instructions {
    (
        pairs [$(($first:ident $first_op:ident $operand:ident) ($second:ident $second_op:ident $_:ident))*]
        simple { $($simple:ident { $($field:ident: $field_ty:ty),* } => $meaning:expr;)* }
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
            $($simple { $($field: $field_ty),* },)*
            Routine { routine: Routine, to: Register, outgoing: Register, arguments: [Register; REGISTER_ARGUMENTS] },
            /// A `Routine` and a `CheckMemory`.
            Allocate { routine: Routine, to: Register, outgoing: Register, arguments: [Register; REGISTER_ARGUMENTS] },
            /// A `Move` of the result's first member always follows, and `Return` makes it on its way.
            Call { callee: u16, outgoing: Register, arguments: [Register; CALL_ARGUMENTS], stack_bytes: u32 },
            /// Stops for a host call. A `Move` follows, as after `Call`.
            Yield,
            /// A `Yield`, unless the host answers in place. The inlined frames there count `inlined_bytes`.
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
            fn unary(op: Unary, to: Register, a: Register) -> Self {
                match op { $(Unary::$unary => Self::$unary { to, a },)* }
            }

            /// `None` if the operation has no form for a constant.
            fn binary(op: Binary, to: Register, a: Register, b: Operand) -> Option<Self> {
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
            fn branch(op: Binary, when: bool, a: Register, b: Operand) -> Self {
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

            fn set_jump(&mut self, distance: i32) {
                match self {
                    Self::Jump { jump }
                    $(| Self::$if { jump, .. } | Self::$if_k { jump, .. })*
                    $(| Self::$if_float { jump, .. } | Self::$if_float_k { jump, .. })* => *jump = distance,
                    _ => unreachable!("only jumps and branches have targets"),
                }
            }

            /// What a jump becomes whose target starts with those instructions.
            fn fused_jump(jump: i32, target: &[Self]) -> Self {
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
            fn paired_with(self, next: Self) -> Option<Self> {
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

impl Encoder<'_> {
    /// The instruction for an operation whose first result goes to that register. Others may be emitted before it.
    fn select(&mut self, instruction: &ir::Instruction, to: Register) -> Instruction {
        let (ir::Instruction { op, arguments, results, site, .. }, function) = (instruction, self.function);
        let (ty, outgoing) = (|value| function.ir.values.ty(value), self.outgoing(0));
        match *op {
            Op::Unary(op) => Instruction::unary(op, to, self.register(arguments[0], 0)),
            Op::Binary(op) => {
                let a = self.register(arguments[0], 0);
                Instruction::binary(op, to, a, self.operand(arguments[1])).unwrap_or_else(|| {
                    let b = Operand::Register(self.register(arguments[1], 1));
                    Instruction::binary(op, to, a, b).expect("every operation has a form for registers")
                })
            }
            Op::Select => {
                let [condition, yes, no] = self.arguments(arguments, 0);
                Instruction::Select { to, condition, yes, no }
            }
            Op::Routine(routine) => {
                let arguments = self.arguments::<REGISTER_ARGUMENTS>(arguments, 0);
                match (routine.allocates(), function.inlined_bytes(instruction)) {
                    (false, _) => Instruction::Routine { routine, to, outgoing, arguments },
                    (true, 0) => Instruction::Allocate { routine, to, outgoing, arguments },
                    (true, bytes) => {
                        self.code.push(Instruction::Routine { routine, to, outgoing, arguments });
                        Instruction::CheckMemory { bytes }
                    }
                }
            }
            Op::LoadGlobal(slot) if ty(results[0]).is_handle() => Instruction::CopyGlobal { to, slot },
            Op::LoadGlobal(slot) | Op::BorrowGlobal(slot) => Instruction::LoadGlobal { to, slot },
            Op::TakeGlobal(slot) => Instruction::TakeGlobal { to, slot },
            Op::StoreGlobal(slot) => match (ty(arguments[0]), self.register(arguments[0], 0)) {
                (Ty::Text, from) => Instruction::StoreGlobalText { from, slot },
                (Ty::List, from) => Instruction::StoreGlobalList { from, slot },
                (_, from) => Instruction::StoreGlobal { from, slot },
            },
            Op::Retain(_) => Instruction::Retain { handle: function.registers[arguments[0]] },
            Op::Release(ty) => match (ty, function.registers[arguments[0]]) {
                (Ty::Text, handle) => Instruction::ReleaseText { handle },
                (_, handle) => Instruction::ReleaseList { handle },
            },
            Op::SetState(state) => Instruction::SetState { state },
            Op::Count(counter) => Instruction::Count { counter },
            Op::Enter { cost } => Instruction::Enter { cost: cost as i32 },
            Op::Poll { cost } => Instruction::Poll { cost: cost as i32 },
            Op::CheckFrame { .. } => Instruction::CheckMemory { bytes: function.inlined_bytes(instruction) },
            Op::Call(callee) => {
                let stack_bytes = function.sites[site.expect("every call is a site") as usize].callee_bytes;
                let callee = callee.0.try_into().expect("the reader bounds the number of bodies");
                let arguments = self.arguments(arguments, CALL_ARGUMENTS);
                Instruction::Call { callee, outgoing, arguments, stack_bytes }
            }
            Op::HostCall(Request::Builtin(builtin)) => {
                self.arguments::<0>(arguments, 0);
                let inlined_bytes = function.inlined_bytes(instruction);
                Instruction::HostCall { outgoing, builtin, inlined_bytes }
            }
            Op::HostCall(_) => {
                self.arguments::<0>(arguments, 0);
                Instruction::Yield
            }
        }
    }
}

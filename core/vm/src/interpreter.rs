//! The interpreter: a register machine that runs a fibre's frames, calls included, until they stop.
//!
//! It checks no type, register or jump. The verifier proved the kinds, and the encoder names only
//! registers within a function's extent and targets within its code.

use std::mem::replace;

use lunatik_ir::native::{Context, RESULT_REGISTERS};
use lunatik_ir::slots::release;
use lunatik_ir::{Binary, Ty, Unary};
use lunatik_lso::BodyId;
use lunatik_value::layout::retain;

use crate::counters::count;
use crate::fibre::Fibre;
use crate::instruction::{Instruction, impossible, with_families};
use crate::program::Program;

macro_rules! define_run {
    (
        pairs [$(($first:ident $first_op:ident $operand:ident) ($second:ident $second_op:ident $second_operand:ident))*]
        simple { $($simple:ident { $($field:ident: $field_ty:ty),* } => $meaning:expr;)* }
        unary { $($unary:ident)* }
        binary { $($binary:ident $binary_k:ident),* }
        double { $($double:ident $double_k:ident),* }
        registers_only { $($plain:ident)* }
        integer_branch { $($compare:ident $if:ident $if_k:ident $loop:ident $loop_k:ident),* }
        float_branch { $($float_compare:ident $if_float:ident $if_float_k:ident),* }
    ) => { pastey::paste! {
        /// Runs until the top frame stops at a site, or the last one of the window returns.
        ///
        /// # Safety
        /// The fibre has a frame, which is ready to go on. Its frames are of `program`, the context has
        /// that script's globals, and the context's meter is installed.
        pub(crate) unsafe fn run(program: &Program, fibre: &mut Fibre, context: &Context) {
            let (meter, globals) = (&context.meter, context.globals);
            let mut fuel = meter.fuel.get();
            // SAFETY: the caller's promise, and the module's header.
            unsafe {
                // Starts this function on a cache line, by raising its section's alignment with no padding here.
                // Otherwise one link in four puts the dispatch across two lines, which slows all code by a quarter.
                #[cfg(all(target_arch = "x86_64", target_os = "linux", not(miri)))]
                std::arch::asm!(".p2align 6, , 1", options(nomem, nostack, preserves_flags));
                let (mut next, mut registers, mut stack) = fibre.cursor();

                macro_rules! slot { ($register:expr) => { *registers.add(usize::from($register)) }; }
                macro_rules! word { ($register:expr) => { slot!($register) as u32 }; }
                macro_rules! global { ($slot:expr) => { *globals.add($slot as usize) }; }
                macro_rules! context { () => { context }; }
                macro_rules! program { () => { program }; }
                macro_rules! fuel { () => { fuel }; }
                macro_rules! lacks_memory { ($bytes:expr) => { meter.available.get() < stack + i64::from($bytes) }; }
                macro_rules! compute {
                    ($to:expr, $result:expr) => {
                        match $result {
                            Some(bits) => slot!($to) = bits,
                            None => break,
                        }
                    };
                }
                macro_rules! operand {
                    (Register $register:expr) => { slot!($register) };
                    (u32 $constant:expr) => { u64::from($constant) };
                }
                macro_rules! second_of_pair {
                    ($pattern:pat) => {
                        let $pattern = *next else { impossible() };
                        next = next.add(1);
                    };
                }
                macro_rules! jump_if {
                    ($holds:expr, $jump:expr) => {
                        if $holds {
                            // Keeps this a branch, which the processor predicts, and not a select.
                            std::hint::black_box(());
                            next = next.offset($jump as isize);
                        }
                    };
                }
                macro_rules! poll_and_skip {
                    ($holds:expr, $cost:expr, $jump:expr, $skipped:expr) => {{
                        next = next.offset($jump as isize);
                        jump_if!($holds && fuel >= $cost, { fuel -= $cost; $skipped });
                    }};
                }
                macro_rules! call_routine {
                    ($routine:expr, $to:expr, $outgoing:expr, $arguments:expr) => {{
                        let [a, b, c, d] = $arguments.map(|argument| slot!(argument));
                        meter.fuel.set(fuel);
                        slot!($to) = (*context.routines.get()).entries[$routine as usize](meter, a, b, c, d, &raw mut slot!($outgoing));
                        fuel = meter.fuel.get();
                    }};
                }

                loop {
                    let instruction = &*next;
                    next = next.add(1);
                    match *instruction {
                        $(Instruction::$simple { $($field),* } => $meaning,)*
                        Instruction::Routine { routine, to, outgoing, ref arguments } => {
                            call_routine!(routine, to, outgoing, arguments);
                        }
                        Instruction::Allocate { routine, to, outgoing, ref arguments } => {
                            call_routine!(routine, to, outgoing, arguments);
                            if meter.available.get() < stack {
                                break;
                            }
                        }
                        Instruction::Call { callee, outgoing, arguments: [a, b], stack_bytes } => {
                            (slot!(outgoing), slot!(outgoing + 1)) = (slot!(a), slot!(b));
                            fibre.set_next(next);
                            let callee = program.code(BodyId(callee.into()));
                            let Some(cursor) = fibre.try_call(callee, outgoing.into(), stack_bytes) else { break };
                            (next, registers, stack) = cursor;
                            let Instruction::Enter { cost } = *next else { impossible() };
                            poll_and_skip!(meter.available.get() >= stack, cost, 0, 1);
                        }
                        Instruction::Yield => break,
                        Instruction::HostCall { outgoing, builtin, inlined_bytes } => {
                            meter.fuel.set(fuel);
                            let goes_on = call_host(context, builtin, &raw mut slot!(outgoing), stack + i64::from(inlined_bytes));
                            fuel = meter.fuel.get();
                            if !goes_on {
                                break;
                            }
                        }
                        Instruction::Return { first } => {
                            let result = slot!(first);
                            slot!(0u16) = result;
                            if !fibre.pop_frame() {
                                return meter.fuel.set(fuel);
                            }
                            (next, registers, stack) = fibre.cursor();
                            let Instruction::Move { to, .. } = *next else { impossible() };
                            slot!(to) = result;
                            next = next.add(1);
                        }
                        Instruction::Jump { jump } => next = next.offset(jump as isize),
                        Instruction::Switch { subject, first, count } => {
                            next = next.add(word!(subject).wrapping_sub(first).min(count) as usize);
                        }
                        Instruction::Loop { cost, jump } => poll_and_skip!(true, cost, jump, 1),
                        $(Instruction::$unary { to, a } => compute!(to, Unary::$unary.evaluate(slot!(a))),)*
                        $(
                            Instruction::$binary { to, a, b } => compute!(to, Binary::$binary.evaluate(slot!(a), slot!(b))),
                            Instruction::$binary_k { to, a, b } => compute!(to, Binary::$binary.evaluate(slot!(a), b.into())),
                        )*
                        $(
                            Instruction::$double { to, a, b } => compute!(to, Binary::$double.evaluate(slot!(a), slot!(b))),
                            Instruction::$double_k { to, a, b } => compute!(to, Binary::$double.evaluate(slot!(a), b)),
                        )*
                        $(Instruction::$plain { to, a, b } => compute!(to, Binary::$plain.evaluate(slot!(a), slot!(b))),)*
                        $(
                            Instruction::$if { a, b, jump } => jump_if!(holds(Binary::$compare, word!(a), word!(b)), jump),
                            Instruction::$if_k { a, b, jump } => jump_if!(holds(Binary::$compare, word!(a), b), jump),
                            Instruction::$loop { a, b, cost, jump } => {
                                poll_and_skip!(!holds(Binary::$compare, word!(a), word!(b)), cost, jump, 2);
                            }
                            Instruction::$loop_k { a, b, cost, jump } => {
                                poll_and_skip!(!holds(Binary::$compare, word!(a), b), cost, jump, 2);
                            }
                            Instruction::[<IntAddK $loop>] { to, a, b } => {
                                compute!(to, Binary::IntAdd.evaluate(slot!(a), b.into()));
                                second_of_pair!(Instruction::$loop { a, b, cost, jump });
                                poll_and_skip!(!holds(Binary::$compare, word!(a), word!(b)), cost, jump, 2);
                            }
                            Instruction::[<IntAddK $loop_k>] { to, a, b } => {
                                compute!(to, Binary::IntAdd.evaluate(slot!(a), b.into()));
                                second_of_pair!(Instruction::$loop_k { a, b, cost, jump });
                                poll_and_skip!(!holds(Binary::$compare, word!(a), b), cost, jump, 2);
                            }
                        )*
                        $(Instruction::[<$first $second>] { to, a, b } => {
                            compute!(to, Binary::$first_op.evaluate(slot!(a), operand!($operand b)));
                            second_of_pair!(Instruction::$second { to, a, b });
                            compute!(to, Binary::$second_op.evaluate(slot!(a), operand!($second_operand b)));
                        })*
                        $(
                            Instruction::$if_float { when, a, b, jump } => {
                                jump_if!(holds(Binary::$float_compare, word!(a), word!(b)) == when, jump);
                            }
                            Instruction::$if_float_k { when, a, b, jump } => {
                                jump_if!(holds(Binary::$float_compare, word!(a), b) == when, jump);
                            }
                        )*
                    }
                }
                fibre.set_next(next);
            }
            meter.fuel.set(fuel);
        }
    }};
}

with_families!(define_run);

/// Says whether the host has answered, with the result in place of the arguments.
///
/// # Safety
/// As for [`HostCall`](lunatik_ir::native::HostCall).
#[inline(never)]
pub(crate) unsafe fn call_host(context: &Context, builtin: u32, outgoing: *mut u64, stack: i64) -> bool {
    let mut result = [0; RESULT_REGISTERS];
    // SAFETY: the caller's promise; there are always outgoing registers for a result.
    unsafe {
        let has_answered = context.services.host_call.get()(context, builtin, outgoing, &mut result, stack);
        if has_answered {
            // By the word, as a wider load of what was just stored stalls the processor.
            (0..RESULT_REGISTERS).for_each(|at| *outgoing.add(at) = (&raw const result[at]).read_volatile());
        }
        has_answered
    }
}

#[inline(always)]
fn holds(comparison: Binary, a: u32, b: u32) -> bool {
    comparison.evaluate(a.into(), b.into()) == Some(1)
}

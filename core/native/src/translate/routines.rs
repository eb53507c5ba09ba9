//! Calls of routines.

use std::mem::offset_of;

use cranelift_codegen::ir::types::{F32, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use lunatik_ir::native::{Callee, Context};
use lunatik_ir::routine::Routine::{self, *};
use lunatik_ir::routine::{REGISTER_ARGUMENTS, Table};
use lunatik_ir::{Instruction, Ty};

use super::inline::Call;
use super::relay::{EXTRA, SCRATCH};
use super::{Translator, machine_type, slot_offset};

fn has_slow_case(routine: Routine) -> bool {
    !matches!(
        routine,
        Abs | Floor | Ceil | Round | Magnitude | Distance | Normalised | TextLength | ListLength
    )
}

/// Whether it takes its slow case too often to save every register without need.
fn is_often_slow(routine: Routine) -> bool {
    let converts =
        matches!(routine, IntegerAt | FloatAt | StringAt | ToUpper | ToLower | Acos | Forward | Left | Up);
    routine.extends()
        || converts
        || matches!(routine, Reserve | TextEqual | Character | HasCharacter | Excerpt | CodeAt)
}

impl Translator<'_> {
    pub fn routine(&mut self, routine: Routine, instruction: &Instruction) {
        let arguments = self.get_all(&instruction.arguments, routine.argument_types());
        let Some(inline) = self.inline_case(routine, instruction) else {
            self.held.clear();
            return self.call_routine(routine, instruction, &arguments, false);
        };
        let slow = self.cold_block();
        let members = inline(self, &Call { routine, instruction, arguments: &arguments, slow });
        self.define_all(&instruction.results, &members);
        if !has_slow_case(routine) {
            members.into_iter().for_each(|member| self.anchor(member));
        } else {
            let done = self.builder.create_block();
            self.jump(done, &[]);
            self.continue_in(slow);
            let is_relayed =
                !is_often_slow(routine) || self.keeps_registers && routine.results() != [Ty::Text];
            self.call_routine(routine, instruction, &arguments, is_relayed);
            self.jump(done, &[]);
            self.continue_in(done);
        }
    }

    pub fn as_bits(&mut self, value: clif::Value) -> clif::Value {
        if self.builder.func.dfg.value_type(value) == F32 { self.reinterpret(value, I32) } else { value }
    }

    fn call_routine(
        &mut self,
        routine: Routine,
        instruction: &Instruction,
        arguments: &[clif::Value],
        is_relayed: bool,
    ) {
        self.note_callee(Callee::Routine(routine));
        self.store_fuel();
        let entries = self.context_field(offset_of!(Context, routines));
        let is_of_floats = routine.is_of_floats() && !is_relayed;
        let table = if is_of_floats { offset_of!(Table, float_entries) } else { offset_of!(Table, entries) };
        let (entry, results) =
            (self.fixed(entries, table as i32 + slot_offset(routine as usize)), routine.results());
        let mut members = vec![if is_of_floats {
            let extra = self.builder.ins().iadd_imm_u(self.context, i64::from(EXTRA));
            self.call_out(entry, &[&[self.context, extra], arguments].concat(), &[F32])
                .expect("a routine has a result")
        } else if is_relayed {
            self.relay(entry, arguments);
            self.load(machine_type(results[0]), self.context, SCRATCH)
        } else {
            self.call_directly(entry, arguments, results)
        }];
        self.load_fuel();
        for (index, &ty) in results[1..].iter().enumerate() {
            members.push(self.load(machine_type(ty), self.context, EXTRA + slot_offset(index)));
        }
        self.define_all(&instruction.results, &members);
        if routine.allocates() {
            self.check_memory(instruction);
        }
    }

    /// Gives the first member of the result.
    fn call_directly(
        &mut self,
        entry: clif::Value,
        arguments: &[clif::Value],
        results: &[Ty],
    ) -> clif::Value {
        let (first, rest) = arguments.split_at(arguments.len().min(REGISTER_ARGUMENTS));
        let mut passed = vec![self.context];
        passed.extend(first.iter().map(|&argument| self.as_bits(argument)));
        if !rest.is_empty() || results.len() > 1 {
            for (at, &argument) in rest.iter().enumerate() {
                self.store(argument, self.context, EXTRA + slot_offset(at));
            }
            passed.resize(
                REGISTER_ARGUMENTS + 2,
                self.builder.ins().iadd_imm_u(self.context, i64::from(EXTRA)),
            );
        }
        let returned = if results[0].is_handle() { I64 } else { I32 };
        let first = self.call_out(entry, &passed, &[returned]).expect("a routine has a result");
        if results[0] == Ty::Float { self.reinterpret(first, F32) } else { first }
    }
}

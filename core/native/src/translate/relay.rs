//! Calls from rarely taken paths, which keep every register.
//!
//! An ordinary call, however rare, makes the register allocator keep floats in memory all around it. So a
//! slow path puts its arguments in a buffer and calls the batch's *relay*, which saves all registers, makes
//! the real call, and leaves the result in the buffer.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, InstBuilder, Signature, StackSlotData, StackSlotKind};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_frontend::FunctionBuilderContext;
use lunatik_ir::routine::{EXTRA_WORDS, REGISTER_ARGUMENTS};

use super::{TRUSTED, Translator, signature, slot_offset, start_function};

/// Where in the buffer a routine finds further arguments, and leaves further results.
pub(crate) const EXTRA: i32 = (REGISTER_ARGUMENTS * size_of::<u64>()) as i32;

fn relay_signature() -> Signature {
    signature(CallConv::PreserveAll, &[I64, I64], &[])
}

/// Builds `relay(callee, buffer)`.
pub(crate) fn build(isa: &dyn TargetIsa, output: &mut clif::Function, scratch: &mut FunctionBuilderContext) {
    output.signature = relay_signature();
    let (mut builder, given) = start_function(output, scratch);
    let (callee, buffer) = (given[0], given[1]);
    let mut arguments: Vec<_> =
        (0..REGISTER_ARGUMENTS).map(|at| builder.ins().load(I64, TRUSTED, buffer, slot_offset(at))).collect();
    arguments.push(builder.ins().iadd_imm_u(buffer, i64::from(EXTRA)));
    let routine =
        builder.import_signature(signature(isa.default_call_conv(), &[I64; REGISTER_ARGUMENTS + 1], &[I64]));
    let call = builder.ins().call_indirect(routine, callee, &arguments);
    let result = builder.inst_results(call)[0];
    builder.ins().store(TRUSTED, result, buffer, 0);
    builder.ins().return_(&[]);
    builder.seal_all_blocks();
    builder.finalize(isa.frontend_config());
}

impl Translator<'_> {
    /// A stack slot that holds the arguments and results of any routine.
    pub fn buffer(&mut self) -> clif::Value {
        let bytes = slot_offset(REGISTER_ARGUMENTS + EXTRA_WORDS) as u32;
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, 3);
        let slot = *self.buffer_slot.get_or_insert_with(|| self.builder.create_sized_stack_slot(slot));
        self.builder.ins().stack_addr(I64, slot, 0)
    }

    /// Calls `callee` through the relay, and gives the buffer.
    pub fn relay(&mut self, callee: clif::Value, arguments: &[clif::Value]) -> clif::Value {
        let buffer = self.buffer();
        for (at, &argument) in arguments.iter().enumerate() {
            // A whole slot, as a wider load of a narrower store is slow.
            let bits = self.as_bits(argument);
            let is_wide = self.builder.func.dfg.value_type(bits) == I64;
            let slot = if is_wide { bits } else { self.builder.ins().uextend(I64, bits) };
            self.store(slot, buffer, slot_offset(at));
        }
        // The relay is linked as if it were one more unit.
        let relay = self.import(self.batch.units.len(), relay_signature());
        self.builder.ins().call(relay, &[callee, buffer]);
        buffer
    }
}

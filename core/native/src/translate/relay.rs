//! Calls from rarely taken paths, which keep every register.
//!
//! An ordinary call, however rare, makes the register allocator keep floats in memory all around it. So a
//! slow path puts its arguments in the context and calls the batch's *relay*, which saves all registers, makes
//! the real call, and leaves the result there.

use std::mem::offset_of;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, InstBuilder, Signature};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_frontend::FunctionBuilderContext;
use lunatik_ir::native::Context;
use lunatik_ir::routine::REGISTER_ARGUMENTS;

use super::{TRUSTED, Translator, signature, slot_offset, start_function};

/// Where in the context the relay finds its arguments, and leaves its result.
pub(crate) const SCRATCH: i32 = offset_of!(Context, scratch) as i32;
/// Where a routine finds further arguments, and leaves further results.
pub(crate) const EXTRA: i32 = SCRATCH + (REGISTER_ARGUMENTS * size_of::<u64>()) as i32;

fn relay_signature() -> Signature {
    signature(CallConv::PreserveAll, &[I64, I64], &[])
}

/// Builds `relay(context, callee)`.
pub(crate) fn build(isa: &dyn TargetIsa, output: &mut clif::Function, scratch: &mut FunctionBuilderContext) {
    output.signature = relay_signature();
    let (mut builder, given) = start_function(output, scratch);
    let (context, callee) = (given[0], given[1]);
    let mut arguments = vec![context];
    arguments.extend(
        (0..REGISTER_ARGUMENTS)
            .map(|at| builder.ins().load(I64, TRUSTED, context, SCRATCH + slot_offset(at))),
    );
    arguments.push(builder.ins().iadd_imm_u(context, i64::from(EXTRA)));
    let routine =
        builder.import_signature(signature(isa.default_call_conv(), &[I64; REGISTER_ARGUMENTS + 2], &[I64]));
    let call = builder.ins().call_indirect(routine, callee, &arguments);
    let result = builder.inst_results(call)[0];
    builder.ins().store(TRUSTED, result, context, SCRATCH);
    builder.ins().return_(&[]);
    builder.seal_all_blocks();
    builder.finalize(isa.frontend_config());
}

impl Translator<'_> {
    /// Calls `callee` through the relay, with the meter and those arguments.
    pub fn relay(&mut self, callee: clif::Value, arguments: &[clif::Value]) {
        for (at, &argument) in arguments.iter().enumerate() {
            // A whole slot, as a wider load of a narrower store is slow.
            let bits = self.as_bits(argument);
            let is_wide = self.builder.func.dfg.value_type(bits) == I64;
            let slot = if is_wide { bits } else { self.builder.ins().uextend(I64, bits) };
            self.store(slot, self.context, SCRATCH + slot_offset(at));
        }
        // The relay is linked as if it were one more unit.
        let relay = self.import(self.batch.units.len(), relay_signature());
        self.builder.ins().call(relay, &[self.context, callee]);
    }
}

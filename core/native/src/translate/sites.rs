//! How native code polls, spills at a site, and resumes there.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, I8, I16, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use cranelift_frontend::Switch;
use lunatik_ir::native::{Callee, Context, FROM_THE_TOP, RETURNED};
use lunatik_ir::{Instruction, Op, Site, Value};

use super::relay::SCRATCH;
use super::{Translator, machine_type, slot_offset};

/// The fuel that a called form returns when it has stopped. No real debt is so deep.
pub(crate) const STOPPED: i32 = i32::MIN;

pub(crate) const FUEL: i32 = offset_of!(Context, meter.fuel) as i32;
const STACK: i32 = offset_of!(Context, stack) as i32;
pub(crate) const AVAILABLE: i32 = offset_of!(Context, meter.available) as i32;

impl<'a> Translator<'a> {
    pub fn site(&self, instruction: &Instruction) -> (usize, &'a Site) {
        let index = instruction.site.expect("an instruction that can stop has a site") as usize;
        (index, &self.function.sites[index])
    }

    fn register_offset(&self, value: Value) -> i32 {
        slot_offset(self.function.registers[value].into())
    }

    fn frame_to_write(&mut self) -> clif::Value {
        match self.frame {
            Some(slot) => self.builder.ins().stack_load(I64, I64, slot, 0),
            None => self.context_field(offset_of!(Context, spill_frame)),
        }
    }

    /// Ends the block by stopping at the instruction's site.
    pub fn stop(&mut self, instruction: &Instruction) {
        let ((index, site), frame) = (self.site(instruction), self.frame_to_write());
        for &value in &site.live {
            let (bits, offset) = (self.get_as_is(value), self.register_offset(value));
            self.store(bits, frame, offset);
        }
        self.store_fuel();
        // In a type of its own, or it would share a register with an equal constant of the usual path.
        let index = self.builder.ins().iconst(I16, index as i64);
        self.jump(self.stopping, &[index]);
    }

    pub fn stop_if(&mut self, condition: clif::Value, instruction: &Instruction) {
        self.rarely(condition, |translator| translator.stop(instruction));
    }

    /// What the frames count against the memory limit, and so many more bytes.
    pub fn stack_and(&mut self, bytes: u32) -> clif::Value {
        if bytes == 0 { self.stack } else { self.builder.ins().iadd_imm_u(self.stack, i64::from(bytes)) }
    }

    /// Puts what the frames count where the checks of memory look for it, at the start and after a callee has run.
    pub fn publish_stack(&mut self) {
        if self.allocates {
            self.store(self.stack, self.context, STACK);
        }
    }

    /// Stops at the instruction's site unless the frames, inlined ones too, still fit.
    pub fn check_memory(&mut self, instruction: &Instruction) {
        let available = self.load(I64, self.context, AVAILABLE);
        let is_out = self.compare_with_frames(IntCC::SignedLessThan, available, instruction);
        self.stop_if(is_out, instruction);
    }

    /// Compares bytes of memory with what the frames count at the instruction.
    pub fn compare_with_frames(
        &mut self,
        how: IntCC,
        bytes: clif::Value,
        instruction: &Instruction,
    ) -> clif::Value {
        // A sum with `stack` would be hoisted out of loops, into a register of its own.
        let stack = if self.allocates { self.load(I64, self.context, STACK) } else { self.stack };
        let rest = self.builder.ins().isub(bytes, stack);
        self.builder.ins().icmp_imm_s(how, rest, i64::from(self.function.inlined_bytes(instruction)))
    }

    pub fn poll(&mut self, instruction: &Instruction, cost: u32, is_copy: bool) {
        // Coming in before the poll, with its cost refunded, leaves a loop with one way in.
        if !is_copy && self.site(instruction).1.is_resumable {
            self.resume_here(instruction, cost);
        }
        let fuel = self.builder.use_var(self.fuel);
        let left = self.builder.ins().iadd_imm_s(fuel, -i64::from(cost));
        self.builder.def_var(self.fuel, left);

        let (stopping, next) = (self.cold_block(), self.builder.create_block());
        if let Op::Enter { .. } = instruction.op {
            let available = self.load(I64, self.context, AVAILABLE);
            let needed = self.stack_and(self.function.reserve_bytes);
            let fits = self.builder.ins().icmp(IntCC::SignedGreaterThanOrEqual, available, needed);
            self.require(fits, stopping);
            if self.frame.is_none() && self.function.callees().next().is_some() {
                let limit = self.context_field(offset_of!(Context, stack_limit));
                let pointer = self.builder.ins().get_stack_pointer(I64);
                let has_stack = self.builder.ins().icmp(IntCC::UnsignedGreaterThan, pointer, limit);
                self.require(has_stack, stopping);
            }
        }
        let is_spent = self.builder.ins().icmp_imm_s(IntCC::SignedLessThan, fuel, i64::from(cost));
        self.builder.ins().brif(is_spent, stopping, &[], next, &[]);
        self.continue_in(stopping);
        self.stop(instruction);
        self.continue_in(next);
    }

    /// Writes the instruction's arguments to the outgoing registers, and gives their frame.
    fn pass_arguments(&mut self, instruction: &Instruction) -> clif::Value {
        let frame = self.frame_to_write();
        for (index, &argument) in instruction.arguments.iter().enumerate() {
            let argument = self.get_as_is(argument);
            self.store(argument, frame, slot_offset(self.function.frame_registers + index));
        }
        frame
    }

    /// Calls the host in place, and stops only if that does not let the code go on.
    pub fn host_call(&mut self, instruction: &Instruction, builtin: u32) {
        let frame = self.pass_arguments(instruction);
        let outgoing = i64::from(slot_offset(self.function.frame_registers));
        let arguments = self.builder.ins().iadd_imm_u(frame, outgoing);
        let (builtin, result) =
            (self.integer(builtin as i32), self.builder.ins().iadd_imm_u(self.context, i64::from(SCRATCH)));
        let stack = self.stack_and(self.function.inlined_bytes(instruction));
        self.store_fuel();
        self.note_callee(Callee::Service("host_call"));
        let entry = self.context_field(offset_of!(Context, services.host_call));
        let goes_on = self.call_out(entry, &[self.context, builtin, arguments, result, stack], &[I8]);
        self.load_fuel();
        let must_stop = self.builder.ins().icmp_imm_u(IntCC::Equal, goes_on.expect("it has a result"), 0);
        self.stop_if(must_stop, instruction);
        for (index, &member) in instruction.results.iter().enumerate() {
            let ty = machine_type(self.ty(member));
            let loaded = self.load(ty, self.context, SCRATCH + slot_offset(index));
            self.define(member, loaded);
        }
        self.resume_here(instruction, 0);
    }

    /// Stops, so that the driver makes a host call, or a call of a function without native code.
    pub fn yield_call(&mut self, instruction: &Instruction) {
        self.pass_arguments(instruction);
        self.stop(instruction);
        // Only a resumption leads to what follows; in the called form it is dead.
        let after = self.builder.create_block();
        if self.frame.is_some() {
            self.add_resumption(instruction, 0, after);
        }
        self.continue_in(after);
    }

    /// Lets the entered form take up the instruction's site at this point.
    pub fn resume_here(&mut self, instruction: &Instruction, refund: u32) {
        if self.frame.is_some() {
            let here = self.builder.create_block();
            self.jump(here, &[]);
            self.add_resumption(instruction, refund, here);
            self.continue_in(here);
        }
    }

    fn load_value(&mut self, value: Value, frame: clif::Value, offset: i32) -> clif::Value {
        self.load(machine_type(self.ty(value)), frame, offset)
    }

    fn add_resumption(&mut self, instruction: &Instruction, refund: u32, target: clif::Block) {
        let ((index, site), resumption) = (self.site(instruction), self.cold_block());
        self.resumptions[index] = Some(resumption);
        self.builder.switch_to_block(resumption);
        let kept = site.live.iter().map(|&value| (value, self.register_offset(value)));
        let answers = instruction.results.iter().zip(self.function.frame_registers..);
        let loads: Vec<_> = kept.chain(answers.map(|(&value, at)| (value, slot_offset(at)))).collect();
        let frame = self.frame_to_write();
        for (value, offset) in loads {
            let loaded = self.load_value(value, frame, offset);
            self.define(value, loaded);
        }
        self.reload(self.held.clone());
        let fuel = self.load(I32, self.context, FUEL);
        let fuel = self.builder.ins().iadd_imm_u(fuel, i64::from(refund));
        self.builder.def_var(self.fuel, fuel);
        self.jump(target, &[]);
    }

    /// Fills the block that goes to the resumption of `site`, or else to the top.
    pub fn dispatch(&mut self, block: clif::Block, site: clif::Value, top: clif::Block) {
        let from_top = self.builder.create_block();
        self.builder.switch_to_block(block);
        let is_resumed = self.builder.ins().icmp_imm_s(IntCC::NotEqual, site, i64::from(FROM_THE_TOP as i32));
        self.require(is_resumed, from_top);
        let mut switch = Switch::new();
        for (site, target) in self.resumptions.iter().enumerate() {
            target.iter().for_each(|&target| switch.set_entry(site as u128, target));
        }
        switch.emit(&mut self.builder, site, from_top);

        self.continue_in(from_top);
        self.load_fuel();
        let (parameters, frame) =
            (self.function.ir.blocks[0].parameters.iter().enumerate(), self.frame_to_write());
        let arguments: Vec<_> =
            parameters.map(|(index, &value)| self.load_value(value, frame, slot_offset(index))).collect();
        self.jump(top, &arguments);
    }

    /// Ends the block by returning.
    pub fn leave(&mut self, members: &[clif::Value]) {
        if self.frame.is_none() {
            let fuel = self.builder.use_var(self.fuel);
            self.builder.ins().return_(&[&[fuel], members].concat());
            return;
        }
        let frame = self.frame_to_write();
        for (index, &member) in members.iter().enumerate() {
            self.store(member, frame, slot_offset(index));
        }
        self.store_fuel();
        let returned = self.builder.ins().iconst(I32, i64::from(RETURNED));
        self.builder.ins().return_(&[returned]);
    }

    /// Fills the block in which every stop ends.
    pub fn finish_stopping(&mut self) {
        let site = self.builder.block_params(self.stopping)[0];
        self.builder.set_cold_block(self.stopping);
        self.builder.switch_to_block(self.stopping);
        let site = self.builder.ins().uextend(I32, site);
        if self.frame.is_some() {
            self.builder.ins().return_(&[site]);
            return;
        }
        let (spill, unit) = (self.context_field(offset_of!(Context, services.spill)), self.table_slot(0));
        self.note_callee(Callee::Service("spill"));
        self.call_out(spill, &[self.context, unit, site, self.stack], &[]);
        let mut returned = vec![self.builder.ins().iconst(I32, i64::from(STOPPED as u32))];
        for &ty in &self.function.ir.results {
            let (ins, ty) = (self.builder.ins(), machine_type(ty));
            returned.push(if ty == F32 { ins.f32const(0.0) } else { ins.iconst(ty, 0) });
        }
        self.builder.ins().return_(&returned);
    }
}

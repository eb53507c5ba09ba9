//! The globals in native code. A number that has been loaded or stored is *held* in a variable until the next call, and a
//! loop that makes no call holds those that it uses most.
//!
//! Every store still goes to memory, so a stop has nothing to write back. A resumption loads again what is held there.

use std::cmp::Reverse;
use std::mem::offset_of;

use cranelift_codegen::ir::types::{F32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use lunatik_ir::native::Context;
use lunatik_ir::{BlockId, Instruction, Op};
use rustc_hash::FxHashMap;

use super::{FIXED, Translator, machine_type, slot_offset};

/// No more are held at once, as they would leave too few registers.
const MOST_HELD: usize = 12;
/// A loop holds so many integers, and so many floats.
const MOST_IN_LOOP: [usize; 2] = [3, 8];

/// Slots of the globals, each with the type in which it is held.
pub(super) type Held = Vec<(u32, clif::Type)>;

impl Translator<'_> {
    fn globals(&mut self) -> clif::Value {
        let offset = offset_of!(Context, globals) as i32;
        self.globals
            .unwrap_or_else(|| self.builder.ins().load(I64, FIXED.with_can_move(), self.context, offset))
    }

    /// Cranelift hoists nothing out of loops that have several ways in, so their address is loaded at the start.
    pub(super) fn keep_globals_at_hand(&mut self) {
        if self.frame.is_some() {
            self.globals = Some(self.context_field(offset_of!(Context, globals)));
        }
    }

    pub(super) fn load_global(&mut self, instruction: &Instruction, slot: u32) -> clif::Value {
        let ty = self.ty(instruction.results[0]);
        if self.held.contains(&(slot, machine_type(ty))) {
            let variable = self.global_variable(slot, machine_type(ty));
            return self.builder.use_var(variable);
        }
        let (globals, offset) = (self.globals(), slot_offset(slot as usize));
        let value = self.load(machine_type(ty), globals, offset);
        if !ty.is_handle() {
            self.hold(slot, value);
        } else if instruction.op == Op::TakeGlobal(slot) {
            let empty = self.builder.ins().iconst(I64, 0);
            self.store(empty, globals, offset);
        } else if instruction.op == Op::LoadGlobal(slot) {
            self.retain(value);
        }
        value
    }

    pub(super) fn store_global(&mut self, instruction: &Instruction, slot: u32) {
        let (globals, offset, stored) =
            (self.globals(), slot_offset(slot as usize), instruction.arguments[0]);
        let ty = self.ty(stored);
        let value = match self.held.contains(&(slot, F32)) && self.known(stored).is_some() {
            true => self.get(stored, lunatik_ir::Ty::Float),
            false => self.get_as_is(stored),
        };
        let old = ty.is_handle().then(|| self.load(I64, globals, offset));
        self.store(value, globals, offset);
        match old {
            Some(old) => self.release(old, ty),
            None => self.hold(slot, value),
        }
    }

    fn global_variable(&mut self, slot: u32, ty: clif::Type) -> cranelift_frontend::Variable {
        *self.global_variables.entry((slot, ty)).or_insert_with(|| self.builder.declare_var(ty))
    }

    fn hold(&mut self, slot: u32, value: clif::Value) {
        let ty = self.builder.func.dfg.value_type(value);
        self.held.retain(|held| held.0 != slot);
        if self.held.len() < MOST_HELD {
            self.held.push((slot, ty));
            let variable = self.global_variable(slot, ty);
            self.builder.def_var(variable, value);
        }
    }

    /// Fills the variables of those slots from memory.
    pub fn reload(&mut self, slots: Held) {
        for (slot, ty) in slots {
            let (globals, variable) = (self.globals(), self.global_variable(slot, ty));
            let value = self.load(ty, globals, slot_offset(slot as usize));
            self.builder.def_var(variable, value);
        }
    }

    /// Prepares for a jump. The target holds what all jumps to it do, unless that is settled.
    pub(super) fn hold_for(&mut self, target: BlockId, from: BlockId) {
        match &mut self.held_at[target] {
            Some(wanted) if target <= from || self.loops[target].end.is_some() => {
                let missing = wanted.iter().copied().filter(|it| !self.held.contains(it)).collect();
                self.reload(missing);
            }
            Some(common) => common.retain(|it| self.held.contains(it)),
            unknown @ None => *unknown = Some(self.held.clone()),
        }
    }

    /// Settles what each loop holds at its header.
    pub(super) fn plan_holding(&mut self) {
        for (header, nesting) in self.loops.iter().enumerate() {
            let Some(end) = nesting.end else { continue };
            let wanted = nesting.is_leaf.then(|| {
                let blocks = &self.function.ir.blocks[header..=end];
                self.worth_holding(
                    blocks.iter().flat_map(|block| &block.instructions),
                    nesting.is_innermost_leaf,
                )
            });
            self.held_at[header] = Some(wanted.unwrap_or_default());
        }
    }

    fn worth_holding<'a>(
        &self,
        instructions: impl Iterator<Item = &'a Instruction>,
        is_innermost: bool,
    ) -> Held {
        let (mut loads, mut stored) = (FxHashMap::<_, usize>::default(), Vec::new());
        for instruction in instructions {
            match instruction.op {
                Op::LoadGlobal(slot) if !self.ty(instruction.results[0]).is_handle() => {
                    *loads.entry((slot, machine_type(self.ty(instruction.results[0])))).or_default() += 1;
                }
                Op::StoreGlobal(slot) => stored.push(slot),
                _ => {}
            }
        }
        // A load is cheap, unless it must wait for a store.
        let mut loads = Vec::from_iter(loads.into_iter().filter(|((slot, _), _)| stored.contains(slot)));
        loads.sort_by_key(|&((slot, ty), count)| (Reverse(count), slot, ty == F32));
        let mut room = [if is_innermost { MOST_IN_LOOP[0] } else { 0 }, MOST_IN_LOOP[1]];
        let fits = |&(_, ty): &(u32, clif::Type)| {
            let room = &mut room[usize::from(ty == F32)];
            room.checked_sub(1).map(|left| *room = left).is_some()
        };
        loads.into_iter().map(|(held, _)| held).filter(fits).collect()
    }
}

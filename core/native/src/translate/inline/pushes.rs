//! Appending items to lists. The pushes that follow a `Reserve` need no check of their own.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, InstBuilder};
use lunatik_ir::routine::Routine;
use lunatik_ir::{Instruction, Op, Ty, Value};
use lunatik_value::layout::ITEM_COST;

use super::lists::ITEM_SHIFT;
use super::{Call, PAYLOAD};
use crate::translate::Translator;
use crate::translate::handles::{CAPACITY, LENGTH};
use crate::translate::sites::AVAILABLE;

/// A list that is known to be unique, and how many more items fit in it.
pub(crate) type Room = Option<(Value, u8)>;

impl Translator<'_> {
    /// Goes on only if the first argument is unique, and has room for so many more items. Gives its header and length.
    fn require_room(&mut self, call: &Call, more: clif::Value) -> (clif::Value, clif::Value) {
        let header = self.unique_header(call.arguments[0], call.slow);
        let (length, capacity) = (self.field(header, LENGTH), self.field(header, CAPACITY));
        let beyond = self.builder.ins().iadd_imm_s(more, -1);
        let last = self.builder.ins().iadd(length, beyond);
        self.require_below(last, capacity, call.slow);
        (header, length)
    }

    pub(super) fn reserve(&mut self, call: &Call) -> Vec<clif::Value> {
        self.require_room(call, call.arguments[1]);
        vec![call.arguments[0]]
    }

    pub(super) fn push(&mut self, call: &Call) -> Vec<clif::Value> {
        let (one, cost) = (self.integer(1), self.builder.ins().iconst(I64, ITEM_COST as i64));
        let (header, length) = self.require_room(call, one);
        self.charge(cost, call.instruction, call.slow);
        self.write_items(std::slice::from_ref(call.instruction), header, length);
        vec![call.arguments[0]]
    }

    /// Whether it adds one item to a list.
    fn adds_one(&self, instruction: &Instruction) -> bool {
        let is_one_constant = || self.constant_list(instruction, 1).is_some_and(|tail| tail.len() == 1);
        instruction
            .op
            .routine()
            .is_some_and(|it| it.pushes() || it == Routine::AppendList && is_one_constant())
    }

    /// The room that is known after an instruction.
    pub fn room_after(&self, instruction: &Instruction, before: Room) -> Room {
        match instruction.op {
            Op::Routine(Routine::Reserve) => {
                Some((instruction.results[0], self.known(instruction.arguments[1])? as u8))
            }
            Op::Retain(Ty::Text) => before,
            _ => {
                let (_, spare) =
                    before.filter(|room| self.adds_one(instruction) && instruction.arguments[0] == room.0)?;
                Some((instruction.results[0], spare.checked_sub(1)?))
            }
        }
    }

    /// How many of the first instructions fill that room with items that need no block, or retain those items. All are
    /// from one place, so it makes no difference which of them faults.
    pub fn run_of_pushes(&self, instructions: &[Instruction], mut room: Room) -> Option<usize> {
        let is_in_run = |next: &&Instruction| {
            room = room.and_then(|_| self.room_after(next, room));
            let is_plain = next.arguments.len() <= 2 && next.op != Op::Routine(Routine::Reserve);
            room.is_some() && is_plain && next.origin == instructions[0].origin
        };
        let length = instructions.iter().take_while(is_in_run).count();
        instructions[..length].iter().rposition(|it| it.op.routine().is_some()).map(|last| last + 1)
    }

    /// Does the work of such a run, and only then checks that it fits in memory.
    pub fn push_all(&mut self, run: &[Instruction]) {
        let pushes = Vec::from_iter(run.iter().filter(|it| it.op.routine().is_some()));
        let list = self.get_as_is(pushes[0].arguments[0]);
        let header = self.header(list);
        let length = self.field(header, LENGTH);
        self.write_items(run, header, length);
        let (last, available) = (pushes[pushes.len() - 1], self.load(I64, self.context, AVAILABLE));
        let available = self.builder.ins().iadd_imm_s(available, -((pushes.len() * ITEM_COST) as i64));
        self.store(available, self.context, AVAILABLE);
        self.define(last.results[0], list);
        self.check_memory(last);
    }

    fn write_items(&mut self, run: &[Instruction], header: clif::Value, mut length: clif::Value) {
        let mut place = self.element(header, length, ITEM_SHIFT);
        for instruction in run {
            let Some(routine) = instruction.op.routine() else {
                let text = self.get_as_is(instruction.arguments[0]);
                self.retain(text);
                continue;
            };
            let value = self.get(instruction.arguments[1], routine.parameter(1).ty);
            match routine {
                Routine::PushInteger | Routine::PushFloat => self.store_number(value, place),
                Routine::PushAsMade => self.store_text(value, header, place),
                Routine::AppendList => {
                    let tail = self.header(value);
                    let item = self.load(I64, tail, PAYLOAD);
                    self.store(item, place, PAYLOAD);
                }
                _ => {
                    let item = self.with_key_mark(value, routine == Routine::PushKey);
                    self.store_text(item, header, place);
                }
            }
            place = self.builder.ins().iadd_imm_u(place, 1 << ITEM_SHIFT);
            length = self.builder.ins().iadd_imm_u(length, 1);
        }
        self.set_field(header, LENGTH, length);
    }
}

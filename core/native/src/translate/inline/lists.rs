//! Reading, replacing and appending the items of lists.

use std::slice;

use cranelift_codegen::ir::types::{F32, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use lunatik_ir::routine::Routine;
use lunatik_ir::{Instruction, Op, Ty};
use lunatik_value::layout::{BOXED, COUNTED, FLOAT, FLOATS, INTEGER, ITEM_COST, KEY, ROTATION};

use super::{Call, PAYLOAD};
use crate::translate::Translator;
use crate::translate::handles::{CAPACITY, LENGTH, SUMMARY};

const ITEM_SHIFT: i64 = 3;
/// So many pushes share their checks. All of them are calls when the list must grow.
const LONGEST_RUN: usize = 5;

impl Translator<'_> {
    pub(super) fn list_length(&mut self, call: &Call) -> Vec<clif::Value> {
        let list = call.arguments[0];
        let boxed = |translator: &mut Self| {
            let header = translator.header(list);
            translator.field(header, LENGTH)
        };
        vec![self.either(list, boxed, |translator| translator.integer(0))]
    }

    /// The address, less `PAYLOAD`, of the item that the second argument names.
    fn place_in(&mut self, header: clif::Value, call: &Call) -> clif::Value {
        let length = self.field(header, LENGTH);
        let index = self.index(call, length);
        self.element(header, index, ITEM_SHIFT)
    }

    fn place(&mut self, call: &Call) -> clif::Value {
        self.require(call.arguments[0], call.slow);
        let header = self.header(call.arguments[0]);
        self.place_in(header, call)
    }

    pub(super) fn number_at(&mut self, call: &Call) -> Vec<clif::Value> {
        let (tag, ty) = if call.routine == Routine::IntegerAt { (INTEGER, I32) } else { (FLOAT, F32) };
        let place = self.place(call);
        let low_half = self.load(I32, place, PAYLOAD);
        self.require_equal(low_half, tag, call.slow);
        vec![self.load(ty, place, PAYLOAD + 4)]
    }

    pub(super) fn text_at(&mut self, call: &Call) -> Vec<clif::Value> {
        let place = self.place(call);
        let item = self.load(I64, place, PAYLOAD);
        let is_boxed = self.masked(item, BOXED);
        let [if_boxed, if_not] =
            [FLOATS, INTEGER | FLOAT].map(|mask| self.builder.ins().iconst(I64, mask as i64));
        let not_text = self.builder.ins().select(is_boxed, if_boxed, if_not);
        let is_other = self.builder.ins().band(item, not_text);
        self.require_equal(is_other, 0, call.slow);
        self.retain(item);
        vec![self.with_key_mark(item, call.routine == Routine::KeyAt)]
    }

    fn with_key_mark(&mut self, text: clif::Value, is_key: bool) -> clif::Value {
        if is_key { self.builder.ins().bor_imm_u(text, KEY as i64) } else { self.masked(text, !KEY) }
    }

    pub(super) fn members_at(&mut self, call: &Call) -> Vec<clif::Value> {
        let (count, kind) = if call.routine == Routine::VectorAt { (3, 0) } else { (4, ROTATION) };
        let place = self.place(call);
        let item = self.load(I64, place, PAYLOAD);
        let tag = self.masked(item, BOXED | FLOATS | ROTATION);
        self.require_equal(tag, BOXED | FLOATS | kind, call.slow);
        let header = self.header(item);
        (0..count).map(|member| self.load(F32, header, PAYLOAD + 4 * member)).collect()
    }

    fn store_number(&mut self, number: clif::Value, place: clif::Value) {
        let is_float = self.builder.func.dfg.value_type(number) == F32;
        let (bits, tag) = if is_float { (self.reinterpret(number, I32), FLOAT) } else { (number, INTEGER) };
        let bits = self.builder.ins().uextend(I64, bits);
        let high_half = self.builder.ins().ishl_imm_u(bits, 32);
        let item = self.builder.ins().bor_imm_u(high_half, tag as i64);
        self.store(item, place, PAYLOAD);
    }

    pub(super) fn set_number(&mut self, call: &Call) -> Vec<clif::Value> {
        let header = self.unique_header(call.arguments[0], call.slow);
        let place = self.place_in(header, call);
        let old = self.load(I32, place, PAYLOAD);
        let is_counted = self.masked(old, COUNTED);
        self.require_equal(is_counted, 0, call.slow);
        self.store_number(call.arguments[2], place);
        vec![call.arguments[0]]
    }

    pub(super) fn push(&mut self, call: &Call) -> Vec<clif::Value> {
        self.push_all(slice::from_ref(call.instruction), call.slow);
        vec![call.arguments[0]]
    }

    /// How many of the first instructions push several items onto one list, or retain those items.
    pub fn run_of_pushes(&self, instructions: &[Instruction]) -> Option<usize> {
        let (mut list, mut pushes, mut length) = (*instructions[0].arguments.first()?, 0, 0);
        for (index, next) in instructions.iter().enumerate() {
            match next.op {
                Op::Retain(Ty::Text) if pushes > 0 => {}
                Op::Routine(routine)
                    if routine.pushes()
                        && pushes < LONGEST_RUN
                        && next.arguments[0] == list
                        && next.origin.scope == instructions[0].origin.scope
                        && self.inline_case(routine, next).is_some() =>
                {
                    (list, pushes, length) = (next.results[0], pushes + 1, index + 1);
                }
                _ => break,
            }
        }
        (pushes > 1).then_some(length)
    }

    /// Does the work of such a run, and checks only once that the list is unique and that all fits.
    pub fn push_all(&mut self, run: &[Instruction], slow: clif::Block) {
        let count = run.iter().filter_map(|it| it.op.routine()).count() as i64;
        let list = self.get_as_is(run[0].arguments[0]);
        let header = self.unique_header(list, slow);
        let (length, capacity) = (self.field(header, LENGTH), self.field(header, CAPACITY));
        let last = self.builder.ins().iadd_imm_u(length, count - 1);
        self.require_below(last, capacity, slow);
        let cost = self.builder.ins().iconst(I64, count * ITEM_COST as i64);
        self.charge(cost, &run[0], slow);
        let new_length = self.builder.ins().iadd_imm_u(length, count);
        self.set_field(header, LENGTH, new_length);

        let mut place = self.element(header, length, ITEM_SHIFT);
        for instruction in run {
            let Some(routine) = instruction.op.routine() else {
                let text = self.get_as_is(instruction.arguments[0]);
                self.retain(text);
                continue;
            };
            let value = self.get(instruction.arguments[1], routine.parameter(1).ty);
            if matches!(routine, Routine::PushInteger | Routine::PushFloat) {
                self.store_number(value, place);
            } else {
                let (summary, low_half) =
                    (self.field(header, SUMMARY), self.builder.ins().ireduce(I32, value));
                let summary = self.builder.ins().bor(summary, low_half);
                self.set_field(header, SUMMARY, summary);
                let item = match routine {
                    Routine::PushAsMade => value,
                    _ => self.with_key_mark(value, routine == Routine::PushKey),
                };
                self.store(item, place, PAYLOAD);
            }
            place = self.builder.ins().iadd_imm_u(place, 1 << ITEM_SHIFT);
            self.define(instruction.results[0], list);
        }
    }
}

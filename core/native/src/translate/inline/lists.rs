//! Reading and replacing the items of lists.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use lunatik_ir::Ty;
use lunatik_ir::routine::Routine;
use lunatik_value::layout::{ADDRESS, BOXED, COUNTED, FLOAT, FLOATS, INTEGER, KEY, ROTATION};

use super::{Call, PAYLOAD};
use crate::translate::Translator;
use crate::translate::handles::{LENGTH, SUMMARY};

pub(super) const ITEM_SHIFT: i64 = 3;

impl Translator<'_> {
    pub(super) fn list_length(&mut self, call: &Call) -> Vec<clif::Value> {
        let list = call.arguments[0];
        let is_boxed = self.masked(list, BOXED);
        let boxed = |translator: &mut Self| {
            let header = translator.header(list);
            translator.field(header, LENGTH)
        };
        vec![self.either(is_boxed, boxed, |translator| translator.integer(0))]
    }

    /// The address, less `PAYLOAD`, of the item that the second argument names.
    fn place_in(&mut self, header: clif::Value, call: &Call) -> clif::Value {
        let length = self.field(header, LENGTH);
        let index = self.index(call, length);
        self.element(header, index, ITEM_SHIFT)
    }

    fn place(&mut self, call: &Call) -> clif::Value {
        let header = self.header_of_list(call);
        self.place_in(header, call)
    }

    /// Goes on only if the first argument is not empty.
    fn header_of_list(&mut self, call: &Call) -> clif::Value {
        if self.constant_argument(call, 0).is_none_or(|bits| bits == 0) {
            let is_boxed = self.masked(call.arguments[0], BOXED);
            self.require(is_boxed, call.slow);
        }
        self.header(call.arguments[0])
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

    pub(super) fn with_key_mark(&mut self, text: clif::Value, is_key: bool) -> clif::Value {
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

    pub(super) fn store_number(&mut self, number: clif::Value, place: clif::Value) {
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

    pub(super) fn set_text(&mut self, call: &Call) -> Vec<clif::Value> {
        let header = self.unique_header(call.arguments[0], call.slow);
        let place = self.place_in(header, call);
        let old = self.load(I64, place, PAYLOAD);
        let tag = self.masked(old, COUNTED | FLOATS);
        let is_no_floats = self.builder.ins().icmp_imm_u(IntCC::NotEqual, tag, (COUNTED | FLOATS) as i64);
        self.require(is_no_floats, call.slow);
        let item = self.with_key_mark(call.arguments[2], call.routine == Routine::SetKey);
        self.store_text(item, header, place);
        self.release(old, Ty::Text);
        vec![call.arguments[0]]
    }

    pub(super) fn store_text(&mut self, item: clif::Value, header: clif::Value, place: clif::Value) {
        let (summary, low_half) = (self.field(header, SUMMARY), self.builder.ins().ireduce(I32, item));
        let summary = self.builder.ins().bor(summary, low_half);
        self.set_field(header, SUMMARY, summary);
        self.store(item, place, PAYLOAD);
    }

    pub(super) fn set_members(&mut self, call: &Call) -> Vec<clif::Value> {
        let header = self.unique_header(call.arguments[0], call.slow);
        let place = self.place_in(header, call);
        let item = self.load(I64, place, PAYLOAD);
        let (tag, kind) =
            (self.masked(item, !ADDRESS), if call.routine == Routine::SetVector { 0 } else { ROTATION });
        self.require_equal(tag, COUNTED | BOXED | FLOATS | kind, call.slow);
        let header = self.header_if_alone(item, call.slow);
        for (&member, offset) in call.arguments[2..].iter().zip((PAYLOAD..).step_by(4)) {
            self.store(member, header, offset);
        }
        vec![call.arguments[0]]
    }

    /// Where as many items go as come, the list stays as it is.
    pub(super) fn make_gap(&mut self, call: &Call) -> Vec<clif::Value> {
        let (list, start, end) = (call.arguments[0], call.arguments[2], call.arguments[3]);
        let count = self.constant_list(call.instruction, 1).expect("the blanks are a constant").len();
        let span = self.builder.ins().isub(end, start);
        self.require_equal(span, count as u64 - 1, call.slow);
        let header = self.header_of_list(call);
        let length = self.field(header, LENGTH);
        [start, end].into_iter().for_each(|index| self.require_below(index, length, call.slow));
        vec![list, start]
    }
}

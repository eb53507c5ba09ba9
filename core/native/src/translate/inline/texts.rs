//! Measuring, indexing and comparing texts, and changing their case.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use lunatik_ir::routine::Routine;
use lunatik_value::layout::{BOXED, KEY, LENGTH_SHIFT, SHORT_TEXT};

use super::{Call, PAYLOAD};
use crate::translate::handles::{LENGTH, SUMMARY, UNALIGNED};
use crate::translate::{TRUSTED, Translator};

impl Translator<'_> {
    pub(super) fn short_length(&mut self, text: clif::Value) -> clif::Value {
        let low_half = self.builder.ins().ireduce(I32, text);
        let shifted = self.builder.ins().ushr_imm_u(low_half, i64::from(LENGTH_SHIFT));
        self.masked(shifted, SHORT_TEXT as u64)
    }

    /// The handle of `length` ASCII bytes, which `bytes` holds first lowest.
    pub(super) fn short_text(&mut self, bytes: clif::Value, length: clif::Value) -> clif::Value {
        let length = self.builder.ins().uextend(I64, length);
        let tag = self.builder.ins().ishl_imm_u(length, i64::from(LENGTH_SHIFT));
        let content = self.builder.ins().ishl_imm_u(bytes, 8);
        self.builder.ins().bor(content, tag)
    }

    pub(super) fn text_length(&mut self, call: &Call) -> Vec<clif::Value> {
        let text = call.arguments[0];
        let is_boxed = self.masked(text, BOXED);
        let boxed = |translator: &mut Self| {
            let header = translator.header(text);
            let (length, excess) = (translator.field(header, LENGTH), translator.field(header, SUMMARY));
            translator.builder.ins().isub(length, excess)
        };
        vec![self.either(is_boxed, boxed, |translator| translator.short_length(text))]
    }

    pub(super) fn character(&mut self, call: &Call) -> Vec<clif::Value> {
        let text = call.arguments[0];
        let is_boxed = self.masked(text, BOXED);
        let boxed = |translator: &mut Self| {
            let header = translator.header(text);
            let (length, excess) = (translator.field(header, LENGTH), translator.field(header, SUMMARY));
            translator.require_equal(excess, 0, call.slow);
            let index = translator.index(call, length);
            let place = translator.element(header, index, 0);
            translator.builder.ins().uload8(I64, TRUSTED, place, PAYLOAD)
        };
        let byte = self.either(is_boxed, boxed, |translator| {
            let length = translator.short_length(text);
            let index = translator.index(call, length);
            let (bytes, shift) =
                (translator.builder.ins().ushr_imm_u(text, 8), translator.builder.ins().ishl_imm_u(index, 3));
            let from_there = translator.builder.ins().ushr(bytes, shift);
            translator.masked(from_there, 0xff)
        });
        let one = self.integer(1);
        vec![match call.routine {
            Routine::CodeAt => self.builder.ins().ireduce(I32, byte),
            Routine::Character => self.short_text(byte, one),
            _ => {
                let (found, wanted) = (self.short_text(byte, one), self.masked(call.arguments[2], !KEY));
                let is_same = self.builder.ins().icmp(IntCC::Equal, found, wanted);
                self.builder.ins().uextend(I32, is_same)
            }
        }]
    }

    /// For a part of an ASCII text that lies inside it, and fits in a handle.
    pub(super) fn excerpt(&mut self, call: &Call) -> Vec<clif::Value> {
        let (text, span) = (call.arguments[0], self.builder.ins().isub(call.arguments[2], call.arguments[1]));
        let (is_boxed, limit) = (self.masked(text, BOXED), self.integer(SHORT_TEXT as i32));
        self.require_below(span, limit, call.slow);
        let last_of = |translator: &mut Self, length| {
            [1, 2].map(|argument| translator.index_at(call, argument, length))[1]
        };
        let boxed = |translator: &mut Self| {
            let header = translator.header(text);
            let (length, excess) = (translator.field(header, LENGTH), translator.field(header, SUMMARY));
            translator.require_equal(excess, 0, call.slow);
            let last = last_of(translator, length);
            let place = translator.element(header, last, 0);
            translator.builder.ins().load(I64, UNALIGNED, place, PAYLOAD - 7)
        };
        let last_eight = self.either(is_boxed, boxed, |translator| {
            let length = translator.short_length(text);
            let last = last_of(translator, length);
            let after = translator.bits_short_of(6, last);
            translator.builder.ins().ishl(text, after)
        });
        let before = self.bits_short_of(7, span);
        let (bytes, length) =
            (self.builder.ins().ushr(last_eight, before), self.builder.ins().iadd_imm_u(span, 1));
        vec![self.short_text(bytes, length)]
    }

    /// For a text that is in its handle.
    pub(super) fn change_case(&mut self, call: &Call) -> Vec<clif::Value> {
        let (text, first) = (call.arguments[0], if call.routine == Routine::ToUpper { b'a' } else { b'A' });
        let is_boxed = self.masked(text, BOXED);
        self.require_equal(is_boxed, 0, call.slow);
        let each_character = |byte: u8| u64::from_ne_bytes([byte; 8]) << 8;
        let [from_first, past_last] = [first, first + 26]
            .map(|byte| self.builder.ins().iadd_imm_s(text, each_character(0x80 - byte) as i64));
        let between = self.builder.ins().bxor(from_first, past_last);
        let letters = self.masked(between, each_character(0x80));
        let (flips, string) = (self.builder.ins().ushr_imm_u(letters, 2), self.masked(text, !KEY));
        vec![self.builder.ins().bxor(string, flips)]
    }

    /// The bits in `whole` bytes less so many.
    fn bits_short_of(&mut self, whole: i32, bytes: clif::Value) -> clif::Value {
        let whole = self.integer(whole);
        let rest = self.builder.ins().isub(whole, bytes);
        self.builder.ins().ishl_imm_u(rest, 3)
    }

    pub(super) fn ascii_character(&mut self, call: &Call) -> Vec<clif::Value> {
        let (from_zero, count) = (self.builder.ins().iadd_imm_s(call.arguments[0], -1), self.integer(0x7f));
        self.require_below(from_zero, count, call.slow);
        let (byte, one) = (self.builder.ins().uextend(I64, call.arguments[0]), self.integer(1));
        vec![self.short_text(byte, one)]
    }

    /// The handles decide, unless they are of two boxed texts of one length.
    pub(super) fn text_equal(&mut self, call: &Call) -> Vec<clif::Value> {
        let (a, b) = (call.arguments[0], call.arguments[1]);
        let difference = self.builder.ins().bxor(a, b);
        let difference = self.masked(difference, !KEY);
        let is_same = self.builder.ins().icmp_imm_u(IntCC::Equal, difference, 0);
        if !(0..2).any(|side| self.constant_argument(call, side).is_some_and(|bits| bits & BOXED == 0)) {
            let both = self.builder.ins().band(a, b);
            let are_boxed = self.masked(both, BOXED);
            let by_length = |translator: &mut Self| {
                let [first, second] = [a, b].map(|text| {
                    let header = translator.header(text);
                    translator.field(header, LENGTH)
                });
                let differ = translator.builder.ins().icmp(IntCC::NotEqual, first, second);
                let is_decided = translator.builder.ins().bor(differ, is_same);
                translator.require(is_decided, call.slow);
                is_same
            };
            self.either(are_boxed, by_length, |_| is_same);
        }
        vec![self.builder.ins().uextend(I32, is_same)]
    }
}

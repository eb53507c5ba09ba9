//! Appending to texts.

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use lunatik_value::layout::{BOXED, COUNTED, KEY, SHORT_TEXT};

use super::{Call, PAYLOAD};
use crate::translate::Translator;
use crate::translate::handles::{CAPACITY, LENGTH, SUMMARY, UNALIGNED};

impl Translator<'_> {
    /// Appends the first `more` bytes of some words to the first argument, which is counted. Also gives its header.
    fn append_words(
        &mut self,
        call: &Call,
        words: &[clif::Value],
        more: clif::Value,
    ) -> (clif::Value, clif::Value) {
        let header = self.header_if_alone(call.arguments[0], call.slow);
        let (length, capacity) = (self.field(header, LENGTH), self.field(header, CAPACITY));
        let last_written = self.builder.ins().iadd_imm_u(length, 8 * words.len() as i64 - 1);
        self.require_below(last_written, capacity, call.slow);
        let cost = self.builder.ins().uextend(I64, more);
        self.charge(cost, call.instruction, call.slow);
        let end = self.element(header, length, 0);
        for (&word, offset) in words.iter().zip((PAYLOAD..).step_by(8)) {
            self.builder.ins().store(UNALIGNED, word, end, offset);
        }
        let length = self.builder.ins().iadd(length, more);
        self.set_field(header, LENGTH, length);
        (self.masked(call.arguments[0], !KEY), header)
    }

    /// For a boxed constant, whose bytes go into the code.
    pub(super) fn append_constant(&mut self, call: &Call) -> Vec<clif::Value> {
        let tail = self.constant_text(call.instruction, 1).expect("the tail is a constant");
        let mut bytes = tail.as_bytes().to_vec();
        bytes.resize(tail.len().next_multiple_of(8), 0);
        let words =
            bytes.as_chunks().0.iter().map(|&word| self.builder.ins().iconst(I64, i64::from_le_bytes(word)));
        let (words, more) = (Vec::from_iter(words), self.integer(tail.len() as i32));
        let is_counted = self.masked(call.arguments[0], COUNTED);
        self.require(is_counted, call.slow);
        let (text, header) = self.append_words(call, &words, more);
        if !tail.is_ascii() {
            let excess = self.field(header, SUMMARY);
            let excess = self.builder.ins().iadd_imm_u(excess, (tail.len() - tail.char_count()) as i64);
            self.set_field(header, SUMMARY, excess);
        }
        vec![text]
    }

    /// Appends at most seven bytes to the first argument.
    fn append_bytes(&mut self, call: &Call, bytes: clif::Value, more: clif::Value) -> clif::Value {
        let text = call.arguments[0];
        let is_counted = self.masked(text, COUNTED);
        let counted = |translator: &mut Self| translator.append_words(call, &[bytes], more).0;
        self.either(is_counted, counted, |translator| {
            let is_constant = translator.masked(text, BOXED);
            translator.require_equal(is_constant, 0, call.slow);
            let length = translator.short_length(text);
            let (total, limit) =
                (translator.builder.ins().iadd(length, more), translator.integer(SHORT_TEXT as i32 + 1));
            translator.require_below(total, limit, call.slow);
            let head = translator.builder.ins().ushr_imm_u(text, 8);
            let shift = translator.builder.ins().ishl_imm_u(length, 3);
            let tail = translator.builder.ins().ishl(bytes, shift);
            let all = translator.builder.ins().bor(head, tail);
            translator.short_text(all, total)
        })
    }

    pub(super) fn append_text(&mut self, call: &Call) -> Vec<clif::Value> {
        let tail = call.arguments[1];
        if self.constant_argument(call, 1).is_none() {
            let is_long = self.masked(tail, BOXED);
            self.require_equal(is_long, 0, call.slow);
        }
        let (bytes, more) = (self.builder.ins().ushr_imm_u(tail, 8), self.short_length(tail));
        vec![self.append_bytes(call, bytes, more)]
    }

    /// Splits each lane of `lanes` into its quotient and remainder by `divisor`, in lanes half as wide.
    fn split_lanes(
        &mut self,
        lanes: clif::Value,
        divisor: i64,
        reciprocal: (i64, i64),
        mask: u64,
        half: i64,
    ) -> clif::Value {
        let scaled = self.builder.ins().imul_imm_u(lanes, reciprocal.0);
        let shifted = self.builder.ins().ushr_imm_u(scaled, reciprocal.1);
        let quotients = self.masked(shifted, mask);
        // (lanes - quotients * divisor) << half | quotients, with one multiplication.
        let raised = self.builder.ins().ishl_imm_u(lanes, half);
        let correction = self.builder.ins().imul_imm_s(quotients, 1 - (divisor << half));
        self.builder.ins().iadd(raised, correction)
    }

    /// For numbers of up to four digits, which most are.
    pub(super) fn append_integer(&mut self, call: &Call) -> Vec<clif::Value> {
        let limit = self.integer(10_000);
        self.require_below(call.arguments[1], limit, call.slow);
        let number = self.builder.ins().uextend(I64, call.arguments[1]);
        let pairs = self.split_lanes(number, 100, (10_486, 20), 0x7f, 16);
        let digits = self.split_lanes(pairs, 10, (103, 10), 0x000f_000f, 8);
        let with_last = self.builder.ins().bor_imm_u(digits, 1 << 24);
        let zero_bits = self.builder.ins().ctz(with_last);
        let zero_bits = self.masked(zero_bits, !7);
        let characters = self.builder.ins().bor_imm_u(digits, 0x3030_3030);
        let bytes = self.builder.ins().ushr(characters, zero_bits);
        let (four, zero_bits) = (self.integer(4), self.builder.ins().ireduce(I32, zero_bits));
        let zeros = self.builder.ins().ushr_imm_u(zero_bits, 3);
        let length = self.builder.ins().isub(four, zeros);
        vec![match self.constant_argument(call, 0) {
            Some(_) => self.short_text(bytes, length),
            None => self.append_bytes(call, bytes, length),
        }]
    }
}

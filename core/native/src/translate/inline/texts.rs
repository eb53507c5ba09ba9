//! Measuring, indexing, searching, comparing and appending to texts.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I8X16, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use lunatik_ir::routine::Routine;
use lunatik_value::layout::{BOXED, COUNTED, FREE_BYTES, KEY, LENGTH_SHIFT, SHORT_TEXT};

use super::{Call, PAYLOAD};
use crate::translate::handles::{CAPACITY, LENGTH, SUMMARY, UNALIGNED};
use crate::translate::{TRUSTED, Translator};

/// So many bytes are searched at a time.
const WINDOW: i32 = 48;

impl Translator<'_> {
    fn short_length(&mut self, text: clif::Value) -> clif::Value {
        let low_half = self.builder.ins().ireduce(I32, text);
        let shifted = self.builder.ins().ushr_imm_u(low_half, i64::from(LENGTH_SHIFT));
        self.masked(shifted, SHORT_TEXT as u64)
    }

    /// The handle of `length` ASCII bytes, which `bytes` holds first lowest.
    fn short_text(&mut self, bytes: clif::Value, length: clif::Value) -> clif::Value {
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

    /// For a constant that fits in a handle.
    pub(super) fn starts_with(&mut self, call: &Call) -> Vec<clif::Value> {
        let (text, pattern) =
            (call.arguments[0], self.constant_text(call.instruction, 1).expect("it is a constant"));
        let (is_boxed, count) = (self.masked(text, BOXED), pattern.len() as i32);
        let boxed = |translator: &mut Self| {
            let header = translator.header(text);
            let (length, last) = (translator.field(header, LENGTH), translator.integer(count - 1));
            translator.require_below(last, length, call.slow);
            translator.builder.ins().load(I64, UNALIGNED, header, PAYLOAD + count - 8)
        };
        let last_eight = self.either(is_boxed, boxed, |translator| {
            let (length, last) = (translator.short_length(text), translator.integer(count - 1));
            let is_inside = translator.builder.ins().icmp(IntCC::UnsignedLessThan, last, length);
            let (bytes, none) = (
                translator.builder.ins().ishl_imm_u(text, 56 - 8 * i64::from(count)),
                translator.builder.ins().iconst(I64, -1),
            );
            translator.builder.ins().select(is_inside, bytes, none)
        });
        let start = self.builder.ins().ushr_imm_u(last_eight, 64 - 8 * i64::from(count));
        let is_same =
            self.builder.ins().icmp_imm_u(IntCC::Equal, start, pattern.as_packed().unwrap_or(0) as i64);
        vec![self.builder.ins().uextend(I32, is_same)]
    }

    /// The bits of `byte`'s places among the first 48 of the `rest` bytes that start a header's size past `base`.
    /// Each load ends inside the text, and may start in the header.
    fn places_in_window(&mut self, base: clif::Value, rest: clif::Value, bytes: clif::Value) -> clif::Value {
        let [first, second, third] = [16, 32, WINDOW].map(|reach| {
            let reach = self.integer(reach);
            let end = self.builder.ins().umin(rest, reach);
            let place = self.element(base, end, 0);
            let chunk = self.builder.ins().load(I8X16, UNALIGNED, place, PAYLOAD - 16);
            let equal = self.builder.ins().icmp(IntCC::Equal, chunk, bytes);
            let bits = self.builder.ins().vhigh_bits(I32, equal);
            let bits = self.builder.ins().uextend(I64, bits);
            self.builder.ins().ishl(bits, end)
        });
        let two = self.builder.ins().bor(first, second);
        let all = self.builder.ins().bor(two, third);
        self.builder.ins().ushr_imm_u(all, 16)
    }

    /// Looks for one ASCII character in an ASCII text.
    pub(super) fn index_of_character(&mut self, call: &Call) -> Vec<clif::Value> {
        let (text, pattern) = (call.arguments[0], call.arguments[1]);
        let tag = self.masked(pattern, 0xff & !KEY);
        self.require_equal(tag, 1 << LENGTH_SHIFT, call.slow);
        let (byte, is_boxed) = (self.builder.ins().ushr_imm_u(pattern, 8), self.masked(text, BOXED));
        let in_boxed = |translator: &mut Self| translator.index_in_boxed(call, byte);
        vec![self.either(is_boxed, in_boxed, |translator| translator.index_in_handle(text, byte))]
    }

    fn index_in_handle(&mut self, text: clif::Value, byte: clif::Value) -> clif::Value {
        const LOW_BITS: i64 = 0x0101_0101_0101_0101;
        let (bytes, wanted) =
            (self.builder.ins().ushr_imm_u(text, 8), self.builder.ins().imul_imm_u(byte, LOW_BITS));
        // Of ASCII bytes, the first to borrow is the first that is zero.
        let differences = self.builder.ins().bxor(bytes, wanted);
        let borrowed = self.builder.ins().iadd_imm_s(differences, -LOW_BITS);
        let places = self.masked(borrowed, (LOW_BITS as u64) << 7);
        let bit = self.builder.ins().ctz(places);
        let bit = self.builder.ins().ireduce(I32, bit);
        let (found, length) = (self.builder.ins().ushr_imm_u(bit, 3), self.short_length(text));
        let (is_inside, absent) =
            (self.builder.ins().icmp(IntCC::UnsignedLessThan, found, length), self.integer(-1));
        self.builder.ins().select(is_inside, found, absent)
    }

    /// Searches the bytes that cost no fuel, with no branch on where in a window the byte is.
    fn index_in_boxed(&mut self, call: &Call, byte: clif::Value) -> clif::Value {
        let header = self.header(call.arguments[0]);
        let (length, excess) = (self.field(header, LENGTH), self.field(header, SUMMARY));
        self.require_equal(excess, 0, call.slow);
        let byte = self.builder.ins().ireduce(I8, byte);
        let bytes = self.builder.ins().splat(I8X16, byte);

        let [window, long, missed, done] = [(); 4].map(|()| self.builder.create_block());
        let (start, zero) = (self.builder.append_block_param(window, I32), self.integer(0));
        self.jump(window, &[zero]);
        self.builder.switch_to_block(window);
        let (base, rest) = (self.element(header, start, 0), self.builder.ins().isub(length, start));
        let places = self.places_in_window(base, rest, bytes);
        let goes_on = self.builder.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, rest, i64::from(WINDOW));
        self.builder.ins().brif(goes_on, long, &[], done, &[]);
        self.continue_in(long);
        self.builder.ins().brif(places, done, &[], missed, &[]);
        self.continue_in(missed);
        let next = self.builder.ins().iadd_imm_u(start, i64::from(WINDOW));
        let last_free = FREE_BYTES as i64 - i64::from(WINDOW);
        let is_free = self.builder.ins().icmp_imm_u(IntCC::UnsignedLessThan, next, last_free);
        self.builder.ins().brif(is_free, window, &[next.into()], call.slow, &[]);
        self.builder.seal_block(window);
        self.continue_in(done);
        let offset = self.builder.ins().ctz(places);
        let offset = self.builder.ins().ireduce(I32, offset);
        let (found, absent) = (self.builder.ins().iadd(start, offset), self.integer(-1));
        self.builder.ins().select(places, found, absent)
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

//! Searching texts.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I8X16, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use lunatik_value::layout::{BOXED, FREE_BYTES, KEY, LENGTH_SHIFT};

use super::{Call, PAYLOAD};
use crate::translate::Translator;
use crate::translate::handles::{LENGTH, SUMMARY, UNALIGNED};

/// So many bytes are searched at a time.
const WINDOW: i32 = 48;

impl Translator<'_> {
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
}

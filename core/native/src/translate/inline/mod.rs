//! The usual cases of the commonest routines, in line.
//!
//! Such a case is taken only where the routine would succeed and spend no fuel, so the tiers still fault
//! and preempt alike. Any other leaves for the block `slow`, having changed nothing.

mod appends;
mod lists;
mod numbers;
mod pushes;
mod searches;
mod texts;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, InstBuilder};
use lunatik_ir::Instruction;
use lunatik_ir::routine::Routine;
use lunatik_value::layout::{BOXED, HEADER_BYTES, LENGTH_SHIFT};
use lunatik_value::{List, Text};

use crate::translate::Translator;
use crate::translate::sites::AVAILABLE;

const PAYLOAD: i32 = HEADER_BYTES as i32;
/// A constant of so many bytes is appended from the code itself.
const LONGEST_INLINE_TEXT: usize = 24;

/// A call of a routine.
pub(crate) struct Call<'a> {
    pub routine: Routine,
    pub instruction: &'a Instruction,
    pub arguments: &'a [clif::Value],
    pub slow: clif::Block,
}

/// Emits the usual case, and gives the members of its result.
type Inline<'a> = fn(&mut Translator<'a>, &Call) -> Vec<clif::Value>;

impl<'a> Translator<'a> {
    pub fn inline_case(&self, routine: Routine, instruction: &Instruction) -> Option<Inline<'a>> {
        use Routine::*;
        let constant = |index: usize| self.function.ir.values.constant(instruction.arguments[index]);
        let may_be_unique = constant(0).is_none();
        Some(match routine {
            Abs => |translator, call| vec![translator.builder.ins().iabs(call.arguments[0])],
            Floor | Ceil | Round if self.isa().has_round() => Self::whole_number,
            Sin | Cos => Self::sine,
            Acos => Self::arc_cosine,
            FromAxisAngle if self.plain_axis(instruction).is_some() => Self::turn_about_axis,
            Forward | Left | Up => Self::turned_axis,
            Magnitude | Distance | Normalised => Self::by_length,
            ListLength => Self::list_length,
            IntegerAt | FloatAt => Self::number_at,
            StringAt | KeyAt => Self::text_at,
            VectorAt | RotationAt => Self::members_at,
            PushInteger | PushFloat | PushString | PushKey | PushAsMade if may_be_unique => Self::push,
            SetInteger | SetFloat if may_be_unique => Self::set_number,
            SetString | SetKey if may_be_unique => Self::set_text,
            SetVector | SetRotation if may_be_unique => Self::set_members,
            Reserve if may_be_unique => Self::reserve,
            MakeGap => Self::make_gap,
            ToUpper | ToLower => Self::change_case,
            Excerpt => Self::excerpt,
            StartsWith if constant(1).is_some_and(|bits| bits & BOXED == 0 && bits >> 8 != 0) => {
                Self::starts_with
            }
            TextLength => Self::text_length,
            AppendText | Concatenate if may_be_unique && constant(1).is_none_or(|bits| bits & BOXED == 0) => {
                Self::append_text
            }
            AppendText
                if may_be_unique && self.constant_text(instruction, 1)?.len() <= LONGEST_INLINE_TEXT =>
            {
                Self::append_constant
            }
            AppendInteger if may_be_unique || constant(0) == Some(0) => Self::append_integer,
            Character | CodeAt | HasCharacter => Self::character,
            SubStringIndex if constant(1).is_none_or(|bits| bits & 0xff == 1 << LENGTH_SHIFT) => {
                Self::index_of_character
            }
            FromCode => Self::ascii_character,
            TextEqual => Self::text_equal,
            _ => return None,
        })
    }

    fn constant_argument(&self, call: &Call, index: usize) -> Option<u64> {
        self.function.ir.values.constant(call.instruction.arguments[index])
    }

    fn constant_text(&self, instruction: &Instruction, index: usize) -> Option<Text> {
        let bits = self.function.ir.values.constant(instruction.arguments[index])?;
        // SAFETY: the callers' arguments are texts, and a constant needs no owner.
        Some(unsafe { Text::from_bits(bits) })
    }

    fn constant_list(&self, instruction: &Instruction, index: usize) -> Option<List> {
        let bits = self.function.ir.values.constant(instruction.arguments[index])?;
        // SAFETY: the callers' arguments are lists, and a constant needs no owner.
        Some(unsafe { List::from_bits(bits) })
    }

    fn require_below(&mut self, index: clif::Value, bound: clif::Value, slow: clif::Block) {
        let is_below = self.builder.ins().icmp(IntCC::UnsignedLessThan, index, bound);
        self.require(is_below, slow);
    }

    fn require_equal(&mut self, value: clif::Value, constant: u64, slow: clif::Block) {
        let is_equal = self.builder.ins().icmp_imm_u(IntCC::Equal, value, constant as i64);
        self.require(is_equal, slow);
    }

    /// The second argument as an index below `length`. Only a constant may count from the end.
    fn index(&mut self, call: &Call, length: clif::Value) -> clif::Value {
        self.index_at(call, 1, length)
    }

    /// The same for any argument.
    fn index_at(&mut self, call: &Call, argument: usize, length: clif::Value) -> clif::Value {
        let mut index = call.arguments[argument];
        if self.constant_argument(call, argument).is_some_and(|bits| (bits as i32) < 0) {
            index = self.builder.ins().iadd(index, length);
        }
        self.require_below(index, length, call.slow);
        index
    }

    /// `header` plus `index` elements of `1 << shift` bytes.
    fn element(&mut self, header: clif::Value, index: clif::Value, shift: i64) -> clif::Value {
        let index = self.builder.ins().uextend(I64, index);
        let offset = self.builder.ins().ishl_imm_u(index, shift);
        self.builder.ins().iadd(header, offset)
    }

    /// Counts that many more bytes, if they fit beside the frames.
    fn charge(&mut self, bytes: clif::Value, instruction: &Instruction, slow: clif::Block) {
        let available = self.load(I64, self.context, AVAILABLE);
        let available = self.builder.ins().isub(available, bytes);
        let fits = self.compare_with_frames(IntCC::SignedGreaterThanOrEqual, available, instruction);
        self.require(fits, slow);
        self.store(available, self.context, AVAILABLE);
    }

    /// The value of one of two pieces of code.
    fn either(
        &mut self,
        condition: clif::Value,
        yes: impl FnOnce(&mut Self) -> clif::Value,
        no: impl FnOnce(&mut Self) -> clif::Value,
    ) -> clif::Value {
        let [if_yes, if_no, done] = [(); 3].map(|()| self.builder.create_block());
        self.builder.ins().brif(condition, if_yes, &[], if_no, &[]);
        self.continue_in(if_yes);
        let first = yes(self);
        let result = self.builder.append_block_param(done, self.builder.func.dfg.value_type(first));
        self.jump(done, &[first]);
        self.continue_in(if_no);
        let second = no(self);
        self.jump(done, &[second]);
        self.continue_in(done);
        result
    }
}

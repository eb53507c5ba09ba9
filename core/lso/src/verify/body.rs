//! What the verifier proves about one body, in a form that needs no further decoding or checking.

use std::sync::Arc;

use super::stack::{Arena, NodeId, Slot};
use crate::{BinaryOp, BodyId, BuiltinRef, Kind, Shape, Type};

/// The return address and the saved BP, which lie between a frame and its result.
pub const LINKAGE_BYTES: u32 = 8;

/// A verified function or handler.
#[derive(Clone, Debug)]
pub struct Body {
    /// The parameters' types. They lie in order from position 0.
    pub parameters: Vec<Type>,
    /// The result's type. It lies just below position -8.
    pub result: Option<Type>,
    /// The bytes of parameters and locals: a multiple of 4.
    pub frame_size: u32,
    /// The reachable instructions in offset order. The first is the entry, and a step that can fall
    /// through is followed by its successor.
    pub steps: Vec<Step>,
    pub(super) locals: Vec<(i32, Kind)>,
    pub(super) arena: Arena,
    pub(super) complexity: u64,
}

impl Body {
    /// The locals (and result words, at negative positions) that are parameters or that some step
    /// touches, by position from BP, ascending. A typed pop that reaches into the frame touches.
    pub fn locals(&self) -> &[(i32, Kind)] {
        &self.locals
    }

    /// The operands before a step, bottom first, with their positions from BP. Untyped zeros and
    /// addresses are left out. Positions need not be multiples of 4.
    pub fn operands(&self, step: usize) -> Vec<(i32, Operand)> {
        let operand = |(at, slot)| if let Slot::Value(it) = slot { Some((at as i32, it)) } else { None };
        let mut operands: Vec<_> = self.slots(step).filter_map(operand).collect();
        operands.reverse();
        operands
    }

    /// Whether the top value before a step is an [`Operand::Double`].
    pub fn has_double_on_top(&self, step: usize) -> bool {
        let top = self.steps[step].depth.checked_sub(4).map(|at| (at, Slot::Value(Operand::Double)));
        top.is_some() && self.slots(step).next() == top
    }

    /// The step of the instruction at this offset, if it is reachable.
    pub fn step_at(&self, offset: u32) -> Option<usize> {
        self.steps.binary_search_by_key(&offset, |step| step.offset).ok()
    }

    /// The most operands that the stack ever holds, addresses included and untyped zeros left out.
    pub fn deepest_operand_count(&self) -> u32 {
        self.arena.deepest
    }

    /// A bound on the work of a pass that handles every variable wherever paths part or join, or code can stop:
    /// (those places + steps / 16) × (touched locals + deepest operand count), and for each item of a list that
    /// is built, the locals and the operands that are left with that list.
    pub fn complexity(&self) -> u64 {
        self.complexity
    }

    /// The operands and addresses before a step, top first.
    pub(crate) fn slots(&self, step: usize) -> impl Iterator<Item = (u32, Slot)> {
        self.arena.slots(self.steps[step].top)
    }
}

/// What is known about a value on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// An integer or a float; `Some` holds the bits of a proven constant.
    Word(Option<i32>),
    /// Under Mono, a float that has been computed and not yet rounded to binary32. It takes a word's place, and is
    /// rounded where it is used as one, or joins one from another path.
    Double,
    /// One byte from PUSHARGB; `Some` if it is a proven constant.
    Byte(Option<u8>),
    /// A string or a key.
    Text,
    /// A list.
    List,
}

/// A reachable instruction.
#[derive(Clone, Debug)]
pub struct Step {
    /// From the body's first opcode.
    pub offset: u32,
    /// The bytes above BP before it: the live frame and the operands.
    pub depth: u32,
    /// The bytes of the frame that are not yet popped, before it. A multiple of 4.
    pub floor: u32,
    /// What it does.
    pub action: Action,
    pub(super) top: NodeId,
}

/// What a step does, with every operand resolved.
///
/// Where a step takes four bytes from the stack, they are one of:
/// - an operand of the kind that it wants;
/// - an untyped zero, which is 0 or the empty text or list;
/// - for a word, PUSHARGB bytes and untyped zero bytes in any mix, the last pushed most significant;
/// - the local of that kind just below `floor`, once no operand is left. It is in [`Body::locals`].
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Changes only the depth, the floor or addresses; the next step says how. It either drops values
    /// or pushes zeros and addresses, or replaces a constant and an address with their sum.
    Nothing,
    /// Copies the top value. Afterwards both have the shape's kinds; one that is a local stays a local.
    Duplicate(Shape),
    /// Pushes a variable.
    Push(Shape, Place),
    /// Copies the top value into a variable. It stays, as after `Duplicate`; but a double stays one if the variable
    /// is a local and no member of a vector or rotation.
    Store(Shape, Place),
    /// Pops the top value into a variable.
    PopInto(Shape, Place),
    /// Pushes one byte.
    PushByte(u8),
    /// Pushes a word.
    PushInteger(i32),
    /// Pushes a word.
    PushFloat(f32),
    /// Pushes a string.
    PushText(Arc<str>),
    /// Pushes x, y, z.
    PushVector([f32; 3]),
    /// Pushes x, y, z, s.
    PushRotation([f32; 4]),
    /// Pops the left operand (the first type), then the right, and pushes the result.
    Binary(BinaryOp, Type, Type),
    /// Negates a number, or every member of a vector or rotation.
    Negate(Type),
    /// `~`
    BitNot,
    /// `!`
    BoolNot,
    /// Converts the top value from the first type to the second.
    Cast(Type, Type),
    /// Goes on at this step. POPIP is one too, and drops its address.
    Jump(usize),
    /// Pops a value, and goes on at another step if its truth is `when`.
    Branch {
        /// The value's type.
        on: Type,
        /// The truth on which it jumps.
        when: bool,
        /// The step that it jumps to.
        to: usize,
    },
    /// Chooses this LSL state, and returns.
    State(u32),
    /// Returns. Operands and locals may be left.
    Return,
    /// Calls a function, whose frame is the top `frame_size` bytes. Only the result is left of the call.
    Call(BodyId),
    /// Calls a builtin, whose arguments are on top. Only the result is left of the call.
    CallBuiltin(BuiltinRef),
    /// Pops a count and this many PUSHARGB bytes, and pushes the text before their first NUL.
    /// There always is one.
    StackToText(u32),
    /// Pops values of these types, each under its type byte, and pushes the list. In pushed order.
    StackToList(Box<[Type]>),
    /// Pops a value and prints it.
    Print(Type),
    /// Pops a float and sleeps for that many seconds.
    Sleep,
}

/// A variable, by the instruction's own operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// A position from BP: a multiple of 4, below the floor or within the result.
    Local(i32),
    /// An offset from GVR. The access lies within one global, at a multiple of 4 from its start.
    Global(u32),
}

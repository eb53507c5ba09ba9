//! The bytecode's frame while it is lifted: which IR value lies at each position.

use std::collections::BTreeMap;

use lunatik_lso::{Body, BodyId, Kind, Operand, Type};

use super::calls::result_of;
use super::{Builder, Start};
use crate::function::{Value, Values};
use crate::module::{Module, unpopped_locals};
use crate::number::{Binary, Unary};
use crate::ty::Ty;

/// One value of a frame, as the verifier proved it.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Slot {
    pub position: i32,
    pub ty: Ty,
    pub is_byte: bool,
    pub constant: Option<i32>,
}

/// All that a frame may hold where a continuation starts, needed or not, by position. It rests on the
/// verifier's proof alone.
pub fn proven(module: &Module, body: BodyId, start: Start) -> Vec<Slot> {
    let body = module.body(body);
    let (step, results) = match start {
        Start::Call => (0, 0),
        Start::Before(step) => (step, 0),
        Start::Within(step) => (step + 1, Ty::flatten(result_of(module, &body.steps[step].action)).count()),
    };
    let mut slots = with_operands(body, step, unpopped_locals(body, step));
    slots.retain(|slot| slot.position < body.steps[step].depth as i32 - 4 * results as i32);
    slots
}

/// Those locals, and the operands before a step, by position.
pub(super) fn with_operands(
    body: &Body,
    step: usize,
    locals: impl Iterator<Item = (i32, Kind)>,
) -> Vec<Slot> {
    let locals =
        locals.map(|(position, kind)| Slot { position, ty: kind.into(), is_byte: false, constant: None });
    let operands = body.operands(step).into_iter().map(|(position, operand)| {
        let (ty, constant) = match operand {
            Operand::Word(constant) => (Ty::Word, constant),
            Operand::Double => (Ty::Double, None),
            Operand::Byte(constant) => (Ty::Word, constant.map(i32::from)),
            Operand::Text => (Ty::Text, None),
            Operand::List => (Ty::List, None),
        };
        Slot { position, ty, is_byte: matches!(operand, Operand::Byte(_)), constant }
    });
    locals.chain(operands).collect()
}

/// Locals and operands alike. What is absent is an untyped zero, or an address, which no code needs.
#[derive(Clone, Debug, Default)]
pub(super) struct Frame {
    /// Each value, and whether it is a single byte.
    values: BTreeMap<i32, (Value, bool)>,
    pub depth: i32,
}

impl Frame {
    /// A frame with a new variable in each slot that is not constant, and those variables.
    pub fn fresh(builder: &mut Builder, slots: &[Slot]) -> (Self, Vec<Value>) {
        let (mut frame, mut variables) = (Self::default(), Vec::new());
        for slot in slots {
            let value = slot.constant.map(|bits| builder.word(bits)).unwrap_or_else(|| {
                variables.push(builder.function.values.variable(slot.ty));
                variables[variables.len() - 1]
            });
            frame.values.insert(slot.position, (value, slot.is_byte));
        }
        (frame, variables)
    }

    pub fn set_depth(&mut self, depth: i32) {
        self.depth = depth;
        while let Some(top) = self.values.last_entry().filter(|top| *top.key() >= depth) {
            top.remove();
        }
    }

    pub fn write(&mut self, position: i32, members: &[Value]) {
        self.values.extend((position..).step_by(4).zip(members.iter().map(|&member| (member, false))));
    }

    pub fn push(&mut self, members: &[Value]) {
        self.write(self.depth, members);
        self.depth += 4 * members.len() as i32;
    }

    pub fn push_byte(&mut self, byte: Value) {
        self.values.insert(self.depth, (byte, true));
        self.depth += 1;
    }

    pub fn read_byte(&self, builder: &mut Builder, position: i32) -> Value {
        self.values.get(&position).map_or_else(|| builder.word(0), |entry| entry.0)
    }

    /// A double is rounded unless it is read as one.
    fn read_one(&self, builder: &mut Builder, position: i32, ty: Ty) -> Value {
        if let Some(&(value, false)) = self.values.get(&position) {
            return match (builder.function.values.ty(value) == Ty::Double, ty == Ty::Double) {
                (true, false) => builder.unary(Unary::Narrow, value),
                (false, true) => builder.unary(Unary::Widen, value),
                _ => value,
            };
        }
        if ty == Ty::Double {
            let float = self.read_one(builder, position, Ty::Float);
            return builder.unary(Unary::Widen, float);
        }
        // Bytes may make a word, the first pushed being the lowest.
        let mut word = builder.function.values.intern(ty, 0);
        for (&at, &(byte, _)) in self.values.range(position..position + 4) {
            let shift = builder.word(8 * (at - position));
            let shifted = builder.binary(Binary::ShiftLeft, byte, shift);
            word = builder.binary(Binary::Or, word, shifted);
        }
        word
    }

    pub fn read(&self, builder: &mut Builder, position: i32, types: &[Ty]) -> Values {
        (position..).step_by(4).zip(types).map(|(at, &ty)| self.read_one(builder, at, ty)).collect()
    }

    pub fn read_slot(&self, builder: &mut Builder, slot: &Slot) -> Value {
        if slot.is_byte {
            self.read_byte(builder, slot.position)
        } else {
            self.read_one(builder, slot.position, slot.ty)
        }
    }

    pub fn peek(&self, builder: &mut Builder, types: &[Ty]) -> Values {
        self.read(builder, self.depth - 4 * types.len() as i32, types)
    }

    /// As [`peek`](Self::peek), but a double stays rounded.
    pub fn round_top(&mut self, builder: &mut Builder, types: &[Ty]) -> Values {
        let members = self.pop(builder, types);
        self.push(&members);
        members
    }

    /// Pops an integer or a float, exactly.
    pub fn pop_double(&mut self, builder: &mut Builder, ty: Type) -> Value {
        if ty == Type::Float {
            return self.pop(builder, &[Ty::Double])[0];
        }
        let integer = self.pop(builder, &[Ty::Int])[0];
        builder.unary(Unary::IntToDouble, integer)
    }

    pub fn pop(&mut self, builder: &mut Builder, types: &[Ty]) -> Values {
        let members = self.peek(builder, types);
        self.set_depth(self.depth - 4 * types.len() as i32);
        members
    }
}

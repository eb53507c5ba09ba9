//! What one instruction is equal to, given its arguments and how they were computed.
//!
//! Float arithmetic is never rearranged, as every step rounds.

use lunatik_value::{Meter, Text};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::function::{Instruction, Value, ValueTable, Values};
use crate::module::Module;
use crate::number::{Binary, is_nan};
use crate::op::Op;
use crate::pool::LARGEST_FOLDED_BYTES;
use crate::routine::Routine;
use crate::slots;
use crate::ty::Ty;

/// A routine is run on constants only if none has more bytes and items.
const LARGEST_FOLDED_ARGUMENT: usize = 128;

/// An operation with its two operands.
type Computation = (Binary, Value, Value);

pub(super) struct Folder<'a> {
    pub values: &'a mut ValueTable,
    module: &'a Module,
    definitions: FxHashMap<Value, Computation>,
    booleans: FxHashSet<Value>,
}

/// A value that exists, or an operation that is cheaper or more regular.
enum Simpler {
    Value(Value),
    Binary(Binary, Value, Value),
}

impl<'a> Folder<'a> {
    pub fn new(values: &'a mut ValueTable, module: &'a Module) -> Self {
        Self { values, module, definitions: FxHashMap::default(), booleans: FxHashSet::default() }
    }

    /// Forgets how values were computed, as nothing may rest on that across a safepoint.
    pub fn forget(&mut self) {
        (self.definitions, self.booleans) = Default::default();
    }

    /// The values that an instruction's results equal, if it is not needed. Otherwise it may be rewritten in place.
    pub fn fold(&mut self, instruction: &mut Instruction) -> Option<Values> {
        let same = if let Op::Unary(op) = instruction.op {
            let bits = self.values.constant(instruction.arguments[0]).and_then(|a| op.fold(a));
            bits.map(|bits| self.values.intern(op.result_ty(), bits))
        } else if let (Op::Binary(op), &[a, b]) = (instruction.op, &instruction.arguments[..]) {
            self.binary(instruction, (op, a, b))
        } else if let (Op::Select, [condition, yes, no]) = (instruction.op, &mut instruction.arguments[..]) {
            let is_negated;
            (*condition, is_negated) = self.condition(*condition);
            if is_negated {
                std::mem::swap(yes, no);
            }
            self.select(*condition, *yes, *no)
        } else {
            return self.routine(instruction, instruction.op.routine()?);
        };
        Some(Values::from_slice(&[same?]))
    }

    /// A simpler word to test, and whether it is zero when `condition` is not.
    pub fn condition(&self, mut condition: Value) -> (Value, bool) {
        let mut is_negated = false;
        while let Some((op @ (Binary::IntEq | Binary::IntNe), tested, 0)) = self.with_constant(condition) {
            (condition, is_negated) = (tested, is_negated ^ (op == Binary::IntEq));
        }
        (condition, is_negated)
    }

    fn with_constant(&self, value: Value) -> Option<(Binary, Value, i32)> {
        let (op, a, b) = *self.definitions.get(&value)?;
        Some((op, a, self.values.integer(b)?))
    }

    fn is_boolean(&self, value: Value) -> bool {
        self.booleans.contains(&value) || matches!(self.values.integer(value), Some(0 | 1))
    }

    /// Whether a word is known not to be negative.
    fn is_natural(&self, value: Value) -> bool {
        self.is_boolean(value) || matches!(self.with_constant(value), Some((Binary::And, _, 0..)))
    }

    fn select(&self, condition: Value, yes: Value, no: Value) -> Option<Value> {
        match [condition, yes, no].map(|value| self.values.integer(value)) {
            [Some(0), ..] => Some(no),
            [Some(_), ..] => Some(yes),
            [_, Some(1), Some(0)] if self.is_boolean(condition) => Some(condition),
            _ => (yes == no).then_some(yes),
        }
    }

    fn binary(
        &mut self,
        instruction: &mut Instruction,
        (mut op, mut a, mut b): Computation,
    ) -> Option<Value> {
        while let Some(simpler) = self.simpler(op, a, b) {
            match simpler {
                Simpler::Value(value) => return Some(value),
                Simpler::Binary(simpler, left, right) => (op, a, b) = (simpler, left, right),
            }
        }
        (instruction.op, instruction.arguments) = (Op::Binary(op), Values::from_slice(&[a, b]));
        let result = instruction.results[0];
        self.definitions.insert(result, (op, a, b));
        let is_boolean = op.is_comparison()
            || matches!(op, Binary::And | Binary::Or | Binary::Xor)
                && self.is_boolean(a)
                && self.is_boolean(b);
        self.booleans.extend(is_boolean.then_some(result));
        None
    }

    fn simpler(&mut self, op: Binary, a: Value, b: Value) -> Option<Simpler> {
        use Binary::*;
        let constant = match (self.values.constant(a), self.values.constant(b)) {
            (Some(a), Some(b)) => {
                return Some(Simpler::Value(self.values.intern(op.result_ty(), op.fold(a, b)?)));
            }
            (Some(_), None) => return Some(Simpler::Binary(op.swapped()?, b, a)),
            (None, _) => self.values.integer(b)?,
        };
        let (op, a, constant) = match (op, constant, self.with_constant(a)) {
            (IntAdd | Or | Xor | ShiftLeft | ShiftRight, 0, _) | (IntMul | IntDiv, 1, _) | (And, -1, _) => {
                return Some(Simpler::Value(a));
            }
            (IntMul | And, 0, _) => return Some(Simpler::Value(b)),
            (IntNe, 0, _) if self.is_boolean(a) => return Some(Simpler::Value(a)),
            (IntSub, ..) => (IntAdd, a, constant.wrapping_neg()),
            (IntDiv, -1, _) => (IntMul, a, -1),
            (IntRem, 1 | -1, _) => (And, a, 0),
            (IntRem, 2.., _) if constant.count_ones() == 1 && self.is_natural(a) => (And, a, constant - 1),
            (IntDiv, 2.., _) if constant.count_ones() == 1 && self.is_natural(a) => {
                (ShiftRight, a, constant.ilog2() as i32)
            }
            (IntAdd | IntMul | And | Or | Xor, _, Some((inner, first, other))) if inner == op => {
                (op, first, op.evaluate(constant as u64, other as u64)? as i32)
            }
            (IntEq, 0, _) => {
                let (inner, left, right) = *self.definitions.get(&a)?;
                let inverse = if matches!(inner, IntSub | Xor) { IntEq } else { inner.negated()? };
                return Some(Simpler::Binary(inverse, left, right));
            }
            _ => return None,
        };
        Some(Simpler::Binary(op, a, self.values.word(constant)))
    }

    fn routine(&mut self, instruction: &mut Instruction, routine: Routine) -> Option<Values> {
        match (routine, &instruction.arguments[..]) {
            (Routine::AppendList, [empty, kept] | [kept, empty]) if self.values.is_zero(*empty) => {
                return Some(Values::from_slice(&[*kept]));
            }
            (Routine::SubString, [_, start, end]) if start == end => {
                instruction.op = Op::Routine(Routine::Character);
                instruction.arguments.pop();
                return None;
            }
            (Routine::TextEqual | Routine::KeyIsValid, _) => _ = self.booleans.insert(instruction.results[0]),
            _ => {}
        }
        self.run_on_constants(routine, &instruction.arguments)
    }

    fn run_on_constants(&mut self, routine: Routine, arguments: &[Value]) -> Option<Values> {
        let is_instant = matches!(routine, Routine::TextLength | Routine::ListLength);
        let small_constant = |&argument: &Value| {
            let bits = self.values.constant(argument)?;
            // SAFETY: a constant is immortal.
            let length = unsafe { slots::weight(bits, self.values.ty(argument), LARGEST_FOLDED_ARGUMENT) };
            (is_instant || length <= LARGEST_FOLDED_ARGUMENT).then_some(bits)
        };
        if routine.results()[0] == Ty::List {
            return None;
        }
        let bits: Vec<u64> = arguments.iter().map(small_constant).collect::<Option<_>>()?;
        let meter = Meter::new(LARGEST_FOLDED_BYTES as i64, 0);
        // SAFETY: the arguments have the routine's types, and constants need no owner.
        let results = meter.install(|| unsafe { routine.call(&bits) });
        let is_nan = |(&ty, bits): (&Ty, u64)| is_nan(ty, bits);
        if meter.available.get() < 0 || routine.results().iter().zip(results).any(is_nan) {
            return None;
        }
        let constant = |(&ty, mut bits): (&Ty, u64)| {
            if ty == Ty::Text {
                // SAFETY: we own the routine's result.
                let text = unsafe { Text::from_bits(bits) };
                bits = self.module.pool().text(&text) | bits & lunatik_value::layout::KEY;
                // A script may be running, which did not pay for it.
                meter.install(|| drop(text));
            }
            self.values.intern(ty, bits)
        };
        Some(routine.results().iter().zip(results).map(constant).collect())
    }
}

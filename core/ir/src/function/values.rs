//! The tables that are indexed by a function's values: their types and constants, and what a pass notes.

use rustc_hash::FxHashMap;

use super::{Instruction, Value};
use crate::number::Binary;
use crate::op::{Op, SiteKind};
use crate::ty::Ty;

/// The type of every value, and the bits of those that are constant. No instruction defines a constant.
#[derive(Debug, Default)]
pub struct ValueTable {
    types: Vec<Ty>,
    constants: Vec<Option<u64>>,
    interned: FxHashMap<(Ty, u64), Value>,
}

impl ValueTable {
    /// How many values there are.
    pub fn count(&self) -> usize {
        self.types.len()
    }

    /// A value's type.
    pub fn ty(&self, value: Value) -> Ty {
        self.types[value.0 as usize]
    }

    /// A constant's bits: a number's, or an immortal handle's.
    pub fn constant(&self, value: Value) -> Option<u64> {
        self.constants[value.0 as usize]
    }

    /// A constant word.
    pub fn integer(&self, value: Value) -> Option<i32> {
        self.constant(value).filter(|_| self.ty(value) != Ty::Double).map(|bits| bits as i32)
    }

    /// Whether it is the constant zero, or the empty text or list.
    pub(crate) fn is_zero(&self, value: Value) -> bool {
        self.constant(value) == Some(0)
    }

    /// The bits of up to four members, if all are constant.
    pub(crate) fn constants(&self, members: &[Value]) -> Option<[u64; 4]> {
        let mut bits = [0; 4];
        for (slot, &member) in bits.iter_mut().zip(members) {
            *slot = self.constant(member)?;
        }
        Some(bits)
    }

    pub(crate) fn set_ty(&mut self, value: Value, ty: Ty) {
        self.types[value.0 as usize] = ty;
    }

    pub(crate) fn variable(&mut self, ty: Ty) -> Value {
        self.types.push(ty);
        self.constants.push(None);
        Value(self.types.len() as u32 - 1)
    }

    pub(crate) fn intern(&mut self, ty: Ty, bits: u64) -> Value {
        let (ty, bits) =
            if ty.is_handle() || ty == Ty::Double { (ty, bits) } else { (Ty::Word, u64::from(bits as u32)) };
        *self.interned.entry((ty, bits)).or_insert_with(|| {
            self.types.push(ty);
            self.constants.push(Some(bits));
            Value(self.types.len() as u32 - 1)
        })
    }

    pub(crate) fn word(&mut self, integer: i32) -> Value {
        self.intern(Ty::Word, integer as u64)
    }

    /// Why the instruction can stop, if it can. A division by a constant other than zero cannot.
    pub(crate) fn site_kind(&self, instruction: &Instruction) -> Option<SiteKind> {
        let is_safe = matches!(instruction.op, Op::Binary(Binary::IntDiv | Binary::IntRem))
            && self.integer(instruction.arguments[1]).is_some_and(|divisor| divisor != 0);
        instruction.op.site_kind().filter(|_| !is_safe)
    }
}

/// Something for each value of a function.
#[derive(Clone, Debug)]
pub struct PerValue<T>(Vec<T>);

impl<T: Clone> PerValue<T> {
    /// The same for every value that exists now.
    pub fn new(values: &ValueTable, initial: T) -> Self {
        Self(vec![initial; values.count()])
    }

    /// What is known of a value that may be newer than this table.
    pub(crate) fn get(&self, value: Value) -> Option<&T> {
        self.0.get(value.0 as usize)
    }
}

/// For each value, the one that a pass has replaced it by, which may have been replaced in turn.
pub(crate) type Replacements = PerValue<Option<Value>>;

impl Replacements {
    pub(crate) fn resolve(&self, mut value: Value) -> Value {
        while let Some(&Some(replacement)) = self.get(value) {
            value = replacement;
        }
        value
    }
}

impl<T> std::ops::Index<Value> for PerValue<T> {
    type Output = T;

    fn index(&self, value: Value) -> &T {
        &self.0[value.0 as usize]
    }
}

impl<T> std::ops::IndexMut<Value> for PerValue<T> {
    fn index_mut(&mut self, value: Value) -> &mut T {
        &mut self.0[value.0 as usize]
    }
}

//! LSL's operators, casts and conditions as IR. This is where the dialect is resolved.

use lunatik_library::cast::ZERO_ROTATION;
use lunatik_library::geometry::{self, Arithmetic};
use lunatik_lso::{BinaryOp, Dialect, Type};

use super::Builder;
use crate::function::{Value, Values};
use crate::number::{Binary, Unary};
use crate::pool::push_of;
use crate::routine::Routine;
use crate::ty::Ty;

const VERIFIED: &str = "the verifier admits only the pairs of types that exist";

/// The operation for an operator on numbers of that type.
pub(super) fn operation(op: BinaryOp, ty: Ty) -> Binary {
    let (_, forms) = Binary::OPERATORS.iter().find(|row| row.0 == op).expect("each operator has a row");
    *forms.iter().find(|form| form.operand_ty() == ty).expect(VERIFIED)
}

fn array<const N: usize>(members: &[Value]) -> [Value; N] {
    members.try_into().expect(VERIFIED)
}

pub(super) fn one(value: Value) -> Values {
    Values::from_slice(&[value])
}

impl Builder<'_> {
    /// Whether operators on those types work in binary64.
    pub fn computes_in_doubles(&self, left: Type, right: Type) -> bool {
        let is_scalar = [left, right].iter().all(|ty| matches!(ty, Type::Float | Type::Integer));
        is_scalar && [left, right].contains(&Type::Float) && self.dialect() == Dialect::Mono
    }

    pub fn operator(&mut self, op: BinaryOp, left: (Type, &[Value]), right: (Type, &[Value])) -> Values {
        let (a, b) = (left.1[0], right.1[0]);
        one(match (left.0, right.0) {
            (Type::List, _) | (_, Type::List) => self.list_operator(op, left, right),
            (Type::String | Type::Key, _) => self.text_operator(op, a, b),
            (Type::Integer, Type::Integer) if matches!(op, BinaryOp::BoolAnd | BinaryOp::BoolOr) => {
                let [a, b] = [a, b].map(|side| self.binary_with(Binary::IntNe, side, 0));
                self.binary(operation(op, Ty::Int), a, b)
            }
            (Type::Integer, Type::Integer) => self.binary(operation(op, Ty::Int), a, b),
            _ => {
                let [left, right] = [left, right].map(|(ty, members)| match ty {
                    Type::Integer => one(self.unary(Unary::IntToFloat, members[0])),
                    _ => members.into(),
                });
                return self.float_operator(op, &left, &right);
            }
        })
    }

    /// Floats, vectors and rotations are told apart by their number of members.
    fn float_operator(&mut self, op: BinaryOp, left: &[Value], right: &[Value]) -> Values {
        use BinaryOp::{Add, Div, Eq, Mod, Mul, Neq, Sub};
        match (op, left.len(), right.len()) {
            (_, 1, 1) | (Add | Sub, ..) => self.memberwise(operation(op, Ty::Float), left, right),
            (Eq, ..) => one(self.any_or_all(Binary::FloatEq, Binary::And, left, right)),
            (Neq, ..) => one(self.any_or_all(Binary::FloatNe, Binary::Or, left, right)),
            (Mul, 1, 3) => self.float_operator(Mul, right, left),
            (Mul, 3, 1) => self.memberwise(Binary::FloatMul, left, &[right[0]; 3]),
            (Div, 3, 1) => {
                let factor = self.unary(Unary::Reciprocal, right[0]);
                self.float_operator(Mul, left, &[factor])
            }
            (Mul, 3, 3) => one(geometry::dot(self, array(left), array(right))),
            (Mod, 3, 3) => Values::from_slice(&geometry::cross(self, array(left), array(right))),
            (Mul, 3, 4) => Values::from_slice(&geometry::rotate(self, array(left), array(right))),
            (Mul, 4, 4) => geometry::compose(self, array(left), array(right)).into(),
            (Div, _, 4) => {
                let inverse = geometry::conjugate(self, array(right));
                self.float_operator(Mul, left, &inverse)
            }
            _ => unreachable!("{VERIFIED}"),
        }
    }

    fn memberwise(&mut self, op: Binary, left: &[Value], right: &[Value]) -> Values {
        left.iter().zip(right).map(|(&a, &b)| self.binary(op, a, b)).collect()
    }

    fn any_or_all(&mut self, compare: Binary, combine: Binary, left: &[Value], right: &[Value]) -> Value {
        let each = self.memberwise(compare, left, right);
        each[1..].iter().fold(each[0], |so_far, &next| self.binary(combine, so_far, next))
    }

    fn text_operator(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        match (op, self.dialect()) {
            (BinaryOp::Add, _) => self.routine(Routine::AppendText, &[a, b])[0],
            (BinaryOp::Eq, _) => self.routine(Routine::TextEqual, &[a, b])[0],
            (_, Dialect::Lso) => self.routine(Routine::TextCompare, &[a, b])[0],
            (_, Dialect::Mono) => {
                let is_equal = self.routine(Routine::TextEqual, &[a, b])[0];
                self.binary_with(Binary::IntEq, is_equal, 0)
            }
        }
    }

    fn list_operator(&mut self, op: BinaryOp, left: (Type, &[Value]), right: (Type, &[Value])) -> Value {
        if op != BinaryOp::Add {
            let [a, b] = [left, right].map(|side| self.routine(Routine::ListLength, side.1)[0]);
            return self.binary(if op == BinaryOp::Eq { Binary::IntEq } else { Binary::IntSub }, a, b);
        }
        let [push_left, push_right] = [left.0, right.0].map(|ty| match (ty, self.dialect()) {
            (Type::String, Dialect::Lso) => Routine::PushAsMade,
            _ => push_of(ty),
        });
        let start =
            if left.0 == Type::List { left.1[0] } else { self.list(vec![(push_left, left.1.into())]) };
        self.extend(push_right, start, right.1)
    }

    /// The list that those pushes make of an empty one. A list of one is left for the optimiser to fuse.
    pub fn list(&mut self, pushes: Vec<(Routine, Values)>) -> Value {
        let constant =
            |(push, members): &(Routine, Values)| Some((*push, self.function.values.constants(members)?));
        if self.folds
            && pushes.len() != 1
            && let Some(pushes) = pushes.iter().map(constant).collect()
        {
            // SAFETY: the verifier proved each element's kind, and constant texts come from the pool.
            let handle = unsafe { self.module.pool().list(pushes) };
            return self.function.values.intern(Ty::List, handle);
        }
        let empty = self.empty(Ty::List);
        pushes.iter().fold(empty, |list, (routine, members)| self.extend(*routine, list, members))
    }

    pub fn negation(&mut self, ty: Type, members: &[Value]) -> Values {
        if ty == Type::Integer {
            return one(self.unary(Unary::IntNeg, members[0]));
        }
        members.iter().map(|&member| self.negate(member)).collect()
    }

    pub fn cast(&mut self, from: Type, to: Type, members: &[Value]) -> Values {
        let append = match (from, to) {
            (Type::String | Type::Key, Type::String | Type::Key) => return members.into(),
            _ if from == to => return members.into(),
            (Type::String | Type::Key, Type::List) if self.dialect() == Dialect::Lso => {
                return one(self.list(vec![(Routine::PushAsMade, members.into())]));
            }
            (_, Type::List) => return one(self.list(vec![(push_of(from), members.into())])),
            (Type::Integer, Type::Float) => return one(self.unary(Unary::IntToFloat, members[0])),
            (Type::Float, Type::Integer) => return one(self.unary(Unary::FloatToInt, members[0])),
            (Type::String, Type::Integer) => return self.routine(Routine::TextToInteger, members),
            (Type::String, Type::Float) => return self.routine(Routine::TextToFloat, members),
            (Type::String, Type::Vector) => return self.routine(Routine::TextToVector, members),
            (Type::String, Type::Rotation) => return self.routine(Routine::TextToRotation, members),
            (Type::Integer, Type::String) => Routine::AppendInteger,
            (Type::Float, Type::String) => Routine::AppendFloat,
            (Type::Vector, Type::String) => Routine::AppendVector,
            (Type::Rotation, Type::String) => Routine::AppendRotation,
            (Type::List, Type::String) => Routine::AppendElements,
            _ => unreachable!("{VERIFIED}"),
        };
        let empty = self.empty(Ty::Text);
        one(self.extend(append, empty, members))
    }

    /// A word that is not zero if the value is true.
    pub fn condition(&mut self, ty: Type, members: &[Value]) -> Value {
        match ty {
            Type::Integer => members[0],
            Type::String => self.routine(Routine::TextLength, members)[0],
            Type::Key => self.routine(Routine::KeyIsValid, members)[0],
            Type::List => {
                let length = self.routine(Routine::ListLength, members)[0];
                self.binary_with(Binary::IntGt, length, i32::from(self.dialect() == Dialect::Lso))
            }
            Type::Float | Type::Vector | Type::Rotation => {
                let falsehood = ZERO_ROTATION.map(|member| self.float(member));
                self.any_or_all(Binary::FloatNe, Binary::Or, members, &falsehood)
            }
        }
    }
}

//! The types of the IR. A vector or a rotation is its member floats.

use lunatik_lso::{Kind, Shape, Type};

/// What a value holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Ty {
    /// 32 bits that bytecode may use either way. After preparation, only constants have this type.
    Word,
    Int,
    Float,
    /// Binary64. Only an operand under Mono is one; no variable, argument or result is.
    Double,
    Text,
    List,
}

impl Ty {
    /// Whether it is a text or a list.
    #[inline]
    pub fn is_handle(self) -> bool {
        matches!(self, Self::Text | Self::List)
    }

    /// The values that make up one of an LSL type.
    #[inline]
    pub fn members(ty: Type) -> &'static [Self] {
        match ty {
            Type::Integer => &[Self::Int],
            Type::Float => &[Self::Float],
            Type::String | Type::Key => &[Self::Text],
            Type::Vector => &[Self::Float; 3],
            Type::Rotation => &[Self::Float; 4],
            Type::List => &[Self::List],
        }
    }

    /// The values that bytecode moves as one of that shape.
    pub(crate) fn of_shape(shape: Shape) -> &'static [Self] {
        match shape {
            Shape::Word => &[Self::Word],
            Shape::Text => &[Self::Text],
            Shape::List => &[Self::List],
            Shape::Vector => &[Self::Word; 3],
            Shape::Rotation => &[Self::Word; 4],
        }
    }

    /// The members of each of those types, in order.
    pub fn flatten(types: impl IntoIterator<Item = Type>) -> impl Iterator<Item = Self> {
        types.into_iter().flat_map(Self::members).copied()
    }
}

impl From<Kind> for Ty {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Word => Self::Word,
            Kind::Text => Self::Text,
            Kind::List => Self::List,
        }
    }
}

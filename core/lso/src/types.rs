//! LSL's types and values as plain data.
//!
//! Nothing here knows how an engine represents a value: these are what crosses its boundary.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// An LSL type. The discriminant is its code in an image; "no type" is `Option<Type>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Type {
    /// 32 bits, signed, wrapping.
    Integer = 1,
    /// IEEE binary32.
    Float,
    /// UTF-8 text.
    String,
    /// Text that usually holds a UUID.
    Key,
    /// Three floats.
    Vector,
    /// Four floats.
    Rotation,
    /// A sequence of values of any other type.
    List,
}

impl Type {
    /// Every type, in the order of their codes.
    pub const ALL: [Type; 7] =
        [Type::Integer, Type::Float, Type::String, Type::Key, Type::Vector, Type::Rotation, Type::List];

    /// The bytes that a value takes on the stack or among the globals.
    pub const fn size(self) -> u32 {
        self.shape().size()
    }

    /// The bytes that values of these types take together.
    pub fn size_of_all(types: &[Type]) -> u32 {
        types.iter().map(|ty| ty.size()).sum()
    }

    /// The type's code in an image.
    pub const fn code(self) -> u8 {
        self as u8
    }

    /// The type with this code. 0, which stands for no type, gives `None`.
    pub fn from_code(code: u8) -> Option<Type> {
        Type::ALL.get(usize::from(code).checked_sub(1)?).copied()
    }

    /// The type's name in LSL.
    pub const fn name(self) -> &'static str {
        ["integer", "float", "string", "key", "vector", "rotation", "list"][self as usize - 1]
    }

    /// Its name for a message: "an integer", "a list".
    pub fn with_article(self) -> String {
        format!("{} {self}", if self == Type::Integer { "an" } else { "a" })
    }

    /// The type that LSL calls `name`; `quaternion` is `rotation`.
    pub fn from_name(name: &str) -> Option<Type> {
        let name = if name == "quaternion" { "rotation" } else { name };
        Type::ALL.into_iter().find(|ty| ty.name() == name)
    }

    /// The opcode family that moves values of this type.
    pub const fn shape(self) -> Shape {
        match self {
            Type::Integer | Type::Float => Shape::Word,
            Type::String | Type::Key => Shape::Text,
            Type::Vector => Shape::Vector,
            Type::Rotation => Shape::Rotation,
            Type::List => Shape::List,
        }
    }
}

show_by_name!(Type: Display);

/// What the opcodes that only move a value know about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// An integer or a float.
    Word,
    /// A string or a key.
    Text,
    /// A list.
    List,
    /// Three words.
    Vector,
    /// Four words.
    Rotation,
}

impl Shape {
    /// How many 4-byte slots it covers.
    pub const fn words(self) -> u32 {
        match self {
            Shape::Word | Shape::Text | Shape::List => 1,
            Shape::Vector => 3,
            Shape::Rotation => 4,
        }
    }

    /// Its size in bytes.
    pub const fn size(self) -> u32 {
        self.words() * 4
    }

    /// The kind of each slot that it covers.
    pub const fn kind(self) -> Kind {
        match self {
            Shape::Word | Shape::Vector | Shape::Rotation => Kind::Word,
            Shape::Text => Kind::Text,
            Shape::List => Kind::List,
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Shape::Vector => f.pad("vector"),
            Shape::Rotation => f.pad("rotation"),
            Shape::Word | Shape::Text | Shape::List => self.kind().fmt(f),
        }
    }
}

/// What one 4-byte slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    /// An integer, a float, or a member of a vector or rotation.
    Word,
    /// The handle of a string or key.
    Text,
    /// The handle of a list.
    List,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(["word", "text", "list"][*self as usize])
    }
}

/// Which of Second Life's two engines a script behaves like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Dialect {
    /// The original engine, quirks included.
    Lso,
    /// What Second Life runs today.
    Mono,
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(["lso", "mono"][*self as usize])
    }
}

/// An LSL value that may be sent between threads.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// An integer.
    Integer(i32),
    /// A float.
    Float(f32),
    /// A string.
    String(Arc<str>),
    /// A key.
    Key(Arc<str>),
    /// x, y, z.
    Vector([f32; 3]),
    /// x, y, z, s.
    Rotation([f32; 4]),
    /// A list. LSL's lists never hold lists.
    List(Arc<[Value]>),
}

impl Value {
    /// The bytes of its text, or of a list's texts, each as often as the list holds it.
    pub fn text_bytes(&self) -> usize {
        match self {
            Value::String(text) | Value::Key(text) => text.len(),
            Value::List(items) => items.iter().map(Self::text_bytes).sum(),
            _ => 0,
        }
    }

    /// Whether an image can hold it: it has no NUL in a text, and no list in a list.
    pub fn is_storable(&self) -> bool {
        match self {
            Value::String(text) | Value::Key(text) => !text.contains('\0'),
            Value::List(items) => items.iter().all(|item| item.ty() != Type::List && item.is_storable()),
            Value::Integer(_) | Value::Float(_) | Value::Vector(_) | Value::Rotation(_) => true,
        }
    }

    /// The value's type.
    pub fn ty(&self) -> Type {
        match self {
            Value::Integer(_) => Type::Integer,
            Value::Float(_) => Type::Float,
            Value::String(_) => Type::String,
            Value::Key(_) => Type::Key,
            Value::Vector(_) => Type::Vector,
            Value::Rotation(_) => Type::Rotation,
            Value::List(_) => Type::List,
        }
    }

    /// What a variable without an initialiser holds. A rotation's is `<0, 0, 0, 1>`.
    pub fn default_of(ty: Type) -> Value {
        match ty {
            Type::Integer => Value::Integer(0),
            Type::Float => Value::Float(0.0),
            Type::String => Value::String(Arc::default()),
            Type::Key => Value::Key(Arc::default()),
            Type::Vector => Value::Vector([0.0; 3]),
            Type::Rotation => Value::Rotation([0.0, 0.0, 0.0, 1.0]),
            Type::List => Value::List(Arc::default()),
        }
    }
}

impl From<i32> for Value {
    fn from(integer: i32) -> Value {
        Value::Integer(integer)
    }
}

impl From<f32> for Value {
    fn from(float: f32) -> Value {
        Value::Float(float)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::String(text.into())
    }
}

/// The name and types of a builtin or an event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// Its name in LSL.
    pub name: String,
    /// The parameters' types.
    pub parameters: Vec<Type>,
    /// The parameters' names; missing or empty where they have none.
    pub parameter_names: Vec<String>,
    /// The result's type.
    pub result: Option<Type>,
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(result) = self.result {
            write!(f, "{result} ")?;
        }
        write!(f, "{}(", self.name)?;
        for (index, ty) in self.parameters.iter().enumerate() {
            write!(f, "{}{ty}", if index == 0 { "" } else { ", " })?;
            if let Some(name) = self.parameter_names.get(index).filter(|name| !name.is_empty()) {
                write!(f, " {name}")?;
            }
        }
        f.write_str(")")
    }
}

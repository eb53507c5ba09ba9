//! A builtin's arguments as bytes. NULs part them, since no text may hold one.

use lunatik_lso::{Type, Value};

pub const NEXT_ARGUMENT: &str = "\0";
/// An element of a list is this, a byte for its type, and its content.
pub const NEXT_ELEMENT: &str = "\u{1}";

/// Any field is a value of any type.
pub fn read(field: &str, ty: Type) -> Value {
    match ty {
        Type::Integer => Value::Integer(field.parse().unwrap_or_else(|_| field.bytes().fold(0, shift_in))),
        Type::Float => Value::Float(floats::<1>(field)[0]),
        Type::String => Value::String(field.into()),
        Type::Key => Value::Key(field.into()),
        Type::Vector => Value::Vector(floats(field)),
        Type::Rotation => Value::Rotation(floats(field)),
        Type::List => Value::List(field.split(NEXT_ELEMENT).skip(1).map(element).collect()),
    }
}

fn shift_in(number: i32, byte: u8) -> i32 {
    number << 7 ^ i32::from(byte)
}

fn floats<const N: usize>(field: &str) -> [f32; N] {
    let mut members = field.split(' ');
    std::array::from_fn(|_| members.next().and_then(|member| member.parse().ok()).unwrap_or(0.0))
}

fn element(field: &str) -> Value {
    let mut content = field.chars();
    let ty = match content.next() {
        Some('i') => Type::Integer,
        Some('f') => Type::Float,
        Some('k') => Type::Key,
        Some('v') => Type::Vector,
        Some('r') => Type::Rotation,
        _ => Type::String,
    };
    read(content.as_str(), ty)
}

//! LSL's casts and operators on plain values, for hosts and their glue.

use std::array::from_fn;

use lunatik_lso::{BinaryOp, Dialect, Type, Value};
use lunatik_value::Text;

use crate::decimal::{write_float, write_integer, write_members};
use crate::geometry::{self, Floats};

/// `(string)value`
pub fn to_text(value: &Value, dialect: Dialect) -> String {
    let mut text = String::new();
    write(&mut text, value, 5, dialect);
    text
}

fn write(to: &mut String, value: &Value, member_decimals: u32, dialect: Dialect) {
    let number = match value {
        Value::String(text) | Value::Key(text) => return to.push_str(text),
        Value::List(values) => return values.iter().for_each(|value| write(to, value, 6, dialect)),
        Value::Integer(integer) => Text::EMPTY.write(|to| write_integer(to, *integer)),
        Value::Float(float) => Text::EMPTY.write(|to| write_float(to, *float, 6, dialect)),
        Value::Vector(members) => {
            Text::EMPTY.write(|to| write_members(to, members, member_decimals, dialect))
        }
        Value::Rotation(members) => {
            Text::EMPTY.write(|to| write_members(to, members, member_decimals, dialect))
        }
    };
    to.push_str(&number.expect("a host's text counts against no script's limit"));
}

/// A text that is not a value of the type wanted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{found:?} is not {}", described(*.wanted))]
pub struct ParseError {
    found: String,
    wanted: Type,
}

fn described(ty: Type) -> &'static str {
    match ty {
        Type::Integer => "an integer of 32 bits, such as 42 or 0x2a",
        Type::Float => "a float, such as 1.5",
        Type::Vector => "a vector, such as <1, 2, 3>",
        Type::Rotation => "a rotation, such as <0, 0, 0, 1>",
        Type::List | Type::String | Type::Key => r#"a list, such as [1, 2.5, "text", <1, 2, 3>]"#,
    }
}

/// Reads a value as a cast from string would, but refuses what the cast would cut short or turn to zero.
/// A list is written as in LSL, with `(key)"..."` for a key.
pub fn parse(text: &str, ty: Type) -> Result<Value, ParseError> {
    match ty {
        Type::String => Some(Value::String(text.into())),
        Type::Key => Some(Value::Key(text.into())),
        Type::Integer => integer(text.trim()).map(Value::Integer),
        Type::Float => float(text).map(Value::Float),
        Type::Vector => members(text).map(Value::Vector),
        Type::Rotation => members(text).map(Value::Rotation),
        Type::List => list(text),
    }
    .ok_or_else(|| ParseError { found: text.chars().take(80).collect(), wanted: ty })
}

fn integer(text: &str) -> Option<i32> {
    let wide = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) if !digits.starts_with('+') => u32::from_str_radix(digits, 16).ok()?.into(),
        _ => text.parse::<i64>().ok()?,
    };
    (i64::from(i32::MIN)..=i64::from(u32::MAX)).contains(&wide).then_some(wide as i32)
}

fn float(text: &str) -> Option<f32> {
    let text = text.trim();
    text.parse::<f64>().ok().or_else(|| Some((integer(text)? as u32).into())).map(|wide| wide as f32)
}

fn members<const N: usize>(text: &str) -> Option<[f32; N]> {
    let inside = text.trim().strip_prefix('<')?.strip_suffix('>')?;
    inside.split(',').map(float).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn list(text: &str) -> Option<Value> {
    let mut rest = text.trim().strip_prefix('[')?.strip_suffix(']')?.trim();
    let mut values = Vec::new();
    while !rest.is_empty() {
        if !values.is_empty() {
            rest = rest.strip_prefix(',')?.trim_start();
        }
        let (value, after) = element(rest)?;
        values.push(value);
        rest = after.trim_start();
    }
    Some(Value::List(values.into()))
}

fn element(text: &str) -> Option<(Value, &str)> {
    if let Some(key) = text.strip_prefix("(key)") {
        quoted(key.trim_start()).map(|(key, rest)| (Value::Key(key.into()), rest))
    } else if text.starts_with('"') {
        quoted(text).map(|(string, rest)| (Value::String(string.into()), rest))
    } else if text.starts_with('<') {
        let (literal, rest) = text.split_at(text.find('>')? + 1);
        Some((members(literal).map(Value::Vector).or_else(|| members(literal).map(Value::Rotation))?, rest))
    } else {
        let (number, rest) = text.split_at(text.find(',').unwrap_or(text.len()));
        Some((integer(number.trim()).map(Value::Integer).or_else(|| float(number).map(Value::Float))?, rest))
    }
}

fn quoted(text: &str) -> Option<(String, &str)> {
    let mut rest = text.strip_prefix('"')?.chars();
    let mut content = String::new();
    loop {
        match rest.next()? {
            '"' => return Some((content, rest.as_str())),
            '\\' => content.push(rest.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped })?),
            other => content.push(other),
        }
    }
}

/// Why an operator has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OperatorError {
    /// It takes no such pair of types.
    #[error("LSL has no such operator for {0} and {1}")]
    Types(Type, Type),
    /// A zero divisor.
    #[error("Math Error: division by zero")]
    Math,
}

/// `left op right`, for the arithmetic of which one side at least is a vector or a rotation.
pub fn binary(op: BinaryOp, left: &Value, right: &Value) -> Result<Value, OperatorError> {
    use BinaryOp::{Add, Div, Mod, Mul, Sub};
    use Value::{Float, Integer, Rotation, Vector};

    let on = &mut Floats;
    let scale = |vector: &[f32; 3], factor: f32| Vector(vector.map(|member| member * factor));
    let promoted =
        |value: &Value| if let Integer(integer) = value { Float(*integer as f32) } else { value.clone() };
    Ok(match (op, &promoted(left), &promoted(right)) {
        (Add, Vector(a), Vector(b)) => Vector(from_fn(|at| a[at] + b[at])),
        (Sub, Vector(a), Vector(b)) => Vector(from_fn(|at| a[at] - b[at])),
        (Add, Rotation(a), Rotation(b)) => Rotation(from_fn(|at| a[at] + b[at])),
        (Sub, Rotation(a), Rotation(b)) => Rotation(from_fn(|at| a[at] - b[at])),
        (Mul, Vector(a), Vector(b)) => Float(geometry::dot(on, *a, *b)),
        (Mod, Vector(a), Vector(b)) => Vector(geometry::cross(on, *a, *b)),
        (Mul, Vector(vector), Float(factor)) | (Mul, Float(factor), Vector(vector)) => scale(vector, *factor),
        (Div, Vector(_), Float(0.0)) => return Err(OperatorError::Math),
        (Div, Vector(vector), Float(divisor)) => scale(vector, 1.0 / divisor),
        (Mul, Vector(a), Rotation(b)) => Vector(geometry::rotate(on, *a, *b)),
        (Div, Vector(a), Rotation(b)) => {
            Vector(geometry::rotate(on, *a, geometry::conjugate(&mut Floats, *b)))
        }
        (Mul, Rotation(a), Rotation(b)) => Rotation(geometry::compose(on, *a, *b)),
        (Div, Rotation(a), Rotation(b)) => {
            Rotation(geometry::compose(on, *a, geometry::conjugate(&mut Floats, *b)))
        }
        _ => return Err(OperatorError::Types(left.ty(), right.ty())),
    })
}

/// `-value`, if its type has one.
pub fn negate(value: &Value) -> Option<Value> {
    match value {
        Value::Integer(integer) => Some(Value::Integer(integer.wrapping_neg())),
        Value::Float(float) => Some(Value::Float(-float)),
        Value::Vector(members) => Some(Value::Vector(members.map(|member| -member))),
        Value::Rotation(members) => Some(Value::Rotation(members.map(|member| -member))),
        Value::String(_) | Value::Key(_) | Value::List(_) => None,
    }
}

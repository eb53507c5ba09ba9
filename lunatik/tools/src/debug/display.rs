//! Writes values as LSL source would, within a bound on the size of one answer.

use std::fmt::Write;

use lunatik_base::debug::Variable;
use lunatik_engine::Cell;
use lunatik_lso::{Type, Value};

use super::variables::{Binding, MEMBERS};

/// About so much of an answer is shown in full.
const ANSWER_BYTES: usize = 4 << 20;
/// After that, a value is cut here, and a list has no parts.
const MIN_VALUE_BYTES: usize = 100;

/// The bytes that one answer may still take.
pub(super) struct Display {
    bytes_left: usize,
}

fn write_floats(out: &mut String, members: &[f32]) {
    let members: Vec<_> = members.iter().map(|member| format!("{member:?}")).collect();
    _ = write!(out, "<{}>", members.join(", "));
}

/// It stops soon after `out` has `limit` bytes.
fn write_value(out: &mut String, value: &Value, limit: usize) {
    match value {
        Value::Integer(integer) => _ = write!(out, "{integer}"),
        Value::Float(float) => _ = write!(out, "{float:?}"),
        Value::Vector(members) => write_floats(out, members),
        Value::Rotation(members) => write_floats(out, members),
        Value::String(text) | Value::Key(text) => {
            out.push('"');
            for letter in text.chars() {
                match letter {
                    _ if out.len() > limit => return,
                    '"' | '\\' => out.extend(['\\', letter]),
                    '\n' => out.push_str("\\n"),
                    _ => out.push(letter),
                }
            }
            out.push('"');
        }
        Value::List(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                if out.len() > limit {
                    return;
                }
                out.push_str(if index == 0 { "" } else { ", " });
                out.push_str(if item.ty() == Type::Key { "(key)" } else { "" });
                write_value(out, item, limit);
            }
            out.push(']');
        }
    }
}

impl Display {
    pub fn new() -> Self {
        Self { bytes_left: ANSWER_BYTES }
    }

    pub fn value(&mut self, name: String, value: &Value) -> Variable {
        let (mut text, limit) = (String::new(), (self.bytes_left / 2).max(MIN_VALUE_BYTES));
        write_value(&mut text, value, limit);
        if text.len() > limit {
            text.truncate(text.floor_char_boundary(limit));
            text.push_str("...");
        }
        self.bytes_left = self.bytes_left.saturating_sub(size_of::<Variable>() + text.len());
        let mut members = |floats: &[f32]| {
            let member = |(&float, name): (_, &str)| self.value(name.into(), &Value::Float(float));
            floats.iter().zip(MEMBERS).map(member).collect()
        };
        let parts = match value {
            Value::Vector(floats) => members(floats),
            Value::Rotation(floats) => members(floats),
            Value::List(items) => {
                let part =
                    |(index, item)| (self.bytes_left > 0).then(|| self.value(format!("[{index}]"), item));
                items.iter().enumerate().map_while(part).collect()
            }
            _ => Vec::new(),
        };
        Variable { name, ty: value.ty().to_string(), value: Some(text), parts }
    }

    pub fn variable(&mut self, Binding { name, ty, is_word, .. }: Binding, value: Option<Value>) -> Variable {
        match value {
            Some(Value::Integer(bits)) if is_word => self.cell(name, Cell::Word(bits as u32)),
            Some(value) => self.value(name, &value),
            None => {
                let ty = if is_word { "word" } else { ty.name() };
                Variable { name, ty: ty.into(), value: None, parts: Vec::new() }
            }
        }
    }

    /// A word is shown as an integer, with both of its readings as parts.
    pub fn cell(&mut self, name: String, cell: Cell) -> Variable {
        match cell {
            Cell::Word(bits) => {
                let readings = [Value::Integer(bits as i32), Value::Float(f32::from_bits(bits))];
                let parts = readings.iter().map(|it| self.value(it.ty().to_string(), it)).collect();
                Variable { ty: "word".into(), parts, ..self.value(name, &readings[0]) }
            }
            Cell::Double(double) => {
                let rounded = self.value(name, &Value::Float(double as f32));
                Variable { ty: "double".into(), value: Some(format!("{double:?}")), ..rounded }
            }
            Cell::Byte(byte) => {
                Variable { ty: "byte".into(), ..self.value(name, &Value::Integer(byte.into())) }
            }
            Cell::Text(text) => self.value(name, &Value::String(text)),
            Cell::List(items) => self.value(name, &Value::List(items)),
        }
    }
}

//! The host's values in a record: the arguments of events and builtins, and answers.
//!
//! They have the tags of a script's own values, and numbers of their own. A long text that many hold is
//! written once.

use std::sync::Arc;

use lunatik_lso::{Type, Value};
use lunatik_value::LONG_TEXT;
use smallvec::SmallVec;

use super::bytes::{Input, Put};
use super::values::{Numbers, read_tag};
use super::{Result, tag};

/// The values must stay alive as long as the numbers.
pub(super) fn write(out: &mut Vec<u8>, numbers: &mut Numbers, value: &Value) {
    if let Value::String(text) | Value::Key(text) = value
        && text.len() > LONG_TEXT
    {
        let address = text.as_ptr().addr() as u64;
        if !numbers.refer(out, value.ty(), address) {
            out.push(value.ty().code() | tag::NUMBERED);
            out.text(text);
            numbers.add(address);
        }
        return;
    }
    out.push(value.ty().code());
    match value {
        Value::Integer(integer) => out.integer(*integer),
        Value::Float(float) => out.floats(&[*float]),
        Value::String(text) | Value::Key(text) => out.text(text),
        Value::Vector(members) => out.floats(members),
        Value::Rotation(members) => out.floats(members),
        Value::List(items) => {
            out.number(items.len() as u64);
            items.iter().for_each(|item| write(out, numbers, item));
        }
    }
}

#[derive(Default)]
pub(super) struct Reader {
    numbered: Vec<Arc<str>>,
}

impl Reader {
    /// Values of exactly those types.
    pub fn values(&mut self, input: &mut Input, types: &[Type]) -> Result<SmallVec<[Value; 4]>> {
        let read = |&wanted: &Type| {
            let tag = read_tag(input)?;
            input.ensure(tag.0 == wanted, "an argument or answer has the wrong type")?;
            self.value(input, tag)
        };
        types.iter().map(read).collect()
    }

    fn value(&mut self, input: &mut Input, tag: (Type, u8)) -> Result<Value> {
        Ok(match tag {
            (Type::Integer, 0) => Value::Integer(input.integer()?),
            (Type::Float, 0) => Value::Float(input.floats::<1>()?[0]),
            (Type::String, form) => Value::String(self.text(input, form)?),
            (Type::Key, form) => Value::Key(self.text(input, form)?),
            (Type::Vector, 0) => Value::Vector(input.floats()?),
            (Type::Rotation, 0) => Value::Rotation(input.floats()?),
            (Type::List, 0) => {
                let items = (0..input.count()?).map(|_| {
                    let tag = read_tag(input)?;
                    input.ensure(tag.0 != Type::List, "a list holds a list")?;
                    self.value(input, tag)
                });
                Value::List(items.collect::<Result<_>>()?)
            }
            _ => return Err(input.damaged("a value has an unknown tag")),
        })
    }

    fn text(&mut self, input: &mut Input, form: u8) -> Result<Arc<str>> {
        if form == tag::REFERENCE {
            let found = self.numbered.get(input.number::<usize>()?).cloned();
            return found.ok_or_else(|| input.damaged("a reference names no earlier value of its type"));
        }
        input.ensure(form & !tag::NUMBERED == 0, "a value has an unknown tag")?;
        let text = Arc::from(input.text()?);
        if form == tag::NUMBERED {
            self.numbered.push(Arc::clone(&text));
        }
        Ok(text)
    }
}

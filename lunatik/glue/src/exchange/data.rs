//! Lua values that belong to no state, messages of them, and both as bytes. That form is flat, so reading it
//! needs no more depth than a value may have.

use std::sync::Arc;

use lunatik_base::{Error, Result, put, take};
use lunatik_lso::Value;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

/// How deep the tables of a [`Data`] may nest.
pub(crate) const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug)]
pub enum Data {
    Nil,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Bytes(Arc<[u8]>),
    /// A key, a vector or a rotation.
    Lsl(Value),
    Table(Arc<[(Data, Data)]>),
}

impl Data {
    pub fn bytes(content: impl AsRef<[u8]>) -> Self {
        Self::Bytes(content.as_ref().into())
    }
}

#[derive(Clone)]
pub struct Message {
    pub sender: Arc<str>,
    pub values: Vec<Data>,
    pub bytes: usize,
}

#[derive(Serialize, Deserialize)]
enum Token<'a> {
    Nil,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Bytes(#[serde(borrow)] &'a Bytes),
    Key(&'a str),
    Vector([f32; 3]),
    Rotation([f32; 4]),
    /// So many keys follow, each with its value.
    Table(usize),
}

pub fn write_message(out: &mut Vec<u8>, message: &Message) {
    put(out, &(&*message.sender, message.bytes, message.values.len()));
    message.values.iter().for_each(|value| write_value(out, value));
}

pub fn write_value(out: &mut Vec<u8>, value: &Data) {
    let token = match value {
        Data::Nil => Token::Nil,
        Data::Boolean(truth) => Token::Boolean(*truth),
        Data::Integer(integer) => Token::Integer(*integer),
        Data::Float(float) => Token::Float(*float),
        Data::Bytes(bytes) => Token::Bytes(Bytes::new(bytes)),
        Data::Lsl(Value::Key(key)) => Token::Key(key),
        Data::Lsl(Value::Vector(vector)) => Token::Vector(*vector),
        Data::Lsl(Value::Rotation(rotation)) => Token::Rotation(*rotation),
        Data::Lsl(_) => unreachable!("Lua's own types stand for LSL's others"),
        Data::Table(pairs) => Token::Table(pairs.len()),
    };
    put(out, &token);
    if let Data::Table(pairs) = value {
        pairs.iter().flat_map(|(key, value)| [key, value]).for_each(|part| write_value(out, part));
    }
}

pub fn read_message(input: &mut &[u8]) -> Result<Message> {
    let (sender, bytes, count): (&str, u32, usize) = take(input)?;
    let values = (0..count).map(|_| read_value(input, 0)).collect::<Result<_>>()?;
    Ok(Message { sender: sender.into(), values, bytes: bytes as usize })
}

pub fn read_value(input: &mut &[u8], depth: usize) -> Result<Data> {
    Ok(match take(input)? {
        Token::Nil => Data::Nil,
        Token::Boolean(truth) => Data::Boolean(truth),
        Token::Integer(integer) => Data::Integer(integer),
        Token::Float(float) => Data::Float(float),
        Token::Bytes(bytes) => Data::Bytes(Arc::from(&**bytes)),
        Token::Key(key) => Data::Lsl(Value::Key(key.into())),
        Token::Vector(vector) => Data::Lsl(Value::Vector(vector)),
        Token::Rotation(rotation) => Data::Lsl(Value::Rotation(rotation)),
        Token::Table(_) if depth == MAX_DEPTH => {
            return Err(Error::Protocol("a message nests too deep".into()));
        }
        Token::Table(count) => {
            let pair = |_| Ok((read_value(input, depth + 1)?, read_value(input, depth + 1)?));
            Data::Table((0..count).map(pair).collect::<Result<Vec<_>>>()?.into())
        }
    })
}

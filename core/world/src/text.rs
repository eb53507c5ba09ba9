//! Shared texts and flat lists of values. Reading them from bytes believes no length, and never recurses.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use lunatik_lso::Value;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// What an `Arc` adds to its content.
const COUNTS_BYTES: usize = 2 * size_of::<usize>();

/// The start of a text: so many bytes at most, and whole characters.
#[inline]
pub fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(pub Arc<str>);

impl Text {
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        if self.is_empty() { 0 } else { COUNTS_BYTES + self.len() }
    }
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text {
    #[inline]
    fn borrow(&self) -> &str {
        self
    }
}

impl From<&str> for Text {
    #[inline]
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<Text> for Value {
    #[inline]
    fn from(text: Text) -> Self {
        Self::String(text.0)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(self)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(&self.0, out)
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        <&str>::deserialize(input).map(Self::from)
    }
}

/// LSL's values, none of them a list.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Values(pub Arc<[Value]>);

#[derive(Serialize, Deserialize)]
enum Scalar<'a> {
    Integer(i32),
    Float(f32),
    String(&'a str),
    Key(&'a str),
    Vector([f32; 3]),
    Rotation([f32; 4]),
}

impl Values {
    pub fn heap_bytes(&self) -> usize {
        COUNTS_BYTES + size_of_val(&*self.0) + self.iter().map(Value::text_bytes).sum::<usize>()
    }
}

impl Deref for Values {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.0
    }
}

impl FromIterator<Value> for Values {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

impl<const N: usize> From<[Value; N]> for Values {
    fn from(values: [Value; N]) -> Self {
        Self(values.into())
    }
}

impl Serialize for Values {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.iter().map(|value| match value {
            Value::Integer(integer) => Scalar::Integer(*integer),
            Value::Float(float) => Scalar::Float(*float),
            Value::String(text) => Scalar::String(text),
            Value::Key(text) => Scalar::Key(text),
            Value::Vector(members) => Scalar::Vector(*members),
            Value::Rotation(members) => Scalar::Rotation(*members),
            Value::List(_) => unreachable!("a list holds no list"),
        }))
    }
}

impl<'de> Deserialize<'de> for Values {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = |scalar| match scalar {
            Scalar::Integer(integer) => Value::Integer(integer),
            Scalar::Float(float) => Value::Float(float),
            Scalar::String(text) => Value::String(text.into()),
            Scalar::Key(text) => Value::Key(text.into()),
            Scalar::Vector(members) => Value::Vector(members),
            Scalar::Rotation(members) => Value::Rotation(members),
        };
        Ok(Vec::<Scalar>::deserialize(input)?.into_iter().map(value).collect())
    }
}

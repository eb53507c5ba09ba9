//! The values that a prim only keeps and reads back: those of most `PRIM_` rules, and of its media.
//!
//! Nothing here knows what they mean. A row that comes from a record may have any length and any types.

use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize};

use super::vector_bytes;
use crate::key::Key;
use crate::math::{Rotation, Vector};

/// One value of a rule. Its text is borrowed, except where it is stored.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Setting<T> {
    /// What has never been set, or is to stay as it is.
    #[default]
    Unset,
    Integer(i32),
    Float(f32),
    Vector(Vector),
    Rotation(Rotation),
    /// A texture, a material or a sound.
    Asset(Key),
    Text(T),
}

/// Each of its readers gives zero for a value of another type.
impl<T> Setting<T> {
    #[inline]
    fn map_text<'a, U>(&'a self, convert: impl FnOnce(&'a T) -> U) -> Setting<U> {
        match *self {
            Self::Unset => Setting::Unset,
            Self::Integer(integer) => Setting::Integer(integer),
            Self::Float(float) => Setting::Float(float),
            Self::Vector(vector) => Setting::Vector(vector),
            Self::Rotation(rotation) => Setting::Rotation(rotation),
            Self::Asset(key) => Setting::Asset(key),
            Self::Text(ref text) => Setting::Text(convert(text)),
        }
    }

    #[inline]
    pub fn is_set(&self) -> bool {
        !matches!(self, Self::Unset)
    }

    #[inline]
    pub fn or(self, other: Self) -> Self {
        if self.is_set() { self } else { other }
    }

    pub fn integer(self) -> i32 {
        if let Self::Integer(integer) = self { integer } else { 0 }
    }

    pub fn float(self) -> f32 {
        if let Self::Float(float) = self { float } else { 0.0 }
    }

    pub fn vector(self) -> Vector {
        if let Self::Vector(vector) = self { vector } else { Vector::ZERO }
    }

    pub fn rotation(self) -> Rotation {
        if let Self::Rotation(rotation) = self { rotation } else { Rotation::IDENTITY }
    }

    pub fn asset(self) -> Key {
        if let Self::Asset(key) = self { key } else { Key::NULL }
    }
}

impl<'a> Setting<&'a str> {
    pub fn text(self) -> &'a str {
        if let Self::Text(text) = self { text } else { "" }
    }
}

/// A text that is overwritten in place.
#[derive(Clone, Serialize)]
struct Buffer(String);

impl<'de> Deserialize<'de> for Buffer {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        <&str>::deserialize(input).map(|text| Self(text.into()))
    }
}

/// The values of one rule, a face after the other, as far as any has been set.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Row(Vec<Setting<Buffer>>);

impl Row {
    /// What a row of that length takes, without its texts.
    pub const fn bytes_of(length: usize) -> usize {
        size_of::<(i32, Self)>() + length * size_of::<Setting<Buffer>>()
    }

    #[inline]
    pub fn reaches(&self, length: usize) -> bool {
        self.0.len() >= length
    }

    #[inline]
    pub fn get(&self, index: usize) -> Setting<&str> {
        self.0.get(index).map_or(Setting::Unset, |stored| stored.map_text(|text| &*text.0))
    }

    /// Sets every so many of the values in a range that the row reaches, as [`set`](Self::set) does.
    #[inline]
    pub fn fill(&mut self, indexes: Range<usize>, step: usize, value: Setting<&str>) -> usize {
        let (mut index, mut growth) = (indexes.start, 0);
        while index < indexes.end {
            match (value, &mut self.0[index]) {
                (Setting::Integer(value), Setting::Integer(stored)) => *stored = value,
                (Setting::Float(value), Setting::Float(stored)) => *stored = value,
                (Setting::Vector(value), Setting::Vector(stored)) => *stored = value,
                _ => growth += self.set(index, value),
            }
            index += step;
        }
        growth
    }

    /// Sets a value that the row reaches. It allocates only for a longer text, and returns how many bytes.
    pub fn set(&mut self, index: usize, value: Setting<&str>) -> usize {
        match (&mut self.0[index], value) {
            (Setting::Text(Buffer(buffer)), Setting::Text(text)) => {
                let capacity = buffer.capacity();
                buffer.clear();
                buffer.reserve_exact(text.len());
                buffer.push_str(text);
                buffer.capacity() - capacity
            }
            (stored, _) => {
                *stored = value.map_text(|&text| Buffer(text.into()));
                value.text().len()
            }
        }
    }
}

/// Rows in order of their numbers, which are those of rules or, for media, of faces.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Parameters(Vec<(i32, Row)>);

impl Parameters {
    #[inline]
    fn search(&self, number: i32) -> Result<usize, usize> {
        self.0.binary_search_by_key(&number, |entry| entry.0)
    }

    /// It is empty if nothing has been set.
    #[inline]
    pub fn row(&self, number: i32) -> &Row {
        static EMPTY: Row = Row(Vec::new());
        self.search(number).map_or(&EMPTY, |index| &self.0[index].1)
    }

    /// The row, which is made to reach that length.
    #[inline]
    pub fn row_mut(&mut self, number: i32, length: usize) -> &mut Row {
        let index = self.search(number).unwrap_or_else(|index| {
            self.0.reserve_exact(1);
            self.0.insert(index, (number, Row::default()));
            index
        });
        let row = &mut self.0[index].1;
        if !row.reaches(length) {
            row.0.reserve_exact(length - row.0.len());
            row.0.resize(length, Setting::Unset);
        }
        row
    }

    pub fn remove(&mut self, number: i32) {
        if let Ok(index) = self.search(number) {
            self.0.remove(index);
        }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        let of_text = |it: &Setting<Buffer>| if let Setting::Text(text) = it { text.0.capacity() } else { 0 };
        vector_bytes(&self.0, |(_, row)| vector_bytes(&row.0, of_text))
    }
}

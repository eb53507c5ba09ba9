//! The values that follow a rule in a list: their types, their defaults, and how each is brought within its range.

use lunatik_engine::ValueRef;
use lunatik_world_model::{Key, Rotation, Setting, Vector, cut};

/// The least that a cut leaves of a shape.
const SLIVER: f32 = 0.02;

#[derive(Clone, Copy)]
pub(super) enum Range {
    Integer(i32, i32),
    Boolean,
    Float(f32, f32),
    /// A fraction that is kept in a byte.
    Byte,
    Vector(f32, f32),
    /// A vector whose z is zero.
    Flat(f32, f32),
    /// Where a cut begins and ends.
    Span,
    Rotation,
    /// Of so many bytes at most.
    Text(usize),
    /// A key, or the name of an item of that kind, which has that word.
    Asset(i32, &'static str),
}

#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub range: Range,
    pub default: Setting<&'static str>,
    /// Whether the empty string will do, for no value.
    pub is_optional: bool,
}

/// NaN counts as zero.
#[inline]
pub fn clamp(number: f32, low: f32, high: f32) -> f32 {
    (if number.is_nan() { 0.0 } else { number }).clamp(low, high)
}

impl Slot {
    pub const fn new(range: Range) -> Self {
        let default = match range {
            Range::Integer(..) | Range::Boolean => Setting::Integer(0),
            Range::Float(..) | Range::Byte => Setting::Float(0.0),
            Range::Vector(..) | Range::Flat(..) => Setting::Vector(Vector::ZERO),
            Range::Span => Setting::Vector(Vector::new(0.0, 1.0, 0.0)),
            Range::Rotation => Setting::Rotation(Rotation::IDENTITY),
            Range::Text(_) => Setting::Text(""),
            Range::Asset(..) => Setting::Asset(Key::NULL),
        };
        Self { range, default, is_optional: false }
    }

    /// The same with another default.
    pub const fn or(self, default: Setting<&'static str>) -> Self {
        Self { default, ..self }
    }

    pub const fn optional(self) -> Self {
        Self { default: Setting::Text(""), is_optional: true, ..self }
    }

    /// As an error names it.
    pub fn type_name(&self) -> &'static str {
        match self.range {
            Range::Integer(..) | Range::Boolean => "an integer",
            Range::Float(..) | Range::Byte => "a float",
            Range::Vector(..) | Range::Flat(..) | Range::Span => "a vector",
            Range::Rotation => "a rotation",
            Range::Text(_) | Range::Asset(..) => "a string",
        }
    }

    /// The nearest value in its range, unless the type is wrong. An asset is still a text.
    #[inline(always)]
    pub fn clean<'a>(&self, value: ValueRef<'a>) -> Option<Setting<&'a str>> {
        let value = match (self.range, value) {
            (Range::Float(..) | Range::Byte, ValueRef::Integer(integer)) => ValueRef::Float(integer as f32),
            (_, ValueRef::Key(text)) => ValueRef::String(text),
            _ => value,
        };
        Some(match (self.range, value) {
            (Range::Integer(low, high), ValueRef::Integer(it)) => Setting::Integer(it.clamp(low, high)),
            (Range::Boolean, ValueRef::Integer(it)) => Setting::Integer((it != 0).into()),
            (Range::Float(low, high), ValueRef::Float(it)) => Setting::Float(clamp(it, low, high)),
            (Range::Byte, ValueRef::Float(it)) => Setting::Float(f32::from((it * 255.0 + 0.5) as u8) / 255.0),
            (Range::Vector(low, high), ValueRef::Vector(it)) => {
                Setting::Vector(Vector::from(it).map(|member| clamp(member, low, high)))
            }
            (Range::Flat(low, high), ValueRef::Vector([x, y, _])) => {
                Setting::Vector(Vector::new(clamp(x, low, high), clamp(y, low, high), 0.0))
            }
            (Range::Span, ValueRef::Vector([begin, end, _])) => {
                let end = clamp(end, SLIVER, 1.0);
                Setting::Vector(Vector::new(clamp(begin, 0.0, end - SLIVER), end, 0.0))
            }
            (Range::Rotation, ValueRef::Rotation(it)) => {
                Setting::Rotation(Rotation::from(it).normalised().unwrap_or_default())
            }
            (Range::Text(bytes), ValueRef::String(text)) => Setting::Text(cut(text, bytes)),
            (Range::Asset(..), ValueRef::String(text)) => Setting::Text(text),
            (_, ValueRef::String("")) if self.is_optional => Setting::Text(""),
            _ => return None,
        })
    }
}

/// The key that a text spells, which may be the null one.
pub(super) fn spelled_key(text: &str) -> Option<Key> {
    Some(Key::parse(text)).filter(|key| !key.is_null() || text == lunatik_lso::lsl::NULL_KEY)
}

/// Lends `take` a value as a script reads it.
#[inline]
pub(super) fn lend(setting: Setting<&str>, take: &mut impl FnMut(ValueRef)) {
    match setting {
        Setting::Unset => {}
        Setting::Integer(integer) => take(ValueRef::Integer(integer)),
        Setting::Float(float) => take(ValueRef::Float(float)),
        Setting::Vector(vector) => take(ValueRef::Vector(vector.members())),
        Setting::Rotation(rotation) => take(ValueRef::Rotation(rotation.members())),
        Setting::Asset(key) => key.with_text(|text| take(ValueRef::String(text))),
        Setting::Text(text) => take(ValueRef::String(text)),
    }
}

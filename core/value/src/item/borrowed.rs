//! Values that are borrowed from a script or from a host, so that neither side copies what it only reads.

use std::collections::BTreeMap;
use std::fmt;

use lunatik_lso::{Type, Value};

use crate::{Element, Item};

/// Owned copies share a text that is longer than this.
pub const LONG_TEXT: usize = 64;

/// A borrowed LSL value.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum ValueRef<'a> {
    Integer(i32),
    Float(f32),
    String(&'a str),
    Key(&'a str),
    Vector([f32; 3]),
    Rotation([f32; 4]),
    List(ListRef<'a>),
}

impl ValueRef<'_> {
    /// Its type.
    #[inline]
    pub fn ty(&self) -> Type {
        match self {
            Self::Integer(_) => Type::Integer,
            Self::Float(_) => Type::Float,
            Self::String(_) => Type::String,
            Self::Key(_) => Type::Key,
            Self::Vector(_) => Type::Vector,
            Self::Rotation(_) => Type::Rotation,
            Self::List(_) => Type::List,
        }
    }

    /// An owned copy.
    #[inline(always)]
    pub fn to_value(&self) -> Value {
        match *self {
            Self::Integer(integer) => Value::Integer(integer),
            Self::Float(float) => Value::Float(float),
            Self::String(text) => Value::String(text.into()),
            Self::Key(text) => Value::Key(text.into()),
            Self::Vector(members) => Value::Vector(members),
            Self::Rotation(members) => Value::Rotation(members),
            Self::List(ListRef(Items::Script(items))) => copy_out(items),
            Self::List(ListRef(Items::Host(values))) => Value::List(values.into()),
        }
    }
}

/// A long text that a list holds many times counts once for the script, so it is copied once too.
fn copy_out(items: &[Item]) -> Value {
    let mut copies = BTreeMap::new();
    let copy = |item: &Item| match item.get() {
        Element::String(text) | Element::Key(text) if text.len() > LONG_TEXT => {
            copies.entry((text.as_ptr(), text.is_key())).or_insert_with(|| item.to_value()).clone()
        }
        _ => item.to_value(),
    };
    Value::List(items.iter().map(copy).collect())
}

impl<'a> From<&'a Value> for ValueRef<'a> {
    #[inline]
    fn from(value: &'a Value) -> Self {
        match value {
            Value::Integer(integer) => Self::Integer(*integer),
            Value::Float(float) => Self::Float(*float),
            Value::String(text) => Self::String(text),
            Value::Key(text) => Self::Key(text),
            Value::Vector(members) => Self::Vector(*members),
            Value::Rotation(members) => Self::Rotation(*members),
            Value::List(values) => Self::List(values[..].into()),
        }
    }
}

impl<'a> From<&'a Item> for ValueRef<'a> {
    #[inline(always)]
    fn from(item: &'a Item) -> Self {
        match item.get() {
            Element::Integer(integer) => Self::Integer(integer),
            Element::Float(float) => Self::Float(float),
            Element::String(text) => Self::String(text.as_str()),
            Element::Key(text) => Self::Key(text.as_str()),
            Element::Vector(members) => Self::Vector(members),
            Element::Rotation(members) => Self::Rotation(members),
        }
    }
}

/// A borrowed list: a script's, or a host's slice of values.
#[derive(Clone, Copy)]
pub struct ListRef<'a>(Items<'a>);

#[derive(Clone, Copy)]
enum Items<'a> {
    Script(&'a [Item]),
    Host(&'a [Value]),
}

impl<'a> ListRef<'a> {
    /// How many items it has.
    #[inline]
    pub fn len(&self) -> usize {
        match self.0 {
            Items::Script(items) => items.len(),
            Items::Host(values) => values.len(),
        }
    }

    /// Whether it has no items.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes of its texts, each as often as it holds it.
    #[inline]
    pub fn text_bytes(&self) -> usize {
        match self.0 {
            Items::Script(items) => items.iter().map(Item::text_bytes).sum(),
            Items::Host(values) => values.iter().map(Value::text_bytes).sum(),
        }
    }

    /// Whether it holds a list, as only a host's can.
    #[inline]
    pub fn is_nested(&self) -> bool {
        matches!(self.0, Items::Host(values) if values.iter().any(|value| value.ty() == Type::List))
    }

    /// The item of that index.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<ValueRef<'a>> {
        match self.0 {
            Items::Script(items) => items.get(index).map(ValueRef::from),
            Items::Host(values) => values.get(index).map(ValueRef::from),
        }
    }

    /// Its items, in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = ValueRef<'a>> + DoubleEndedIterator + use<'a> {
        let list = *self;
        (0..list.len()).map(
            #[inline(always)]
            move |index| list.get(index).expect("the index is below the length"),
        )
    }
}

impl<'a> From<&'a [Value]> for ListRef<'a> {
    #[inline]
    fn from(values: &'a [Value]) -> Self {
        Self(Items::Host(values))
    }
}

impl<'a> From<&'a [Item]> for ListRef<'a> {
    #[inline]
    fn from(items: &'a [Item]) -> Self {
        Self(Items::Script(items))
    }
}

impl fmt::Debug for ListRef<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_list().entries(self.iter()).finish()
    }
}

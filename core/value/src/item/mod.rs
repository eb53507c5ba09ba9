//! The elements of lists, each one word: see [`layout`].

pub(crate) mod borrowed;
mod join;

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::{ptr, slice};

use lunatik_lso::{Type, Value};

use crate::bytes::position_of_word;
use crate::layout::{
    self, BOXED, COUNTED, FLOAT, FLOATS, HEADER_BYTES, Header, INTEGER, LENGTH_SHIFT, ROTATION, SHORT_TEXT,
};
use crate::meter::{self, Result};
use crate::{Text, ValueRef, block};

pub(crate) const FLOATS_BLOCK: usize = HEADER_BYTES + size_of::<[f32; 4]>();

/// An owned element of a list.
#[repr(transparent)]
pub struct Item(u64, PhantomData<*const ()>);

owns_handle!(Item, get);

/// What an [`Item`] holds.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Element<'a> {
    Integer(i32),
    Float(f32),
    String(&'a Text),
    Key(&'a Text),
    Vector([f32; 3]),
    Rotation([f32; 4]),
}

impl Item {
    /// An integer.
    #[inline(always)]
    pub fn integer(value: i32) -> Self {
        Self(u64::from(value as u32) << 32 | INTEGER, PhantomData)
    }

    /// A float.
    #[inline(always)]
    pub fn float(value: f32) -> Self {
        Self(u64::from(value.to_bits()) << 32 | FLOAT, PhantomData)
    }

    /// A key or a string, whichever the text was made as.
    #[inline(always)]
    pub fn text(text: Text) -> Self {
        Self(text.into_bits(), PhantomData)
    }

    /// Lends `read` a text as a key, or else as a string.
    #[inline(always)]
    pub fn with_text<R>(text: &Text, is_key: bool, read: impl FnOnce(&Self) -> R) -> R {
        let bits = text.bits() & !layout::KEY | if is_key { layout::KEY } else { 0 };
        read(&ManuallyDrop::new(Self(bits, PhantomData)))
    }

    /// A vector.
    #[inline]
    pub fn vector([x, y, z]: [f32; 3]) -> Result<Self> {
        Self::floats([x, y, z, 0.0], 0)
    }

    /// A rotation.
    #[inline]
    pub fn rotation(members: [f32; 4]) -> Result<Self> {
        Self::floats(members, ROTATION)
    }

    #[inline]
    fn floats(members: [f32; 4], tag: u64) -> Result<Self> {
        let header = block::acquire(FLOATS_BLOCK, floats_cost(tag))?;
        // SAFETY: it has that size.
        Ok(unsafe { Self::floats_in(header, members, tag) })
    }

    /// # Safety
    /// The block is a new one of [`FLOATS_BLOCK`] bytes.
    #[inline(always)]
    pub(crate) unsafe fn floats_in(header: *mut Header, members: [f32; 4], tag: u64) -> Self {
        // SAFETY: the block has the capacity for a header and four floats.
        unsafe {
            header.write(Header { references: 1, length: 4, capacity: 4, summary: 0 });
            layout::payload::<[f32; 4]>(header).write(members);
        }
        Self(layout::handle(header, COUNTED | FLOATS | tag), PhantomData)
    }

    /// A copy of a plain value.
    ///
    /// # Panics
    /// If it is a list, as lists don't nest.
    #[inline]
    pub fn copy_of<'a>(value: impl Into<ValueRef<'a>>) -> Result<Self> {
        match value.into() {
            ValueRef::Integer(integer) => Ok(Self::integer(integer)),
            ValueRef::Float(float) => Ok(Self::float(float)),
            ValueRef::String(text) => Text::new(text).map(Self::text),
            ValueRef::Key(text) => Ok(Self::text(Text::new(text)?.with_key_mark(true))),
            ValueRef::Vector(members) => Self::vector(members),
            ValueRef::Rotation(members) => Self::rotation(members),
            ValueRef::List(_) => panic!("a list inside a list"),
        }
    }

    /// A plain copy.
    pub fn to_value(&self) -> Value {
        ValueRef::from(self).to_value()
    }

    /// Its handle, which is only borrowed.
    #[inline(always)]
    pub fn bits(&self) -> u64 {
        self.0
    }

    /// What it holds.
    #[inline(always)]
    pub fn get(&self) -> Element<'_> {
        let word = (self.0 >> 32) as u32;
        match self.0 & 0xff {
            INTEGER => Element::Integer(word as i32),
            FLOAT => Element::Float(f32::from_bits(word)),
            tag if tag & (BOXED | FLOATS) == BOXED | FLOATS => {
                // SAFETY: such a handle points to four floats.
                let [x, y, z, s] = unsafe { layout::payload::<[f32; 4]>(layout::header(self.0)).read() };
                if tag & ROTATION == 0 { Element::Vector([x, y, z]) } else { Element::Rotation([x, y, z, s]) }
            }
            _ => {
                // SAFETY: both types are a bare handle, and every other handle is a text's.
                let text = unsafe { &*ptr::from_ref(self).cast::<Text>() };
                if text.is_key() { Element::Key(text) } else { Element::String(text) }
            }
        }
    }

    /// Its only character, if it is a string of one that is ASCII.
    #[inline(always)]
    pub fn as_byte(&self) -> Option<u8> {
        (self.0 as u8 == 1 << LENGTH_SHIFT).then_some((self.0 >> 8) as u8)
    }

    /// The bytes of its text, if it is one.
    #[inline(always)]
    pub fn text_bytes(&self) -> usize {
        if self.0 & BOXED == 0 {
            // These bits are clear in a number.
            (self.0 >> LENGTH_SHIFT) as usize & SHORT_TEXT
        } else if self.0 & FLOATS == 0 {
            // SAFETY: a boxed handle points to a header.
            unsafe { (*layout::header(self.0)).length as usize }
        } else {
            0
        }
    }

    /// Its type.
    #[inline]
    pub fn ty(&self) -> Type {
        match self.get() {
            Element::Integer(_) => Type::Integer,
            Element::Float(_) => Type::Float,
            Element::String(_) => Type::String,
            Element::Key(_) => Type::Key,
            Element::Vector(_) => Type::Vector,
            Element::Rotation(_) => Type::Rotation,
        }
    }

    /// The index of the first of `items` that equals this one.
    #[inline]
    pub fn position_in(&self, items: &[Self]) -> Option<usize> {
        let found = match self.get() {
            Element::String(text) | Element::Key(text) if self.0 & BOXED != 0 => {
                self.position_of_boxed(text, items)
            }
            Element::Float(_) | Element::Vector(_) | Element::Rotation(_) => {
                items.iter().position(|item| item == self)
            }
            _ => {
                // SAFETY: an item is a bare handle.
                let words = unsafe { slice::from_raw_parts(items.as_ptr().cast::<u64>(), items.len()) };
                position_of_word(words, self.0)
            }
        };
        meter::spend_on_items(found.unwrap_or(items.len()));
        found
    }

    /// Most texts that differ do so in their last eight bytes, or in the eight before their middle.
    fn position_of_boxed(&self, wanted: &Text, items: &[Self]) -> Option<usize> {
        const KIND: u64 = BOXED | FLOATS | layout::KEY;
        // SAFETY: called only for a boxed text, and each word lies in its header and payload.
        let samples = |handle: u64| unsafe {
            let header = layout::header(handle);
            let word_before =
                |end: usize| layout::payload::<u8>(header).add(end).sub(8).cast::<u64>().read_unaligned();
            let length = (*header).length as usize;
            [word_before(length), word_before(length / 2)]
        };
        let (own, [ending, middle]) = (self.0, samples(self.0));
        // The last four bytes of a header are the same for equal texts.
        let significant = if wanted.len() < 8 { u64::MAX << 32 } else { u64::MAX };
        // A long text is most often a key, whose ending says enough.
        let needs_middle = wanted.len() < 32;
        let may_be_equal = |item: &Self| {
            (item.0 ^ own) & KIND == 0 && {
                let other = samples(item.0);
                ((other[0] ^ ending) | if needs_middle { other[1] ^ middle } else { 0 }) & significant == 0
            }
        };
        // SAFETY: an item of a boxed text's kind is a bare handle of one.
        let is_equal = |item: &Self| unsafe { &*ptr::from_ref(item).cast::<Text>() } == wanted;
        let mut start = 0;
        loop {
            let has_none = |four: &&[Self; 4]| !four.iter().any(may_be_equal);
            start += 4 * items[start..].as_chunks().0.iter().take_while(has_none).count();
            start += items[start..].iter().position(may_be_equal)?;
            if is_equal(&items[start]) {
                return Some(start);
            }
            start += 1;
        }
    }

    /// # Safety
    /// The handle was the last one of a counted item.
    pub(crate) unsafe fn free(handle: u64) {
        // SAFETY: the caller had the last handle, whose tag says where the block came from.
        unsafe {
            if handle & FLOATS == 0 {
                Text::free(handle);
            } else {
                block::release(layout::header(handle), FLOATS_BLOCK, floats_cost(handle));
            }
        }
    }
}

/// The part of a vector's or rotation's size that its place in a list does not count.
pub(crate) fn floats_cost(tag: u64) -> usize {
    if tag & ROTATION == 0 { 8 } else { 12 }
}

/// As searching a list compares: the types must be the same, and a NaN float finds a NaN.
impl PartialEq for Item {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        // An integer or a short text has one form only.
        if self.0 & other.0 & BOXED == 0 && self.0 & 0xff != FLOAT {
            return self.0 == other.0;
        }
        match (self.get(), other.get()) {
            (Element::Float(a), Element::Float(b)) => a == b || a.is_nan() && b.is_nan(),
            (Element::String(a), Element::String(b)) | (Element::Key(a), Element::Key(b)) => a == b,
            (Element::Vector(a), Element::Vector(b)) => a == b,
            (Element::Rotation(a), Element::Rotation(b)) => a == b,
            _ => false,
        }
    }
}

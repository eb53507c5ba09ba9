//! Arguments for any number of scripts, in one allocation. They are laid out as registers hold them, so that a
//! script's copy is a few moves, and no text is measured twice.

use std::sync::Arc;
use std::{ptr, slice};

use lunatik_lso::{Type, Value};

use crate::layout::{KEY, LENGTH_SHIFT};
use crate::meter::Result;
use crate::{Text, ValueRef, bytes};

/// The most members that a packet holds.
const MOST_MEMBERS: usize = 15;

/// Values of any type but a list, which threads may share.
///
/// Its first word has the count of the members in its low byte, and above that a bit for each that is a boxed text.
/// The members follow, and then those texts. The member of one is its place, shifted left by 8, and its key mark. At
/// that place is a word with its length and its excess, and then its bytes.
#[derive(Clone, Debug)]
pub struct Packet(Arc<[u64]>);

impl Packet {
    /// Gives `None` if there is a list, or too much.
    #[inline(always)]
    pub fn new(values: &[ValueRef]) -> Option<Self> {
        let (mut count, mut text_words) = (0, 0);
        for value in values {
            count += match value {
                ValueRef::Integer(_) | ValueRef::Float(_) => 1,
                ValueRef::String(text) | ValueRef::Key(text) => {
                    text_words += 2 + u32::try_from(text.len()).ok()? as usize / 8;
                    1
                }
                ValueRef::Vector(members) => members.len(),
                ValueRef::Rotation(members) => members.len(),
                ValueRef::List(_) => return None,
            };
        }
        let words =
            Arc::<[u64]>::new_uninit_slice((count <= MOST_MEMBERS).then_some(1 + count + text_words)?);
        let start = Arc::as_ptr(&words).cast::<u64>().cast_mut();
        let (mut head, mut next, mut place) = (count as u64, 0, 1 + count);
        // SAFETY: nothing shares the words yet. They were counted above, and each is written here.
        unsafe {
            for value in values {
                let mut put = |bits: u64| {
                    next += 1;
                    start.add(next).write(bits);
                    next - 1
                };
                match *value {
                    ValueRef::Integer(integer) => _ = put((integer as u32).into()),
                    ValueRef::Float(float) => _ = put(float.to_bits().into()),
                    ValueRef::Vector(members) => members.iter().for_each(|it| _ = put(it.to_bits().into())),
                    ValueRef::Rotation(members) => members.iter().for_each(|it| _ = put(it.to_bits().into())),
                    ValueRef::String(text) | ValueRef::Key(text) => {
                        let mark = if let ValueRef::Key(_) = value { KEY } else { 0 };
                        let last = place + 1 + text.len() / 8;
                        start.add(last).write(0);
                        start.add(place).write(0);
                        match Text::unboxed(text) {
                            Some(short) => _ = put(short.into_bits() | mark),
                            None => {
                                head |= 0x100 << put((place as u64) << 8 | mark);
                                write_text(text, start.add(place));
                            }
                        }
                        place = last + 1;
                    }
                    ValueRef::List(_) => {}
                }
            }
            start.write(head);
            Some(Self(words.assume_init()))
        }
    }

    /// Writes copies, which the registers then own. On an error they own nothing.
    #[inline(always)]
    pub fn write(&self, registers: &mut [u64]) -> Result<()> {
        let (count, all_boxed) = (usize::from(self.0[0] as u8), (self.0[0] >> 8) as u32);
        let registers = &mut registers[..count];
        // One by one, as there are too few for a call to pay.
        // SAFETY: they are references.
        registers
            .iter_mut()
            .zip(&self.0[1..])
            .for_each(|(to, &bits)| unsafe { ptr::write_volatile(to, bits) });
        let mut boxed = all_boxed;
        while boxed != 0 {
            let register = &mut registers[boxed.trailing_zeros() as usize];
            // SAFETY: the member is that of a boxed text.
            match unsafe { copy_text(self.0.as_ptr().add((*register >> 8) as usize)) } {
                Ok(text) => *register = text.into_bits() | *register & KEY,
                Err(why) => {
                    // SAFETY: those have been written above.
                    unsafe { release(registers, all_boxed & !boxed) };
                    return Err(why);
                }
            }
            boxed &= boxed - 1;
        }
        Ok(())
    }

    /// Plain copies. `types` are those of the values that it was made of.
    pub fn values(&self, types: &[Type]) -> impl Iterator<Item = Value> {
        let mut members = self.0[1..=usize::from(self.0[0] as u8)].iter().copied().zip(0..);
        types.iter().map(move |ty| {
            let mut next = || members.next().expect("the types are the packet's");
            let mut float = |_| f32::from_bits(next().0 as u32);
            match ty {
                Type::Integer => Value::Integer(next().0 as i32),
                Type::Float => Value::Float(float(0)),
                Type::Vector => Value::Vector(std::array::from_fn(float)),
                Type::Rotation => Value::Rotation(std::array::from_fn(float)),
                Type::String => Value::String(self.text(next())),
                Type::Key => Value::Key(self.text(next())),
                Type::List => unreachable!("a packet holds no list"),
            }
        })
    }

    fn text(&self, (member, index): (u64, u32)) -> Arc<str> {
        if self.0[0] & 0x100 << index == 0 {
            return Text::from_packed(member >> 8, (member >> LENGTH_SHIFT) as usize).as_str().into();
        }
        let words = &self.0[(member >> 8) as usize..];
        // SAFETY: `write_text` has put a text of that length there.
        unsafe {
            str::from_utf8_unchecked(slice::from_raw_parts(
                words[1..].as_ptr().cast(),
                words[0] as u32 as usize,
            ))
        }
        .into()
    }
}

/// # Safety
/// A word and the text fit there.
#[inline(always)]
unsafe fn write_text(text: &str, to: *mut u64) {
    // SAFETY: the caller's promise.
    unsafe {
        to.write(u64::from(bytes::excess(text)) << 32 | text.len() as u64);
        bytes::copy(text.as_bytes(), to.add(1).cast());
    }
}

/// # Safety
/// [`write_text`] has written there.
#[inline(always)]
unsafe fn copy_text(from: *const u64) -> Result<Text> {
    // SAFETY: the caller's promise, and the new text has that length.
    unsafe {
        let (length, excess) = (*from as u32 as usize, (*from >> 32) as u32);
        let (text, to) = Text::allocate(length, excess, 0)?;
        bytes::copy(slice::from_raw_parts(from.add(1).cast(), length), to);
        Ok(text)
    }
}

/// # Safety
/// The registers that have a bit in `texts` own one each.
#[cold]
unsafe fn release(registers: &[u64], texts: u32) {
    for (_, &bits) in registers.iter().enumerate().filter(|(index, _)| texts >> index & 1 != 0) {
        // SAFETY: the caller's promise.
        drop(unsafe { Text::from_bits(bits) });
    }
}

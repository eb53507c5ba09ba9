//! Arguments for any number of scripts, in one allocation. They are laid out as a script holds them, so that its
//! copy is a few moves, and no text is measured twice.

use std::mem::MaybeUninit;
use std::sync::Arc;
use std::{ptr, slice};

use lunatik_lso::{Type, Value};

use crate::layout::{self, COUNTED, HEADER_BYTES, Header, KEY, LENGTH_SHIFT, TEXT_COST};
use crate::meter::{LARGEST_OBJECT, Result};
use crate::text::storage;
use crate::{Text, ValueRef, block, bytes};

const MEMBERS: usize = 4;
/// So many bytes can be read from the start of any text's header.
const PIECE_BYTES: usize = 64;

/// The members are as registers hold them, but that of a boxed text is its key mark and the offset of its header.
struct Head {
    members: [u64; MEMBERS],
    /// A bit for each member that is a boxed text.
    boxed: u32,
}

/// Up to four integers and texts, which threads may share. It is a [`Head`], and then each boxed text.
#[derive(Clone, Debug)]
pub struct Packet(Arc<[MaybeUninit<u64>]>);

/// The bytes that a boxed text takes in a packet.
#[inline(always)]
fn extent(text: &str) -> usize {
    ((HEADER_BYTES + text.len() + 7) & !7).max(PIECE_BYTES)
}

/// Runs the code for each member. As a loop it would not be unrolled, and would test types that are known.
macro_rules! for_each_member {
    ($index:ident, $code:expr) => {
        for_each_member!($index, $code, 0 1 2 3)
    };
    ($index:ident, $code:expr, $($number:literal)*) => {{ $({ let $index: usize = $number; $code })* }};
}

impl Packet {
    /// Gives `None` for a value of another type, or a text that no script could hold.
    #[inline(always)]
    pub fn new<const N: usize>(values: &[ValueRef; N]) -> Option<Self> {
        const { assert!(N <= MEMBERS) };
        let (mut head, mut size) = (Head { members: [0; _], boxed: 0 }, size_of::<Head>());
        for_each_member!(
            index,
            head.members[index] = match values.get(index) {
                None => 0,
                Some(&ValueRef::Integer(integer)) => (integer as u32).into(),
                Some(value @ (ValueRef::String(text) | ValueRef::Key(text))) => {
                    let mark = if let ValueRef::Key(_) = value { KEY } else { 0 };
                    mark | match Text::unboxed(text) {
                        Some(short) => short.into_bits(),
                        None => {
                            (head.boxed, size) = (head.boxed | 1 << index, size + extent(text));
                            (size - extent(text)) as u64
                        }
                    }
                }
                Some(_) => return None,
            }
        );
        let words = Arc::<[u64]>::new_uninit_slice((size <= LARGEST_OBJECT).then_some(size / 8)?);
        let start = Arc::as_ptr(&words).cast::<Header>().cast_mut();
        // SAFETY: nothing shares the words yet, and they have the size of the head and of each text at its offset.
        unsafe {
            for_each_member!(
                index,
                if let Some(ValueRef::String(text) | ValueRef::Key(text)) = values.get(index)
                    && head.boxed >> index & 1 != 0
                {
                    let header = start.byte_add((head.members[index] & !KEY) as usize);
                    header.write(storage::header(
                        text.len(),
                        bytes::excess(text),
                        storage::size_for(text.len()),
                    ));
                    bytes::copy(text.as_bytes(), layout::payload(header));
                }
            );
            start.cast::<Head>().write(head);
        }
        Some(Self(words))
    }

    #[inline(always)]
    fn head(&self) -> &Head {
        // SAFETY: `new` wrote it.
        unsafe { &*self.0.as_ptr().cast() }
    }

    /// The header of the boxed text that has that member.
    #[inline(always)]
    fn header(&self, member: u64) -> *mut Header {
        self.0.as_ptr().cast::<Header>().cast_mut().wrapping_byte_add((member & !KEY) as usize)
    }

    /// Fills four registers, which then own copies of the texts. On an error they own nothing.
    #[inline(always)]
    pub fn write(&self, registers: &mut [u64]) -> Result<()> {
        let registers = registers.first_chunk_mut::<MEMBERS>().expect("a frame has outgoing registers");
        *registers = self.head().members;
        let mut boxed = self.head().boxed;
        while boxed != 0 {
            let index = boxed.trailing_zeros() as usize % MEMBERS;
            let member = self.head().members[index];
            // SAFETY: the member is that of a boxed text.
            match unsafe { copy_text(self.header(member)) } {
                Ok(header) => registers[index] = layout::handle(header, COUNTED | member & KEY),
                Err(why) => {
                    // SAFETY: those have been written above.
                    unsafe { release(registers, self.head().boxed & !boxed) };
                    return Err(why);
                }
            }
            boxed &= boxed - 1;
        }
        Ok(())
    }

    /// Plain copies. `types` are those of the values that it was made of.
    pub fn values(&self, types: &[Type]) -> impl Iterator<Item = Value> {
        types.iter().zip(self.head().members).enumerate().map(|(index, (ty, member))| match ty {
            Type::String => Value::String(self.text(index, member)),
            Type::Key => Value::Key(self.text(index, member)),
            _ => Value::Integer(member as i32),
        })
    }

    fn text(&self, index: usize, member: u64) -> Arc<str> {
        if self.head().boxed >> index & 1 == 0 {
            return Text::from_packed(member >> 8, (member >> LENGTH_SHIFT) as usize).as_str().into();
        }
        let header = self.header(member);
        // SAFETY: `new` has put a text there.
        unsafe {
            str::from_utf8_unchecked(slice::from_raw_parts(
                layout::payload(header),
                (*header).length as usize,
            ))
        }
        .into()
    }
}

/// # Safety
/// It is the header of a text in a packet.
#[inline(always)]
unsafe fn copy_text(from: *mut Header) -> Result<*mut Header> {
    // SAFETY: the caller's promise, and the header is that of a block of this size.
    unsafe {
        let (length, size) = ((*from).length as usize, HEADER_BYTES + (*from).capacity as usize);
        if size > PIECE_BYTES {
            return copy_long_text(from);
        }
        let to = block::acquire(size, TEXT_COST + length)?;
        let copy = |bytes| ptr::copy_nonoverlapping(from.cast::<u8>(), to.cast(), bytes);
        if size == PIECE_BYTES {
            copy(PIECE_BYTES)
        } else {
            copy(PIECE_BYTES / 2)
        }
        Ok(to)
    }
}

/// # Safety
/// As for [`copy_text`].
#[inline(never)]
unsafe fn copy_long_text(from: *mut Header) -> Result<*mut Header> {
    // SAFETY: the caller's promise, and the new text has that length.
    unsafe {
        let length = (*from).length as usize;
        let to = storage::allocate(length, (*from).summary, 0, 0)?;
        ptr::copy_nonoverlapping(layout::payload::<u8>(from), layout::payload(to), length);
        Ok(to)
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

//! Arguments for any number of scripts, in one allocation. They are laid out as a script holds them, so that its
//! copy is a few moves, and no text is measured twice.

use std::mem::MaybeUninit;
use std::sync::Arc;
use std::{ptr, slice};

use lunatik_lso::{Type, Value};

use crate::layout::{self, COUNTED, HEADER_BYTES, Header, KEY, LENGTH_SHIFT, TEXT_COST};
use crate::meter::{LARGEST_OBJECT, Result, spend_on_bytes};
use crate::{Text, ValueRef, block, bytes};

const MEMBERS: usize = 4;
/// So many bytes can be read from the start of any text's header.
const PIECE_BYTES: usize = 64;

/// The members are as registers hold them, but that of a boxed text is its key mark and the offset of its header.
#[repr(C, align(16))]
struct Head {
    members: [u64; MEMBERS],
    /// A bit for each member that is a boxed text.
    boxed: u32,
}

/// A packet is measured in these, which aligns its headers.
type Chunk = MaybeUninit<Header>;

/// Up to four integers and texts, which threads may share. It is a [`Head`], and then each boxed text.
#[derive(Clone, Debug)]
pub struct Packet(Arc<[Chunk]>);

/// The bytes that a boxed text takes in a packet.
#[inline(always)]
fn extent(text: &str) -> usize {
    (HEADER_BYTES + text.len()).next_multiple_of(size_of::<Chunk>()).max(PIECE_BYTES)
}

impl Packet {
    /// Gives `None` for a value of another type, or a text that no script could hold.
    #[inline(always)]
    pub fn new<const N: usize>(values: [ValueRef; N]) -> Option<Self> {
        const { assert!(N <= MEMBERS) };
        let (mut head, mut texts, mut size) =
            (Head { members: [0; _], boxed: 0 }, [""; N], size_of::<Head>());
        for (index, value) in values.into_iter().enumerate() {
            let (text, mark) = match value {
                ValueRef::Integer(integer) => {
                    head.members[index] = (integer as u32).into();
                    continue;
                }
                ValueRef::String(text) => (text, 0),
                ValueRef::Key(text) => (text, KEY),
                _ => return None,
            };
            if let Some(short) = Text::unboxed(text) {
                head.members[index] = short.into_bits() | mark;
            } else {
                head.members[index] = size as u64 | mark;
                (head.boxed, texts[index], size) = (head.boxed | 1 << index, text, size + extent(text));
            }
        }
        let chunks =
            Arc::<[Header]>::new_uninit_slice((size <= LARGEST_OBJECT).then_some(size / size_of::<Chunk>())?);
        let start = Arc::as_ptr(&chunks).cast::<Header>().cast_mut();
        // SAFETY: nothing shares the chunks yet, and they have the size of the head and of each text at its offset.
        unsafe {
            for (text, member) in texts.into_iter().zip(head.members).filter(|(text, _)| !text.is_empty()) {
                let header = start.byte_add((member & !KEY) as usize);
                header.write(Text::header_for(text.len(), bytes::excess(text)));
                bytes::copy(text.as_bytes(), layout::payload(header));
            }
            start.cast::<Head>().write(head);
        }
        Some(Self(chunks))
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
        let to = block::acquire(size, TEXT_COST + length)?;
        let copy = |bytes| ptr::copy_nonoverlapping(from.cast::<u8>(), to.cast(), bytes);
        match size {
            PIECE_BYTES => copy(PIECE_BYTES),
            ..PIECE_BYTES => copy(PIECE_BYTES / 2),
            _ => {
                spend_on_bytes(length);
                copy(HEADER_BYTES + length);
            }
        }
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

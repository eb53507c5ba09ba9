//! Immortal values. Their handles are not counted, so every instance of an image shares them, on any
//! thread, and none may change them.

use std::mem::{self, ManuallyDrop};
use std::{alloc, ptr};

use crate::layout::{self, ADDRESS, COUNTED, FLOATS, HEADER_BYTES, Header};
use crate::text::storage;
use crate::{List, Text, block};

/// Owns immortal values. The handles that it gives out are valid until it is dropped.
#[derive(Debug, Default)]
pub struct Constants {
    blocks: Vec<(*mut Header, usize)>,
    bytes: usize,
}

// SAFETY: the blocks belong to no thread, and are never written after `keep` fills them.
unsafe impl Send for Constants {}

impl Constants {
    /// The bytes that it keeps allocated.
    pub fn footprint(&self) -> usize {
        self.bytes + self.blocks.capacity() * size_of::<(*mut Header, usize)>()
    }

    /// The handle of an immortal copy of a text.
    pub fn text(&mut self, text: &Text) -> u64 {
        self.keep_if_counted(text.bits())
    }

    /// The handle of an immortal copy of a list. Any constants in it must outlive the copy.
    pub fn list(&mut self, list: &List) -> u64 {
        if list.is_empty() {
            return 0;
        }
        let items: Vec<u64> = list.iter().map(|item| self.keep_if_counted(item.bits())).collect();
        let length = items.len() as u32;
        let header = Header { references: 0, length, capacity: length, summary: 0 };
        // SAFETY: the bytes are those of `items`.
        layout::handle(unsafe { self.keep(header, items.as_ptr().cast(), mem::size_of_val(&items[..])) }, 0)
    }

    fn keep_if_counted(&mut self, handle: u64) -> u64 {
        if handle & COUNTED == 0 {
            return handle;
        }
        let source = layout::header(handle);
        // SAFETY: both callers borrow a live handle, whose header says how long its payload and its block are.
        let copy = unsafe {
            let Header { length, capacity, summary, .. } = *source;
            let bytes = match storage::trailing_bytes(&*source) {
                _ if handle & FLOATS != 0 => length as usize * size_of::<f32>(),
                crumbs @ 1.. if summary != 0 => {
                    ManuallyDrop::new(Text::from_bits(handle)).lay_crumbs();
                    capacity as usize + crumbs
                }
                _ => length as usize,
            };
            self.keep(*source, layout::payload(source), bytes)
        };
        layout::handle(copy, handle & !ADDRESS & !COUNTED)
    }

    /// # Safety
    /// `payload` points to that many bytes.
    unsafe fn keep(&mut self, header: Header, payload: *const u8, bytes: usize) -> *mut Header {
        let copy = block::allocate(HEADER_BYTES + bytes);
        self.bytes += HEADER_BYTES + bytes;
        self.blocks.push((copy, HEADER_BYTES + bytes));
        // SAFETY: the new block has the capacity for both.
        unsafe {
            copy.write(header);
            ptr::copy_nonoverlapping(payload, layout::payload(copy), bytes);
        }
        copy
    }
}

impl Drop for Constants {
    fn drop(&mut self) {
        for &(header, size) in &self.blocks {
            // SAFETY: `keep` allocated it with that size.
            unsafe { alloc::dealloc(header.cast(), block::layout(size)) }
        }
    }
}

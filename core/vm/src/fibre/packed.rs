//! The outer frames of a deep stack, with only the registers that each still needs.
//!
//! Those are the locals and operands that the verifier proved, or fewer. A frame counts 8 bytes and 4 for each of
//! them, and here it takes 16 and 8: twice what it counts, whatever the optimiser made of its code.

use lunatik_value::{OutOfMemory, Result, count_allocated, count_freed, ensure_under_cap};

use super::Frame;
use crate::code::Code;

const PAGE_BYTES: usize = 2048;

/// A stack that never moves, and so never needs its memory twice. The installed meter counts its pages.
#[derive(Default)]
struct Paged<T> {
    /// All but the last are full, and none is empty.
    pages: Vec<Vec<T>>,
}

impl<T: Copy> Paged<T> {
    const PAGE: usize = PAGE_BYTES / size_of::<T>();

    fn len(&self) -> usize {
        self.pages.last().map_or(0, |last| (self.pages.len() - 1) * Self::PAGE + last.len())
    }

    fn iter(&self) -> impl DoubleEndedIterator<Item = T> {
        self.pages.iter().flatten().copied()
    }

    fn push(&mut self, item: T) -> Result<()> {
        if let Some(last) = self.pages.last_mut().filter(|last| last.len() < Self::PAGE) {
            last.push(item);
            return Ok(());
        }
        let mut page = Vec::new();
        ensure_under_cap(PAGE_BYTES)?;
        self.pages.try_reserve(1).and(page.try_reserve_exact(Self::PAGE)).map_err(|_| OutOfMemory::Host)?;
        count_allocated(PAGE_BYTES);
        page.push(item);
        self.pages.push(page);
        Ok(())
    }

    fn pop(&mut self) -> Option<T> {
        let item = self.pages.last_mut()?.pop();
        if self.pages.pop_if(|last| last.is_empty()).is_some() {
            count_freed(PAGE_BYTES);
        }
        item
    }
}

#[derive(Clone, Copy, Default)]
struct Header {
    code: *const Code,
    site: u32,
    stack: i32,
}

impl Header {
    fn frame(self) -> Frame {
        // SAFETY: the code outlives its frame, packed or not.
        Frame::new(unsafe { &*self.code }, Some(self.site), 0, self.stack.into())
    }
}

/// Its owner must pop every frame, under its script's meter.
#[derive(Default)]
pub(crate) struct Packed {
    headers: Paged<Header>,
    values: Paged<u64>,
}

impl Packed {
    /// The bytes that it keeps allocated, beside those that the meter counts.
    pub fn footprint(&self) -> usize {
        (self.headers.pages.capacity() + self.values.pages.capacity()) * size_of::<Vec<u64>>()
    }

    /// Outermost first.
    pub fn frames(&self) -> impl DoubleEndedIterator<Item = Frame> {
        self.headers.iter().map(Header::frame)
    }

    /// Takes over a frame that is at rest. After an error it is still the caller's.
    pub fn push(&mut self, frame: &Frame, registers: &[u64]) -> Result<()> {
        let site = frame.site_index(0).expect("a frame at rest has started");
        let header = Header { code: frame.code, site: site as u32, stack: frame.stack as i32 };
        let (before, live) = (self.values.len(), &frame.code().sites[site].live);
        let pushed = live.iter().try_for_each(|&register| self.values.push(registers[usize::from(register)]));
        pushed.and_then(|()| self.headers.push(header)).inspect_err(|_| {
            (before..self.values.len()).for_each(|_| _ = self.values.pop());
        })
    }

    /// Gives up the innermost frame, whose base is the start of `registers`.
    pub fn pop(&mut self, registers: &mut Vec<u64>) -> Option<Frame> {
        let header = self.headers.pop()?;
        let frame = header.frame();
        frame.code().fit(registers, 0);
        for &register in frame.code().sites[header.site as usize].live.iter().rev() {
            registers[usize::from(register)] = self.values.pop().expect("it was pushed with its frame");
        }
        Some(frame)
    }

    /// Shows each frame with its registers, outermost first.
    pub fn for_each(&self, mut show: impl FnMut(&Frame, &[u64])) {
        let (mut values, mut registers) = (self.values.iter(), Vec::new());
        for frame in self.frames() {
            frame.code().fit(&mut registers, 0);
            for (&register, value) in frame.site().live.iter().zip(&mut values) {
                registers[usize::from(register)] = value;
            }
            show(&frame, &registers);
        }
    }

    /// Replaces what each frame counts, outermost first.
    pub fn recount(&mut self, mut stack: impl FnMut(&Frame) -> i64) {
        for header in self.headers.pages.iter_mut().flatten() {
            header.stack = stack(&header.frame()) as i32;
        }
    }
}

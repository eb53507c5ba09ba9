//! The record of one call: its code, where it rests, and what it counts. Its registers lie elsewhere.

use lunatik_ir::{Origin, slots};
use lunatik_lso::BodyId;

use crate::code::{Code, Site};
use crate::instruction::Instruction;

/// A call that has started and not returned.
#[derive(Clone, Copy)]
pub struct Frame {
    /// Kept alive by the script's program, or by the fibre.
    pub(crate) code: *const Code,
    pub(crate) next: *const Instruction,
    /// Its first register, while it is not packed.
    pub(crate) base: usize,
    /// What this frame and all below it count against the memory limit.
    pub stack: i64,
}

impl Frame {
    /// One that is about to start, or that rests at a site.
    #[inline(always)]
    pub(crate) fn new(code: &Code, site: Option<u32>, base: usize, stack: i64) -> Self {
        let mut frame = Self { code, next: code.instructions.as_ptr(), base, stack };
        site.inspect(|&site| frame.rest_at(site));
        frame
    }

    /// The code that it runs.
    #[inline(always)]
    pub fn code(&self) -> &Code {
        // SAFETY: a script drops or rebuilds its frames before it lets go of their program.
        unsafe { &*self.code }
    }

    /// The index of the site that it rests at, unless it has not started. A right `guess` saves the search.
    #[inline(always)]
    pub(crate) fn site_index(&self, guess: usize) -> Option<usize> {
        let code = self.code();
        let position =
            ((self.next.addr() - code.instructions.as_ptr().addr()) / size_of::<Instruction>()) as u32;
        match code.sites.get(guess) {
            _ if position == 0 => None,
            Some(site) if site.position == position => Some(guess),
            _ => Some(code.sites.partition_point(|site| site.position < position)),
        }
    }

    /// The site that it rests at. While no code runs, every frame is at one.
    #[inline]
    pub fn site(&self) -> &Site {
        &self.code().sites[self.site_index(0).expect("a frame at rest has started")]
    }

    /// Where it rests in bytecode, then the inlined calls that led there.
    #[inline]
    pub fn calls(self) -> impl Iterator<Item = (BodyId, Origin)> {
        // SAFETY: as for `code`.
        let code: &Code = unsafe { &*self.code };
        code.chain(self.site().origin)
    }

    /// How much more than `stack` the frames count where it rests, by the calls that were inlined there.
    #[inline]
    pub fn inlined_bytes(&self) -> i64 {
        self.code().scopes[self.site().origin.scope as usize].inlined_bytes.into()
    }

    /// Releases what it owns.
    ///
    /// # Safety
    /// Those are its registers, and it is not used again.
    pub(crate) unsafe fn release(&self, registers: &[u64]) {
        for &(register, ty) in &self.site().owners {
            // SAFETY: the site lists what the frame owns there.
            unsafe { slots::release(registers[usize::from(register)], ty) }
        }
    }

    #[inline]
    pub(crate) fn rest_at(&mut self, site: u32) {
        let code = self.code();
        self.next = &raw const code.instructions[code.sites[site as usize].position as usize];
    }
}

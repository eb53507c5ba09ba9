//! The frames of one handler or call.
//!
//! A fibre is plain data: registers, and a record for each frame. At rest every frame is at one of its
//! code's sites, which says what the registers own. Only the innermost frames, the *window*, have all their
//! registers. The rest are [packed](packed), which changes nothing that a script can see, not even fuel.

mod frame;
mod packed;

use std::sync::Arc;

use lunatik_ir::native::RESULT_REGISTERS;
use lunatik_value::Meter;

pub use frame::Frame;
use packed::Packed;

use crate::code::Code;
use crate::instruction::{Instruction, impossible};
use crate::program::Program;

/// The window holds no more, unless a caller and its callee need them.
const WINDOW_REGISTERS: usize = 1024;
const WINDOW_FRAMES: usize = 128;

/// What few fibres need, and none for longer than one handler.
#[derive(Default)]
struct Extras {
    packed: Packed,
    /// Code of rebuilt frames that the program may not keep.
    continuations: Vec<Arc<Code>>,
    is_on_credit: bool,
}

/// A stack of frames. Its owner must [`clear`](Self::clear) it, or the frames' texts and lists leak.
///
/// If memory to pack a frame is refused, that frame is dropped and the installed meter is exhausted. The fibre
/// must then not run again.
#[derive(Default)]
pub struct Fibre {
    /// At least as long as the top frame's extent.
    pub(crate) registers: Vec<u64>,
    /// The window.
    pub(crate) frames: Vec<Frame>,
    /// Where a top frame last stopped, and so most likely goes on from.
    pub(crate) last_site: usize,
    extras: Option<Box<Extras>>,
}

/// The top frame's next instruction, registers and stack bytes.
type Cursor = (*const Instruction, *mut u64, i64);

impl Fibre {
    /// The frames that are not packed, outermost first. In a debug variant that is all of them.
    #[inline]
    pub fn window(&self) -> &[Frame] {
        &self.frames
    }

    /// Outermost first.
    #[inline]
    pub fn frames(&self) -> impl DoubleEndedIterator<Item = Frame> {
        self.extras.iter().flat_map(|extras| extras.packed.frames()).chain(self.frames.iter().copied())
    }

    /// The innermost frame.
    #[inline]
    pub fn top(&self) -> Option<Frame> {
        self.frames.last().copied().or_else(|| self.frames().next_back())
    }

    /// What all its frames count against the memory limit.
    #[inline]
    pub fn stack_bytes(&self) -> i64 {
        self.top().map_or(0, |top| top.stack + top.inlined_bytes())
    }

    /// Shows each frame with its registers, outermost first.
    #[inline]
    pub(crate) fn for_each(&self, mut show: impl FnMut(&Frame, &[u64])) {
        self.extras.iter().for_each(|extras| extras.packed.for_each(&mut show));
        self.frames.iter().for_each(|frame| show(frame, self.registers(frame)));
    }

    /// The bytes that it keeps allocated, beside those that the meter counts.
    pub fn footprint(&self) -> usize {
        let of_extras = |it: &Extras| {
            size_of::<Extras>() + it.packed.footprint() + it.continuations.capacity() * size_of::<Arc<Code>>()
        };
        self.registers.capacity() * size_of::<u64>()
            + self.frames.capacity() * size_of::<Frame>()
            + self.extras.as_deref().map_or(0, of_extras)
    }

    /// The registers of a frame of the window.
    pub fn registers(&self, frame: &Frame) -> &[u64] {
        &self.registers[frame.base..]
    }

    /// Keeps code alive until [`clear`](Self::clear) or [`reset`](Self::reset).
    pub(crate) fn keep_alive(&mut self, continuation: Arc<Code>) -> *const Code {
        let code = Arc::as_ptr(&continuation);
        self.extras.get_or_insert_default().continuations.push(continuation);
        code
    }

    /// Drops what it kept for its frames, of which none is left.
    #[inline(always)]
    pub fn reset(&mut self) {
        self.extras = None;
    }

    /// Stops counting the operands of the frames that it has now. Later calls count in full.
    pub fn grant_credit(&mut self, program: &Program) {
        let mut counted = 0;
        let mut recount = |frame: &Frame| {
            let bodies = frame.calls().map(|(body, _)| body);
            counted += bodies.map(|body| i64::from(program.module.frame_bytes(body))).sum::<i64>();
            counted - frame.inlined_bytes()
        };
        let extras = self.extras.get_or_insert_default();
        extras.is_on_credit = true;
        extras.packed.recount(&mut recount);
        self.frames.iter_mut().for_each(|frame| frame.stack = recount(frame));
    }

    /// Whether it has been [granted credit](Self::grant_credit).
    #[inline]
    pub fn is_on_credit(&self) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.is_on_credit)
    }

    /// The first register after the top frame.
    #[inline(always)]
    fn next_base(&self) -> usize {
        self.frames.last().map_or(0, |top| top.base + top.code().frame_registers)
    }

    /// The registers after the top frame, which is not [parked](Self::park).
    #[inline]
    pub fn outgoing(&mut self) -> &mut [u64] {
        let base = self.next_base();
        &mut self.registers[base..]
    }

    #[inline(always)]
    fn fits(&self, registers: usize) -> bool {
        registers <= self.registers.len() && self.frames.len() < self.frames.capacity()
    }

    /// Reserves a frame on top, and gives the registers in which it will find its parameters. They hold
    /// what the outgoing ones did.
    #[inline(always)]
    pub fn reserve(&mut self, code: &Code, program: &Program) -> &mut [u64] {
        if !self.fits(self.next_base() + code.extent) {
            self.grow(code, program);
        }
        self.outgoing()
    }

    /// As [`reserve`](Self::reserve), for a fibre that has no frame.
    #[inline(always)]
    pub fn reserve_first(&mut self, code: &Code, program: &Program) -> &mut [u64] {
        if self.registers.len() < code.extent || self.frames.capacity() == 0 {
            self.grow(code, program);
        }
        &mut self.registers
    }

    /// The registers of the first frame, which hold its result once it has returned.
    #[inline(always)]
    pub fn first_registers(&self) -> &[u64] {
        &self.registers
    }

    /// Whether a fibre that has no frame can start again as it is.
    #[inline(always)]
    pub fn is_reusable(&self) -> bool {
        self.extras.is_none() && !self.is_oversized()
    }

    #[cold]
    fn grow(&mut self, code: &Code, program: &Program) {
        // A debugger looks at any frame at every step.
        let most_registers = if program.debug_polls().is_some() { usize::MAX } else { WINDOW_REGISTERS };
        let is_full = self.next_base() + code.extent > most_registers || self.frames.len() >= WINDOW_FRAMES;
        if is_full && program.debug_polls().is_none() && self.frames.len() > 1 {
            self.pack(self.frames.len() - 1);
            let caller = &mut self.frames[0];
            self.registers.copy_within(caller.base..caller.base + caller.code().extent, 0);
            caller.base = 0;
        }
        let needed = self.next_base() + code.extent;
        let length = needed.next_power_of_two().min(most_registers).max(needed).max(self.registers.len());
        self.registers.reserve_exact(length - self.registers.len());
        self.registers.resize(length, 0);
        self.frames.reserve(1);
    }

    /// Packs so many of the window's outermost frames.
    fn pack(&mut self, count: usize) {
        let packed = &mut self.extras.get_or_insert_default().packed;
        for frame in self.frames.drain(..count) {
            let registers = &self.registers[frame.base..];
            if let Err(why) = packed.push(&frame, registers) {
                Meter::exhaust(why);
                // SAFETY: they are its registers, and it is gone from the window.
                unsafe { frame.release(registers) }
            }
        }
    }

    /// Brings the innermost packed frame into the empty window, and says whether there was one. The first
    /// registers, where its callee has left the result, become its outgoing ones.
    #[inline(always)]
    pub(crate) fn unpack(&mut self) -> bool {
        #[inline(never)]
        fn pop(packed: &mut Packed, registers: &mut Vec<u64>, frames: &mut Vec<Frame>) -> bool {
            let result = registers.first_chunk::<RESULT_REGISTERS>().copied().unwrap_or_default();
            let Some(frame) = packed.pop(registers) else { return false };
            registers[frame.code().frame_registers..][..RESULT_REGISTERS].copy_from_slice(&result);
            frames.push(frame);
            true
        }
        self.extras
            .as_mut()
            .is_some_and(|extras| pop(&mut extras.packed, &mut self.registers, &mut self.frames))
    }

    /// Whether large frames have made its window longer than usual.
    #[inline]
    pub fn is_oversized(&self) -> bool {
        self.registers.len() > WINDOW_REGISTERS
    }

    /// Packs every frame and gives up the window, for a fibre that rests and is oversized.
    #[cold]
    pub fn park(&mut self, program: &Program) {
        if program.debug_polls().is_none() {
            self.pack(self.frames.len());
            (self.registers, self.frames) = Default::default();
        }
    }

    /// Whether a fibre that has a frame is parked.
    #[inline(always)]
    pub fn is_parked(&self) -> bool {
        self.frames.is_empty()
    }

    /// Makes the top frame of a parked fibre ready to run.
    #[cold]
    pub fn unpark(&mut self) {
        self.unpack();
    }

    /// Adds a frame that is about to start, or that rests at a site.
    ///
    /// # Safety
    /// The registers that `reserve` gave hold what the code expects there, and the code outlives the frame.
    #[inline(always)]
    pub(crate) unsafe fn push(&mut self, code: &Code, site: Option<u32>, stack: i64) {
        self.frames.push(Frame::new(code, site, self.next_base(), stack));
    }

    /// Drops every frame, releasing what it owns.
    pub fn clear(&mut self) {
        while let Some(frame) =
            self.frames.pop().or_else(|| self.extras.as_mut()?.packed.pop(&mut self.registers))
        {
            // SAFETY: they are its registers, and it is gone.
            unsafe { frame.release(&self.registers[frame.base..]) }
        }
        self.reset();
    }

    /// # Safety
    /// There is a frame.
    #[inline(always)]
    pub(crate) unsafe fn cursor(&mut self) -> Cursor {
        // SAFETY: the caller's promise; a frame's registers exist.
        unsafe {
            let top = self.frames.last().unwrap_or_else(|| impossible());
            (top.next, self.registers.as_mut_ptr().add(top.base), top.stack)
        }
    }

    /// # Safety
    /// There is a frame, and `next` is in its code.
    #[inline(always)]
    pub(crate) unsafe fn set_next(&mut self, next: *const Instruction) {
        // SAFETY: the caller's promise.
        unsafe { self.frames.last_mut().unwrap_or_else(|| impossible()).next = next }
    }

    /// Starts a call from the top frame, which has that many registers, unless the window must first grow or be
    /// packed.
    ///
    /// # Safety
    /// There is a frame, its outgoing registers hold the arguments, and the callee outlives its frame.
    #[inline(always)]
    pub(crate) unsafe fn try_call(
        &mut self,
        callee: &Code,
        frame_registers: usize,
        stack_bytes: u32,
    ) -> Option<Cursor> {
        // SAFETY: the caller's promise.
        let caller = unsafe { self.frames.last().unwrap_or_else(|| impossible()) };
        let (base, stack) = (caller.base + frame_registers, caller.stack + i64::from(stack_bytes));
        if !self.fits(base + callee.extent) {
            return None;
        }
        self.frames.push(Frame { code: callee, next: callee.instructions.as_ptr(), base, stack });
        Some((callee.instructions.as_ptr(), self.registers.as_mut_ptr().wrapping_add(base), stack))
    }

    /// Forgets the top frame, which has returned, and says whether the window has another.
    #[inline(always)]
    pub(crate) fn pop_frame(&mut self) -> bool {
        self.frames.pop();
        !self.frames.is_empty()
    }
}

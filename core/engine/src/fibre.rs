//! A script's frames, and the loop that hands the top one to a tier.
//!
//! A fibre is plain data: registers, and a record for each frame. At rest every frame is at one of its
//! code's sites, which says what the registers own. Only the innermost frames, the *window*, have all their
//! registers. The rest are [packed](crate::packed), which changes nothing that a script can see, not even fuel.

use std::ptr;
use std::sync::Arc;

use lunatik_value::Meter;
use smallvec::SmallVec;

use crate::code::Code;
use crate::frame::Frame;
use crate::interpreter::{self, Instruction};
use crate::ir::Request;
use crate::native::{Context, FROM_THE_TOP, RESULT_REGISTERS, RETURNED, Spilled, Stop};
use crate::packed::Packed;
use crate::program::{Program, Tier};
use crate::tiering::{NativeEntry, TURN_FUEL};

/// How much of the thread's stack native code may take before it spills and starts again. It is no more than
/// any call into a library might take, so nothing need be known of that stack.
const NATIVE_STACK_BYTES: usize = 8 * 1024;
/// Native code goes on from a poll by refunding its cost, which must not overflow.
const MOST_NATIVE_FUEL: i32 = 1 << 30;

/// The window holds no more, unless a caller and its callee need them.
const WINDOW_REGISTERS: usize = 1024;
const WINDOW_FRAMES: usize = 128;

/// Why a fibre is no longer running.
pub(crate) enum Halt {
    /// The last frame has returned. The result is in the first registers.
    Returned,
    Preempted,
    /// The arguments are in [`Fibre::outgoing`], where the answer goes too.
    Asked(Request),
    MathError,
    OutOfMemory,
}

/// Space that native code needs while it stops.
#[derive(Default)]
pub(crate) struct SpillSpace {
    frame: Vec<u64>,
    spilled: Spilled,
}

impl SpillSpace {
    /// Gives the context all that `native` needs beside the script.
    #[inline(always)]
    fn lend(&mut self, native: &NativeEntry, context: &Context) {
        if self.frame.len() < native.spill_registers {
            self.frame.resize(native.spill_registers, 0);
        }
        context.table.set(ptr::with_exposed_provenance(native.table));
        context.spill_frame.set(self.frame.as_mut_ptr());
        context.spilled.set(&raw mut self.spilled);
        context.stack_limit.set(ptr::from_ref(context).addr().saturating_sub(NATIVE_STACK_BYTES));
    }
}

/// What few fibres need, and none for longer than one handler.
#[derive(Default)]
struct Extras {
    packed: Packed,
    /// Code of rebuilt frames that the program may not keep.
    held: Vec<Arc<Code>>,
    is_on_credit: bool,
}

/// Its owner must [`clear`](Self::clear) it, or the frames' texts and lists leak.
///
/// If memory to pack a frame is refused, that frame is dropped and the installed meter is exhausted. The fibre
/// must then not run again.
#[derive(Default)]
pub(crate) struct Fibre {
    /// At least as long as the top frame's extent.
    registers: Vec<u64>,
    /// The window.
    frames: Vec<Frame>,
    /// Where a top frame last stopped, and so most likely goes on from.
    last_site: usize,
    extras: Option<Box<Extras>>,
}

/// The top frame's next instruction, registers and stack bytes.
type Cursor = (*const Instruction, *mut u64, i64);

impl Fibre {
    /// The frames that are not packed, outermost first. In a debug variant that is all of them.
    pub fn window(&self) -> &[Frame] {
        &self.frames
    }

    /// Outermost first.
    #[inline]
    pub fn frames(&self) -> impl DoubleEndedIterator<Item = Frame> {
        self.extras.iter().flat_map(|extras| extras.packed.frames()).chain(self.frames.iter().copied())
    }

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
    pub fn for_each(&self, mut show: impl FnMut(&Frame, &[u64])) {
        self.extras.iter().for_each(|extras| extras.packed.for_each(&mut show));
        self.frames.iter().for_each(|frame| show(frame, self.registers(frame)));
    }

    /// The bytes that it keeps allocated, beside those that the meter counts.
    pub fn footprint(&self) -> usize {
        let of_extras = |it: &Extras| {
            size_of::<Extras>() + it.packed.footprint() + it.held.capacity() * size_of::<Arc<Code>>()
        };
        self.registers.capacity() * size_of::<u64>()
            + self.frames.capacity() * size_of::<Frame>()
            + self.extras.as_deref().map_or(0, of_extras)
    }

    /// Those of a frame of the window.
    pub fn registers(&self, frame: &Frame) -> &[u64] {
        &self.registers[frame.base..]
    }

    /// Keeps code alive until [`clear`](Self::clear) or [`let_go`](Self::let_go).
    pub fn hold(&mut self, continuation: Arc<Code>) -> *const Code {
        let code = Arc::as_ptr(&continuation);
        self.extras.get_or_insert_default().held.push(continuation);
        code
    }

    /// Drops what it kept for its frames, of which none is left.
    #[inline(always)]
    pub fn let_go(&mut self) {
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
    fn has_room(&self, registers: usize) -> bool {
        registers <= self.registers.len() && self.frames.len() < self.frames.capacity()
    }

    /// Makes room for a frame on top, and gives the registers in which it will find its parameters. They hold
    /// what the outgoing ones did.
    #[inline(always)]
    pub fn reserve(&mut self, code: &Code, program: &Program) -> &mut [u64] {
        if !self.has_room(self.next_base() + code.extent) {
            self.make_room(code, program);
        }
        self.outgoing()
    }

    #[cold]
    fn make_room(&mut self, code: &Code, program: &Program) {
        // A debugger looks at any frame at every step.
        let most_registers = if program.debugging.is_some() { usize::MAX } else { WINDOW_REGISTERS };
        let is_full = self.next_base() + code.extent > most_registers || self.frames.len() >= WINDOW_FRAMES;
        if is_full && program.debugging.is_none() && self.frames.len() > 1 {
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
    fn unpack(&mut self) -> bool {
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

    /// Whether one or two large frames have stretched its window.
    #[inline]
    pub fn is_oversized(&self) -> bool {
        self.registers.len() > WINDOW_REGISTERS
    }

    /// Packs every frame and gives up the window, for a fibre that rests and is oversized.
    #[cold]
    pub fn park(&mut self, program: &Program) {
        if program.debugging.is_none() {
            self.pack(self.frames.len());
            (self.registers, self.frames) = Default::default();
        }
    }

    /// Whether a fibre that has a frame is parked.
    #[inline(always)]
    pub fn is_parked(&self) -> bool {
        self.frames.is_empty()
    }

    #[cold]
    pub fn unpark(&mut self) {
        self.unpack();
    }

    /// Adds a frame that is about to start, or that rests at a site.
    ///
    /// # Safety
    /// The registers that `reserve` gave hold what the code expects there, and the code outlives the frame.
    #[inline(always)]
    pub unsafe fn push(&mut self, code: &Code, site: Option<u32>, stack: i64) {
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
        self.let_go();
    }

    /// Starts the first frame, which counts `stack` bytes, and runs as [`run`](Self::run) does. Native code
    /// that returns without a stop never gets a frame record.
    ///
    /// # Safety
    /// There is no frame, and the registers that `reserve` gave hold the code's parameters. The rest is as
    /// for `run`.
    #[inline(always)]
    pub unsafe fn start(
        &mut self,
        code: &Code,
        stack: i64,
        program: &Program,
        context: &Context,
        space: &mut SpillSpace,
    ) -> Halt {
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(native) = code.native.get() {
                space.lend(native, context);
                let site = (native.entry)(context, self.registers.as_mut_ptr(), FROM_THE_TOP, stack);
                if site == RETURNED {
                    return Halt::Returned;
                }
                self.push(code, Some(site), stack);
                self.note_native_stop(site, program, space);
                if let Some(halt) = self.attend_to_stop(program, context) {
                    return halt;
                }
            } else {
                self.push(code, None, stack);
            }
            self.run(program, context, space)
        }
    }

    /// Runs until something needs the driver.
    ///
    /// # Safety
    /// The top frame is about to start, is at a poll, or has its answer. The frames are of `program`, the
    /// context has their script's globals, and its meter is installed.
    #[inline(always)]
    pub unsafe fn run(&mut self, program: &Program, context: &Context, space: &mut SpillSpace) -> Halt {
        while !self.frames.is_empty() || self.unpack() {
            let top = self.frames.last().expect("there is one");
            let is_reserved = context.meter.room.get() >= top.stack + i64::from(top.code().reserve_bytes);
            // SAFETY: the program keeps its frames' code.
            let code = unsafe { &*top.code };
            if program.options().tier == Tier::Native && code.native.get().is_none() {
                program.compile_before_use(code);
            }
            // SAFETY: the caller's promise; each round leaves the top frame ready again.
            unsafe {
                match code.native.get().filter(|_| is_reserved) {
                    Some(native) if self.run_native(native, program, context, space) => continue,
                    Some(_) => {}
                    None => self.interpret(program, code, context),
                }
                if let Some(halt) = self.attend_to_stop(program, context) {
                    return halt;
                }
            }
        }
        Halt::Returned
    }

    /// Makes the top frame, in which a tier has just stopped, ready to go on, or says why it cannot.
    ///
    /// # Safety
    /// The frames are of `program`, and the stop has not been attended to.
    #[inline(always)]
    unsafe fn attend_to_stop(&mut self, program: &Program, context: &Context) -> Option<Halt> {
        let Some(top) = self.frames.last() else { return (!self.unpack()).then_some(Halt::Returned) };
        self.last_site = top.site_index(self.last_site).expect("a frame that has stopped has started");
        match top.code().sites[self.last_site].stop {
            Stop::Enter if context.meter.room.get() < top.stack => Some(Halt::OutOfMemory),
            Stop::Poll if context.meter.is_exhausted() => Some(Halt::OutOfMemory),
            Stop::Enter | Stop::Poll => (context.meter.fuel.get() < 0).then_some(Halt::Preempted),
            Stop::Call { callee, stack_bytes } => {
                let (callee, stack) = (program.code(callee), top.stack + i64::from(stack_bytes));
                self.reserve(callee, program);
                // SAFETY: either tier has left the arguments in the outgoing registers.
                unsafe { self.push(callee, None, stack) };
                None
            }
            Stop::Ask(request) => Some(Halt::Asked(request)),
            Stop::MathError => Some(Halt::MathError),
            Stop::OutOfMemory => Some(Halt::OutOfMemory),
        }
    }

    /// # Safety
    /// As for [`run`](Self::run), and there is a frame.
    #[inline(always)]
    unsafe fn interpret(&mut self, program: &Program, code: &Code, context: &Context) {
        let (fuel, tier) = (&context.meter.fuel, program.options().tier);
        let before = fuel.get();
        let held_back = if tier == Tier::Interpreter { 0 } else { before.saturating_sub(TURN_FUEL).max(0) };
        fuel.set(before - held_back);
        // SAFETY: `run`'s promise.
        unsafe { interpreter::run(program, self, context) };
        fuel.set(fuel.get() + held_back);
        if tier != Tier::Interpreter {
            let spent = before.abs_diff(fuel.get());
            program.warm(code, spent);
            if let Some(top) = self.frames.last().filter(|top| !ptr::eq(top.code, code)) {
                program.warm(top.code(), spent);
            }
        }
    }

    /// Interprets up to the next stop with the top frames in other code, outermost first, and then gives
    /// those that are left their own again. Says why it cannot go on, if it cannot.
    ///
    /// # Safety
    /// As for [`run`](Self::run). Those frames are at sites, and each twin has their code's registers and sites.
    pub unsafe fn interpret_as<'a>(
        &mut self,
        twins: impl ExactSizeIterator<Item = &'a Code>,
        program: &Program,
        context: &Context,
    ) -> Option<Halt> {
        let first = self.frames.len() - twins.len();
        let swap = |frame: &mut Frame, code: *const Code| {
            let site = frame.site_index(0).expect("a frame at rest has started");
            let own = std::mem::replace(&mut frame.code, code);
            frame.rest_at(site as u32);
            (code, own)
        };
        let swapped: SmallVec<[_; 4]> =
            self.frames[first..].iter_mut().zip(twins).map(|(frame, twin)| swap(frame, twin)).collect();
        // SAFETY: the caller's promise.
        unsafe { interpreter::run(program, self, context) };
        // A frame may have returned, and a new call have taken its place.
        for (frame, (twin, own)) in self.frames.iter_mut().skip(first).zip(swapped) {
            if ptr::eq(frame.code, twin) {
                swap(frame, own);
            }
        }
        // SAFETY: the interpreter has just stopped.
        unsafe { self.attend_to_stop(program, context) }
    }

    /// Says whether the frame returned.
    ///
    /// # Safety
    /// As for [`run`](Self::run), and `native` is the top frame's.
    #[inline(always)]
    unsafe fn run_native(
        &mut self,
        native: &NativeEntry,
        program: &Program,
        context: &Context,
        space: &mut SpillSpace,
    ) -> bool {
        space.lend(native, context);
        let top = self.frames.last_mut().expect("`run` found a frame");
        let site = top.site_index(self.last_site).map_or(FROM_THE_TOP, |site| site as u32);
        let (fuel, held_back) =
            (&context.meter.fuel, context.meter.fuel.get().max(MOST_NATIVE_FUEL) - MOST_NATIVE_FUEL);
        fuel.set(fuel.get() - held_back);
        // SAFETY: the entry was compiled from this frame's code, its program keeps it mapped, and routines
        // report failure through the meter, never by unwinding.
        let site =
            unsafe { (native.entry)(context, self.registers.as_mut_ptr().add(top.base), site, top.stack) };
        fuel.set(fuel.get() + held_back);
        if site == RETURNED {
            self.frames.pop();
            return true;
        }
        top.rest_at(site);
        self.note_native_stop(site, program, space);
        false
    }

    #[inline(always)]
    fn note_native_stop(&mut self, site: u32, program: &Program, space: &mut SpillSpace) {
        self.last_site = site as usize;
        if !space.spilled.frames.is_empty() {
            self.push_spilled(program, &mut space.spilled);
        }
    }

    /// Takes over the frames of the callees in which native code has just stopped.
    #[inline(never)]
    fn push_spilled(&mut self, program: &Program, Spilled { frames, registers }: &mut Spilled) {
        while let Some((code, site, stack)) = frames.pop() {
            // SAFETY: the program keeps the code, and native code wrote what the site needs.
            unsafe {
                let start = registers.len() - (*code).extent;
                self.reserve(&*code, program)[..(*code).extent].copy_from_slice(&registers[start..]);
                registers.truncate(start);
                self.push(&*code, Some(site), stack);
            }
        }
    }

    /// # Safety
    /// There is a frame.
    #[inline(always)]
    pub unsafe fn cursor(&mut self) -> Cursor {
        // SAFETY: the caller's promise; a frame's registers exist.
        unsafe {
            let top = self.frames.last().unwrap_unchecked();
            (top.next, self.registers.as_mut_ptr().add(top.base), top.stack)
        }
    }

    /// # Safety
    /// There is a frame, and `next` is in its code.
    #[inline(always)]
    pub unsafe fn set_next(&mut self, next: *const Instruction) {
        // SAFETY: the caller's promise.
        unsafe { self.frames.last_mut().unwrap_unchecked().next = next }
    }

    /// Starts a call from the top frame, which has that many registers, unless the window must first grow or be
    /// packed.
    ///
    /// # Safety
    /// There is a frame, its outgoing registers hold the arguments, and the callee outlives its frame.
    #[inline(always)]
    pub unsafe fn try_call(
        &mut self,
        callee: &Code,
        frame_registers: usize,
        stack_bytes: u32,
    ) -> Option<Cursor> {
        // SAFETY: the caller's promise.
        let caller = unsafe { self.frames.last().unwrap_unchecked() };
        let (base, stack) = (caller.base + frame_registers, caller.stack + i64::from(stack_bytes));
        if !self.has_room(base + callee.extent) {
            return None;
        }
        self.frames.push(Frame { code: callee, next: callee.instructions.as_ptr(), base, stack });
        Some((callee.instructions.as_ptr(), self.registers.as_mut_ptr().wrapping_add(base), stack))
    }

    /// Forgets the top frame, which has returned, and says whether the window has another.
    #[inline(always)]
    pub fn pop_frame(&mut self) -> bool {
        self.frames.pop();
        !self.frames.is_empty()
    }
}

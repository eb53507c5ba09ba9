//! A script's frames, and the loop that hands the top one to a tier.
//!
//! A fibre is plain data: registers, and a record for each frame. At rest every frame is at one of its
//! code's sites, which says what the registers own.

use std::ptr;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::code::{Code, Site};
use crate::continuations::Continuation;
use crate::interpreter::{self, Instruction};
use crate::ir::Request;
use crate::native::{Context, FROM_THE_TOP, RETURNED, Spilled, Stop};
use crate::program::{Program, Tier};
use crate::slots;
use crate::tiering::{NativeEntry, TURN_FUEL};

/// How much of the thread's stack native code may take before it spills and starts again.
const NATIVE_STACK_BYTES: usize = 96 * 1024;

#[derive(Clone, Copy)]
pub(crate) struct Frame {
    /// Kept alive by the script's program, or held by the fibre.
    code: *const Code,
    next: *const Instruction,
    /// Its first register.
    base: usize,
    /// What this frame and all below it count against the memory limit.
    pub stack: i64,
}

impl Frame {
    #[inline(always)]
    pub fn code(&self) -> &Code {
        // SAFETY: a script drops or rebuilds its frames before it lets go of their program.
        unsafe { &*self.code }
    }

    /// The index of the site that it rests at, unless it has not started. A right `guess` saves the search.
    #[inline(always)]
    fn site_index(&self, guess: usize) -> Option<usize> {
        let code = self.code();
        let position =
            ((self.next.addr() - code.instructions.as_ptr().addr()) / size_of::<Instruction>()) as u32;
        match code.sites.get(guess) {
            _ if position == 0 => None,
            Some(site) if site.position == position => Some(guess),
            _ => Some(code.sites.partition_point(|site| site.position < position)),
        }
    }

    /// The site that it rests at. Outside [`Fibre::run`], every frame is at one.
    #[inline]
    pub fn site(&self) -> &Site {
        &self.code().sites[self.site_index(0).expect("a frame at rest has started")]
    }

    #[inline]
    fn rest_at(&mut self, site: u32) {
        let code = self.code();
        self.next = &raw const code.instructions[code.sites[site as usize].position as usize];
    }
}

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

/// Its owner must [`clear`](Self::clear) it, or the frames' texts and lists leak.
#[derive(Default)]
pub(crate) struct Fibre {
    /// At least as long as the top frame's extent.
    registers: Vec<u64>,
    frames: Vec<Frame>,
    /// Where a top frame last stopped, and so most likely goes on from.
    last_site: usize,
    /// Code of rebuilt frames that the program may not keep.
    held: Vec<Arc<Continuation>>,
}

/// The top frame's next instruction, registers and stack bytes.
type Cursor = (*const Instruction, *mut u64, i64);

impl Fibre {
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// An empty one in which a few small frames fit.
    pub fn with_room() -> Self {
        Self { registers: [0; 64].into(), frames: Vec::with_capacity(4), ..Self::default() }
    }

    /// The bytes that it keeps allocated.
    pub fn footprint(&self) -> usize {
        self.registers.capacity() * size_of::<u64>()
            + self.frames.capacity() * size_of::<Frame>()
            + self.held.capacity() * size_of::<Arc<Continuation>>()
    }

    pub fn registers(&self, frame: &Frame) -> &[u64] {
        &self.registers[frame.base..]
    }

    pub fn top_registers(&mut self) -> &mut [u64] {
        let base = self.frames.last().map_or(0, |top| top.base);
        &mut self.registers[base..]
    }

    /// Keeps code alive until [`clear`](Self::clear) or [`let_go`](Self::let_go).
    pub fn hold(&mut self, continuation: Arc<Continuation>) -> *const Continuation {
        let held = Arc::as_ptr(&continuation);
        self.held.push(continuation);
        held
    }

    /// Drops the code that it holds, once no frame is left.
    #[inline(always)]
    pub fn let_go(&mut self) {
        if !self.held.is_empty() && self.frames.is_empty() {
            self.held = Vec::new();
        }
    }

    /// The first register after the top frame.
    #[inline(always)]
    fn next_base(&self) -> usize {
        self.frames.last().map_or(0, |top| top.base + top.code().frame_registers)
    }

    /// The registers after the top frame.
    #[inline]
    pub fn outgoing(&mut self) -> &mut [u64] {
        let base = self.next_base();
        &mut self.registers[base..]
    }

    /// Makes room for a frame on top, and gives the registers in which it will find its parameters.
    #[inline(always)]
    pub fn reserve(&mut self, code: &Code) -> &mut [u64] {
        let base = self.next_base();
        self.make_room(base + code.extent);
        &mut self.registers[base..]
    }

    /// Adds a frame that is about to start, or that rests at a site.
    ///
    /// # Safety
    /// The registers that `reserve` gave hold what the code expects there, and the code outlives the frame.
    #[inline(always)]
    pub unsafe fn push(&mut self, code: &Code, site: Option<u32>, stack: i64) {
        let base = self.next_base();
        let mut frame = Frame { code, next: code.instructions.as_ptr(), base, stack };
        site.inspect(|&site| frame.rest_at(site));
        self.frames.push(frame);
    }

    #[inline(always)]
    fn make_room(&mut self, registers: usize) {
        #[cold]
        fn grow(all: &mut Vec<u64>, registers: usize) {
            // The capacity doubles, but what is not filled takes no pages.
            all.resize(registers + registers / 8, 0);
        }
        if self.registers.len() < registers {
            grow(&mut self.registers, registers);
        }
    }

    /// Whether it has grown so large that keeping it for the next event would waste memory.
    #[inline]
    pub fn is_oversized(&self) -> bool {
        self.registers.len() > 1024
    }

    /// Drops every frame, releasing what it owns.
    pub fn clear(&mut self) {
        for frame in self.frames.drain(..) {
            for &(register, ty) in &frame.site().owners {
                // SAFETY: the site lists what the frame owns there.
                unsafe { slots::release(self.registers[frame.base + usize::from(register)], ty) }
            }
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
                self.note_native_stop(site, space);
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
        while let Some(top) = self.frames.last() {
            // SAFETY: the program keeps its frames' code.
            let code = unsafe { &*top.code };
            if program.options().tier == Tier::Native && code.native.get().is_none() {
                program.compile_before_use(code);
            }
            // SAFETY: the caller's promise; each round leaves the top frame ready again.
            unsafe {
                match code.native.get() {
                    Some(native) if self.run_native(native, context, space) => continue,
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
        let Some(top) = self.frames.last() else { return Some(Halt::Returned) };
        self.last_site = top.site_index(self.last_site).expect("a frame that has stopped has started");
        match top.code().sites[self.last_site].stop {
            Stop::Enter if context.meter.room.get() < top.stack => Some(Halt::OutOfMemory),
            Stop::Enter | Stop::Poll => (context.meter.fuel.get() < 0).then_some(Halt::Preempted),
            Stop::Call { callee, stack_bytes } => {
                let frame_registers = top.code().frame_registers;
                // SAFETY: native code left the arguments in the outgoing registers.
                unsafe { self.push_frame(program.code(callee), frame_registers, stack_bytes) };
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
    unsafe fn run_native(&mut self, native: &NativeEntry, context: &Context, space: &mut SpillSpace) -> bool {
        space.lend(native, context);
        let top = self.frames.last_mut().expect("`run` found a frame");
        let site = top.site_index(self.last_site).map_or(FROM_THE_TOP, |site| site as u32);
        // SAFETY: the entry was compiled from this frame's code, its program keeps it mapped, and routines
        // report failure through the meter, never by unwinding.
        let site =
            unsafe { (native.entry)(context, self.registers.as_mut_ptr().add(top.base), site, top.stack) };
        if site == RETURNED {
            self.frames.pop();
            return true;
        }
        top.rest_at(site);
        self.note_native_stop(site, space);
        false
    }

    #[inline(always)]
    fn note_native_stop(&mut self, site: u32, space: &mut SpillSpace) {
        self.last_site = site as usize;
        if !space.spilled.frames.is_empty() {
            self.push_spilled(&mut space.spilled);
        }
    }

    /// Takes over the frames of the callees in which native code has just stopped.
    #[inline(never)]
    fn push_spilled(&mut self, Spilled { frames, registers }: &mut Spilled) {
        while let Some((code, site, stack)) = frames.pop() {
            // SAFETY: the program keeps the code, and native code wrote what the site needs.
            unsafe {
                let start = registers.len() - (*code).extent;
                self.reserve(&*code)[..(*code).extent].copy_from_slice(&registers[start..]);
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

    /// Starts a call from the top frame, which has that many registers.
    ///
    /// # Safety
    /// There is a frame, its outgoing registers hold the arguments, and the callee outlives its frame.
    #[inline(always)]
    pub unsafe fn push_frame(&mut self, callee: &Code, frame_registers: usize, stack_bytes: u32) -> Cursor {
        // SAFETY: the caller's promise.
        let caller = unsafe { self.frames.last().unwrap_unchecked() };
        let (base, stack) = (caller.base + frame_registers, caller.stack + i64::from(stack_bytes));
        self.make_room(base + callee.extent);
        self.frames.push(Frame { code: callee, next: callee.instructions.as_ptr(), base, stack });
        (callee.instructions.as_ptr(), self.registers.as_mut_ptr().wrapping_add(base), stack)
    }

    /// Forgets the top frame, which has returned, and says whether another is left.
    #[inline(always)]
    pub fn pop_frame(&mut self) -> bool {
        self.frames.pop();
        !self.frames.is_empty()
    }
}

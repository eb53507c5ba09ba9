//! The loop that hands a fibre's top frame to a tier, and takes the frames back when that tier stops.
//!
//! A frame runs natively whenever its code has been compiled and it has the memory that the code reserves, from
//! any site at which that code can go on. The interpreter runs everything else, in short turns, so that a frame moves to new native code even inside a loop.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr;

use lunatik_ir::native::{Context, FROM_THE_TOP, HostCall, RETURNED, Services};
use lunatik_ir::{Request, SiteKind, routine};
use lunatik_value::{Meter, usual};
use smallvec::SmallVec;

use crate::code::{Code, NativeEntry};
use crate::fibre::{Fibre, Frame};
use crate::interpreter;
use crate::program::{Program, SHORT_RUN_TURNS, TURN_FUEL, Tier, short_run_discount};

/// How much of the thread's stack native code may take before it spills and starts again. It is no more than
/// any call into a library might take, so nothing need be known of that stack.
const NATIVE_STACK_BYTES: usize = 8 * 1024;
/// Native code goes on from a poll by refunding its cost, which must not overflow.
const MOST_NATIVE_FUEL: i32 = 1 << 30;

/// Why a fibre is no longer running.
#[derive(Clone, Copy)]
pub enum Halt {
    /// The last frame has returned. The result is in the first registers.
    Returned,
    /// The fuel is spent.
    Preempted,
    /// The arguments are in [`Fibre::outgoing`], where the answer goes too.
    HostCall(Request),
    /// A `Math Error`.
    MathError,
    /// The memory limit.
    OutOfMemory,
}

/// Where native code puts its frames while it spills.
#[derive(Default)]
pub struct SpillSpace {
    /// The registers of the frame that is spilling.
    frame: Vec<u64>,
    /// The code, site and stack bytes of those that have, innermost first.
    spilled: Vec<(*const Code, u32, i64)>,
    registers: Vec<u64>,
}

unsafe extern "C" fn spill(context: *const Context, unit: u64, site: u32, stack: i64) {
    let code = ptr::with_exposed_provenance::<Code>(unit as usize);
    // SAFETY: `lend_space` set the pointer before native code was entered, with a frame as large as any unit's
    // extent. A unit's first slot is the address of its code, which its program keeps.
    let (space, extent) = unsafe { (&mut *(*context).spilled.get().cast::<SpillSpace>(), (*code).extent) };
    space.spilled.push((code, site, stack));
    // SAFETY: likewise.
    space
        .registers
        .extend_from_slice(unsafe { std::slice::from_raw_parts((*context).spill_frame.get(), extent) });
}

/// The context for one run of a script's code. Its builtins go to `host_call`, which finds `host` in it.
#[inline(always)]
pub fn context(
    meter: Meter,
    globals: *mut u64,
    chosen_state: u32,
    host_call: HostCall,
    host: *mut (),
) -> Context {
    Context {
        meter,
        globals,
        routines: Cell::new(&routine::TABLE),
        services: Services {
            free_text: usual::free_text,
            free_list: usual::free_list,
            spill,
            host_call: Cell::new(host_call),
        },
        table: Cell::new(ptr::null()),
        spill_frame: Cell::new(ptr::null_mut()),
        stack_limit: Cell::new(0),
        chosen_state: Cell::new(chosen_state),
        spilled: Cell::new(ptr::null_mut()),
        host,
        stack: MaybeUninit::uninit().into(),
        scratch: MaybeUninit::uninit().into(),
    }
}

/// A fibre, with all that it needs to run.
///
/// Whoever runs it promises that it is *ready*: the frames are of `program`, the context has their script's globals,
/// its meter is installed, and the top frame is about to start, is at a poll, or has its answer.
#[allow(missing_docs)]
pub struct Execution<'a> {
    pub fibre: &'a mut Fibre,
    pub program: &'a Program,
    pub context: &'a Context,
    pub space: &'a mut SpillSpace,
}

impl Execution<'_> {
    /// Starts the first frame, and runs as [`run`](Self::run) does. Native code
    /// that returns without a stop never gets a frame record.
    ///
    /// # Safety
    /// There is no frame, and the registers that `reserve_first` gave hold the code's parameters. Otherwise it is ready.
    #[inline(always)]
    pub unsafe fn start(mut self, code: &Code) -> Halt {
        let mut stopped_at = None;
        if let Some(native) = code.native.get() {
            self.lend_space(native);
            let (registers, stack) = (self.fibre.registers.as_mut_ptr(), code.convention.frame_bytes.into());
            // SAFETY: the caller's promise.
            match unsafe { (native.entry)(self.context, registers, FROM_THE_TOP, stack) } {
                RETURNED => return Halt::Returned,
                site => stopped_at = Some(site),
            }
        }
        let Self { fibre, program, context, space } = self;
        // SAFETY: the caller's promise.
        unsafe { Self::run_first_frame(fibre, program, context, space, code, stopped_at) }
    }

    /// # Safety
    /// As for [`start`](Self::start), unless native code has just `stopped_at` that site.
    #[inline(never)]
    unsafe fn run_first_frame(
        fibre: &mut Fibre,
        program: &Program,
        context: &Context,
        space: &mut SpillSpace,
        code: &Code,
        stopped_at: Option<u32>,
    ) -> Halt {
        let mut execution = Execution { fibre, program, context, space };
        // SAFETY: the caller's promise.
        unsafe {
            execution.fibre.push(code, stopped_at, code.convention.frame_bytes.into());
            if let Some(site) = stopped_at {
                execution.take_spilled(site);
                if let Some(halt) = execution.handle_stop() {
                    return halt;
                }
            }
            execution.run()
        }
    }

    /// Runs until the frames halt.
    ///
    /// # Safety
    /// It is ready.
    #[inline(always)]
    pub unsafe fn run(&mut self) -> Halt {
        let mut turns = 0;
        while !self.fibre.frames.is_empty() || self.fibre.unpack() {
            let top = self.fibre.frames.last().expect("there is one");
            // SAFETY: the program keeps its frames' code.
            let code = unsafe { &*top.code };
            let site = top.site_index(self.fibre.last_site);
            let is_reserved = self.context.meter.available.get() >= top.stack + i64::from(code.reserve_bytes);
            if self.program.options().tier == Tier::Native && code.native.get().is_none() {
                self.program.compile_before_use(code);
            }
            // SAFETY: the caller's promise; each round leaves the top frame ready again.
            unsafe {
                match code.native.get().filter(|_| is_reserved) {
                    Some(_) if site.is_some_and(|site| !code.sites[site].is_resumable) => {
                        self.interpret(code, 0, &mut turns);
                    }
                    Some(native) if self.run_native(native, site) => continue,
                    Some(_) => {}
                    None => self.interpret(code, TURN_FUEL, &mut turns),
                }
                if let Some(halt) = self.handle_stop() {
                    return halt;
                }
            }
        }
        Halt::Returned
    }

    /// Makes the top frame ready to go on, or says why it cannot.
    ///
    /// # Safety
    /// A tier has just stopped in it.
    #[inline(always)]
    unsafe fn handle_stop(&mut self) -> Option<Halt> {
        let (fibre, meter) = (&mut *self.fibre, &self.context.meter);
        let Some(top) = fibre.frames.last() else { return (!fibre.unpack()).then_some(Halt::Returned) };
        fibre.last_site = top.site_index(fibre.last_site).expect("a frame that has stopped has started");
        let site = &top.code().sites[fibre.last_site];
        match site.kind {
            SiteKind::Enter if meter.available.get() < top.stack => Some(Halt::OutOfMemory),
            SiteKind::Poll if meter.is_exhausted() => Some(Halt::OutOfMemory),
            SiteKind::Enter | SiteKind::Poll => (meter.fuel.get() < 0).then_some(Halt::Preempted),
            SiteKind::Call(callee) => {
                let (callee, stack) = (self.program.code(callee), top.stack + i64::from(site.callee_bytes));
                fibre.reserve(callee, self.program);
                // SAFETY: either tier has left the arguments in the outgoing registers.
                unsafe { fibre.push(callee, None, stack) };
                None
            }
            SiteKind::HostCall(request) => Some(Halt::HostCall(request)),
            SiteKind::MathError => Some(Halt::MathError),
            SiteKind::OutOfMemory => Some(Halt::OutOfMemory),
        }
    }

    /// # Safety
    /// It is ready, and `code` is the top frame's.
    #[inline(always)]
    unsafe fn interpret(&mut self, code: &Code, turn_fuel: i32, whole_turns: &mut u32) {
        let (program, fuel, tier) = (self.program, &self.context.meter.fuel, self.program.options().tier);
        let before = fuel.get();
        let withheld = if tier == Tier::Interpreter { 0 } else { before.saturating_sub(turn_fuel).max(0) };
        fuel.set(before - withheld);
        // SAFETY: the caller's promise.
        unsafe { interpreter::run(program, self.fibre, self.context) };
        *whole_turns += u32::from(fuel.replace(fuel.get() + withheld) < 0);
        let is_looping = *whole_turns > SHORT_RUN_TURNS || fuel.get() < 0;
        if tier != Tier::Interpreter {
            let discount = if is_looping { 1 } else { short_run_discount(code) };
            let spent = before.abs_diff(fuel.get()).div_ceil(discount);
            program.warm(code, spent);
            if let Some(top) = self.fibre.frames.last().filter(|top| !ptr::eq(top.code, code)) {
                program.warm(top.code(), spent);
            }
            if let [first, .., top] = &self.fibre.frames[..]
                && is_looping
                && ![code, top.code()].iter().any(|&other| ptr::eq(first.code, other))
            {
                program.warm(first.code(), spent);
            }
        }
    }

    /// Interprets up to the next stop with the top frames in copies of their code, outermost first. The frames that
    /// are left then get their own code back. Says why they cannot go on, if they cannot.
    ///
    /// # Safety
    /// It is ready. Those frames are at sites, and each copy has the registers and sites of its original.
    pub(crate) unsafe fn interpret_as<'a>(
        &mut self,
        copies: impl ExactSizeIterator<Item = &'a Code>,
    ) -> Option<Halt> {
        let first = self.fibre.frames.len() - copies.len();
        let swap = |frame: &mut Frame, code: *const Code| {
            let site = frame.site_index(0).expect("a frame at rest has started");
            let own = std::mem::replace(&mut frame.code, code);
            frame.rest_at(site as u32);
            (code, own)
        };
        let swapped: SmallVec<[_; 4]> = self.fibre.frames[first..]
            .iter_mut()
            .zip(copies)
            .map(|(frame, copy)| swap(frame, copy))
            .collect();
        // SAFETY: the caller's promise.
        unsafe { interpreter::run(self.program, self.fibre, self.context) };
        // A frame may have returned, and a new call have taken its place.
        for (frame, (copy, own)) in self.fibre.frames.iter_mut().skip(first).zip(swapped) {
            if ptr::eq(frame.code, copy) {
                swap(frame, own);
            }
        }
        // SAFETY: the interpreter has just stopped.
        unsafe { self.handle_stop() }
    }

    /// Gives the context all that `native` needs beside the script.
    #[inline(always)]
    fn lend_space(&mut self, native: &NativeEntry) {
        let (space, context) = (&mut *self.space, self.context);
        if space.frame.len() < native.spill_registers {
            space.frame.resize(native.spill_registers, 0);
        }
        context.table.set(ptr::with_exposed_provenance(native.table));
        context.spill_frame.set(space.frame.as_mut_ptr());
        context.spilled.set(ptr::from_mut(space).cast());
        context.stack_limit.set(ptr::from_ref(context).addr().saturating_sub(NATIVE_STACK_BYTES));
    }

    /// Says whether the frame returned.
    ///
    /// # Safety
    /// It is ready, and `native` and `site` are the top frame's.
    #[inline(always)]
    unsafe fn run_native(&mut self, native: &NativeEntry, site: Option<usize>) -> bool {
        self.lend_space(native);
        let (fibre, fuel) = (&mut *self.fibre, &self.context.meter.fuel);
        let top = fibre.frames.last_mut().expect("`run` found a frame");
        let site = site.map_or(FROM_THE_TOP, |site| site as u32);
        let withheld = fuel.get().max(MOST_NATIVE_FUEL) - MOST_NATIVE_FUEL;
        fuel.set(fuel.get() - withheld);
        // SAFETY: the entry was compiled from this frame's code, its program keeps it mapped, and neither routines
        // nor host calls unwind.
        let site = unsafe {
            (native.entry)(self.context, fibre.registers.as_mut_ptr().add(top.base), site, top.stack)
        };
        fuel.set(fuel.get() + withheld);
        if site == RETURNED {
            fibre.frames.pop();
            return true;
        }
        top.rest_at(site);
        self.take_spilled(site);
        false
    }

    /// Takes over the frames of the callees in which native code has just stopped, below that site of the top frame.
    #[inline(always)]
    fn take_spilled(&mut self, site: u32) {
        #[inline(never)]
        fn push_all(
            fibre: &mut Fibre,
            program: &Program,
            SpillSpace { spilled, registers, .. }: &mut SpillSpace,
        ) {
            while let Some((code, site, stack)) = spilled.pop() {
                // SAFETY: the program keeps the code, and native code wrote what the site needs.
                unsafe {
                    let start = registers.len() - (*code).extent;
                    fibre.reserve(&*code, program)[..(*code).extent].copy_from_slice(&registers[start..]);
                    registers.truncate(start);
                    fibre.push(&*code, Some(site), stack);
                }
            }
        }
        self.fibre.last_site = site as usize;
        if !self.space.spilled.is_empty() {
            push_all(self.fibre, self.program, self.space);
        }
    }
}

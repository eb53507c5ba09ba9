//! Frames in the terms of bytecode: a body, an offset, and the values of its locals and operands.
//!
//! This form knows nothing of inlining, registers or tiers, so frames taken from one program can be
//! rebuilt in any other program of the same image.

use lunatik_lso::BodyId;
use lunatik_value::layout::retain;
use smallvec::SmallVec;

use crate::code::Source;
use crate::fibre::Fibre;
use crate::ir::{Held, Ty};
use crate::lift::{DEEPEST_INLINING, Slot, Start};
use crate::native::Stop;
use crate::prepare::{Register, SCRATCH_REGISTERS, surplus_bytes};
use crate::program::Program;

pub(crate) struct PortableFrame<'a> {
    pub body: BodyId,
    pub offset: u32,
    /// Whether the call, print or sleep at that offset is under way. Otherwise the opcode there is next.
    pub is_waiting: bool,
    scope: u32,
    state: &'a [Held<Source>],
    registers: &'a [u64],
}

impl PortableFrame<'_> {
    /// By position from the frame's base. Each handle is borrowed; what is absent is zero or never read.
    #[inline]
    pub fn values(&self) -> impl Iterator<Item = (i32, Ty, u64)> {
        self.state.iter().filter(|held| held.scope == self.scope).map(|held| {
            let (ty, bits) = held.value.read(self.registers);
            (held.position, ty, bits)
        })
    }
}

/// How many frames [`describe`] shows.
pub(crate) fn depth(fibre: &Fibre) -> usize {
    fibre.frames().iter().map(|frame| frame.code().chain(frame.site().origin).count()).sum()
}

/// Shows the frames of a fibre that rests at a safepoint, outermost first.
#[inline]
pub(crate) fn describe(fibre: &Fibre, mut show: impl FnMut(PortableFrame)) {
    for frame in fibre.frames() {
        let (site, registers) = (frame.site(), fibre.registers(frame));
        let chain: SmallVec<[_; DEEPEST_INLINING]> = frame.code().chain(site.origin).collect();
        for &(body, origin) in chain.iter().rev() {
            let is_waiting = origin != site.origin || matches!(site.stop, Stop::Call { .. } | Stop::Ask(_));
            let (offset, scope) = (origin.offset, origin.scope);
            show(PortableFrame { body, offset, is_waiting, scope, state: &site.state, registers });
        }
    }
}

/// Puts frames of a program on a fibre, outermost first.
pub(crate) struct Rebuilder<'a> {
    fibre: &'a mut Fibre,
    program: &'a Program,
    /// What the frames count against the memory limit.
    pub stack: i64,
    /// What the top frame's registers will add to that once it is a caller.
    surplus: u32,
    /// The weight of the code that had to be lifted.
    pub lifted: usize,
}

/// A rebuilt frame, which holds zeros until it is filled.
pub(crate) struct Blank<'a> {
    slots: &'a [(Slot, Option<Register>)],
    registers: &'a mut [u64],
}

impl Blank<'_> {
    /// What the verifier proved of a position, and where its value goes if the code needs it.
    #[inline]
    pub fn slot(&mut self, position: i32) -> Option<(Slot, Option<&mut u64>)> {
        let (slot, register) =
            self.slots[self.slots.binary_search_by_key(&position, |slot| slot.0.position).ok()?];
        Some((slot, register.map(|register| &mut self.registers[usize::from(register)])))
    }
}

impl<'a> Rebuilder<'a> {
    /// The fibre must be empty.
    pub fn new(fibre: &'a mut Fibre, program: &'a Program) -> Self {
        Self { fibre, program, stack: 0, surplus: 0, lifted: 0 }
    }

    /// # Safety
    /// The program outlives the frame, and the frame below waits in a call of this body. The caller fills
    /// a slot only with a value of its type, which it gives up.
    #[inline]
    pub unsafe fn push(&mut self, body: BodyId, start: Start) -> Blank<'_> {
        let continuation = self.program.kept_continuation(body, start).unwrap_or_else(|| {
            let (continuation, weight) = self.program.continuation(body, start);
            self.lifted += weight;
            // SAFETY: the fibre holds it until its frames are gone, and is borrowed until then or longer.
            unsafe { &*self.fibre.hold(continuation) }
        });
        let (code, frame_bytes) = (&continuation.code, self.program.module.frame_bytes(body));
        self.stack += i64::from(self.surplus + frame_bytes);
        self.surplus = surplus_bytes(code.frame_registers - SCRATCH_REGISTERS, frame_bytes);
        self.fibre.reserve(code)[..code.frame_registers].fill(0);
        // SAFETY: such code starts with a site whose state is all its parameters, and zero is of every type.
        unsafe { self.fibre.push(code, Some(0), self.stack) };
        Blank { slots: &continuation.slots, registers: self.fibre.top_registers() }
    }
}

/// The same frames in another program. `edit` is given each, with its index, once it is filled.
///
/// # Safety
/// The frames are of a program of the same module. `program` outlives the new ones. `edit` leaves each
/// slot owning a value of its type.
pub(crate) unsafe fn copy(
    fibre: &Fibre,
    program: &Program,
    mut edit: impl FnMut(usize, &mut Blank),
) -> Fibre {
    let (mut copy, mut index) = (Fibre::default(), 0);
    let mut rebuilder = Rebuilder::new(&mut copy, program);
    describe(fibre, |frame| {
        let step = program.module.body(frame.body).step_at(frame.offset).expect("code stops only at steps");
        let start = if frame.is_waiting { Start::Within(step) } else { Start::Before(step) };
        // SAFETY: the verifier proved the same kind for each position in both programs.
        let mut blank = unsafe { rebuilder.push(frame.body, start) };
        for (position, ty, bits) in frame.values() {
            if let Some((_, Some(register))) = blank.slot(position) {
                if ty.is_handle() {
                    // SAFETY: a frame state's handles are alive at its site.
                    unsafe { retain(bits) }
                }
                *register = bits;
            }
        }
        edit(index, &mut blank);
        index += 1;
    });
    copy
}

//! Frames in the terms of bytecode: a body, an offset, and the values of its locals and operands.
//!
//! This form knows nothing of inlining, registers or tiers, so frames taken from one program can be
//! [rebuilt](crate::rebuild) in any other program of the same image.

use lunatik_ir::{DEEPEST_INLINING, FrameSlot, Ty};
use lunatik_lso::BodyId;
use smallvec::SmallVec;

use crate::code::Source;
use crate::fibre::Fibre;

/// One call, whether it was inlined or not.
pub struct PortableFrame<'a> {
    /// Its function or handler.
    pub body: BodyId,
    /// Where it rests.
    pub offset: u32,
    /// Whether the call, print or sleep at that offset is under way. Otherwise the opcode there is next.
    pub is_waiting: bool,
    scope: u32,
    state: &'a [FrameSlot<Source>],
    registers: &'a [u64],
}

impl PortableFrame<'_> {
    /// By position from the frame's base. Each handle is borrowed; what is absent is zero or never read.
    #[inline]
    pub fn values(&self) -> impl Iterator<Item = (i32, Ty, u64)> {
        self.state.iter().filter(|slot| slot.scope == self.scope).map(|slot| {
            let (ty, bits) = slot.value.read(self.registers);
            (slot.position, ty, bits)
        })
    }
}

/// How many frames [`describe`] shows.
pub fn depth(fibre: &Fibre) -> usize {
    fibre.frames().map(|frame| frame.calls().count()).sum()
}

/// Shows the frames of a fibre that rests at a safepoint, outermost first.
#[inline]
pub fn describe(fibre: &Fibre, mut show: impl FnMut(PortableFrame)) {
    fibre.for_each(|frame, registers| {
        let site = frame.site();
        let chain: SmallVec<[_; DEEPEST_INLINING]> = frame.code().chain(site.origin).collect();
        for &(body, origin) in chain.iter().rev() {
            let is_waiting = origin != site.origin || site.is_waiting();
            let (offset, scope) = (origin.offset, origin.scope);
            show(PortableFrame { body, offset, is_waiting, scope, state: &site.state, registers });
        }
    });
}

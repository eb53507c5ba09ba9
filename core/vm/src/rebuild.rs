//! Puts frames that are described in bytecode on a fibre.
//!
//! Where it can, it puts them back in their bodies' own code, inlined calls and all. They then take the memory that
//! they took, and go on as they would have. A frame that fits no site there, since the code has none at that place
//! or knows other values, gets a *continuation*: the body lifted from the step where the frame rests.

use std::mem;

use lunatik_ir::{DEEPEST_INLINING, FrameSlot, Start, Ty, slots};
use lunatik_lso::{BodyId, Type};
use lunatik_value::layout::{KEY, retain};
use smallvec::SmallVec;

use crate::code::{Code, Landing, Site, Source};
use crate::fibre::Fibre;
use crate::portable;
use crate::program::Program;

/// A text or list that was built is compared with a constant only if it has no more bytes and items.
const LARGEST_COMPARED: usize = 1024;

/// A frame that owns its values. One that is absent is zero or empty.
pub struct OwnedFrame {
    body: BodyId,
    offset: u32,
    start: Start,
    /// By position.
    values: SmallVec<[(i32, Ty, u64); 8]>,
}

impl OwnedFrame {
    /// With no values yet. It rests before that step, or waits within it.
    #[inline]
    pub fn new(program: &Program, body: BodyId, step: usize, is_waiting: bool) -> Self {
        let start = if is_waiting { Start::Within(step) } else { Start::Before(step) };
        Self { body, offset: program.module.body(body).steps[step].offset, start, values: SmallVec::new() }
    }

    /// Where it rests.
    pub fn start(&self) -> Start {
        self.start
    }

    #[inline]
    fn find(&self, position: i32) -> Result<usize, usize> {
        self.values.binary_search_by_key(&position, |value| value.0)
    }

    /// Replaces the value at a position.
    ///
    /// # Safety
    /// The verifier proved that type at that position, and the caller gives the value up.
    #[inline]
    pub unsafe fn set(&mut self, position: i32, ty: Ty, bits: u64) {
        match self.find(position) {
            // SAFETY: the frame owned the old one.
            Ok(at) => unsafe { slots::release(mem::replace(&mut self.values[at].2, bits), ty) },
            Err(at) => self.values.insert(at, (position, ty, bits)),
        }
    }

    /// Releases the value at a position.
    pub fn empty(&mut self, position: i32) {
        if let Ok((_, ty, bits)) = self.find(position).map(|at| self.values.remove(at)) {
            // SAFETY: the frame owned it.
            unsafe { slots::release(bits, ty) }
        }
    }
}

impl Drop for OwnedFrame {
    fn drop(&mut self) {
        // SAFETY: it owns them.
        self.values.iter().for_each(|&(_, ty, bits)| unsafe { slots::release(bits, ty) });
    }
}

/// Whether code that expects one value would do the same with the other.
///
/// # Safety
/// Both are live values of that type.
unsafe fn is_same(ty: Ty, a: u64, b: u64) -> bool {
    let plain = if ty == Ty::List { Type::List } else { Type::String };
    // SAFETY: the caller's promise.
    let small = |bits| unsafe {
        (slots::weight(bits, ty, LARGEST_COMPARED) <= LARGEST_COMPARED).then(|| slots::read(&[bits], plain))
    };
    match ty {
        Ty::Word | Ty::Int | Ty::Float => a as u32 == b as u32,
        Ty::Double => a == b,
        Ty::Text | Ty::List => a == b || (a ^ b) & KEY == 0 && small(a).is_some_and(|a| Some(a) == small(b)),
    }
}

/// Takes frames outermost first. Its script's meter must be installed.
pub struct Rebuilder<'a> {
    fibre: &'a mut Fibre,
    program: &'a Program,
    /// Frames that may yet turn out to be inlined into the first of them.
    pending: SmallVec<[OwnedFrame; DEEPEST_INLINING]>,
    /// What the frames on the fibre count against the memory limit while they wait for the next.
    stack: i64,
    /// The registers that they need.
    pub live_registers: usize,
    /// The weight of the code that had to be lifted for them.
    pub lifted: usize,
}

impl<'a> Rebuilder<'a> {
    /// The fibre must be empty.
    #[inline]
    pub fn new(fibre: &'a mut Fibre, program: &'a Program) -> Self {
        Self { fibre, program, pending: SmallVec::new(), stack: 0, live_registers: 0, lifted: 0 }
    }

    /// Takes the next frame.
    ///
    /// # Safety
    /// The program outlives the frame, and the frame before it waits in a call of its body.
    #[inline]
    pub unsafe fn push(&mut self, frame: OwnedFrame) {
        self.pending.push(frame);
        if self.pending.len() == DEEPEST_INLINING {
            self.place_first();
        }
    }

    /// Leaves the fibre at rest.
    pub fn finish(mut self) {
        while !self.pending.is_empty() {
            self.place_first();
        }
        if self.fibre.is_oversized() {
            self.fibre.park(self.program);
        }
    }

    /// The site of the first frame's own code at which it rests, and its scope and those of the frames inlined there.
    fn own_site(&self) -> Option<(&'a Code, u32, SmallVec<[u32; DEEPEST_INLINING]>)> {
        // A debugger may change a local that such code takes for a constant.
        let code = self.program.debug_polls().is_none().then(|| self.program.code(self.pending[0].body))?;
        let mut scopes = SmallVec::from_slice(&[0]);
        for frame in &self.pending {
            match code.landing((*scopes.last()?, frame.offset, matches!(frame.start, Start::Within(_))))? {
                Landing::Site(site) => return Some((code, site, scopes)),
                Landing::Inlined(scope) => scopes.push(scope),
            }
        }
        None
    }

    fn place_first(&mut self) {
        let own = self
            .own_site()
            .filter(|(code, site, scopes)| self.fill(code, &code.sites[*site as usize], scopes));
        let (code, site, count) =
            own.map(|(code, site, scopes)| (code, site, scopes.len())).unwrap_or_else(|| {
                let code = self.continuation();
                // It knows only what the verifier proved, so it takes any values.
                self.fill(code, &code.sites[0], &[0]);
                (code, 0, 1)
            });
        let (module, Site { owners, live, .. }) = (&self.program.module, &code.sites[site as usize]);
        let registers = self.fibre.outgoing();
        // SAFETY: `fill` gave the registers live values of their types, and these are their own references. The
        // program or the fibre keeps the code.
        unsafe {
            owners.iter().for_each(|&(register, _)| retain(registers[usize::from(register)]));
            self.fibre.push(code, Some(site), self.stack + i64::from(module.frame_bytes(code.body())));
        }
        self.live_registers += live.len();
        for OwnedFrame { body, offset, .. } in self.pending.drain(..count) {
            self.stack += i64::from(module.frame_bytes(body) + module.plan(body).operand_bytes(offset));
        }
    }

    fn continuation(&mut self) -> &'a Code {
        let OwnedFrame { body, start, .. } = self.pending[0];
        self.program.kept_continuation(body, start).unwrap_or_else(|| {
            let (continuation, weight) = self.program.continuation(body, start);
            self.lifted += weight;
            // SAFETY: the fibre holds it until its frames are gone, and is borrowed until then or longer.
            unsafe { &*self.fibre.keep_alive(continuation) }
        })
    }

    /// Lends the values of the first frames, which are those scopes, to the registers of a new one. Says whether they
    /// are what the site takes them for: its constants, and one value wherever it has one register.
    fn fill(&mut self, code: &Code, site: &Site, scopes: &[u32]) -> bool {
        let registers = self.fibre.reserve(code, self.program);
        let value = |slot: &FrameSlot<Source>| {
            let frame = &self.pending
                [scopes.iter().position(|&scope| scope == slot.scope).expect("it is in the chain")];
            frame.find(slot.position).map_or(0, |at| frame.values[at].2)
        };
        site.live.iter().for_each(|&register| registers[usize::from(register)] = 0);
        for slot in &site.state {
            if let Source::Register(register, _) = slot.value {
                registers[usize::from(register)] = value(slot);
            }
        }
        site.state.iter().all(|slot| {
            let (ty, expected) = match slot.value {
                Source::Constant(bits, ty) => (ty, bits),
                Source::Register(register, ty) => (ty, registers[usize::from(register)]),
            };
            // SAFETY: the verifier proved that kind at the position.
            unsafe { is_same(ty, expected, value(slot)) }
        })
    }
}

/// The same frames in another program. `edit` is given each, with its index.
///
/// # Safety
/// The frames are of a program of the same module, and `program` outlives the new ones.
pub unsafe fn copy(fibre: &Fibre, program: &Program, mut edit: impl FnMut(usize, &mut OwnedFrame)) -> Fibre {
    let (mut copy, mut index) = (Fibre::default(), 0);
    let mut rebuilder = Rebuilder::new(&mut copy, program);
    portable::describe(fibre, |frame| {
        let step = program.module.body(frame.body).step_at(frame.offset).expect("code stops only at steps");
        let mut owned = OwnedFrame::new(program, frame.body, step, frame.is_waiting);
        // SAFETY: a frame state's handles are alive at its site, and the verifier proved the same kind for each
        // position in both programs.
        unsafe {
            for (position, ty, bits) in frame.values() {
                if ty.is_handle() {
                    retain(bits);
                }
                owned.set(position, ty, bits);
            }
            edit(index, &mut owned);
            rebuilder.push(owned);
        }
        index += 1;
    });
    rebuilder.finish();
    if fibre.is_on_credit() {
        copy.grant_credit(program);
    }
    copy
}

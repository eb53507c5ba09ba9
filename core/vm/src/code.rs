//! A body as it is kept for running: the interpreter's instructions, what its frame holds at each place
//! where it can stop, and its native entry once it has one. The IR itself is not kept.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;

use lunatik_ir::native::Entry;
use lunatik_ir::{FrameSlot, Origin, Prepared, Register, Scope, SiteKind, Start, Ty, Unary, chain, is_nan};
use lunatik_lso::{BodyId, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::instruction::{Instruction, encode};

/// A way into native code, valid as long as its program.
#[derive(Clone, Copy)]
pub(crate) struct NativeEntry {
    pub entry: Entry,
    /// The address of the batch's table.
    pub table: usize,
    /// The largest extent of the batch's units.
    pub spill_registers: usize,
}

/// Where a value of a frame state is.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Source {
    Register(Register, Ty),
    Constant(u64, Ty),
}

impl Source {
    /// Its type and bits in a frame that has those registers. A handle is borrowed.
    #[inline]
    pub fn read(self, registers: &[u64]) -> (Ty, u64) {
        match self {
            Self::Constant(bits, ty) => (ty, bits),
            // A NaN gets fixed bits, as the code that takes the frame up may read the word as an integer.
            Self::Register(register, Ty::Float) => {
                (Ty::Float, Unary::FloatBits.evaluate(registers[usize::from(register)]).unwrap_or_default())
            }
            Self::Register(register, Ty::Double) if is_nan(Ty::Double, registers[usize::from(register)]) => {
                (Ty::Double, f64::NAN.to_bits())
            }
            Self::Register(register, ty) => (ty, registers[usize::from(register)]),
        }
    }
}

/// A place where the code can stop.
pub struct Site {
    /// The index of the instruction that runs next.
    pub(crate) position: u32,
    /// Why it stops.
    pub kind: SiteKind,
    pub(crate) is_resumable: bool,
    pub(crate) callee_bytes: u32,
    /// Its place in bytecode.
    pub origin: Origin,
    /// The registers that each own a reference.
    pub(crate) owners: Box<[(Register, Ty)]>,
    /// The registers that are needed, the owners among them.
    pub(crate) live: Box<[Register]>,
    /// Its frame state.
    pub state: Box<[FrameSlot<Source>]>,
}

/// Where a frame that rests at some place in bytecode goes in this code.
#[derive(Clone, Copy)]
pub(crate) enum Landing {
    /// A site whose frame state lists all of its live registers.
    Site(u32),
    /// A call that is inlined as that scope.
    Inlined(u32),
}

/// A scope, an offset, and whether the instruction there is under way.
type Place = (u32, u32, bool);

impl Site {
    /// Whether its call, print or sleep is under way. Otherwise the opcode at its origin is next.
    #[inline]
    pub fn is_waiting(&self) -> bool {
        matches!(self.kind, SiteKind::Call(_) | SiteKind::HostCall(_))
    }

    fn is_described_whole(&self) -> bool {
        let register =
            |slot: &FrameSlot<Source>| if let Source::Register(it, _) = slot.value { Some(it) } else { None };
        let described: FxHashSet<_> = self.state.iter().filter_map(register).collect();
        match self.kind {
            // What else it holds are arguments that it only drops.
            SiteKind::Enter => true,
            SiteKind::Poll | SiteKind::Call(_) | SiteKind::HostCall(_) => {
                self.live.iter().all(|it| described.contains(it))
            }
            SiteKind::MathError | SiteKind::OutOfMemory => false,
        }
    }
}

/// What it takes to start a body, kept beside its code so that a start reads nothing else.
#[derive(Clone, Copy, Default)]
pub struct Convention {
    /// What its frame counts against the memory limit.
    pub frame_bytes: u32,
    /// A function's [packed](Self::pack) parameters. `None` for a handler.
    pub parameters: Option<u64>,
    /// A function's result.
    pub result: Option<Type>,
}

impl Convention {
    /// One number for a short list of types, which differs from that of any other list.
    #[inline(always)]
    pub fn pack(mut types: impl Iterator<Item = Type>) -> Option<u64> {
        types.try_fold(1u64, |packed, ty| Some(packed.checked_mul(8)? | ty as u64))
    }
}

/// The code of a body, from its top or from one of its steps.
pub struct Code {
    /// Set if it starts at the top.
    pub convention: Convention,
    pub(crate) start: Start,
    pub(crate) instructions: Box<[Instruction]>,
    /// By position.
    pub(crate) sites: Box<[Site]>,
    /// Its own body, and those inlined into it.
    pub scopes: Box<[Scope]>,
    pub(crate) frame_registers: usize,
    /// How many registers it touches: its frame's, and the outgoing ones after them.
    pub(crate) extent: usize,
    /// As [`Prepared::reserve_bytes`].
    pub(crate) reserve_bytes: u32,
    landings: OnceLock<FxHashMap<Place, Landing>>,
    /// The fuel that the interpreter has spent on it, roughly.
    pub(crate) heat: AtomicU32,
    pub(crate) native: OnceLock<NativeEntry>,
}

impl Code {
    pub(crate) fn new(function: &Prepared, start: Start) -> Self {
        let (instructions, positions) = encode(function);
        let values = &function.ir.values;
        let source = |value| match values.constant(value) {
            Some(bits) => Source::Constant(bits, values.ty(value)),
            None => Source::Register(function.registers[value], values.ty(value)),
        };
        let stopping = function.ir.instructions().filter(|instruction| instruction.site.is_some());
        let sites = stopping.zip(&function.sites).zip(positions).map(|((instruction, site), position)| {
            let live = site.live.iter().map(|&value| (function.registers[value], values.ty(value)));
            let slot = |&FrameSlot { scope, position, value }: &_| FrameSlot {
                scope,
                position,
                value: source(value),
            };
            Site {
                position,
                kind: site.kind,
                callee_bytes: site.callee_bytes,
                is_resumable: site.is_resumable,
                origin: instruction.origin,
                live: live.clone().map(|(register, _)| register).collect(),
                owners: live.filter(|(_, ty)| ty.is_handle()).collect(),
                state: instruction.state.iter().map(slot).collect(),
            }
        });
        Self {
            convention: Convention::default(),
            start,
            instructions: instructions.into(),
            sites: sites.collect(),
            scopes: function.ir.scopes[..].into(),
            frame_registers: function.frame_registers,
            extent: function.frame_registers + function.outgoing_registers,
            reserve_bytes: function.reserve_bytes,
            landings: OnceLock::new(),
            heat: AtomicU32::new(0),
            native: OnceLock::new(),
        }
    }

    /// Makes `registers` long enough for a frame of this code at that base, and no longer.
    pub(crate) fn fit(&self, registers: &mut Vec<u64>, base: usize) {
        if let Some(more) = (base + self.extent).checked_sub(registers.len()) {
            registers.reserve_exact(more);
            registers.resize(base + self.extent, 0);
        }
    }

    /// The body that it was lifted from.
    #[inline]
    pub fn body(&self) -> BodyId {
        self.scopes[0].body
    }

    /// Where a frame that rests at that place in bytecode comes to lie, if anywhere.
    pub(crate) fn landing(&self, place: Place) -> Option<Landing> {
        let index = || {
            let inlined = self.scopes.iter().zip(0..).filter_map(|(scope, number)| {
                Some(((scope.caller?.scope, scope.caller?.offset, true), Landing::Inlined(number)))
            });
            let whole = self.sites.iter().zip(0..).filter(|(site, _)| site.is_described_whole());
            let sites = whole.map(|(it, number)| {
                ((it.origin.scope, it.origin.offset, it.is_waiting()), Landing::Site(number))
            });
            // The later one counts: a call after an inlined early exit, and a loop's poll at the very start.
            inlined.chain(sites).collect()
        };
        self.landings.get_or_init(index).get(&place).copied()
    }

    /// A place in bytecode, then the inlined calls that led to it.
    #[inline]
    pub fn chain(&self, origin: Origin) -> impl Iterator<Item = (BodyId, Origin)> {
        chain(&self.scopes, origin)
    }
}

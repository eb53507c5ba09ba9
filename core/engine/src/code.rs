//! A body as it is kept for running: the interpreter's instructions, what its frame holds at each place
//! where it can stop, and its native entry once it has one. The IR itself is not kept.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;

use lunatik_lso::BodyId;

use crate::interpreter::{self, Instruction};
use crate::ir::{Held, Origin, Scope, Ty, Unary, chain};
use crate::lift::Start;
use crate::prepare::{Prepared, Register, Stop};
use crate::tiering::NativeEntry;

/// Where a value of a frame state is.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    Register(Register, Ty),
    Constant(u64, Ty),
}

impl Source {
    /// Its type and bits in a frame that has those registers. A handle is borrowed.
    #[inline]
    pub fn read(self, registers: &[u64]) -> (Ty, u64) {
        match self {
            Self::Constant(bits, ty) => (ty, bits),
            // Here a word has no type, so the next code may read it as an integer.
            Self::Register(register, Ty::Float) => {
                let bits = Unary::FloatBits.evaluate(registers[usize::from(register)] as u32);
                (Ty::Float, bits.unwrap_or_default().into())
            }
            Self::Register(register, ty) => (ty, registers[usize::from(register)]),
        }
    }
}

/// A place where the code can stop.
pub(crate) struct Site {
    /// The index of the instruction that runs next.
    pub position: u32,
    pub stop: Stop,
    pub origin: Origin,
    /// The registers that each own a reference.
    pub owners: Box<[(Register, Ty)]>,
    pub state: Box<[Held<Source>]>,
}

pub(crate) struct Code {
    pub start: Start,
    pub instructions: Box<[Instruction]>,
    /// By position.
    pub sites: Box<[Site]>,
    pub scopes: Box<[Scope]>,
    pub frame_registers: usize,
    /// How many registers it touches: its frame's, and the outgoing ones after them.
    pub extent: usize,
    /// The fuel that the interpreter has spent on it, roughly.
    pub heat: AtomicU32,
    pub native: OnceLock<NativeEntry>,
}

impl Code {
    pub fn new(function: &Prepared, start: Start) -> Self {
        let (instructions, positions) = interpreter::encode(function);
        let values = &function.ir.values;
        let source = |value| match values.constant(value) {
            Some(bits) => Source::Constant(bits, values.ty(value)),
            None => Source::Register(function.registers[value], values.ty(value)),
        };
        let all = function.ir.blocks.iter().flat_map(|block| &block.instructions);
        let stopping = all.filter(|instruction| instruction.site.is_some());
        let sites = stopping.zip(&function.sites).zip(positions).map(|((instruction, site), position)| {
            let live = site.live.iter().map(|&value| (function.registers[value], values.ty(value)));
            let held =
                |held: &Held| Held { scope: held.scope, position: held.position, value: source(held.value) };
            Site {
                position,
                stop: site.stop,
                origin: instruction.origin,
                owners: live.filter(|(_, ty)| ty.is_handle()).collect(),
                state: instruction.state.iter().map(held).collect(),
            }
        });
        Self {
            start,
            instructions: instructions.into(),
            sites: sites.collect(),
            scopes: function.ir.scopes[..].into(),
            frame_registers: function.frame_registers,
            extent: function.frame_registers + function.outgoing_registers,
            heat: AtomicU32::new(0),
            native: OnceLock::new(),
        }
    }

    pub fn body(&self) -> BodyId {
        self.scopes[0].body
    }

    /// A place in bytecode, then the inlined calls that led to it.
    pub fn chain(&self, origin: Origin) -> impl Iterator<Item = (BodyId, Origin)> {
        chain(&self.scopes, origin)
    }
}

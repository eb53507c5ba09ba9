//! Makes a function ready for either tier: words get types, handles get owners, polls get their costs,
//! values get registers, and each place where it can stop gets a description.
//!
//! Both tiers work from the same [`Prepared`], so a frame that one leaves is a frame that the other takes up.

mod costs;
mod liveness;
mod ownership;
mod registers;
mod reserve;
mod sites;
mod typing;

use lunatik_lso::BodyId;

use liveness::Liveness;
pub use registers::Register;
pub use sites::Site;

use crate::function::{Function, Instruction, PerValue};
use crate::module::Module;
use crate::op::SiteKind;
use crate::routine::{EXTRA_WORDS, REGISTER_ARGUMENTS};
use crate::verify::{self, Stage};

/// Registers that no value has, in which the interpreter loads constants and breaks cycles of moves.
pub const SCRATCH_REGISTERS: usize = REGISTER_ARGUMENTS;

/// A function that is ready to be encoded or compiled.
#[derive(Debug)]
pub struct Prepared {
    /// Its blocks come in an order in which definitions precede uses.
    pub ir: Function,
    /// Where each variable lies in an interpreter's frame. The parameters come first, in order.
    pub registers: PerValue<Register>,
    /// How many registers a frame has. Right after them lie the arguments and results of its calls.
    pub frame_registers: usize,
    /// How many such arguments or results there are at most.
    pub outgoing_registers: usize,
    /// The bytes of memory, beside its own frame, without which native code must not start or go on.
    pub reserve_bytes: u32,
    /// Indexed by [`Instruction::site`]; the first instruction's is the first.
    pub sites: Vec<Site>,
}

impl Prepared {
    /// How much more the frames count at an instruction than in the function's own body.
    pub fn inlined_bytes(&self, instruction: &Instruction) -> u32 {
        self.ir.scopes[instruction.origin.scope as usize].inlined_bytes
    }

    /// The functions that it calls.
    pub fn callees(&self) -> impl Iterator<Item = BodyId> {
        self.sites
            .iter()
            .filter_map(|site| if let SiteKind::Call(callee) = site.kind { Some(callee) } else { None })
    }
}

pub(crate) fn prepare(mut ir: Function, module: &Module) -> Prepared {
    typing::assign_types(&mut ir, module);
    verify::after("typing", &ir, module, Stage::Typed);
    ownership::count_references(&mut ir);
    verify::after("reference counting", &ir, module, Stage::Counted);
    costs::price_polls(&mut ir);
    let liveness = Liveness::of(&ir, |_| true);
    let (registers, used) = registers::allocate(&ir, &liveness);
    let frame_registers = used + SCRATCH_REGISTERS;
    let sites = sites::describe(&mut ir, &liveness, module);
    let reserve_bytes = reserve::reserve_frames(&mut ir, module);
    let calls = ir.instructions().filter(|call| call.op.is_call());
    let outgoing_registers = calls.map(|call| call.arguments.len()).fold(EXTRA_WORDS, usize::max);
    Prepared { ir, registers, frame_registers, outgoing_registers, reserve_bytes, sites }
}

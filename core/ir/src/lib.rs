//! The register IR that both tiers run, and the way to it from verified LSO.
//!
//! A [`Recipe`] lifts a body of a [`Module`] to a [`Function`], optimises it, and makes it [`Prepared`] for either
//! tier. [`Op`] is the table of operations, and [`native`] the contract with a native tier. Nothing here knows of a
//! fibre or a script.

mod coverage;
mod debug_polls;
mod function;
mod lift;
mod module;
pub mod native;
mod number;
mod op;
mod optimise;
mod pipeline;
mod pool;
mod prepare;
mod print;
pub mod routine;
pub mod slots;
mod ty;
mod verify;

pub use coverage::Coverage;
pub use debug_polls::{DebugPolls, TooLarge};
pub use function::{
    Block, BlockId, Edge, Exit, FrameSlot, Function, Instruction, Origin, PerValue, Scope, Value, ValueTable,
    Values, chain,
};
pub use lift::{DEEPEST_INLINING, Recipe, Slot, Start, inlining_budget, proven};
pub use module::{Callable, GlobalLayout, Module, Plan, successors};
pub use number::{Binary, Unary, as_float, is_nan};
pub use op::{Op, Request, SPILL_FUEL, SiteKind};
pub use pool::unmetered;
pub use prepare::{Prepared, Register, SCRATCH_REGISTERS, Site};
pub use print::Printer;
pub use ty::Ty;

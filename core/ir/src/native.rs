//! The contract between the virtual machine and a native tier.
//!
//! Native code is entered with an interpreter's frame and leaves one behind: when it stops, each of its
//! frames writes its live values to the registers that [`Prepared`] gave them, and returns. No native
//! frame outlives a stop, so a script may go on in either tier and on any thread.
//!
//! The code holds no address of this process. It finds all of them through the [`Context`].

use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::ops::Range;

use lunatik_lso::BodyId;
use lunatik_value::Meter;

use crate::function::{Origin, Value};
use crate::prepare::Prepared;
use crate::routine;

/// What an [`Entry`] gives when the function has returned, with its result in the first registers.
pub const RETURNED: u32 = u32::MAX;
/// The `site` with which an [`Entry`] starts from the top.
pub const FROM_THE_TOP: u32 = u32::MAX;

/// Runs a function from a frame that rests at `site`, with `stack` bytes of frames counted. Gives
/// [`RETURNED`] or the site at which it stopped; the frames of its callees are then with [`Services::spill`].
/// Going on from a poll needs fuel from 0 to 2³⁰, and going on from anywhere [`Prepared::reserve_bytes`] of memory.
pub type Entry =
    unsafe extern "C" fn(context: *const Context, registers: *mut u64, site: u32, stack: i64) -> u32;

/// The most members of a result.
pub const RESULT_REGISTERS: usize = 4;
/// The members of a host call's result.
pub type HostResult = [u64; RESULT_REGISTERS];

/// Offers the call of a [builtin](crate::Module::callables) to the host, with `stack` bytes of frames
/// counted. `true` means that the arguments are consumed and the result is written. Otherwise the code must stop at
/// the call's site. `arguments` are that site's outgoing registers, and the meter's fuel is up to date.
pub type HostCall = unsafe extern "C" fn(
    context: &Context,
    builtin: u32,
    arguments: *const u64,
    result: &mut HostResult,
    stack: i64,
) -> bool;

/// What running code knows of its script.
#[repr(C)]
pub struct Context {
    /// Installed while the code runs. Its fuel is up to date only during a routine, and after a stop. It comes first, so
    /// that the context's address is its own.
    pub meter: Meter,
    /// The script's globals.
    pub globals: *mut u64,
    /// [`routine::TABLE`], or a table that times them.
    pub routines: Cell<*const routine::Table>,
    /// The rest of what native code calls.
    pub services: Services,
    /// Each unit's slots, at its [`Unit::table_start`].
    pub table: Cell<*const u64>,
    /// Where a called function writes its registers before it spills.
    pub spill_frame: Cell<*mut u64>,
    /// A function that finds the stack pointer below this stops at its start.
    pub stack_limit: Cell<usize>,
    /// The LSL state that was chosen last, or [`Context::NO_STATE`].
    pub chosen_state: Cell<u32>,
    /// For [`Services::spill`].
    pub spilled: Cell<*mut ()>,
    /// For [`Services::host_call`].
    pub host: *mut (),
    /// Where native code keeps what the frames count against the memory limit, so that it takes no register.
    pub stack: UnsafeCell<MaybeUninit<i64>>,
    /// Where native code keeps the arguments and results of a routine. In its own frame, the address would take a register.
    pub scratch: UnsafeCell<MaybeUninit<[u64; routine::REGISTER_ARGUMENTS + routine::EXTRA_WORDS]>>,
}

/// The functions that native code calls, beside routines.
#[repr(C)]
pub struct Services {
    /// For a text whose count has reached zero.
    pub free_text: unsafe extern "C" fn(&Meter, u64),
    /// For a list whose count has reached zero.
    pub free_list: unsafe extern "C" fn(&Meter, u64),
    /// Keeps the frame in [`Context::spill_frame`], of the unit with that first slot in the table.
    pub spill: unsafe extern "C" fn(context: *const Context, unit: u64, site: u32, stack: i64),
    /// For each builtin that is no routine.
    pub host_call: Cell<HostCall>,
}

impl Context {
    /// No `STATE` has run.
    pub const NO_STATE: u32 = u32::MAX;
}

/// A function to compile.
#[derive(Debug)]
pub struct Unit {
    /// Its IR.
    pub function: Prepared,
    /// The body that it is, if another unit's call may go straight to it. A call of any other stops.
    pub called_as: Option<BodyId>,
    /// Whether it needs an [`Entry`].
    pub is_entered: bool,
    /// Its slot in the table, which [`Services::spill`] wants. A slot for each of `constants` follows.
    pub table_start: usize,
    /// The handles of its constants that hold an address, in the order of their values.
    pub constants: Vec<Value>,
}

/// Native code for some units. It stays mapped until this is dropped.
pub trait Compiled: Send + Sync {
    /// The entry of the unit of that index, which asked for one.
    fn entry(&self, unit: usize) -> Entry;

    /// A copy for [`Compiler::restore`], if this tier's code can be kept.
    fn save(&self) -> Option<MachineCode> {
        None
    }

    /// The address of its first byte, and its functions.
    fn symbols(&self) -> (usize, &[Symbol]) {
        (0, &[])
    }
}

/// What a function of machine code is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is the [`Entry`] of the unit of that index.
    Entered(usize),
    /// It is that unit, as other native code calls it.
    Called(usize),
    /// It makes rare calls for all units.
    Relay,
}

impl Role {
    /// The index of its unit, unless it is the relay.
    pub fn unit(self) -> Option<usize> {
        if let Self::Entered(unit) | Self::Called(unit) = self { Some(unit) } else { None }
    }
}

/// A function of machine code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// What it is for.
    pub role: Role,
    /// Where it lies among the bytes of its batch.
    pub range: Range<usize>,
}

/// What a machine instruction calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// The unit of that index.
    Unit(usize),
    /// A routine.
    Routine(routine::Routine),
    /// The one of the [`Services`] that has this name.
    Service(&'static str),
}

/// A machine instruction, or some data among them.
#[derive(Debug)]
pub struct MachineLine {
    /// From the start of its batch.
    pub address: usize,
    /// Its encoding.
    pub bytes: Vec<u8>,
    /// As assembly language.
    pub text: String,
    /// Where it comes from, unless it serves the whole function.
    pub origin: Option<Origin>,
    /// What it calls.
    pub callee: Option<Callee>,
}

/// A function of machine code, decoded.
#[derive(Debug)]
pub struct Disassembly {
    /// Which one it is.
    pub symbol: Symbol,
    /// All of its bytes, in order.
    pub lines: Vec<MachineLine>,
}

/// Native code as plain data, which would run at any address.
#[derive(Debug)]
pub struct MachineCode {
    /// The instructions.
    pub bytes: Vec<u8>,
    /// The functions among them.
    pub symbols: Vec<Symbol>,
}

/// A native tier.
///
/// # Safety
/// The entries that it makes do what the IR says and keep this module's contract.
pub unsafe trait Compiler: Send + Sync {
    /// Compiles units that may call each other. On an error they stay with the interpreter.
    fn compile(&self, units: &[Unit]) -> Result<Box<dyn Compiled>, String>;

    /// Decodes the very code that [`compile`](Self::compile) makes of those units.
    fn disassemble(&self, _units: &[Unit]) -> Result<Vec<Disassembly>, String> {
        Err("this tier cannot show its code".into())
    }

    /// The processor features and settings for which it compiles, if its code can be kept.
    fn target(&self) -> Option<String> {
        None
    }

    /// Makes saved code ready to run.
    ///
    /// # Safety
    /// The code was [saved](Compiled::save) by this very build, with the same [`target`](Self::target).
    unsafe fn restore(&self, _code: &MachineCode) -> Result<Box<dyn Compiled>, String> {
        Err("this tier keeps no code".into())
    }
}

//! The table of operations. The lifter, the passes, the verifier and the printer know an operation by its line here.
//!
//! To add one, give it a line here, an instruction in `lunatik_vm`'s `instruction/mod.rs`, and an arm in
//! `lunatik_native`'s `translate/mod.rs`. Arithmetic has its own table in [`crate::number`], and calls of the
//! library have theirs in [`crate::routine`].

use lunatik_lso::{BodyId, Builtin, Type};
use smallvec::SmallVec;

use crate::module::Module;
use crate::number::{Binary, Unary};
use crate::routine::Routine;
use crate::ty::Ty;

/// The price of a builtin that the host answers in place.
const HOST_CALL_FUEL: u32 = 40;
/// What a host call costs beyond that if the code has to spill.
pub const SPILL_FUEL: u32 = 160;

/// What a host call is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    /// The [builtin](Module::callable) of that index. The host may answer it in place.
    Builtin(u32),
    /// The `PRINT` opcode.
    Print(Type),
    /// The `POPSLR` opcode.
    Sleep,
    /// Never run. A frame that is rebuilt in the middle of a call starts here, and waits for a result of that type.
    Resume(Option<Type>),
}

impl Request {
    /// The types of its arguments and of its result.
    #[inline]
    pub fn signature<'a>(&'a self, module: &'a Module) -> (&'a [Type], Option<Type>) {
        match self {
            &Self::Builtin(builtin) => {
                let signature = module.callables()[builtin as usize].signature();
                (&signature.parameters, signature.result)
            }
            Self::Print(ty) => (std::slice::from_ref(ty), None),
            Self::Sleep => (&[Type::Float], None),
            Self::Resume(result) => (&[], *result),
        }
    }

    fn price(self) -> u32 {
        HOST_CALL_FUEL + if matches!(self, Self::Builtin(_)) { 0 } else { SPILL_FUEL }
    }

    fn name(self, module: &Module) -> String {
        let Self::Builtin(builtin) = self else { return format!("{self:?}") };
        module.callables()[builtin as usize].signature().name.clone()
    }
}

/// What an operation does beside computing its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Nothing, unless it faults.
    Pure,
    /// It reads that slot of the globals.
    Reads(u32),
    /// It changes that slot.
    Writes(u32),
    /// Something that no other operation sees. It must not be removed or repeated.
    Hidden,
    /// The script can rest here, and others can then read and change its globals.
    Safepoint,
}

/// What an operation does with references to texts and lists. Its results own one each, unless it `Lends`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ownership {
    /// It takes over one reference for each argument.
    Consumes,
    /// It adds a reference to its argument.
    Retains,
    /// Its result owns no reference.
    Lends,
    /// It consumes or borrows each argument as that routine does.
    As(Routine),
}

/// Why code stops at a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteKind {
    /// At its start, it is out of fuel, of memory for its frame, or of native stack.
    Enter,
    /// It is out of fuel.
    Poll,
    /// That callee has stopped, or has no native code and is yet to be called.
    Call(BodyId),
    /// The arguments are in the outgoing registers, and the answer goes there too.
    HostCall(Request),
    /// A `Math Error`.
    MathError,
    /// A routine or an inlined frame has passed the memory limit.
    OutOfMemory,
}

pub(crate) type Types = SmallVec<[Ty; 8]>;

/// Makes [`Op`] from lines of `Name(payload) = arguments => results, effect, ownership, site, fuel, name;`.
/// Types and names may look things up in `$module`.
macro_rules! operations {
    (|$module:ident| $(
        $(#[doc = $doc:literal])+
        $op:ident $(($field:ident: $ty:ty))? $({ $named:ident: $named_ty:ty })? =
            $takes:expr => $gives:expr, $effect:expr, $ownership:expr, $site:expr, $fuel:expr, ($($name:tt)+);
    )*) => {
        /// What an instruction does.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum Op {
            $($(#[doc = $doc])+ $op $(($ty))? $({ $named: $named_ty })?,)*
        }

        #[allow(unused_variables)]
        impl Op {
            pub(crate) fn argument_types(self, $module: &Module) -> Types {
                use Ty::*;
                match self { $(Self::$op $(($field))? $({ $named })? => Types::from_iter($takes),)* }
            }

            pub(crate) fn result_types(self, $module: &Module) -> Types {
                use Ty::*;
                match self { $(Self::$op $(($field))? $({ $named })? => Types::from_iter($gives),)* }
            }

            pub(crate) fn effect(self) -> Effect {
                use Effect::*;
                match self { $(Self::$op $(($field))? $({ $named })? => $effect,)* }
            }

            pub(crate) fn ownership(self) -> Ownership {
                use Ownership::*;
                match self { $(Self::$op $(($field))? $({ $named })? => $ownership,)* }
            }

            /// Why it can stop, if it can.
            pub fn site_kind(self) -> Option<SiteKind> {
                use SiteKind::*;
                match self { $(Self::$op $(($field))? $({ $named })? => $site,)* }
            }

            /// The fuel that the poll before it pays. A routine pays for the size of its work itself.
            pub fn price(self) -> u32 {
                match self { $(Self::$op $(($field))? $({ $named })? => $fuel,)* }
            }

            pub(crate) fn name(self, $module: &Module) -> String {
                match self { $(Self::$op $(($field))? $({ $named })? => format_args!($($name)+).to_string(),)* }
            }
        }
    };
}

operations! { |module|
    /// Computes a number from one.
    Unary(op: Unary) = [op.operand_ty()] => [op.result_ty()], Pure, Consumes, op.may_fault().then_some(MathError), 1, ("{op:?}");
    /// Computes a number from two.
    Binary(op: Binary) = [op.operand_ty(); 2] => [op.result_ty()], Pure, Consumes, op.may_fault().then_some(MathError), 1, ("{op:?}");
    /// The second word if the first is not zero, else the third.
    Select = [Int, Word, Word] => [Word], Pure, Consumes, None, 1, ("Select");
    /// Calls a pure function of the library.
    Routine(it: Routine) = it.argument_types() => it.results().iter().copied(), Pure, As(it),
        it.allocates().then_some(OutOfMemory), it.price(), ("{it:?}");

    /// Copies a slot of the globals.
    LoadGlobal(slot: u32) = [] => [module.slot_ty(slot)], Reads(slot), Consumes, None, 1, ("LoadGlobal({})", module.slot_name(slot));
    /// Reads a text or list without owning it. Its last use comes before the global can change.
    BorrowGlobal(slot: u32) = [] => [module.slot_ty(slot)], Reads(slot), Lends, None, 1, ("BorrowGlobal({})", module.slot_name(slot));
    /// Moves a text or list out, and leaves the global empty. A store follows before the next safepoint.
    TakeGlobal(slot: u32) = [] => [module.slot_ty(slot)], Writes(slot), Consumes, None, 1, ("TakeGlobal({})", module.slot_name(slot));
    /// Replaces a slot of the globals, releasing what it held.
    StoreGlobal(slot: u32) = [module.slot_ty(slot)] => [], Writes(slot), Consumes, None, 1, ("StoreGlobal({})", module.slot_name(slot));

    /// Adds a reference to a value of that type.
    Retain(ty: Ty) = [ty] => [], Hidden, Retains, None, 1, ("Retain");
    /// Gives up a reference to a value of that type.
    Release(ty: Ty) = [ty] => [], Hidden, Consumes, None, 1, ("Release");
    /// Chooses the next LSL state.
    SetState(state: u32) = [] => [], Hidden, Consumes, None, 1, ("SetState({})", module.image().state_name(state));
    /// Adds one to a counter of coverage or of the profiler. Only the interpreter meets it.
    Count(counter: u32) = [] => [], Hidden, Consumes, None, 1, ("Count({counter})");
    /// Starts an inlined call: faults unless its frame fits in memory. Native code leaves the check out if it
    /// `is_reserved`, which [`Prepared::reserve_bytes`](crate::Prepared::reserve_bytes) then stands for.
    CheckFrame { is_reserved: bool } = [] => [], Hidden, Consumes, Some(OutOfMemory), 0, ("CheckFrame");

    /// A body's first instruction: checks that its frame fits in memory, and polls.
    Enter { cost: u32 } = [] => [], Safepoint, Consumes, Some(Enter), 1, ("Enter(fuel {cost})");
    /// Pays for the longest path to the next poll, and stops if that leaves less than no fuel.
    Poll { cost: u32 } = [] => [], Safepoint, Consumes, Some(Poll), 1, ("Poll(fuel {cost})");
    /// Calls a function of the image.
    Call(callee: BodyId) = members(&module.body(callee).parameters) => Ty::flatten(module.body(callee).result),
        Safepoint, Consumes, Some(Call(callee)), 8, ("Call({})", module.image().body_name(callee));
    /// Calls out of the code, to the host or to the script's driver.
    HostCall(request: Request) = members(request.signature(module).0) => Ty::flatten(request.signature(module).1),
        Safepoint, Consumes, Some(HostCall(request)), request.price(), ("HostCall({})", request.name(module));
}

fn members(types: &[Type]) -> impl Iterator<Item = Ty> {
    Ty::flatten(types.iter().copied())
}

impl Op {
    /// The one operation that is that builtin, if the builtin needs no host call.
    pub fn of_builtin(builtin: Builtin) -> Option<Self> {
        match builtin.name() {
            "llSqrt" => Some(Self::Unary(Unary::FloatSqrt)),
            "llFabs" => Some(Self::Unary(Unary::FloatAbs)),
            _ => Routine::of(builtin).map(Self::Routine),
        }
    }

    /// Whether a script can rest here.
    pub fn is_safepoint(self) -> bool {
        self.effect() == Effect::Safepoint
    }

    /// Whether it pays fuel.
    pub fn is_poll(self) -> bool {
        matches!(self.site_kind(), Some(SiteKind::Enter | SiteKind::Poll))
    }

    /// Whether its arguments and results pass through the outgoing registers.
    pub fn is_call(self) -> bool {
        matches!(self.site_kind(), Some(SiteKind::Call(_) | SiteKind::HostCall(_)))
    }

    /// The routine that it calls.
    pub fn routine(self) -> Option<Routine> {
        if let Self::Routine(routine) = self { Some(routine) } else { None }
    }

    /// What it pays, if it is a poll.
    pub(crate) fn cost_mut(&mut self) -> Option<&mut u32> {
        if let Self::Enter { cost } | Self::Poll { cost } = self { Some(cost) } else { None }
    }

    /// Whether it takes over the reference of the argument of that index.
    pub(crate) fn consumes(self, argument: usize) -> bool {
        match self.ownership() {
            Ownership::Consumes | Ownership::Lends => true,
            Ownership::Retains => false,
            Ownership::As(routine) => routine.parameter(argument).is_consumed,
        }
    }
}

//! The typed register IR: basic blocks in SSA form, with parameters where paths join.
//!
//! Vectors and rotations are their member floats. Every instruction keeps the bytecode offset that it
//! came from, and each at which a script can rest also keeps its [frame state](Held): where every local
//! and operand of the bytecode is at that moment. No pass may lose one, as it is what lets a stopped
//! script be described with no word of the IR. Nor may one keep any other value alive across a safepoint: the
//! state is all that a frame is charged for, and all that it is rebuilt from.
//!
//! Until [`crate::prepare`] has run, handles are pure values that nobody counts.

mod graph;
mod operations;
mod origins;
mod print;
mod values;

use lunatik_lso::{BodyId, BuiltinRef, Kind, Type};
use smallvec::SmallVec;

pub(crate) use graph::postorder;
pub use operations::{Binary, Unary};
pub(crate) use operations::{as_float, is_nan};
pub(crate) use origins::chain;
pub(crate) use print::Printer;
pub use values::{PerValue, ValueTable};

use crate::routine::Routine;

/// A value, defined once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub u32);

/// The number of a basic block. The entry is 0.
pub type BlockId = usize;

/// A few values.
pub type Values = SmallVec<[Value; 4]>;

/// What a value holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Ty {
    /// 32 bits that bytecode may use either way. After preparation, only constants have this type.
    Word,
    Int,
    Float,
    /// Binary64. Only an operand under Mono is one; no variable, argument or result is.
    Double,
    Text,
    List,
}

impl Ty {
    /// Whether it is a text or a list.
    pub fn is_handle(self) -> bool {
        matches!(self, Self::Text | Self::List)
    }

    /// The values that make up one of an LSL type.
    #[inline]
    pub fn members(ty: Type) -> &'static [Self] {
        match ty {
            Type::Integer => &[Self::Int],
            Type::Float => &[Self::Float],
            Type::String | Type::Key => &[Self::Text],
            Type::Vector => &[Self::Float; 3],
            Type::Rotation => &[Self::Float; 4],
            Type::List => &[Self::List],
        }
    }

    pub(crate) fn flatten(types: impl IntoIterator<Item = Type>) -> impl Iterator<Item = Self> {
        types.into_iter().flat_map(Self::members).copied()
    }
}

impl From<Kind> for Ty {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Word => Self::Word,
            Kind::Text => Self::Text,
            Kind::List => Self::List,
        }
    }
}

/// What the code stops for and the driver does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    /// A builtin that needs the script or its host.
    Builtin(BuiltinRef),
    /// The `PRINT` opcode.
    Print(Type),
    /// The `POPSLR` opcode.
    Sleep,
    /// Never run: a rebuilt frame starts here, waiting for the call that it made in its former life.
    Resume,
}

/// What an instruction does. Unless it says otherwise, it takes over the handles that it is given, and
/// the code owns those that it returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Computes a number from one.
    Unary(Unary),
    /// Computes a number from two.
    Binary(Binary),
    /// The second word if the first is not zero, else the third.
    Select,
    /// Calls a pure function of the library, which says what it only borrows.
    Routine(Routine),
    /// Copies a slot of the globals.
    LoadGlobal(u32),
    /// Reads a handle without owning it. Its last use comes before the global can change.
    BorrowGlobal(u32),
    /// Moves a handle out, and leaves the global empty. A store follows before anyone can look.
    TakeGlobal(u32),
    /// Replaces a slot of the globals, releasing what it held.
    StoreGlobal(u32),
    /// Adds a reference.
    Retain,
    /// Gives up a reference.
    Release,
    /// Chooses the next LSL state.
    SetState(u32),
    /// Notes that the statement of that number runs, for [`crate::Coverage`], or for a sampler that a branch is
    /// taken. Only the interpreter meets it.
    Count(u32),
    /// A body's first instruction: checks that its frame fits in memory, and polls.
    Enter {
        /// As a poll's.
        cost: u32,
    },
    /// The start of an inlined call: faults unless its frame fits in memory.
    CheckFrame {
        /// Whether it cannot fail in code that was entered with [`reserve_bytes`](crate::native::Prepared) spare.
        is_reserved: bool,
    },
    /// Pays fuel, and stops if that leaves less than none.
    Poll {
        /// The work on the longest path to the next poll.
        cost: u32,
    },
    /// Calls a function of the image.
    Call(BodyId),
    /// Stops, and goes on with the driver's answer. A builtin is first offered to the host, which may spare the stop.
    Ask(Request),
}

impl Op {
    /// Whether a script can rest here, and others can then see and change its globals.
    pub fn is_safepoint(self) -> bool {
        matches!(self, Self::Enter { .. } | Self::Poll { .. } | Self::Call(_) | Self::Ask(_))
    }
}

/// A body as it appears in a function: the function's own, or one inlined into it.
#[derive(Clone, Copy, Debug)]
pub struct Scope {
    /// Whose bytecode it is.
    pub body: BodyId,
    /// The call that was inlined.
    pub caller: Option<Origin>,
    /// How much more the frames count against the memory limit here than in the function's own body.
    pub inlined_bytes: u32,
}

/// A place in bytecode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// An index into [`Function::scopes`].
    pub scope: u32,
    /// From the start of that body.
    pub offset: u32,
}

/// One local or operand of a frame state. One that is not listed is zero, or is never read again.
#[derive(Clone, Copy, Debug)]
pub struct Held<T = Value> {
    /// Whose frame it is in.
    pub scope: u32,
    /// Bytes from that frame's base.
    pub position: i32,
    /// What is there.
    pub value: T,
}

/// An operation with its values.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Instruction {
    pub op: Op,
    pub arguments: Values,
    pub results: Values,
    pub origin: Origin,
    /// Empty, except at a safepoint.
    pub state: Vec<Held>,
    /// Its index among the places where the function can stop, once prepared.
    pub site: Option<u32>,
}

impl Instruction {
    pub(crate) fn new(op: Op, arguments: &[Value], results: &[Value], origin: Origin) -> Self {
        Self {
            op,
            arguments: arguments.into(),
            results: results.into(),
            origin,
            state: Vec::new(),
            site: None,
        }
    }

    pub(crate) fn uses(&self) -> impl Iterator<Item = Value> {
        self.arguments.iter().copied().chain(self.state.iter().map(|held| held.value))
    }

    pub(crate) fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.arguments.iter_mut().chain(self.state.iter_mut().map(|held| &mut held.value))
    }

    pub(crate) fn consumes(&self, argument: usize) -> bool {
        if let Op::Routine(routine) = self.op { routine.parameter(argument).is_consumed } else { true }
    }
}

/// A jump, with a value for each parameter of its target.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Edge {
    pub target: BlockId,
    pub arguments: Vec<Value>,
}

impl Edge {
    pub(crate) fn to(target: BlockId) -> Self {
        Self { target, arguments: Vec::new() }
    }
}

/// How a block ends.
#[derive(Clone, Debug)]
pub enum Exit {
    /// Goes on elsewhere.
    Jump(Edge),
    /// Takes the first edge if the word is not zero, else the second.
    Branch(Value, [Edge; 2]),
    /// Takes one of many edges, by the value of a word.
    Switch {
        /// The word.
        subject: Value,
        /// The value for which the table's first entry stands.
        first: i32,
        /// An index into `edges` for each value from `first` on.
        table: Vec<usize>,
        /// The first is for every value outside the table.
        edges: Vec<Edge>,
    },
    /// Returns the members of the result.
    Return(Values),
}

impl Default for Exit {
    fn default() -> Self {
        Self::Return(Values::new())
    }
}

impl Exit {
    /// Where it may go.
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Switch { edges, .. } => edges,
            Self::Return(_) => &[],
        }
    }

    pub(crate) fn edges_mut(&mut self) -> &mut [Edge] {
        self.parts_mut().1
    }

    /// The values that it uses itself, and its edges.
    pub(crate) fn parts_mut(&mut self) -> (&mut [Value], &mut [Edge]) {
        match self {
            Self::Jump(edge) => (&mut [], std::slice::from_mut(edge)),
            Self::Branch(condition, edges) => (std::slice::from_mut(condition), edges),
            Self::Switch { subject, edges, .. } => (std::slice::from_mut(subject), edges),
            Self::Return(values) => (values, &mut []),
        }
    }

    pub(crate) fn uses(&self) -> impl Iterator<Item = Value> {
        let own: &[Value] = match self {
            Self::Jump(_) => &[],
            Self::Branch(tested, _) | Self::Switch { subject: tested, .. } => std::slice::from_ref(tested),
            Self::Return(values) => values,
        };
        own.iter().chain(self.edges().iter().flat_map(|edge| &edge.arguments)).copied()
    }

    pub(crate) fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let (own, edges) = self.parts_mut();
        own.iter_mut().chain(edges.iter_mut().flat_map(|edge| &mut edge.arguments))
    }
}

/// A basic block.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Block {
    pub parameters: Vec<Value>,
    pub instructions: Vec<Instruction>,
    pub exit: Exit,
}

impl Block {
    pub(crate) fn uses(&self) -> impl Iterator<Item = Value> {
        self.instructions.iter().flat_map(Instruction::uses).chain(self.exit.uses())
    }
}

/// A body, with whatever was inlined into it. The entry block's parameters are its own, and nothing
/// jumps there.
#[derive(Debug, Default)]
#[allow(missing_docs)]
pub struct Function {
    pub blocks: Vec<Block>,
    pub values: ValueTable,
    /// The first is the function's own body.
    pub scopes: Vec<Scope>,
    pub results: Vec<Ty>,
}

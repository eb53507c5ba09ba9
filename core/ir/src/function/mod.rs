//! A function of the IR: basic blocks in SSA form, with parameters where paths join.
//!
//! Every instruction keeps the bytecode offset that it came from. A safepoint also keeps its *frame state*: a
//! [`FrameSlot`] for each live local and operand of the bytecode. That is all that a stopped frame is saved as,
//! charged for and rebuilt from, so no pass may drop a slot, or keep another value alive across a safepoint.
//!
//! Until [`crate::prepare`] has run, texts and lists are pure values, with no reference counts.

mod graph;
mod origins;
mod values;

use lunatik_lso::BodyId;
use smallvec::SmallVec;

pub(crate) use graph::{incoming, postorder};
pub use origins::chain;
pub(crate) use values::Replacements;
pub use values::{PerValue, ValueTable};

use crate::op::Op;
use crate::ty::Ty;

/// A value, defined once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub u32);

/// The number of a basic block. The entry is 0.
pub type BlockId = usize;

/// A few values.
pub type Values = SmallVec<[Value; 4]>;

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
pub struct FrameSlot<T = Value> {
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
    pub state: Vec<FrameSlot>,
    /// Its index among the places where the function can stop, once prepared.
    pub site: Option<u32>,
}

impl Instruction {
    /// One with no frame state.
    pub fn new(op: Op, arguments: &[Value], results: &[Value], origin: Origin) -> Self {
        let (arguments, results) = (arguments.into(), results.into());
        Self { op, arguments, results, origin, state: Vec::new(), site: None }
    }

    pub(crate) fn uses(&self) -> impl Iterator<Item = Value> {
        self.arguments.iter().copied().chain(self.state.iter().map(|slot| slot.value))
    }

    pub(crate) fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.arguments.iter_mut().chain(self.state.iter_mut().map(|slot| &mut slot.value))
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
    /// One with no arguments.
    pub fn to(target: BlockId) -> Self {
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

    /// Where it may go, to be changed.
    pub fn edges_mut(&mut self) -> &mut [Edge] {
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
    /// The blocks that its exit may lead to.
    pub fn successors(&self) -> impl DoubleEndedIterator<Item = BlockId> {
        self.exit.edges().iter().map(|edge| edge.target)
    }

    /// Its successors, or none if it has a poll. These edges form no cycle.
    pub(crate) fn unpolled_successors(&self) -> impl Iterator<Item = BlockId> {
        let polls = self.instructions.iter().any(|it| it.op.is_poll());
        self.successors().filter(move |_| !polls)
    }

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

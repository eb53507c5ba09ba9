//! A script that has passed the checker: names resolved, conversions spelt out, and control flow flat.
//!
//! What a dialect *means* is settled here already. The emitter only knows how each is laid out.

use std::ops::Range;

use lunatik_lso::{BinaryOp, EventRef, Signature, Type, Value};

use crate::problems::At;
use crate::syntax::{Name, UnaryOp};

#[derive(Default)]
pub(crate) struct Program<'s> {
    pub globals: Vec<Global<'s>>,
    pub functions: Vec<Body<'s>>,
    pub states: Vec<State<'s>>,
    pub imports: Vec<Signature>,
    pub events: Vec<Signature>,
}

pub(crate) struct Global<'s> {
    pub name: Name<'s>,
    pub ty: Type,
    /// `None` is zero bytes.
    pub value: Option<Value>,
}

pub(crate) struct State<'s> {
    pub name: Name<'s>,
    pub handlers: Vec<(EventRef, Body<'s>)>,
}

pub(crate) struct Body<'s> {
    pub name: Name<'s>,
    pub result: Option<Type>,
    pub parameter_count: usize,
    /// The parameters, then the locals in the order of the frame.
    pub locals: Vec<Local<'s>>,
    pub frame_size: u32,
    pub steps: Vec<Step>,
    pub label_count: usize,
}

pub(crate) struct Local<'s> {
    /// `None` for the compiler's own.
    pub name: Option<Name<'s>>,
    pub ty: Type,
    pub position: u32,
    /// The steps at which the name is visible.
    pub scope: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Label(pub usize);

pub(crate) enum Step {
    /// The steps that follow are those of this statement.
    Statement(At),
    /// Evaluates, and drops the value if there is one.
    Evaluate(Node),
    /// Sets a local to a value, or to its type's default.
    Initialise(Place, Option<Node>),
    Label(Label),
    Jump(Label),
    /// A jump that the original compiler forgot to patch. It goes to the next step.
    LostJump,
    /// Jumps if the value's truth is this.
    Branch(Node, bool, Label),
    /// The node may be a call without a result.
    Return(Option<Node>),
    State(u32),
}

#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub variable: Variable,
    /// The variable's type.
    pub whole: Type,
    /// From 0 for `x` to 3 for `s`.
    pub member: Option<u8>,
}

impl Place {
    pub fn ty(self) -> Type {
        if self.member.is_some() { Type::Float } else { self.whole }
    }
}

/// An index among the program's globals or the body's locals.
#[derive(Clone, Copy)]
pub(crate) enum Variable {
    Global(u32),
    Local(u32),
}

#[derive(Clone)]
pub(crate) struct Node {
    pub kind: NodeKind,
    /// `None` for a call without a result.
    pub ty: Option<Type>,
    /// Where a fault in its own operation is reported.
    pub at: At,
}

#[derive(Clone)]
pub(crate) enum NodeKind {
    Constant(Value),
    Load(Place),
    Store(Place, Box<Node>),
    /// The place's value from before the node, which stores into it.
    ValueBefore(Place, Box<Node>),
    Unary(UnaryOp, Box<Node>),
    Cast(Box<Node>),
    /// The operands are evaluated from right to left, and then the operators apply from left to right.
    Chain(Box<Node>, Vec<Link>),
    /// A long chain in pieces: each is stored in its place, where the next reads it.
    Pieces(Vec<(Node, Place)>),
    Call(Callee, Vec<Node>),
    Print(Box<Node>),
    Members(Vec<Node>),
    List(Vec<Node>),
}

#[derive(Clone)]
pub(crate) struct Link {
    pub op: BinaryOp,
    /// The type that the operator takes its left operand for.
    pub left: Type,
    pub operand: Node,
    pub at: At,
}

#[derive(Clone, Copy)]
pub(crate) enum Callee {
    Function(u32),
    /// The number of a standard builtin or an import.
    Builtin(u16),
}

impl Node {
    pub fn new(kind: NodeKind, ty: Type, at: At) -> Node {
        Node { kind, ty: Some(ty), at }
    }

    pub fn constant(value: Value, at: At) -> Node {
        Node { ty: Some(value.ty()), kind: NodeKind::Constant(value), at }
    }

    pub fn load(place: Place, at: At) -> Node {
        Node::new(NodeKind::Load(place), place.ty(), at)
    }

    /// The type of a node that the checker has found to have a value.
    pub fn value_type(&self) -> Type {
        self.ty.expect("a node with a value")
    }

    /// With a cast, if it is of another type.
    pub fn converted(self, to: Type) -> Node {
        let at = self.at;
        if self.ty == Some(to) { self } else { Node::new(NodeKind::Cast(Box::new(self)), to, at) }
    }
}

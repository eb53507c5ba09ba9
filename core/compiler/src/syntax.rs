//! A script as it was written. Names are not yet resolved, and nothing has a type.
//!
//! Runs of operators and of `else if`s are flat, so no tree is deeper than the nesting limit allows, and
//! every pass, dropping included, may recurse.

use std::collections::HashSet;
use std::ops::Range;

use lunatik_lso::{BinaryOp, Type, Value};

use crate::problems::At;

#[derive(Clone, Copy)]
pub(crate) struct Name<'s> {
    pub text: &'s str,
    pub at: At,
}

#[derive(Default)]
pub(crate) struct Script<'s> {
    pub items: Vec<Item<'s>>,
    /// Without errors, the first is `default`.
    pub states: Vec<State<'s>>,
    /// Names in text that could not be parsed, which may have declared or used them.
    pub skipped_names: HashSet<&'s str>,
}

/// A global or a function.
pub(crate) struct Item<'s> {
    pub name: Name<'s>,
    pub kind: ItemKind<'s>,
    /// The indices of its tokens after its name.
    pub tokens: Range<usize>,
    pub is_included: bool,
    /// Whether lazy lists call it without naming it.
    pub is_implied: bool,
}

pub(crate) enum ItemKind<'s> {
    Global(Declaration<'s>),
    Function(Procedure<'s>),
}

pub(crate) struct Declaration<'s> {
    pub ty: Type,
    pub name: Name<'s>,
    pub value: Option<Expr<'s>>,
}

pub(crate) struct State<'s> {
    pub name: Name<'s>,
    pub handlers: Vec<Procedure<'s>>,
}

/// A function or a handler.
pub(crate) struct Procedure<'s> {
    pub name: Name<'s>,
    pub result: Option<Type>,
    pub parameters: Vec<Parameter<'s>>,
    pub body: Block<'s>,
}

pub(crate) struct Parameter<'s> {
    pub ty: Type,
    pub ty_at: At,
    pub name: Name<'s>,
}

#[derive(Default)]
pub(crate) struct Block<'s> {
    pub statements: Vec<Statement<'s>>,
    /// Those in its own scope: among its statements, or the bare body of one.
    pub labels: Vec<Name<'s>>,
    pub closing_brace: At,
}

pub(crate) struct Statement<'s> {
    pub kind: StatementKind<'s>,
    pub at: At,
}

pub(crate) enum StatementKind<'s> {
    Empty,
    Block(Box<Block<'s>>),
    Expression(Box<Expr<'s>>),
    Declare(Box<Declaration<'s>>),
    /// The conditions and arms of `if` and each `else if`, and the last `else`.
    If(Vec<(Expr<'s>, Statement<'s>)>, Option<Box<Statement<'s>>>),
    /// `while` or `for`.
    Loop(Box<Loop<'s>>),
    DoWhile(Box<Loop<'s>>),
    Jump(Name<'s>),
    Label(Name<'s>),
    Return(Option<Box<Expr<'s>>>),
    State(Name<'s>),
    Switch(Box<Expr<'s>>, Box<Block<'s>>),
    /// `case` with its value and the text of that, or `default`. Only directly in a switch's block.
    Case(Option<Box<(Expr<'s>, String)>>),
    /// Only inside a switch.
    Break,
    /// Already reported.
    Error,
}

pub(crate) struct Loop<'s> {
    pub start: Vec<Expr<'s>>,
    pub condition: Expr<'s>,
    pub step: Vec<Expr<'s>>,
    pub body: Statement<'s>,
}

pub(crate) struct Expr<'s> {
    pub kind: ExprKind<'s>,
    pub at: At,
}

pub(crate) enum ExprKind<'s> {
    /// A literal or a standard constant.
    Literal(Value),
    /// `TRUE` or `FALSE`, which unlike other constants take no sign.
    Truth(i32),
    /// A minus and a number, where only literals may stand.
    Signed(Box<Expr<'s>>),
    Variable(Box<Path<'s>>),
    Assign(Box<Assignment<'s>>),
    Step {
        target: Box<Path<'s>>,
        op: BinaryOp,
        is_prefix: bool,
    },
    Unary(UnaryOp, Box<Expr<'s>>),
    Cast(Type, Box<Expr<'s>>),
    /// Operators that apply from left to right.
    Chain(Box<Expr<'s>>, Vec<Link<'s>>),
    Call(Box<Call<'s>>),
    Print(Box<Expr<'s>>),
    /// The three members of a vector, or the four of a rotation.
    Members(Vec<Expr<'s>>),
    List(Vec<Expr<'s>>),
    Parenthesised(Box<Expr<'s>>),
    /// A lazy list's `name[index]`, until a cast makes a call of it.
    Index(Box<Call<'s>>),
    /// Already reported.
    Error,
}

/// `name` or `name.member`.
pub(crate) struct Path<'s> {
    pub name: Name<'s>,
    pub member: Option<Name<'s>>,
}

pub(crate) struct Assignment<'s> {
    pub target: Path<'s>,
    pub op: Option<BinaryOp>,
    pub op_at: At,
    pub value: Expr<'s>,
}

pub(crate) struct Link<'s> {
    pub op: BinaryOp,
    pub op_at: At,
    pub operand: Expr<'s>,
}

pub(crate) struct Call<'s> {
    pub name: Name<'s>,
    pub arguments: Vec<Expr<'s>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnaryOp {
    Negate,
    BitNot,
    BoolNot,
}

/// Makes both directions of the mapping from lines of `precedence: Operator "symbol"...;`.
macro_rules! operators {
    ($($level:literal: $($op:ident $symbol:literal)+;)*) => {
        /// How an operator is written, and how tightly it binds.
        pub(crate) const fn operator(op: BinaryOp) -> (&'static str, u8) {
            match op { $($(BinaryOp::$op => ($symbol, $level),)+)* }
        }

        /// The longest operator that `text` starts with, and its length.
        pub(crate) fn leading_operator(text: &str) -> Option<(BinaryOp, usize)> {
            [2, 1].into_iter().find_map(|length| match text.get(..length)? {
                $($($symbol => Some((BinaryOp::$op, length)),)+)*
                _ => None,
            })
        }
    };
}

operators! {
    1: BoolAnd "&&" BoolOr "||";
    2: BitOr "|";
    3: BitXor "^";
    4: BitAnd "&";
    5: Eq "==" Neq "!=";
    6: Less "<" Leq "<=" Greater ">" Geq ">=";
    7: Shl "<<" Shr ">>";
    8: Add "+" Sub "-";
    9: Mul "*" Div "/" Mod "%";
}

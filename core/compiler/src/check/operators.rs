//! Operators and assignments.

use lunatik_lso::{BinaryOp, Builtin, Class, Dialect, Type, Value};

use super::Checker;
use crate::problems::At;
use crate::program::{Callee, Link, Node, NodeKind, Place};
use crate::syntax::{self, Assignment, Expr, Path, UnaryOp, operator};

/// All the operands of a chain are on the stack at once, which the verifier limits. So a longer chain than
/// this goes in pieces, where nothing can tell.
const LONGEST_CHAIN: usize = 256;
/// A float is rounded where a piece ends, so its pieces are nearly as long as the verifier allows.
const LONGEST_FLOAT_CHAIN: usize = 2048;

impl<'s> Checker<'s, '_> {
    pub(super) fn unary(&mut self, op: UnaryOp, operand: &Expr<'s>, at: At) -> Option<Node> {
        let node = self.value(operand)?;
        let ty = node.value_type();
        if ty != Type::Integer && !(op == UnaryOp::Negate && ty.negates()) {
            self.refuse_unary(op, ty, at);
            return None;
        }
        Some(Node::new(NodeKind::Unary(op, Box::new(node)), ty, at))
    }

    fn refuse_unary(&mut self, op: UnaryOp, found: Type, at: At) {
        let (symbol, wanted) = match op {
            UnaryOp::Negate => ('-', "a number, a vector or a rotation"),
            UnaryOp::BitNot => ('~', "an integer"),
            UnaryOp::BoolNot => ('!', "an integer"),
        };
        let message = format!("cannot apply `{symbol}` to {}: it takes {wanted}", found.with_article());
        self.problems.error(at, message);
    }

    fn result(&mut self, left: Type, op: BinaryOp, right: Type, at: At, suffix: &str) -> Option<Type> {
        use BinaryOp::*;
        let result = op.result(left, right);
        if result.is_none() {
            let symbol = operator(op).0;
            let error = self.problems.error(at, cannot_apply(left, op, suffix, right));
            match (op, left, right) {
                (Add, Type::String, other) | (Add, other, Type::String) => {
                    error.help(format!("to join them, write `(string)` before the {other}"))
                }
                (Mul, Type::Rotation, Type::Vector) => error.help("to rotate a vector, put it on the left"),
                (Mod, ..) => error.help("`%` takes two integers or two vectors"),
                (Less | Leq | Greater | Geq, ..) => error.help(format!("`{symbol}` compares only numbers")),
                (BitAnd | BitOr | BitXor | BoolAnd | BoolOr | Shl | Shr, ..) => {
                    error.help(format!("`{symbol}` takes two integers"))
                }
                _ => error,
            };
        }
        result
    }

    pub(super) fn binary(&mut self, left: Node, op: BinaryOp, at: At, right: Node) -> Option<Node> {
        let ty = self.result(left.value_type(), op, right.value_type(), at, "")?;
        Some(apply(left.value_type(), left, op, right, ty, at))
    }

    pub(super) fn chain(&mut self, first: &Expr<'s>, written: &[syntax::Link<'s>]) -> Option<Node> {
        let first = self.value(first);
        let mut ty = first.as_ref().map(Node::value_type);
        let mut links = Vec::with_capacity(written.len());
        for &syntax::Link { op, op_at: at, ref operand } in written {
            ty = match (ty, self.value(operand)) {
                (Some(left), Some(operand)) => {
                    let right = operand.value_type();
                    links.push(Link { op, left, operand, at });
                    self.result(left, op, right, at, "")
                }
                _ => None,
            };
        }
        Some(self.join(first?, links, ty?))
    }

    fn join(&mut self, mut first: Node, links: Vec<Link>, ty: Type) -> Node {
        let at = first.at;
        let is_long = links.len() > LONGEST_CHAIN && self.dialect == Dialect::Mono;
        if !(is_long && is_inert(&first) && links.iter().all(|link| is_inert(&link.operand))) {
            return Node::new(NodeKind::Chain(Box::new(first), links), ty, at);
        }
        let mut links = links.into_iter().peekable();
        let mut pieces = Vec::new();
        while links.peek().is_some() {
            let mut piece: Vec<_> = links.by_ref().take(LONGEST_CHAIN).collect();
            let floats = std::iter::from_fn(|| links.next_if(|next| next.left == Type::Float));
            piece.extend(floats.take(LONGEST_FLOAT_CHAIN - LONGEST_CHAIN));
            let ty = links.peek().map_or(ty, |next| next.left);
            let place = self.accumulator(ty);
            let first = std::mem::replace(&mut first, Node::load(place, at));
            pieces.push((Node::new(NodeKind::Chain(Box::new(first), piece), ty, at), place));
        }
        Node::new(NodeKind::Pieces(pieces), ty, at)
    }

    /// Chains share it, which is safe because a chain in pieces is not inert, so none lies inside another.
    fn accumulator(&mut self, ty: Type) -> Place {
        self.frame.accumulators.iter().copied().find(|place| place.whole == ty).unwrap_or_else(|| {
            let place = self.allocate(ty, None);
            *self.frame.accumulators.push_mut(place)
        })
    }

    pub(super) fn assignment(&mut self, assignment: &Assignment<'s>) -> Option<Node> {
        let (place, value) = (self.place(&assignment.target), self.value(&assignment.value));
        let (place, value, at) = (place?, value?, assignment.op_at);
        if let Some(op) = assignment.op {
            return self.update(place, op, value, at);
        }
        self.expect_type(value.value_type(), place.ty(), assignment.value.at)?;
        Some(store(place, if place.ty() == Type::Float { value.converted(Type::Float) } else { value }, at))
    }

    /// `place op= value`
    fn update(&mut self, place: Place, op: BinaryOp, value: Node, at: At) -> Option<Node> {
        let (left, right, old) = (place.ty(), value.value_type(), Node::load(place, at));
        let result = self.result(left, op, right, at, "=")?;
        if result == left {
            return Some(store(place, apply(left, old, op, value, result, at), at));
        }
        if (left, op, right) != (Type::Integer, BinaryOp::Mul, Type::Float) {
            let (heading, result) = (cannot_apply(left, op, "=", right), result.with_article());
            self.problems
                .error(at, format!("{heading}: the result is {result}, which the variable cannot hold"));
            return None;
        }
        self.miscompiled(at, "`integer *= float` takes the integer's bits for a float, and back");
        Some(match self.dialect {
            Dialect::Mono => {
                store(place, apply(left, old, op, value, result, at).converted(left), at).converted(result)
            }
            Dialect::Lso => {
                Node { ty: Some(result), ..store(place, apply(result, old, op, value, result, at), at) }
            }
        })
    }

    pub(super) fn step(&mut self, target: &Path<'s>, op: BinaryOp, is_prefix: bool, at: At) -> Option<Node> {
        let place = self.place(target)?;
        let one = match place.ty() {
            Type::Integer => Value::Integer(1),
            Type::Float => Value::Float(1.0),
            ty => {
                let (verb, symbol) =
                    if op == BinaryOp::Add { ("increment", "++") } else { ("decrement", "--") };
                let message =
                    format!("cannot {verb} {}: `{symbol}` takes an integer or a float", ty.with_article());
                self.problems.error(at, message);
                return None;
            }
        };
        let stepped = self.update(place, op, Node::constant(one, at), at)?;
        if is_prefix {
            return Some(stepped);
        }
        Some(Node::new(NodeKind::ValueBefore(place, Box::new(stepped)), place.ty(), at))
    }
}

fn cannot_apply(left: Type, op: BinaryOp, suffix: &str, right: Type) -> String {
    format!(
        "cannot apply `{}{suffix}` to {} and {}",
        operator(op).0,
        left.with_article(),
        right.with_article()
    )
}

fn apply(left: Type, first: Node, op: BinaryOp, operand: Node, result: Type, at: At) -> Node {
    Node::new(NodeKind::Chain(Box::new(first), vec![Link { op, left, operand, at }]), result, at)
}

fn store(place: Place, value: Node, at: At) -> Node {
    Node::new(NodeKind::Store(place, Box::new(value)), place.ty(), at)
}

/// Whether it changes nothing, so that it may be evaluated earlier or later than written.
pub(super) fn is_inert(node: &Node) -> bool {
    match &node.kind {
        NodeKind::Constant(_) | NodeKind::Load(_) => true,
        NodeKind::Unary(_, operand) | NodeKind::Cast(operand) => is_inert(operand),
        NodeKind::Chain(first, links) => {
            links.len() <= LONGEST_CHAIN
                && is_inert(first)
                && links.iter().all(|link| is_inert(&link.operand))
        }
        NodeKind::Members(nodes) | NodeKind::List(nodes) => nodes.iter().all(is_inert),
        NodeKind::Call(Callee::Builtin(number), arguments) => {
            Builtin::by_number(*number).is_some_and(|builtin| builtin.class() == Class::Pure)
                && arguments.iter().all(is_inert)
        }
        NodeKind::Store(..) | NodeKind::ValueBefore(..) | NodeKind::Pieces(_) => false,
        NodeKind::Call(..) | NodeKind::Print(_) => false,
    }
}

//! Expressions other than operators and calls, and the rules for conversions.

use lunatik_lso::{Type, Value};

use super::Checker;
use crate::problems::{At, Problem};
use crate::program::{Node, NodeKind};
use crate::syntax::{Expr, ExprKind, Path, UnaryOp};

/// Whether a value of one type may stand where the other is wanted.
pub(super) fn converts(from: Type, to: Type) -> bool {
    from == to
        || matches!(
            (from, to),
            (Type::Integer, Type::Float) | (Type::String, Type::Key) | (Type::Key, Type::String)
        )
}

impl<'s> Checker<'s, '_> {
    /// An expression that may have no value.
    pub(super) fn expression(&mut self, expr: &Expr<'s>) -> Option<Node> {
        let at = expr.at;
        match &expr.kind {
            ExprKind::Literal(value) => Some(Node::constant(value.clone(), at)),
            ExprKind::Truth(truth) => Some(Node::constant(Value::Integer(*truth), at)),
            ExprKind::Signed(number) => self.signed(number, at),
            ExprKind::Variable(path) => self.read(path, at),
            ExprKind::Assign(assignment) => self.assignment(assignment),
            ExprKind::Step { target, op, is_prefix } => self.step(target, *op, *is_prefix, at),
            ExprKind::Unary(op, operand) => self.unary(*op, operand, at),
            ExprKind::Cast(ty, operand) => self.cast(*ty, operand, at),
            ExprKind::Chain(first, links) => self.chain(first, links),
            ExprKind::Call(call) => self.call(call, at),
            ExprKind::Print(operand) => self.print(operand, at),
            ExprKind::Members(members) => self.members(members, at),
            ExprKind::List(elements) => self.list(elements, at),
            ExprKind::Parenthesised(inner) => self.expression(inner),
            ExprKind::Index(index) => self.bare_index(&index.arguments, at),
            ExprKind::Error => None,
        }
    }

    /// An expression that must have a value.
    pub(super) fn value(&mut self, expr: &Expr<'s>) -> Option<Node> {
        let node = self.expression(expr)?;
        if node.ty.is_none() {
            self.no_value(expr);
            return None;
        }
        Some(node)
    }

    fn no_value(&mut self, mut expr: &Expr) {
        while let ExprKind::Parenthesised(inner) = &expr.kind {
            expr = inner;
        }
        let name = if let ExprKind::Call(call) = &expr.kind { call.name.text } else { "print" };
        self.problems
            .error(expr.at, format!("expected a value, but `{name}` returns no value"))
            .label("has no result");
    }

    /// Checks all of them, whichever fail.
    pub(super) fn values(&mut self, expressions: &[Expr<'s>]) -> Vec<Option<Node>> {
        let mut nodes = Vec::with_capacity(expressions.len());
        for expr in expressions {
            nodes.push(self.value(expr));
        }
        nodes
    }

    /// A value that converts to `wanted`, though it is not converted yet.
    pub(super) fn value_as(&mut self, expr: &Expr<'s>, wanted: Type) -> Option<Node> {
        let node = self.value(expr)?;
        self.expect_type(node.value_type(), wanted, expr.at)?;
        Some(node)
    }

    pub(super) fn expect_type(&mut self, found: Type, wanted: Type, at: At) -> Option<()> {
        if !converts(found, wanted) {
            self.mismatch(found, wanted, at, "mismatched types");
            return None;
        }
        Some(())
    }

    pub(super) fn mismatch(&mut self, found: Type, wanted: Type, at: At, heading: &str) -> &mut Problem {
        let message =
            format!("{heading}: expected {}, found {}", wanted.with_article(), found.with_article());
        let error = self.problems.error(at, message);
        error.label(format!("this is {}", found.with_article()));
        match wanted {
            Type::List => error.help("to make a list of it, write `[...]`"),
            _ if found.casts_to(wanted) => error.help(format!("to convert it, write `({wanted})` before it")),
            _ => error,
        }
    }

    pub(super) fn expect_element(&mut self, found: Type, at: At) -> Option<()> {
        if found == Type::List {
            self.problems.error(at, "a list cannot hold another list").help("to join lists, use `+`");
            return None;
        }
        Some(())
    }

    fn read(&mut self, path: &Path<'s>, at: At) -> Option<Node> {
        if path.member.is_none() && !self.is_variable(path.name.text) {
            return Some(Node::constant(self.declared_constant(path.name)?, at));
        }
        Some(Node::load(self.place(path)?, at))
    }

    /// The negative of a number or a numeric constant.
    pub(super) fn negated_literal(&self, expr: &Expr) -> Option<Value> {
        let value = match &expr.kind {
            ExprKind::Literal(value) => value,
            ExprKind::Variable(path) if path.member.is_none() && !self.is_variable(path.name.text) => {
                self.declarations.constants.get(path.name.text)?
            }
            _ => return None,
        };
        match *value {
            Value::Integer(integer) => Some(integer.wrapping_neg().into()),
            Value::Float(float) => Some((-float).into()),
            _ => None,
        }
    }

    fn signed(&mut self, number: &Expr<'s>, at: At) -> Option<Node> {
        match self.negated_literal(number) {
            Some(value) => Some(Node::constant(value, at)),
            // A variable hides glue's constant.
            None => self.unary(UnaryOp::Negate, number, at),
        }
    }

    fn cast(&mut self, to: Type, operand: &Expr<'s>, at: At) -> Option<Node> {
        let node = self.value(operand)?;
        self.check_cast(node.value_type(), to, at)?;
        Some(Node::new(NodeKind::Cast(Box::new(node)), to, at))
    }

    fn check_cast(&mut self, from: Type, to: Type, at: At) -> Option<()> {
        if !from.casts_to(to) {
            self.problems
                .error(at, format!("cannot cast {} to {}", from.with_article(), to.with_article()))
                .help(match from {
                    Type::List => "to read an element, use one of the llList2 functions".into(),
                    _ => format!("go through a string: `({to})((string)...)`"),
                });
            return None;
        }
        if (from, to) == (Type::Key, Type::List) {
            self.miscompiled(at, "a key that was made from a string goes into this list as a string");
        }
        Some(())
    }

    fn print(&mut self, operand: &Expr<'s>, at: At) -> Option<Node> {
        let node = self.value(operand)?;
        if node.ty == Some(Type::Key) {
            self.miscompiled(at, "`print` of a key prints nothing");
        }
        Some(Node { kind: NodeKind::Print(Box::new(node)), ty: None, at })
    }

    fn members(&mut self, members: &[Expr<'s>], at: At) -> Option<Node> {
        let mut nodes = Vec::new();
        for member in members {
            nodes.push(self.value_as(member, Type::Float).map(|node| node.converted(Type::Float)));
        }
        let ty = if members.len() == 3 { Type::Vector } else { Type::Rotation };
        Some(Node::new(NodeKind::Members(nodes.into_iter().collect::<Option<_>>()?), ty, at))
    }

    fn list(&mut self, elements: &[Expr<'s>], at: At) -> Option<Node> {
        let mut nodes = self.values(elements);
        for (node, element) in nodes.iter_mut().zip(elements) {
            node.take_if(|node| self.expect_element(node.value_type(), element.at).is_none());
        }
        Some(Node::new(NodeKind::List(nodes.into_iter().collect::<Option<_>>()?), Type::List, at))
    }

    fn bare_index(&mut self, arguments: &[Expr<'s>], at: At) -> Option<Node> {
        self.values(arguments);
        self.problems
            .error(at, "an element of a lazy list can be read only through a cast")
            .help("say which type to read, as in `(integer)items[0]`");
        None
    }
}

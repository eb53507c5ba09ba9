//! Expressions, with the quirks of the original's grammar: a loose unary minus, assignment as an operand,
//! narrow casts, and a `>` that may close a vector.

use lunatik_lso::{BinaryOp, Type, Value};

use super::{Parsed, Parser, Reported};
use crate::lex::{self, Keyword, Kind};
use crate::problems::At;
use crate::syntax::{Assignment, Call, Expr, ExprKind, Link, Path, UnaryOp, operator};

const COMPARISON: u8 = operator(BinaryOp::Greater).1;
const PRODUCT: u8 = operator(BinaryOp::Mul).1;
const MINUS: Kind = Kind::Operator(BinaryOp::Sub);
const LESS: Kind = Kind::Operator(BinaryOp::Less);
const GREATER: Kind = Kind::Operator(BinaryOp::Greater);

/// What a `>` may mean.
#[derive(Clone, Copy)]
enum Within {
    /// Only a comparison.
    Anything,
    /// In the third or fourth member of `<...>`, also its end.
    Member,
    /// In such a member but right of this looser operator, where the grammar takes it as a comparison.
    LooseOperator(At),
}

impl Within {
    fn right_of_loose(self, op_at: At) -> Within {
        if let Within::Member = self { Within::LooseOperator(op_at) } else { self }
    }
}

impl<'s> Parser<'s, '_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr<'s>> {
        self.binding(0, Within::Anything)
    }

    pub(super) fn inner_expression(&mut self) -> Parsed<Expr<'s>> {
        self.nested(Self::expression)
    }

    /// Things between commas, and then `closing`.
    pub(super) fn separated<T>(&mut self, closing: u8, parse: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut parsed = Vec::new();
        if self.eat(closing) {
            return Ok(parsed);
        }
        loop {
            parsed.push(parse(self)?);
            if self.eat(closing) {
                return Ok(parsed);
            }
            if !self.eat(b',') {
                return self.fail(&format!("`,` or `{}`", closing as char));
            }
        }
    }

    /// An expression whose operators bind at least so tightly.
    fn binding(&mut self, least: u8, within: Within) -> Parsed<Expr<'s>> {
        let first = self.operand(within)?;
        self.chain(first, least, within)
    }

    fn chain(&mut self, first: Expr<'s>, least: u8, within: Within) -> Parsed<Expr<'s>> {
        let mut links = Vec::new();
        while let Some((op, tightness)) = self.operator(least, within) {
            let op_at = self.take().at;
            let right = if tightness < COMPARISON { within.right_of_loose(op_at) } else { within };
            let mut operand = self.operand(right)?;
            if self.operator(tightness + 1, right).is_some() {
                operand = self.nested(|parser| parser.chain(operand, tightness + 1, right))?;
            }
            links.push(Link { op, op_at, operand });
        }
        let at = self.since(first.at);
        Ok(if links.is_empty() { first } else { Expr { kind: ExprKind::Chain(Box::new(first), links), at } })
    }

    /// The binary operator that comes next, if it binds at least so tightly.
    fn operator(&mut self, least: u8, within: Within) -> Option<(BinaryOp, u8)> {
        let [Kind::Operator(op), next] = self.kinds() else { return None };
        let tightness = operator(op).1;
        if tightness < least {
            return None;
        }
        let only_starts_operand = matches!(
            next,
            Kind::Name
                | Kind::Integer(_)
                | Kind::Float(_)
                | Kind::Text
                | Kind::Constant
                | Kind::Step(_)
                | Kind::Mark(b'(' | b'[' | b'!' | b'~')
                | Kind::Keyword(Keyword::Print)
        );
        match within {
            _ if op != BinaryOp::Greater || only_starts_operand => {}
            Within::Member => return None,
            Within::LooseOperator(at) if next != MINUS && next != LESS => {
                let message =
                    "the last member of a vector or rotation needs parentheses around this operator";
                self.error(at, message).label("binds more loosely than the closing `>`");
                return None;
            }
            Within::LooseOperator(_) | Within::Anything => {}
        }
        Some((op, tightness))
    }

    fn operand(&mut self, within: Within) -> Parsed<Expr<'s>> {
        let start = self.token().at;
        let kind = match self.kinds() {
            [MINUS | Kind::Mark(b'!' | b'~'), _, _] => self.unary(within),
            [Kind::Step(op), _, _] => self.prefix_step(op),
            [Kind::Mark(b'('), Kind::Type(ty), Kind::Mark(b')')] => self.cast(ty),
            [Kind::Name, next, _] if next != Kind::Mark(b'(') => self.variable(Some(within)),
            _ => self.primary(),
        }?;
        self.refuse_suffix(start)?;
        Ok(Expr { kind, at: self.since(start) })
    }

    /// Explains what cannot follow the operand that began at `start`.
    fn refuse_suffix(&mut self, start: At) -> Parsed<()> {
        let (token, operand) = (self.token(), self.since(start));
        match token.kind {
            Kind::Mark(b'.') => self
                .error(token.at.to(self.ahead(1).at), "a member can be taken only of a variable")
                .help("put the value in a variable first"),
            Kind::Assign(_) if self.previous().kind == Kind::Constant => {
                self.error(operand, format!("cannot assign to the constant `{}`", self.previous().text))
            }
            Kind::Assign(_) => self
                .error(operand, "cannot assign to this: only a variable or a member can be assigned to")
                .label("not a variable"),
            Kind::Step(_) if !token.starts_line => {
                self.error(token.at, format!("`{}` applies only to a variable or a member", token.text))
            }
            _ => return Ok(()),
        };
        Err(Reported)
    }

    fn unary(&mut self, within: Within) -> Parsed<ExprKind<'s>> {
        let (op, least) = match self.take().kind {
            MINUS => (UnaryOp::Negate, PRODUCT),
            Kind::Mark(b'~') => (UnaryOp::BitNot, u8::MAX),
            _ => (UnaryOp::BoolNot, u8::MAX),
        };
        Ok(ExprKind::Unary(op, Box::new(self.nested(|parser| parser.binding(least, within))?)))
    }

    fn prefix_step(&mut self, op: BinaryOp) -> Parsed<ExprKind<'s>> {
        self.take();
        if self.kind() != Kind::Name {
            return self.fail("a variable");
        }
        Ok(ExprKind::Step { target: self.path()?, op, is_prefix: true })
    }

    fn path(&mut self) -> Parsed<Box<Path<'s>>> {
        let name = self.take_name();
        let member = match self.eat(b'.') {
            true if self.kind() != Kind::Name => return self.fail("`x`, `y`, `z` or `s`"),
            true => Some(self.take_name()),
            false => None,
        };
        Ok(Box::new(Path { name, member }))
    }

    /// A variable, and its `++`; or its assignment, where `assignable` allows one.
    fn variable(&mut self, assignable: Option<Within>) -> Parsed<ExprKind<'s>> {
        if self.ahead(1).kind == Kind::Mark(b'[') {
            return self.lazy_index(assignable.is_some());
        }
        let target = self.path()?;
        match (self.kind(), assignable) {
            (Kind::Step(op), _) => {
                self.take();
                Ok(ExprKind::Step { target, op, is_prefix: false })
            }
            (Kind::Assign(op), Some(within)) => {
                let op_at = self.take().at;
                let value = self.nested(|parser| parser.binding(0, within.right_of_loose(op_at)))?;
                Ok(ExprKind::Assign(Box::new(Assignment { target: *target, op, op_at, value })))
            }
            _ => Ok(ExprKind::Variable(target)),
        }
    }

    fn cast(&mut self, ty: Type) -> Parsed<ExprKind<'s>> {
        self.position += 3;
        let start = self.token().at;
        let kind = match self.kinds() {
            [Kind::Mark(b'('), Kind::Type(inner), Kind::Mark(b')')] => self.cast_of_cast(ty, inner),
            [MINUS, ..] if self.is_number(1) => self.signed_number(),
            [MINUS | Kind::Mark(b'!' | b'~') | Kind::Step(_), ..] => Err(self.refuse_cast_of_operator(ty)),
            [Kind::Name, next, _] if next != Kind::Mark(b'(') => self.variable(None),
            _ => self.primary(),
        }?;
        Ok(self.cast_or_lazy_read(ty, Expr { kind, at: self.since(start) }))
    }

    fn cast_of_cast(&mut self, outer: Type, inner: Type) -> Parsed<ExprKind<'s>> {
        let at = self.token().at.to(self.ahead(2).at);
        let kind = self.nested(|parser| parser.cast(inner))?;
        // The read of a lazy list only looks like a cast.
        if let ExprKind::Cast(..) = kind {
            self.error(at, "a cast of a cast needs parentheses")
                .help(format!("write `({outer})(({inner})...)`"));
        }
        Ok(kind)
    }

    fn refuse_cast_of_operator(&mut self, ty: Type) -> Reported {
        let token = self.token();
        let what = if token.kind == MINUS { "a negation".into() } else { format!("`{}`", token.text) };
        self.error(token.at, format!("a cast of {what} needs parentheses"))
            .help(format!("write `({ty})({}...)`", token.text));
        Reported
    }

    /// Whether a token ahead is a number that a minus may be part of.
    fn is_number(&self, distance: usize) -> bool {
        let token = self.ahead(distance);
        let ty = match token.kind {
            Kind::Integer(_) | Kind::Float(_) => return true,
            Kind::Constant if !matches!(token.text, "TRUE" | "FALSE") => {
                self.declarations.constant(token.text).map(|value| value.ty())
            }
            Kind::Name => self.declarations.constants.get(token.text).map(Value::ty),
            _ => None,
        };
        matches!(ty, Some(Type::Integer | Type::Float))
    }

    fn signed_number(&mut self) -> Parsed<ExprKind<'s>> {
        self.take();
        let at = self.token().at;
        let kind = if self.kind() == Kind::Name { ExprKind::Variable(self.path()?) } else { self.literal()? };
        Ok(ExprKind::Signed(Box::new(Expr { kind, at })))
    }

    fn primary(&mut self) -> Parsed<ExprKind<'s>> {
        match self.kinds() {
            [Kind::Name, Kind::Mark(b'(')] => self.call(),
            [Kind::Mark(b'('), _] => self.parenthesised().map(ExprKind::Parenthesised),
            [Kind::Keyword(Keyword::Print), _] => {
                self.take();
                self.parenthesised().map(ExprKind::Print)
            }

            [Kind::Mark(b'['), _] => {
                self.take();
                self.separated(b']', Self::inner_expression).map(ExprKind::List)
            }
            [LESS, _] => self.nested(Self::members),
            _ => self.literal(),
        }
    }

    pub(super) fn parenthesised(&mut self) -> Parsed<Box<Expr<'s>>> {
        self.expect(b'(')?;
        let inner = Box::new(self.inner_expression()?);
        self.expect(b')')?;
        Ok(inner)
    }

    fn call(&mut self) -> Parsed<ExprKind<'s>> {
        let name = self.take_name();
        self.take();
        Ok(ExprKind::Call(Box::new(Call { name, arguments: self.separated(b')', Self::inner_expression)? })))
    }

    fn members(&mut self) -> Parsed<ExprKind<'s>> {
        self.take();
        let mut members = Vec::with_capacity(4);
        loop {
            let within =
                if members.len() < 2 && !self.closes_early() { Within::Anything } else { Within::Member };
            members.push(self.binding(0, within)?);
            match (members.len(), self.kind()) {
                (3.., GREATER) => break,
                (..4, Kind::Mark(b',')) => self.take(),
                (..3, _) => return self.fail("`,` and the next of a vector's three members"),
                (3, _) => return self.fail("`,` or `>`"),
                _ => return self.fail("`>`"),
            };
        }
        self.take();
        Ok(ExprKind::Members(members))
    }

    /// Whether this is the last member of a vector that has too few, as in `<1, 2>;`.
    fn closes_early(&self) -> bool {
        matches!(self.kinds(), [_, GREATER, Kind::Mark(b';' | b',' | b')' | b']')])
    }

    fn literal(&mut self) -> Parsed<ExprKind<'s>> {
        let token = self.token();
        let literal = match (token.kind, token.text) {
            (Kind::Integer(integer), _) => ExprKind::Literal(integer.into()),
            (Kind::Float(float), _) => ExprKind::Literal(float.into()),
            (Kind::Text, text) => ExprKind::Literal(Value::String(lex::unescape(text).into())),
            (Kind::Constant, text) if self.misnamed.contains(text) => ExprKind::Error,
            (Kind::Constant, "TRUE") => ExprKind::Truth(1),
            (Kind::Constant, "FALSE") => ExprKind::Truth(0),
            (Kind::Constant, text) => {
                ExprKind::Literal(self.declarations.constant(text).expect("a constant"))
            }
            (Kind::Assign(None), _) => {
                let previous = self.previous();
                let error = self.unexpected("an expression");
                match previous.text {
                    ">=" => error.help("if a vector ends here, put a space between its `>` and `==`"),
                    op @ ("|" | "&" | "^" | "<<" | ">>") => {
                        error.help(format!("LSL has no `{op}=`; write `a = a {op} b`"))
                    }
                    _ => error,
                };
                return Err(Reported);
            }
            (Kind::Type(ty), _) if self.ahead(1).kind == Kind::Mark(b'(') => {
                self.unexpected("an expression").help(format!("a cast is written `({ty})value`"));
                return Err(Reported);
            }
            _ => return self.fail("an expression"),
        };
        self.take();
        Ok(literal)
    }
}

//! The first values of globals.
//!
//! Mono copies an earlier global's value. The original instead writes that global's initialiser out again,
//! whatever types lie between, so for it the unconverted initialiser is kept too.

use lunatik_lso::{Dialect, Limit, Type, Value};

use super::{Checker, Meaning};
use crate::problems::At;
use crate::program::Global;
use crate::syntax::{Declaration, Expr, ExprKind, Name, UnaryOp};

#[derive(Default)]
pub(super) struct Globals {
    /// By index, what naming each gives. `None` after an error.
    named: Vec<Option<Initial>>,
    /// By index, whether each is used or need not be.
    pub is_used: Vec<bool>,
    /// A lower bound on the heap that the values take.
    heap_bytes: u64,
}

#[derive(Clone)]
struct Initial {
    /// Its type as the script sees it.
    ty: Type,
    /// In mono, a value of that type. In lso, the literal that it comes from, if there is one.
    value: Option<Value>,
}

impl From<Value> for Initial {
    fn from(value: Value) -> Initial {
        Initial { ty: value.ty(), value: Some(value) }
    }
}

impl<'s> Checker<'s, '_> {
    pub(super) fn global(&mut self, global: &Declaration<'s>, is_included: bool) {
        let &Declaration { ty, name, .. } = global;
        let (named, value) = match &global.value {
            Some(expr) => {
                self.initialised(ty, expr).map(|(named, value)| (Some(named), value)).unwrap_or_default()
            }
            None => {
                let default = Some(Value::default_of(ty));
                let value = default.clone().filter(|_| self.dialect == Dialect::Mono);
                (Some(Initial { ty, value }), default)
            }
        };
        // The original writes every text as a string.
        let value = match (self.dialect, value) {
            (Dialect::Lso, Some(Value::Key(text))) => Some(Value::String(text)),
            (_, value) => value,
        };
        self.count_heap(value.as_ref(), name.at);
        self.globals.named.push(named);
        self.globals.is_used.push(is_included);
        self.program.globals.push(Global { name, ty, value });
    }

    /// What naming the global gives, and what it holds.
    fn initialised(&mut self, ty: Type, expr: &Expr<'s>) -> Option<(Initial, Option<Value>)> {
        let initial = self.initial(expr)?;
        self.expect_type(initial.ty, ty, expr.at)?;
        if self.dialect == Dialect::Mono {
            let value = convert(initial.value?, ty);
            return Some((value.clone().into(), Some(value)));
        }
        let held = match initial.value.clone() {
            Some(Value::Integer(bits)) if initial.ty == Type::Float => {
                if bits != 0 {
                    let message = format_args!("this float gets the bits of the integer {bits}, unconverted");
                    self.miscompiled(expr.at, message);
                }
                Some(Value::Float(f32::from_bits(bits.cast_unsigned())))
            }
            None if matches!(ty, Type::Integer | Type::Float | Type::Vector) => None,
            None => {
                let message = format_args!(
                    "a global without an initialiser gives zero bytes here, not the default {ty}"
                );
                self.miscompiled(expr.at, message);
                None
            }
            Some(value) => Some(convert(value, ty)),
        };
        Some((Initial { ty, value: initial.value }, held))
    }

    fn initial(&mut self, expr: &Expr<'s>) -> Option<Initial> {
        match &expr.kind {
            ExprKind::Literal(value) => Some(value.clone().into()),
            ExprKind::Truth(truth) => Some(Value::Integer(*truth).into()),
            ExprKind::Unary(UnaryOp::Negate, operand)
                if let Some(negated) = self.negated_literal(operand) =>
            {
                Some(negated.into())
            }
            ExprKind::Variable(path) if path.member.is_none() => self.earlier_global(path.name),
            ExprKind::Members(members) => {
                let members: Vec<_> = members.iter().map(|member| self.initial_member(member)).collect();
                Some(match members[..] {
                    [x, y, z] => Value::Vector([x?, y?, z?]).into(),
                    [x, y, z, s] => Value::Rotation([x?, y?, z?, s?]).into(),
                    _ => unreachable!("the parser takes three or four members"),
                })
            }
            ExprKind::List(elements) => {
                let elements: Vec<_> = elements.iter().map(|element| self.initial_element(element)).collect();
                Some(Value::List(elements.into_iter().collect::<Option<_>>()?).into())
            }
            ExprKind::Error => None,
            other => {
                let found = match other {
                    ExprKind::Call(_) | ExprKind::Print(_) => "a function call",
                    ExprKind::Cast(..) => "a cast",
                    ExprKind::Parenthesised(_) => "parentheses",
                    ExprKind::Variable(_) => "a member",
                    _ => "an expression",
                };
                let message =
                    format!("a global's initialiser must be a literal or an earlier global, found {found}");
                self.problems.error(expr.at, message).help("compute the value in `state_entry`");
                None
            }
        }
    }

    fn earlier_global(&mut self, name: Name<'s>) -> Option<Initial> {
        match self.names.get(name.text) {
            Some(&(Meaning::Global(index), _)) if (index as usize) < self.globals.named.len() => {
                self.globals.is_used[index as usize] = true;
                self.globals.named[index as usize].clone()
            }
            Some(&(Meaning::Global(_), at)) => {
                self.problems
                    .error(name.at, format!("the global `{}` is used before it is declared", name.text))
                    .note(at, "an initialiser sees only earlier globals, and this one is declared here");
                None
            }
            _ => self.declared_constant(name).map(Initial::from),
        }
    }

    fn initial_member(&mut self, member: &Expr<'s>) -> Option<f32> {
        let initial = self.initial(member)?;
        self.expect_type(initial.ty, Type::Float, member.at)?;
        match initial.value.map(|value| convert(value, Type::Float)) {
            Some(Value::Float(float)) => Some(float),
            _ => Some(0.0),
        }
    }

    fn initial_element(&mut self, element: &Expr<'s>) -> Option<Value> {
        let Initial { ty, value } = self.initial(element)?;
        self.expect_element(ty, element.at)?;
        let Some(value) = value else {
            self.problems
                .error(element.at, "in the lso dialect, a global list cannot hold an uninitialised global")
                .help("give that global an initialiser, or use the default dialect, mono");
            return None;
        };
        if value.ty() != ty {
            let message = format_args!("this {ty} goes into the list as {}", value.ty().with_article());
            self.miscompiled(element.at, message);
        }
        Some(value)
    }

    /// Values are shared until they are written, so a short script could name far more than fits.
    fn count_heap(&mut self, value: Option<&Value>, at: At) {
        let handles = |value: &Value| if let Value::List(items) = value { 4 * items.len() } else { 0 };
        let limit = Limit::ImageBytes;
        if self.globals.heap_bytes <= limit.maximum() {
            self.globals.heap_bytes += value.map_or(0, |it| it.text_bytes() + handles(it)) as u64;
            if self.globals.heap_bytes > limit.maximum() {
                self.problems.error(at, format!("the script is too large: its globals need {limit}"));
            }
        }
    }
}

/// An implicit conversion that the checker has allowed.
fn convert(value: Value, to: Type) -> Value {
    match (value, to) {
        (Value::Integer(integer), Type::Float) => Value::Float(integer as f32),
        (Value::String(text), Type::Key) => Value::Key(text),
        (Value::Key(text), Type::String) => Value::String(text),
        (value, _) => value,
    }
}

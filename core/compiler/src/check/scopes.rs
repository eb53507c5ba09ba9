//! The names inside a body: parameters, locals and labels.
//!
//! Each name maps to a stack of its bindings, so a look-up takes the same time at any depth.

use std::collections::HashMap;

use lunatik_lso::{Builtin, Constant, Type, Value};

use super::flow::Flow;
use super::{Checker, Meaning};
use crate::problems::At;
use crate::program::{Label, Local, Place, Variable};
use crate::syntax::{Name, Path};

#[derive(Default)]
pub(super) struct Frame<'s> {
    pub result: Option<Type>,
    pub is_function: bool,
    pub parameter_count: usize,
    pub locals: Vec<Local<'s>>,
    pub size: u32,
    pub flow: Flow<'s>,
    /// The locals that hold the pieces of long chains, at most one of each type.
    pub accumulators: Vec<Place>,
    /// Locals, and the labels that have been passed, which hide variables from there on.
    bindings: HashMap<&'s str, Vec<Binding>>,
    /// The names in `bindings`, in the order they were bound.
    bound: Vec<&'s str>,
    /// The labels of the open blocks, passed or not.
    labels: HashMap<&'s str, Vec<Label>>,
    depth: u32,
}

struct Binding {
    /// `None` for a label.
    local: Option<u32>,
    at: At,
    depth: u32,
    is_used: bool,
}

/// What closing a scope must undo.
pub(super) struct Scope(usize);

impl<'s> Checker<'s, '_> {
    pub(super) fn open_scope(&mut self, labels: &[Name<'s>]) -> Scope {
        for name in labels {
            let label = self.frame.flow.label();
            self.frame.labels.entry(name.text).or_default().push(label);
        }
        self.frame.depth += 1;
        Scope(self.frame.bound.len())
    }

    pub(super) fn close_scope(&mut self, Scope(bound): Scope, labels: &[Name<'s>]) {
        for name in labels {
            self.frame.labels.entry(name.text).or_default().pop();
        }
        self.frame.depth -= 1;
        for text in self.frame.bound.split_off(bound) {
            let binding = self.frame.bindings.entry(text).or_default().pop();
            let Some(Binding { local: Some(local), at, is_used, .. }) = binding else { continue };
            self.frame.locals[local as usize].scope.end = self.frame.flow.steps.len();
            if !is_used && local as usize >= self.frame.parameter_count {
                self.unused.push(Name { text, at });
            }
        }
    }

    /// Adds a local to the frame, for a variable or for the compiler's own use.
    pub(super) fn allocate(&mut self, ty: Type, name: Option<Name<'s>>) -> Place {
        let frame = &mut self.frame;
        let here = frame.flow.steps.len();
        frame.locals.push(Local { name, ty, position: frame.size, scope: here..here });
        frame.size += ty.size();
        Place { variable: Variable::Local(frame.locals.len() as u32 - 1), whole: ty, member: None }
    }

    /// Makes a local or a label visible from the next step on.
    pub(super) fn bind(&mut self, name: Name<'s>, place: Option<Place>) {
        let local = match place {
            Some(Place { variable: Variable::Local(local), .. }) => Some(local),
            _ => None,
        };
        let frame = &mut self.frame;
        if let Some(local) = local {
            frame.locals[local as usize].scope.start = frame.flow.steps.len();
        }
        let bindings = frame.bindings.entry(name.text).or_default();
        let first = bindings.last().filter(|last| last.depth == frame.depth).map(|first| first.at);
        bindings.push(Binding { local, at: name.at, depth: frame.depth, is_used: false });
        frame.bound.push(name.text);
        if let Some(first) = first {
            self.redeclared(name, if local.is_some() { "local variable" } else { "label" }, first);
        }
    }

    pub(super) fn label(&mut self, name: Name<'s>) -> Option<Label> {
        let found = self.frame.labels.get(name.text).and_then(|labels| labels.last().copied());
        if found.is_none() {
            let visible = self.frame.labels.iter().filter(|(_, labels)| !labels.is_empty());
            let suggestion = self.problems.closest(name.text, visible.map(|(name, _)| *name));
            self.undefined(name, "label", suggestion).note(
                None,
                "a jump sees the labels of its own block and of those around it, not of an inner scope",
            );
        }
        found
    }

    pub(super) fn is_variable(&self, name: &str) -> bool {
        self.frame.bindings.get(name).is_some_and(|bindings| !bindings.is_empty())
            || matches!(self.names.get(name), Some((Meaning::Global(_), _)))
    }

    pub(super) fn place(&mut self, path: &Path<'s>) -> Option<Place> {
        let (variable, whole) = self.variable(path.name)?;
        let Some(member) = path.member else { return Some(Place { variable, whole, member: None }) };
        let members: &[&str] = match whole {
            Type::Vector => &["x", "y", "z"],
            Type::Rotation => &["x", "y", "z", "s"],
            _ => &[],
        };
        let index = members.iter().position(|known| *known == member.text);
        if index.is_none() {
            let (name, ty) = (path.name.text, whole.with_article());
            let message = format!("`{name}` is {ty}, which has no member `{}`", member.text);
            self.problems
                .error(member.at, message)
                .help("a vector has the members x, y and z, and a rotation also s");
        }
        Some(Place { variable, whole, member: Some(index? as u8) })
    }

    fn variable(&mut self, name: Name<'s>) -> Option<(Variable, Type)> {
        match self.frame.bindings.get_mut(name.text).map(Vec::as_mut_slice) {
            Some([.., Binding { local: Some(local), is_used, .. }]) => {
                *is_used = true;
                return Some((Variable::Local(*local), self.frame.locals[*local as usize].ty));
            }
            Some([.., label]) => {
                let message =
                    format!("`{}` is a label here, which hides any variable of that name", name.text);
                self.problems.error(name.at, message).note(label.at, "the label is here");
                return None;
            }
            _ => {}
        }
        if let Some(&(Meaning::Global(index), _)) = self.names.get(name.text) {
            self.globals.is_used[index as usize] = true;
            return Some((Variable::Global(index), self.program.globals[index as usize].ty));
        }
        self.declared_constant(name)?;
        self.problems.error(name.at, format!("`{}` is a constant, not a variable", name.text));
        None
    }

    /// The value of a name that is no variable. If glue has not declared it either, it is undefined.
    pub(super) fn declared_constant(&mut self, name: Name<'s>) -> Option<Value> {
        let value = self.declarations.constants.get(name.text).cloned();
        match &value {
            None => self.undefined_variable(name),
            Some(value) if !value.is_storable() => {
                let message =
                    format!("glue's constant `{}` holds a NUL character or a list in a list", name.text);
                self.problems.error(name.at, message);
                return None;
            }
            Some(_) => {}
        }
        value
    }

    fn undefined_variable(&mut self, name: Name<'s>) {
        let globals = self.names.iter().filter(|(_, (meaning, _))| matches!(meaning, Meaning::Global(_)));
        let own = self.frame.bound.iter().chain(globals.map(|(name, _)| name)).copied();
        let own = self.problems.closest(name.text, own);
        let declared = self.declarations.constants.keys().map(String::as_str);
        let constants = declared.chain(Constant::all().map(|constant| constant.name()));
        let suggestion = own.or_else(|| self.problems.closest(name.text, constants));
        let error = self.undefined(name, "variable", suggestion);
        match name.text {
            "break" | "continue" => {
                error.help(format!("LSL's loops have no `{}`; use `jump` and a label", name.text))
            }
            text if Builtin::by_name(text).is_some() => {
                error.help(format!("to call the function, write `{text}(...)`"))
            }
            _ => error,
        };
    }
}

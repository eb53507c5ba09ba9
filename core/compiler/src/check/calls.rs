//! Calls of the script's functions, of standard builtins and of those that glue declares.

use std::fmt::Display;

use lunatik_lso::{Builtin, Dialect, FIRST_IMPORT, Limit, Signature};

use super::expressions::converts;
use super::{Checker, Meaning};
use crate::Declared;
use crate::problems::{At, counted};
use crate::program::{Callee, Node, NodeKind};
use crate::syntax::{Call, Name};

impl<'s> Checker<'s, '_> {
    pub(super) fn call(&mut self, call: &Call<'s>, at: At) -> Option<Node> {
        let arguments = self.values(&call.arguments);
        self.resolve_call(call, arguments, at)
    }

    fn resolve_call(&mut self, call: &Call<'s>, arguments: Vec<Option<Node>>, at: At) -> Option<Node> {
        let name = call.name;
        let node =
            |callee, arguments, ty| Some(Node { kind: NodeKind::Call(callee, arguments), ty, at: name.at });
        if let Some(&(Meaning::Function(index), _)) = self.names.get(name.text) {
            let signature = self.signatures[index as usize].clone();
            // That has been reported, and printing it for each call would be slow.
            if signature.parameters.len() as u64 > Limit::Parameters.maximum() {
                return None;
            }
            let arguments = self.arguments(call, arguments, (&signature, false), &signature, at)?;
            node(Callee::Function(index), arguments, signature.result)
        } else if let Some(builtin) = self.declarations.standard_builtin(name.text) {
            let signature = builtin.signature();
            let arguments = self.arguments(call, arguments, (signature, false), signature, at)?;
            node(Callee::Builtin(builtin.number()), arguments, signature.result)
        } else if let Some(declared) = self.declarations.builtins.get(name.text) {
            let arguments =
                self.arguments(call, arguments, (&declared.signature, declared.is_variadic), declared, at)?;
            let number = self.import(name, declared, &arguments)?;
            node(Callee::Builtin(number), arguments, declared.signature.result)
        } else {
            let functions =
                self.names.iter().filter(|(_, (meaning, _))| matches!(meaning, Meaning::Function(_)));
            let known = (functions.map(|(name, _)| *name))
                .chain(self.declarations.builtins.keys().map(String::as_str))
                .chain(Builtin::all().map(|builtin| builtin.name()));
            let suggestion = self.problems.closest(name.text, known);
            self.undefined(name, "function", suggestion);
            None
        }
    }

    /// Converts the arguments to the types of the parameters.
    fn arguments(
        &mut self,
        call: &Call,
        mut arguments: Vec<Option<Node>>,
        (signature, is_variadic): (&Signature, bool),
        shown: &dyn Display,
        at: At,
    ) -> Option<Vec<Node>> {
        let (name, found, wanted) = (call.name.text, arguments.len(), signature.parameters.len());
        let note = |checker: &Self| {
            if checker.problems.is_full() { String::new() } else { format!("the function is `{shown}`") }
        };
        if found < wanted || found > wanted && !is_variadic {
            let amount = if found < wanted { "few" } else { "many" };
            let least = if is_variadic { "at least " } else { "" };
            let message = format!(
                "too {amount} arguments: `{name}` takes {least}{}, found {found}",
                counted(wanted, "argument")
            );
            let note = note(self);
            self.problems.error(at, message).note(None, note);
            return None;
        }
        for (index, (argument, &wanted)) in arguments.iter_mut().zip(&signature.parameters).enumerate() {
            match argument.take() {
                Some(node) if converts(node.value_type(), wanted) => *argument = Some(node.converted(wanted)),
                Some(node) => {
                    let (heading, note) =
                        (format!("wrong type for argument {} of `{name}`", index + 1), note(self));
                    self.mismatch(node.value_type(), wanted, call.arguments[index].at, &heading)
                        .note(None, note);
                }
                None => {}
            }
        }
        arguments.into_iter().collect()
    }

    /// The number by which to call `declared` with these arguments.
    fn import(&mut self, name: Name<'s>, declared: &Declared, arguments: &[Node]) -> Option<u16> {
        if self.dialect == Dialect::Lso {
            self.refuse_declared(name, "builtin");
            return None;
        }
        let key = (name.text, arguments.iter().map(Node::value_type).collect::<Vec<_>>());
        if let Some(&number) = self.imports.get(&key) {
            return Some(number);
        }
        let index = self.program.imports.len();
        for (limit, count) in [(Limit::Parameters, arguments.len()), (Limit::Imports, index + 1)] {
            if count as u64 > limit.maximum() {
                self.problems.error(name.at, format!("this call needs {limit}"));
                return None;
            }
        }
        self.program.imports.push(Signature { parameters: key.1.clone(), ..declared.signature.clone() });
        Some(*self.imports.entry(key).or_insert(FIRST_IMPORT + index as u16))
    }
}

//! Scopes and variables as a tree of references, which last until the script runs on.

use lunatik::Result;
use lunatik::debug::{Debugger, Queued, Scope, Variable};
use serde_json::{Value, json};

use super::wire::{optional, required};
use crate::debug::grammar::{self, invalid};
use crate::debug::views;

#[derive(Clone)]
enum Node {
    Scope(Scope),
    /// The parts of a scope's variable, which are read afresh since they can be set.
    Parts(Scope, usize),
    Queue,
    Fixed(Vec<Variable>),
}

#[derive(Default)]
pub struct Variables {
    nodes: Vec<Node>,
    /// How many references have expired. None is used twice, so a stale one is refused.
    expired: usize,
}

fn frame_index(id: usize) -> Result<usize> {
    id.checked_sub(1).ok_or_else(|| invalid("no frame has the id 0"))
}

fn nth_variable(debugger: &Debugger, scope: Scope, index: usize) -> Result<Variable> {
    debugger.variables(scope)?.into_iter().nth(index).ok_or_else(|| invalid("that variable has gone"))
}

impl Variables {
    pub fn forget(&mut self) {
        self.expired += std::mem::take(&mut self.nodes).len();
    }

    fn add(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.expired + self.nodes.len()
    }

    fn node(&self, reference: usize) -> Result<Node> {
        let found = reference.checked_sub(self.expired + 1).and_then(|index| self.nodes.get(index));
        found
            .cloned()
            .ok_or_else(|| invalid(format!("no variables have the reference {reference} at this stop")))
    }

    /// `key` is the field that holds the value, and `home` the node for its parts if they can be set.
    /// It has no name: nvim-dap would take a result that had one for a variable.
    fn show(&mut self, variable: Variable, key: &str, home: Option<Node>) -> Value {
        let mut shown = json!({ "type": variable.ty, key: views::value(&variable) });
        if variable.ty == "list" {
            shown["indexedVariables"] = variable.parts.len().into();
        }
        shown["variablesReference"] = match variable.parts.is_empty() {
            true => 0.into(),
            false => self.add(home.unwrap_or(Node::Fixed(variable.parts))).into(),
        };
        shown
    }

    pub fn scopes(&mut self, debugger: &Debugger, arguments: &Value) -> Result<Value> {
        let frame_id = required(arguments, "frameId")?;
        let (frame, depth) = (frame_index(frame_id)?, debugger.backtrace()?.len());
        if frame >= depth.max(1) {
            return Err(invalid(format!("no frame has the id {frame_id}")));
        }
        let scopes = [
            (depth > 0).then_some(("Locals", Node::Scope(Scope::Locals(frame)))),
            Some(("Globals", Node::Scope(Scope::Globals))),
            (depth > 0).then_some(("Operands", Node::Scope(Scope::Operands(frame)))),
            Some(("Queue", Node::Queue)),
        ];
        let show =
            |(name, node)| json!({ "name": name, "variablesReference": self.add(node), "expensive": false });
        Ok(json!({ "scopes": scopes.into_iter().flatten().map(show).collect::<Value>() }))
    }

    pub fn list(&mut self, debugger: &Debugger, arguments: &Value) -> Result<Value> {
        let (start, count) = (optional(arguments, "start")?, optional(arguments, "count")?);
        let filter: Option<String> = optional(arguments, "filter")?;
        let event = |(index, queued): (usize, Queued)| Variable {
            name: format!("[{index}]"),
            ty: "event".into(),
            value: Some(views::queued(&queued)),
            parts: queued.arguments,
        };
        let (variables, scope) = match self.node(required(arguments, "variablesReference")?)? {
            Node::Scope(scope) => (debugger.variables(scope)?, Some(scope)),
            Node::Parts(scope, index) => (nth_variable(debugger, scope, index)?.parts, None),
            Node::Queue => (debugger.queue()?.into_iter().enumerate().map(event).collect(), None),
            Node::Fixed(variables) => (variables, None),
        };
        let is_wanted = |variable: &Variable| {
            filter.as_ref().is_none_or(|filter| (filter == "indexed") == variable.name.starts_with('['))
        };
        let wanted = variables.into_iter().enumerate().filter(|(_, variable)| is_wanted(variable));
        let wanted = wanted.skip(start).take(if count == 0 { usize::MAX } else { count });
        let shown = wanted.map(|(index, variable)| {
            let name = variable.name.clone();
            let mut shown = self.show(variable, "value", scope.map(|scope| Node::Parts(scope, index)));
            shown["name"] = name.into();
            shown
        });
        Ok(json!({ "variables": shown.collect::<Value>() }))
    }

    pub fn set(&mut self, debugger: &Debugger, arguments: &Value) -> Result<Value> {
        let (name, value): (String, String) = (required(arguments, "name")?, required(arguments, "value")?);
        let (scope, name) = match self.node(required(arguments, "variablesReference")?)? {
            Node::Scope(scope) => (scope, name),
            Node::Parts(scope, index) if !name.starts_with('[') => {
                (scope, format!("{}.{name}", nth_variable(debugger, scope, index)?.name))
            }
            _ => return Err(invalid("only a variable, or a member of a vector or rotation, can be set")),
        };
        Ok(self.show(debugger.set_variable(scope, &name, &value)?, "value", None))
    }

    pub fn evaluate(&mut self, debugger: &Debugger, arguments: &Value) -> Result<Value> {
        let expression: String = required(arguments, "expression")?;
        let frame_id: Option<usize> = optional(arguments, "frameId")?;
        if optional::<Option<String>>(arguments, "context")?.is_none_or(|context| context == "repl") {
            let (line, done) = (expression.trim(), |()| json!({ "result": "done", "variablesReference": 0 }));
            // In an expression, no name follows another. So a variable may be called `post`.
            let event = line.strip_prefix("post ").map(str::trim_start);
            if let Some(event) = event.filter(|it| it.starts_with(|c: char| c.is_alphabetic() || c == '_')) {
                return grammar::post(debugger, event).map(done);
            } else if line.starts_with('/') {
                return grammar::act(debugger, line).map(done);
            }
        }
        let frame = frame_id.map_or(Ok(0), frame_index)?;
        Ok(self.show(debugger.evaluate(frame, &expression)?, "result", None))
    }
}

//! Bodies and statements, flattened to steps.
//!
//! Each statement says whether it *ends in a return*, as the original compiler understands that.

use lunatik_lso::{Dialect, Limit, Type};

use super::scopes::Frame;
use super::{Checker, Meaning};
use crate::problems::At;
use crate::program::{Body, Label, Node, Step};
use crate::syntax::{Block, Declaration, Expr, ExprKind, Loop, Name, Procedure, Statement, StatementKind};

/// Whether the original compiler looks at a statement for `state` in a function and for a returned call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strictness {
    Strict,
    /// In a loop, in an `if` without `else`, or directly after a statement that ends in a return.
    Lax,
}

impl<'s> Checker<'s, '_> {
    pub(super) fn body(&mut self, procedure: &Procedure<'s>, is_function: bool) -> Body<'s> {
        let &Procedure { name, result, ref parameters, ref body } = procedure;
        self.frame = Frame::default();
        (self.frame.result, self.frame.is_function) = (result, is_function);
        self.frame.parameter_count = parameters.len();
        if parameters.len() as u64 > Limit::Parameters.maximum() {
            self.problems.error(name.at, format!("`{}` has {}", name.text, Limit::Parameters));
        }
        let scope = self.open_scope(&[]);
        for parameter in parameters {
            let place = self.allocate(parameter.ty, Some(parameter.name));
            self.bind(parameter.name, Some(place));
        }
        if !self.block(body, &[], Strictness::Strict) {
            match result {
                Some(result) => self.missing_return(procedure, result),
                None => {
                    self.push(Step::Statement(body.closing_brace));
                    self.push(Step::Return(None));
                }
            }
        }
        self.close_scope(scope, &[]);
        self.excuse_required_return(procedure);
        self.finish_flow();

        let Frame { locals, size, flow, .. } = std::mem::take(&mut self.frame);
        let (steps, label_count) = (flow.steps, flow.label_steps.len());
        Body { name, result, parameter_count: parameters.len(), locals, frame_size: size, steps, label_count }
    }

    fn missing_return(&mut self, function: &Procedure, result: Type) {
        let (Name { text, at }, result) = (function.name, result.with_article());
        let message =
            format!("missing return: `{text}` returns {result}, so its last statement must be a `return`");
        let error = self.problems.error(at, message);
        error.note(function.body.closing_brace, "it ends here");
        match function.body.statements.last() {
            Some(Statement { kind: StatementKind::Loop(_) | StatementKind::DoWhile(_), .. }) => {
                error.help("a `return` inside a loop never counts; add one after the loop")
            }
            Some(Statement { kind: StatementKind::If(..), .. }) => {
                error.help("an `if` counts only if it has an `else` and every arm ends in a `return`")
            }
            Some(last) => {
                error.note(last.at, "this is its last statement, which counts even after a `return`")
            }
            None => error,
        };
    }

    /// A function must end in a return even after a jump, so that one is no mistake.
    fn excuse_required_return(&mut self, procedure: &Procedure) {
        if let [.., Statement { kind: StatementKind::Jump(_), .. }, _] = procedure.body.statements[..]
            && procedure.result.is_some()
        {
            self.frame.flow.statements.pop();
        }
    }

    pub(super) fn push(&mut self, step: Step) {
        self.frame.flow.push(step);
    }

    /// Pushes a step, or notes that an error has left it out.
    pub(super) fn push_checked(&mut self, step: Option<Step>) {
        match step {
            Some(step) => self.push(step),
            None => self.frame.flow.has_gaps = true,
        }
    }

    /// Notes that a statement starts at the next step.
    pub(super) fn begin(&mut self, at: At) {
        self.frame.flow.statements.push((self.frame.flow.steps.len(), at));
        self.push(Step::Statement(at));
    }

    /// `cases` has a label for each `case` and `default` in the block of a switch.
    pub(super) fn block(&mut self, block: &Block<'s>, mut cases: &[Label], strictness: Strictness) -> bool {
        let scope = self.open_scope(&block.labels);
        let mut returns = false;
        for statement in &block.statements {
            if let StatementKind::Case(_) = statement.kind {
                self.push_checked(cases.split_off_first().copied().map(Step::Label));
            }
            returns = self.statement(statement, if returns { Strictness::Lax } else { strictness });
        }
        self.close_scope(scope, &block.labels);
        returns
    }

    pub(super) fn statement(&mut self, statement: &Statement<'s>, strictness: Strictness) -> bool {
        let at = statement.at;
        match &statement.kind {
            StatementKind::Block(block) => return self.block(block, &[], strictness),
            StatementKind::If(arms, otherwise) => {
                return self.if_statement(arms, otherwise.as_deref(), strictness);
            }
            StatementKind::Switch(subject, block) => return self.switch(subject, block, strictness),
            StatementKind::Return(value) => self.return_statement(value.as_deref(), at, strictness),
            StatementKind::Loop(parts) => self.loop_statement(parts),
            StatementKind::DoWhile(parts) => self.do_statement(parts),
            StatementKind::Expression(expr) => self.evaluate(std::slice::from_ref(expr)),
            StatementKind::Declare(declaration) => self.local(declaration, at),
            StatementKind::Jump(name) => self.jump(*name, at),
            StatementKind::Label(name) => self.pass_label(*name),
            StatementKind::State(name) => self.state_change(*name, at, strictness),
            StatementKind::Break => self.break_statement(at),
            StatementKind::Empty | StatementKind::Case(_) => {}
            StatementKind::Error => self.frame.flow.has_gaps = true,
        }
        matches!(statement.kind, StatementKind::Return(_) | StatementKind::Error)
    }

    fn evaluate(&mut self, expressions: &[Expr<'s>]) {
        for expr in expressions {
            self.begin(expr.at);
            let node = self.expression(expr);
            self.push_checked(node.map(Step::Evaluate));
        }
    }

    fn local(&mut self, &Declaration { ty, name, ref value }: &Declaration<'s>, at: At) {
        self.begin(at);
        let value = match value {
            Some(expr) => self.value_as(expr, ty).map(|value| Some(value.converted(ty))),
            None => Some(None),
        };
        let place = self.allocate(ty, Some(name));

        self.push_checked(value.map(|value| Step::Initialise(place, value)));
        self.bind(name, Some(place));
    }

    fn branch(&mut self, condition: &Expr<'s>, when: bool, to: Label) {
        if let ExprKind::Assign(assignment) = &condition.kind
            && assignment.op.is_none()
        {
            self.problems.warning(assignment.op_at, "assignment used as a condition").help(
                "to compare, write `==`; if the assignment is meant, put it in a second pair of parentheses",
            );
        }
        let node = self.value(condition);
        if node.as_ref().is_some_and(|node| node.ty == Some(Type::List)) {
            self.miscompiled(condition.at, "a list of one element is false as a condition");
        }
        self.push_checked(node.map(|node| Step::Branch(node, when, to)));
    }

    fn if_statement(
        &mut self,
        arms: &[(Expr<'s>, Statement<'s>)],
        otherwise: Option<&Statement<'s>>,
        strictness: Strictness,
    ) -> bool {
        let end = self.frame.flow.label();
        let mut returns = otherwise.is_some();
        for (index, (condition, arm)) in arms.iter().enumerate() {
            let has_else = otherwise.is_some() || index + 1 < arms.len();
            let next = self.frame.flow.label();
            self.begin(condition.at);
            self.branch(condition, false, next);
            returns &= self.statement(arm, if has_else { strictness } else { Strictness::Lax });
            if has_else {
                self.push(Step::Jump(end));
            }
            self.push(Step::Label(next));
        }
        if let Some(otherwise) = otherwise {
            returns &= self.statement(otherwise, strictness);
        }
        self.push(Step::Label(end));
        returns
    }

    fn loop_statement(&mut self, parts: &Loop<'s>) {
        let (top, end) = (self.frame.flow.label(), self.frame.flow.label());
        self.evaluate(&parts.start);
        self.push(Step::Label(top));
        self.begin(parts.condition.at);
        self.branch(&parts.condition, false, end);
        // The step is checked first, as a label in a bare body must not hide its variables.
        let step: Vec<_> = parts.step.iter().map(|expr| (expr.at, self.expression(expr))).collect();
        self.statement(&parts.body, Strictness::Lax);
        for (at, node) in step {
            self.push(Step::Statement(at));
            self.push_checked(node.map(Step::Evaluate));
        }
        self.push(Step::Jump(top));
        self.push(Step::Label(end));
    }

    fn do_statement(&mut self, parts: &Loop<'s>) {
        let top = self.frame.flow.label();
        self.push(Step::Label(top));
        self.statement(&parts.body, Strictness::Lax);
        self.push(Step::Statement(parts.condition.at));
        self.branch(&parts.condition, true, top);
    }

    fn jump(&mut self, name: Name<'s>, at: At) {
        self.begin(at);
        self.frame.flow.jumps.push((self.frame.flow.steps.len(), name));
        let label = self.label(name);
        self.push_checked(label.map(Step::Jump));
    }

    fn pass_label(&mut self, name: Name<'s>) {
        let label = self.label(name);
        self.frame.flow.last_labels.extend(label.map(|label| (name.text, (label, name.at))));
        self.push_checked(label.map(Step::Label));
        self.bind(name, None);
    }

    fn state_change(&mut self, name: Name<'s>, at: At, strictness: Strictness) {
        self.begin(at);
        if self.frame.is_function && strictness == Strictness::Strict {
            self.problems
                .error(at, "a state change is not allowed in a function")
                .help("change state in the handler that calls it, or write `if (TRUE) state ...;`, which is allowed");
        }
        if let Some(&(Meaning::State(state), _)) = self.names.get(name.text) {
            return self.push(Step::State(state));
        }
        let states = self.names.iter().filter(|(_, (meaning, _))| matches!(meaning, Meaning::State(_)));
        let suggestion = self.problems.closest(name.text, states.map(|(name, _)| *name));
        self.undefined(name, "state", suggestion);
        self.push_checked(None);
    }

    fn return_statement(&mut self, value: Option<&Expr<'s>>, at: At, strictness: Strictness) {
        self.begin(at);
        let returned = match (value, self.frame.result) {
            (None, None) => Some(None),
            (None, Some(result)) => {
                let message =
                    format!("this `return` has no value, but the function returns {}", result.with_article());
                self.problems.error(at, message);
                None
            }
            (Some(expr), Some(result)) => self.returned_value(expr, result).map(Some),
            (Some(expr), None) => self.returned_call(expr, strictness).map(Some),
        };
        self.push_checked(returned.map(Step::Return));
    }

    fn returned_value(&mut self, expr: &Expr<'s>, result: Type) -> Option<Node> {
        let node = self.value(expr)?;
        if !super::expressions::converts(node.value_type(), result) {
            self.mismatch(node.value_type(), result, expr.at, "wrong return type");
            return None;
        }
        if (node.ty, result) == (Some(Type::Integer), Type::Float) {
            self.miscompiled(expr.at, "this integer is returned as a float without being converted");
        }
        Some(if self.dialect == Dialect::Mono { node.converted(result) } else { node })
    }

    fn returned_call(&mut self, expr: &Expr<'s>, strictness: Strictness) -> Option<Node> {
        let node = self.expression(expr)?;
        if node.ty.is_none() && strictness == Strictness::Lax {
            let message = "the original engine corrupts its stack on returning a call without a result";
            self.miscompiled(expr.at, message);
            return Some(node);
        }
        let (what, help) = match (self.frame.is_function, node.ty) {
            (_, None) => ("a body without a result", "make the call, and then write `return;`".into()),
            (true, Some(ty)) => (
                "a function without a result",
                format!("to return one, write `{ty}` before the function's name"),
            ),
            (false, Some(_)) => ("an event handler", "write `return;`".into()),
        };
        self.problems.error(expr.at, format!("{what} cannot return a value")).help(help);
        None
    }
}

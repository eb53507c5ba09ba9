//! Firestorm's `switch`: one `if` for each case, in the order of the cases' text, and then a jump to `default`.

use std::collections::HashMap;

use lunatik_lso::{BinaryOp, Builtin, Class, Type};

use super::Checker;
use super::operators::is_inert;
use super::statements::Strictness;
use crate::problems::At;
use crate::program::{Callee, Label, Node, NodeKind, Step};
use crate::syntax::{Block, Expr, StatementKind};

/// How much source all the copies of subjects may come to. No image would hold their code.
const MOST_COPIED_BYTES: usize = 4 << 20;

impl<'s> Checker<'s, '_> {
    /// Each case's test jumps to its place, and the rest falls through.
    pub(super) fn switch(&mut self, subject: &Expr<'s>, block: &Block<'s>, strictness: Strictness) -> bool {
        let end = self.frame.flow.label();
        let (labels, has_default) = self.dispatch(subject, block, end);
        self.frame.flow.breaks.push((end, !has_default));
        let returns = self.block(block, &labels, strictness);
        self.push(Step::Label(end));
        let is_left = self.frame.flow.breaks.pop().is_some_and(|(_, is_used)| is_used);
        returns && !is_left
    }

    /// Gives the label of each `case` and `default`, and whether there is a `default`.
    fn dispatch(&mut self, subject: &Expr<'s>, block: &Block<'s>, end: Label) -> (Vec<Label>, bool) {
        self.begin(subject.at);
        let value = self.value(subject);
        let cases = block.statements.iter().filter_map(|statement| match &statement.kind {
            StatementKind::Case(case) => Some((case.as_deref(), statement.at)),
            _ => None,
        });
        let numbered = cases.clone().enumerate();
        let last: HashMap<_, _> =
            numbered.map(|(index, (case, at))| (case.map(|it| &it.1), (index, at))).collect();
        let (mut labels, mut default, mut tests) = (Vec::new(), None, Vec::new());
        for (index, (case, at)) in cases.enumerate() {
            let label = *labels.push_mut(self.frame.flow.label());
            let (last_index, last_at) = last[&case.map(|(_, text)| text)];
            match case {
                None if last_index != index => {
                    self.problems
                        .error(last_at, "this switch already has a `default`")
                        .note(at, "the first is here");
                }
                None => default = Some(label),
                Some(_) if last_index != index => {
                    self.problems
                        .warning(at, "this case is never chosen")
                        .note(last_at, "a later one has the same value");
                }
                Some((expr, text)) => tests.extend(self.value(expr).map(|case| (text, expr.at, case, label))),
            }
        }
        tests.sort_by_key(|test| test.0);
        let cases: Vec<_> = tests.iter().map(|test| &test.2).collect();
        let value = value.and_then(|value| self.subject(value, subject.at, &cases));
        for (_, at, case, label) in tests {
            let test = value.clone().and_then(|value| self.binary(value, BinaryOp::Eq, at, case));
            self.push_checked(test.map(|test| Step::Branch(test, true, label)));
        }
        self.push(Step::Jump(default.unwrap_or(end)));
        (labels, default.is_some())
    }

    /// What each test compares its case with: the subject anew, or a local that holds it where nothing can tell.
    fn subject(&mut self, subject: Node, at: At, cases: &[&Node]) -> Option<Node> {
        // A local would round a float.
        if subject.ty != Some(Type::Float) && is_inert(&subject) && cases.iter().all(|case| is_inert(case)) {
            let place = self.allocate(subject.value_type(), None);
            self.push(Step::Initialise(place, Some(subject)));
            return Some(Node::load(place, at));
        }
        if cases.len() > 1 && has_effect(&subject) {
            self.problems
                .warning(at, "the subject of a switch is evaluated again for each case that is tried")
                .help("to evaluate it once, store it in a variable first");
        }
        self.copied_bytes += at.bytes().len() * cases.len();
        if self.copied_bytes > MOST_COPIED_BYTES {
            let message = format!(
                "subjects of switches, once for each case, come to more than {} MiB",
                MOST_COPIED_BYTES >> 20
            );
            self.problems.error(at, message).help("store this one in a variable first");
            return None;
        }
        Some(subject)
    }

    /// It leaves the switch, even from inside a loop. After a `return` it is a habit, and no mistake.
    pub(super) fn break_statement(&mut self, at: At) {
        self.push(Step::Statement(at));
        let end = self.frame.flow.breaks.last_mut().map(|(end, is_used)| {
            *is_used = true;
            *end
        });
        self.push_checked(end.map(Step::Jump));
    }
}

/// Whether evaluating it again may do something again, or give another value by chance.
fn has_effect(node: &Node) -> bool {
    const READERS: [&str; 4] = ["llGet", "llDetected", "llKey2Name", "llLinksetDataRead"];
    let only_reads = |builtin: Builtin| {
        let is_reader = READERS.iter().any(|start| builtin.name().starts_with(start));
        builtin.class() == Class::Pure || is_reader && !builtin.name().starts_with("llGetAndReset")
    };
    match &node.kind {
        NodeKind::Constant(_) | NodeKind::Load(_) => false,
        NodeKind::Unary(_, operand) | NodeKind::Cast(operand) => has_effect(operand),
        NodeKind::Chain(first, links) => {
            has_effect(first) || links.iter().any(|link| has_effect(&link.operand))
        }
        NodeKind::Members(nodes) | NodeKind::List(nodes) => nodes.iter().any(has_effect),
        NodeKind::Pieces(pieces) => pieces.iter().any(|piece| has_effect(&piece.0)),
        NodeKind::Call(Callee::Builtin(number), arguments) => {
            !Builtin::by_number(*number).is_some_and(only_reads) || arguments.iter().any(has_effect)
        }
        NodeKind::Store(..) | NodeKind::ValueBefore(..) | NodeKind::Call(..) | NodeKind::Print(_) => true,
    }
}

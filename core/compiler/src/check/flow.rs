//! The steps of one body as they are built, and what follows from its jumps: which statements can never
//! run, and where the original compiler sends each jump.

use std::collections::HashMap;

use lunatik_lso::Dialect;

use super::Checker;
use crate::problems::At;
use crate::program::{Label, Step};
use crate::syntax::Name;

#[derive(Default)]
pub(super) struct Flow<'s> {
    pub steps: Vec<Step>,
    /// The step of each label.
    pub label_steps: Vec<usize>,
    /// The statements that deserve a warning if they can never run, each with its first step.
    pub statements: Vec<(usize, At)>,
    /// The script's own jumps, each with its step.
    pub jumps: Vec<(usize, Name<'s>)>,
    /// The last of the script's own labels of each name.
    pub last_labels: HashMap<&'s str, (Label, At)>,
    /// Where `break` goes in each open switch, and whether any does.
    pub breaks: Vec<(Label, bool)>,
    /// Whether steps are missing, because of an error.
    pub has_gaps: bool,
}

impl Flow<'_> {
    pub fn label(&mut self) -> Label {
        self.label_steps.push(0);
        Label(self.label_steps.len() - 1)
    }

    pub fn push(&mut self, step: Step) {
        if let Step::Label(Label(label)) = step {
            self.label_steps[label] = self.steps.len();
        }
        self.steps.push(step);
    }

    /// Whether some path leads to each step, and to the end. Any condition may go either way.
    fn reachable(&self) -> Vec<bool> {
        let mut is_reached = vec![false; self.steps.len() + 1];
        let mut pending = vec![0];
        while let Some(index) = pending.pop() {
            if std::mem::replace(&mut is_reached[index], true) {
                continue;
            }
            match self.steps.get(index) {
                None | Some(Step::Return(_) | Step::State(_)) => {}
                Some(Step::Jump(Label(to))) => pending.push(self.label_steps[*to]),
                Some(Step::Branch(_, _, Label(to))) => pending.extend([self.label_steps[*to], index + 1]),
                Some(_) => pending.push(index + 1),
            }
        }
        is_reached
    }
}

impl Checker<'_, '_> {
    pub(super) fn finish_flow(&mut self) {
        if self.frame.flow.has_gaps {
            return;
        }
        self.warn_of_unreachable();
        if self.dialect == Dialect::Lso {
            self.match_jumps_by_name();
        }
    }

    fn warn_of_unreachable(&mut self) {
        let flow = &self.frame.flow;
        let is_reached = flow.reachable();
        let mut was_reached = true;
        for &(step, at) in &flow.statements {
            if was_reached && !is_reached[step] {
                self.problems.warning(at, "unreachable code").label("this statement can never run");
            }
            was_reached = is_reached[step];
        }
    }

    /// The last label of a name wins, and only the last jump to that name is patched.
    fn match_jumps_by_name(&mut self) {
        let mut last_jumps: HashMap<&str, At> = HashMap::new();
        for (step, name) in std::mem::take(&mut self.frame.flow.jumps).into_iter().rev() {
            let flow = &mut self.frame.flow;
            if let Some(&last) = last_jumps.get(name.text) {
                flow.steps[step] = Step::LostJump;
                let message =
                    format_args!("this jump does nothing: only the last jump to `{}` works", name.text);
                self.miscompiled(name.at, message).note(last, "the last jump is here");
                continue;
            }
            last_jumps.insert(name.text, name.at);
            let (label, at) = flow.last_labels[name.text];
            let meant = std::mem::replace(&mut flow.steps[step], Step::Jump(label));
            if !matches!(meant, Step::Jump(meant) if meant == label) {
                let message =
                    format_args!("this jump goes to the last label named `{}`, not the nearest", name.text);
                self.miscompiled(name.at, message).note(at, "it goes here");
            }
        }
    }
}

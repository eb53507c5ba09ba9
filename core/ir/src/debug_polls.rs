//! Where the debug variant of a program polls, beside the places at which all code does.
//!
//! Such code inlines nothing, and its frame states keep every local. It is still optimised between its polls,
//! so a statement changes a text or list in place, as it would otherwise. It polls before:
//!
//! - each statement, and the first instruction;
//! - each way on from a branch, so that the path from one poll to the next is known;
//! - each return, host call and division, and after each call;
//! - whatever else a debugger wants, which may be every instruction.

use std::collections::BTreeSet;
use std::sync::Arc;

use lunatik_lso::{Action, BinaryOp, Body, BodyId, Image};

use crate::module::{Module, successors};

/// The most values that the frame states of an image's debug code may list.
const MOST_VALUES: usize = 1 << 22;
/// A body polls before every instruction only if that lists no more than this.
const MOST_VALUES_BY_INSTRUCTION: usize = 1 << 18;

/// An image for which debug code would take too much time and memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it is too large to debug: its statements times their variables come to more than {MOST_VALUES}")]
pub struct TooLarge;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Passed,
    Poll,
    Statement,
}

/// The places at which debug code polls.
#[derive(Clone)]
pub struct DebugPolls {
    /// By body and step.
    roles: Arc<[Vec<Role>]>,
    /// Whether each body that is light enough polls everywhere.
    pub by_instruction: bool,
    /// Bodies and steps.
    pub extra: BTreeSet<(BodyId, usize)>,
}

fn roles_of(image: &Image, id: BodyId, body: &Body) -> Vec<Role> {
    let mut roles = vec![Role::Passed; body.steps.len()];
    roles[0] = Role::Poll;
    for (index, step) in body.steps.iter().enumerate() {
        match step.action {
            Action::Branch { .. } | Action::Call(_) => {
                successors(body, index).for_each(|next| roles[next] = Role::Poll);
            }
            Action::Return
            | Action::State(_)
            | Action::Print(_)
            | Action::Sleep
            | Action::Binary(BinaryOp::Div | BinaryOp::Mod, ..) => roles[index] = Role::Poll,
            _ => {}
        }
    }
    let statements: Vec<_> = match image.debug(id).filter(|debug| !debug.lines.is_empty()) {
        Some(debug) => {
            let lines = debug.lines.iter().filter(|line| line.is_statement);
            lines.filter_map(|line| body.step_at(line.offset)).collect()
        }
        None => (0..roles.len()).filter(|&step| body.steps[step].depth == body.frame_size).collect(),
    };
    statements.into_iter().for_each(|step| roles[step] = Role::Statement);
    roles
}

/// A bound on the values of the frame before a step.
fn values_at(body: &Body, step: usize) -> usize {
    let step = &body.steps[step];
    body.locals().len() + (step.depth - step.floor).min(body.deepest_operand_count()) as usize
}

impl DebugPolls {
    /// The polls that all debug code of that module has.
    pub fn new(module: &Module) -> Result<Self, TooLarge> {
        let (image, mut values) = (module.image(), 0);
        let of_body = |id| {
            let Ok(body) = module.verified.body(id) else { return Vec::new() };
            let roles = roles_of(image, id, body);
            let has_state = |&step: &usize| {
                roles[step] != Role::Passed
                    || matches!(body.steps[step].action, Action::Jump(_) | Action::CallBuiltin(_))
            };
            values += (0..roles.len()).filter(has_state).map(|step| values_at(body, step)).sum::<usize>();
            roles
        };
        let roles = image.body_ids().map(of_body).collect();
        if values > MOST_VALUES {
            return Err(TooLarge);
        }
        Ok(Self { roles, by_instruction: false, extra: BTreeSet::new() })
    }

    /// Without a line table, a statement starts wherever there are no operands.
    pub fn is_statement(&self, body: BodyId, step: usize) -> bool {
        self.roles[body.0 as usize][step] == Role::Statement
    }

    /// Whether it polls there. The lifter adds the polls before host calls.
    pub fn include(&self, module: &Module, id: BodyId, step: usize) -> bool {
        let body = module.body(id);
        let values = body.steps.len() * (body.locals().len() + body.deepest_operand_count() as usize);
        self.roles[id.0 as usize][step] != Role::Passed
            || self.by_instruction && values <= MOST_VALUES_BY_INSTRUCTION
            || self.extra.contains(&(id, step))
    }
}

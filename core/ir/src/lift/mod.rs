//! Lifts verified LSO to register IR, inlining calls as it goes.
//!
//! Every cycle in the result passes a `Poll`, and so does every long stretch of straight code. A body can
//! be lifted from any step, which is how a frame that is described in bytecode is rebuilt. Nothing here
//! knows which tier will run the result.

mod builder;
mod calls;
mod frame;
mod operators;
mod steps;

use std::collections::BTreeSet;

use lunatik_lso::{Action, Body, BodyId, Builtin, BuiltinRef};
use rustc_hash::FxHashMap;

use builder::Builder;
pub use calls::{DEEPEST_INLINING, inlining_budget};
use frame::Frame;
pub use frame::{Slot, proven};

use crate::coverage::Coverage;
use crate::debug_polls::DebugPolls;
use crate::function::{BlockId, Edge, Exit, FrameSlot, Function, Origin, Scope, Value};
use crate::module::{Module, Plan, unpopped_locals};
use crate::op::{Op, Request};
use crate::ty::Ty;

/// Where in a body its code starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Start {
    /// At the top, with the body's parameters.
    Call,
    /// Preempted before that step. The parameters are the frame's values there.
    Before(usize),
    /// Waiting for the call, print or sleep at that step to end. Likewise.
    Within(usize),
}

/// All that decides what IR a body becomes.
#[derive(Clone, Copy)]
pub struct Recipe<'a> {
    /// The image.
    pub module: &'a Module,
    /// Builtins that are host calls even if they have an operation.
    pub hosted: &'a BTreeSet<Builtin>,
    /// Where statements are counted.
    pub coverage: Option<&'a Coverage>,
    /// For debug code, where it polls.
    pub debug_polls: Option<&'a DebugPolls>,
    /// Whether calls are inlined and the passes run.
    pub optimise: bool,
    /// Whether the [unassigned](crate::GlobalLayout::unassigned) globals are taken for constants.
    pub folds_globals: bool,
}

struct Lifter<'a> {
    builder: Builder<'a>,
    recipe: Recipe<'a>,
    /// How many more steps may be inlined.
    inlining_budget: usize,
}

/// A step, and whether the poll before it is already made.
type Label = (usize, bool);

/// One body being lifted: the function's own, or one inlined into it.
struct Walk<'a> {
    body: &'a Body,
    plan: &'a Plan,
    /// Where debug code polls. It keeps every local.
    debug_polls: Option<&'a DebugPolls>,
    scope: u32,
    /// The frame state of the inlined calls that led here.
    outer_state: Vec<FrameSlot>,
    is_called_in_loop: bool,
    /// Where an inlined body returns to.
    continuation: Option<BlockId>,
    /// A step that is not lifted, and the block that stands for it.
    cut_at: Option<(usize, BlockId)>,
    /// The step at which a rebuilt frame comes in.
    entered_at: Option<usize>,
    /// The statements of an early exit, which count only if it is taken: a call would run them again.
    uncounted: Vec<u32>,
    joins: FxHashMap<Label, BlockId>,
    pending: Vec<(BlockId, Label, Frame)>,
}

pub(crate) fn lift(recipe: Recipe, body: BodyId, start: Start) -> Function {
    let Recipe { module, debug_polls, optimise, .. } = recipe;
    let function = Function {
        scopes: vec![Scope { body, caller: None, inlined_bytes: 0 }],
        results: Ty::flatten(module.body(body).result).collect(),
        ..Function::default()
    };
    let mut lifter = Lifter {
        builder: Builder { module, function, block: 0, origin: Origin::default(), folds: optimise },
        recipe,
        inlining_budget: if optimise && debug_polls.is_none() { inlining_budget(module, body) } else { 0 },
    };
    lifter.builder.new_block(Vec::new());
    let mut walk = Walk { debug_polls, ..Walk::new(module, body, 0) };
    let (label, frame) = lifter.enter(&mut walk, start);
    lifter.walk(walk, label, frame);
    let mut function = lifter.builder.function;
    function.sort_blocks();
    function
}

impl<'a> Walk<'a> {
    fn new(module: &'a Module, body: BodyId, scope: u32) -> Self {
        Self {
            body: module.body(body),
            plan: module.plan(body),
            debug_polls: None,
            scope,
            outer_state: Vec::new(),
            is_called_in_loop: false,
            continuation: None,
            cut_at: None,
            entered_at: None,
            uncounted: Vec::new(),
            joins: FxHashMap::default(),
            pending: Vec::new(),
        }
    }

    /// The values of the frame before a step: those still needed, or in debug code all of them.
    fn layout(&self, step: usize) -> Vec<Slot> {
        match self.debug_polls {
            Some(_) => frame::with_operands(self.body, step, unpopped_locals(self.body, step)),
            None => frame::with_operands(self.body, step, self.plan.live_locals(self.body, step).into_iter()),
        }
    }

    /// What the frame holds while the step waits: all that the next needs, but the result.
    fn layout_within(&self, step: usize, results: usize) -> Vec<Slot> {
        let result_position = self.body.steps[step + 1].depth as i32 - 4 * results as i32;
        let mut slots = self.layout(step + 1);
        slots.retain(|slot| slot.position < result_position);
        slots
    }

    fn is_join(&self, (step, is_polled): Label) -> bool {
        if is_polled { self.entered_at == Some(step) } else { self.plan.marks[step].is_join }
    }

    fn origin(&self, step: usize) -> Origin {
        Origin { scope: self.scope, offset: self.body.steps[step].offset }
    }
}

impl Recipe<'_> {
    /// The operation that stands for a builtin, unless it is a host call.
    fn operation(&self, builtin: BuiltinRef) -> Option<Op> {
        let BuiltinRef::Standard(builtin) = builtin else { return None };
        Op::of_builtin(builtin).filter(|_| !self.hosted.contains(&builtin))
    }
}

impl<'a> Lifter<'a> {
    /// Fills the entry block, whose first instruction is always a safepoint.
    fn enter(&mut self, walk: &mut Walk, start: Start) -> (Label, Frame) {
        let module = self.builder.module;
        let (op, step) = match start {
            Start::Call => (Op::Enter { cost: 0 }, 0),
            Start::Before(step) => (Op::Poll { cost: 0 }, step),
            Start::Within(step) => {
                (Op::HostCall(Request::Resume(calls::result_of(module, &walk.body.steps[step].action))), step)
            }
        };
        let results = op.result_types(module);
        let is_waiting = matches!(start, Start::Within(_));
        let slots = if is_waiting { walk.layout_within(step, results.len()) } else { walk.layout(step) };
        let (mut frame, parameters) = if start == Start::Call {
            let parameters = self.builder.variables(Ty::flatten(walk.body.parameters.iter().copied()));
            let mut frame = Frame::default();
            frame.push(&parameters);
            (frame, parameters.to_vec())
        } else {
            Frame::fresh(&mut self.builder, &slots)
        };
        if walk.debug_polls.is_some() {
            // A debugger shows a word's own bits, which a register of floats would lose if they were a NaN's.
            let values = &mut self.builder.function.values;
            for &parameter in &parameters {
                if values.ty(parameter) == Ty::Word {
                    values.set_ty(parameter, Ty::Int);
                }
            }
        }
        self.builder.function.blocks[0].parameters = parameters;
        self.builder.origin = walk.origin(step);
        let state = self.state(walk, &slots, &frame);
        let results = self.builder.emit_safepoint(op, &[], state);
        if start == Start::Call {
            return ((0, false), frame);
        }
        let next = step + usize::from(is_waiting);
        frame.write(walk.body.steps[next].depth as i32 - 4 * results.len() as i32, &results);
        if is_waiting && walk.debug_polls.is_some() {
            // A debugger has yet to see the next step.
            return ((next, false), frame);
        }
        walk.entered_at = Some(next);
        ((next, true), frame)
    }

    fn state(&mut self, walk: &Walk, slots: &[Slot], frame: &Frame) -> Vec<FrameSlot> {
        let mut state = walk.outer_state.clone();
        for slot in slots {
            let value = frame.read_slot(&mut self.builder, slot);
            state.push(FrameSlot { scope: walk.scope, position: slot.position, value });
        }
        state
    }

    /// Lifts all that `label` reaches, starting in the current block.
    fn walk(&mut self, mut walk: Walk<'a>, label: Label, frame: Frame) {
        self.jump(&mut walk, label, &frame);
        while let Some((block, label, frame)) = walk.pending.pop() {
            self.builder.block = block;
            self.fill_block(&mut walk, label, frame);
        }
    }

    fn fill_block(&mut self, walk: &mut Walk<'a>, mut label: Label, mut frame: Frame) {
        loop {
            let (step, is_polled) = label;
            self.builder.origin = walk.origin(step);
            frame.set_depth(walk.body.steps[step].depth as i32);
            label = if is_polled {
                self.count(walk, step);
                if !self.step(walk, step, &mut frame) {
                    return;
                }
                (step + 1, false)
            } else {
                if self.polls_before(walk, step) {
                    let state = self.state(walk, &walk.layout(step), &frame);
                    self.builder.emit_safepoint(Op::Poll { cost: 0 }, &[], state);
                }
                (step, true)
            };
            if walk.is_join(label) {
                return self.jump(walk, label, &frame);
            }
        }
    }

    fn polls_before(&self, walk: &Walk, step: usize) -> bool {
        let (module, body) = (self.builder.module, self.builder.function.scopes[0].body);
        let action = &walk.body.steps[step].action;
        let is_host_call =
            || matches!(*action, Action::CallBuiltin(it) if self.recipe.operation(it).is_none());
        walk.plan.marks[step].polls
            || walk.debug_polls.is_some_and(|it| is_host_call() || it.include(module, body, step))
    }

    fn count(&mut self, walk: &mut Walk, step: usize) {
        let Some(coverage) = self.recipe.coverage else { return };
        let body = self.builder.function.scopes[walk.scope as usize].body;
        walk.uncounted.extend(coverage.statement_at(body, walk.body.steps[step].offset));
        if walk.cut_at.is_none() || matches!(walk.body.steps[step].action, Action::Return) {
            walk.uncounted.drain(..).for_each(|statement| _ = self.builder.emit(Op::Count(statement), &[]));
        }
    }

    fn jump(&mut self, walk: &mut Walk, label: Label, frame: &Frame) {
        let edge = self.edge(walk, label, frame);
        self.builder.end_block(Exit::Jump(edge));
    }

    fn edge(&mut self, walk: &mut Walk, label: Label, frame: &Frame) -> Edge {
        if let Some((_, block)) = walk.cut_at.filter(|cut| cut.0 == label.0) {
            return Edge::to(block);
        }
        if !walk.is_join(label) {
            let block = self.builder.new_block(Vec::new());
            walk.pending.push((block, label, frame.clone()));
            return Edge::to(block);
        }
        let slots = walk.layout(label.0);
        let target = *walk.joins.entry(label).or_insert_with(|| {
            let (joined, parameters) = Frame::fresh(&mut self.builder, &slots);
            let block = self.builder.new_block(parameters);
            walk.pending.push((block, label, joined));
            block
        });
        let variable = slots.iter().filter(|slot| slot.constant.is_none());
        let arguments: Vec<Value> = variable.map(|slot| frame.read_slot(&mut self.builder, slot)).collect();
        Edge { target, arguments }
    }
}

//! Calls of functions and builtins, and which of them are inlined.

use lunatik_lso::{Action, BodyId, BuiltinRef, LINKAGE_BYTES, Type};

use super::{Frame, Lifter, Walk};
use crate::function::{Edge, Exit, FrameSlot, Scope, Value, Values};
use crate::module::Module;
use crate::op::{Op, Request};
use crate::ty::Ty;

/// A callee of so many steps is inlined anywhere, and into itself.
const SMALL_STEPS: usize = 64;
/// One of so many is inlined into a loop.
const LOOP_STEPS: usize = 600;
/// One of so many is inlined into a loop of its own. Each level of a search then has its own branches to predict.
const RECURSIVE_LOOP_STEPS: usize = 160;
/// What an inlined early exit takes from the budget.
const EARLY_EXIT_STEPS: usize = 16;
/// The most bodies in one chain of inlined calls.
pub const DEEPEST_INLINING: usize = 6;
/// How often a body may stand in one chain of inlined calls.
const RECURSIVE_COPIES: usize = 3;
/// Each safepoint of an inlined body repeats its callers' state, so that must be small.
const LARGEST_OUTER_STATE: usize = 128;

/// How many steps may be inlined into a body. A huge image gets less, so that its code stays in proportion.
pub fn inlining_budget(module: &Module, body: BodyId) -> usize {
    let steps = module.body(body).steps.len();
    if module.total_steps > 50_000 { steps.min(2000) } else { (800 + 4 * steps).min(3000) }
}

enum Inlining {
    Whole,
    /// Only its early exit; it is called from that step on.
    UpTo(usize),
}

pub(super) fn result_of(module: &Module, action: &Action) -> Option<Type> {
    match *action {
        Action::Call(callee) => module.body(callee).result,
        Action::CallBuiltin(builtin) => module.image().builtin_signature(builtin).result,
        _ => None,
    }
}

impl<'a> Lifter<'a> {
    fn results_of(&self, action: &Action) -> &'static [Ty] {
        result_of(self.builder.module, action).map_or(&[], Ty::members)
    }

    /// Takes the arguments, and leaves the frame ready for the result.
    fn pop_call(&mut self, frame: &mut Frame, parameters: &[Type], size: u32, results: &[Ty]) -> Values {
        let base = frame.depth - size as i32;
        let types: Vec<Ty> = Ty::flatten(parameters.iter().copied()).collect();
        let arguments = frame.read(&mut self.builder, base, &types);
        frame.set_depth(base - LINKAGE_BYTES as i32 - 4 * results.len() as i32);
        arguments
    }

    fn state_within(&mut self, walk: &Walk, step: usize, frame: &Frame) -> Vec<FrameSlot> {
        let results = self.results_of(&walk.body.steps[step].action);
        self.state(walk, &walk.layout_within(step, results.len()), frame)
    }

    pub(super) fn host_call(
        &mut self,
        walk: &Walk,
        step: usize,
        frame: &Frame,
        request: Request,
        arguments: &[Value],
    ) -> Values {
        let state = self.state_within(walk, step, frame);
        self.builder.emit_safepoint(Op::HostCall(request), arguments, state)
    }

    pub(super) fn call_builtin(
        &mut self,
        walk: &Walk,
        step: usize,
        frame: &mut Frame,
        builtin: BuiltinRef,
    ) -> Values {
        let parameters = &self.builder.module.image().builtin_signature(builtin).parameters;
        let results = self.results_of(&walk.body.steps[step].action);
        let mut arguments = self.pop_call(frame, parameters, Type::size_of_all(parameters), results);
        let Some(op) = self.recipe.operation(builtin) else {
            let request = Request::Builtin(self.builder.module.callable_index(builtin));
            return self.host_call(walk, step, frame, request, &arguments);
        };
        let Some(routine) = op.routine() else { return self.builder.emit(op, &arguments) };
        if routine.is_random() {
            arguments.extend(self.builder.next_draw());
        }
        self.builder.routine(routine, &arguments)
    }

    pub(super) fn call(&mut self, walk: &Walk, step: usize, frame: &mut Frame, callee: BodyId) -> Values {
        let module = self.builder.module;
        let body = module.body(callee);
        let results = self.results_of(&walk.body.steps[step].action);
        let arguments = self.pop_call(frame, &body.parameters, body.frame_size, results);
        let state = self.state_within(walk, step, frame);
        let is_in_loop = walk.is_called_in_loop || walk.plan.marks[step].is_in_loop;
        let inlining =
            (state.len() <= LARGEST_OUTER_STATE).then(|| self.choose(walk.scope, callee, is_in_loop));
        let Some(inlining) = inlining.flatten() else {
            return self.builder.emit_safepoint(Op::Call(callee), &arguments, state);
        };

        // A result is untyped, as `return 1;` from a float function shows.
        let returned =
            self.builder.variables(results.iter().map(|&ty| if ty.is_handle() { ty } else { Ty::Word }));
        let continuation = self.builder.new_block(returned.to_vec());
        let scopes = &mut self.builder.function.scopes;
        let operand_bytes = walk.plan.operand_bytes(walk.body.steps[step].offset);
        let inlined_bytes =
            scopes[walk.scope as usize].inlined_bytes + operand_bytes + module.frame_bytes(callee);
        scopes.push(Scope { body: callee, caller: Some(self.builder.origin), inlined_bytes });
        let mut inner = Walk::new(module, callee, scopes.len() as u32 - 1);
        (inner.continuation, inner.is_called_in_loop) = (Some(continuation), is_in_loop);

        if let Inlining::UpTo(cut) = inlining {
            let (here, calling) = (self.builder.block, self.builder.new_block(Vec::new()));
            self.builder.block = calling;
            let arguments = self.builder.emit_safepoint(Op::Call(callee), &arguments, state).to_vec();
            self.builder.end_block(Exit::Jump(Edge { target: continuation, arguments }));
            (self.builder.block, inner.cut_at) = (here, Some((cut, calling)));
        } else {
            inner.outer_state = state;
        }
        self.builder.origin = inner.origin(0);
        self.builder.emit(Op::CheckFrame { is_reserved: false }, &[]);
        let mut inner_frame = Frame::default();
        inner_frame.push(&arguments);
        self.walk(inner, (0, false), inner_frame);
        self.builder.block = continuation;
        returned
    }

    fn choose(&mut self, scope: u32, callee: BodyId, is_in_loop: bool) -> Option<Inlining> {
        let (module, scopes) = (self.builder.module, &self.builder.function.scopes);
        let caller = |scope: &&Scope| scope.caller.map(|origin| &scopes[origin.scope as usize]);
        let chain = std::iter::successors(Some(&scopes[scope as usize]), caller);
        let copies = chain.clone().filter(|scope| scope.body == callee).count();
        let steps = module.body(callee).steps.len();
        let is_small = steps
            <= match (is_in_loop, copies) {
                (false, _) => SMALL_STEPS,
                (true, 0) => LOOP_STEPS,
                (true, _) => RECURSIVE_LOOP_STEPS,
            };
        let (inlining, cost) = if is_small
            && steps <= self.inlining_budget
            && copies < RECURSIVE_COPIES
            && chain.count() < DEEPEST_INLINING
        {
            (Inlining::Whole, steps)
        } else if is_in_loop || copies > 0 {
            (Inlining::UpTo(module.plan(callee).after_early_exit?), EARLY_EXIT_STEPS)
        } else {
            return None;
        };
        self.inlining_budget = self.inlining_budget.checked_sub(cost)?;
        Some(inlining)
    }
}

//! What each step of bytecode becomes.

use std::ops::Range;

use lunatik_lso::{Action, Dialect, LINKAGE_BYTES, Place, Shape, Type};

use super::operators::{one, operation};
use super::{Frame, Lifter, Walk};
use crate::function::{Edge, Exit, Value, Values};
use crate::number::{Binary, Unary};
use crate::op::{Op, Request};
use crate::pool::push_of;
use crate::routine::Routine;
use crate::ty::Ty;

impl<'a> Lifter<'a> {
    /// Lifts one step, and says whether the next one follows in the same block.
    pub(super) fn step(&mut self, walk: &mut Walk<'a>, step: usize, frame: &mut Frame) -> bool {
        let builder = &mut self.builder;
        let (takes_double, leaves_double) =
            (|| walk.body.has_double_on_top(step), || walk.body.has_double_on_top(step + 1));
        let pushed: Values = match walk.body.steps[step].action {
            Action::Cast(Type::Float, Type::Float) if takes_double() => return true,
            Action::Nothing => return true,
            Action::Duplicate(shape) => frame.round_top(builder, Ty::of_shape(shape)),
            Action::Push(shape, Place::Local(position)) => frame.read(builder, position, Ty::of_shape(shape)),
            Action::Push(shape, Place::Global(operand)) => {
                self.global_slots(operand, shape).map(|slot| self.global(slot)).collect()
            }
            Action::Store(shape, place) => {
                let stored = match leaves_double() {
                    true => frame.peek(builder, Ty::of_shape(shape)),
                    false => frame.round_top(builder, Ty::of_shape(shape)),
                };
                self.store(frame, shape, place, &stored);
                return true;
            }
            Action::PopInto(shape, place) => {
                let stored = frame.pop(builder, Ty::of_shape(shape));
                self.store(frame, shape, place, &stored);
                return true;
            }
            Action::PushByte(byte) => {
                frame.push_byte(builder.word(byte.into()));
                return true;
            }
            Action::PushInteger(integer) => one(builder.word(integer)),
            Action::PushFloat(float) => one(builder.float(float)),
            Action::PushVector(floats) => floats.iter().map(|&float| builder.float(float)).collect(),
            Action::PushRotation(floats) => floats.iter().map(|&float| builder.float(float)).collect(),
            Action::PushText(ref text) => {
                let handle = builder.module.pool().text(text);
                one(builder.function.values.intern(Ty::Text, handle))
            }
            Action::Binary(op, left, right) if builder.computes_in_doubles(left, right) => {
                let [a, b] = [left, right].map(|ty| frame.pop_double(builder, ty));
                one(builder.binary(operation(op, Ty::Double), a, b))
            }
            Action::Binary(op, left, right) => {
                let [a, b] = [left, right].map(|ty| frame.pop(builder, Ty::members(ty)));
                builder.operator(op, (left, &a), (right, &b))
            }
            Action::Negate(Type::Float) if takes_double() => {
                let operand = frame.pop_double(builder, Type::Float);
                one(builder.unary(Unary::DoubleNeg, operand))
            }
            Action::Negate(ty) => {
                let operand = frame.pop(builder, Ty::members(ty));
                builder.negation(ty, &operand)
            }
            Action::BitNot => self.with_top(frame, Binary::Xor, -1),
            Action::BoolNot => self.with_top(frame, Binary::IntEq, 0),
            Action::Cast(Type::Integer, Type::Float) if builder.dialect() == Dialect::Mono => {
                one(frame.pop_double(builder, Type::Integer))
            }
            Action::Cast(from, to) => {
                let operand = frame.pop(builder, Ty::members(from));
                builder.cast(from, to, &operand)
            }
            Action::StackToText(count) => {
                let start = frame.depth - 4 - count as i32;
                let push = |at| (Routine::PushInteger, one(frame.read_byte(builder, at)));
                let pushes = (start..frame.depth - 4).map(push).collect();
                frame.set_depth(start);
                let bytes = builder.list(pushes);
                builder.routine(Routine::TextOfBytes, &[bytes])
            }
            Action::StackToList(ref types) => {
                let pop = |&ty: &Type| {
                    frame.set_depth(frame.depth - 1);
                    (push_of(ty), frame.pop(builder, Ty::members(ty)))
                };
                let mut pushes: Vec<_> = types.iter().rev().map(pop).collect();
                pushes.reverse();
                one(builder.list(pushes))
            }
            Action::Print(Type::Key) if builder.dialect() == Dialect::Lso => return true,
            Action::Print(ty) => {
                let printed = frame.pop(builder, Ty::members(ty));
                self.host_call(walk, step, frame, Request::Print(ty), &printed)
            }
            Action::Sleep => {
                let seconds = frame.pop(builder, &[Ty::Float]);
                self.host_call(walk, step, frame, Request::Sleep, &seconds)
            }
            Action::Call(callee) => self.call(walk, step, frame, callee),
            Action::CallBuiltin(builtin) => self.call_builtin(walk, step, frame, builtin),
            Action::Jump(to) => {
                self.jump(walk, (to, false), frame);
                return false;
            }
            Action::Branch { on, when, to } => {
                let condition = if on == Type::Float && takes_double() {
                    let (tested, zero) = (frame.pop_double(builder, on), builder.empty(Ty::Double));
                    builder.binary(Binary::DoubleNe, tested, zero)
                } else {
                    let tested = frame.pop(builder, Ty::members(on));
                    builder.condition(on, &tested)
                };
                let targets = if when { [to, step + 1] } else { [step + 1, to] };
                let edges = targets.map(|target| self.edge(walk, (target, false), frame));
                self.builder.end_block(Exit::Branch(condition, edges));
                return false;
            }
            Action::State(state) => {
                builder.emit(Op::SetState(state), &[]);
                self.leave(walk, frame);
                return false;
            }
            Action::Return => {
                self.leave(walk, frame);
                return false;
            }
        };
        frame.push(&pushed);
        true
    }

    fn with_top(&mut self, frame: &mut Frame, op: Binary, constant: i32) -> Values {
        let top = frame.pop(&mut self.builder, &[Ty::Int])[0];
        one(self.builder.binary_with(op, top, constant))
    }

    fn global_slots(&self, operand: u32, shape: Shape) -> Range<u32> {
        self.builder.module.globals.slots(self.builder.module.image(), operand, shape)
    }

    fn global(&mut self, slot: u32) -> Value {
        let layout = &self.builder.module.globals;
        if self.recipe.folds_globals && layout.unassigned.binary_search(&slot).is_ok() {
            return self
                .builder
                .function
                .values
                .intern(layout.types[slot as usize], layout.initial[slot as usize]);
        }
        self.builder.emit(Op::LoadGlobal(slot), &[])[0]
    }

    fn store(&mut self, frame: &mut Frame, shape: Shape, place: Place, stored: &[Value]) {
        match place {
            Place::Local(position) => frame.write(position, stored),
            Place::Global(operand) => {
                for (slot, &member) in self.global_slots(operand, shape).zip(stored) {
                    self.builder.emit(Op::StoreGlobal(slot), &[member]);
                }
            }
        }
    }

    fn leave(&mut self, walk: &Walk, frame: &Frame) {
        let types = walk.body.result.map_or(&[][..], Ty::members);
        let result = frame.read(&mut self.builder, -(LINKAGE_BYTES as i32) - 4 * types.len() as i32, types);
        self.builder.end_block(match walk.continuation {
            Some(target) => Exit::Jump(Edge { target, arguments: result.to_vec() }),
            None => Exit::Return(result),
        });
    }
}

//! Decides whether each untyped word is an integer or a float, and converts where bytecode uses one as
//! the other.
//!
//! Words that flow into each other form a web. A web is of floats only if nothing makes or uses it as an
//! integer, so an integer's bits never pass through [`Unary::FloatBits`], which hides those of a NaN.

use std::mem;

use crate::function::{Exit, Function, Instruction, Origin, PerValue, Value, ValueTable};
use crate::module::Module;
use crate::number::{Unary, is_nan};
use crate::op::Op;
use crate::ty::Ty;

struct Webs {
    parents: PerValue<Option<Value>>,
    /// At a web's root.
    votes: PerValue<Ty>,
}

impl Webs {
    fn root(&mut self, member: Value) -> Value {
        let root = std::iter::successors(Some(member), |&value| self.parents[value]).last().unwrap_or(member);
        let mut on_path = member;
        while on_path != root {
            on_path = self.parents[on_path].replace(root).unwrap_or(root);
        }
        root
    }

    fn vote(&mut self, member: Value, ty: Ty) {
        let root = self.root(member);
        if ty == Ty::Int || self.votes[root] == Ty::Word {
            self.votes[root] = ty;
        }
    }

    fn flow(&mut self, values: &ValueTable, from: Value, into: Value) {
        if values.ty(from) != Ty::Word {
            self.vote(into, values.ty(from));
        } else if let Some(bits) = values.constant(from) {
            // No folded float is a NaN, so this is an integer, such as -8.
            if is_nan(Ty::Float, bits) {
                self.vote(into, Ty::Int);
            }
        } else {
            let (from, into) = (self.root(from), self.root(into));
            if from != into {
                self.parents[from] = Some(into);
                self.vote(into, self.votes[from]);
            }
        }
    }
}

fn exit_types(function: &Function, block: usize) -> Vec<Ty> {
    match &function.blocks[block].exit {
        Exit::Return(_) => function.results.clone(),
        exit => {
            let parameters = exit.edges().iter().flat_map(|edge| &function.blocks[edge.target].parameters);
            let condition = matches!(exit, Exit::Branch(..) | Exit::Switch { .. }).then_some(Ty::Int);
            condition.into_iter().chain(parameters.map(|&parameter| function.values.ty(parameter))).collect()
        }
    }
}

fn settle_words(function: &mut Function, module: &Module) {
    let values = &function.values;
    let mut webs = Webs { parents: PerValue::new(values, None), votes: PerValue::new(values, Ty::Word) };
    for (number, block) in function.blocks.iter().enumerate() {
        for Instruction { op, arguments, results, .. } in &block.instructions {
            arguments.iter().zip(op.argument_types(module)).for_each(|(&used, ty)| webs.vote(used, ty));
            if *op == Op::Select {
                arguments[1..].iter().for_each(|&arm| webs.flow(values, arm, results[0]));
            }
        }
        block.exit.uses().zip(exit_types(function, number)).for_each(|(used, ty)| webs.vote(used, ty));
        for edge in block.exit.edges() {
            let pairs = edge.arguments.iter().zip(&function.blocks[edge.target].parameters);
            pairs.for_each(|(&argument, &parameter)| webs.flow(values, argument, parameter));
        }
    }
    let values = &mut function.values;
    for value in (0..values.count() as u32).map(Value) {
        if values.ty(value) == Ty::Word && values.constant(value).is_none() {
            let root = webs.root(value);
            values.set_ty(value, if webs.votes[root] == Ty::Float { Ty::Float } else { Ty::Int });
        }
    }
}

/// Makes `value` one of that type, and gives the instruction that this takes, if any.
fn convert(values: &mut ValueTable, value: &mut Value, to: Ty, origin: Origin) -> Option<Instruction> {
    let op = match (values.ty(*value), to) {
        (Ty::Float, Ty::Int) => Unary::FloatBits,
        (Ty::Int, Ty::Float) => Unary::BitsFloat,
        _ => return None,
    };
    let converted = values.variable(to);
    Some(Instruction::new(Op::Unary(op), &[mem::replace(value, converted)], &[converted], origin))
}

pub(super) fn assign_types(function: &mut Function, module: &Module) {
    settle_words(function, module);
    for number in 0..function.blocks.len() {
        let exit_types = exit_types(function, number);
        let (values, block) = (&mut function.values, &mut function.blocks[number]);
        let mut origin = Origin::default();
        for mut instruction in mem::take(&mut block.instructions) {
            origin = instruction.origin;
            let mut types = instruction.op.argument_types(module);
            if instruction.op == Op::Select {
                types[1..].fill(values.ty(instruction.results[0]));
            }
            for (argument, ty) in instruction.arguments.iter_mut().zip(types) {
                block.instructions.extend(convert(values, argument, ty, origin));
            }
            block.instructions.push(instruction);
        }
        for (used, ty) in block.exit.uses_mut().zip(exit_types) {
            block.instructions.extend(convert(values, used, ty, origin));
        }
    }
}

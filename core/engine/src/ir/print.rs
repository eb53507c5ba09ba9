//! The IR as text.

use std::fmt;

use lunatik_lso::Image;
use lunatik_value::{List, Text};

use super::{BlockId, Edge, Exit, Function, Instruction, Op, Request, Ty, Value};
use crate::module::Module;

/// A longer constant is cut, as the IR may repeat it any number of times.
const SHOWN_CHARACTERS: usize = 60;

/// Words a function's parts. With the module that it came from, it shows names and constants too.
pub(crate) struct Printer<'a> {
    pub function: &'a Function,
    pub module: Option<&'a Module>,
}

fn shortened(text: String) -> String {
    match text.char_indices().nth(SHOWN_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

fn global(module: &Module, slot: u32) -> String {
    let (globals, image) = (&module.globals, module.image());
    if slot as usize >= globals.declared_slots() {
        return format!("(draws {})", slot as usize - globals.declared_slots());
    }
    let index = globals.starts.partition_point(|&start| start <= slot) - 1;
    match Ty::members(image.globals()[index].ty) {
        [_] => image.global_name(index),
        _ => {
            let member = ["x", "y", "z", "s"][(slot - globals.starts[index]) as usize];
            format!("{}.{member}", image.global_name(index))
        }
    }
}

impl Printer<'_> {
    /// `wanted` is how its user reads it, as a constant word has no type of its own.
    fn value(&self, value: Value, wanted: Ty) -> String {
        let values = &self.function.values;
        let Some(bits) = values.constant(value) else { return format!("v{}", value.0) };
        match (values.ty(value), self.module) {
            (Ty::Text, Some(_)) => {
                // SAFETY: a constant needs no owner, and lives as long as its module.
                let text = unsafe { Text::from_bits(bits) };
                shortened(format!("{:?}", text.chars().take(SHOWN_CHARACTERS).collect::<String>()))
            }
            // SAFETY: as for a text.
            (Ty::List, Some(_)) => format!("[{} items]", unsafe { List::from_bits(bits) }.len()),
            (Ty::Text | Ty::List, None) => if bits == 0 { "empty" } else { "constant" }.into(),
            (Ty::Double, _) => format!("{:?}", f64::from_bits(bits)),
            _ if wanted == Ty::Float => format!("{:?}", f32::from_bits(bits as u32)),
            _ => (bits as i32).to_string(),
        }
    }

    fn list(&self, values: &[Value], wanted: impl Fn(usize) -> Ty) -> String {
        let words = values.iter().enumerate().map(|(at, &value)| self.value(value, wanted(at)));
        words.collect::<Vec<_>>().join(", ")
    }

    fn argument_ty(&self, instruction: &Instruction, at: usize) -> Ty {
        let member = |types: &[_]| Ty::flatten(types.iter().copied()).nth(at).unwrap_or(Ty::Word);
        match (instruction.op, self.module) {
            (Op::Unary(op), _) => op.operand_ty(),
            (Op::Binary(op), _) => op.operand_ty(),
            (Op::Routine(routine), _) => routine.parameter(at).ty,
            (Op::Select, _) if at > 0 => self.function.values.ty(instruction.results[0]),
            (Op::Ask(Request::Print(ty)), _) => member(&[ty]),
            (Op::Ask(Request::Sleep), _) => Ty::Float,
            (Op::StoreGlobal(slot), Some(module)) => module.globals.types[slot as usize],
            (Op::Call(body), Some(module)) => member(module.image().body_types(body).0),
            (Op::Ask(Request::Builtin(builtin)), Some(module)) => {
                member(&module.image().builtin_signature(builtin).parameters)
            }
            _ => Ty::Word,
        }
    }

    fn op(&self, op: Op) -> String {
        match (op, self.module.map(|module| -> (_, &Image) { (module, module.image()) })) {
            (Op::Unary(op), _) => format!("{op:?}"),
            (Op::Binary(op), _) => format!("{op:?}"),
            (Op::Routine(routine), _) => format!("{routine:?}"),
            (Op::CheckFrame { .. }, _) => "CheckFrame".into(),
            (Op::Enter { cost }, Some(_)) => format!("Enter(fuel {cost})"),
            (Op::Poll { cost }, Some(_)) => format!("Poll(fuel {cost})"),
            (Op::LoadGlobal(slot), Some((module, _))) => format!("LoadGlobal({})", global(module, slot)),
            (Op::BorrowGlobal(slot), Some((module, _))) => format!("BorrowGlobal({})", global(module, slot)),
            (Op::TakeGlobal(slot), Some((module, _))) => format!("TakeGlobal({})", global(module, slot)),
            (Op::StoreGlobal(slot), Some((module, _))) => format!("StoreGlobal({})", global(module, slot)),
            (Op::SetState(state), Some((_, image))) => format!("SetState({})", image.state_name(state)),
            (Op::Call(body), Some((_, image))) => format!("Call({})", image.body_name(body)),
            (Op::Ask(Request::Builtin(builtin)), Some((_, image))) => {
                format!("Ask({})", image.builtin_signature(builtin).name)
            }
            _ => format!("{op:?}"),
        }
    }

    pub fn label(&self, block: BlockId) -> String {
        format!("b{block}({}):", self.list(&self.function.blocks[block].parameters, |_| Ty::Word))
    }

    pub fn instruction(&self, instruction: &Instruction) -> String {
        let results = self.list(&instruction.results, |_| Ty::Word);
        let arguments = self.list(&instruction.arguments, |at| self.argument_ty(instruction, at));
        let (equals, space) =
            (if results.is_empty() { "" } else { " = " }, if arguments.is_empty() { "" } else { " " });
        format!("{results}{equals}{}{space}{arguments}", self.op(instruction.op))
    }

    fn edge(&self, Edge { target, arguments }: &Edge) -> String {
        let parameters = &self.function.blocks[*target].parameters;
        format!("b{target}({})", self.list(arguments, |at| self.function.values.ty(parameters[at])))
    }

    pub fn exit(&self, exit: &Exit) -> String {
        match exit {
            Exit::Jump(to) => format!("Jump {}", self.edge(to)),
            Exit::Branch(on, [yes, no]) => {
                format!("Branch {} {} {}", self.value(*on, Ty::Int), self.edge(yes), self.edge(no))
            }
            Exit::Switch { subject, first, table, edges } => {
                let cases = (0..).zip(table).filter(|case| *case.1 > 0);
                let cases: String =
                    cases.map(|(at, &to)| format!(" {}: {}", first + at, self.edge(&edges[to]))).collect();
                format!("Switch {}{cases} else {}", self.value(*subject, Ty::Int), self.edge(&edges[0]))
            }
            Exit::Return(values) if values.is_empty() => "Return".into(),
            Exit::Return(values) => format!("Return {}", self.list(values, |at| self.function.results[at])),
        }
    }
}

impl fmt::Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let printer = Printer { function: self, module: None };
        for (number, block) in self.blocks.iter().enumerate() {
            writeln!(out, "{}", printer.label(number))?;
            for instruction in &block.instructions {
                writeln!(out, "  {:04x}  {}", instruction.origin.offset, printer.instruction(instruction))?;
            }
            writeln!(out, "        {}", printer.exit(&block.exit))?;
        }
        Ok(())
    }
}

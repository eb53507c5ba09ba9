//! The IR as text.

use lunatik_value::{List, Text};

use crate::function::{Edge, Exit, Function, Instruction, Origin, Value};
use crate::module::Module;
use crate::op::{Effect, Op};
use crate::ty::Ty;

/// A longer constant is cut, as the IR may repeat it any number of times.
const SHOWN_CHARACTERS: usize = 60;

/// Shows a function's parts, with the names and constants of the module that it came from.
pub struct Printer<'a> {
    pub(crate) function: &'a Function,
    pub(crate) module: &'a Module,
}

fn shortened(text: String) -> String {
    match text.char_indices().nth(SHOWN_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

impl<'a> Printer<'a> {
    /// One for that function.
    ///
    /// # Safety
    /// The function was made from that module, which keeps its constants.
    pub unsafe fn new(function: &'a Function, module: &'a Module) -> Self {
        Self { function, module }
    }

    /// `wanted` is how its user reads it, as a constant word has no type of its own.
    fn value(&self, value: Value, wanted: Ty) -> String {
        let values = &self.function.values;
        let Some(bits) = values.constant(value) else { return format!("v{}", value.0) };
        match values.ty(value) {
            Ty::Text => {
                // SAFETY: a constant needs no owner, and lives as long as its module.
                let text = unsafe { Text::from_bits(bits) };
                shortened(format!("{:?}", text.chars().take(SHOWN_CHARACTERS).collect::<String>()))
            }
            // SAFETY: as for a text.
            Ty::List => format!("[{} items]", unsafe { List::from_bits(bits) }.len()),
            Ty::Double => format!("{:?}", f64::from_bits(bits)),
            _ if wanted == Ty::Float => format!("{:?}", f32::from_bits(bits as u32)),
            _ => (bits as i32).to_string(),
        }
    }

    fn list(&self, values: &[Value], wanted: impl Fn(usize) -> Ty) -> String {
        let words = values.iter().enumerate().map(|(at, &value)| self.value(value, wanted(at)));
        words.collect::<Vec<_>>().join(", ")
    }

    /// How an instruction reads an argument. Where any word will do, that is told by where the word goes.
    fn argument_ty(&self, instruction: &Instruction, at: usize) -> Ty {
        if let Effect::Writes(slot) = instruction.op.effect() {
            self.module.globals.types[slot as usize]
        } else if instruction.op == Op::Select && at > 0 {
            self.function.values.ty(instruction.results[0])
        } else {
            instruction.op.argument_types(self.module).get(at).copied().unwrap_or(Ty::Word)
        }
    }

    /// The whole function. `line` lays out the text of an instruction or an exit, with its line break.
    pub fn print(&self, line: impl Fn(&str, Origin) -> String) -> String {
        let mut out = String::new();
        let blocks = self.function.blocks.iter().zip(self.function.exit_origins());
        for (number, (block, exit)) in blocks.enumerate() {
            out += &format!("b{number}({}):\n", self.list(&block.parameters, |_| Ty::Word));
            out.extend(block.instructions.iter().map(|it| line(&self.instruction(it), it.origin)));
            out += &line(&self.exit(&block.exit), exit);
        }
        out
    }

    /// The line of an instruction.
    fn instruction(&self, instruction: &Instruction) -> String {
        let results = self.list(&instruction.results, |_| Ty::Word);
        let arguments = self.list(&instruction.arguments, |at| self.argument_ty(instruction, at));
        let (equals, space) =
            (if results.is_empty() { "" } else { " = " }, if arguments.is_empty() { "" } else { " " });
        format!("{results}{equals}{}{space}{arguments}", instruction.op.name(self.module))
    }

    fn edge(&self, Edge { target, arguments }: &Edge) -> String {
        let parameters = &self.function.blocks[*target].parameters;
        format!("b{target}({})", self.list(arguments, |at| self.function.values.ty(parameters[at])))
    }

    /// The line that ends a block.
    fn exit(&self, exit: &Exit) -> String {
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

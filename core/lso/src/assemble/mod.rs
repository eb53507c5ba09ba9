//! A small assembler, for tests and for images that no compiler would emit.
//!
//! It lays out what it is told and adds nothing, not even a RETURN; whether that makes sense is for
//! [`verify`](crate::verify()) to say. Statements end at a newline or `;`, and `//` starts a comment.
//!
//! | statement | meaning |
//! |---|---|
//! | `dialect mono` | gives the image a trailer |
//! | `global TYPE [NAME] [= LITERAL]` | a global; literals are `1`, `1.5`, `"s"`, `key "k"`, `<1, 2, 3>`, `[1, "s"]` |
//! | `function [TYPE] NAME(TYPE [NAME], ...) [locals BYTES]` | starts a function |
//! | `state NAME` | starts an LSL state; `default` is implied first |
//! | `on EVENT [locals BYTES]` | starts a handler |
//! | `NAME:` | a label in this body |
//! | `MNEMONIC [OPERAND...]` | an instruction |
//! | `call NAME [{ ARGUMENT CODE }]` | the whole call sequence for a function or builtin; it nests |
//!
//! One-byte constants and types are hex (`ADD 11`, `CAST 13`, `PUSHARGB 6f`, `JUMPIF 1 label`); all other
//! numbers are decimal, or hex after `0x`. A global, parameter, function, state or builtin is given by its
//! name or by the raw operand, and a jump's target by a label or the raw distance. `PUSHARGV 1 2 3` is x,
//! y, z. Names go into the image's name fields.
//!
//! ```
//! use lunatik_lso::{BodyId, Image, assemble, verify};
//!
//! let bytes = assemble(
//!     r#"
//!     global integer count = 3
//!     function integer twice(integer n)
//!         PUSH n; DUP; ADD 11; LOADP -12; RETURN
//!     on state_entry
//!     again:
//!         call llOwnerSay { call twice { PUSHG count }; CAST 13 }  // says 6, 4, 2
//!         PUSHARGI 1; PUSHG count; SUB 11; STOREG count
//!         JUMPIF 1 again
//!         RETURN
//!     "#,
//! )?;
//! let verified = verify(Image::parse(&bytes)?)?;
//! assert_eq!(verified.image().body_name(BodyId(0)), "twice");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod parse;
mod tokens;

use std::collections::HashMap;

use crate::{Builtin, Draft, Format, Immediate, Instruction, Opcode, Type};

/// What is wrong with a listing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", if *.line == 0 { String::new() } else { format!("line {}: ", .line) })]
pub struct AssembleError {
    /// From 1; 0 if the listing as a whole is at fault.
    pub line: usize,
    /// What was wanted and what was found.
    pub message: String,
}

/// Makes an image from a listing, as [the module](mod@self) describes.
pub fn assemble(listing: &str) -> Result<Vec<u8>, AssembleError> {
    let whole = |message: String| AssembleError { line: 0, message };
    let listing = parse::parse(listing)?;
    let names = names(&listing.draft).map_err(whole)?;
    let codes = listing.bodies.iter().map(|body| Encoder::encode(&listing, &names, body));
    let codes = codes.collect::<Result<Vec<_>, _>>()?;

    let Listing { mut draft, bodies, .. } = listing;
    for (body, code) in bodies.iter().zip(codes) {
        match body.source {
            Source::Function(number) => draft.functions[number].code = code,
            Source::Handler(state, index) => draft.states[state].handlers[index].code = code,
        }
    }
    draft.write().map_err(|error| whole(error.to_string()))
}

/// A parsed listing. The draft lacks only its code.
#[derive(Default)]
struct Listing<'a> {
    draft: Draft,
    /// The bytes of each function's locals, which an image records only at call sites.
    function_locals: Vec<u32>,
    bodies: Vec<Body<'a>>,
}

struct Body<'a> {
    source: Source,
    /// The types and names of its parameters.
    parameters: Vec<(Type, String)>,
    /// Each with its line number.
    statements: Vec<(usize, Statement<'a>)>,
}

/// Where a body's code belongs in the draft.
#[derive(Clone, Copy)]
enum Source {
    Function(usize),
    Handler(usize, usize),
}

enum Statement<'a> {
    Label(&'a str),
    Instruction(Opcode, Immediate<'static>),
    Text(Opcode, String),
    /// The operand is a name or a number, of the sort that the opcode's format says.
    Named(Opcode, &'a str),
    /// With the type byte of a branch, and the target.
    Jump(Opcode, Option<u8>, &'a str),
    OpenCall(&'a str),
    CloseCall,
}

/// The operand that each name stands for, by its sort and the name.
type Names<'a> = HashMap<(&'static str, &'a str), i32>;

fn names(draft: &Draft) -> Result<Names<'_>, String> {
    let offsets = draft.global_offsets().map(u32::cast_signed);
    let globals = draft.globals.iter().map(|global| ("global", &*global.name)).zip(offsets);
    let functions = draft.functions.iter().map(|function| ("function", &*function.name)).zip(0..);
    let states = draft.states.iter().map(|state| ("state", &*state.name)).zip(0..);
    let mut names = Names::new();
    for ((sort, name), operand) in globals.chain(functions).chain(states) {
        if !name.is_empty() && names.insert((sort, name), operand).is_some() {
            return Err(format!("{sort} `{}` is defined twice", name.escape_debug()));
        }
    }
    Ok(names)
}

/// A call whose arguments are being assembled.
struct OpenCall {
    line: usize,
    locals: u32,
    frame_size: u32,
    call: (Opcode, Immediate<'static>),
}

/// Encodes one body.
struct Encoder<'a> {
    listing: &'a Listing<'a>,
    names: &'a Names<'a>,
    body: &'a Body<'a>,
    code: Vec<u8>,
    labels: HashMap<&'a str, usize>,
    /// The line, the label and the end of each jump to a label.
    jumps: Vec<(usize, &'a str, usize)>,
    calls: Vec<OpenCall>,
}

impl<'a> Encoder<'a> {
    fn encode(listing: &'a Listing, names: &'a Names, body: &'a Body) -> Result<Vec<u8>, AssembleError> {
        let (code, labels, jumps, calls) = Default::default();
        let mut encoder = Encoder { listing, names, body, code, labels, jumps, calls };
        for &(line, ref statement) in &body.statements {
            encoder.statement(statement, line).map_err(|message| AssembleError { line, message })?;
        }
        let Encoder { mut code, labels, jumps, calls, .. } = encoder;
        if let Some(call) = calls.last() {
            return Err(AssembleError { line: call.line, message: "this call has no closing `}`".into() });
        }
        for (line, label, end) in jumps {
            let target =
                labels.get(label).ok_or_else(|| AssembleError { line, message: unknown("label", label) })?;
            code[end - 4..end].copy_from_slice(&(target.wrapping_sub(end) as i32).to_be_bytes());
        }
        Ok(code)
    }

    fn statement(&mut self, statement: &'a Statement, line: usize) -> Result<(), String> {
        match statement {
            Statement::Label(label) => match self.labels.insert(label, self.code.len()) {
                Some(_) => Err(format!("label `{}` is defined twice", label.escape_debug())),
                None => Ok(()),
            },
            Statement::Instruction(opcode, immediate) => self.emit(*opcode, *immediate),
            Statement::Text(opcode, text) => self.emit(*opcode, Immediate::Text(text.as_bytes())),
            Statement::Named(opcode, name) => self.emit(*opcode, self.resolve(*opcode, name)?),
            Statement::Jump(opcode, ty, label) => {
                let raw = tokens::integer(label);
                let distance = raw.unwrap_or(0);
                let immediate = ty.map_or(Immediate::Integer(distance), |ty| Immediate::Branch(ty, distance));
                self.emit(*opcode, immediate)?;
                if raw.is_none() {
                    self.jumps.push((line, label, self.code.len()));
                }
                Ok(())
            }
            Statement::OpenCall(callee) => self.open_call(callee, line),
            Statement::CloseCall => {
                let OpenCall { locals, frame_size, call, .. } =
                    self.calls.pop().ok_or("`}` closes no call")?;
                [
                    (Opcode::PUSHARGE, Immediate::Integer(locals as i32)),
                    (Opcode::PUSHSP, Immediate::None),
                    (Opcode::PUSHARGI, Immediate::Integer(frame_size as i32)),
                    (Opcode::ADD, Immediate::Byte(0x11)),
                    (Opcode::POPBP, Immediate::None),
                    call,
                ]
                .into_iter()
                .try_for_each(|(opcode, immediate)| self.emit(opcode, immediate))
            }
        }
    }

    fn emit(&mut self, opcode: Opcode, immediate: Immediate) -> Result<(), String> {
        // The parser reads operands by the opcode's format, so nothing else can be wrong.
        Instruction::new(opcode, immediate).ok_or("a text holds a NUL")?.encode(&mut self.code);
        Ok(())
    }

    fn open_call(&mut self, name: &str, line: usize) -> Result<(), String> {
        let function = self.names.get(&("function", name)).copied();
        let (parameter_bytes, result, locals, call) = if let Some(number) = function {
            let function = &self.listing.draft.functions[number as usize];
            let parameter_bytes = function.parameters.iter().map(|(ty, _)| ty.size()).sum();
            let locals = self.listing.function_locals[number as usize];
            (parameter_bytes, function.result, locals, (Opcode::CALL, Immediate::Integer(number)))
        } else {
            let builtin = Builtin::by_name(name).ok_or_else(|| unknown("function or builtin", name))?;
            let signature = builtin.signature();
            let call = (Opcode::CALLLIB_TWO_BYTE, Immediate::Short(builtin.number()));
            (Type::size_of_all(&signature.parameters), signature.result, 0, call)
        };
        self.calls.push(OpenCall { line, locals, frame_size: parameter_bytes + locals, call });
        let mut opening = result.map(Opcode::zero_of).into_iter().chain([Opcode::PUSHE, Opcode::PUSHBP]);
        opening.try_for_each(|opcode| self.emit(opcode, Immediate::None))
    }

    fn resolve(&self, opcode: Opcode, name: &str) -> Result<Immediate<'static>, String> {
        let format = opcode.format();
        let declared = |sort| (sort, self.names.get(&(sort, name)).copied());
        let (sort, named) = match format {
            Format::Local => ("parameter", self.parameter(name)),
            Format::Global => declared("global"),
            Format::Function => declared("function"),
            Format::State => declared("state"),
            _ => ("builtin", Builtin::by_name(name).map(|builtin| builtin.number().into())),
        };
        let number = tokens::integer(name).or(named).ok_or_else(|| unknown(sort, name))?;
        let immediate = match format {
            Format::ShortBuiltin => number.try_into().map(Immediate::Byte),
            Format::Builtin => number.try_into().map(Immediate::Short),
            _ => Ok(Immediate::Integer(number)),
        };
        immediate.map_err(|_| format!("builtin {number} does not fit the operand of {opcode}"))
    }

    /// The position of this body's parameter of that name.
    fn parameter(&self, wanted: &str) -> Option<i32> {
        let index = self.body.parameters.iter().position(|(_, name)| name == wanted)?;
        Some(self.body.parameters[..index].iter().map(|(ty, _)| ty.size() as i32).sum())
    }
}

fn unknown(sort: &str, name: &str) -> String {
    format!("there is no {sort} `{}`", name.escape_debug())
}

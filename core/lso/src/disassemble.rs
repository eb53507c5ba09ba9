//! Shows a verified image as text.
//!
//! Instructions are written as the assembler reads them. The output is linear in the work that verifying
//! took, and no text from the image reaches it unescaped.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use crate::verify::stack::{Address, Slot};
use crate::{
    Action, Body, BodyId, Decoded, Format, Image, Immediate, Operand, Operation, Register, Signature, Value,
    Verified, decode, text,
};

/// How many of the topmost operands are shown beside an instruction.
const SHOWN_OPERANDS: usize = 8;

/// Lists the header's registers, the globals, and every body in basic blocks. Beside each instruction
/// stand the operands that are proven to be on the stack before it, top last.
pub fn disassemble(verified: &Verified) -> String {
    fmt::from_fn(|f| {
        let image = verified.image();
        write_header(f, image)?;
        write_globals(f, image)?;
        for function in image.body_ids().take(image.functions().len()) {
            write_body(f, verified, function)?;
        }
        for (number, state) in (0..).zip(image.states()) {
            let prefix = if number > 0 && state.name.is_empty() { "" } else { "state " };
            writeln!(f, "\n{prefix}{}", image.state_name(number))?;
            state.bodies().try_for_each(|handler| write_body(f, verified, handler))?;
        }
        Ok(())
    })
    .to_string()
}

/// The offset and text of each instruction of one body. A jump names the offset that it goes to.
pub fn disassemble_body(image: &Image, body: BodyId) -> impl Iterator<Item = (u32, String)> {
    let listing = Listing { image, body: None, labels: Vec::new() };
    decode(image.code(body)).map(move |decoded| (decoded.offset, listing.instruction(&decoded)))
}

fn write_header(f: &mut Formatter, image: &Image) -> fmt::Result {
    writeln!(f, "header  // dialect {}", image.dialect())?;
    for &register in Register::ALL {
        use Register::{CE, ER, IE, NCE, NER, NIE, PR, VN};
        let value = match (register, image.register(register)) {
            (VN, version) => format!("{version:#06x}"),
            (CE | IE | ER | NCE | NIE | NER, mask) => format!("{mask:#x}"),
            (PR, _) => image.start_parameter().to_string(),
            (_, value) => value.to_string(),
        };
        writeln!(f, "    {:<4}{value:<14}  // {}", format!("{register:?}"), register.meaning())?;
    }
    image.imports().iter().try_for_each(|import| writeln!(f, "import {import}"))?;
    image.declared_events().iter().try_for_each(|event| writeln!(f, "event {event}"))?;
    Ok(())
}

fn write_globals(f: &mut Formatter, image: &Image) -> fmt::Result {
    if !image.globals().is_empty() {
        writeln!(f)?;
    }
    for (index, global) in image.globals().iter().enumerate() {
        write!(f, "global {} ", global.ty)?;
        if !global.name.is_empty() {
            write!(f, "{} ", image.global_name(index))?;
        }
        writeln!(f, "= {}  // global {index}, at {}", literal(&global.value), global.offset)?;
    }
    Ok(())
}

fn write_body(f: &mut Formatter, verified: &Verified, id: BodyId) -> fmt::Result {
    let image = verified.image();
    write!(f, "\n{}", title(image, id))?;
    let body = verified.body(id);
    match body {
        Err(error) => writeln!(f, "  // cannot be called: {error}")?,
        Ok(body) => {
            writeln!(f, "  // frame of {} bytes", body.frame_size)?;
            for row in body.locals().chunks(SHOWN_OPERANDS) {
                let locals = row.iter().map(|(position, kind)| format!("{position} {kind}"));
                writeln!(f, "    // locals: {}", joined(locals))?;
            }
        }
    }
    let code: Vec<Decoded> = decode(image.code(id)).collect();
    let listing = Listing { image, body: body.ok(), labels: block_starts(&code, body.ok()) };
    let mut shown = None;
    code.iter().try_for_each(|decoded| {
        let source = image.source_of(id, decoded.offset);
        if let Some((file, line)) = source.filter(|_| std::mem::replace(&mut shown, source) != source) {
            // The last part of the name keeps the listing in proportion to the image.
            let file: String = file.rsplit('/').next().unwrap_or(file).chars().take(80).collect();
            writeln!(f, "    // {}:{line}", file.escape_debug())?;
        }
        listing.write_instruction(f, decoded)
    })
}

fn title(image: &Image, id: BodyId) -> String {
    if let Some(handler) = image.handler(id) {
        return format!("on {}", image.event_signature(handler.event));
    }
    let function = &image.functions()[id.0 as usize];
    let (name, parameters) =
        (text::shown_name(&function.name, || id.0.to_string()), function.parameters.clone());
    let parameter_names = function.parameter_names.iter().map(|it| it.escape_debug().to_string()).collect();
    let signature = Signature { name, parameters, parameter_names, result: function.result };
    format!("function {signature}")
}

/// The offset that a JUMP, JUMPIF or JUMPNIF goes to.
fn jump_target(decoded: &Decoded) -> Option<u32> {
    let instruction = decoded.instruction.ok()?;
    match (instruction.opcode().format(), instruction.immediate()) {
        (Format::Jump, Immediate::Integer(distance)) | (_, Immediate::Branch(_, distance)) => {
            decoded.end.checked_add_signed(distance)
        }
        _ => None,
    }
}

/// The offsets at which basic blocks start, ascending.
fn block_starts(code: &[Decoded], body: Option<&Body>) -> Vec<u32> {
    use Operation::{Branch, Jump, PopIp, Return, State};
    let mut starts = BTreeSet::from([0]);
    for decoded in code {
        starts.extend(jump_target(decoded));
        let operation = decoded.instruction.map(|instruction| instruction.opcode().operation());
        if matches!(operation, Ok(Jump | Branch(_) | PopIp | Return | State)) {
            starts.insert(decoded.end);
        }
    }
    if let Some(Body { steps, .. }) = body {
        // Only the proof knows where POPIP goes.
        starts.extend(steps.iter().filter_map(|step| match step.action {
            Action::Jump(to) => Some(steps[to].offset),
            _ => None,
        }));
    }
    code.iter().map(|decoded| decoded.offset).filter(|offset| starts.contains(offset)).collect()
}

struct Listing<'a> {
    image: &'a Image,
    body: Option<&'a Body>,
    /// Label n stands at the nth of these offsets.
    labels: Vec<u32>,
}

impl Listing<'_> {
    fn label(&self, offset: u32) -> Option<String> {
        self.labels.binary_search(&offset).ok().map(|number| format!("L{number}"))
    }

    fn write_instruction(&self, f: &mut Formatter, decoded: &Decoded) -> fmt::Result {
        if let Some(label) = self.label(decoded.offset) {
            writeln!(f, "{label}:")?;
        }
        let (offset, instruction) = (decoded.offset, self.instruction(decoded));
        let Some(body) = self.body else { return writeln!(f, "    {offset:04x}  {instruction}") };
        write!(f, "    {offset:04x}  {instruction:<36}  // ")?;
        let Some(step) = body.step_at(offset) else { return writeln!(f, "unreachable") };
        write!(f, "[{}]", joined(operands(body, step)))?;
        if let (Action::Jump(to), None) = (&body.steps[step].action, jump_target(decoded)) {
            write!(f, " to {}", self.label(body.steps[*to].offset).unwrap_or_default())?;
        }
        writeln!(f)
    }

    fn instruction(&self, decoded: &Decoded) -> String {
        let instruction = match decoded.instruction {
            Ok(instruction) => instruction,
            Err(error) => return format!("({error})"),
        };
        let opcode = instruction.opcode();
        let label = |distance: i32| {
            let name = |to| if self.labels.is_empty() { Some(format!("{to:#x}")) } else { self.label(to) };
            jump_target(decoded).and_then(name).unwrap_or(distance.to_string())
        };
        let builtin = |number: u16| {
            self.image
                .builtin(number)
                .map_or(number.to_string(), |it| self.image.builtin_signature(it).name.clone())
        };
        let operand = match (opcode.format(), instruction.immediate()) {
            (_, Immediate::None) => return opcode.to_string(),
            (Format::ShortBuiltin, Immediate::Byte(number)) => builtin(number.into()),
            (_, Immediate::Short(number)) => builtin(number),
            (_, Immediate::Byte(byte)) => format!("{byte:x}"),
            (Format::Jump, Immediate::Integer(distance)) => label(distance),
            (_, Immediate::Branch(ty, distance)) => format!("{ty:x} {}", label(distance)),
            (format, Immediate::Integer(operand)) => {
                text::shown_name(self.name(format, operand), || operand.to_string())
            }
            (_, Immediate::Float(float)) => format!("{float:?}"),
            (_, Immediate::Text(bytes)) => format!("{:?}", text::decode(bytes)),
            (_, Immediate::Vector(members)) => literal(&Value::Vector(members)),
            (_, Immediate::Rotation(members)) => literal(&Value::Rotation(members)),
        };
        format!("{opcode} {operand}")
    }

    /// The name of what an operand refers to; empty if it has none.
    fn name(&self, format: Format, operand: i32) -> &str {
        let (image, number) = (self.image, operand as u32);
        let name = match format {
            Format::State if number == 0 => return "default",
            Format::State => image.states().get(number as usize).map(|state| &state.name),
            Format::Function => image.functions().get(number as usize).map(|function| &function.name),
            Format::Global => {
                let global = image.global_at(number).map(|index| &image.globals()[index]);
                global.filter(|global| global.offset == number).map(|global| &global.name)
            }
            _ => None,
        };
        name.map_or("", String::as_str)
    }
}

/// The topmost operands before a step, bottom first.
fn operands(body: &Body, step: usize) -> Vec<String> {
    let zeros = |bytes: u32| (bytes > 0).then(|| format!("zero*{bytes}"));
    let mut shown = Vec::new();
    let mut above = body.steps[step].depth;
    let mut slots = body.slots(step);
    for (position, slot) in slots.by_ref().take(SHOWN_OPERANDS) {
        shown.extend(zeros(above - position - slot.size()));
        shown.push(
            match slot {
                Slot::Value(Operand::Word(_)) => "word",
                Slot::Value(Operand::Double) => "double",
                Slot::Value(Operand::Byte(_)) => "byte",
                Slot::Value(Operand::Text) => "text",
                Slot::Value(Operand::List) => "list",
                Slot::Address(Address::Frame) => "bp",
                Slot::Address(Address::Stack(_)) => "sp",
                Slot::Address(Address::Code(_)) => "ip",
            }
            .to_owned(),
        );
        above = position;
    }
    let is_cut = slots.next().is_some();
    shown.extend(if is_cut { Some("...".into()) } else { zeros(above - body.steps[step].floor) });
    shown.reverse();
    shown
}

fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// A value as the assembler reads it.
fn literal(value: &Value) -> String {
    match value {
        Value::Integer(integer) => integer.to_string(),
        Value::Float(float) => format!("{float:?}"),
        Value::String(text) => format!("{text:?}"),
        Value::Key(text) => format!("key {text:?}"),
        Value::Vector([x, y, z]) => format!("<{x:?}, {y:?}, {z:?}>"),
        Value::Rotation([x, y, z, s]) => format!("<{x:?}, {y:?}, {z:?}, {s:?}>"),
        Value::List(elements) => format!("[{}]", joined(elements.iter().map(literal))),
    }
}

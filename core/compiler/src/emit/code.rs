//! The instructions of one body, in the original compiler's sequences, which the engine's passes expect.

use lunatik_lso::{
    BinaryOp, Dialect, Format, Immediate, Instruction, LINKAGE_BYTES, Opcode, Operation, Type, Value,
};

use crate::problems::At;
use crate::program::{Body, Callee, Label, Link, Node, NodeKind, Place, Program, Step, Variable};
use crate::syntax::UnaryOp;

#[derive(Default)]
pub(super) struct Code {
    pub bytes: Vec<u8>,
    pub marks: Vec<Mark>,
    /// Where each step starts, and where the last ends.
    pub step_offsets: Vec<u32>,
}

/// The source of the code from an offset on.
pub(super) struct Mark {
    pub offset: u32,
    pub at: At,
    pub is_statement: bool,
}

/// What the code of every body depends on.
pub(super) struct Layout<'a> {
    pub program: &'a Program<'a>,
    pub dialect: Dialect,
    pub global_offsets: Vec<u32>,
    /// The bytes of code that may still be emitted.
    pub capacity: usize,
}

/// `None` if the code would take more than the layout's capacity.
pub(super) fn body(layout: &Layout, body: &Body) -> Option<Code> {
    let labels = vec![0; body.label_count];
    let mut writer = Writer { layout, body, code: Code::default(), labels, jumps: Vec::new() };
    for step in &body.steps {
        writer.code.step_offsets.push(writer.offset());
        writer.step(step);
        if writer.is_full() {
            return None;
        }
    }
    writer.code.step_offsets.push(writer.offset());
    let Writer { mut code, labels, jumps, .. } = writer;
    for (end, Label(label)) in jumps {
        code.bytes[end as usize - 4..][..4].copy_from_slice(&labels[label].wrapping_sub(end).to_be_bytes());
    }
    Some(code)
}

struct Writer<'a> {
    layout: &'a Layout<'a>,
    body: &'a Body<'a>,
    code: Code,
    /// The offset of each label.
    labels: Vec<u32>,
    /// Where each jump ends, and where it goes.
    jumps: Vec<(u32, Label)>,
}

fn opcode(operation: Operation, format: Format) -> Opcode {
    Opcode::find(operation, format).expect("an opcode for each shape and operator")
}

fn pair(left: Type, right: Type) -> Immediate<'static> {
    Immediate::Byte(left.code() << 4 | right.code())
}

impl Writer<'_> {
    fn offset(&self) -> u32 {
        self.code.bytes.len() as u32
    }

    fn is_full(&self) -> bool {
        self.code.bytes.len() > self.layout.capacity
    }

    fn emit(&mut self, opcode: Opcode, immediate: Immediate) {
        if !self.is_full() {
            Instruction::new(opcode, immediate)
                .expect("an operand of the opcode's format")
                .encode(&mut self.code.bytes);
        }
    }

    fn plain(&mut self, opcode: Opcode) {
        self.emit(opcode, Immediate::None);
    }

    fn counted(&mut self, opcode: Opcode, count: u32) {
        self.emit(opcode, Immediate::Integer(count.cast_signed()));
    }

    fn mark(&mut self, at: At, is_statement: bool) {
        self.code.marks.push(Mark { offset: self.offset(), at, is_statement });
    }

    fn drop_value(&mut self, ty: Type) {
        self.plain(opcode(Operation::Drop(ty.shape()), Format::None));
    }

    fn step(&mut self, step: &Step) {
        match step {
            Step::Statement(at) => self.mark(*at, true),
            Step::Evaluate(node) => {
                self.node(node);
                node.ty.into_iter().for_each(|ty| self.drop_value(ty));
            }
            Step::Initialise(place, value) => {
                match value {
                    Some(value) => self.node(value),
                    None => self.default_value(place.ty()),
                }
                self.access(Operation::PopInto(place.ty().shape()), *place);
            }
            Step::Label(Label(label)) => self.labels[*label] = self.offset(),
            Step::Jump(to) => {
                self.counted(Opcode::JUMP, 0);
                self.jumps.push((self.offset(), *to));
            }
            Step::LostJump => self.counted(Opcode::JUMP, 0),
            Step::Branch(condition, when, to) => {
                self.node(condition);
                let opcode = opcode(Operation::Branch(*when), Format::Branch);
                self.emit(opcode, Immediate::Branch(condition.value_type().code(), 0));
                self.jumps.push((self.offset(), *to));
            }
            Step::Return(value) => {
                value.iter().for_each(|value| self.result(value));
                self.drop_frame();
                self.plain(Opcode::RETURN);
            }
            Step::State(state) => {
                self.drop_frame();
                self.counted(Opcode::STATE, *state);
            }
        }
    }

    fn result(&mut self, value: &Node) {
        self.node(value);
        // The original stores a word even after a call that has left none.
        if let Some(ty) = self.body.result.or((self.layout.dialect == Dialect::Lso).then_some(Type::Integer))
        {
            let position = (LINKAGE_BYTES + ty.size()).wrapping_neg();
            self.counted(opcode(Operation::PopInto(ty.shape()), Format::Local), position);
        }
    }

    /// RETURN and STATE drop the frame anyway, and popping it at every exit makes code grow quadratically.
    fn drop_frame(&mut self) {
        if self.layout.dialect == Dialect::Lso {
            self.body.locals.iter().rev().for_each(|local| self.drop_value(local.ty));
        }
    }

    fn access(&mut self, operation: Operation, place: Place) {
        let member = place.member.map(|member| 4 * u32::from(member));
        let (format, operand) = match place.variable {
            Variable::Local(local) => {
                (Format::Local, self.body.locals[local as usize].position + member.unwrap_or(0))
            }
            // A global's members lie last first.
            Variable::Global(global) => {
                let within = member.map_or(0, |member| place.whole.size() - 4 - member);
                (Format::Global, self.layout.global_offsets[global as usize] + within)
            }
        };
        self.counted(opcode(operation, format), operand);
    }

    fn default_value(&mut self, ty: Type) {
        match Value::default_of(ty) {
            Value::Float(_) => self.counted(Opcode::PUSHARGI, 0),
            Value::Vector(members) => self.emit(Opcode::PUSHARGV, Immediate::Vector(members)),
            Value::Rotation(members) => self.emit(Opcode::PUSHARGQ, Immediate::Rotation(members)),
            value => self.constant(&value),
        }
    }

    fn constant(&mut self, value: &Value) {
        let mut floats =
            |floats: &[f32]| floats.iter().for_each(|&it| self.emit(Opcode::PUSHARGF, Immediate::Float(it)));
        match value {
            Value::Float(float) => floats(&[*float]),
            Value::Vector(members) => floats(members),
            Value::Rotation(members) => floats(members),
            Value::Integer(integer) => self.emit(Opcode::PUSHARGI, Immediate::Integer(*integer)),
            Value::String(text) | Value::Key(text) => {
                self.emit(Opcode::PUSHARGS, Immediate::Text(text.as_bytes()))
            }
            Value::List(elements) => {
                for element in elements.iter() {
                    self.constant(element);
                    self.emit(Opcode::PUSHARGB, Immediate::Byte(element.ty().code()));
                }
                self.counted(Opcode::STACKTOL, elements.len() as u32);
            }
        }
    }

    /// Evaluates `operand`, and then marks what follows as coming from `at`.
    fn operand(&mut self, operand: &Node, at: At) -> Type {
        self.node(operand);
        self.mark(at, false);
        operand.value_type()
    }

    fn node(&mut self, node: &Node) {
        match &node.kind {
            NodeKind::Constant(value) => self.constant(value),
            NodeKind::Load(place) => self.access(Operation::Push(place.ty().shape()), *place),
            NodeKind::Store(place, value) => {
                self.node(value);
                self.access(Operation::Store(place.ty().shape()), *place);
            }
            NodeKind::ValueBefore(place, store) => {
                self.access(Operation::Push(place.ty().shape()), *place);
                self.node(store);
                self.drop_value(place.ty());
            }
            NodeKind::Unary(op, operand) => {
                self.node(operand);
                match op {
                    UnaryOp::Negate => self.emit(Opcode::NEG, Immediate::Byte(operand.value_type().code())),
                    UnaryOp::BitNot => self.plain(Opcode::BITNOT),
                    UnaryOp::BoolNot => self.plain(Opcode::BOOLNOT),
                }
            }
            NodeKind::Cast(operand) => {
                let from = self.operand(operand, node.at);
                self.emit(Opcode::CAST, pair(from, node.value_type()));
            }
            NodeKind::Chain(first, links) => self.chain(first, links),
            NodeKind::Pieces(pieces) => {
                for (index, (piece, place)) in pieces.iter().enumerate() {
                    self.node(piece);
                    if index + 1 < pieces.len() {
                        self.access(Operation::PopInto(place.ty().shape()), *place);
                    }
                }
            }
            NodeKind::Call(callee, arguments) => self.call(*callee, arguments, node),
            NodeKind::Print(operand) => {
                let ty = self.operand(operand, node.at);
                self.emit(Opcode::PRINT, Immediate::Byte(ty.code()));
            }
            NodeKind::Members(members) => members.iter().for_each(|member| self.node(member)),
            NodeKind::List(elements) => {
                for element in elements {
                    self.node(element);
                    self.emit(Opcode::PUSHARGB, Immediate::Byte(element.value_type().code()));
                }
                self.mark(node.at, false);
                self.counted(Opcode::STACKTOL, elements.len() as u32);
            }
        }
    }

    fn chain(&mut self, first: &Node, links: &[Link]) {
        for link in links.iter().rev() {
            self.node(&link.operand);
        }
        self.node(first);
        for &Link { op, left, ref operand, at } in links {
            self.mark(at, false);
            self.binary(op, left, operand.value_type());
        }
    }

    fn binary(&mut self, op: BinaryOp, left: Type, right: Type) {
        match Opcode::find(Operation::Binary(op), Format::Byte) {
            Some(typed) => self.emit(typed, pair(left, right)),
            None => self.plain(opcode(Operation::Binary(op), Format::None)),
        }
    }

    fn call(&mut self, callee: Callee, arguments: &[Node], call: &Node) {
        call.ty.into_iter().for_each(|ty| self.plain(Opcode::zero_of(ty)));
        self.plain(Opcode::PUSHE);
        self.plain(Opcode::PUSHBP);
        let mut argument_bytes = 0;
        for argument in arguments {
            self.node(argument);
            argument_bytes += argument.value_type().size();
        }
        let frame_size = match callee {
            Callee::Function(function) => self.layout.program.functions[function as usize].frame_size,
            Callee::Builtin(_) => argument_bytes,
        };
        self.mark(call.at, false);
        self.counted(Opcode::PUSHARGE, frame_size - argument_bytes);
        self.plain(Opcode::PUSHSP);
        self.counted(Opcode::PUSHARGI, frame_size);
        self.binary(BinaryOp::Add, Type::Integer, Type::Integer);
        self.plain(Opcode::POPBP);
        match callee {
            Callee::Function(function) => self.counted(Opcode::CALL, function),
            Callee::Builtin(number) => self.emit(Opcode::CALLLIB_TWO_BYTE, Immediate::Short(number)),
        }
    }
}

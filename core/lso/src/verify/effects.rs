//! The effect of each instruction on the abstract machine, and the `Action` that it amounts to.
//!
//! Nothing here knows what comes before or after an instruction; `flow` does.

use super::Cause;
use super::machine::{Machine, check_frame_size};
use super::stack::{Address, Cell, Slot};
use crate::{
    Action, BinaryOp, BodyId, Immediate, Instruction, LINKAGE_BYTES, Opcode, Operand, Operation, Place,
    Shape, Type, text,
};

/// Where control goes after an instruction, unless its action says that it stops.
pub(super) enum Then {
    /// To the next instruction.
    Next,
    /// To the next instruction, which must be a call with a frame of this many bytes.
    Call(u32),
    /// To this offset.
    Jump(i64),
    /// To this offset or to the next instruction.
    Branch(i64),
    /// Out of the body.
    Leave,
}

impl Machine<'_> {
    /// Applies an instruction that ends at offset `end`. `call_frame` is what a POPBP just before it set
    /// up. The targets in the action are left at 0.
    pub(super) fn execute(
        &mut self,
        instruction: Instruction,
        end: u32,
        call_frame: Option<u32>,
    ) -> Result<(Action, Then), Cause> {
        let opcode = instruction.opcode();
        self.opcode = opcode;
        let (byte, integer) = match instruction.immediate() {
            Immediate::Byte(byte) => (byte, byte.into()),
            Immediate::Short(short) => (0, short.into()),
            Immediate::Integer(integer) => (0, integer),
            Immediate::Branch(byte, distance) => (byte, distance),
            // The operators without a type byte take two integers.
            _ => (0x11, 0),
        };
        let target = i64::from(end) + i64::from(integer);

        let action = match opcode.operation() {
            Operation::Nothing => Action::Nothing,
            Operation::Drop(shape) => self.drop_value(shape)?,
            Operation::DropBytes => {
                self.shrink_to(i64::from(self.stack.depth) - i64::from(self.count(integer)?))?
            }
            Operation::PopSp => {
                let depth = self.pop_stack_address()?;
                self.shrink_to(depth)?
            }
            Operation::PopBp => return Ok((Action::Nothing, Then::Call(self.pop_call_frame()?))),
            Operation::PopIp => {
                return match self.pop_any() {
                    Cell::Slot(Slot::Address(Address::Code(to))) => {
                        Ok((Action::Jump(0), Then::Jump(to.into())))
                    }
                    found => self.mismatch("a code address from PUSHIP", found),
                };
            }
            Operation::Sleep => self.pop(Type::Float).map(|_| Action::Sleep)?,
            Operation::Duplicate(shape) => self.duplicate(shape)?,
            Operation::Store(shape) => self.store(shape, integer)?,
            // What the original compiler emits for `return voidCall();`.
            Operation::PopInto(_)
                if (opcode, integer, self.result, self.stack.operand_bytes())
                    == (Opcode::LOADP, -12, None, 0) =>
            {
                Action::Nothing
            }
            Operation::PopInto(shape) => {
                self.pop_shape(shape)?;
                Action::PopInto(shape, self.place(shape, integer)?)
            }
            Operation::Push(shape) => {
                let place = self.place(shape, integer)?;
                self.push(shape)?;
                Action::Push(shape, place)
            }
            Operation::PushIp => self.push_address(Address::Code(end as i32))?,
            Operation::PushBp => self.push_address(Address::Frame)?,
            Operation::PushSp => self.push_address(Address::Stack(self.stack.depth as i32))?,
            Operation::PushConstant => self.push_immediate(instruction.immediate())?,
            Operation::PushZero(shape) => self.push_zeros(shape.size())?,
            Operation::PushZeroBytes => self.push_zeros(self.count(integer)?)?,
            Operation::Binary(op) => self.binary(op, self.ty(byte >> 4)?, self.ty(byte & 15)?)?,
            Operation::Negate => match self.ty(byte)? {
                ty if ty.negates() => self.unary(ty, ty, Action::Negate(ty))?,
                ty => return refuse!("there is no NEG of {}", ty.with_article()),
            },
            Operation::BitNot => self.unary(Type::Integer, Type::Integer, Action::BitNot)?,
            Operation::BoolNot => self.unary(Type::Integer, Type::Integer, Action::BoolNot)?,
            Operation::Cast => match (self.ty(byte >> 4)?, self.ty(byte & 15)?) {
                (from, to) if from.casts_to(to) => self.unary(from, to, Action::Cast(from, to))?,
                (from, to) => return refuse!("there is no CAST from {from} to {to}"),
            },
            Operation::Jump => return Ok((Action::Jump(0), Then::Jump(target))),
            Operation::Branch(when) => {
                let on = self.ty(byte)?;
                self.pop(on)?;
                return Ok((Action::Branch { on, when, to: 0 }, Then::Branch(target)));
            }
            Operation::State => {
                return match (integer as u32, self.image.states().len()) {
                    (state, count) if (state as usize) < count => Ok((Action::State(state), Then::Leave)),
                    (_, count) => refuse!("there is no state {integer}; the image has {count}"),
                };
            }
            Operation::Return => return Ok((Action::Return, Then::Leave)),
            Operation::Call => self.call_function(integer, call_frame)?,
            Operation::CallBuiltin => self.call_builtin(integer as u16, call_frame)?,
            Operation::StackToText => self.stack_to_text()?,
            Operation::StackToList => self.stack_to_list(self.count(integer)?)?,
            Operation::Print => {
                let ty = self.ty(byte)?;
                self.pop(ty).map(|_| Action::Print(ty))?
            }
        };
        Ok((action, Then::Next))
    }

    fn ty(&self, code: u8) -> Result<Type, Cause> {
        Type::from_code(code).map_or_else(|| refuse!("{} names unknown type {code}", self.opcode), Ok)
    }

    fn count(&self, operand: i32) -> Result<u32, Cause> {
        u32::try_from(operand)
            .map_or_else(|_| refuse!("{} has the negative count {operand}", self.opcode), Ok)
    }

    fn push_zeros(&mut self, bytes: u32) -> Result<Action, Cause> {
        self.stack.push_zeros(bytes)?;
        Ok(Action::Nothing)
    }

    fn push_address(&mut self, address: Address) -> Result<Action, Cause> {
        self.push_slot(Slot::Address(address)).map(|()| Action::Nothing)
    }

    fn push_immediate(&mut self, immediate: Immediate) -> Result<Action, Cause> {
        let mut push_floats =
            |floats: &[f32]| floats.iter().try_for_each(|float| self.push_constant(float.to_bits() as i32));
        match immediate {
            Immediate::Float(float) => push_floats(&[float]).map(|()| Action::PushFloat(float)),
            Immediate::Vector(members) => push_floats(&members).map(|()| Action::PushVector(members)),
            Immediate::Rotation(members) => push_floats(&members).map(|()| Action::PushRotation(members)),
            Immediate::Integer(integer) => self.push_constant(integer).map(|()| Action::PushInteger(integer)),
            Immediate::Byte(byte) => {
                self.push_slot(Slot::Value(Operand::Byte(Some(byte)))).map(|()| Action::PushByte(byte))
            }
            Immediate::Text(bytes) => {
                self.push(Shape::Text).map(|()| Action::PushText(text::decode(bytes).into()))
            }
            Immediate::None | Immediate::Short(_) | Immediate::Branch(..) => {
                unreachable!("no PUSHARG opcode has this format")
            }
        }
    }

    /// Pops an address, if that is what is on top.
    fn pop_if_address(&mut self) -> Option<Address> {
        let mut stack = self.stack;
        let Cell::Slot(Slot::Address(address)) = self.arena.pop(&mut stack) else { return None };
        self.stack = stack;
        Some(address)
    }

    fn pop_stack_address(&mut self) -> Result<i64, Cause> {
        match self.pop_any() {
            Cell::Slot(Slot::Address(Address::Frame)) => Ok(0),
            Cell::Slot(Slot::Address(Address::Stack(position))) => Ok(position.into()),
            found => self.mismatch("a stack address from PUSHSP or PUSHBP", found),
        }
    }

    fn drop_value(&mut self, shape: Shape) -> Result<Action, Cause> {
        if shape.kind() != Shape::Word.kind() {
            return self.pop_shape(shape).map(|_| Action::Nothing);
        }
        for _ in 0..shape.words() {
            if self.pop_if_address().is_none() {
                self.pop_shape(Shape::Word)?;
            }
        }
        Ok(Action::Nothing)
    }

    fn shrink_to(&mut self, depth: i64) -> Result<Action, Cause> {
        let (opcode, before) = (self.opcode, self.stack.depth);
        match u32::try_from(depth) {
            Err(_) => refuse!("{opcode} drops more than the {before} bytes on the stack"),
            Ok(depth) if depth > before => {
                refuse!("{opcode} would grow the stack from {before} to {depth} bytes")
            }
            Ok(depth) if self.arena.truncate(&mut self.stack, depth) => Ok(Action::Nothing),
            Ok(depth) => refuse!("{opcode} splits a value at stack position {depth}"),
        }
    }

    fn duplicate(&mut self, shape: Shape) -> Result<Action, Cause> {
        if shape == Shape::Word
            && let Some(address) = self.pop_if_address()
        {
            self.push_address(address)?;
            return self.push_address(address);
        }
        let cells = self.peek(shape)?;
        self.push_copy(shape, &cells[..shape.words() as usize])?;
        Ok(Action::Duplicate(shape))
    }

    fn unary(&mut self, from: Type, to: Type, action: Action) -> Result<Action, Cause> {
        let was_double = self.pop(from)?[0] == Cell::DOUBLE;
        self.push_result(to, from == Type::Integer || from == Type::Float && was_double)?;
        Ok(action)
    }

    fn store(&mut self, shape: Shape, operand: i32) -> Result<Action, Cause> {
        let (stored, place) = (self.peek(shape)?[0], self.place(shape, operand)?);
        if let (Cell::DOUBLE, Shape::Word, Place::Local(position)) = (stored, shape, place)
            && !self.is_member(position)
        {
            self.pop_any();
            self.push_result(Type::Float, true)?;
        }
        Ok(Action::Store(shape, place))
    }

    fn binary(&mut self, op: BinaryOp, left: Type, right: Type) -> Result<Action, Cause> {
        let Some(result) = op.result(left, right) else {
            return refuse!("there is no {} of {left} and {right}", self.opcode);
        };
        if (op, left, right) == (BinaryOp::Add, Type::Integer, Type::Integer) {
            let mut stack = self.stack;
            if let (Cell::Slot(Slot::Address(address)), other) | (other, Cell::Slot(Slot::Address(address))) =
                (self.arena.pop(&mut stack), self.arena.pop(&mut stack))
            {
                let Some(constant) = other.constant() else {
                    return refuse!("ADD may add only a constant to an address, found {other}");
                };
                self.stack = stack;
                return self.push_address(address.plus(constant));
            }
        }
        self.pop_pair(left, right)?;
        self.push_result(result, left != Type::Vector)?;
        Ok(Action::Binary(op, left, right))
    }

    /// POPBP: gives the size of the frame that its address starts.
    fn pop_call_frame(&mut self) -> Result<u32, Cause> {
        let base = self.pop_stack_address()?;
        if !(0..=i64::from(self.stack.depth)).contains(&base) {
            return refuse!("POPBP points at position {base}, outside the stack");
        }
        Ok(self.stack.depth - base as u32)
    }

    fn call_function(&mut self, number: i32, frame: Option<u32>) -> Result<Action, Cause> {
        let (image, callee) = (self.image, BodyId(number as u32));
        let Some(function) = image.functions().get(callee.0 as usize) else {
            return refuse!("there is no function {number}; the image has {}", image.functions().len());
        };
        self.call(&|| image.body_name(callee), &function.parameters, function.result, frame)?;
        Ok(Action::Call(callee))
    }

    fn call_builtin(&mut self, number: u16, frame: Option<u32>) -> Result<Action, Cause> {
        let image = self.image;
        let Some(builtin) = image.builtin(number) else {
            return refuse!("there is no builtin {number}");
        };
        let signature = image.builtin_signature(builtin);
        let needed = Type::size_of_all(&signature.parameters);
        if let Some(frame) = frame.filter(|&frame| frame != needed) {
            return refuse!("{signature} takes {needed} bytes of arguments, but is given {frame}");
        }
        self.call(&|| signature.name.clone(), &signature.parameters, signature.result, frame)?;
        Ok(Action::CallBuiltin(builtin))
    }

    /// Takes a whole call sequence off the stack, and leaves the result.
    fn call(
        &mut self,
        callee: &dyn Fn() -> String,
        parameters: &[Type],
        result: Option<Type>,
        frame: Option<u32>,
    ) -> Result<(), Cause> {
        let Some(frame) = frame else {
            return refuse!("the call of {} has no frame: POPBP must come just before it", callee());
        };
        // So no pop below reaches the caller's locals; `pop_zeros` never does.
        if frame + LINKAGE_BYTES > self.stack.operand_bytes() {
            return refuse!("the frame of {} reaches into the caller's own", callee());
        }
        check_frame_size(frame, parameters)?;
        if !self.arena.pop_zeros(&mut self.stack, frame - Type::size_of_all(parameters)) {
            return refuse!("the locals of {} are not untyped zeros", callee());
        }
        for (index, &ty) in parameters.iter().enumerate().rev() {
            if let Err(found) = self.try_pop(ty.shape())? {
                let (wanted, number) = (ty.with_article(), index + 1);
                return refuse!("{} wants {wanted} as argument {number}, found {found}", callee());
            }
        }
        if self.pop_if_address() != Some(Address::Frame) {
            return refuse!("the arguments of {} do not follow an unmodified PUSHBP", callee());
        }
        if !self.arena.pop_zeros(&mut self.stack, 4) {
            return refuse!("the room for the return address of {} is not an untyped zero", callee());
        }
        let Some(result) = result else { return Ok(()) };
        let size = result.size();
        if !self.arena.pop_zeros(&mut self.stack, size) {
            return refuse!("the room for the result of {} is not {size} untyped zero bytes", callee());
        }
        self.push(result.shape())
    }

    fn stack_to_text(&mut self) -> Result<Action, Cause> {
        let Some(count) = self.pop(Type::Integer)?[0].constant() else {
            return refuse!("the count of STACKTOS is not a constant");
        };
        let count = self.count(count)?;
        let mut has_nul = false;
        for popped in 0..count {
            let Some(byte) = self.arena.pop_byte(&mut self.stack) else {
                return refuse!("STACKTOS wants {count} bytes from PUSHARGB, found {popped}");
            };
            has_nul |= byte == Some(0);
        }
        if !has_nul {
            return refuse!("the bytes of STACKTOS hold no constant NUL");
        }
        self.push(Shape::Text)?;
        Ok(Action::StackToText(count))
    }

    fn stack_to_list(&mut self, count: u32) -> Result<Action, Cause> {
        let mut types = Vec::new();
        for _ in 0..count {
            let ty = match self.arena.pop_byte(&mut self.stack) {
                Some(Some(code)) => self.ty(code)?,
                Some(None) => return refuse!("a type byte of STACKTOL is not a constant"),
                None => {
                    let found = self.pop_any();
                    return self.mismatch("a type byte from PUSHARGB", found);
                }
            };
            if ty == Type::List {
                return refuse!("STACKTOL puts a list inside a list");
            }
            self.pop(ty)?;
            types.push(ty);
        }
        types.reverse();
        self.push(Shape::List)?;
        Ok(Action::StackToList(types.into()))
    }
}

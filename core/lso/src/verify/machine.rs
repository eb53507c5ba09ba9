//! Typed access to the abstract stack, the frame and the globals.
//!
//! Every value that an instruction takes passes through `pop_cell`, and every variable through `place`.
//! Those two keep words, texts, lists and addresses apart.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use super::Cause;
use super::stack::{Arena, Cell, Slot, Stack};
use crate::{
    BodyId, Dialect, Format, Image, Kind, LINKAGE_BYTES, Limit, Opcode, Operand, Place, Shape, Type, decode,
};

/// The cells of one value, bottom first. Only as many as its shape has words mean anything.
pub(super) type Cells = [Cell; 4];

/// The state of one body's verification.
pub(super) struct Machine<'a> {
    pub image: &'a Image,
    body: BodyId,
    pub result: Option<Type>,
    pub frame_size: u32,
    pub arena: Arena,
    /// The one kind of each local, from the first use on.
    pub locals: BTreeMap<i32, Kind>,
    /// The positions of the members of local vectors and rotations, once they are asked for.
    members: OnceCell<BTreeSet<i64>>,
    /// The stack, as the current instruction has left it so far.
    pub stack: Stack,
    /// The current instruction, for errors.
    pub opcode: Opcode,
}

impl<'a> Machine<'a> {
    /// The machine at the entry of `body`.
    pub(super) fn new(image: &'a Image, body: BodyId, frame_size: u32) -> Result<Machine<'a>, Cause> {
        let (parameters, result) = image.body_types(body);
        check_frame_size(frame_size, parameters)?;
        let kinds = parameters.iter().flat_map(|ty| (0..ty.shape().words()).map(|_| ty.shape().kind()));
        Ok(Machine {
            image,
            body,
            members: OnceCell::new(),
            result,
            frame_size,
            arena: Arena::default(),
            locals: (0..).step_by(4).zip(kinds).collect(),
            stack: Stack { top: None, depth: frame_size, floor: frame_size },
            opcode: Opcode::NOOP,
        })
    }

    pub(super) fn push_slot(&mut self, slot: Slot) -> Result<(), Cause> {
        Ok(self.arena.push(&mut self.stack, slot)?)
    }

    /// Pushes a value of which only the shape is known.
    pub(super) fn push(&mut self, shape: Shape) -> Result<(), Cause> {
        (0..shape.words()).try_for_each(|_| self.push_slot(Slot::of(shape.kind())))
    }

    /// Pushes the result of an operator or a cast. Mono leaves a float unrounded if it `is_wide`.
    pub(super) fn push_result(&mut self, ty: Type, is_wide: bool) -> Result<(), Cause> {
        if is_wide && ty == Type::Float && self.image.dialect() == Dialect::Mono {
            self.push_slot(Slot::Value(Operand::Double))
        } else {
            self.push(ty.shape())
        }
    }

    /// Whether a local is part of a vector or rotation: one that is a parameter, or that the code ever moves whole.
    pub(super) fn is_member(&self, position: i32) -> bool {
        let find = || {
            let parameters = self.image.body_types(self.body).0.iter().scan(0, |end, ty| {
                *end += i64::from(ty.size());
                Some((*end - i64::from(ty.size()), ty.shape()))
            });
            let moved = decode(self.image.code(self.body)).filter_map(|it| it.instruction.ok()?.local());
            let moved = moved.map(|(start, shape)| (start.into(), shape));
            let wholes = parameters.chain(moved).filter(|(_, shape)| shape.words() > 1);
            wholes.flat_map(|(start, shape)| (start..start + i64::from(shape.size())).step_by(4)).collect()
        };
        self.members.get_or_init(find).contains(&position.into())
    }

    pub(super) fn push_constant(&mut self, bits: i32) -> Result<(), Cause> {
        self.push_slot(Slot::Value(Operand::Word(Some(bits))))
    }

    /// Pushes a copy of a value that was popped as `shape`.
    pub(super) fn push_copy(&mut self, shape: Shape, cells: &[Cell]) -> Result<(), Cause> {
        cells.iter().try_for_each(|cell| match (shape.kind(), cell.constant()) {
            (Kind::Word, Some(bits)) => self.push_constant(bits),
            (kind, _) => self.push_slot(Slot::of(kind)),
        })
    }

    /// Pops four bytes, whatever they are.
    pub(super) fn pop_any(&mut self) -> Cell {
        self.arena.pop(&mut self.stack)
    }

    /// Pops four bytes as `kind`. The inner error says what was there instead.
    fn pop_cell(&mut self, kind: Kind) -> Result<Result<Cell, String>, Cause> {
        let cell = self.pop_any();
        let fits = match (cell, kind) {
            (Cell::Zero, _)
            | (Cell::Bytes | Cell::Slot(Slot::Value(Operand::Word(_) | Operand::Double)), Kind::Word)
            | (Cell::Slot(Slot::Value(Operand::Text)), Kind::Text)
            | (Cell::Slot(Slot::Value(Operand::List)), Kind::List) => true,
            (Cell::Local(position), _) => match self.touch(position, kind)? {
                known if known == kind => true,
                known => return Ok(Err(format!("{} (local {position})", Slot::of(known)))),
            },
            _ => false,
        };
        Ok(if fits { Ok(cell) } else { Err(cell.to_string()) })
    }

    /// Pops a value of this shape. The inner error says what was there instead.
    pub(super) fn try_pop(&mut self, shape: Shape) -> Result<Result<Cells, String>, Cause> {
        let mut cells = [Cell::Zero; 4];
        for cell in cells[..shape.words() as usize].iter_mut().rev() {
            match self.pop_cell(shape.kind())? {
                Ok(popped) => *cell = popped,
                Err(found) => return Ok(Err(found)),
            }
        }
        Ok(Ok(cells))
    }

    pub(super) fn pop_shape(&mut self, shape: Shape) -> Result<Cells, Cause> {
        let wanted = match shape {
            Shape::Word => "a number",
            Shape::Text => "text",
            Shape::List => "a list",
            Shape::Vector => "a vector",
            Shape::Rotation => "a rotation",
        };
        self.try_pop(shape)?.or_else(|found| self.mismatch(wanted, found))
    }

    pub(super) fn pop(&mut self, ty: Type) -> Result<Cells, Cause> {
        self.try_pop(ty.shape())?.or_else(|found| self.mismatch(ty.with_article(), found))
    }

    /// Pops the operands of a binary operator.
    pub(super) fn pop_pair(&mut self, left: Type, right: Type) -> Result<(), Cause> {
        let found = match (self.try_pop(left.shape())?, self.try_pop(right.shape())?) {
            (Ok(_), Ok(_)) => return Ok(()),
            (Err(first), Err(second)) if first == second => first,
            (first, second) => {
                let [first, second] = [(first, left), (second, right)]
                    .map(|(popped, ty)| popped.err().unwrap_or_else(|| ty.to_string()));
                format!("{first} and {second}")
            }
        };
        if left == right {
            self.mismatch(format_args!("two {left}s"), found)
        } else {
            self.mismatch(format_args!("{} and {}", left.with_article(), right.with_article()), found)
        }
    }

    /// Checks the top value and leaves it there. Zeros and bytes in it take the shape's kinds.
    pub(super) fn peek(&mut self, shape: Shape) -> Result<Cells, Cause> {
        let floor = self.stack.floor;
        let cells = self.pop_shape(shape)?;
        let locals = (floor - self.stack.floor) as usize / 4;
        if locals > 0 {
            self.stack = Stack { top: None, depth: floor, floor };
        }
        self.push_copy(shape, &cells[locals..shape.words() as usize])?;
        Ok(cells)
    }

    pub(super) fn mismatch<T>(&self, wanted: impl Display, found: impl Display) -> Result<T, Cause> {
        refuse!("{} wants {wanted}, found {found}", self.opcode)
    }

    /// Checks that the current instruction's operand names a variable of this shape.
    pub(super) fn place(&mut self, shape: Shape, operand: i32) -> Result<Place, Cause> {
        match self.opcode.format() {
            Format::Global => self.global(shape, operand),
            _ => self.local(shape, operand),
        }
    }

    fn local(&mut self, shape: Shape, start: i32) -> Result<Place, Cause> {
        let (opcode, frame_size) = (self.opcode, self.frame_size);
        let end = i64::from(start) + i64::from(shape.size());
        if start % 4 != 0 {
            return refuse!("{opcode} {start} is misaligned: a local starts at a multiple of 4");
        }
        if start < 0 {
            let result_end = -i64::from(LINKAGE_BYTES);
            let within =
                |ty: &Type| i64::from(start) >= result_end - i64::from(ty.size()) && end <= result_end;
            match self.result.filter(within) {
                None => return refuse!("{opcode} {start} reaches below the frame, and not into a result"),
                Some(result) if result.shape().kind() != shape.kind() => {
                    let (result, kind) = (result.with_article(), Slot::of(shape.kind()));
                    return refuse!("{opcode} {start} uses the result, {result}, as {kind}");
                }
                Some(_) => {}
            }
        } else if end > i64::from(frame_size) {
            return refuse!("{opcode} {start} reaches outside the frame of {frame_size} bytes");
        } else if end > i64::from(self.stack.floor) {
            return refuse!("{opcode} {start} uses a local that has been popped");
        }
        for position in (start..end as i32).step_by(4) {
            let known = self.touch(position, shape.kind())?;
            if known != shape.kind() {
                let (wanted, known) = (Slot::of(shape.kind()), Slot::of(known));
                return refuse!("{opcode} uses local {position} as {wanted}, but elsewhere it is {known}");
            }
        }
        Ok(Place::Local(start))
    }

    fn global(&self, shape: Shape, operand: i32) -> Result<Place, Cause> {
        let (opcode, offset) = (self.opcode, operand as u32);
        let Some(index) = self.image.global_at(offset) else {
            return refuse!("{opcode} {operand} is outside every global's value");
        };
        let global = &self.image.globals()[index];
        let within = offset - global.offset;
        let problem = if global.ty.shape().kind() != shape.kind() {
            "is the wrong opcode for"
        } else if !within.is_multiple_of(4) {
            "is misaligned in"
        } else if within + shape.size() > global.ty.size() {
            "reaches beyond"
        } else {
            return Ok(Place::Global(offset));
        };
        refuse!(
            "{opcode} {operand} {problem} {}, {}",
            self.image.global_name(index),
            global.ty.with_article()
        )
    }

    /// Gives the local this kind unless it has one, and returns the one that it has.
    fn touch(&mut self, position: i32, kind: Kind) -> Result<Kind, Limit> {
        let known = *self.locals.entry(position).or_insert(kind);
        Limit::LocalWords.check(self.locals.len())?;
        Ok(known)
    }
}

pub(super) fn check_frame_size(frame_size: u32, parameters: &[Type]) -> Result<(), Cause> {
    Limit::FrameBytes.check(frame_size)?;
    let needed = Type::size_of_all(parameters);
    if frame_size < needed {
        return refuse!("a frame of {frame_size} bytes is smaller than its parameters, which take {needed}");
    }
    if !frame_size.is_multiple_of(4) {
        return refuse!("a frame of {frame_size} bytes is not a multiple of 4");
    }
    Ok(())
}

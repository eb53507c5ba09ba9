//! Looks at the frames of a debugged script, and changes their locals. Frame 0 is the innermost.
//!
//! What a position holds is told by the verifier's proof, never by an image's table of names.

use std::sync::Arc;

use lunatik_ir::{Module, Ty, slots};
use lunatik_lso::{BodyId, Kind, Operand, Type, Value};
use lunatik_value::layout::COUNTED;
use lunatik_vm::rebuild::OwnedFrame;
use lunatik_vm::{Fibre, Frame};

use super::Probe;
use crate::arguments::{CallError, coerce};
use crate::script::Script;

/// An instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    /// Its function or handler.
    pub body: BodyId,
    /// From that body's first opcode.
    pub offset: u32,
}

impl Position {
    pub(super) fn of(frame: &Frame) -> Self {
        Self { body: frame.code().body(), offset: frame.site().origin.offset }
    }
}

/// What bytecode knows of a local or an operand.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// An integer or a float.
    Word(u32),
    /// A float that Mono has not yet rounded.
    Double(f64),
    /// From `PUSHARGB`.
    Byte(u8),
    /// A string or a key.
    Text(Arc<str>),
    /// A list.
    List(Arc<[Value]>),
}

/// Where a frame of debug code rests.
pub(super) fn step_of(module: &Module, frame: &Frame) -> (BodyId, usize) {
    let Position { body, offset } = Position::of(frame);
    (body, module.body(body).step_at(offset).expect("code stops only at steps"))
}

/// Reads the frames that a debugged script has, or had when it faulted.
#[derive(Clone, Copy)]
pub(super) struct Inspector<'a>(pub &'a Script);

impl<'a> Inspector<'a> {
    fn fibre(self) -> Option<&'a Fibre> {
        self.0.activity.as_ref().map(|activity| &activity.fibre).or(self.0.post_mortem().map(|it| &it.fibre))
    }

    /// The outermost comes first.
    pub fn frames(self) -> &'a [Frame] {
        self.fibre().map_or(&[], Fibre::window)
    }

    fn listed_at(&self, frame: &Frame, position: i32) -> Option<(Ty, u64)> {
        let state = &frame.site().state;
        let slot = &state[state.binary_search_by_key(&position, |slot| slot.position).ok()?];
        Some(slot.value.read(self.fibre()?.registers(frame)))
    }

    /// The word that an instruction would take from there, which may be made of bytes and untyped zeros.
    pub(super) fn word_at(&self, frame: &Frame, position: i32) -> u32 {
        let part = |index: i32| match self.listed_at(frame, position + index)? {
            (Ty::Double, bits) => Some((f64::from_bits(bits) as f32).to_bits()),
            (_, bits) => Some((bits as u32) << (8 * index)),
        };
        (0..4).filter_map(part).fold(0, |word, part| word | part)
    }

    /// The integer, or else the float, that an operator would take from there.
    pub(super) fn number_at(&self, frame: &Frame, position: i32, ty: Type) -> f64 {
        match (self.listed_at(frame, position), ty) {
            (_, Type::Integer) => (self.word_at(frame, position) as i32).into(),
            (Some((Ty::Double, bits)), _) => f64::from_bits(bits),
            _ => f32::from_bits(self.word_at(frame, position)).into(),
        }
    }

    pub(super) fn holds_counted_value(&self, frame: &Frame, position: i32) -> bool {
        self.listed_at(frame, position).is_some_and(|(ty, bits)| ty.is_handle() && bits & COUNTED != 0)
    }

    fn cell_at(&self, frame: &Frame, position: i32) -> Option<Cell> {
        let (ty, bits) = self.listed_at(frame, position)?;
        let ty = match ty {
            Ty::Word | Ty::Int | Ty::Float => return Some(Cell::Word(bits as u32)),
            Ty::Double => return Some(Cell::Double(f64::from_bits(bits))),
            Ty::Text => Type::String,
            Ty::List => Type::List,
        };
        // SAFETY: a frame state's values are alive at its site.
        match unsafe { slots::read(&[bits], ty) } {
            Value::List(items) => Some(Cell::List(items)),
            Value::String(text) => Some(Cell::Text(text)),
            _ => None,
        }
    }
}

/// A frame, and its index from the outermost.
fn find(script: &Script, frame: usize) -> Option<(usize, &Frame)> {
    Inspector(script).frames().iter().enumerate().nth_back(frame)
}

impl Probe {
    /// How many frames the script has, or had when it faulted.
    pub fn depth(&self, script: &Script) -> usize {
        Inspector(script).frames().len()
    }

    /// The instruction that a frame will run next, is waiting in, or has faulted in.
    pub fn position(&self, script: &Script, frame: usize) -> Option<Position> {
        let position = Position::of(find(script, frame)?.1);
        let offset = self.fault_offset.filter(|_| frame == 0).unwrap_or(position.offset);
        Some(Position { offset, ..position })
    }

    /// The parameters and locals that a frame's code uses and has not popped, by position.
    pub fn locals(&self, script: &Script, frame: usize) -> Vec<(i32, Kind)> {
        let Some((_, frame)) = find(script, frame) else { return Vec::new() };
        let (body, step) = step_of(script.program.module(), frame);
        let body = script.program.module().body(body);
        let is_there = |local: &(i32, Kind)| (0..body.steps[step].floor as i32).contains(&local.0);
        body.locals().iter().copied().filter(is_there).collect()
    }

    /// A copy of the local at that position. `None` if there is none, or its value is lost.
    pub fn local(&self, script: &Script, frame: usize, position: i32) -> Option<Cell> {
        let (index, frame) = find(script, frame)?;
        Inspector(script).cell_at(frame, position).filter(|_| !self.lost.has(index, position))
    }

    /// Copies of what a frame has on its stack, the deepest first, without addresses and untyped zeros.
    pub fn operands<'a>(&self, script: &'a Script, frame: usize) -> impl Iterator<Item = Cell> + use<'a> {
        find(script, frame).into_iter().flat_map(move |(_, frame)| {
            let (body, step) = step_of(script.program.module(), frame);
            let operands = script.program.module().body(body).operands(step).into_iter();
            operands.filter_map(move |(position, operand)| {
                match (operand, Inspector(script).cell_at(frame, position)?) {
                    (Operand::Byte(_), Cell::Word(byte)) => Some(Cell::Byte(byte as u8)),
                    (_, cell) => Some(cell),
                }
            })
        })
    }

    /// Replaces the local of type `ty` at that position, if the value fits in the script's memory.
    pub fn set_local(
        &mut self,
        script: &mut Script,
        frame: usize,
        (position, ty): (i32, Type),
        value: &Value,
    ) -> Result<(), CallError> {
        assert!(script.is_debugged(), "only debug code has a frame for each call");
        let mut value = value.clone();
        coerce(&mut value, ty).map_err(|why| CallError::Arguments(format!("the variable {why}")))?;
        let (locals, members) = (self.locals(script, frame), Ty::members(ty));
        let positions = (0..members.len() as i32).map(|member| position.saturating_add(4 * member));
        let is_proven = |&(_, shown): &(usize, &Frame)| {
            positions.clone().all(|at| {
                locals.contains(&(at, ty.shape().kind())) && Inspector(script).listed_at(shown, at).is_some()
            })
        };
        let (index, _) = match find(script, frame).filter(is_proven) {
            _ if script.fault().is_some() => return Err(CallError::Faulted),
            found => found.ok_or_else(|| CallError::Arguments(format!("the code has no such {ty} there")))?,
        };
        let mut bits = [0; 4];
        let written = script.memory.beside(script.stack_bytes(), || slots::write(&mut bits, &value));
        written.map_err(|_| CallError::OutOfMemory)?;
        let edit = |at, frame: &mut OwnedFrame| {
            for ((position, &ty), bits) in positions.clone().zip(members).zip(bits).filter(|_| at == index) {
                // SAFETY: `is_proven` found this kind there, and we own the value.
                unsafe { frame.set(position, ty, bits) }
            }
        };
        // SAFETY: the program is the same.
        unsafe { script.rebuild(script.program.clone(), edit) };
        self.lost.assign(index, position, ty.size());
        Ok(())
    }
}

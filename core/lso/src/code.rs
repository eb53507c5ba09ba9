//! Instructions to and from bytes.
//!
//! Only the encoding is known here. Whether an operand makes sense is the verifier's question.

use std::mem::discriminant;

use crate::{Format, Opcode, Operation, Shape, text};

/// The operand that follows an opcode in the code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Immediate<'a> {
    /// For [`Format::None`].
    None,
    /// For [`Format::Byte`] and [`Format::ShortBuiltin`].
    Byte(u8),
    /// For [`Format::Builtin`].
    Short(u16),
    /// For every format that is one i32.
    Integer(i32),
    /// A type's code and a distance.
    Branch(u8, i32),
    /// For [`Format::Float`].
    Float(f32),
    /// The text without its NUL.
    Text(&'a [u8]),
    /// x, y, z.
    Vector([f32; 3]),
    /// x, y, z, s.
    Rotation([f32; 4]),
}

/// An opcode with an operand of its format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Instruction<'a> {
    opcode: Opcode,
    immediate: Immediate<'a>,
}

/// Why some bytes are no instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// No opcode has this byte.
    #[error("unknown opcode {0:#04x}")]
    UnknownOpcode(u8),
    /// The code ends inside this opcode's operand.
    #[error("the body ends inside the operand of {0}")]
    Truncated(Opcode),
}

impl<'a> Instruction<'a> {
    /// `None` if the operand is not of the opcode's format, or is text with a NUL in it.
    pub fn new(opcode: Opcode, immediate: Immediate<'a>) -> Option<Instruction<'a>> {
        // The decoder knows which kind of operand each format has, and 16 zero bytes make one of any kind.
        let wanted = take_immediate(opcode.format(), &mut &[0; 16][..])?;
        let has_nul = matches!(immediate, Immediate::Text(text) if text.contains(&0));
        (discriminant(&immediate) == discriminant(&wanted) && !has_nul)
            .then_some(Instruction { opcode, immediate })
    }

    /// Its opcode.
    pub fn opcode(self) -> Opcode {
        self.opcode
    }

    /// Its operand.
    pub fn immediate(self) -> Immediate<'a> {
        self.immediate
    }

    /// The position and shape of the local that it reads or writes.
    pub(crate) fn local(self) -> Option<(i32, Shape)> {
        use Operation::{PopInto, Push, Store};
        match (self.opcode.format(), self.opcode.operation(), self.immediate) {
            (Format::Local, Push(it) | Store(it) | PopInto(it), Immediate::Integer(at)) => Some((at, it)),
            _ => None,
        }
    }

    /// Appends its bytes to `code`. A jump's distance is the last four of them.
    pub fn encode(self, code: &mut Vec<u8>) {
        code.push(self.opcode as u8);
        match self.immediate {
            Immediate::None => {}
            Immediate::Byte(byte) => code.push(byte),
            Immediate::Short(short) => code.extend(short.to_be_bytes()),
            Immediate::Integer(integer) => code.extend(integer.to_be_bytes()),
            Immediate::Branch(ty, distance) => code.extend([ty].into_iter().chain(distance.to_be_bytes())),
            Immediate::Float(float) => code.extend(float.to_be_bytes()),
            Immediate::Text(text) => code.extend(text.iter().chain(&[0])),
            Immediate::Vector(members) => put_members(code, &members),
            Immediate::Rotation(members) => put_members(code, &members),
        }
    }
}

/// An instruction, or what stands in its place, at `offset..end` of a body.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Decoded<'a> {
    /// Where it starts.
    pub offset: u32,
    /// Where the next one starts.
    pub end: u32,
    /// An unknown opcode covers one byte, and a truncated instruction the rest of the body.
    pub instruction: Result<Instruction<'a>, DecodeError>,
}

/// Decodes a body from its start. This is what defines its instruction boundaries.
pub fn decode(code: &[u8]) -> impl Iterator<Item = Decoded<'_>> {
    let mut rest = code;
    std::iter::from_fn(move || {
        let offset = (code.len() - rest.len()) as u32;
        let byte = *rest.split_off_first()?;
        let instruction =
            Opcode::from_byte(byte).ok_or(DecodeError::UnknownOpcode(byte)).and_then(|opcode| {
                let Some(immediate) = take_immediate(opcode.format(), &mut rest) else {
                    rest = &[];
                    return Err(DecodeError::Truncated(opcode));
                };
                Ok(Instruction { opcode, immediate })
            });
        Some(Decoded { offset, end: (code.len() - rest.len()) as u32, instruction })
    })
}

fn take_immediate<'a>(format: Format, rest: &mut &'a [u8]) -> Option<Immediate<'a>> {
    Some(match format {
        Format::None => Immediate::None,
        Format::Byte | Format::ShortBuiltin => Immediate::Byte(u8::from_be_bytes(take(rest)?)),
        Format::Builtin => Immediate::Short(u16::from_be_bytes(take(rest)?)),
        Format::Integer
        | Format::Local
        | Format::Global
        | Format::Function
        | Format::State
        | Format::Jump => Immediate::Integer(i32::from_be_bytes(take(rest)?)),
        Format::Branch => Immediate::Branch(u8::from_be_bytes(take(rest)?), i32::from_be_bytes(take(rest)?)),
        Format::Float => Immediate::Float(f32::from_be_bytes(take(rest)?)),
        Format::Text => {
            let text = text::until_nul(rest)?;
            *rest = &rest[text.len() + 1..];
            Immediate::Text(text)
        }
        Format::Vector => Immediate::Vector(take_members(rest)?),
        Format::Rotation => Immediate::Rotation(take_members(rest)?),
    })
}

/// Splits `N` bytes off the front of `rest`.
pub(crate) fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

/// Reads a vector or rotation, which the file stores last member first.
pub(crate) fn take_members<const N: usize>(rest: &mut &[u8]) -> Option<[f32; N]> {
    let mut members = [0.0; N];
    for member in members.iter_mut().rev() {
        *member = f32::from_be_bytes(take(rest)?);
    }
    Some(members)
}

/// The inverse of [`take_members`].
pub(crate) fn put_members(bytes: &mut Vec<u8>, members: &[f32]) {
    bytes.extend(members.iter().rev().flat_map(|member| member.to_be_bytes()));
}

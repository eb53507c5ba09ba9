//! The LSO image format: tables, reader, writer, verifier, disassembler and assembler.
//!
//! Bytes become an [`Image`] by [`Image::parse`], and a [`Verified`] by [`verify`]. Both accept input
//! from anyone, within the bounds of [`Limit`]. Nothing here runs code or does I/O.

#![forbid(unsafe_code)]

/// Implements formatting traits for a type by its method `name`.
macro_rules! show_by_name {
    ($ty:ty: $($format:ident),+) => {$(
        impl std::fmt::$format for $ty {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    )+};
}

pub mod assemble;
mod code;
mod constants;
mod disassemble;
mod image;
mod limits;
mod opcodes;
mod operators;
mod references;
mod tables;
mod text;
mod types;
mod verify;

pub use assemble::{AssembleError, assemble};
pub use code::{DecodeError, Decoded, Immediate, Instruction, decode};
pub use constants::Constant;
pub use disassemble::{disassemble, disassemble_body};
pub use image::{
    BodyDebug, BodyId, Draft, Function, FunctionDraft, Global, GlobalDraft, Handler, HandlerDraft, Image,
    ImageError, Line, Local, ORIGINAL_MEMORY_BYTES, Register, State, StateDraft, Trailer, WriteError,
};
pub use limits::Limit;
pub use opcodes::{Format, Opcode, Operation};
pub use operators::BinaryOp;
pub use references::{BuiltinRef, EventRef, FIRST_IMPORT};
pub use tables::{Builtin, Class, Event};
pub use text::decode as decode_text;
pub use types::{Dialect, Kind, Shape, Signature, Type, Value};
pub use verify::{Action, Body, Cause, LINKAGE_BYTES, Operand, Place, Step, Verified, VerifyError, verify};

/// LSL's integer constants, and those of its strings that are plain ASCII.
pub mod lsl {
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

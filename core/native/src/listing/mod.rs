//! Ties machine code back to the IR, and decodes it.
//!
//! Only a compilation for a listing takes notes. They travel through Cranelift as source locations, which
//! have no effect on the code.

#[cfg(any(target_arch = "aarch64", test))]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86_64;

use std::ops::Range;

use cranelift_codegen::Context;
use cranelift_codegen::ir::SourceLoc;
use lunatik_ir::Origin;
use lunatik_ir::native::{Callee, Disassembly, MachineLine, Symbol};

#[cfg(target_arch = "aarch64")]
use self::aarch64::decode;
#[cfg(target_arch = "x86_64")]
use self::x86_64::decode;

/// An entry of a jump table, and a line of constants.
const WORD_BYTES: usize = 4;

/// What some code is for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Note {
    pub origin: Option<Origin>,
    /// What a call in it calls.
    pub callee: Option<Callee>,
}

/// What the listing must know of an instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Call,
    /// Its table fills the rest of its block.
    TableJump,
    Trap,
    Other,
}

struct Decoded {
    length: usize,
    text: String,
    kind: Kind,
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn decode(_: &[u8], _: usize) -> Option<Decoded> {
    None
}

/// A function's notes by the offsets of its code, in order. None of the ranges spans two blocks.
pub(crate) struct Noted(Vec<(Range<usize>, Note)>);

impl Noted {
    /// For the function that `context` has just compiled.
    pub fn new(context: &Context, notes: &[Note]) -> Self {
        let ranges = context.compiled_code().into_iter().flat_map(|code| code.buffer.get_srclocs_sorted());
        let note = |place: SourceLoc| notes.get(place.bits() as usize).copied().unwrap_or_default();
        Self(ranges.map(|range| (range.start as usize..range.end as usize, note(range.loc))).collect())
    }

    /// Decodes the function, which lies in the batch's linked `bytes`.
    pub fn disassemble(&self, symbol: Symbol, bytes: &[u8]) -> Disassembly {
        let (start, code) = (symbol.range.start, &bytes[symbol.range.clone()]);
        // Only traps and constants follow the last block.
        let blocks_end = self.0.last().map_or(code.len(), |(range, _)| range.end);
        let (mut lines, mut at, mut table) = (Vec::new(), 0, 0..0);
        while at < code.len() {
            let noted = self.0.get(self.0.partition_point(|(range, _)| range.end <= at));
            let (range, note) = noted.filter(|(range, _)| range.contains(&at)).cloned().unwrap_or_default();
            let Decoded { length, text, kind } = match code[at..].first_chunk() {
                Some(&entry) if table.contains(&at) => {
                    let target =
                        (start + table.start).wrapping_add_signed(i32::from_le_bytes(entry) as isize);
                    Decoded { length: WORD_BYTES, text: format!(".case {target:#x}"), kind: Kind::Other }
                }
                _ => decode(&code[at..], start + at)
                    .filter(|decoded| at < blocks_end || decoded.kind == Kind::Trap)
                    .unwrap_or_else(|| Decoded {
                        length: (WORD_BYTES - at % WORD_BYTES).min(code.len() - at),
                        text: ".data".into(),
                        kind: Kind::Other,
                    }),
            };
            if kind == Kind::TableJump {
                table = at + length..range.end;
            }
            lines.push(MachineLine {
                address: start + at,
                bytes: code[at..at + length].into(),
                text,
                origin: note.origin,
                callee: note.callee.filter(|_| kind == Kind::Call),
            });
            at += length;
        }
        Disassembly { symbol, lines }
    }
}

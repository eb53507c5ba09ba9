//! Reads the header and the tables of an image.
//!
//! Every read is confined to the section that it belongs to. Table entries may share a record, so all
//! that is copied is paid for from one allowance.

use std::fmt::Display;
use std::ops::Range;

use super::ImageError::Damaged;
use super::header::{HEADER_BYTES, VERSION};
use super::heap::{Heap, take_scalar};
use super::{Function, Global, Handler, Image, ImageError, Register, State, trailer};
use crate::code::take;
use crate::limits::Allowance;
use crate::{EventRef, Kind, Limit, Type, Value, text};

pub(super) type Result<T, E = ImageError> = std::result::Result<T, E>;

pub(super) fn read(bytes: &[u8]) -> Result<Image> {
    check_header(bytes)?;
    let [globals, functions, states, heap] = sections(bytes)?;
    let (allowance, boundaries) = (&Allowance::new(Limit::CopiedBytes), vec![states.start, heap.start]);
    let mut reader = Reader { bytes, allowance, code_starts: Vec::new(), boundaries };
    let (trailer, debug) = match Register::CE.read(bytes) {
        trailer::ANNOUNCEMENT => trailer::read(reader.cursor(heap.end..bytes.len(), "the trailer")?)?,
        _ => (None, Vec::new()),
    };
    let globals = reader.globals(globals, &Heap::read(&bytes[heap])?)?;
    let functions = reader.functions(functions)?;
    let (states, handlers) =
        reader.states(states, trailer.as_ref().map_or(0, |trailer| trailer.events.len()))?;
    if trailer.is_some() && debug.len() != reader.code_starts.len() {
        return Err(Damaged("the trailer describes another number of bodies than there are".into()));
    }

    let Reader { code_starts, mut boundaries, .. } = reader;
    boundaries.sort_unstable();
    let next_boundary = |start: usize| boundaries[boundaries.partition_point(|&boundary| boundary < start)];
    let code = code_starts.into_iter().map(|start| start..next_boundary(start)).collect();
    Ok(Image { bytes: bytes.into(), globals, functions, states, handlers, code, trailer, debug })
}

fn check_header(bytes: &[u8]) -> Result<()> {
    if bytes.is_empty() {
        return Err(ImageError::NotAnImage("the file is empty"));
    }
    // Every header has a NUL, in the high half of its version if nowhere else.
    if !bytes.iter().take(HEADER_BYTES).any(|&byte| byte == 0) {
        return Err(ImageError::NotAnImage(
            "it looks like text, such as LSL source, and not compiled bytecode",
        ));
    }
    if bytes.len() < HEADER_BYTES {
        return Err(ImageError::NotAnImage("the file is shorter than the 100 bytes of a header"));
    }
    match Register::VN.read(bytes) as u32 {
        VERSION => {}
        0x0101 => return Err(ImageError::OldVersion),
        version @ 1..=0xffff => return Err(ImageError::UnknownVersion(version)),
        _ => return Err(ImageError::NotAnImage("its header has no version number")),
    }
    match Register::IP.read(bytes) as u32 {
        0 => Ok(Limit::FileBytes.check(bytes.len())?),
        ip => Err(ImageError::SavedInMidRun(ip)),
    }
}

/// The globals, the functions, the states and the heap.
fn sections(bytes: &[u8]) -> Result<[Range<usize>; 4]> {
    use Register::{GFR, GVR, HP, HR, SR, TM};
    let [gvr, gfr, sr, hr, hp, tm] = [GVR, GFR, SR, HR, HP, TM].map(|register| register.read(bytes) as usize);
    if ![HEADER_BYTES, gvr, gfr, sr, hr, hp].is_sorted() {
        return Err(Damaged(format!(
            "the sections are out of order: after the header's {HEADER_BYTES} bytes come globals at {gvr}, \
             functions at {gfr}, states at {sr} and the heap from {hr} to {hp}"
        )));
    }
    if hp > bytes.len() {
        return Err(Damaged(format!("the heap ends at {hp}, but the file is cut short at {}", bytes.len())));
    }
    Limit::ImageBytes.check(hp)?;
    if hp > tm {
        return Err(Damaged(format!("the heap ends at {hp}, beyond the {tm} bytes of memory")));
    }
    Ok([gvr..gfr, gfr..sr, sr..hr, hr..hp])
}

/// Reads one record, and names it in errors.
pub(super) struct Cursor<'a, D> {
    start: usize,
    /// From the cursor to the end of the section.
    pub rest: &'a [u8],
    section_end: usize,
    record: D,
    allowance: &'a Allowance,
}

impl<D: Display> Cursor<'_, D> {
    fn position(&self) -> usize {
        self.section_end - self.rest.len()
    }

    /// An error about this record.
    fn damaged(&self, how: impl Display) -> ImageError {
        Damaged(format!("{} {how}", self.record))
    }

    fn overrun(&self) -> ImageError {
        self.damaged("runs past the end of its section")
    }

    pub(super) fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        take(&mut self.rest).ok_or_else(|| self.overrun())
    }

    pub(super) fn u32(&mut self) -> Result<u32> {
        self.bytes().map(u32::from_be_bytes)
    }

    /// Reads an offset from `base`.
    fn offset(&mut self, base: usize) -> Result<usize> {
        Ok(base.saturating_add(self.u32()? as usize))
    }

    /// Reads the length of a table, all of which must be there.
    pub(super) fn count(&mut self, entry_bytes: usize) -> Result<usize> {
        let count = self.u32()? as usize;
        if count > self.rest.len() / entry_bytes {
            return Err(self.damaged(format!("claims {count} entries, which do not fit its section")));
        }
        Ok(count)
    }

    pub(super) fn ty(&mut self) -> Result<Option<Type>> {
        let [code] = self.bytes()?;
        match Type::from_code(code) {
            None if code != 0 => Err(self.damaged(format!("has unknown type {code}"))),
            ty => Ok(ty),
        }
    }

    pub(super) fn name(&mut self) -> Result<String> {
        self.text(Limit::NameBytes)
    }

    pub(super) fn text(&mut self, limit: Limit) -> Result<String> {
        let name = text::until_nul(self.rest).ok_or_else(|| self.overrun())?;
        limit.check(name.len())?;
        // The `String` itself is paid for, so that a shared record cannot buy millions of empty ones.
        self.allowance.spend(name.len() as u64 + 24)?;
        self.rest = &self.rest[name.len() + 1..];
        Ok(text::decode(name))
    }

    /// Moves on to the record's contents, which start this far from the record's own start.
    fn skip_to(&mut self, distance: u32) -> Result<usize> {
        let gap = (distance as usize).checked_sub(self.position() - self.start).ok_or_else(|| {
            self.damaged(format!("puts its contents at distance {distance}, inside its own header"))
        })?;
        self.rest = self.rest.get(gap..).ok_or_else(|| self.overrun())?;
        Ok(self.position())
    }
}

struct Reader<'a> {
    bytes: &'a [u8],
    allowance: &'a Allowance,
    /// By `BodyId`.
    code_starts: Vec<usize>,
    /// The start of every function, handler, state and later section: where a body may end.
    boundaries: Vec<usize>,
}

impl<'a> Reader<'a> {
    /// A cursor on the record that starts `within`, which reaches to the end of the record's section.
    fn cursor<D: Display>(&self, within: Range<usize>, record: D) -> Result<Cursor<'a, D>> {
        let (start, section_end) = (within.start, within.end);
        let outside = || Damaged(format!("{record} lies outside its section"));
        let rest = self.bytes.get(within).ok_or_else(outside)?;
        Ok(Cursor { start, rest, section_end, record, allowance: self.allowance })
    }

    fn globals(&mut self, section: Range<usize>, heap: &Heap) -> Result<Vec<Global>> {
        let mut globals = Vec::new();
        let mut start = section.start;
        while start < section.end {
            let index = globals.len();
            let record = format_args!("global {index}");
            let mut cursor = self.cursor(start..section.end, record)?;
            let distance = cursor.u32()?;
            let ty = cursor.ty()?.ok_or_else(|| Damaged(format!("global {index} has no type")))?;
            let name = cursor.name()?;
            let offset = (cursor.skip_to(distance)? - section.start) as u32;
            let (value, is_null) = match ty.shape().kind() {
                Kind::Word => (take_scalar(ty, &mut cursor.rest).ok_or_else(|| cursor.overrun())?, false),
                kind => match cursor.u32()? {
                    0 => (Value::default_of(if kind == Kind::Text { Type::String } else { ty }), true),
                    handle => (heap.copy(ty, handle, index, self.allowance)?, false),
                },
            };
            globals.push(Global { name, ty, offset, value, is_null });
            start = cursor.position();
        }
        Ok(globals)
    }

    fn functions(&mut self, section: Range<usize>) -> Result<Vec<Function>> {
        if section.is_empty() {
            return Ok(Vec::new());
        }
        let mut table = self.cursor(section.clone(), "the function table")?;
        let count = table.count(4)?;
        Limit::Bodies.check(count)?;
        let function = |index| {
            let start = table.offset(section.start)?;
            self.function(self.cursor(start..section.end, format_args!("function {index}"))?)
        };
        (0..count).map(function).collect()
    }

    fn function(&mut self, mut cursor: Cursor<impl Display>) -> Result<Function> {
        let distance = cursor.u32()?;
        let name = cursor.name()?;
        let result = cursor.ty()?;
        let (mut parameters, mut parameter_names) = (Vec::new(), Vec::new());
        while let Some(ty) = cursor.ty()? {
            parameters.push(ty);
            parameter_names.push(cursor.name()?);
            Limit::Parameters.check(parameters.len())?;
        }
        self.add_body(cursor.start, cursor.skip_to(distance)?)?;
        Ok(Function { name, parameters, parameter_names, result })
    }

    fn states(
        &mut self,
        section: Range<usize>,
        declared_events: usize,
    ) -> Result<(Vec<State>, Vec<Handler>)> {
        let mut table = self.cursor(section.clone(), "the state table")?;
        let count = table.count(12)? as u32;
        if count == 0 {
            return Err(Damaged("it has no states, not even default".into()));
        }
        let (mut states, mut handlers) = (Vec::new(), Vec::new());
        for state in 0..count {
            let start = table.offset(section.start)?;
            let event_mask = u64::from_be_bytes(table.bytes()?);
            let record = format_args!("state {state}");
            let mut cursor = self.cursor(start..section.end, record)?;
            let distance = cursor.u32()?;
            let name = cursor.name()?;
            let entries = cursor.skip_to(distance)?;
            self.boundaries.push(start);
            states.push(State { name, event_mask, first_handler: self.code_starts.len() as u32 });

            for bit in (0..64).filter(|bit| event_mask >> bit & 1 != 0) {
                let event = EventRef::by_bit(bit, declared_events)
                    .ok_or_else(|| Damaged(format!("state {state} handles unknown event bit {bit}")))?;
                let start = cursor.offset(entries)?;
                handlers.push(Handler { state, event, frame_size: cursor.u32()? });
                let name =
                    if let EventRef::Standard(event) = event { event.name() } else { "declared event's" };
                let record = format_args!("the {name} handler of state {state}");
                let mut handler = self.cursor(start..section.end, record)?;
                let distance = handler.u32()?;
                self.add_body(start, handler.skip_to(distance)?)?;
            }
        }
        Ok((states, handlers))
    }

    fn add_body(&mut self, record_start: usize, code_start: usize) -> Result<(), Limit> {
        self.boundaries.push(record_start);
        self.code_starts.push(code_start);
        Limit::Bodies.check(self.code_starts.len())
    }
}

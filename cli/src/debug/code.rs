//! The script's source and disassembly, each fetched once.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use lunatik::debug::{Debugger, Instruction, Place};
use lunatik::{Result, Source};

#[derive(Default)]
pub struct Code {
    files: HashMap<String, Option<Rc<[String]>>>,
    bodies: HashMap<u32, Rc<[Instruction]>>,
}

impl Code {
    /// A file's lines, if it can be read.
    pub fn lines(&mut self, file: &str) -> Option<Rc<[String]>> {
        self.files.entry(file.into()).or_insert_with(|| read_lines(file.as_ref())).clone()
    }

    pub fn line_at(&mut self, place: &Place) -> Option<String> {
        self.lines(place.file.as_ref()?)?.get((place.line? as usize).checked_sub(1)?).cloned()
    }

    pub fn instructions(&mut self, debugger: &Debugger, body: u32) -> Result<Rc<[Instruction]>> {
        if let Some(known) = self.bodies.get(&body) {
            return Ok(known.clone());
        }
        let fetched: Rc<[_]> = debugger.disassemble(body)?.into();
        self.bodies.insert(body, fetched.clone());
        Ok(fetched)
    }
}

fn read_lines(path: &Path) -> Option<Rc<[String]>> {
    // The name comes from an image, and could be that of a pipe or device.
    let source = path.is_file().then(|| Source::read(path))?.ok()?;
    let text =
        lunatik_source::decode_text(&source.bytes).ok()?.replace(lunatik_source::MALFORMED, "\u{fffd}");
    Some(text.lines().map(Into::into).collect())
}

/// The position in `instructions` of the one at that offset.
pub fn position(instructions: &[Instruction], offset: u32) -> usize {
    instructions.partition_point(|instruction| instruction.offset < offset)
}

/// `twice at door.lsl:3`, or `twice+0x1c` without a line.
pub fn describe(place: &Place) -> String {
    match (&place.file, place.line) {
        (Some(file), Some(line)) => format!("{} at {file}:{line}", place.name),
        _ => format!("{}+{:#x}", place.name, place.offset),
    }
}

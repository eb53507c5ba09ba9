//! Places as an editor names them: files, listings of bytecode, and addresses.
//!
//! A body whose source cannot be read is a listing, with an instruction on each line. Its reference is the
//! body's number plus one, and an address is that reference above 32 bits of offset.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lunatik::Result;
use lunatik::debug::{Debugger, Place, Target};
use serde::Deserialize;
use serde_json::{Value, json};

use super::First;
use super::wire::{optional, required};
use crate::debug::code::{self, Code};
use crate::debug::grammar::invalid;
use crate::debug::views;

const MAX_INSTRUCTIONS: u32 = 1 << 16;

#[derive(Clone, Deserialize, PartialEq, Eq, Hash)]
#[serde(rename_all = "camelCase")]
pub struct SourceName {
    path: Option<PathBuf>,
    #[serde(default)]
    source_reference: u32,
}

impl SourceName {
    /// Without what an editor may add or leave out.
    pub fn key(self) -> Self {
        Self { path: self.path.filter(|_| self.source_reference == 0), ..self }
    }

    pub fn is_listing(&self) -> bool {
        self.path.is_none()
    }
}

pub struct Sources {
    pub debugger: Arc<Debugger>,
    first: First,
    code: Code,
    /// The editor's path for each of the script's files that can be read.
    paths: HashMap<String, PathBuf>,
}

fn address(body: u32, offset: u32) -> String {
    format!("{:#x}", (u64::from(body) + 1) << 32 | u64::from(offset))
}

impl Sources {
    pub fn new(debugger: Arc<Debugger>, first: First) -> Self {
        let files = debugger.description().files.iter().filter(|file| Path::new(file).is_file());
        let paths = files.filter_map(|file| Some((file.clone(), std::path::absolute(file).ok()?))).collect();
        Self { debugger, first, code: Code::default(), paths }
    }

    fn body(&self, reference: u64) -> Result<(u32, String)> {
        let number = reference.checked_sub(1).and_then(|number| u32::try_from(number).ok());
        let name = number.and_then(|number| self.debugger.description().bodies.get(number as usize));
        number.zip(name.cloned()).ok_or_else(|| invalid("that reference is to none of the script's code"))
    }

    /// The body's number and name, and the offset in it.
    fn parse_address(&self, text: &str, offset: i32) -> Result<(u32, String, u32)> {
        let number = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16));
        let address = number.ok().and_then(|number| number.checked_add_signed(offset.into()));
        let address = address.ok_or_else(|| invalid(format!("{text:?} is not an address")))?;
        self.body(address >> 32).map(|(number, name)| (number, name, address as u32))
    }

    pub fn target_at(&self, address: &str, offset: i32) -> Result<Target> {
        self.parse_address(address, offset).map(|(_, body, offset)| Target::Offset { body, offset })
    }

    pub fn target(&mut self, source: &SourceName, line: u32) -> Result<Target> {
        let index = line.checked_sub(self.first.line).ok_or_else(|| invalid("lines start at 1"))?;
        if let Some(path) = &source.path {
            return Ok(Target::Line { file: Some(self.file_at(path)?), line: index.saturating_add(1) });
        }
        let (number, body) = self.body(source.source_reference.into())?;
        let instructions = self.code.instructions(&self.debugger, number)?;
        let found =
            instructions.get(index as usize).ok_or_else(|| invalid("there is no code on that line"))?;
        Ok(Target::Offset { body, offset: found.offset })
    }

    /// The script's name for a file. A daemon's script may have been loaded from another folder.
    fn file_at(&mut self, path: &Path) -> Result<String> {
        let (files, real) = (&self.debugger.description().files, path.canonicalize().ok());
        let same = files.iter().find(|file| real.is_some() && Path::new(file).canonicalize().ok() == real);
        let alike = || files.iter().find(|file| !Path::new(file).exists() && path.ends_with(file));
        let absent = || invalid(format!("{} is not among the script's sources", path.display()));
        let file = same.or_else(alike).ok_or_else(absent)?;
        self.paths.insert(file.clone(), path.into());
        Ok(file.clone())
    }

    /// The place's `source` and `line`: in its file, unless that is missing or `in_listing` is set.
    pub fn locate(&mut self, place: &Place, in_listing: bool) -> Result<Value> {
        let path = place.file.as_ref().and_then(|file| self.paths.get(file)).filter(|_| !in_listing);
        let (source, index) = if let Some((path, line)) = path.zip(place.line) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            (json!({ "name": name, "path": path.to_string_lossy() }), line.saturating_sub(1))
        } else {
            let index = code::position(&self.code.instructions(&self.debugger, place.body)?, place.offset);
            (json!({ "name": place.name, "sourceReference": place.body + 1 }), index as u32)
        };
        Ok(json!({ "source": source, "line": index + self.first.line }))
    }

    pub fn stack_trace(&mut self, arguments: &Value) -> Result<Value> {
        let (start_frame, levels) = (optional(arguments, "startFrame")?, optional(arguments, "levels")?);
        let (places, mut frames) = (self.debugger.backtrace()?, Vec::new());
        if places.is_empty() && start_frame == 0 {
            // An editor shows variables only for a frame.
            let name = format!("between events, in state {}", self.debugger.lsl_state()?);
            frames.push(json!({ "id": 1, "name": name, "line": 0, "column": 0 }));
        }
        let levels = if levels == 0 { usize::MAX } else { levels };
        for (index, place) in places.iter().enumerate().skip(start_frame).take(levels) {
            let mut frame = self.locate(place, false)?;
            frame["id"] = (index + 1).into();
            frame["name"] = place.name.as_str().into();
            frame["column"] = self.first.column.into();
            frame["instructionPointerReference"] = address(place.body, place.offset).into();
            frames.push(frame);
        }
        Ok(json!({ "stackFrames": frames, "totalFrames": places.len().max(1) }))
    }

    pub fn content(&mut self, arguments: &Value) -> Result<Value> {
        let (body, _) = self.body(optional::<u32>(arguments, "sourceReference")?.into())?;
        let instructions = self.code.instructions(&self.debugger, body)?;
        let content: String = instructions.iter().map(|it| views::bare_instruction(it) + "\n").collect();
        Ok(json!({ "content": content }))
    }

    /// Exactly as many instructions as are asked for: those beyond the body's ends are marked invalid.
    pub fn disassemble(&mut self, arguments: &Value) -> Result<Value> {
        let reference: String = required(arguments, "memoryReference")?;
        let (count, skip): (u32, i32) =
            (required(arguments, "instructionCount")?, optional(arguments, "instructionOffset")?);
        if count > MAX_INSTRUCTIONS {
            return Err(invalid(format!("ask for at most {MAX_INSTRUCTIONS} instructions at a time")));
        }
        let (body, name, offset) = self.parse_address(&reference, optional(arguments, "offset")?)?;
        let instructions = self.code.instructions(&self.debugger, body)?;
        let first = code::position(&instructions, offset) as i64 + i64::from(skip);
        // An instruction has a line but no file, so only a script of one file can be shown beside it.
        let path = match &self.debugger.description().files[..] {
            [file] => self.paths.get(file),
            _ => None,
        };
        let show = |index| {
            let Some(it) = usize::try_from(index).ok().and_then(|index| instructions.get(index)) else {
                return json!({ "address": "-1", "instruction": "", "presentationHint": "invalid" });
            };
            let mut shown =
                json!({ "address": address(body, it.offset), "instruction": it.text, "symbol": name });
            if let Some((path, line)) = path.zip(it.line) {
                shown["location"] = json!({ "path": path.to_string_lossy() });
                shown["line"] = (line.saturating_sub(1) + self.first.line).into();
            }
            shown
        };
        Ok(json!({ "instructions": (first..).take(count as usize).map(show).collect::<Value>() }))
    }
}

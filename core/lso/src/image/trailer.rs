//! What an image of the mono dialect carries after its heap: its imports, and where its code came from.
//!
//! The header's CE register announces it, so a file that is cut short is never taken for the other dialect.

use std::fmt::Display;
use std::ops::Range;

use super::ImageError::Damaged;
use super::read::{Cursor, Result};
use super::{ImageError, WriteError};
use crate::{EventRef, FIRST_IMPORT, Limit, Signature, Type};

/// In CE: "LUNA".
pub(super) const ANNOUNCEMENT: u64 = 0x4c55_4e41;
const MAGIC: [u8; 8] = *b"LUNATIK\0";
const VERSION: u32 = 1;
const STARTS_STATEMENT: u8 = 1;

/// What an image needs from its host, and the files that it was compiled from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trailer {
    /// The source files' names. The first is the main one.
    pub files: Vec<String>,
    /// `CALLLIB_TWO_BYTE` of [`FIRST_IMPORT`] + n calls the nth. A variadic builtin stands here once for each
    /// list of argument types.
    pub imports: Vec<Signature>,
    /// The nth is [`EventRef::Declared`] of n.
    pub events: Vec<Signature>,
}

/// How a body's code relates to its source. Nothing that runs code relies on it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BodyDebug {
    /// By ascending offset. Each holds until the next.
    pub lines: Vec<Line>,
    /// The parameters and locals.
    pub locals: Vec<Local>,
}

/// The source line of the code from some offset on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    /// From the body's first opcode.
    pub offset: u32,
    /// An index into [`Trailer::files`].
    pub file: u32,
    /// From 1.
    pub line: u32,
    /// Whether a statement starts here.
    pub is_statement: bool,
}

/// A parameter or local variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Local {
    /// It may hold control characters.
    pub name: String,
    /// Its declared type.
    pub ty: Type,
    /// Bytes from BP.
    pub position: u32,
    /// The offsets at which the name is visible.
    pub scope: Range<u32>,
}

impl Trailer {
    fn check_counts(&self) -> Result<(), Limit> {
        Limit::Imports.check(self.imports.len())?;
        Limit::DeclaredEvents.check(self.events.len())
    }
}

const _: () = assert!(Limit::Imports.maximum() == (u16::MAX - FIRST_IMPORT) as u64 + 1);
const _: () = assert!(Limit::DeclaredEvents.maximum() == EventRef::MOST_DECLARED as u64);

/// Reads the trailer that fills the rest of the image, with an entry for each body.
pub(super) fn read(mut cursor: Cursor<&str>) -> Result<(Option<Trailer>, Vec<BodyDebug>)> {
    if cursor.bytes().ok() != Some(MAGIC) {
        return Err(Damaged("the header announces a trailer, but none follows the heap".into()));
    }
    match cursor.u32()? {
        VERSION => {}
        version => return Err(ImageError::UnknownTrailerVersion(version)),
    }
    let files = cursor.table(1, |cursor| cursor.text(Limit::PathBytes))?;
    let (imports, events) = (cursor.table(6, Cursor::signature)?, cursor.table(6, Cursor::signature)?);
    let bodies = cursor.table(8, |cursor| cursor.body(files.len()))?;
    if !cursor.rest.is_empty() {
        return Err(Damaged("something follows the trailer".into()));
    }
    if events.iter().any(|event| event.result.is_some()) {
        return Err(Damaged("the trailer declares an event with a result".into()));
    }
    let trailer = Trailer { files, imports, events };
    trailer.check_counts()?;
    Ok((Some(trailer), bodies))
}

impl<D: Display> Cursor<'_, D> {
    fn table<T>(
        &mut self,
        least_bytes: usize,
        mut entry: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        (0..self.count(least_bytes)?).map(|_| entry(self)).collect()
    }

    fn variable(&mut self) -> Result<(Type, String)> {
        let ty = self.ty()?.ok_or_else(|| Damaged("a variable in the trailer has no type".into()))?;
        Ok((ty, self.name()?))
    }

    fn signature(&mut self) -> Result<Signature> {
        let (name, result) = (self.name()?, self.ty()?);
        let (parameters, parameter_names): (Vec<_>, Vec<_>) =
            self.table(2, Self::variable)?.into_iter().unzip();
        Limit::Parameters.check(parameters.len())?;
        // Unlike an image's own names, these go to the host and into its messages as they are.
        let is_plain = |name: &String| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if name.is_empty() || !is_plain(&name) || !parameter_names.iter().all(is_plain) {
            let how = format!("the trailer's declaration of {name:?} has a name that LSL does not allow");
            return Err(Damaged(how));
        }
        Ok(Signature { name, parameters, parameter_names, result })
    }

    fn body(&mut self, files: usize) -> Result<BodyDebug> {
        let lines = self.table(13, |cursor| {
            let (offset, file, line, [flags]) =
                (cursor.u32()?, cursor.u32()?, cursor.u32()?, cursor.bytes()?);
            Ok(Line { offset, file, line, is_statement: flags & STARTS_STATEMENT != 0 })
        })?;
        if !lines.is_sorted_by_key(|line| line.offset) || lines.iter().any(|line| line.file as usize >= files)
        {
            return Err(Damaged("a line table in the trailer is out of order, or names no file".into()));
        }
        let locals = self.table(14, |cursor| {
            let (ty, name) = cursor.variable()?;
            Ok(Local { name, ty, position: cursor.u32()?, scope: cursor.u32()?..cursor.u32()? })
        })?;
        Ok(BodyDebug { lines, locals })
    }
}

impl super::write::Writer {
    fn numbers(&mut self, numbers: &[u32]) {
        self.0.extend(numbers.iter().flat_map(|number| number.to_be_bytes()));
    }

    fn table<T>(
        &mut self,
        entries: &[T],
        mut entry: impl FnMut(&mut Self, &T) -> Result<(), WriteError>,
    ) -> Result<(), WriteError> {
        self.numbers(&[entries.len() as u32]);
        entries.iter().try_for_each(|each| entry(self, each))
    }

    fn variable(&mut self, ty: Type, name: &str) -> Result<(), WriteError> {
        self.0.push(ty.code());
        self.name(name)
    }

    fn signature(&mut self, signature: &Signature) -> Result<(), WriteError> {
        Limit::Parameters.check(signature.parameters.len())?;
        self.name(&signature.name)?;
        self.0.push(signature.result.map_or(0, Type::code));
        let mut names = signature.parameter_names.iter();
        self.table(&signature.parameters, |writer, &ty| {
            writer.variable(ty, names.next().map_or("", String::as_str))
        })
    }

    pub(super) fn trailer(&mut self, trailer: &Trailer, bodies: &[&BodyDebug]) -> Result<(), WriteError> {
        trailer.check_counts()?;
        self.0.extend(MAGIC);
        self.numbers(&[VERSION]);
        self.table(&trailer.files, |writer, file| writer.text(file, Limit::PathBytes))?;
        self.table(&trailer.imports, Self::signature)?;
        self.table(&trailer.events, Self::signature)?;
        self.table(bodies, |writer, body| {
            writer.table(&body.lines, |writer, line| {
                writer.numbers(&[line.offset, line.file, line.line]);
                writer.0.push(if line.is_statement { STARTS_STATEMENT } else { 0 });
                Ok(())
            })?;
            writer.table(&body.locals, |writer, local| {
                writer.variable(local.ty, &local.name)?;
                writer.numbers(&[local.position, local.scope.start, local.scope.end]);
                Ok(())
            })
        })?;
        Ok(Limit::FileBytes.check(self.0.len())?)
    }
}

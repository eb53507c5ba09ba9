//! The decoded text of every file of one compilation, and places in it.

/// Stands in decoded text for bytes that are no character. No text has a NUL of its own.
pub const MALFORMED: char = '\0';

/// One of a compilation's [`Files`]. 0 is the main file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(pub u32);

impl FileId {
    /// The file that was asked for.
    pub const MAIN: Self = Self(0);
}

/// A run of bytes of one file's decoded text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The file.
    pub file: FileId,
    /// The first byte.
    pub start: u32,
    /// One past the last byte.
    pub end: u32,
}

impl Span {
    pub(crate) fn new(file: FileId, bytes: std::ops::Range<usize>) -> Self {
        Self { file, start: bytes.start as u32, end: bytes.end as u32 }
    }
}

#[derive(Clone, Debug)]
struct File {
    name: String,
    text: String,
    line_starts: Vec<u32>,
}

/// The main file and those it includes, numbered in the order in which they were first read.
#[derive(Clone, Debug, Default)]
pub struct Files {
    files: Vec<File>,
}

impl Files {
    pub(crate) fn add(&mut self, name: String, text: String) -> FileId {
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at as u32 + 1);
        let line_starts = std::iter::once(0).chain(breaks).collect();
        self.files.push(File { name, text, line_starts });
        FileId(self.files.len() as u32 - 1)
    }

    /// How many files there are.
    pub fn count(&self) -> usize {
        self.files.len()
    }

    /// The name under which the file was given or found.
    pub fn name(&self, file: FileId) -> &str {
        &self.files[file.0 as usize].name
    }

    /// The file's text, in which every line ends in a bare LF.
    pub fn text(&self, file: FileId) -> &str {
        &self.files[file.0 as usize].text
    }

    /// The line that holds `offset`, from 1.
    pub fn line(&self, file: FileId, offset: u32) -> u32 {
        self.files[file.0 as usize].line_starts.partition_point(|&start| start <= offset) as u32
    }

    /// The line and column of `offset`, both from 1. Columns count characters.
    pub fn line_column(&self, file: FileId, offset: u32) -> (u32, u32) {
        let line = self.line(file, offset);
        let text = self.text(file);
        let before = &text[self.line_bytes(file, line).start..text.floor_char_boundary(offset as usize)];
        (line, before.chars().count() as u32 + 1)
    }

    /// The bytes of a line, without its line break.
    pub(crate) fn line_bytes(&self, file: FileId, line: u32) -> std::ops::Range<usize> {
        let File { text, line_starts, .. } = &self.files[file.0 as usize];
        let end = line_starts.get(line as usize).map_or(text.len(), |&next| next as usize - 1);
        line_starts[line as usize - 1] as usize..end
    }
}

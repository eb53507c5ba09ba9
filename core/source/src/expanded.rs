//! The text that the compiler reads, and the way back from it to the files.

use std::ops::Range;

use crate::files::{FileId, Span};

/// Says where the text from `start` up to the next piece came from.
#[derive(Clone, Copy, Debug)]
struct Piece {
    start: u32,
    origin: Span,
    /// The piece equals its origin byte for byte, so a part of it has a place of its own.
    is_verbatim: bool,
}

/// A script after preprocessing.
#[derive(Clone, Debug, Default)]
pub struct Expanded {
    /// The text. The preprocessor leaves out comments; if it did not run, this is the main file.
    pub text: String,
    /// Whether the preprocessor ran.
    pub has_directives: bool,
    /// In ascending order. The first starts at 0.
    pieces: Vec<Piece>,
}

impl Expanded {
    pub(crate) fn untouched(text: &str) -> Self {
        let whole = Piece { start: 0, origin: Span::new(FileId::MAIN, 0..text.len()), is_verbatim: true };
        Self { text: text.to_owned(), pieces: vec![whole], ..Self::default() }
    }

    /// Appends a token. One that was not written as it stands has all of `origin` as its place.
    pub(crate) fn push(&mut self, token: &str, origin: Span, is_verbatim: bool, starts_line: bool) {
        let start = match self.pieces.last_mut() {
            None => 0,
            // Tokens touch only if they did in the file, so that no two run together into a third.
            Some(last)
                if last.is_verbatim
                    && is_verbatim
                    && (last.origin.file, last.origin.end) == (origin.file, origin.start) =>
            {
                last.origin.end = origin.end;
                return self.text.push_str(token);
            }
            Some(last) => {
                self.text.push(if starts_line { '\n' } else { ' ' });
                if !is_verbatim && !last.is_verbatim && last.origin == origin {
                    return self.text.push_str(token);
                }
                self.text.len() as u32
            }
        };
        self.pieces.push(Piece { start, origin, is_verbatim });
        self.text.push_str(token);
    }

    /// Ends the text, at the end of the main file.
    pub(crate) fn finish(mut self, main_bytes: usize) -> Self {
        self.push("", Span::new(FileId::MAIN, main_bytes..main_bytes), false, true);
        Self { has_directives: true, ..self }
    }

    /// Where some bytes of the text came from. What a macro made comes from its outermost use, and
    /// bytes that straddle files are placed in the first.
    pub fn span(&self, bytes: Range<usize>) -> Span {
        let first = self.origin(bytes.start..bytes.end);
        if bytes.is_empty() {
            return first;
        }
        let last = self.origin(bytes.end - 1..bytes.end);
        if last.file == first.file { Span { end: first.end.max(last.end), ..first } } else { first }
    }

    /// The place of `bytes`, as far as the piece in which they start reaches.
    fn origin(&self, bytes: Range<usize>) -> Span {
        let following = self.pieces.partition_point(|piece| piece.start as usize <= bytes.start);
        let Piece { start, origin, is_verbatim } = self.pieces[following - 1];
        if !is_verbatim {
            return origin;
        }
        let place = |at: usize| (at - start as usize + origin.start as usize).min(origin.end as usize);
        Span::new(origin.file, place(bytes.start)..place(bytes.end.max(bytes.start)))
    }
}

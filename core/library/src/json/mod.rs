//! The JSON builtins. They work on the text itself: no tree is built, nothing recurses, and a call takes
//! time linear in its arguments however deep they nest.
//!
//! Like Second Life's, they are lax: a value that a path only passes over needs no more than matching
//! brackets and quotes.

mod cursor;
mod read;
mod write;

pub use read::{get, to_list, value_type};
pub use write::{from_list, set};

const INVALID: &str = "\u{fdd0}";
const OBJECT: &str = "\u{fdd1}";
const ARRAY: &str = "\u{fdd2}";
const NUMBER: &str = "\u{fdd3}";
const STRING: &str = "\u{fdd4}";
const DELETE: &str = "\u{fdd8}";

/// The bare words, each with the constant that stands for it.
const WORDS: [(&str, &str); 3] = [("null", "\u{fdd5}"), ("true", "\u{fdd6}"), ("false", "\u{fdd7}")];

/// The escapes that are one letter, each with the character that it stands for.
const ESCAPES: [(char, char); 5] = [('b', '\x08'), ('t', '\t'), ('n', '\n'), ('f', '\x0c'), ('r', '\r')];

/// What reading one byte costs.
const BYTE_FUEL: usize = 3;

/// What following one step of a path allocates, at most.
const STEP_SCRATCH_BYTES: usize = 96;

fn is_wrapped(text: &str, opener: u8, closer: u8) -> bool {
    matches!(text.as_bytes(), [first, .., last] if (*first, *last) == (opener, closer))
}

/// A kind of value that holds others.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Container {
    Array,
    Object,
}

impl Container {
    /// Judges by the outer brackets alone.
    fn of(value: &str) -> Option<Self> {
        [Self::Array, Self::Object].into_iter().find(|kind| is_wrapped(value, kind.opener(), kind.closer()))
    }

    fn opener(self) -> u8 {
        if self == Self::Array { b'[' } else { b'{' }
    }

    fn closer(self) -> u8 {
        if self == Self::Array { b']' } else { b'}' }
    }
}

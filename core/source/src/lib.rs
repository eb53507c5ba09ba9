//! LSL source files as text: decoding, Firestorm's preprocessor, and diagnostics.
//!
//! This crate does no I/O, and knows LSL's tokens but not its grammar.

#![forbid(unsafe_code)]

mod decode;
mod diagnostic;
mod expanded;
mod files;
mod preprocess;

pub use decode::{MALFORMED_CAUSE, MALFORMED_HELP, NotText, decode_text};
pub use diagnostic::{Diagnostic, Report, Severity};
pub use expanded::Expanded;
pub use files::{FileId, Files, MALFORMED, Span};
pub use preprocess::Outline;

/// The most decoded text that one file may hold.
pub const MAX_SOURCE_BYTES: usize = 1 << 20;

/// Finds the files that `#include` names.
pub trait Includes {
    /// Gives the file's own name and its bytes; equal names are the same file. `from` is the including
    /// file's name. An error is the reason, and is shown to the user.
    fn read(&mut self, from: &str, name: &str, in_angle_brackets: bool) -> Result<(String, Vec<u8>), String>;
}

/// Decodes the main file, and preprocesses it only if it has a directive or `defines` is not empty.
///
/// Each of `defines` is a macro's name, perhaps with parameters, and its body. There is no text if a
/// diagnostic is an error.
pub fn prepare(
    name: &str,
    bytes: &[u8],
    defines: &[(String, String)],
    includes: &mut dyn Includes,
) -> (Files, Option<Expanded>, Vec<Diagnostic>) {
    let mut files = Files::default();
    let text = match decode::add_file(&mut files, name.to_owned(), bytes, |text| text) {
        Ok(main) => files.text(main),
        Err(fault) => return (files, None, vec![*fault]),
    };
    if preprocess::is_wanted(text, !defines.is_empty()) {
        return preprocess::run(files, defines, includes);
    }
    let untouched = Expanded::untouched(text);
    (files, Some(untouched), Vec::new())
}

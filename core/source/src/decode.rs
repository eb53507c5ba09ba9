//! Turns a file's bytes into text: UTF-8, or UTF-16 if a byte-order mark says so. Nothing is guessed.

use encoding_rs::{DecoderResult, UTF_8};

use crate::MAX_SOURCE_BYTES;
use crate::diagnostic::Diagnostic;
use crate::files::{FileId, Files, MALFORMED, Span};

/// What is wrong where a [`MALFORMED`] matters.
pub const MALFORMED_CAUSE: &str =
    "bytes that are not UTF-8; the file may be in an older encoding, such as Windows-1252";
/// What to do about either that or a NUL.
pub const MALFORMED_HELP: &str = "open the file in the encoding it was written in, and save it as UTF-8";

/// Why a file gives no text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotText {
    /// It has a NUL, after this text.
    #[error("this file has a NUL byte: it is binary, or UTF-16 without a byte-order mark")]
    Binary(String),
    /// It has more than [`MAX_SOURCE_BYTES`].
    #[error("this file is too large: the limit is {} MiB of text", MAX_SOURCE_BYTES >> 20)]
    TooLarge,
}

/// A file's text, with every line break a bare LF. It may end in NUL, as Second Life's assets do.
pub fn decode_text(mut bytes: &[u8]) -> Result<String, NotText> {
    // The decoder stops when this is full. Text over the limit is that long even if it is all CRLF.
    let mut text = String::with_capacity((2 * bytes.len()).min(2 * MAX_SOURCE_BYTES) + 16);
    let (mut decoder, mut first_nul) = (UTF_8.new_decoder(), None);
    let is_whole = loop {
        let start = text.len();
        let (outcome, read) = decoder.decode_to_string_without_replacement(bytes, &mut text, true);
        (bytes, first_nul) = (&bytes[read..], first_nul.or_else(|| Some(start + text[start..].find('\0')?)));
        match outcome {
            DecoderResult::Malformed(..) if text.len() < text.capacity() => text.push(MALFORMED),
            outcome => break outcome == DecoderResult::InputEmpty,
        }
    };
    let rest = first_nul.map(|at| text.split_off(at)).unwrap_or_default();
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    if rest.bytes().any(|byte| byte != 0 && !byte.is_ascii_whitespace()) {
        return Err(NotText::Binary(text));
    } else if !is_whole || text.len() > MAX_SOURCE_BYTES {
        return Err(NotText::TooLarge);
    }
    text.shrink_to_fit();
    Ok(text)
}

/// Decodes `bytes` and adds them to `files`, after `unwrap`. A file that is refused is added too, as far as is
/// needed to show the fault.
pub(crate) fn add_file(
    files: &mut Files,
    name: String,
    bytes: &[u8],
    unwrap: fn(String) -> String,
) -> Result<FileId, Box<Diagnostic>> {
    let refusal = match decode_text(bytes) {
        Ok(text) => return Ok(files.add(name, unwrap(text))),
        Err(refusal) => refusal,
    };
    let message = refusal.to_string();
    Err(Box::new(match refusal {
        NotText::Binary(before) => {
            let end = before.len()..before.len();
            Diagnostic::error(Span::new(files.add(name, before), end), message).with_help(MALFORMED_HELP)
        }
        NotText::TooLarge => Diagnostic::error(Span::new(files.add(name, String::new()), 0..0), message),
    }))
}

//! The text of a notecard's file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use lunatik_base::{Error, Result};
use lunatik_source::{MALFORMED, MALFORMED_CAUSE, MALFORMED_HELP, NotText, decode_text};

use crate::source::Source;

/// A binary file shows itself within so many bytes.
const SNIFFED_BYTES: u64 = 8 << 10;

/// Whether a file that would be a notecard by its name was not meant as one. Text with a stray NUL was.
pub fn is_binary(path: &Path) -> bool {
    let is_ending = |ending| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(ending));
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(SNIFFED_BYTES).read_to_end(&mut start));
    let is_odd = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace() && *byte != 0;
    // Its last character may be cut short.
    let is_plain =
        !start.iter().any(is_odd) && str::from_utf8(&start).err().is_none_or(|it| it.error_len().is_none());
    // UTF-16 without its mark is left to be refused by name.
    let is_utf16 = |a: u8, b: u8| a.is_ascii() && b.is_ascii() && a != 0 && b != 0;
    match start[..] {
        _ if is_ending("txt") || is_ending("notecard") => false,
        [a, 0, b, 0, ..] | [0, a, 0, b, ..] if is_utf16(a, b) => false,
        [0, 0, ..] => true,
        _ => read.is_ok() && !is_plain && matches!(decode_text(&start), Err(NotText::Binary(_))),
    }
}

pub fn text_of(source: &Source) -> Result<String> {
    let refuse = |before: &str, reason: String| {
        let line = 1 + before.matches('\n').count();
        Error::Source { label: format!("{}:{line}", source.label), reason }
    };
    let whole = decode_text(&source.bytes).map_err(|why| match &why {
        NotText::Binary(before) => refuse(before, format!("{why}; {MALFORMED_HELP}")),
        NotText::TooLarge => source.error(why),
    })?;
    let text = match whole.starts_with("Linden text version ") {
        true => unwrapped(&whole).ok_or_else(|| source.error("its \"Linden text\" wrapper is cut short"))?,
        false => 0..whole.len(),
    };
    match whole[text.clone()].find(MALFORMED) {
        Some(at) => {
            Err(refuse(&whole[..text.start + at], format!("it has {MALFORMED_CAUSE}; {MALFORMED_HELP}")))
        }
        None => Ok(whole[text].into()),
    }
}

/// Where the text lies in an asset of Second Life's. One that was edited since has a stale length.
fn unwrapped(asset: &str) -> Option<std::ops::Range<usize>> {
    let (length, rest) = asset.split_once("\nText length ")?.1.split_once('\n')?;
    let is_right = |&length: &usize| rest.get(length..).is_some_and(|end| end.trim() == "}");
    let length =
        length.trim().parse().ok().filter(is_right).or(rest.trim_end().strip_suffix('}').map(str::len))?;
    let start = asset.len() - rest.len();
    Some(start..start + length)
}

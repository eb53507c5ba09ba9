//! Operators and builtins on texts. Indices count characters.

use std::iter::successors;
use std::ops::Range;

use lunatik_lso::Dialect;
use lunatik_value::layout::FREE_BYTES;
use lunatik_value::{Result, Text, begins_with, ensure_scratch, spend_fuel, spend_on_bytes};
use memchr::memmem;

use crate::range::{Selection, from_end, select};

/// In so short a text, to try each place of a pattern's first and last bytes is faster than to prepare a search.
const SHORT_SEARCH_BYTES: usize = FREE_BYTES;

/// To pass a space costs as much as to copy so many bytes.
const SPACE_BYTES: usize = 8;

/// `left + right`
#[inline(always)]
pub fn append(mut left: Text, right: &Text) -> Result<Text> {
    left.push(right).map(|()| left)
}

/// -1, 0 or 1, by byte order.
#[inline(always)]
pub fn compare(left: &Text, right: &Text) -> i32 {
    if let order @ (-1 | 1) = left.initials().cmp(&right.initials()) as i32 {
        return order;
    }
    spend_on_bytes(left.len().min(right.len()));
    left.as_bytes().cmp(right.as_bytes()) as i32
}

/// llStringLength
#[inline(always)]
pub fn length(text: &Text) -> i32 {
    text.char_count() as i32
}

#[inline(always)]
fn keep(text: Text, selection: Selection) -> Result<Text> {
    match selection {
        Selection::Inside(kept) => text.keep(kept),
        Selection::Outside(cut) => text.remove(cut),
    }
}

/// llGetSubString
#[inline(always)]
pub fn sub_string(text: Text, start: i32, end: i32) -> Result<Text> {
    let selection = select(start, end, text.char_count());
    keep(text, selection)
}

/// llGetSubString of a text that is only borrowed.
#[inline(always)]
pub fn excerpt(text: &Text, start: i32, end: i32) -> Result<Text> {
    sub_string(text.clone(), start, end)
}

/// llGetSubString of `left + right`, as scripts pad a text to a width.
#[inline(always)]
pub fn sub_string_of_sum(left: Text, right: &Text, start: i32, end: i32) -> Result<Text> {
    #[inline(never)]
    fn of_whole_sum(left: Text, right: &Text, start: i32, end: i32) -> Result<Text> {
        sub_string(append(left, right)?, start, end)
    }
    let seam = left.char_count();
    let Selection::Inside(Range { start, end }) = select(start, end, seam + right.char_count()) else {
        return of_whole_sum(left, right, start, end);
    };
    let mut kept = left.keep(start.min(seam)..end.min(seam))?;
    kept.push_characters(right, start.saturating_sub(seam)..end.saturating_sub(seam)).map(|()| kept)
}

/// The character of that index, which may count from the end.
#[inline(always)]
fn character_at(text: &Text, index: i32) -> Option<char> {
    let index = usize::try_from(from_end(index, text.char_count())).ok()?;
    text.get(text.byte_offset(index)..)?.chars().next()
}

/// llGetSubString from an index to itself.
#[inline(always)]
pub fn character(text: &Text, index: i32) -> Result<Text> {
    match character_at(text, index) {
        Some(_) if text.char_count() == 1 => text.slice(0..text.len()),
        Some(found) => Text::new(found.encode_utf8(&mut [0; 4])),
        None => Ok(Text::EMPTY),
    }
}

/// `llGetSubString(text, index, index) == wanted`
#[inline(always)]
pub fn has_character(text: &Text, index: i32, wanted: &Text) -> bool {
    match character_at(text, index) {
        Some(found) => wanted.char_count() == 1 && wanted.starts_with(found),
        None => wanted.is_empty(),
    }
}

/// llDeleteSubString
#[inline(always)]
pub fn delete_sub_string(text: Text, start: i32, end: i32) -> Result<Text> {
    let selection = select(start, end, text.char_count());
    keep(text, selection.inverted())
}

/// llSubStringIndex
#[inline(always)]
pub fn index_of(text: &Text, pattern: &Text) -> i32 {
    let found = match pattern.as_byte() {
        Some(byte) => text.find_byte(byte),
        None => find(text, pattern),
    };
    found.map_or(-1, |offset| text.char_index(offset) as i32)
}

/// Whether llSubStringIndex gives zero.
#[inline(always)]
pub fn starts_with(text: &Text, pattern: &Text) -> bool {
    spend_on_bytes(pattern.len().min(text.len()));
    begins_with(text.as_bytes(), pattern.as_bytes())
}

#[inline(never)]
fn find(text: &Text, pattern: &Text) -> Option<usize> {
    match pattern.as_bytes() {
        [] => Some(0),
        pattern if text.len() < SHORT_SEARCH_BYTES => text.padded(|text| text.find(pattern, 0)),
        _ => find_in_long(text, pattern),
    }
}

#[inline(never)]
fn find_in_long(text: &Text, pattern: &Text) -> Option<usize> {
    let found = memmem::find(text.as_bytes(), pattern.as_bytes());
    // Text that nearly matches everywhere is many times slower to search than to copy.
    spend_on_bytes(4 * (found.unwrap_or(text.len()) + pattern.len()));
    found
}

/// llInsertString
pub fn insert(text: Text, index: i32, inserted: &Text) -> Result<Text> {
    let at = text.byte_offset(index.max(0) as usize);
    if at == text.len() {
        return append(text, inserted);
    }
    let mut result = append(text.slice(0..at)?, inserted)?;
    result.push_str(&text[at..]).map(|()| result)
}

/// llReplaceSubString
pub fn replace(text: &Text, pattern: &Text, replacement: &Text, count: i32) -> Result<Text> {
    let most = if count == 0 { usize::MAX } else { count.unsigned_abs() as usize };
    let (bytes, pattern) = (text.as_bytes(), pattern.as_bytes());
    if pattern.is_empty() || pattern.len() > bytes.len() {
        return text.slice(0..text.len());
    }
    spend_fuel(32 + bytes.len() / 2);
    if count < 0 {
        // A vector that doubles needs three times its items.
        ensure_scratch(3 * size_of::<u32>() * most.min(bytes.len() / pattern.len()))?;
        let starts: Vec<_> =
            memmem::rfind_iter(bytes, pattern).take(most).map(|start| start as u32).collect();
        replace_at(text, starts.into_iter().rev().map(|start| start as usize), pattern.len(), replacement)
    } else if bytes.len() < SHORT_SEARCH_BYTES {
        text.padded(|padded| {
            let starts =
                successors(padded.find(pattern, 0), |last| padded.find(pattern, last + pattern.len()));
            replace_at(text, starts.take(most), pattern.len(), replacement)
        })
    } else {
        replace_at(text, memmem::find_iter(bytes, pattern).take(most), pattern.len(), replacement)
    }
}

/// Replaces so many bytes from each of the starts.
#[inline(always)]
fn replace_at(text: &Text, starts: impl Iterator<Item = usize>, length: usize, with: &Text) -> Result<Text> {
    let mut starts = starts.peekable();
    if starts.peek().is_none() {
        return text.slice(0..text.len());
    }
    Text::EMPTY.write(|result| {
        let mut copied = 0;
        for start in starts {
            spend_fuel(16 + with.len() / 16);
            result.push_str(&text[copied..start])?;
            result.push(with)?;
            copied = start + length;
        }
        result.push_str(&text[copied..])
    })
}

/// White space, as the C library has it.
#[inline(always)]
pub(crate) fn is_space(byte: u8) -> bool {
    byte <= b' ' && (1u64 << b' ' | 0x1f << 9) >> byte & 1 != 0
}

/// What is left of so many bytes without the white space at the `ends` that llStringTrim names.
#[inline(always)]
fn unspaced(byte: impl Fn(usize) -> u8, length: usize, ends: i32) -> Range<usize> {
    let mut kept = 0..length;
    while ends & 1 != 0 && kept.start < length && is_space(byte(kept.start)) {
        kept.start += 1;
    }
    while ends & 2 != 0 && kept.end > kept.start && is_space(byte(kept.end - 1)) {
        kept.end -= 1;
    }
    kept
}

/// The same, if there is so little white space that it costs no fuel.
#[inline(always)]
pub fn briefly_unspaced(byte: impl Fn(usize) -> u8, length: usize, ends: i32) -> Option<Range<usize>> {
    Some(unspaced(byte, length, ends))
        .filter(|kept| SPACE_BYTES * (length + kept.start - kept.end) < FREE_BYTES)
}

#[inline(always)]
fn unspaced_for_fuel(text: &str, ends: i32) -> Range<usize> {
    let kept = unspaced(|at| text.as_bytes()[at], text.len(), ends);
    spend_on_bytes(SPACE_BYTES * (text.len() - kept.len()));
    kept
}

#[inline]
pub(crate) fn trimmed(text: &str) -> &str {
    &text[unspaced_for_fuel(text, 3)]
}

/// llStringTrim
#[inline(always)]
pub fn trim(text: Text, ends: i32) -> Result<Text> {
    let bytes = unspaced_for_fuel(&text, ends);
    // Each space is one byte.
    let end = text.char_count() - (text.len() - bytes.end);
    text.keep(bytes.start..end)
}

/// Capitals that Mono does not pair as Unicode now does, since its tables are older. The facts are from
/// LSL-PyOptimizer.
#[rustfmt::skip]
const NEWER_CAPITALS: [(u32, u32); 19] = [
    (0x1a6, 0x1a6), (0x1f6, 0x1f8), (0x218, 0x37f), (0x3cf, 0x3e0), (0x3f7, 0x400), (0x40d, 0x40d), (0x48a, 0x48e),
    (0x4c0, 0x4c0), (0x4c5, 0x4c5), (0x4c9, 0x4c9), (0x4cd, 0x4cd), (0x4ec, 0x4ec), (0x4f6, 0x4f6), (0x4fa, 0x52e),
    (0x10a0, 0x1cbf), (0x1efa, 0x1efe), (0x2132, 0x2132), (0x2183, 0x2183), (0x2c00, 0xff20),
];

/// Whether Mono takes two letters for each other's case.
fn is_pair(capital: char, small: char) -> bool {
    let is_newer = |&(first, last): &(u32, u32)| (first..=last).contains(&capital.into());
    capital.len_utf16() == 1
        && !NEWER_CAPITALS.iter().any(is_newer)
        && capital.to_lowercase().eq([small])
        && small.to_uppercase().eq([capital])
}

fn capital_of(letter: char) -> char {
    if letter.is_ascii() {
        return letter.to_ascii_uppercase();
    }
    let is_known = |&capital: &char| capital != letter && (letter == 'ς' || is_pair(capital, letter));
    letter.to_uppercase().next().filter(is_known).unwrap_or(letter)
}

fn small_of(letter: char) -> char {
    match letter {
        ..='\x7f' => letter.to_ascii_lowercase(),
        // Old Georgian capitals become today's letters, which have no capitals.
        '\u{10a0}'..='\u{10c5}' => character_of(u32::from(letter) + 0x30),
        _ => letter.to_lowercase().next().filter(|&it| it != letter && is_pair(letter, it)).unwrap_or(letter),
    }
}

#[inline(never)]
fn recase(text: Text, change: fn(char) -> char) -> Result<Text> {
    ensure_scratch(3 * text.len())?;
    spend_fuel(24 * text.char_count());
    let changed: String = text.chars().map(change).collect();
    if changed == text.as_str() { Ok(text.with_key_mark(false)) } else { Text::new(&changed) }
}

/// llToUpper
#[inline]
pub fn to_upper(text: Text, dialect: Dialect) -> Result<Text> {
    if text.is_ascii() || dialect == Dialect::Lso {
        text.with_ascii_case(true)
    } else {
        recase(text, capital_of)
    }
}

/// llToLower
#[inline]
pub fn to_lower(text: Text, dialect: Dialect) -> Result<Text> {
    if text.is_ascii() || dialect == Dialect::Lso {
        text.with_ascii_case(false)
    } else {
        recase(text, small_of)
    }
}

/// The character of that code, or U+FFFD if a text may not hold it.
#[inline]
pub fn character_of(code: u32) -> char {
    char::from_u32(code)
        .filter(|_| !matches!(code, 0 | 0xfffe | 0xffff))
        .unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// llChar
#[inline]
pub fn from_code(code: i32) -> Result<Text> {
    match code {
        0 => Ok(Text::EMPTY),
        1..0x80 => Ok(Text::from_packed(code as u64, 1)),
        _ => Text::new(character_of(code as u32).encode_utf8(&mut [0; 4])),
    }
}

/// llOrd
#[inline]
pub fn code_at(text: &Text, index: i32) -> i32 {
    character_at(text, index).map_or(0, |character| character as i32)
}

/// llGetExperienceErrorMessage
pub fn experience_error(code: i32) -> Result<Text> {
    const MESSAGES: [&str; 19] = [
        "no error",
        "exceeded throttle",
        "experiences are disabled",
        "invalid parameters",
        "operation not permitted",
        "script not associated with an experience",
        "not found",
        "invalid experience",
        "experience is disabled",
        "experience is suspended",
        "unknown error",
        "experience data quota exceeded",
        "key-value store is disabled",
        "key-value store communication failed",
        "key doesn't exist",
        "retry update",
        "experience content rating too high",
        "not allowed to run in current location",
        "experience permissions request timed out",
    ];
    Text::new(MESSAGES.get(code as usize).unwrap_or(&"unknown error id"))
}

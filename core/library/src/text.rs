//! Operators and builtins on texts. Indices count characters.

use std::ops::Range;

use lunatik_lso::Dialect;
use lunatik_value::{Result, Text, ensure_available, ensure_scratch, spend_fuel, spend_on_bytes};
use memchr::memmem;

use crate::range::{Selection, from_end, select};

/// `left + right`
#[inline(always)]
pub fn append(mut left: Text, right: &Text) -> Result<Text> {
    left.push(right).map(|()| left)
}

/// -1, 0 or 1, by byte order.
pub fn compare(left: &Text, right: &Text) -> i32 {
    spend_on_bytes(left.len().min(right.len()));
    left.as_bytes().cmp(right.as_bytes()) as i32
}

/// llStringLength
#[inline(always)]
pub fn length(text: &Text) -> i32 {
    text.char_count() as i32
}

fn byte_range(text: &Text, characters: Range<usize>) -> Range<usize> {
    text.byte_offset(characters.start)..text.byte_offset(characters.end)
}

#[inline(always)]
fn keep(text: &Text, selection: Selection) -> Result<Text> {
    match selection {
        Selection::Inside(kept) => text.slice(byte_range(text, kept)),
        Selection::Outside(cut) if cut.start == 0 => text.slice(text.byte_offset(cut.end)..text.len()),
        Selection::Outside(cut) => {
            let cut = byte_range(text, cut);
            append(text.slice(0..cut.start)?, &text.slice(cut.end..text.len())?)
        }
    }
}

/// llGetSubString
#[inline]
pub fn sub_string(text: &Text, start: i32, end: i32) -> Result<Text> {
    keep(text, select(start, end, text.char_count()))
}

/// llGetSubString from an index to itself.
#[inline(always)]
pub fn character(text: &Text, index: i32) -> Result<Text> {
    if !text.is_ascii() {
        return sub_string(text, index, index);
    }
    let byte = usize::try_from(from_end(index, text.len())).ok().and_then(|at| text.as_bytes().get(at));
    Ok(byte.map_or(Text::EMPTY, |&byte| Text::from_packed(byte.into(), 1)))
}

/// llDeleteSubString
#[inline]
pub fn delete_sub_string(text: &Text, start: i32, end: i32) -> Result<Text> {
    keep(text, select(start, end, text.char_count()).inverted())
}

/// llSubStringIndex
#[inline(always)]
pub fn index_of(text: &Text, pattern: &Text) -> i32 {
    match pattern.as_byte() {
        Some(byte) if text.is_ascii() => {
            let found = text.find_byte(byte);
            spend_on_bytes(text.len());
            found.map_or(-1, |offset| offset as i32)
        }
        _ => index_of_any(text, pattern),
    }
}

#[inline(never)]
fn index_of_any(text: &Text, pattern: &Text) -> i32 {
    let found = memmem::find(text.as_bytes(), pattern.as_bytes());
    // Text that nearly matches everywhere is many times slower to search than to copy.
    spend_on_bytes(4 * (found.unwrap_or(text.len()) + pattern.len()));
    found.map_or(-1, |offset| text.char_index(offset) as i32)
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
    // A vector that doubles needs three times its items.
    ensure_scratch(3 * size_of::<u32>() * most.min(bytes.len() / pattern.len()))?;
    let mut starts: Vec<u32> = Vec::new();
    if count < 0 {
        starts.extend(memmem::rfind_iter(bytes, pattern).take(most).map(|start| start as u32));
        starts.reverse();
    } else {
        starts.extend(memmem::find_iter(bytes, pattern).take(most).map(|start| start as u32));
    }
    spend_fuel(32 + bytes.len() / 2 + 16 * starts.len());
    if starts.is_empty() {
        return text.slice(0..text.len());
    }
    let length = bytes.len() - starts.len() * pattern.len() + starts.len() * replacement.len();
    // Scratch as long as the argument is always allowed.
    ensure_available(length.saturating_sub(bytes.len()))?;
    ensure_scratch(length)?;
    let mut result = String::with_capacity(length);
    let mut copied = 0;
    for start in starts {
        result.extend([&text[copied..start as usize], replacement]);
        copied = start as usize + pattern.len();
    }
    Text::new(&(result + &text[copied..]))
}

/// White space, as the C library has it.
#[inline]
pub(crate) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | 9..=13)
}

/// What is left without the white space at the chosen ends.
fn unspaced(text: &str, trims_head: bool, trims_tail: bool) -> Range<usize> {
    let head = text.bytes().take_while(|&byte| trims_head && is_space(byte)).count();
    let tail = text[head..].bytes().rev().take_while(|&byte| trims_tail && is_space(byte)).count();
    spend_fuel(head + tail);
    head..text.len() - tail
}

pub(crate) fn trimmed(text: &str) -> &str {
    &text[unspaced(text, true, true)]
}

/// llStringTrim
pub fn trim(text: &Text, ends: i32) -> Result<Text> {
    text.slice(unspaced(text, ends & 1 != 0, ends & 2 != 0))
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
    let is_known = |&capital: &char| capital != letter && (letter == 'ς' || is_pair(capital, letter));
    letter.to_uppercase().next().filter(is_known).unwrap_or(letter)
}

fn small_of(letter: char) -> char {
    match letter {
        // Old Georgian capitals become today's letters, which have no capitals.
        '\u{10a0}'..='\u{10c5}' => character_of(u32::from(letter) + 0x30),
        _ => letter.to_lowercase().next().filter(|&it| it != letter && is_pair(letter, it)).unwrap_or(letter),
    }
}

#[inline(always)]
fn recase(
    text: &Text,
    dialect: Dialect,
    ascii: impl Fn(&str) -> String,
    unicode: impl Fn(char) -> char,
) -> Result<Text> {
    ensure_scratch(if text.is_ascii() { 1 } else { 3 } * text.len())?;
    let changed = if dialect == Dialect::Lso || text.is_ascii() {
        spend_fuel(16 + text.len() / 8);
        ascii(text)
    } else {
        spend_fuel(24 * text.char_count());
        text.chars().map(unicode).collect()
    };
    if changed == text.as_str() { text.slice(0..text.len()) } else { Text::new(&changed) }
}

/// llToUpper
pub fn to_upper(text: &Text, dialect: Dialect) -> Result<Text> {
    recase(text, dialect, str::to_ascii_uppercase, capital_of)
}

/// llToLower
pub fn to_lower(text: &Text, dialect: Dialect) -> Result<Text> {
    recase(text, dialect, str::to_ascii_lowercase, small_of)
}

/// The character of that code, or U+FFFD if a text may not hold it.
pub(crate) fn character_of(code: u32) -> char {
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
    let Ok(index) = usize::try_from(from_end(index, text.char_count())) else { return 0 };
    text[text.byte_offset(index)..].chars().next().map_or(0, |character| character as i32)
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

//! LSL's values as JSON text. It is written into a metered text, as a list may hold one long string
//! many times.

use lunatik_lso::Dialect;
use lunatik_value::{Element, Item, List, Result, Text, Writer, ensure_scratch, spend_fuel};

use super::cursor::{Cursor, Step, find_any, follow, for_each_member};
use super::{
    ARRAY, BYTE_FUEL, Container, DELETE, ESCAPES, INVALID, OBJECT, STEP_SCRATCH_BYTES, WORDS, is_wrapped,
};
use crate::cast::write_element;
use crate::long_texts::{Memo, ensure_memo, long_text};
use crate::text::trimmed;

/// JSON_APPEND
const APPEND: i32 = -1;

const MAY_BE_ESCAPED: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < table.len() {
        table[byte] = matches!(byte as u8, ..b' ' | b'"' | b'\\' | b'/');
        byte += 1;
    }
    table
};

#[inline(always)]
fn write_byte(to: &mut Writer, ascii: u8) -> Result<()> {
    to.push(&Text::from_packed(ascii.into(), 1))
}

fn write_quoted(to: &mut Writer, content: &str) -> Result<()> {
    spend_fuel(BYTE_FUEL * content.len());
    write_byte(to, b'"')?;
    let mut written = 0;
    for (at, byte) in content.bytes().enumerate().filter(|&(_, byte)| MAY_BE_ESCAPED[usize::from(byte)]) {
        let letter = match byte {
            b'"' | b'\\' | b'/' => Some(byte),
            ..b' ' => ESCAPES.iter().find(|(_, meant)| *meant as u8 == byte).map(|(letter, _)| *letter as u8),
            _ => None,
        };
        if let Some(letter) = letter {
            spend_fuel(12);
            to.push_str(&content[written..at])?;
            to.push(&Text::from_packed(u64::from(letter) << 8 | u64::from(b'\\'), 2))?;
            written = at + 1;
        }
    }
    to.push_str(&content[written..])?;
    write_byte(to, b'"')
}

/// Quotes a string, unless it looks like JSON already.
fn write_string(to: &mut Writer, string: &str) -> Result<()> {
    let string = trimmed(string);
    match WORDS.iter().find(|(word, constant)| string == *word || string == *constant) {
        Some((word, _)) => to.push_str(word),
        None if Container::of(string).is_some() || is_wrapped(string, b'"', b'"') => to.push_str(string),
        None => write_quoted(to, string),
    }
}

fn write_item<'a>(to: &mut Writer, item: &'a Item, is_key: bool, trims: &mut Memo<&'a str>) -> Result<()> {
    match item.get() {
        // White space adds nothing to the result, so the memory limit does not bound the reading of it.
        Element::String(string) if !is_key && long_text(item).is_some() => {
            write_string(to, trims.get(string, || trimmed(string)))
        }
        Element::String(string) if !is_key => write_string(to, string),
        Element::String(text) | Element::Key(text) => write_quoted(to, text),
        number @ (Element::Integer(_) | Element::Float(_)) if !is_key => {
            write_element(to, number, Dialect::Lso)
        }
        other => {
            write_byte(to, b'"')?;
            write_element(to, other, Dialect::Lso)?;
            write_byte(to, b'"')
        }
    }
}

/// llList2Json, which writes floats as C does in both dialects.
pub fn from_list(kind: &Text, list: &List) -> Result<Text> {
    let container = match kind.as_str() {
        ARRAY => Container::Array,
        OBJECT if list.len().is_multiple_of(2) => Container::Object,
        _ => return Text::new(INVALID),
    };
    spend_fuel(24 * list.len());
    ensure_memo(list)?;
    let (is_object, mut trims) = (container == Container::Object, Memo::default());
    Text::EMPTY.write(|json| {
        write_byte(json, container.opener())?;
        for (index, item) in list.iter().enumerate() {
            if index > 0 {
                write_byte(json, if is_object && index % 2 == 1 { b':' } else { b',' })?;
            }
            write_item(json, item, is_object && index % 2 == 0, &mut trims)?;
        }
        write_byte(json, container.closer())
    })
}

/// Whether it is a number by JSON's own grammar.
fn is_strict_number(text: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    [whole, fraction, exponent.strip_prefix(['+', '-']).unwrap_or(exponent)].into_iter().all(is_digits)
        && (whole == "0" || !whole.starts_with('0'))
}

/// Copies a part of JSON text without the white space between its tokens.
fn write_compact(to: &mut Writer, json: &str) -> Result<()> {
    spend_fuel(BYTE_FUEL * json.len());
    let (mut written, mut at) = (0, 0);
    // Only the strings before some white space need be passed, to tell whether it is inside one.
    while let Some(space) = find_any(json.as_bytes(), at, b" \t\n\x0b\x0c\r") {
        while let Some(quote) = json.as_bytes().get(..space).and_then(|before| find_any(before, at, b"\"")) {
            at = quote + Cursor::new(&json[quote..]).string().map_or(json.len() - quote, str::len);
        }
        if at <= space {
            to.push_str(&json[written..space])?;
            (written, at) = (space + 1, space + 1);
        }
    }
    to.push_str(&json[written..])
}

/// Writes `value` as a new member at `steps` of a container that is open and has `count` members, and closes
/// that. Says whether the steps allow it.
fn write_new(to: &mut Writer, steps: &[Step], mut count: usize, value: &str) -> Result<bool> {
    for (depth, step) in steps.iter().enumerate() {
        if depth > 0 {
            write_byte(to, step.container().opener())?;
        } else if count > 0 {
            write_byte(to, b',')?;
        }
        match *step {
            Step::Index(index) if index == APPEND || usize::try_from(index) == Ok(count) => {}
            Step::Index(_) => return Ok(false),
            Step::Key(key) => write_quoted(to, key).and_then(|()| write_byte(to, b':'))?,
        }
        count = 0;
    }
    spend_fuel(value.len());
    if is_strict_number(value) { to.push_str(value) } else { write_string(to, value) }?;
    steps.iter().rev().try_for_each(|step| write_byte(to, step.container().closer())).map(|()| true)
}

/// Writes what takes the place of `old` when `value` is put at `steps` within it.
fn write_changed(to: &mut Writer, old: &str, steps: &[Step], value: &str) -> Result<bool> {
    let mut count = 0;
    match steps.first().map(|step| step.container()) {
        Some(container) if Container::of(old) == Some(container) => {
            let Some(members) = for_each_member(old, container, |_, _, _| Ok(()))? else { return Ok(false) };
            count = members;
            write_compact(to, &old[..old.len() - 1])?;
        }
        Some(container) => write_byte(to, container.opener())?,
        None => {}
    }
    write_new(to, steps, count, value)
}

/// Writes a container without the members that `step` names. Says whether there were any.
fn write_without(to: &mut Writer, old: &str, step: Step) -> Result<bool> {
    let Some(container) = Container::of(old).filter(|&kind| kind == step.container()) else {
        return Ok(false);
    };
    write_byte(to, container.opener())?;
    let mut kept = 0;
    let count = for_each_member(old, container, |index, key, value| {
        if step.selects(index, key) {
            return Ok(());
        }
        to.push_str(if kept > 0 { "," } else { "" })?;
        kept += 1;
        to.push_str(key)?;
        to.push_str(if key.is_empty() { "" } else { ":" })?;
        write_compact(to, value)
    })?;
    write_byte(to, container.closer()).map(|()| count.is_some_and(|count| kept < count))
}

fn changed(json: &str, path: &[Item], value: &str) -> Result<Option<Text>> {
    spend_fuel(16 * path.len());
    ensure_scratch(STEP_SCRATCH_BYTES * path.len())?;
    let Some(steps) = path.iter().map(Step::of).collect::<Option<Vec<_>>>() else { return Ok(None) };
    let deletes = value == DELETE;
    let Some(followed) = path.len().checked_sub(deletes.into()) else { return Ok(None) };
    let Some((depth, old)) = follow(json, &path[..followed]) else { return Ok(None) };
    let mut is_valid = false;
    let result = Text::EMPTY.write(|result| {
        write_compact(result, &json[..old.start])?;
        is_valid = if deletes {
            depth == followed && write_without(result, &json[old.clone()], steps[depth])?
        } else {
            write_changed(result, &json[old.clone()], &steps[depth..], value)?
        };
        if is_valid { write_compact(result, &json[old.end..]) } else { Ok(()) }
    })?;
    Ok(is_valid.then_some(result))
}

/// llJsonSetValue
pub fn set(json: &Text, path: &List, value: &Text) -> Result<Text> {
    changed(trimmed(json), path, trimmed(value))?.map_or_else(|| Text::new(INVALID), Ok)
}

//! JSON text as LSL's values.

use lunatik_value::{Item, List, Result, Text, ensure_scratch, spend_fuel};

use super::cursor::{Cursor, find_any, follow, for_each_member, unescaped};
use super::{ARRAY, BYTE_FUEL, Container, INVALID, NUMBER, OBJECT, STEP_SCRATCH_BYTES, STRING, WORDS};
use crate::scan;
use crate::text::trimmed;

/// Takes `01`, `1.` and `.5` too.
fn is_number(value: &str) -> bool {
    let unsigned = value.strip_prefix('-').unwrap_or(value);
    unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.')
        && (unsigned.bytes().all(|byte| byte.is_ascii_digit()) || unsigned.parse::<f32>().is_ok())
}

/// The constant that names the type of a value.
fn type_of(value: &str) -> &'static str {
    match Container::of(value) {
        Some(Container::Array) => ARRAY,
        Some(Container::Object) => OBJECT,
        None if value.starts_with('"') && Cursor::new(value).string() == Some(value) => STRING,
        None if is_number(value) => NUMBER,
        None => WORDS.iter().find(|(word, _)| *word == value).map_or(INVALID, |(_, constant)| constant),
    }
}

fn content(string: &str) -> Result<Text> {
    if find_any(string.as_bytes(), 0, b"\\").is_some() {
        spend_fuel(BYTE_FUEL * string.len());
        ensure_scratch(3 * string.len())?;
        Text::new(&unescaped(string).collect::<String>())
    } else {
        Text::new(&string[1..string.len() - 1])
    }
}

/// The value at a path as it is written, or nothing.
fn at<'a>(json: &'a str, path: &List) -> Result<&'a str> {
    ensure_scratch(STEP_SCRATCH_BYTES * path.len())?;
    let json = trimmed(json);
    Ok(follow(json, path).filter(|(depth, _)| *depth == path.len()).map_or("", |(_, value)| &json[value]))
}

/// llJsonValueType
pub fn value_type(json: &Text, path: &List) -> Result<Text> {
    Text::new(type_of(at(json, path)?))
}

/// llJsonGetValue
pub fn get(json: &Text, path: &List) -> Result<Text> {
    let value = at(json, path)?;
    match type_of(value) {
        STRING => content(value),
        ARRAY | OBJECT | NUMBER if value.len() == json.len() => json.slice(0..json.len()),
        ARRAY | OBJECT | NUMBER => Text::new(value),
        constant => Text::new(constant),
    }
}

fn item(value: &str) -> Result<Item> {
    spend_fuel(24);
    Ok(match type_of(value) {
        NUMBER if value.contains(['.', 'e', 'E']) => Item::float(scan::float(value)),
        // Through a double, so that what is out of range saturates.
        NUMBER => Item::integer(value.parse::<f64>().unwrap_or(0.0) as i32),
        STRING => Item::text(content(value)?),
        ARRAY | OBJECT | INVALID => Item::text(Text::new(value)?),
        constant => Item::text(Text::new(constant)?),
    })
}

/// llJson2List
pub fn to_list(json: &Text) -> Result<List> {
    spend_fuel(json.len());
    let json = trimmed(json);
    let mut list = List::EMPTY;
    if let Some(container) = Container::of(json) {
        let count = for_each_member(json, container, |_, key, value| {
            if container == Container::Object {
                list.push(Item::text(content(key)?))?;
            }
            list.push(item(value)?)
        })?;
        if count.is_none() {
            list = List::EMPTY;
            list.push(Item::text(Text::new(INVALID)?))?;
        }
    } else if !json.is_empty() {
        list.push(item(json)?)?;
    }
    Ok(list)
}

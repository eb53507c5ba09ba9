//! Regular expressions for glue, which can be given a stranger's pattern: nothing backtracks, and a pattern's size
//! and a call's time are limited. No compiled pattern outlives its call, so none holds memory outside Lua's limit.

use mlua::{LuaString, Table};
use regex_lite::{Regex, RegexBuilder};

use super::native::Exports;
use super::{Glue, fence};
use crate::observe::processor_nanoseconds;
use crate::state::Held;
use crate::{Error, Result};

/// About a thousand steps, each of which may be taken for every character of the text.
const COMPILED_BYTES: usize = 32 << 10;
/// A pattern is parsed whole before its compiled size is known.
const PATTERN_BYTES: usize = 16 << 10;
/// The search of one text cannot be interrupted, so its length times the compiled size is bounded.
const LARGEST_PRODUCT: usize = 1 << 30;
/// The processor time after which a call starts no further search.
const CALL_NANOSECONDS: u64 = 250_000_000;

pub(super) fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("grep", grep)?;
    exports.add("search", search)
}

fn compile(pattern: &LuaString, texts: &Table) -> Result<Regex> {
    let pattern = pattern.to_string_lossy();
    if pattern.len() > PATTERN_BYTES {
        return Err(Error::Argument(format!("bad pattern: it has more than {PATTERN_BYTES} bytes")));
    }
    let build = |bytes| RegexBuilder::new(&pattern).size_limit(bytes).build();
    let regex = build(COMPILED_BYTES).map_err(|error| Error::Argument(format!("bad pattern: {error}")))?;
    let lengths = texts.sequence_values::<LuaString>().flatten().map(|text| text.as_bytes().len());
    match lengths.max() {
        Some(longest) if longest > LARGEST_PRODUCT / COMPILED_BYTES => build(LARGEST_PRODUCT / longest)
            .map_err(|_| Error::Argument(format!("the pattern is too large for a text of {longest} bytes"))),
        _ => Ok(regex),
    }
}

/// Gives a function that fails once the call has had its time.
fn timekeeper() -> impl Fn() -> Result<()> {
    let deadline = processor_nanoseconds() + CALL_NANOSECONDS;
    move || match fence::is_overdue() || processor_nanoseconds() > deadline {
        true => Err(Error::Argument("the search took too long".into())),
        false => Ok(()),
    }
}

fn grep(_: Held, glue: &Glue, (pattern, texts): (LuaString, Table)) -> Result<Table> {
    let (regex, found, keep_time) = (compile(&pattern, &texts)?, glue.lua.create_table()?, timekeeper());
    for text in texts.sequence_values::<LuaString>() {
        keep_time()?;
        let text = text?;
        if regex.is_match(&text.to_string_lossy()) {
            found.raw_push(text)?;
        }
    }
    Ok(found)
}

fn search(
    _: Held,
    glue: &Glue,
    (pattern, texts, skip, most): (LuaString, Table, usize, usize),
) -> Result<Table> {
    let (regex, found, keep_time) = (compile(&pattern, &texts)?, glue.lua.create_table()?, timekeeper());
    let mut total = 0;
    for (index, text) in texts.sequence_values::<LuaString>().enumerate() {
        keep_time()?;
        let text = text?.to_string_lossy();
        let (mut counted, mut column) = (0, 0);
        for hit in regex.find_iter(&text) {
            keep_time()?;
            if total >= skip && total - skip < most {
                (counted, column) = (hit.start(), column + text[counted..hit.start()].chars().count());
                let length = hit.as_str().chars().count();
                let fields = [("index", index + 1), ("column", column + 1), ("length", length)];
                found.raw_push(glue.lua.create_table_from(fields)?)?;
            }
            total += 1;
        }
    }
    found.raw_set("total", total)?;
    Ok(found)
}

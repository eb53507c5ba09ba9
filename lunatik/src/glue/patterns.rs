//! Regular expressions for glue, which can be given a stranger's pattern: nothing backtracks, and a pattern's size
//! and a call's time are limited. No compiled pattern outlives its call, so none holds memory outside Lua's limit.

use mlua::{LuaString, Table};
use regex_lite::{Regex, RegexBuilder};

use super::native::Exports;
use super::owners::Owner;
use super::{Glue, fence};
use crate::observe::processor_nanoseconds;
use crate::state::Held;
use crate::{Error, Result};

/// About a thousand steps, each of which may be taken for every character of the text.
const COMPILED_BYTES: usize = 32 << 10;
/// A pattern is parsed whole before its compiled size is known.
const PATTERN_BYTES: usize = 16 << 10;
/// Reading the clock costs more than searching a short text.
const BYTES_BETWEEN_CLOCKS: usize = 256;

/// How much one call may search.
#[derive(Clone, Copy)]
struct Allowance {
    /// The search of one text cannot be interrupted, so its length times the compiled size is bounded.
    product: usize,
    /// The processor time after which no further search starts.
    nanoseconds: u64,
}

impl Allowance {
    /// The world searches for scripts, none of which may hold up its neighbours.
    fn of(glue: &Glue) -> Self {
        match glue.owner() {
            Owner::WORLD => Self { product: 100_000_000, nanoseconds: 20_000_000 },
            _ => Self { product: 1 << 30, nanoseconds: 250_000_000 },
        }
    }
}

pub(super) fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("grep", grep)?;
    exports.add("search", search)
}

fn compile(pattern: &LuaString, texts: &Table, allowance: Allowance) -> Result<Regex> {
    let pattern = pattern.to_string_lossy();
    if pattern.len() > PATTERN_BYTES {
        return Err(Error::Argument(format!("bad pattern: it has more than {PATTERN_BYTES} bytes")));
    }
    let build = |bytes| RegexBuilder::new(&pattern).size_limit(bytes).build();
    let regex = build(COMPILED_BYTES).map_err(|error| Error::Argument(format!("bad pattern: {error}")))?;
    let lengths = texts.sequence_values::<LuaString>().flatten().map(|text| text.as_bytes().len());
    match lengths.max() {
        Some(longest) if longest > allowance.product / COMPILED_BYTES => build(allowance.product / longest)
            .map_err(|_| Error::Argument(format!("the pattern is too large for a text of {longest} bytes"))),
        _ => Ok(regex),
    }
}

/// Gives a function to call with the bytes of each search, which fails once the call has had its time.
fn timekeeper(allowance: Allowance) -> impl FnMut(usize) -> Result<()> {
    let (deadline, mut searched) = (processor_nanoseconds() + allowance.nanoseconds, 0);
    move |bytes| {
        searched += bytes + 1;
        if searched >= BYTES_BETWEEN_CLOCKS {
            searched = 0;
            if fence::is_overdue() || processor_nanoseconds() > deadline {
                return Err(Error::Argument("the search took too long".into()));
            }
        }
        Ok(())
    }
}

fn grep(_: Held, glue: &Glue, (pattern, texts): (LuaString, Table)) -> Result<Table> {
    let allowance = Allowance::of(glue);
    let (mut keep_time, regex) = (timekeeper(allowance), compile(&pattern, &texts, allowance)?);
    let found = glue.lua.create_table()?;
    for text in texts.sequence_values::<LuaString>() {
        let text = text?;
        keep_time(text.as_bytes().len())?;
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
    let allowance = Allowance::of(glue);
    let (mut keep_time, regex) = (timekeeper(allowance), compile(&pattern, &texts, allowance)?);
    let found = glue.lua.create_table()?;
    let mut total = 0;
    for (index, text) in texts.sequence_values::<LuaString>().enumerate() {
        let text = text?.to_string_lossy();
        keep_time(text.len())?;
        let (mut counted, mut column) = (0, 0);
        for hit in regex.find_iter(&text) {
            keep_time(text.len() - hit.end())?;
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

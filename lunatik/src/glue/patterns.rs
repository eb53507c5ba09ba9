//! Regular expressions for glue, which can be given a stranger's pattern: nothing backtracks, and a pattern's size
//! is limited. No compiled pattern outlives its call, so none holds memory outside Lua's limit.

use mlua::{LuaString, Table};
use regex_lite::{Regex, RegexBuilder};

use super::native::Exports;
use super::{Glue, fence};
use crate::state::Held;
use crate::{Error, Result};

/// About a thousand steps, each of which may be taken for every character of the text.
const COMPILED_BYTES: usize = 32 << 10;

pub(super) fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("grep", grep)?;
    exports.add("search", search)
}

fn compile(pattern: &LuaString) -> Result<Regex> {
    let built = RegexBuilder::new(&pattern.to_string_lossy()).size_limit(COMPILED_BYTES).build();
    built.map_err(|error| Error::Argument(format!("bad pattern: {error}")))
}

fn keep_time() -> Result<()> {
    if fence::is_overdue() { Err(Error::Argument("the search took too long".into())) } else { Ok(()) }
}

fn grep(_: Held, glue: &Glue, (pattern, texts): (LuaString, Table)) -> Result<Table> {
    let (regex, found) = (compile(&pattern)?, glue.lua.create_table()?);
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
    let (regex, found, mut total) = (compile(&pattern)?, glue.lua.create_table()?, 0);
    for (index, text) in texts.sequence_values::<LuaString>().enumerate() {
        keep_time()?;
        let text = text?.to_string_lossy();
        for hit in regex.find_iter(&text) {
            keep_time()?;
            if total >= skip && total - skip < most {
                let (column, length) = (text[..hit.start()].chars().count(), hit.as_str().chars().count());
                let fields = [("index", index + 1), ("column", column + 1), ("length", length)];
                found.raw_push(glue.lua.create_table_from(fields)?)?;
            }
            total += 1;
        }
    }
    found.raw_set("total", total)?;
    Ok(found)
}

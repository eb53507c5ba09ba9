//! Regular expressions for glue, which can be given a stranger's pattern.

use lunatik_base::Result;
use lunatik_state::Context;
use lunatik_state::patterns::{self, Match, SearchLimits, Searcher};
use mlua::{LuaString, Table};

use crate::expect;
use crate::exports::Exports;
use crate::glue::Glue;
use crate::vm::fence;

const LIMITS: SearchLimits =
    SearchLimits { product: 1 << 30, nanoseconds: 250_000_000, is_overdue: fence::is_overdue };

pub fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("script_pattern", |_, _, written| {
        Ok(patterns::translate(&expect::text(&written, "the pattern")?))
    })?;
    exports.add("grep", grep)?;
    exports.add("search", search)
}

fn searcher_for(pattern: &LuaString, texts: &Table) -> Result<Searcher> {
    let lengths = texts.sequence_values::<LuaString>().flatten().map(|text| text.as_bytes().len());
    Searcher::new(&pattern.to_string_lossy(), lengths.max().unwrap_or(0), LIMITS)
}

fn grep(_: Context, glue: &Glue, (pattern, texts): (LuaString, Table)) -> Result<Table> {
    let (mut searcher, found) = (searcher_for(&pattern, &texts)?, glue.lua.create_table()?);
    for text in texts.sequence_values::<LuaString>() {
        let text = text?;
        if searcher.is_match(&text.to_string_lossy())? {
            found.raw_push(text)?;
        }
    }
    Ok(found)
}

fn search(
    _: Context,
    glue: &Glue,
    (pattern, texts, skip, most): (LuaString, Table, usize, usize),
) -> Result<Table> {
    let (mut searcher, found, mut total) = (searcher_for(&pattern, &texts)?, glue.lua.create_table()?, 0);
    for (index, text) in texts.sequence_values::<LuaString>().enumerate() {
        searcher.for_each_match(&text?.to_string_lossy(), |Match { column, length }| {
            if total >= skip && total - skip < most {
                let fields = [("index", index + 1), ("column", column + 1), ("length", length)];
                found.raw_push(glue.lua.create_table_from(fields)?)?;
            }
            total += 1;
            Ok(())
        })?;
    }
    found.raw_set("total", total)?;
    Ok(found)
}

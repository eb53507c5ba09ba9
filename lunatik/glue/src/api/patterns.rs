//! Regular expressions for glue, which can be given a stranger's pattern: nothing backtracks, and a pattern's size
//! and a call's time are limited. No compiled pattern outlives its call, so none holds memory outside Lua's limit.

use lunatik_base::{Error, Result};
use lunatik_library::pattern;
use lunatik_state::{Context, processor_nanoseconds};
use mlua::{LuaString, Table};
use regex_lite::{Regex, RegexBuilder};

use crate::expect;
use crate::exports::Exports;
use crate::glue::Glue;
use crate::registered::Owner;
use crate::vm::fence;

/// About a thousand steps, each of which may be taken for every character of the text.
const COMPILED_BYTES: usize = 32 << 10;
/// A pattern is parsed whole before its compiled size is known.
const PATTERN_BYTES: usize = 16 << 10;
/// Reading the clock costs more than searching a short text.
const BYTES_BETWEEN_CLOCKS: usize = 256;

/// How much one call may search.
#[derive(Clone, Copy)]
struct SearchLimits {
    /// The search of one text cannot be interrupted, so its length times the compiled size is bounded.
    product: usize,
    /// The processor time after which no further search starts.
    nanoseconds: u64,
}

impl SearchLimits {
    /// The world searches for scripts, none of which may hold up its neighbours.
    fn of(glue: &Glue) -> Self {
        match glue.owner() {
            Owner::WORLD => Self { product: 100_000_000, nanoseconds: 20_000_000 },
            _ => Self { product: 1 << 30, nanoseconds: 250_000_000 },
        }
    }
}

pub fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("script_pattern", |_, _, written| {
        // One that is too long is refused where it is used.
        let written = expect::text(&written, "the pattern")?;
        Ok(if written.len() > PATTERN_BYTES { written } else { pattern::translate(&written) })
    })?;
    exports.add("grep", grep)?;
    exports.add("search", search)
}

/// A compiled pattern, and the time that its call has left.
struct Searcher {
    regex: Regex,
    deadline: u64,
    bytes_since_clock: usize,
}

impl Searcher {
    fn new(glue: &Glue, pattern: &LuaString, texts: &Table) -> Result<Self> {
        let (limits, pattern) = (SearchLimits::of(glue), pattern.to_string_lossy());
        let deadline = processor_nanoseconds() + limits.nanoseconds;
        ensure!(pattern.len() <= PATTERN_BYTES, "bad pattern: it has more than {PATTERN_BYTES} bytes");
        let build = |bytes| RegexBuilder::new(&pattern).size_limit(bytes).build();
        let regex =
            build(COMPILED_BYTES).map_err(|error| Error::Argument(format!("bad pattern: {error}")))?;
        let lengths = texts.sequence_values::<LuaString>().flatten().map(|text| text.as_bytes().len());
        let regex = match lengths.max() {
            Some(longest) if longest > limits.product / COMPILED_BYTES => build(limits.product / longest)
                .map_err(|_| {
                    Error::Argument(format!("the pattern is too large for a text of {longest} bytes"))
                })?,
            _ => regex,
        };
        Ok(Self { regex, deadline, bytes_since_clock: 0 })
    }

    /// Counts a search of so many bytes, and fails once the call has had its time.
    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.bytes_since_clock += bytes + 1;
        if self.bytes_since_clock >= BYTES_BETWEEN_CLOCKS {
            self.bytes_since_clock = 0;
            ensure!(
                !fence::is_overdue() && processor_nanoseconds() <= self.deadline,
                "the search took too long"
            );
        }
        Ok(())
    }
}

fn grep(_: Context, glue: &Glue, (pattern, texts): (LuaString, Table)) -> Result<Table> {
    let (mut searcher, found) = (Searcher::new(glue, &pattern, &texts)?, glue.lua.create_table()?);
    for text in texts.sequence_values::<LuaString>() {
        let text = text?;
        searcher.spend(text.as_bytes().len())?;
        if searcher.regex.is_match(&text.to_string_lossy()) {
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
    let (mut searcher, found) = (Searcher::new(glue, &pattern, &texts)?, glue.lua.create_table()?);
    let (regex, mut total) = (searcher.regex.clone(), 0);
    for (index, text) in texts.sequence_values::<LuaString>().enumerate() {
        let text = text?.to_string_lossy();
        searcher.spend(text.len())?;
        let (mut counted, mut column) = (0, 0);
        for hit in regex.find_iter(&text) {
            searcher.spend(text.len() - hit.end())?;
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

//! Runs the Lua that a user types, and sends back what it prints and returns.

use std::path::Path;

use lunatik_base::Result;
use lunatik_state::{Context, Output as _};
use mlua::{LuaString, MultiValue};

use crate::glue::{Echo, Glue};

/// The most that an evaluation's `print` sends back to its caller.
const EVAL_PRINT_BYTES: usize = 1 << 20;

pub fn eval(cx: Context, code: &[u8], folder: &Path, lines: &mut Vec<String>) -> Result<()> {
    let glue = Glue::of(cx)?;
    glue.eval_folder.replace(folder.into());
    glue.echo.replace(Some(Echo::default()));
    let shown = glue.with_reserve(cx, || {
        let as_expression = glue.compile("=eval".into(), &[b"return ", code].concat());
        let results: MultiValue = as_expression.or_else(|_| glue.compile("=eval".into(), code))?.call(())?;
        Ok(glue.show.call::<Option<LuaString>>(results)?.map(|line| line.to_string_lossy()))
    });
    lines.extend(glue.echo.take().unwrap_or_default().lines);
    lines.extend(shown.map_err(|error| glue.with_report(error))?);
    Ok(())
}

pub(crate) fn print(glue: &Glue, cx: Context, line: String) {
    cx.core().output.line(None, &line);
    if let Some(echo) = glue.echo.borrow_mut().as_mut().filter(|echo| echo.bytes <= EVAL_PRINT_BYTES) {
        echo.bytes += size_of::<String>() + line.len();
        echo.lines.push(if echo.bytes <= EVAL_PRINT_BYTES { line } else { "(further output is cut)".into() });
    }
}

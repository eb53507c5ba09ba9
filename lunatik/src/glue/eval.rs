//! Runs the Lua that a user types, and sends back what it prints and returns.

use std::path::Path;

use mlua::{LuaString, MultiValue};

use super::Glue;
use crate::Result;
use crate::state::Held;

/// The most that an evaluation's `print` sends back to its caller.
const EVAL_PRINT_BYTES: usize = 1 << 20;

/// The lines that an evaluation has printed.
#[derive(Default)]
pub(super) struct Echo {
    lines: Vec<String>,
    bytes: usize,
}

impl Glue {
    pub fn eval(&self, held: Held, code: &[u8], folder: &Path, lines: &mut Vec<String>) -> Result<()> {
        self.eval_folder.replace(folder.into());
        self.echo.replace(Some(Echo::default()));
        let shown = self.with_reserve(held, || {
            let as_expression = self.compile("=eval".into(), &[b"return ", code].concat());
            let results: MultiValue =
                as_expression.or_else(|_| self.compile("=eval".into(), code))?.call(())?;
            Ok(self.show.call::<Option<LuaString>>(results)?.map(|line| line.to_string_lossy()))
        });
        lines.extend(self.echo.take().unwrap_or_default().lines);
        lines.extend(shown.map_err(|error| self.with_report(error))?);
        Ok(())
    }

    pub(super) fn print(&self, held: Held, line: String) {
        held.core().output.line(None, &line);
        if let Some(echo) = self.echo.borrow_mut().as_mut().filter(|echo| echo.bytes <= EVAL_PRINT_BYTES) {
            echo.bytes += size_of::<String>() + line.len();
            echo.lines.push(if echo.bytes <= EVAL_PRINT_BYTES {
                line
            } else {
                "(further output is cut)".into()
            });
        }
    }
}

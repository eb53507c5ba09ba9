//! The ways into Lua from outside a state: a program's closures and calls, and the code that a user types.

use std::path::Path;

use lunatik_base::{Error, Language, Result};
use lunatik_lso::Value;
use lunatik_state::{Context, Output as _};
use mlua::{Lua, LuaString, MultiValue, Value as LuaValue};

use crate::glue::{Echo, Glue};

/// The most that an evaluation's `print` sends back to its caller.
const EVAL_PRINT_BYTES: usize = 1 << 20;

/// Runs a closure on the state's Lua, inside the fence.
pub fn with_lua<R>(cx: Context, work: impl FnOnce(&Lua) -> mlua::Result<R>) -> Result<R> {
    let glue = Glue::of(cx)?;
    glue.with_reserve(cx, || Ok(work(&glue.lua)?)).map_err(|error| glue.with_report(error))
}

/// Sets how glue compiles source when no load is under way.
pub fn set_language(cx: Context, language: Language) -> Result<()> {
    with_lua(cx, |lua| Ok(lua.set_app_data(language))).map(drop)
}

pub fn call_global(cx: Context, name: &str, arguments: &[Value]) -> Result<Option<Value>> {
    let glue = Glue::of(cx)?;
    glue.fenced(cx, || {
        let LuaValue::Function(function) = glue.lua.globals().get(name)? else {
            bail!("Lua has no global function named {name:?}");
        };
        let result: LuaValue = function.call(glue.types.all_to_lua(&glue.lua, arguments)?)?;
        let read = match glue.types.type_of(&result) {
            _ if result.is_nil() => return Ok(None),
            Some(ty) => glue.types.reader().read(&result, ty),
            None => Err(format!("LSL has no type for a {}", result.type_name())),
        };
        read.map(Some).map_err(|error| Error::Lua(format!("the result of {name}: {error}")))
    })
}

pub fn eval(cx: Context, code: &[u8], folder: &Path, lines: &mut Vec<String>) -> Result<()> {
    let glue = Glue::of(cx)?;
    glue.eval_folder.replace(folder.into());
    glue.echo.replace(Some(Echo::default()));
    let shown = glue.with_reserve(cx, || {
        let as_expression = glue.compile("=eval".into(), &[b"return ", code].concat());
        let results: MultiValue = as_expression.or_else(|_| glue.compile("=eval".into(), code))?.call(())?;
        Ok(glue.call_private::<Option<LuaString>>("show", results)?.map(|line| line.to_string_lossy()))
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

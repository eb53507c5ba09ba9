//! The ways into Lua that an embedding program has: its closures and its calls.

use lunatik_base::{Error, Language, Result};
use lunatik_lso::Value;
use lunatik_state::Context;
use mlua::{Lua, Value as LuaValue};

use crate::glue::Glue;

/// Runs a closure on the state's Lua, inside the fence.
pub fn with_lua<R>(cx: Context, work: impl FnOnce(&Lua) -> mlua::Result<R>) -> Result<R> {
    let glue = Glue::of(cx)?;
    glue.with_reserve(cx, || Ok(work(&glue.lua)?)).map_err(|error| glue.with_report(error))
}

/// Sets how glue compiles source when no load is under way.
pub fn set_language(cx: Context, language: Language) -> Result<()> {
    with_lua(cx, |lua| Ok(lua.set_app_data(language))).map(drop)
}

pub fn call_global(glue: &Glue, cx: Context, name: &str, arguments: &[Value]) -> Result<Option<Value>> {
    glue.fenced(cx, || {
        let LuaValue::Function(function) = glue.lua.globals().get(name)? else {
            return Err(Error::Argument(format!("Lua has no global function named {name:?}")));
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

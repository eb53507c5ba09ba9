//! The ways into Lua that an embedding program has: its closures, its calls and its builtins.

use std::panic::{AssertUnwindSafe, catch_unwind};

use lunatik_base::options::Language;
use lunatik_base::{Error, Result};
use lunatik_lso::{Signature, Value};
use lunatik_state::{Context, arguments};
use mlua::{Function, Lua, Value as LuaValue, Variadic};

use crate::glue::Glue;
use crate::vm::fence;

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

/// Wraps `closure` as a Lua function, and supplies it as `lsl.builtin` does.
pub fn supply(
    glue: &Glue,
    cx: Context,
    signature: Signature,
    mut closure: impl FnMut(Vec<Value>) -> Result<Option<Value>, String> + Send + 'static,
) -> Result<()> {
    let (text, state) = (signature.to_string(), cx.state.downgrade());
    let function = move |lua: &Lua, (_script, arguments): (LuaValue, Variadic<LuaValue>)| {
        let answer = state.reenter(|cx| {
            let glue = &*Glue::of(cx)?;
            let mut reader = glue.types.reader();
            let read = |argument: &LuaValue, ty| reader.read(argument, ty);
            let name = || signature.name.clone();
            let arguments = arguments::convert(name, &signature.parameters, &arguments, read)?;
            let result = catch_unwind(AssertUnwindSafe(|| closure(arguments)))
                .unwrap_or_else(|panic| Err(describe(&*panic)))
                .map_err(Error::Lua)?;
            Ok(result.map(|value| glue.types.to_lua(lua, &value)).transpose()?)
        });
        fence::hook_if_overdue();
        answer.map_err(mlua::Error::runtime)
    };
    let problem = with_lua(cx, |lua| {
        let function = lua.create_function_mut(function)?;
        Ok(glue.private::<Function>("builtin")?.call::<(LuaValue, Option<String>)>((text, function))?.1)
    })?;
    problem.map_or(Ok(()), |problem| Err(Error::Argument(problem)))
}

fn describe(panic: &(dyn std::any::Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
    format!("the host panicked: {}", text.unwrap_or("no message"))
}

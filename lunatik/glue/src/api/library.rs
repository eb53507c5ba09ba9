//! The Rust functions with which glue looks up LSL's builtins and constants, calls the pure ones, and supplies
//! many at once.

use lunatik_base::{Error, Result};
use lunatik_lso::{Builtin, Constant, Dialect, Signature};
use lunatik_state::{Context, arguments, linking};
use mlua::{Function, LuaString, Table, Value as LuaValue, Variadic};

use crate::exports::Exports;
use crate::glue::Glue;

pub fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("defaults", defaults)?;
    exports.add("builtins", |_, _, ()| Ok(Builtin::all().map(Builtin::name).collect::<Vec<_>>()))?;
    exports.add("signature", signature)?;
    exports.add("pure", pure)?;
    exports.add("standard_constant", |_, glue, name: LuaString| {
        glue.to_lua(Constant::by_name(&name.to_string_lossy()).map(Constant::value).as_ref())
    })?;
    exports.add("declared_constant", |cx, glue, name: LuaString| {
        glue.to_lua(cx.declarations().constants.get(&name.to_string_lossy()))
    })
}

fn standard(name: &LuaString) -> Result<Builtin> {
    let name = name.to_string_lossy();
    Builtin::by_name(&name).ok_or_else(|| Error::Argument(format!("LSL has no builtin named {name:?}")))
}

fn defaults(cx: Context, glue: &Glue, table: Table) -> Result<()> {
    let read = |pair: mlua::Result<(LuaString, Function)>| {
        let (name, function) = pair?;
        Ok((standard(&name)?, function))
    };
    let functions = table.pairs().map(read).collect::<Result<_>>()?;
    let mut registered = glue.registered.borrow_mut();
    registered.add_defaults(functions);
    linking::note_glue_change(cx, registered.hosted());
    Ok(())
}

fn signature(cx: Context, glue: &Glue, name: LuaString) -> Result<Option<Table>> {
    let (name, declarations) = (name.to_string_lossy(), cx.declarations());
    let builtin = Builtin::by_name(&name);
    let declared = || declarations.builtins.get(&name).map(|declared| &declared.signature);
    let Some(Signature { parameters, result, .. }) = builtin.map(|it| it.signature()).or_else(declared)
    else {
        return Ok(None);
    };
    let described = glue.lua.create_table()?;
    described.set("name", &*name)?;
    described.set("parameters", parameters.iter().map(ToString::to_string).collect::<Vec<_>>())?;
    described.set("result", result.map(|ty| ty.to_string()))?;
    described.set("class", builtin.map_or("glue", |it| it.class().name()))?;
    // By way of its text, so that a tenth is Lua's 0.1.
    let delay = builtin.map_or(0.0, |it| it.delay_seconds(Dialect::Mono));
    described.set("delay", delay.to_string().parse::<f64>().ok())?;
    described.set("native", builtin.is_some_and(lunatik_engine::implements))?;
    Ok(Some(described))
}

fn pure(_: Context, glue: &Glue, (name, values): (LuaString, Variadic<LuaValue>)) -> Result<LuaValue> {
    let (builtin, mut reader) = (standard(&name)?, glue.types.reader());
    let read = |value: &LuaValue, ty| reader.read(value, ty);
    let values =
        arguments::convert(|| builtin.name().into(), &builtin.signature().parameters, &values, read)?;
    let result =
        lunatik_engine::call_pure(builtin, &values).map_err(|error| Error::Argument(error.to_string()))?;
    Ok(glue.types.to_lua(&glue.lua, &result)?)
}

//! The Rust functions with which glue looks up LSL's builtins and constants, calls the pure ones, and supplies
//! many at once.

use lunatik_base::{Error, Result};
use lunatik_lso::{Builtin, Constant, Dialect, Type};
use lunatik_state::{Context, arguments, linking};
use mlua::{LuaString, Table, Value as LuaValue, Variadic};

use crate::expect;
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

fn standard(name: &str) -> Result<Builtin> {
    Builtin::by_name(name).ok_or_else(|| Error::Argument(format!("LSL has no builtin named {name:?}")))
}

fn defaults(cx: Context, glue: &Glue, table: LuaValue) -> Result<()> {
    let read = |pair: mlua::Result<(LuaValue, LuaValue)>| {
        let (name, function) = pair?;
        let name = expect::text(&name, "a builtin's name")?;
        expect::function(&function, &name).and_then(|function| Ok((standard(&name)?, function)))
    };
    let functions = expect::table(&table, "the defaults")?.pairs().map(read).collect::<Result<_>>()?;
    let mut registered = glue.registered.borrow_mut();
    registered.add_defaults(functions);
    linking::note_glue_change(cx, registered.hosted());
    Ok(())
}

/// A table with the names of a function's types, as `parameters` and `result`.
pub(super) fn describe_types(glue: &Glue, parameters: &[Type], result: Option<Type>) -> mlua::Result<Table> {
    let parameters: Vec<_> = parameters.iter().map(ToString::to_string).collect();
    let described = glue.lua.create_table_from([("parameters", parameters)])?;
    described.set("result", result.map(|ty| ty.to_string())).map(|()| described)
}

fn signature(cx: Context, glue: &Glue, name: LuaValue) -> Result<Option<Table>> {
    let (name, declarations) = (expect::text(&name, "the builtin's name")?, cx.declarations());
    let builtin = Builtin::by_name(&name);
    let declared = || declarations.builtins.get(&name).map(|declared| &declared.signature);
    let Some(signature) = builtin.map(|it| it.signature()).or_else(declared) else { return Ok(None) };
    let described = describe_types(glue, &signature.parameters, signature.result)?;
    described.set("name", &*name)?;
    described.set("class", builtin.map_or("glue", |it| it.class().name()))?;
    // By way of its text, so that a tenth is Lua's 0.1.
    let delay = builtin.map_or(0.0, |it| it.delay_seconds(Dialect::Mono));
    described.set("delay", delay.to_string().parse::<f64>().ok())?;
    described.set("native", builtin.is_some_and(lunatik_engine::implements))?;
    Ok(Some(described))
}

fn pure(_: Context, glue: &Glue, (name, values): (LuaValue, Variadic<LuaValue>)) -> Result<LuaValue> {
    let (builtin, mut reader) = (standard(&expect::text(&name, "the builtin's name")?)?, glue.types.reader());
    let read = |value: &LuaValue, ty| reader.read(value, ty);
    let values =
        arguments::convert(|| builtin.name().into(), &builtin.signature().parameters, &values, read)?;
    let result =
        lunatik_engine::call_pure(builtin, &values).map_err(|error| Error::Argument(error.to_string()))?;
    Ok(glue.types.to_lua(&glue.lua, &result)?)
}

//! The Rust functions with which glue looks at a script, stops and starts it, and answers it later.

use mlua::{IntoLua, LuaString, Table, Value as LuaValue};

use super::Glue;
use super::native::Exports;
use crate::state::Held;
use crate::{Error, Result, ScriptId};

pub(super) fn export(exports: &Exports) -> mlua::Result<()> {
    let id = ScriptId::from_bits;
    exports.add("start", move |held, _, bits| held.start(id(bits)).map(|()| true))?;
    exports.add("stop", move |held, _, bits| held.stop(id(bits)).map(|()| true))?;
    exports.add("reset", move |held, _, bits| held.reset(id(bits)).map(|()| true))?;
    exports.add("unload", move |held, _, bits| held.unload(id(bits)).map(|()| true))?;
    exports.add("field", field)?;
    exports.add("handlers", handlers)?;
    exports.add("functions", functions)?;
    exports.add("global_names", move |held, _, bits| {
        let program = held.core().scripts.get(id(bits))?.script.program().clone();
        Ok(program.image().globals().iter().map(|global| global.name.clone()).collect::<Vec<_>>())
    })?;
    exports.add("wait", move |held, glue, bits| held.defer(id(bits), glue.owner()))?;
    exports.add("answer", answer)?;
    exports.add("fail", move |held, _, (bits, serial, reason): (i64, u64, LuaString)| {
        let reason = reason.to_string_lossy();
        held.redeem(id(bits), serial, Err(&reason[..reason.floor_char_boundary(super::MESSAGE_BYTES)]))
    })
}

fn field(held: Held, glue: &Glue, (id, name): (i64, String)) -> Result<LuaValue> {
    let (info, is_stopped) = {
        let (core, id) = (held.core(), ScriptId::from_bits(id));
        (core.info(id)?, core.scripts.peek(id)?.is_stopped)
    };
    Ok(match name.as_str() {
        "lsl_state" => info.lsl_state.into_lua(&glue.lua),
        "running" => (!is_stopped && info.fault.is_none()).into_lua(&glue.lua),
        "fault" => info.fault.into_lua(&glue.lua),
        "memory_used" => info.memory_used.into_lua(&glue.lua),
        _ => info.memory_limit.into_lua(&glue.lua),
    }?)
}

fn handlers(held: Held, _: &Glue, id: i64) -> Result<Vec<String>> {
    let mut core = held.core();
    let script = &core.scripts.get(ScriptId::from_bits(id))?.script;
    let image = script.program().image();
    let handlers =
        image.states()[script.lsl_state() as usize].bodies().filter_map(|body| image.handler(body));
    Ok(handlers.map(|handler| image.event_signature(handler.event).name.clone()).collect())
}

fn functions(held: Held, glue: &Glue, id: i64) -> Result<Vec<Table>> {
    let program = held.core().scripts.get(ScriptId::from_bits(id))?.script.program().clone();
    let describe = |(number, function): (usize, &lunatik_lso::Function)| {
        let described = glue.lua.create_table()?;
        described.set("number", number)?;
        described.set("name", Some(&*function.name).filter(|name| !name.is_empty()))?;
        described
            .set("parameters", function.parameters.iter().map(ToString::to_string).collect::<Vec<_>>())?;
        described.set("result", function.result.map(|ty| ty.to_string()))?;
        Ok(described)
    };
    program.image().functions().iter().enumerate().map(describe).collect()
}

fn answer(held: Held, glue: &Glue, (id, serial, value): (i64, u64, LuaValue)) -> Result<bool> {
    let id = ScriptId::from_bits(id);
    let Some(wanted) = held.awaited_type(id, serial) else { return Ok(false) };
    match wanted.map(|ty| glue.types.reader().read(&value, ty)).transpose() {
        Ok(result) => held.redeem(id, serial, Ok(result.as_ref())),
        // The script must not wait for ever on an answer that was meant to be its last.
        Err(error) => {
            held.redeem(id, serial, Err(&format!("its result: {error}")))?;
            Err(Error::Argument(format!("the answer: {error}")))
        }
    }
}

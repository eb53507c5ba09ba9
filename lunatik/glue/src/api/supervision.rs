//! The Rust functions with which glue looks at a script, stops and starts it, and answers it later.

use lunatik_base::{Error, MESSAGE_BYTES, Result};
use lunatik_state::{AfterSlice, Context, Output as _, ScriptId, lifecycle};
use mlua::{IntoLua, LuaString, Table, Value as LuaValue};

use crate::exports::Exports;
use crate::glue::Glue;

pub fn export(exports: &Exports) -> mlua::Result<()> {
    let id = ScriptId::from_bits;
    exports.add("start", move |cx, _, bits| lifecycle::start(cx, id(bits)).map(|()| true))?;
    exports.add("stop", move |cx, _, bits| lifecycle::stop(cx, id(bits)).map(|()| true))?;
    for (name, action) in [("stop_after_slice", AfterSlice::Stop), ("unload_after_slice", AfterSlice::Unload)]
    {
        exports
            .add(name, move |cx, _, bits| lifecycle::end_after_slice(cx, id(bits), action).map(|()| true))?;
    }
    exports.add("reset", move |cx, _, bits| lifecycle::reset(cx, id(bits)).map(|()| true))?;
    exports.add("unload", move |cx, _, bits| lifecycle::unload(cx, id(bits)).map(|()| true))?;
    exports.add("field", field)?;
    exports.add("say", say)?;
    exports.add("detail", detail)?;
    exports.add("drop_detail", move |cx, _, bits| {
        cx.core().scripts.get(id(bits))?.script.drop_detail();
        Ok(true)
    })?;
    exports.add("withdraw", move |cx, _, (bits, event): (i64, LuaString)| {
        lifecycle::withdraw_events(cx, id(bits), &event.to_string_lossy())
    })?;
    exports.add("handlers", move |cx, _, bits| Ok(cx.core().scripts.peek(id(bits))?.handlers()))?;
    exports.add("functions", functions)?;
    exports.add("global_names", move |cx, _, bits| {
        let program = cx.core().scripts.get(id(bits))?.script.program().clone();
        Ok(program.image().globals().iter().map(|global| global.name.clone()).collect::<Vec<_>>())
    })?;
    exports.add("wait", move |cx, glue, bits| lifecycle::defer(cx, id(bits), glue.owner().0))?;
    exports.add("answer", answer)?;
    exports.add("fail", move |cx, _, (bits, serial, reason): (i64, u64, LuaString)| {
        let reason = reason.to_string_lossy();
        lifecycle::redeem(cx, id(bits), serial, Err(&reason[..reason.floor_char_boundary(MESSAGE_BYTES)]))
    })
}

/// Writes a line to the state's output. It takes the script's name, as the script may have been unloaded.
fn say(cx: Context, _: &Glue, (name, text, is_warning): (LuaString, LuaString, bool)) -> Result<bool> {
    let (name, text) = (name.to_string_lossy().into(), text.to_string_lossy());
    let output = &mut cx.core().output;
    if is_warning {
        output.warning(&name, &text)
    } else {
        output.line(Some(&name), &text)
    }
    Ok(true)
}

fn field(cx: Context, glue: &Glue, (id, name): (i64, LuaString)) -> Result<LuaValue> {
    let (id, name) = (ScriptId::from_bits(id), name.as_bytes());
    let core = cx.core();
    if *name == *b"loaded" {
        return Ok(LuaValue::Boolean(core.scripts.name_of(id).is_some()));
    }
    let entry = core.scripts.peek(id)?;
    let script = &entry.script;
    let bytes = match &*name {
        b"running" => return Ok(LuaValue::Boolean(!entry.is_stopped && script.fault().is_none())),
        b"memory_used" => return Ok(LuaValue::Integer(script.memory_used().into())),
        b"memory_limit" => return Ok(LuaValue::Integer(script.memory_limit().into())),
        b"queued" => return Ok(LuaValue::Integer(script.queue_len() as i64)),
        b"lsl_state" => Some(entry.lsl_state().into_bytes()),
        b"activity" => Some(format!("{:?}", core.activity(id)?).to_lowercase().into_bytes()),
        b"dialect" => Some(script.program().image().dialect().to_string().into_bytes()),
        b"origin" => Some(entry.origin.as_bytes().into()),
        b"image" => Some(script.program().image().bytes().into()),
        _ => entry.fault().map(|fault| fault.to_string().into_bytes()),
    };
    drop(core);
    Ok(bytes.map(|bytes| glue.lua.create_string(bytes)).transpose()?.into_lua(&glue.lua)?)
}

fn detail(cx: Context, glue: &Glue, (id, index): (i64, i64)) -> Result<LuaValue> {
    let index = usize::try_from(index).unwrap_or(0).wrapping_sub(1);
    let value = cx.core().scripts.peek(ScriptId::from_bits(id))?.script.detail().get(index).cloned();
    glue.to_lua(value.as_ref())
}

fn functions(cx: Context, glue: &Glue, id: i64) -> Result<Vec<Table>> {
    let program = cx.core().scripts.get(ScriptId::from_bits(id))?.script.program().clone();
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

fn answer(cx: Context, glue: &Glue, (id, serial, value): (i64, u64, LuaValue)) -> Result<bool> {
    let id = ScriptId::from_bits(id);
    let Some(wanted) = lifecycle::awaited_type(cx, id, serial) else { return Ok(false) };
    match wanted.map(|ty| glue.types.reader().read(&value, ty)).transpose() {
        Ok(result) => lifecycle::redeem(cx, id, serial, Ok(result.as_ref())),
        // No other answer will come, so the script faults rather than wait for ever.
        Err(error) => {
            lifecycle::redeem(cx, id, serial, Err(&format!("its result: {error}")))?;
            Err(Error::Argument(format!("the answer: {error}")))
        }
    }
}

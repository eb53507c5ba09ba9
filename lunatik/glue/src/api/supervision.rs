//! The Rust functions with which glue looks at a script, stops and starts it, and answers it later.

use lunatik_base::{Error, MESSAGE_BYTES, Result};
use lunatik_state::{AfterSlice, Context, Entry, Output as _, lifecycle};
use mlua::{LuaString, Table, Value as LuaValue};

use super::library::describe_types;
use crate::exchange::Data;
use crate::exports::{Exports, Id};
use crate::glue::Glue;
use crate::{data, expect};

type Getter = fn(&Entry) -> Data;

/// The fields of a handle that are read from its script's entry.
const FIELDS: [(&str, Getter); 9] = [
    ("running", |entry| Data::Boolean(!entry.is_stopped && entry.script.fault().is_none())),
    ("memory_used", |entry| Data::Integer(entry.script.memory_used().into())),
    ("memory_limit", |entry| Data::Integer(entry.script.memory_limit().into())),
    ("queued", |entry| Data::Integer(entry.script.queue_len() as i64)),
    ("lsl_state", |entry| Data::bytes(entry.lsl_state())),
    ("dialect", |entry| Data::bytes(entry.script.program().image().dialect().to_string())),
    ("origin", |entry| Data::bytes(&**entry.origin())),
    ("image", |entry| Data::bytes(entry.script.program().image().bytes())),
    ("fault", |entry| entry.fault().map_or(Data::Nil, |fault| Data::bytes(fault.to_string()))),
];

pub fn export(exports: &Exports) -> mlua::Result<()> {
    let fields = Exports { table: exports.lua.create_table()?, ..*exports };
    for (name, get) in FIELDS {
        fields.add(name, move |cx, glue, Id(id)| {
            let value = get(cx.core().scripts.peek(id)?);
            Ok(data::copy_in(glue, &value)?)
        })?;
    }
    fields.add("loaded", |cx, _, Id(id)| Ok(cx.core().scripts.name_of(id).is_some()))?;
    fields.add("activity", |cx, _, Id(id)| Ok(format!("{:?}", cx.core().activity(id)?).to_lowercase()))?;
    exports.table.set("fields", fields.table)?;

    exports.add("start", |cx, _, Id(id)| lifecycle::start(cx, id).map(|()| true))?;
    exports.add("stop", |cx, _, Id(id)| lifecycle::stop(cx, id).map(|()| true))?;
    let end_after_slice = |cx: Context, id, action| lifecycle::end_after_slice(cx, id, action).map(|()| true);
    exports.add("stop_after_slice", move |cx, _, Id(id)| end_after_slice(cx, id, AfterSlice::Stop))?;
    exports.add("unload_after_slice", move |cx, _, Id(id)| end_after_slice(cx, id, AfterSlice::Unload))?;
    exports.add("reset", |cx, _, Id(id)| lifecycle::reset(cx, id).map(|()| true))?;
    exports.add("unload", |cx, _, Id(id)| lifecycle::unload(cx, id).map(|()| true))?;
    exports.add("say", say)?;
    exports.add("detail", detail)?;
    exports.add("drop_detail", |cx, _, Id(id)| {
        cx.core().scripts.get(id)?.script.drop_detail();
        Ok(true)
    })?;
    exports.add("withdraw", |cx, _, (Id(id), event)| {
        lifecycle::withdraw_events(cx, id, &expect::text(&event, "the event's name")?)
    })?;
    exports.add("handlers", |cx, _, Id(id)| Ok(cx.core().scripts.peek(id)?.handlers()))?;
    exports.add("functions", functions)?;
    exports.add("global_names", |cx, _, Id(id)| {
        let program = cx.core().scripts.get(id)?.script.program().clone();
        Ok(program.image().globals().iter().map(|global| global.name.clone()).collect::<Vec<_>>())
    })?;
    exports.add("wait", |cx, glue, Id(id)| lifecycle::defer(cx, id, glue.owner().0))?;
    exports.add("answer", answer)?;
    exports.add("fail", |cx, _, (Id(id), serial, reason): (Id, u64, LuaString)| {
        let reason = reason.to_string_lossy();
        lifecycle::redeem(cx, id, serial, Err(&reason[..reason.floor_char_boundary(MESSAGE_BYTES)]))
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

fn detail(cx: Context, glue: &Glue, (Id(id), index): (Id, LuaValue)) -> Result<LuaValue> {
    let Some(index) = glue.lua.coerce_integer(index)? else { bail!("the index: an integer expected") };
    let index = usize::try_from(index).unwrap_or(0).wrapping_sub(1);
    let value = cx.core().scripts.peek(id)?.script.detail().get(index).cloned();
    glue.to_lua(value.as_ref())
}

fn functions(cx: Context, glue: &Glue, Id(id): Id) -> Result<Vec<Table>> {
    let program = cx.core().scripts.get(id)?.script.program().clone();
    let describe = |(number, function): (usize, &lunatik_lso::Function)| {
        let described = describe_types(glue, &function.parameters, function.result)?;
        described.set("number", number)?;
        described.set("name", Some(&*function.name).filter(|name| !name.is_empty()))?;
        Ok(described)
    };
    program.image().functions().iter().enumerate().map(describe).collect()
}

fn answer(cx: Context, glue: &Glue, (Id(id), serial, value): (Id, u64, LuaValue)) -> Result<bool> {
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

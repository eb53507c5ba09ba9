//! The interface that glue sees: the Lua in this folder, written over a private table of Rust functions.

mod compiling;
mod library;
mod objects;
mod patterns;
mod snapshots;
mod supervision;

use std::borrow::Cow;
use std::ffi::c_int;
use std::path::PathBuf;

use lunatik_base::{Allow, Error, Result};
use lunatik_engine::Posted;
use lunatik_library::plain;
use lunatik_lso::BinaryOp::{self, Add, Div, Mod, Mul, Sub};
use lunatik_lso::{Dialect, Type, Value};
use lunatik_state::arguments::Selector;
use lunatik_state::load::Loaded;
use lunatik_state::{CallBudget, Context, State, arguments, calls, linking, load, posting};
use mlua::{Function, Lua, LuaString, MultiValue, Table, Value as LuaValue, Variadic, ffi};

use crate::exports::{Exports, Id};
use crate::glue::{Glue, REGISTRY_KEY};
use crate::registered::Owner;
use crate::vm::fence;
use crate::{archive, callbacks, data, embedded, expect, hooks, modules, pending, policies, timers};

/// The metamethods of vectors and rotations that the library computes.
const OPERATORS: [(&str, BinaryOp); 5] =
    [("__add", Add), ("__sub", Sub), ("__mul", Mul), ("__div", Div), ("__mod", Mod)];

pub fn table(lua: &Lua, state: &State, allow: Allow) -> mlua::Result<Table> {
    let exports = Exports { lua, state, table: lua.create_table()? };
    exports.table.set("state", state.name())?;
    exports.table.set("version", env!("CARGO_PKG_VERSION"))?;
    exports.table.set("is_overdue", lua.create_function(|_, ()| Ok(fence::is_overdue()))?)?;
    // SAFETY: `switch_coroutine` keeps to the rules of a Lua C function.
    exports.table.set("switch", unsafe { lua.create_c_function(fence::switch_coroutine) }?)?;
    exports.table.set("keep_caller", lua.create_function(keep_caller)?)?;

    exports.add("time", |cx, _, ()| Ok(cx.state.engine().clock.now().as_secs_f64()))?;
    exports.add("unix_time", |cx, _, ()| Ok(cx.state.engine().clock.unix_time().as_secs_f64()))?;
    exports.add("print", |cx, glue, line: LuaString| {
        embedded::print(glue, cx, line.to_string_lossy());
        Ok(())
    })?;
    exports.add("owner", |_, glue, ()| Ok(glue.owner().0))?;
    exports.table.set("act_for", act_for(lua, state)?)?;
    exports.add("builtin", builtin)?;
    exports.add("constant", |_, glue, (name, value)| {
        let (name, value) = (expect::text(&name, "the constant's name")?, any_value(glue, &value)?);
        glue.registered.borrow_mut().constant(&name, value)
    })?;
    exports.add("event", |_, glue, signature| {
        let (owner, signature) = (glue.owner(), expect::text(&signature, "the event's signature")?);
        glue.registered.borrow_mut().event(owner, &signature)
    })?;
    exports.add("script", find)?;
    exports.add("scripts", all)?;
    exports.add("post", post)?;
    exports.add("post_with", post_with)?;
    exports.add("call", call)?;
    exports.add("original", original)?;
    exports.add("get_global", get_global)?;
    exports.add("set_global", set_global)?;
    let operators = Exports { lua, state, table: lua.create_table()? };
    for (metamethod, operator) in OPERATORS {
        operators.add(metamethod, move |_, glue, (left, right)| {
            let result = plain::binary(operator, &any_value(glue, &left)?, &any_value(glue, &right)?);
            glue.to_lua(Some(&result.map_err(|error| Error::Argument(error.to_string()))?))
        })?;
    }
    exports.table.set("operators", operators.table)?;
    exports.add("to_text", |_, glue, value| Ok(plain::to_text(&any_value(glue, &value)?, Dialect::Mono)))?;
    exports.add("read_module", read_module)?;
    callbacks::export(&exports)?;
    data::export(&exports)?;
    hooks::export(&exports)?;
    library::export(&exports)?;
    compiling::export(&exports)?;
    patterns::export(&exports)?;
    policies::export(&exports)?;
    supervision::export(&exports)?;
    timers::export(&exports)?;
    snapshots::export(&exports)?;
    modules::export(&exports)?;
    objects::export(&exports)?;
    #[cfg(feature = "world")]
    crate::world::export(&exports)?;
    #[cfg(feature = "net")]
    crate::network::export(&exports)?;
    #[cfg(not(feature = "net"))]
    for name in ["fetch", "serve", "close_server"] {
        exports.add(name, |_, _, ()| -> Result<()> {
            bail!("HTTP needs the feature `net`, which this build lacks")
        })?;
    }
    exports.table.set("allowed", lua.create_table_from([("io", allow.io), ("net", allow.net)])?)?;
    exports.table.set("load_io", lua.create_function(|lua, ()| lua.load_std_libs(mlua::StdLib::IO))?)?;
    lua.set_named_registry_value(REGISTRY_KEY, &exports.table)?;
    Ok(exports.table)
}

/// `act_for(owner, f, ...)` in Lua: returns `f(...)`, which runs on behalf of that owner.
fn act_for(lua: &Lua, state: &State) -> mlua::Result<Function> {
    let state = state.downgrade();
    lua.create_function(move |_, (owner, function, arguments): (u32, Function, MultiValue)| {
        let call = || function.call::<MultiValue>(arguments);
        let results = state.reenter(|cx| Ok(Glue::of(cx)?.on_behalf_of(Owner(owner), call)));
        fence::hook_if_overdue();
        results.map_err(mlua::Error::runtime)?
    })
}

/// `keep_caller(f)` in Lua: returns `f` wrapped in a C function. A tail call to a Lua function erases the
/// caller's frame, and `return require "x"` needs that frame to know which file is asking.
fn keep_caller(lua: &Lua, function: Function) -> mlua::Result<Function> {
    unsafe extern "C-unwind" fn forward(lua: *mut ffi::lua_State) -> c_int {
        // SAFETY: Lua calls this with free stack slots, and an error jumps over a frame with nothing to drop.
        unsafe {
            ffi::lua_pushvalue(lua, ffi::lua_upvalueindex(1));
            ffi::lua_insert(lua, 1);
            ffi::lua_call(lua, ffi::lua_gettop(lua) - 1, 1);
        }
        1
    }
    // SAFETY: the stack has one value, which becomes the upvalue that `forward` reads.
    unsafe { lua.exec_raw(function, |lua| ffi::lua_pushcclosure(lua, forward, 1)) }
}

fn select<R>(glue: &Glue, choice: &LuaValue, find: impl FnOnce(Selector) -> Result<R>) -> Result<R> {
    match choice {
        LuaValue::Integer(number) => find(Selector::Number(*number)),
        LuaValue::String(name) => find(Selector::Name(&name.to_str()?)),
        other => Err(Error::Argument(format!("name or number expected, got {}", glue.types.describe(other)))),
    }
}

fn builtin(cx: Context, glue: &Glue, (name, function): (LuaValue, LuaValue)) -> Result<()> {
    let name = expect::text(&name, "the builtin's name")?;
    let function = expect::optional_function(&function, &name)?;
    let mut registered = glue.registered.borrow_mut();
    registered.of_host = linking::host_declarations(cx);
    registered.builtin(&name, function, glue.loading.get().is_some())?;
    linking::note_glue_change(cx, registered.hosted());
    Ok(())
}

fn find(cx: Context, glue: &Glue, name: LuaValue) -> Result<Option<LuaValue>> {
    let name = expect::text(&name, "the script's name")?;
    pending::add_pending(glue, cx)?;
    let Some(id) = cx.core().scripts.find(&name) else { return Ok(None) };
    if glue.pending_options().is_some() {
        archive::archive_found(glue, &name, &load::describe(cx, id)?.program);
    }
    glue.script_handle(cx, id).map(Some)
}

fn all(cx: Context, glue: &Glue, (): ()) -> Result<Table> {
    pending::add_pending(glue, cx)?;
    let ids = cx.core().scripts.in_order();
    let handles = glue.lua.create_table_with_capacity(ids.len(), 0)?;
    ids.into_iter().try_for_each(|id| Ok::<_, Error>(handles.raw_push(glue.script_handle(cx, id)?)?))?;
    Ok(handles)
}

/// Nothing if an event was queued, or else the reason.
type Dropped = Option<Cow<'static, str>>;
/// A script, the name of its event or function, and the arguments.
type Invocation = (Id, LuaValue, Variadic<LuaValue>);

fn post(cx: Context, glue: &Glue, (Id(id), event, values): Invocation) -> Result<Dropped> {
    let (event, mut reader) = (expect::string(&event, "the event's name")?, glue.types.reader());
    why_dropped(posting::post_named(cx, id, &event.to_str()?, &values, |value, ty| reader.read(value, ty)))
}

fn post_with(
    cx: Context,
    glue: &Glue,
    (Id(id), detail, event, values): (Id, LuaValue, LuaValue, Variadic<LuaValue>),
) -> Result<Dropped> {
    let (event, mut reader) = (expect::string(&event, "the event's name")?, glue.types.reader());
    let detail =
        reader.read(&detail, Type::List).map_err(|error| Error::Argument(format!("the detail: {error}")))?;
    let read = |value: &LuaValue, ty| reader.read(value, ty);
    let post = |event, values: &[Value]| posting::post_filtered(cx, id, event, values, Some(detail));
    why_dropped(posting::read_event(cx, id, &event.to_str()?, &values, read, post))
}

fn why_dropped(posted: Result<Posted>) -> Result<Dropped> {
    let posted = match posted {
        Err(away @ Error::Away { .. }) => return Ok(Some(away.to_string().into())),
        posted => posted?,
    };
    Ok(Some(Cow::Borrowed(match posted {
        Posted::Queued => return Ok(None),
        Posted::Unhandled => "unhandled",
        Posted::QueueFull => "queue full",
        Posted::Faulted => "faulted",
        Posted::Stopped => "stopped",
        Posted::Filtered => "filtered",
    })))
}

fn call(cx: Context, glue: &Glue, (Id(id), function, values): Invocation) -> Result<LuaValue> {
    let Loaded { name: script, program, .. } = load::describe(cx, id)?;
    let index = select(glue, &function, |selector| selector.function(&script, program.image()))?;
    let callee = || format!("function {} of {script}", function.to_string().unwrap_or_default());
    let (parameters, mut reader) =
        (&program.image().functions()[index as usize].parameters, glue.types.reader());
    let values = arguments::convert(callee, parameters, &values, |value, ty| reader.read(value, ty))?;
    let started = calls::start_call(cx, id, index, &values, CallBudget::Unlimited)?;
    glue.to_lua(calls::finish_call_from_glue(cx, id, started)?.as_ref())
}

fn original(cx: Context, glue: &Glue, (Id(id), values): (Id, Variadic<LuaValue>)) -> Result<LuaValue> {
    let (program, builtin) = {
        let core = cx.core();
        let entry = core.scripts.peek(id)?;
        let awaited = entry.script.awaited().filter(|_| entry.in_builtin && entry.wants_answer_now());
        let misplaced =
            || entry.error("original is for the function of a builtin that this script has called");
        (entry.script.program().clone(), awaited.ok_or_else(misplaced)?)
    };
    let (signature, mut reader) = (program.image().builtin_signature(builtin), glue.types.reader());
    let read = |value: &LuaValue, ty| reader.read(value, ty);
    let values = arguments::convert(|| signature.name.clone(), &signature.parameters, &values, read)?;
    glue.to_lua(linking::call_original(cx, id, builtin, &values)?.as_ref())
}

fn get_global(cx: Context, glue: &Glue, (Id(id), global): (Id, LuaValue)) -> Result<LuaValue> {
    let Loaded { name: script, program, .. } = load::describe(cx, id)?;
    let index = select(glue, &global, |selector| selector.global(&script, program.image()))?;
    let value = cx.core().scripts.peek(id)?.script.global(index);
    glue.to_lua(value.as_ref())
}

fn set_global(cx: Context, glue: &Glue, (Id(id), global, value): (Id, LuaValue, LuaValue)) -> Result<()> {
    let Loaded { name: script, program, .. } = load::describe(cx, id)?;
    let index = select(glue, &global, |selector| selector.global(&script, program.image()))?;
    let value = glue.types.reader().read(&value, program.image().globals()[index].ty).map_err(|error| {
        Error::Argument(format!("global {} of {script}: {error}", global.to_string().unwrap_or_default()))
    })?;
    let mut core = cx.core();
    let entry = core.scripts.get(id)?;
    entry.script.set_global(index, &value).map_err(|error| entry.error(error))
}

fn any_value(glue: &Glue, value: &LuaValue) -> Result<Value> {
    let ty = glue.types.type_of(value).ok_or_else(|| format!("a {} is not an LSL value", value.type_name()));
    ty.and_then(|ty| glue.types.reader().read(value, ty)).map_err(Error::Argument)
}

/// Finds a module in the calling glue's folder. Returns its `path` and its `source`.
fn read_module(_: Context, glue: &Glue, name: LuaString) -> Result<Table> {
    let name = name.to_string_lossy();
    let is_name = name.split('.').all(|part| !part.is_empty() && !part.contains('/'));
    ensure!(is_name, "{name:?} is not a module's name, such as \"util\" or \"lib.util\"");
    let caller = glue.calling_file();
    let inherited = caller.as_ref().and_then(|file| glue.module_roots.borrow().get(file).cloned());
    let root = inherited.unwrap_or_else(|| glue.folder_of(caller.as_deref()));
    let not_found = |error| match modules::find(&name) {
        Some(_) => Error::NoWorld(format!("module {name:?}")),
        None => Error::Argument(format!("module {name:?} not found: {error}")),
    };
    let source =
        archive::read_module(glue, &root.join(name.split('.').collect::<PathBuf>())).map_err(not_found)?;
    glue.module_roots.borrow_mut().insert(source.path.clone(), root);
    let (path, code) = (glue.lua.create_string(&source.label)?, glue.lua.create_string(source.lua_code())?);
    Ok(glue.lua.create_table_from([("path", path), ("source", code)])?)
}

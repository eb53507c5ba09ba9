//! The Rust functions with which glue saves, restores and moves scripts and states.

use std::sync::Arc;

use lunatik_base::snapshot::Snapshot;
use lunatik_base::{Error, RestoreOptions, Result, threads};
use lunatik_state::{Context, Images, Occasion, ScriptId, restore, save};
use mlua::{Function, LuaString, Table, Value as LuaValue};

use crate::environment::Neighbours;
use crate::exchange::Data;
use crate::exports::Exports;
use crate::glue::Glue;
use crate::{callbacks, loading};

pub fn export(exports: &Exports) -> mlua::Result<()> {
    exports
        .add("is_loaded", |cx, _, bits| Ok(cx.core().scripts.name_of(ScriptId::from_bits(bits)).is_some()))?;
    exports.add("save", |cx, glue, bits| {
        Ok(glue.lua.create_string(save::save_script(
            cx,
            cx.state.name(),
            ScriptId::from_bits(bits),
            true,
        )?)?)
    })?;
    exports.add("save_state", |cx, glue, ()| {
        Ok(glue.lua.create_string(save::save_state(cx, cx.state.name())?)?)
    })?;
    exports.add("restore_script", restore_script)?;
    exports.add("restore", restore_state)?;
    exports.add("migrate", migrate)
}

/// The `state`, `name` and `memory` that the Lua side has checked.
fn options_in(table: &Table) -> Result<RestoreOptions> {
    let memory =
        table.raw_get::<Option<i64>>("memory")?.map(|bytes| u32::try_from(bytes).unwrap_or(u32::MAX));
    Ok(RestoreOptions {
        state: table.raw_get("state")?,
        name: table.raw_get("name")?,
        memory,
        ..Default::default()
    })
}

fn restore_script(cx: Context, glue: &Glue, (bytes, options): (LuaString, Table)) -> Result<LuaValue> {
    loading::add_pending(glue, cx)?;
    let bytes = bytes.as_bytes();
    let snapshot = Snapshot::parse(&bytes)?;
    if snapshot.header.is_whole {
        return Err(Error::Argument("the snapshot is of a whole state; use lunatik.restore".into()));
    }
    let (options, programs) = (options_in(&options)?, &cx.state.engine().programs);
    let images = Images::of(&snapshot, programs)?;
    let id = if glue.is_restoring() {
        // The script was restored when the file first ran, and is among the saved scripts.
        let record = snapshot.scripts[0];
        let name = options.name.as_deref().unwrap_or(record.name);
        restore::stand_in(cx, name, record.origin, &images.find(record.image, programs)?, options.memory)?
    } else {
        restore::restore(cx, &snapshot, &images, &options, Occasion::Restore, &|| cx.persist())?[0]
    };
    glue.script_handle(cx, id)
}

/// Restores only into a new state, so that this state never waits for the lock of another.
fn restore_state(_: Context, glue: &Glue, (bytes, options): (LuaString, Table)) -> Result<()> {
    if !glue.is_restoring() {
        neighbours(glue)?.restore_as_new(&bytes.as_bytes(), &options_in(&options)?)?;
    }
    Ok(())
}

fn neighbours(glue: &Glue) -> Result<Arc<dyn Neighbours>> {
    glue.neighbours
        .clone()
        .ok_or_else(|| Error::Argument("that needs the feature `daemon`, which this build lacks".into()))
}

fn migrate(
    cx: Context,
    glue: &Glue,
    (script, to, options, done): (Option<i64>, String, Table, Function),
) -> Result<()> {
    if !glue.allowed().net {
        return Err(Error::Argument("a move leaves this host, which needs --allow net".into()));
    } else if glue.is_restoring() {
        return Ok(());
    }
    let name = |bits| cx.core().scripts.name_of(ScriptId::from_bits(bits)).ok_or(Error::Unloaded);
    let (script, neighbours) = (script.map(name).transpose()?, neighbours(glue)?);
    let options = neighbours.check_address(&to).and_then(|()| options_in(&options))?;
    let (state, reporter) = (cx.state.clone(), callbacks::begin_operation(glue, cx, done)?);
    let work = move || {
        reporter.report(match neighbours.migrate(&state, script.as_deref(), &to, &options) {
            Ok(()) => vec![Data::Boolean(true)],
            Err(error) => vec![Data::Boolean(false), Data::Bytes(error.to_string().as_bytes().into())],
        });
    };
    threads::spawn("lunatik-migrate", work).map(drop)
}

//! The Rust functions with which glue saves, restores and moves scripts and states.

use std::sync::Arc;

use lunatik_base::snapshot::Snapshot;
use lunatik_base::{Error, RestoreOptions, Result, threads};
use lunatik_state::{Context, Images, Occasion, restore, save};
use mlua::{Function, LuaString, Table, Value as LuaValue};

use super::compiling::memory_option;
use crate::environment::Neighbours;
use crate::exchange::Data;
use crate::exports::{Exports, Id};
use crate::glue::Glue;
use crate::{callbacks, pending};

pub fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("save_script", |cx, glue, Id(id)| {
        Ok(glue.lua.create_string(save::save_script(cx, cx.state.name(), id, true)?)?)
    })?;
    exports
        .add("save", |cx, glue, ()| Ok(glue.lua.create_string(save::save_state(cx, cx.state.name())?)?))?;
    exports.add("restore", restore_script)?;
    exports.add("restore_state", restore_state)?;
    exports.add("migrate", migrate)
}

/// The `state`, `name` and `memory` that the Lua side has checked.
fn options_in(table: &Table) -> Result<RestoreOptions> {
    let (state, name) = (table.raw_get("state")?, table.raw_get("name")?);
    Ok(RestoreOptions { state, name, memory: memory_option(table)?, ..Default::default() })
}

fn restore_script(cx: Context, glue: &Glue, (bytes, options): (LuaString, Table)) -> Result<LuaValue> {
    pending::add_pending(glue, cx)?;
    let bytes = bytes.as_bytes();
    let snapshot = Snapshot::parse(&bytes)?;
    ensure!(!snapshot.header.is_whole, "the snapshot is of a whole state; use lunatik.restore");
    ensure!(snapshot.stores.is_none(), "the snapshot is of an object; use `lunatik restore`");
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
    (script, to, options, done): (Option<Id>, String, Table, Function),
) -> Result<()> {
    ensure!(glue.allowed().net, "a move leaves this host, which needs --allow net");
    if glue.is_restoring() {
        return Ok(());
    }
    let name = |Id(id)| cx.core().scripts.name_of(id).ok_or(Error::Unloaded);
    let (script, neighbours) = (script.map(name).transpose()?, neighbours(glue)?);
    let options = neighbours.check_address(&to).and_then(|()| options_in(&options))?;
    let (state, reporter) = (cx.state.clone(), callbacks::begin_operation(glue, cx, done)?);
    let work = move || {
        reporter.report(match neighbours.migrate(&state, script.as_deref(), &to, &options) {
            Ok(()) => vec![Data::Boolean(true)],
            Err(error) => vec![Data::Boolean(false), Data::bytes(error.to_string())],
        });
    };
    threads::spawn("lunatik-migrate", work).map(drop)
}

//! All that the runtime knows of the world: how to require it, how to hand it an object's folder, and how
//! much a script may hand it.

use std::path::Path;

use lunatik_base::{Error, Result};
use lunatik_files::object::{Content, Folder, Item, Prim, Worn};
use lunatik_lso::Value;
use lunatik_state::{Batch, Context, Object, ScriptId, family, load};
use mlua::{Function, LuaString, Table};

use super::find;
use crate::archive;
use crate::exports::Exports;
use crate::glue::Glue;
use crate::registered::Owner;

/// What the arguments of one call may come to. It bounds the call's time and its use of the Lua that all
/// scripts share, whatever memory the caller has.
const ARGUMENT_BYTES: usize = 4 << 20;
const ARGUMENT_ITEMS: usize = 16_384;

#[inline(never)]
pub(crate) fn check_arguments(arguments: &[Value]) -> Result<(), Box<Error>> {
    let is_too_long = |value: &Value| matches!(value, Value::List(items) if items.len() > ARGUMENT_ITEMS);
    let excess = if arguments.iter().any(is_too_long) {
        format!("lists of at most {ARGUMENT_ITEMS} items")
    } else if arguments.iter().map(Value::text_bytes).sum::<usize>() > ARGUMENT_BYTES {
        format!("at most {} MiB of text in one call", ARGUMENT_BYTES >> 20)
    } else {
        return Ok(());
    };
    Err(Box::new(Error::Argument(format!("the world takes {excess}"))))
}

pub fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("world_owner", |_, _, ()| Ok(Owner::WORLD.0))?;
    exports.add("embedded_module", |_, glue, name: LuaString| {
        let module = find(&name.to_string_lossy()).filter(|_| glue.env.world);
        Ok(module.map(|it| glue.compile(format!("={}", it.file), it.source.as_bytes())).transpose()?)
    })?;
    exports.add("read_object", |cx, glue, path: LuaString| {
        let path = glue.folder_of(glue.calling_file().as_deref()).join(path.to_string_lossy());
        Ok(describe_object(glue, &archive::read_object(glue, cx, &path)?, &path)?)
    })
}

pub(crate) fn is_world_loaded(glue: &Glue) -> Result<bool> {
    Ok(glue.private::<Table>("modules")?.contains_key("world")?)
}

/// The module `world`, which is run if it has not been.
pub(crate) fn world_module(glue: &Glue, cx: Context) -> Result<Table> {
    glue.fenced(cx, || Ok(glue.private::<Function>("require")?.call("world")?))
}

/// Whether the world has left data in the state's store or any script's, or in that of `only`.
pub(crate) fn has_world_data(glue: &Glue, cx: Context, only: Option<ScriptId>) -> Result<bool> {
    glue.fenced(cx, || {
        let only = only.map(|id| glue.script_handle(cx, id)).transpose()?;
        Ok(glue.private::<Function>("has_world_data")?.call(only)?)
    })
}

/// Hands each object to the world, and has it take them back if one of them or `finish` fails.
pub(crate) fn load_objects(
    glue: &Glue,
    cx: Context,
    batch: &Batch,
    finish: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let mut undoers = Vec::new();
    let load = |object| load_object(glue, cx, object, batch).map(|undo| undoers.extend(undo));
    batch.objects.iter().try_for_each(load).and_then(|()| finish()).inspect_err(|_| {
        for undo in undoers.iter().rev() {
            let undone = glue.on_behalf_of(Owner::WORLD, || glue.with_reserve(cx, || Ok(undo.call(())?)));
            undone.unwrap_or_else(|error| glue.report(cx, Owner::WORLD, "undoing a load", &error));
        }
    })
}

fn load_object(glue: &Glue, cx: Context, object: &Object, batch: &Batch) -> Result<Option<Function>> {
    let (Object { source: object, ahead }, options) = (object, &batch.scripts.options);
    if !load::require_world(cx)? {
        return Err(object.error(Error::NoWorld("an object's folder".into())));
    }
    let declarations = cx.declarations();
    let compiled;
    let folder = match ahead.as_ref().filter(|_| batch.is_current(&declarations)) {
        Some(folder) => folder,
        None => {
            compiled = Folder::unpack(object)?.compile(object, &options.language, &declarations)?;
            &compiled
        }
    };
    let programs = folder.images().map(|image| load::program_of(cx, &image)).collect::<Result<Vec<_>>>()?;
    let earlier = load::being_loaded(&cx.core()).len();
    let load = || {
        let settings = glue.lua.create_table()?;
        settings.set("name", options.name.as_deref())?;
        settings.set("copies", options.copies)?;
        settings.set("memory", options.memory)?;
        let description = describe_object(glue, folder, object.label.as_ref())?;
        Ok(world_module(glue, cx)?.get::<Function>("load")?.call((description, settings))?)
    };
    let undo = glue.on_behalf_of(Owner::WORLD, || glue.fenced(cx, load));
    let mut core = cx.core();
    // Each copy of the object is founded by its first script.
    for (id, _) in load::being_loaded(&core).split_off(earlier) {
        if family::founder(&core, id) == id && folder.holds_objects() {
            family::keep_for_family(&mut core, id, programs.iter().cloned());
        }
    }
    undo.map_err(|error: Error| object.error(error))
}

/// `label` is what messages call the folder.
fn describe_object(glue: &Glue, folder: &Folder, label: &Path) -> mlua::Result<Table> {
    let described = glue.lua.create_table()?;
    for (index, prim) in folder.prims.iter().enumerate().rev() {
        described.raw_set(index, describe_prim(glue, prim, label, &described)?)?;
    }
    described.raw_get(0)
}

/// `later` has the descriptions of the prims that it names, by index.
fn describe_prim(glue: &Glue, prim: &Prim, label: &Path, later: &Table) -> mlua::Result<Table> {
    let (table, properties) = (glue.lua.create_table()?, &prim.properties);
    table.set("name", &*prim.name)?;
    table.set("path", &*prim.path)?;
    table.set("description", properties.description.as_deref())?;
    table.set("position", properties.position)?;
    table.set("rotation", properties.rotation)?;
    table.set("size", properties.size)?;
    table.set("faces", properties.faces)?;
    table.set("owner", properties.owner.as_deref())?;
    match &properties.worn {
        Some(Worn::Anywhere) => table.set("worn", true)?,
        Some(Worn::At(point)) => table.set("worn", &**point)?,
        None => {}
    }
    let (children, inventory) = (glue.lua.create_table()?, glue.lua.create_table()?);
    prim.children.iter().try_for_each(|&child| children.raw_push(later.raw_get::<Table>(child)?))?;
    prim.inventory
        .iter()
        .try_for_each(|item| inventory.raw_push(describe_item(glue, item, label, later)?))?;
    table.set("children", children)?;
    table.set("inventory", inventory).map(|()| table)
}

fn describe_item(glue: &Glue, item: &Item, label: &Path, later: &Table) -> mlua::Result<Table> {
    let table = glue.lua.create_table_from([("name", &*item.name)])?;
    let ty = match &item.content {
        Content::Script { file, bytes, is_stopped } => {
            table.set("image", glue.lua.create_string(&bytes[..])?)?;
            table.set("origin", label.join(file).to_string_lossy())?;
            table.set("stopped", *is_stopped).map(|()| "script")?
        }
        Content::Notecard(text) => table.set("text", &**text).map(|()| "notecard")?,
        Content::UnreadableNotecard(flaw) => table.set("flaw", &**flaw).map(|()| "notecard")?,
        Content::Object(root) => table.set("object", later.raw_get::<Table>(*root)?).map(|()| "object")?,
        Content::Asset(ty) => ty,
    };
    table.set("type", ty).map(|()| table)
}

//! `lsl.read_object`, which describes an object's folder to Lua.

use std::path::Path;

use lunatik_files::object::{Content, Folder, Item, Prim, Worn};
use mlua::{LuaString, Table};

use crate::archive;
use crate::exports::Exports;
use crate::glue::Glue;

pub fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("read_object", |cx, glue, path: LuaString| {
        let path = glue.folder_of(glue.calling_file().as_deref()).join(path.to_string_lossy());
        Ok(describe_object(glue, &archive::read_object(glue, cx, &path)?, &path)?)
    })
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

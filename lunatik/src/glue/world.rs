//! All that the runtime knows of the world: how to require it, how to hand it an object's folder, and how
//! much a script may hand it.

use std::path::Path;

use lunatik_lso::Value;
use mlua::{Function, LuaString, Table};

use super::native::Exports;
use super::{Glue, Owner};
use crate::object::{Content, Folder, Item, Prim, Worn};
use crate::state::{Batch, Held, Object};
use crate::{Error, Result, ScriptId};

/// What the arguments of one call may come to. It bounds the call's time and its use of the Lua that all
/// scripts share, whatever memory the caller has.
const ARGUMENT_BYTES: usize = 4 << 20;
const ARGUMENT_ITEMS: usize = 16_384;

#[inline(never)]
pub(super) fn check_arguments(arguments: &[Value]) -> Result<(), Box<Error>> {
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

pub(super) fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("world_owner", |_, _, ()| Ok(Owner::WORLD.0))?;
    exports.add("embedded_module", |held, glue, name: LuaString| {
        let module = crate::world::find(&name.to_string_lossy()).filter(|_| held.state.host().settings.world);
        Ok(module.map(|it| glue.compile(format!("={}", it.file), it.source.as_bytes())).transpose()?)
    })?;
    exports.add("read_object", |held, glue, path: LuaString| {
        let path = glue.folder_of(glue.calling_file().as_deref()).join(path.to_string_lossy());
        Ok(glue.describe_object(&glue.read_object(held, &path)?, &path)?)
    })
}

impl Glue {
    pub fn has_world(&self) -> Result<bool> {
        Ok(self.private::<Table>("modules")?.contains_key("world")?)
    }

    /// The module `world`, which is run if it has not been.
    pub fn world(&self, held: Held) -> Result<Table> {
        self.fenced(held, || Ok(self.private::<Function>("require")?.call("world")?))
    }

    /// Whether the world has left data in the state's store or any script's, or in that of `only`.
    pub fn has_world_data(&self, held: Held, only: Option<ScriptId>) -> Result<bool> {
        self.fenced(held, || {
            let only = only.map(|id| self.script_handle(held, id)).transpose()?;
            Ok(self.private::<Function>("has_world_data")?.call(only)?)
        })
    }

    /// Hands each object to the world, and has it take them back if one of them or `finish` fails.
    pub fn load_objects(&self, held: Held, batch: &Batch, finish: &dyn Fn() -> Result<()>) -> Result<()> {
        let mut undoers = Vec::new();
        let load = |object| self.load_object(held, object, batch).map(|undo| undoers.extend(undo));
        batch.objects.iter().try_for_each(load).and_then(|()| finish()).inspect_err(|_| {
            for undo in undoers.iter().rev() {
                let undone =
                    self.on_behalf_of(Owner::WORLD, || self.with_reserve(held, || Ok(undo.call(())?)));
                undone.unwrap_or_else(|error| self.report(held, Owner::WORLD, "undoing a load", &error));
            }
        })
    }

    fn load_object(&self, held: Held, object: &Object, batch: &Batch) -> Result<Option<Function>> {
        let (Object { source: object, ahead }, options) = (object, batch.options());
        if !held.require_world()? {
            return Err(object.error(Error::NoWorld("an object's folder".into())));
        }
        let declarations = self.declarations();
        let compiled;
        let folder = match ahead.as_ref().filter(|_| batch.is_current(&declarations)) {
            Some(folder) => folder,
            None => {
                compiled = Folder::unpack(object)?.compile(object, &options.language, &declarations)?;
                &compiled
            }
        };
        let programs = folder.images().map(|image| held.program_of(&image)).collect::<Result<Vec<_>>>()?;
        let earlier = held.core().loading().len();
        let load = || {
            let settings = self.lua.create_table()?;
            settings.set("name", options.name.as_deref())?;
            settings.set("copies", options.copies)?;
            settings.set("memory", options.memory)?;
            let description = self.describe_object(folder, object.label.as_ref())?;
            Ok(self.world(held)?.get::<Function>("load")?.call((description, settings))?)
        };
        let undo = self.on_behalf_of(Owner::WORLD, || self.fenced(held, load));
        let mut core = held.core();
        // Each copy of the object is founded by its first script.
        for (id, _) in core.loading().split_off(earlier) {
            if core.founder(id) == id && folder.holds_objects() {
                core.keep_for_family(id, programs.iter().cloned());
            }
        }
        undo.map_err(|error: Error| object.error(error))
    }

    /// `label` is what messages call the folder.
    fn describe_object(&self, folder: &Folder, label: &Path) -> mlua::Result<Table> {
        let described = self.lua.create_table()?;
        for (index, prim) in folder.prims.iter().enumerate().rev() {
            described.raw_set(index, self.describe_prim(prim, label, &described)?)?;
        }
        described.raw_get(0)
    }

    /// `later` has the descriptions of the prims that it names, by index.
    fn describe_prim(&self, prim: &Prim, label: &Path, later: &Table) -> mlua::Result<Table> {
        let (table, properties) = (self.lua.create_table()?, &prim.properties);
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
        let (children, inventory) = (self.lua.create_table()?, self.lua.create_table()?);
        prim.children.iter().try_for_each(|&child| children.raw_push(later.raw_get::<Table>(child)?))?;
        prim.inventory
            .iter()
            .try_for_each(|item| inventory.raw_push(self.describe_item(item, label, later)?))?;
        table.set("children", children)?;
        table.set("inventory", inventory).map(|()| table)
    }

    fn describe_item(&self, item: &Item, label: &Path, later: &Table) -> mlua::Result<Table> {
        let table = self.lua.create_table_from([("name", &*item.name)])?;
        let ty = match &item.content {
            Content::Script { file, bytes, is_stopped } => {
                table.set("image", self.lua.create_string(&bytes[..])?)?;
                table.set("origin", label.join(file).to_string_lossy())?;
                table.set("stopped", *is_stopped).map(|()| "script")?
            }
            Content::Notecard(text) => table.set("text", &**text).map(|()| "notecard")?,
            Content::UnreadableNotecard(flaw) => table.set("flaw", &**flaw).map(|()| "notecard")?,
            Content::Object(root) => {
                table.set("object", later.raw_get::<Table>(*root)?).map(|()| "object")?
            }
            Content::Asset(ty) => ty,
        };
        table.set("type", ty).map(|()| table)
    }
}

//! The items that prims and avatars hold.

use lunatik_base::Result;
use lunatik_lso::lsl;
use lunatik_state::Context;
use lunatik_world::rules::inventory;
use lunatik_world::{Supervisor, supervise};
use lunatik_world_model::{Asset, AssetContent, Content, Item, PrimId, Text, Thing, World};
use mlua::Value as LuaValue;

use super::convert::{FromDatum, IntoDatum, named, record};
use super::datum::{Datum, Reader};
use super::descriptions;
use super::members::{Members, argument};
use crate::glue::Glue;
use crate::pending;

impl IntoDatum for &Item {
    fn into_datum(self, world: &World) -> Datum {
        let text = match self.asset().map(Asset::content) {
            Some(AssetContent::Notecard(text)) => Some(text.clone()),
            _ => None,
        };
        record!(world,
            name: self.name.clone(), type: self.kind, key: self.key, script: self.script(), text: text,
            folder: self.extras.folder.clone(), position: self.extras.position,
        )
    }
}

pub(super) fn define(members: &mut Members) {
    members.get("inventory", |world, thing: Thing| {
        Vec::from_iter(world.inventory_of(thing).iter()).into_datum(world)
    });
    members.method("item", |world: &mut Supervisor, prim: PrimId, name: Text| {
        world[prim].inventory.find(&name).into_datum(world)
    });
    members.untyped(PrimId::CLASSES, "add", |cx, glue, values| with_item(cx, glue, values, add));
    members.method(
        "write_notecard",
        |world: &mut Supervisor, prim: PrimId, name: Text, text: Option<Text>| {
            ensure!(!name.is_empty(), "an item of inventory needs a name");
            let content = Content::Asset(Asset::new(AssetContent::Notecard(text.unwrap_or_default())));
            add(world, prim, Item::new(name, lsl::INVENTORY_NOTECARD, content)).map(drop)
        },
    );
    members.method("remove", remove);
    // A test's throwaway script, of which the others are not told.
    members.untyped(&[], "slip_in", |cx, glue, values| {
        with_item(cx, glue, values, |world, prim, item| {
            let name = world[prim].inventory.free_name(&item.name);
            Ok(inventory::add(world, prim, Item { name, ..item })?.into_datum(world))
        })
    });
}

/// Calls `work` with a prim and the item that is described after it.
fn with_item(
    cx: Context,
    glue: &Glue,
    values: &[LuaValue],
    work: fn(&mut Supervisor, PrimId, Item) -> Result<Datum>,
) -> Result<Datum> {
    pending::add_pending(glue, cx)?;
    let prim = Reader::new(glue).read(argument(values, 0))?;
    let item = descriptions::read_item(cx, glue, argument(values, 1))?;
    supervise(cx, |world| named("add", prim, world).and_then(|prim| work(world, prim, item)))
}

/// Puts an item in, in place of any of its name, and raises `changed` in the scripts that were there.
fn add(world: &mut Supervisor, prim: PrimId, item: Item) -> Result<Datum> {
    let (key, name) = (world[prim].key, item.name.clone());
    let script = inventory::add(world, prim, item)?;
    // A hook may have done anything as the script was loaded.
    let Some(prim) = world.find_prim(key) else { return Ok(Datum::Nil) };
    inventory::announce(world, prim, script, lsl::CHANGED_INVENTORY);
    Ok(world[prim].inventory.find(&name).into_datum(world))
}

fn remove(world: &mut Supervisor, prim: PrimId, name: Text) -> Result<()> {
    ensure!(inventory::remove(world, prim, &name).is_some(), "{} has no item {name}", world[prim].name);
    inventory::announce(world, prim, None, lsl::CHANGED_INVENTORY);
    Ok(())
}

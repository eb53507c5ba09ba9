//! `world.rez`. A file that runs again for a restore gets back the objects that it rezzed as it loaded.

use lunatik_base::Result;
use lunatik_state::Context;
use lunatik_world::rules::objects::{self, Making};
use lunatik_world::{Supervisor, blueprint_of, supervise};
use lunatik_world_model::{Asset, AssetContent, AvatarId, Blueprint, Origin, Text, World};
use mlua::Value as LuaValue;

use super::avatars::Point;
use super::convert::{Fields, IntoDatum, named};
use super::datum::{Datum, Reader};
use super::descriptions;
use super::members::{Members, argument};
use crate::glue::Glue;
use crate::{archive, pending};

pub(super) fn define(members: &mut Members) {
    members.untyped(&[], "rez", rez);
}

fn rez(cx: Context, glue: &Glue, values: &[LuaValue]) -> Result<Datum> {
    let mut reader = Reader::new(glue);
    let (blueprint, label, owner) = match argument(values, 0) {
        LuaValue::String(path) => {
            let path = glue.folder_of(glue.calling_file().as_deref()).join(path.to_string_lossy());
            let folder = archive::read_object(glue, cx, &path)?;
            (blueprint_of(&folder, &path)?, Some((*folder.prims[0].path).into()), Datum::Nil)
        }
        LuaValue::Table(description) => {
            let blueprint = descriptions::read_object(cx, glue, description)?;
            let label = match reader.read(&description.raw_get("path")?)? {
                Datum::Text(path) => Some(path),
                _ => blueprint.prims[0].name.clone(),
            };
            (blueprint, label, reader.read(&description.raw_get("owner")?)?)
        }
        other => bail!("world.rez takes a folder or a description, got {}", other.type_name()),
    };
    let options = reader.read(argument(values, 1))?;
    pending::add_pending(glue, cx)?;
    let origins = origins(glue, &label.unwrap_or_default());
    supervise(cx, |world| {
        let known = origins.iter().flatten().find_map(|origin| world.objects_from(origin).next());
        if let Some(object) = known.filter(|_| glue.is_restoring()) {
            return Ok(object.into_datum(world));
        }
        let origin = origins.map(|[origin, _]| origin);
        make(world, blueprint, &Making { origin, ..making(world, options, owner)? })
    })
}

/// Counts a rez of the file that is loading. Gives its origin, and the one that it has in a world that was stored
/// before origins named their files.
fn origins(glue: &Glue, label: &str) -> Option<[Origin; 2]> {
    let (index, files) = (glue.loading.get()?.index(), &mut glue.registered.borrow_mut().files);
    let label = lunatik_world_model::cut(label, lunatik_state::ORIGIN_BYTES);
    *files[index].rezzed.entry(label.into()).or_default() += 1;
    let (file, in_all) = (&files[index], files.iter().filter_map(|file| file.rezzed.get(label)).sum::<u32>());
    let texts = [format!("{}/{} {label}", file.name, file.rezzed[label]), format!("{in_all} {label}")];
    Some(texts.map(|text| Origin::Glue(text.into())))
}

/// `described_owner` counts if it is an avatar's handle.
fn making(world: &World, options: Datum, described_owner: Datum) -> Result<Making> {
    let mut options: Fields = named("the options", options, world)?;
    let owner: Option<AvatarId> = match options.take("owner", world)? {
        None if matches!(described_owner, Datum::Avatar(_)) => named("owner", described_owner, world)?,
        given => given,
    };
    Ok(Making {
        name: options.take::<Option<Text>>("name", world)?,
        owner: owner.map(|owner| world[owner].key),
        position: options.take("position", world)?,
        rotation: options.take("rotation", world)?,
        worn: options.take::<Option<Point>>("worn", world)?.map(|point| point.0),
        memory: options.take::<Option<i64>>("memory", world)?.map(descriptions::memory_limit),
        ..Making::default()
    })
}

fn make(world: &mut Supervisor, blueprint: Blueprint, making: &Making) -> Result<Datum> {
    let blueprint = Asset::new(AssetContent::Blueprint(blueprint));
    world.transaction(|world| {
        // A file that is loaded again rezzes another object, and from now on means that one.
        for earlier in Vec::from_iter(making.origin.iter().flat_map(|origin| world.objects_from(origin))) {
            world.restructure(earlier, |object| object.origin = None);
        }
        objects::make(world, &blueprint, 0, making).map(|object| object.into_datum(world))
    })
}

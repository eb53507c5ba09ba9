//! `world.rez`. A file that runs again, for a restore or a reload, gets back the objects that it rezzed as it loaded.

use std::sync::Arc;

use lunatik_base::Result;
use lunatik_state::{Context, ORIGIN_BYTES};
use lunatik_world::rules::legacy::Legacy;
use lunatik_world::rules::links;
use lunatik_world::rules::objects::{self, Making};
use lunatik_world::{Supervisor, blueprint_of, recipe_of, supervise};
use lunatik_world_model::{
    Asset, AssetContent, AvatarId, Digest, Key, ObjectId, Origin, PrimId, Text, World, cut,
};
use mlua::Value as LuaValue;

use super::avatars::Point;
use super::convert::{Fields, named};
use super::datum::{Datum, Reader};
use super::descriptions;
use super::members::{Members, argument};
use crate::glue::Glue;
use crate::registered::{Owner, Rezzed};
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
    let (blueprint, label) = (Asset::new(AssetContent::Blueprint(blueprint)), label.unwrap_or_default());
    supervise(cx, |world| {
        let making = making(world, options, owner)?;
        let root = match glue.loading.get() {
            Some(file) => rez_for_file(world, glue, (file, cut(&label, ORIGIN_BYTES)), &blueprint, making)?,
            None => make(world, &blueprint, making, None)?.0,
        };
        Ok(Datum::Prim(root))
    })
}

/// A file, and the path or name of some objects that it rezzes.
type Label<'a> = (Owner, &'a str);

fn with_rezzed<R>(glue: &Glue, (file, label): Label, work: impl FnOnce(&mut Vec<Rezzed<String>>) -> R) -> R {
    let file = &mut glue.registered.borrow_mut().files[file.index()];
    work(Arc::make_mut(&mut file.rezzed).entry(label.into()).or_default())
}

/// Counts a call. Gives its place among the file's objects of that label, and what it made the last time.
fn claim(glue: &Glue, label: Label, recipe: Digest) -> (usize, Rezzed<String>) {
    let place = {
        let file = &mut glue.registered.borrow_mut().files[label.0.index()];
        let count = file.rez_counts.entry(label.1.into()).or_default();
        std::mem::replace(count, *count + 1)
    };
    with_rezzed(glue, label, |all| {
        all.resize(all.len().max(place + 1), Rezzed::default());
        // Calls may have been skipped, removed from the file, or put in another order.
        let same = all[place..].iter().position(|it| it.recipe == recipe);
        all.swap(place, place + same.unwrap_or(0));
        (place, all[place].clone())
    })
}

/// The object of the call that was claimed last, in a world that 0.1.0 stored. That counted the calls of all files.
fn find_by_origin(world: &World, glue: &Glue, label: &str) -> Option<ObjectId> {
    let count: usize = glue.registered.borrow().files.iter().filter_map(|it| it.rez_counts.get(label)).sum();
    world.objects_from(&Origin::Glue(format!("{count} {label}").into())).next()
}

fn rez_for_file(
    world: &mut Supervisor,
    glue: &Glue,
    label: Label,
    blueprint: &Asset,
    making: Making,
) -> Result<Key> {
    let (recipe, is_restoring) = (recipe_of(blueprint, &making), glue.is_restoring());
    let (place, earlier) = claim(glue, label, recipe);
    let prims =
        Vec::from_iter(earlier.prims.iter().map(|(name, key)| (Text::from(&**name), Key::parse(key))));
    let (root, legacy) = match prims.first().map(|&(_, key)| (key, world.find_prim(key))) {
        Some((key, Some(_))) if is_restoring || earlier.recipe == recipe => return Ok(key),
        // It is away, or gone. The file gets a stand-in with its keys, which goes when the saved world is put back.
        Some(_) if is_restoring => {
            let making = Making { legacy: Legacy::of_prims(prims), ..making };
            return Ok(make(world, blueprint, making, None)?.0);
        }
        Some((_, Some(_))) => make(world, blueprint, making, Some(&prims))?,
        _ => match find_by_origin(world, glue, label.1).filter(|_| is_restoring) {
            Some(object) => (world[object.root()].key, Legacy::of(world, object)),
            None => make(world, blueprint, making, None)?,
        },
    };
    let prims = legacy.prims.iter().map(|(name, key)| (name.to_string(), key.to_string())).collect();
    with_rezzed(glue, label, |all| all[place] = Rezzed { recipe, prims });
    Ok(root)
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

/// Makes an object, in place of the one that was made of the `replaced` prims. Gives its root's key.
fn make(
    world: &mut Supervisor,
    blueprint: &Asset,
    mut making: Making,
    replaced: Option<&[(Text, Key)]>,
) -> Result<(Key, Legacy)> {
    world.transaction(|world| {
        let (mut data, guests) = (None, replaced.map_or_else(Vec::new, |prims| unlink_guests(world, prims)));
        if let Some((prims, earlier)) = replaced.and_then(|prims| Some((prims, set_apart(world, prims)?))) {
            // A description can differ with no edit, as under a new compiler, and that must not cost its data.
            data = world[earlier].extras.get().map(|extras| extras.linkset_data.clone());
            making.legacy = objects::supersede(world, earlier);
            making.legacy.prims = prims.to_vec();
        }
        let object = objects::make(world, blueprint, 0, &making)?;
        data.into_iter().for_each(|data| world[object].extras.linkset_data = data);
        let (root, legacy) = (world[object.root()].key, Legacy::of(world, object));
        for &guest in guests.iter().rev() {
            if let Some((root, guest)) = world.find_prim(root).zip(world.find_prim(guest)) {
                // If the new object cannot take it, it stays apart.
                _ = links::join(world, root.object, guest.object);
            }
        }
        Ok((root, legacy))
    })
}

/// Takes out, and gives, the other prims that have been linked into the object which was made of those.
fn unlink_guests(world: &mut Supervisor, prims: &[(Text, Key)]) -> Vec<Key> {
    let Some(root) = world.find_prim(prims[0].1).filter(|it| it.is_root()) else { return Vec::new() };
    let is_guest = |prim: &PrimId| prims.iter().all(|(_, key)| *key != world[*prim].key);
    let guests: Vec<_> = world.prims(root.object).filter(is_guest).collect();
    let keys = guests.iter().map(|&prim| world[prim].key).collect();
    if !guests.is_empty() {
        links::split(world, root.object, |prim| guests.contains(&prim));
    }
    keys
}

/// The object whose root was the first of those prims. If it has been linked into another, its root is taken out of
/// that, and its other prims are deleted.
fn set_apart(world: &mut Supervisor, prims: &[(Text, Key)]) -> Option<ObjectId> {
    let (key, mut root) = (prims[0].1, world.find_prim(prims[0].1)?);
    if !root.is_root() {
        let own: Vec<PrimId> = prims.iter().filter_map(|(_, key)| world.find_prim(*key)).collect();
        links::split(world, root.object, |prim| own.contains(&prim));
        for (_, child) in &prims[1..] {
            let alone = world.find_prim(*child).filter(|it| world[it.object].prims.len() == 1);
            alone.inspect(|it| _ = objects::supersede(world, it.object));
        }
        root = world.find_prim(key).filter(|it| it.is_root())?;
    }
    Some(root.object)
}

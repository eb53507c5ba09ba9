//! The fields that prims and avatars both have.

use lunatik_base::Result;
use lunatik_world::Supervisor;
use lunatik_world::rules::{presence, space};
use lunatik_world_model::{Key, Pose, Rotation, Thing, Vector, World};

use super::convert::FromDatum;
use super::datum::Datum;
use super::members::Members;

/// The key of a handle, whose thing may be gone.
struct AnyHandle(Key);

impl FromDatum for AnyHandle {
    const CLASSES: &[&str] = Thing::CLASSES;

    fn from_datum(datum: Datum, world: &World) -> Result<Self> {
        Key::from_datum(datum, world).map(Self)
    }
}

pub(super) fn define(members: &mut Members) {
    members.get("exists", |world, AnyHandle(key)| world.find(key).is_some());
    members.get("name", |world, thing: Thing| world.name_of(thing).clone());
    members.get("link_number", |world, thing: Thing| world.link_number(thing));
    members.get("position", |world, thing: Thing| world.position(thing));
    members.set("position", |world: &mut Supervisor, thing: Thing, position: Vector| {
        put(world, thing, |pose| pose.position = position)
    });
    members.get("rotation", |world, thing: Thing| world.rotation(thing));
    members.set("rotation", |world: &mut Supervisor, thing: Thing, rotation: Rotation| {
        put(world, thing, |pose| pose.rotation = rotation)
    });
    members.get("group", |world, thing: Thing| {
        let group = match thing {
            Thing::Prim(prim) => world[prim.object].extras.group,
            Thing::Avatar(avatar) => world[avatar].group,
        };
        Some(group).filter(|group| !group.is_null())
    });
    members.set("group", |world: &mut Supervisor, thing: Thing, group: Option<Key>| match thing {
        Thing::Prim(prim) => world[prim.object].extras.group = group.unwrap_or_default(),
        Thing::Avatar(avatar) => world[avatar].group = group.unwrap_or_default(),
    });
}

fn put(world: &mut Supervisor, thing: Thing, change: impl FnOnce(&mut Pose)) -> Result<()> {
    if let Some(wearer) = thing.prim().and_then(|prim| presence::absent_wearer(world, prim.object)) {
        bail!("{} is worn by {}, who is not in the region", world.name_of(thing), world[wearer].name);
    }
    let mut pose = world.pose(thing);
    change(&mut pose);
    space::put(world, thing, pose);
    Ok(())
}

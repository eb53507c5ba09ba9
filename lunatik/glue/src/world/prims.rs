//! What glue and tests do to prims and objects, as their owner would with a viewer.

use lunatik_base::{Error, Result};
use lunatik_world::rules::objects::{self, NAME_BYTES};
use lunatik_world::rules::{links, space};
use lunatik_world::{Command, Supervisor};
use lunatik_world_model::{AvatarId, ObjectId, PrimId, ScriptRef, Text, Vector, cut};

use super::convert::{Fields, FromDatum};
use super::datum::Datum;
use super::members::{Members, is_in_file};

pub(super) fn define(members: &mut Members) {
    members.get("root", |_, object: ObjectId| object);
    members.get("prims", |world, object: ObjectId| Vec::from_iter(world.prims(object)));
    members
        .get("scripts", |world, prim: PrimId| Vec::from_iter(world[prim].scripts.iter().map(|it| it.script)));
    members.get("sitter", |world, prim: PrimId| world.sitter_on(prim));
    members.get("sitters", |world, object: ObjectId| world.sitters(object));
    members.get("wearer", |world, object: ObjectId| world.wearer_of(object));
    members.get("is_taken", |world, object: ObjectId| world[object].is_taken);
    members.get("owner", |world, object: ObjectId| world.find_avatar(world[object].owner));
    members.set("owner", give);
    members.set("name", |world: &mut Supervisor, prim: PrimId, name: Text| {
        world[prim].name = cut(&name, NAME_BYTES).into();
    });
    members.get("description", |world, prim: PrimId| world[prim].extras.description.clone());
    members.set("description", |world: &mut Supervisor, prim: PrimId, text: Option<Text>| {
        let text = text.unwrap_or_default();
        world.charge(prim.object, text.heap_bytes());
        world[prim].extras.description = text;
    });
    members.method("link", link);
    members.method("script", script);
    members.method("reset", |world: &mut Supervisor, object: ObjectId| {
        objects::scripts(world, object).into_iter().for_each(|script| world.command(script, Command::Reset));
    });
    members.method("take", |world: &mut Supervisor, object: ObjectId| objects::take(world, object));
    members.method("rez", rez_again);
    members.method("delete", |world: &mut Supervisor, object: ObjectId| objects::delete(world, object));
    members.method("join", |world: &mut Supervisor, object: ObjectId, other: ObjectId| {
        if object == other && is_in_file(world) {
            return Ok(());
        }
        links::join(world, object, other).map(drop).map_err(Error::Argument)
    });
    members.method("unlink", |world: &mut Supervisor, prim: PrimId| {
        links::split(world, prim.object, |other| other == prim);
    });
}

fn give(world: &mut Supervisor, object: ObjectId, owner: AvatarId) {
    let owner = world[owner].key;
    objects::give(world, object, owner);
}

/// The prim of the object that has that link number or name.
fn link(world: &mut Supervisor, object: ObjectId, which: Datum) -> Result<PrimId> {
    let (found, shown) = match which {
        Datum::Text(name) => (world.prims(object).find(|&prim| world[prim].name == name), name.to_string()),
        number => {
            let number = i64::from_datum(number, world)?;
            (world.prims(object).find(|prim| i64::from(prim.index) + 1 == number), number.to_string())
        }
    };
    found.ok_or_else(|| Error::Argument(format!("{} has no prim {shown}", world[object.root()].name)))
}

/// The script of that name in the prim, or else in another of the object.
fn script(world: &mut Supervisor, prim: PrimId, name: Text) -> Result<ScriptRef> {
    let mut prims = [prim].into_iter().chain(world.prims(prim.object));
    let found = prims.find_map(|prim| world[prim].inventory.find(&name)?.script());
    found.ok_or_else(|| Error::Argument(format!("{} has no script {name}", world[prim].name)))
}

/// Takes the object first, if it is in the region.
fn rez_again(world: &mut Supervisor, object: ObjectId, mut options: Fields) -> Result<()> {
    let position: Option<Vector> = options.take("position", world)?;
    let parameter: Option<i32> = options.take("parameter", world)?;
    let owner: Option<AvatarId> = options.take("owner", world)?;
    objects::take(world, object);
    position.inspect(|&position| space::set_position(world, object.root(), position));
    objects::bring_back(world, object, parameter.unwrap_or(0));
    owner.inspect(|&owner| give(world, object, owner));
    Ok(())
}

//! Avatars: who there is, and their names.

use lunatik_base::{Error, Result};
use lunatik_lso::{Event, Value, lsl};
use lunatik_world_model::{Avatar, AvatarId, Key, Pose, Vector, World};

use super::space;
use crate::simulator::Simulator;

/// Where an avatar first stands.
const LANDING_POINT: Vector = Vector::new(130.0, 128.0, 21.0);

/// The first and last name for one such as "Ann Smith", "ann.smith" or "Ann".
pub fn full_name(name: &str) -> Option<String> {
    let parts = |it: char| it.is_ascii_whitespace() || it == '.';
    let name = name.trim_ascii();
    let (first, last) = name.split_once(parts).unwrap_or((name, ""));
    let last = Some(last.trim_start_matches(parts)).filter(|it| !it.is_empty()).unwrap_or("Resident");
    (!first.is_empty()).then(|| format!("{first} {last}"))
}

/// Such as "ann.smith", or "ann" for Ann Resident.
pub fn username(full_name: &str) -> String {
    let name = full_name.to_ascii_lowercase();
    name.strip_suffix(" resident").unwrap_or(&name).replace(' ', ".")
}

/// The avatar of that name, in the region or not.
pub fn named(world: &World, name: &str) -> Option<AvatarId> {
    world.avatar_named(&full_name(name)?)
}

/// The avatar of that name, which is made if need be. Its key depends on its name alone, unless one is given.
pub fn get(world: &mut World, name: &str, key: Option<Key>) -> Result<AvatarId> {
    let name = full_name(name).ok_or_else(|| Error::Argument("an avatar needs a name".into()))?;
    if let Some(avatar) = world.avatar_named(&name) {
        return Ok(avatar);
    }
    let key = key.unwrap_or_else(|| Key::for_name(&name.to_ascii_lowercase()));
    let (number, pose) = (world.new_serial(), Pose { position: LANDING_POINT, ..Pose::default() });
    let avatar = Avatar { number, key, name: name.into(), pose, is_present: true, ..Avatar::default() };
    world.add_avatar(avatar).map_err(Error::Argument)
}

/// Who owns the land, and any object that is given no other owner.
pub fn owner(world: &mut World) -> Result<AvatarId> {
    let name = world.region().owner.clone();
    get(world, &name, None)
}

/// Moves an avatar that stands, and tells the roots of what it wears.
pub fn teleport(simulator: &mut Simulator, avatar: AvatarId, position: Vector) {
    space::set_position(simulator, avatar, position);
    let roots: Vec<_> = simulator.attachments(avatar).iter().map(|object| object.root()).collect();
    simulator.post_prims(roots, Event::CHANGED, [Value::Integer(lsl::CHANGED_TELEPORT)]);
}

//! Avatars: who there is, their names, and what scripts read of them.

use lunatik_base::{Error, Result};
use lunatik_lso::{Event, Value, lsl};
use lunatik_world_model::{Action, Avatar, AvatarId, Key, Pose, Text, Vector, World};

use super::http::urls;
use super::space;
use crate::simulator::{FRAME, Simulator};

/// Where an avatar first stands.
const LANDING_POINT: Vector = Vector::new(130.0, 128.0, 21.0);
const USUAL_SIZE: Vector = Vector::new(0.45, 0.6, 1.9);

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

pub fn display_name(avatar: &Avatar) -> Text {
    let plain = || avatar.name.strip_suffix(" Resident").map_or_else(|| avatar.name.clone(), Text::from);
    avatar.display_name.clone().unwrap_or_else(plain)
}

pub fn size(avatar: &Avatar) -> Vector {
    avatar.size.unwrap_or(USUAL_SIZE)
}

/// Its animation state, such as "Walking".
pub fn motion(world: &World, avatar: AvatarId) -> &str {
    if world.seat_of(avatar).is_some() {
        "Sitting"
    } else {
        world[avatar].motion.as_deref().unwrap_or("Standing")
    }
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

/// Moves an avatar that stands, and tells the roots of what it wears. Those objects lose their URLs.
pub fn teleport(simulator: &mut Simulator, avatar: AvatarId, position: Vector) {
    space::set_position(simulator, avatar, position);
    let roots: Vec<_> = simulator.attachments(avatar).iter().map(|object| object.root()).collect();
    roots.iter().for_each(|root| urls::release_object(simulator, root.object));
    simulator.post_prims(roots, Event::CHANGED, [Value::Integer(lsl::CHANGED_TELEPORT)]);
}

/// Whether it has joined the region's experience.
pub fn is_in_experience(world: &World, avatar: AvatarId) -> bool {
    world.region().experience.is_some() && world[avatar].experience == Some(true)
}

/// Has what an avatar holds down repeat in the next frame.
pub fn repeat_input_soon(simulator: &mut Simulator, avatar: AvatarId) {
    if simulator[avatar].input_repeat.is_none() {
        let action = Action::RepeatInput { avatar: simulator[avatar].key };
        simulator[avatar].input_repeat = Some(simulator.after(None, FRAME, action));
    }
}

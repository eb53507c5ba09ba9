//! Sitting on objects.

use lunatik_base::{Error, Result};
use lunatik_lso::lsl::*;
use lunatik_lso::{Event, Value};
use lunatik_world_model::{AvatarId, MOST_LINKS, ObjectId, Pose, Prim, PrimId, Sitter, Vector, World};

use super::{animations, permissions, space};
use crate::simulator::Simulator;

/// An avatar's centre is this far above its sit target, along the prim's axis...
const LIFT: Vector = Vector::new(0.0, 0.0, 0.4);
/// ...and then this far below, along its own.
const SINK: Vector = Vector::new(0.0, 0.0, 0.05);
/// How far a sit target may be from its prim, along each axis.
const TARGET_METRES: f32 = 300.0;

/// Its `SIT_FLAG_` bits.
pub fn flags(prim: &Prim) -> i32 {
    prim.extras.sit_flags.unwrap_or(SIT_FLAG_ALLOW_UNSIT)
        | prim.extras.sit_target.map_or(0, |_| SIT_FLAG_SIT_TARGET)
}

/// `SIT_FLAG_SIT_TARGET` can only be read.
pub fn set_flags(prim: &mut Prim, bits: i32) {
    prim.extras.sit_flags = Some(bits & !SIT_FLAG_SIT_TARGET);
}

pub fn set_target(prim: &mut Prim, target: Option<Pose>) {
    let near = |it: Pose| Pose {
        position: it
            .position
            .map(|at| if at.is_nan() { 0.0 } else { at.clamp(-TARGET_METRES, TARGET_METRES) }),
        rotation: it.rotation.normalised().unwrap_or_default(),
    };
    prim.extras.sit_target = target.map(near);
}

pub fn stand(simulator: &mut Simulator, avatar: AvatarId) {
    let Some(PrimId { object, .. }) = simulator.seat_of(avatar) else { return };
    let pose = simulator.pose(avatar);
    simulator.set_seat(avatar, None);
    simulator[avatar].pose = pose;
    animations::stop_those_of(simulator, avatar, object);
    animations::follow_state(simulator, avatar);
    permissions::let_go(simulator, avatar, object);
    simulator.post_object(object, Event::CHANGED, [Value::Integer(CHANGED_LINK)]);
}

/// Has all who sit on an object stand.
pub fn clear(simulator: &mut Simulator, object: ObjectId) {
    simulator.sitters(object).into_iter().for_each(|sitter| stand(simulator, sitter));
}

/// Whether the prim has a sit target that can be taken, by a script's doing or by the avatar's own.
pub fn is_free(world: &World, prim: PrimId, is_scripted: bool) -> bool {
    let is_reserved = flags(&world[prim]) & SIT_FLAG_SCRIPTED_ONLY != 0 && !is_scripted;
    world[prim].extras.sit_target.is_some() && world.sitter_on(prim).is_none() && !is_reserved
}

/// Whether an object keeps a seat for scripts, and has no other that is free.
fn is_closed(world: &World, object: ObjectId) -> bool {
    world.prims(object).any(|prim| flags(&world[prim]) & SIT_FLAG_SCRIPTED_ONLY != 0)
        && !world.prims(object).any(|prim| is_free(world, prim, false))
}

/// Whether an avatar can stand up by itself. A seat can hold one that has joined the experience.
pub fn may_stand(world: &World, avatar: AvatarId) -> bool {
    let holds =
        |seat| world.sitter_on(seat) == Some(avatar) && flags(&world[seat]) & SIT_FLAG_ALLOW_UNSIT == 0;
    world[avatar].experience != Some(true) || !world.seat_of(avatar).is_some_and(holds)
}

/// Whether the object has a link number for that avatar, or has given it one already.
pub fn has_room(world: &World, avatar: AvatarId, object: ObjectId) -> bool {
    world.seat_of(avatar).is_some_and(|seat| seat.object == object) || world[object].link_count() < MOST_LINKS
}

/// Seats an avatar on the sit target of that prim, else on the first that is free, else on the prim itself.
pub fn sit(simulator: &mut Simulator, avatar: AvatarId, prim: PrimId, is_scripted: bool) -> Result<()> {
    let (object, name) = (prim.object, &simulator[prim].name);
    if simulator[object].wearer().is_some() {
        return Err(Error::Argument(format!("{name} is worn, so nobody can sit on it")));
    } else if !has_room(simulator, avatar, object) {
        return Err(Error::Argument(format!("{name} has no room for another to sit")));
    } else if !is_scripted && is_closed(simulator, object) {
        return Err(Error::Argument(format!("only a script can seat an avatar on {name}")));
    }
    stand(simulator, avatar);
    let free =
        [prim].into_iter().chain(simulator.prims(object)).find(|&it| is_free(simulator, it, is_scripted));
    let on_top = Pose { position: Vector::new(0.0, 0.0, simulator[prim].size.z / 2.0), ..Pose::default() };
    let (seat, target) =
        (free.unwrap_or(prim), free.and_then(|it| simulator[it].extras.sit_target).unwrap_or(on_top));
    let pose = Pose { position: target.position + (LIFT - SINK * target.rotation), ..target }
        .under(simulator.pose(seat));
    let sitter =
        Sitter { avatar: simulator[avatar].key, prim: simulator[seat].key, is_on_target: free.is_some() };
    space::carry(simulator, avatar.into(), |simulator| {
        simulator.set_seat(avatar, Some((object, sitter)));
        simulator[avatar].pose = pose.relative_to(simulator.pose(object.root()));
    });
    animations::follow_state(simulator, avatar);
    simulator.post_object(object, Event::CHANGED, [Value::Integer(CHANGED_LINK)]);
    Ok(())
}

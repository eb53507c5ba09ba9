//! How far scripts can move and turn a prim, or one who sits.

use lunatik_world_model::{ObjectId, REGION_METRES, Rotation, Thing, Vector, World};

use super::slots::clamp;
use crate::rules::links::LINK_METRES;
use crate::rules::space;
use crate::simulator::Simulator;

/// The farthest that a root moves at once.
const STEP_METRES: f32 = 10.0;
/// The farthest that a worn root is from its point of attachment.
const WORN_METRES: f32 = 3.5;
const CEILING_METRES: f32 = 4096.0;
/// How near llSetRegionPos must come.
const LEEWAY_METRES: f32 = 0.1;

/// The point on the way from one to another that is at most so far from the first.
#[inline]
fn towards(from: Vector, to: Vector, metres: f32) -> Vector {
    let distance = from.distance(to);
    if distance <= metres { to } else { from + (to - from) * (metres / distance) }
}

/// The nearest point that is in the region, and not under its ground.
#[inline]
fn in_region(world: &World, Vector { x, y, z }: Vector) -> Vector {
    let height = clamp(z, f32::MIN, CEILING_METRES).max(world.region().ground);
    Vector::new(clamp(x, 0.0, REGION_METRES), clamp(y, 0.0, REGION_METRES), height)
}

/// Whether it is the root of a physical object, which only physics moves.
#[inline]
fn is_loose(world: &World, thing: Thing) -> bool {
    thing.prim().is_some_and(|prim| world[prim.object].extras.is_physical) && world.parent(thing).is_none()
}

/// The position is relative to the thing's parent, if it has one.
pub fn set_position(simulator: &mut Simulator, thing: Thing, goal: Vector) {
    let position = match simulator.parent(thing) {
        None if is_loose(simulator, thing) => return,
        None => in_region(simulator, towards(simulator.local_pose(thing).position, goal, STEP_METRES)),
        Some(Thing::Avatar(_)) => towards(Vector::ZERO, goal, WORN_METRES),
        Some(Thing::Prim(_)) if goal.length() <= LINK_METRES => goal,
        Some(Thing::Prim(_)) => return,
    };
    space::set_position(simulator, thing, position);
}

pub fn set_local_rotation(simulator: &mut Simulator, thing: Thing, rotation: Rotation) {
    if !is_loose(simulator, thing) {
        space::set_rotation(simulator, thing, rotation);
    }
}

/// For a child, Second Life multiplies by the root's rotation where it should divide, and scripts allow for that.
pub fn set_rotation(simulator: &mut Simulator, thing: Thing, rotation: Rotation) {
    let root = simulator.parent(thing).and_then(Thing::prim);
    set_local_rotation(
        simulator,
        thing,
        root.map_or(rotation, |root| rotation * simulator[root].pose.rotation),
    );
}

/// Moves an object any distance, and says whether it has arrived. There is no next region to cross into. A goal under
/// the ground is missed, but the object goes to the ground above it.
pub fn jump(simulator: &mut Simulator, object: ObjectId, goal: Vector) -> bool {
    let nearest = in_region(simulator, goal);
    let is_free = simulator[object].wearer().is_none() && !simulator[object].extras.is_physical;
    let is_inside = Vector { z: goal.z, ..nearest }.distance(goal) <= LEEWAY_METRES
        && (0.0..=CEILING_METRES).contains(&goal.z);
    if is_free && is_inside {
        space::set_position(simulator, object.root(), nearest);
    }
    is_free && is_inside && nearest.distance(goal) <= LEEWAY_METRES
}

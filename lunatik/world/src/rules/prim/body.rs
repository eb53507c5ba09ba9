//! Size, extent and mass. For the last two, every prim counts as the box of its size.

use lunatik_lso::lsl::*;
use lunatik_world_model::{Object, ObjectId, Pose, Prim, PrimId, Thing, Vector, World};

use super::slots::clamp;
use super::{changes, stored};
use crate::rules::avatars;
use crate::rules::links::LINK_METRES;
use crate::simulator::Simulator;

const SMALLEST_METRES: f32 = 0.01;
const LARGEST_METRES: f32 = 64.0;
const AVATAR_KILOGRAMS_PER_METRE: f32 = 42.0;
pub const KILOGRAMS_PER_LINDOGRAM: f32 = 100.0;

/// The bit and the range of gravity, restitution, friction and density.
const PHYSICS: [(i32, f32, f32); 4] = [
    (GRAVITY_MULTIPLIER, -1.0, 28.0),
    (RESTITUTION, 0.0, 1.0),
    (FRICTION, 0.0, 255.0),
    (DENSITY, 1.0, 22_587.0),
];
const DEFAULT_DENSITY: f32 = 1000.0;
/// The restitution and friction of each `PRIM_MATERIAL`, from stone.
const SURFACES: [(f32, f32); 8] =
    [(0.4, 0.8), (0.4, 0.3), (0.7, 0.2), (0.5, 0.6), (0.3, 0.9), (0.7, 0.4), (0.9, 0.9), (0.5, 0.6)];

pub fn size(world: &World, thing: impl Into<Thing>) -> Vector {
    match thing.into() {
        Thing::Prim(prim) => world[prim].size,
        Thing::Avatar(avatar) => avatars::size(&world[avatar]),
    }
}

/// Only the root hears of it.
pub fn resize(simulator: &mut Simulator, prim: PrimId, size: Vector) {
    let size = size.map(|metres| clamp(metres, SMALLEST_METRES, LARGEST_METRES));
    if size != simulator[prim].size {
        simulator[prim].size = size;
        changes::note(simulator, prim.root(), CHANGED_SCALE);
    }
}

/// The least and the greatest factor by which an object can be scaled.
pub fn scale_range(object: &Object) -> (f32, f32) {
    let sides = || object.prims.iter().flat_map(|prim| prim.size.members());
    let by_reach = object.prims[1..].iter().map(|child| LINK_METRES / child.pose.position.length());
    let least = sides().map(|side| SMALLEST_METRES / side).fold(0.0, f32::max);
    (least, sides().map(|side| LARGEST_METRES / side).chain(by_reach).fold(f32::MAX, f32::min))
}

/// Scales an object about its root, and says whether it could.
pub fn scale(simulator: &mut Simulator, object: ObjectId, factor: f32) -> bool {
    let (least, most) = scale_range(&simulator[object]);
    let is_possible = (least..=most).contains(&factor) && !simulator[object].extras.is_physical;
    for prim in simulator.prims(object).filter(|_| is_possible) {
        resize(simulator, prim, simulator[prim].size * factor);
        if !prim.is_root() {
            simulator[prim].pose.position = simulator[prim].pose.position * factor;
        }
    }
    is_possible
}

/// Gravity, restitution, friction and density.
pub fn physics_material(object: &Object) -> [f32; 4] {
    let material = stored::value(&object.prims[0], PRIM_MATERIAL, 0, 0).integer();
    let (restitution, friction) = SURFACES[material.clamp(0, 7) as usize];
    let defaults = [1.0, restitution, friction, DEFAULT_DENSITY];
    std::array::from_fn(|index| object.extras.physics_material[index].unwrap_or(defaults[index]))
}

/// Sets those of the same whose bits are in the mask.
pub fn set_physics_material(object: &mut Object, mask: i32, values: [f32; 4]) {
    for (index, (bit, low, high)) in PHYSICS.into_iter().enumerate() {
        if mask & bit != 0 {
            object.extras.physics_material[index] = Some(clamp(values[index], low, high));
        }
    }
}

/// Has an object take its restitution and friction from its root's material again.
pub(super) fn reset_surface(world: &mut World, object: ObjectId) {
    if world[object].extras.physics_material[1..3] != [None; 2] {
        world[object].extras.physics_material[1..3].fill(None);
    }
}

fn volume(prim: &Prim) -> f32 {
    prim.size.members().into_iter().product()
}

fn density(object: &Object) -> f32 {
    object.extras.physics_material[3].unwrap_or(DEFAULT_DENSITY)
}

/// Of that prim alone.
pub fn own_kilograms(world: &World, prim: PrimId) -> f32 {
    volume(&world[prim]) * density(&world[prim.object])
}

/// Of an avatar, or of the whole object that a prim is part of, with those who sit on it.
pub fn kilograms(world: &World, thing: impl Into<Thing>) -> f32 {
    match thing.into() {
        Thing::Avatar(avatar) => size(world, avatar).z * AVATAR_KILOGRAMS_PER_METRE,
        Thing::Prim(PrimId { object, .. }) => {
            let own = world[object].prims.iter().map(volume).sum::<f32>() * density(&world[object]);
            world.sitters(object).into_iter().fold(own, |sum, sitter| sum + kilograms(world, sitter))
        }
    }
}

/// In the region: its object's for a root, and its own for a child. It is worked out only while the object is physical.
pub fn centre_of_mass(world: &mut World, prim: PrimId) -> Vector {
    let (pose, object) = (world.pose(prim), &world[prim.object]);
    if !object.extras.is_physical {
        return world[prim].extras.centre_of_mass.unwrap_or(pose.position);
    }
    let children = object.prims[1..].iter().filter(|_| prim.is_root());
    let moment = children.fold(Vector::ZERO, |sum, child| sum + child.pose.position * volume(child));
    let centre = pose.position + moment / object.prims.iter().map(volume).sum::<f32>() * pose.rotation;
    *world[prim].extras.centre_of_mass.insert(centre)
}

/// What has the shape that physics sees for a thing: the wearer of what is worn, and the seat of one who sits.
pub fn carrier(world: &World, thing: Thing) -> Thing {
    let wearer = thing.prim().and_then(|prim| world.wearer_of(prim.object));
    let avatar = thing.avatar().or(wearer);
    avatar.map_or(thing, |avatar| world.seat_of(avatar).map_or(avatar.into(), Thing::Prim))
}

/// The low and the high corner of the box around a thing's [`carrier`], along the axes of that one's root.
pub fn bounds(world: &World, thing: Thing) -> [Vector; 2] {
    let carrier = carrier(world, thing);
    let half = size(world, carrier.prim().map_or(carrier, |prim| prim.root().into())) * 0.5;
    let (mut low, mut high) = ((-half).members(), half.members());
    let Thing::Prim(PrimId { object, .. }) = carrier else { return [-half, half] };
    let has_shape = |&prim: &PrimId| {
        stored::value(&world[prim], PRIM_PHYSICS_SHAPE_TYPE, 0, 0).integer() != PRIM_PHYSICS_SHAPE_NONE
    };
    let children = world.prims(object).skip(1).filter(has_shape).map(Thing::Prim);
    for part in children.chain(world.sitters(object).into_iter().map(Thing::Avatar)) {
        let (Pose { position, rotation }, Vector { x, y, z }) =
            (world.local_pose(part), size(world, part) * 0.5);
        let [a, b, c] = [[x, 0.0, 0.0], [0.0, y, 0.0], [0.0, 0.0, z]]
            .map(|edge| (Vector::from(edge) * rotation).map(f32::abs));
        for (axis, (centre, reach)) in position.members().into_iter().zip((a + b + c).members()).enumerate() {
            (low[axis], high[axis]) = (low[axis].min(centre - reach), high[axis].max(centre + reach));
        }
    }
    [low.into(), high.into()]
}

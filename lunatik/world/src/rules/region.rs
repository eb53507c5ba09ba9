//! What follows from the region's settings.

use lunatik_lso::lsl::{PARCEL_FLAG_ALLOW_DAMAGE, REGION_FLAG_ALLOW_DAMAGE};
use lunatik_world_model::{ObjectId, REGION_METRES, Region, Vector, World};

use super::avatars;

/// Whether an object's owner owns the parcel, and with it the estate.
pub fn owns_land(world: &World, object: ObjectId) -> bool {
    avatars::named(world, &world.region().owner).is_some_and(|owner| world[owner].key == world[object].owner)
}

/// Whether a position is in the region, at any height.
pub fn contains(position: Vector) -> bool {
    [position.x, position.y].iter().all(|at| (0.0..REGION_METRES).contains(at)) && position.z.is_finite()
}

pub fn allows_damage(region: &Region) -> bool {
    region.flags & REGION_FLAG_ALLOW_DAMAGE != 0 || region.parcel.flags & PARCEL_FLAG_ALLOW_DAMAGE != 0
}

/// A number that `env` has in place of llGetEnv's own answer.
pub fn setting(region: &Region, name: &str) -> Option<f32> {
    region.env.get(name)?.parse().ok()
}

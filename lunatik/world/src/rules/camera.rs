//! Where an avatar's camera is.

use lunatik_lso::Value;
use lunatik_lso::lsl::{CAMERA_ACTIVE, CAMERA_POSITION};
use lunatik_world_model::{AvatarId, Pose, Vector, World};

/// Where a camera is, as its avatar sees it.
const BEHIND: Vector = Vector::new(-3.0, 0.0, 0.75);

/// Where a script has put it, else where glue has, else behind its avatar.
pub fn pose(world: &World, avatar: AvatarId) -> Pose {
    let (body, avatar) = (world.pose(avatar), &world[avatar]);
    let scripted = match [CAMERA_ACTIVE, CAMERA_POSITION].map(|rule| avatar.camera.get(&rule)?.first()) {
        [Some(Value::Integer(0)), _] => None,
        [_, Some(&Value::Vector(position))] => Some(position.into()),
        _ => None,
    };
    Pose {
        position: scripted.or(avatar.camera_position).unwrap_or(body.position + BEHIND * body.rotation),
        rotation: avatar.camera_rotation.unwrap_or(body.rotation),
    }
}

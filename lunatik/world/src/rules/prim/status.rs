//! An object's `STATUS_` flags.

use lunatik_lso::lsl::*;
use lunatik_world_model::{Object, PrimId, World};

const MOST_PHYSICAL_PRIMS: usize = 32;
/// Those that are on until they are set.
pub const DEFAULT: i32 = STATUS_ROTATE_X | STATUS_ROTATE_Y | STATUS_ROTATE_Z | STATUS_DIE_AT_EDGE;
/// Of several flags that are asked for at once, the first of these is read.
const PRIORITY: [i32; 11] = [
    STATUS_DIE_AT_NO_ENTRY,
    STATUS_BLOCK_GRAB_OBJECT,
    STATUS_DIE_AT_EDGE,
    STATUS_RETURN_AT_EDGE,
    STATUS_BLOCK_GRAB,
    STATUS_SANDBOX,
    STATUS_ROTATE_Z,
    STATUS_ROTATE_Y,
    STATUS_ROTATE_X,
    STATUS_PHANTOM,
    STATUS_PHYSICS,
];

pub fn get(world: &World, prim: PrimId, bits: i32) -> bool {
    let object = &world[prim.object].extras;
    match PRIORITY.into_iter().find(|bit| bits & bit != 0) {
        Some(STATUS_PHYSICS) => object.is_physical,
        Some(STATUS_PHANTOM) => object.is_phantom,
        Some(STATUS_BLOCK_GRAB) => world[prim].extras.blocks_grab,
        Some(bit) => object.status.unwrap_or(DEFAULT) & bit != 0,
        None => false,
    }
}

pub fn set(world: &mut World, prim: PrimId, bits: i32, is_on: bool) {
    let object = prim.object;
    for bit in PRIORITY {
        if bits & bit == 0 || get(world, prim, bit) == is_on {
            continue;
        }
        match bit {
            STATUS_PHYSICS => world[object].extras.is_physical = is_on && can_be_physical(&world[object]),
            STATUS_PHANTOM => world[object].extras.is_phantom = is_on,
            STATUS_BLOCK_GRAB => world[prim].extras.blocks_grab = is_on,
            _ => *world[object].extras.status.get_or_insert(DEFAULT) ^= bit,
        }
    }
}

fn can_be_physical(object: &Object) -> bool {
    object.wearer().is_none() && object.prims.len() <= MOST_PHYSICAL_PRIMS
}

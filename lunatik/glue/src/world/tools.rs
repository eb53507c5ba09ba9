//! What the console and the module `test` need beyond the public handles.

use lunatik_base::Result;
use lunatik_state::Timing;
use lunatik_world::Supervisor;
use lunatik_world::rules::wearing;
use lunatik_world_model::{AvatarId, ScriptRef};

use super::avatars::Point;
use super::convert::record;
use super::functions::gather;
use super::members::Members;

pub(super) fn define(members: &mut Members) {
    members.function("as_avatar", |_: &mut Supervisor, avatar: AvatarId| avatar);
    members.function("next_due", |world: &mut Supervisor| world.next_due());
    members.function("place_of", |world: &mut Supervisor, script: ScriptRef| {
        let prim = world.prim_of(script)?;
        Some(record!(world, name: world[script].name.clone(), prim: world[prim].key))
    });
    members.function("set_grid_timing", |world: &mut Supervisor, is_on: bool| {
        world.cx.core().set_timing(if is_on { Timing::Grid } else { Timing::Immediate });
    });
    members.function("set_shuffle", |world: &mut Supervisor, is_on: bool, seed: Option<i64>| {
        let seed = seed.map_or_else(|| world.cx.state.engine().config.shuffle_seed(), i64::cast_unsigned);
        world.cx.core().set_shuffle(is_on.then_some(seed));
    });
    members.function("frame_due_in", |world: &mut Supervisor| {
        world.cx.core().schedule.frames.as_ref().and_then(|frames| frames.due_in(world.cx.state.time()))
    });
    members.function("wear_all", wear_all);
}

/// Has each object's owner wear it, as if from the start.
fn wear_all(world: &mut Supervisor, Point(point): Point) -> Result<()> {
    gather(world)?;
    for object in world.objects() {
        let is_free = world[object].wearer().is_none() && !world[object].is_taken;
        if let Some(owner) = world.find_avatar(world[object].owner).filter(|_| is_free) {
            wearing::put_on(world, owner, object, point.unwrap_or(0))?;
        }
    }
    Ok(())
}

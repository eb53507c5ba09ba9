//! Sit targets, and seating and unseating avatars.

use lunatik_base::Result;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Key, Pose, Rotation, Thing, Vector, World};

use crate::rules::{region, seats};
use crate::simulator::{Me, Simulator};
use crate::table::Table;

/// The fuel for each prim that is changed.
const PRIM_FUEL: usize = 20;

pub(super) fn define(table: &mut Table) {
    table.modelled("llLinkSitTarget", set_target);
    table.modelled(
        "llSitTarget",
        |simulator: &mut Simulator, me: Me, position: Vector, rotation: Rotation| {
            set_target(simulator, me, LINK_THIS, position, rotation);
        },
    );
    table.modelled("llAvatarOnLinkSitTarget", |simulator: &mut Simulator, me: Me, link: i32| {
        sitter(simulator, me, link)
    });
    table.getter("llAvatarOnSitTarget", |world, me| sitter(world, me, LINK_THIS));
    table.modelled("llSetLinkSitFlags", |simulator: &mut Simulator, me: Me, link: i32, flags: i32| {
        for prim in simulator.linked_prims(me.prim, link) {
            seats::set_flags(&mut simulator[prim], flags);
            simulator.spend(PRIM_FUEL);
        }
    });
    table.modelled("llGetLinkSitFlags", |simulator: &mut Simulator, me: Me, link: i32| {
        Some(seats::flags(&simulator[simulator.link(me.prim, link)?.prim()?]))
    });
    table.modelled("llUnSit", unseat);
    table.modelled("llSitOnLink", seat);
}

fn set_target(simulator: &mut Simulator, me: Me, link: i32, position: Vector, rotation: Rotation) {
    let target = (position != Vector::ZERO).then_some(Pose { position, rotation });
    for prim in simulator.linked_prims(me.prim, link) {
        if simulator[prim].extras.sit_target != target {
            seats::set_target(&mut simulator[prim], target);
        }
        simulator.spend(PRIM_FUEL);
    }
}

fn sitter(world: &World, me: Me, link: i32) -> Option<Key> {
    let prim = world.link(me.prim, link)?.prim()?;
    world[prim].extras.sit_target?;
    Some(world.key_of(world.sitter_on(prim)?))
}

fn unseat(simulator: &mut Simulator, me: Me, key: Key) {
    let Some(avatar) = simulator.present_avatar(key) else { return };
    let owns_land = || region::owns_land(simulator, me.object());
    if simulator.seat_of(avatar).is_some_and(|seat| seat.object == me.object() || owns_land()) {
        seats::stand(simulator, avatar);
    }
}

fn seat(simulator: &mut Simulator, me: Me, key: Key, link: i32) -> Result<i32> {
    if simulator.region().experience.is_none() {
        return Ok(SIT_NOT_EXPERIENCE);
    }
    let Some(avatar) = simulator.present_avatar(key) else { return Ok(SIT_INVALID_AGENT) };
    // A lone prim will be the root once the avatar sits.
    let named = if link == LINK_ROOT { Some(me.prim.root().into()) } else { simulator.link(me.prim, link) };
    let Some(Thing::Prim(prim)) = named else { return Ok(SIT_INVALID_LINK) };
    let has_seat = simulator.prims(me.object()).any(|it| seats::is_free(simulator, it, true));
    if simulator[me.object()].wearer().is_some() {
        Ok(SIT_INVALID_OBJECT)
    } else if simulator[avatar].experience != Some(true) {
        Ok(SIT_NO_EXPERIENCE_PERMISSION)
    } else if !has_seat || !seats::has_room(simulator, avatar, me.object()) {
        Ok(SIT_NO_SIT_TARGET)
    } else {
        seats::sit(simulator, avatar, prim, true).map(|()| SIT_OK)
    }
}

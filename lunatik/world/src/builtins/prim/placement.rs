//! Where a prim is and how it is turned, and the targets that it may reach.

use lunatik_engine::ValueRef;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Rotation, Vector};

use crate::rules::prim::{placement, targets, write};
use crate::simulator::{Me, Simulator};
use crate::table::Table;

pub(super) fn define(table: &mut Table) {
    table.getter("llGetPos", |world, me| world.position(me.prim));
    table.getter("llGetRot", |world, me| world.rotation(me.prim));
    table.getter("llGetLocalPos", |world, me| world[me.prim].pose.position);
    table.getter("llGetLocalRot", |world, me| world[me.prim].pose.rotation);
    table.getter("llGetRootPosition", |world, me| world.position(me.prim.root()));
    table.getter("llGetRootRotation", |world, me| world.rotation(me.prim.root()));
    table.modelled("llSetPos", |simulator: &mut Simulator, me: Me, position: Vector| {
        write::own(simulator, me, PRIM_POSITION, &[ValueRef::Vector(position.members())])
    });
    for (name, rule) in [("llSetRot", PRIM_ROTATION), ("llSetLocalRot", PRIM_ROT_LOCAL)] {
        table.modelled(name, move |simulator: &mut Simulator, me: Me, rotation: Rotation| {
            write::own(simulator, me, rule, &[ValueRef::Rotation(rotation.members())])
        });
    }
    table.modelled("llSetRegionPos", |simulator: &mut Simulator, me: Me, goal: Vector| {
        placement::jump(simulator, me.object(), goal)
    });
    table.modelled("llTarget", targets::add::<Vector>);
    table.modelled("llRotTarget", targets::add::<Rotation>);
    table.modelled("llTargetRemove", targets::remove::<Vector>);
    table.modelled("llRotTargetRemove", targets::remove::<Rotation>);
}

//! Where a prim is and how it is turned, and the targets that it may reach.

use lunatik_engine::ValueRef;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Rotation, Vector};

use crate::rules::prim::{placement, targets, write};
use crate::simulator::{Me, Simulator};
use crate::table::Table;

pub(super) fn define(table: &mut Table) {
    table.modelled("llGetPos", |simulator: &mut Simulator, me: Me| simulator.position(me.prim));
    table.modelled("llGetRot", |simulator: &mut Simulator, me: Me| simulator.rotation(me.prim));
    table.modelled("llGetLocalPos", |simulator: &mut Simulator, me: Me| simulator[me.prim].pose.position);
    table.modelled("llGetLocalRot", |simulator: &mut Simulator, me: Me| simulator[me.prim].pose.rotation);
    table.modelled("llGetRootPosition", |simulator: &mut Simulator, me: Me| {
        simulator.position(me.prim.root())
    });
    table.modelled("llGetRootRotation", |simulator: &mut Simulator, me: Me| {
        simulator.rotation(me.prim.root())
    });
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

//! Size, extent and mass.

use lunatik_lso::Value;
use lunatik_world_model::{Key, Thing, Vector};

use crate::rules::prim::body::{self, KILOGRAMS_PER_LINDOGRAM};
use crate::simulator::{Me, Simulator};
use crate::table::Table;

/// The fuel for each prim of an object that is measured.
const PRIM_FUEL: usize = 30;

pub(super) fn define(table: &mut Table) {
    table.getter("llGetScale", |world, me| world[me.prim].size);
    table.modelled("llSetScale", |simulator: &mut Simulator, me: Me, size: Vector| {
        if !simulator[me.object()].extras.is_physical {
            body::resize(simulator, me.prim, size);
        }
    });
    table.modelled("llGetMinScaleFactor", |simulator: &mut Simulator, me: Me| scale_range(simulator, me).0);
    table.modelled("llGetMaxScaleFactor", |simulator: &mut Simulator, me: Me| scale_range(simulator, me).1);
    table.modelled("llScaleByFactor", |simulator: &mut Simulator, me: Me, factor: f32| {
        pay_for(simulator, me.prim.into());
        body::scale(simulator, me.object(), factor)
    });
    table.modelled("llGetBoundingBox", |simulator: &mut Simulator, _: Me, key: Key| {
        let thing = simulator.present(key)?;
        pay_for(simulator, body::carrier(simulator, thing));
        Some(Vec::from(body::bounds(simulator, thing).map(Value::from)))
    });
    table.modelled("llGetGeometricCenter", |simulator: &mut Simulator, me: Me| {
        pay_for(simulator, me.prim.into());
        let prims = &simulator[me.object()].prims;
        prims[1..].iter().fold(Vector::ZERO, |sum, child| sum + child.pose.position) / prims.len() as f32
    });
    table.modelled("llGetCenterOfMass", |simulator: &mut Simulator, me: Me| {
        pay_for(simulator, me.prim.into());
        body::centre_of_mass(simulator, me.prim)
    });
    table.modelled("llGetMassMKS", kilograms);
    table.modelled("llGetMass", |simulator: &mut Simulator, me: Me| {
        kilograms(simulator, me) / KILOGRAMS_PER_LINDOGRAM
    });
    table.modelled("llGetObjectMass", |simulator: &mut Simulator, _: Me, key: Key| {
        let thing = simulator.present(key)?;
        pay_for(simulator, thing);
        Some(body::kilograms(simulator, thing) / KILOGRAMS_PER_LINDOGRAM)
    });
    table.modelled("llGetPhysicsMaterial", |simulator: &mut Simulator, me: Me| {
        Vec::from(body::physics_material(&simulator[me.object()]).map(Value::Float))
    });
    table.modelled("llSetPhysicsMaterial", set_physics_material);
}

fn pay_for(simulator: &mut Simulator, thing: Thing) {
    let links = thing.prim().map_or(1, |prim| simulator[prim.object].link_count());
    simulator.spend(PRIM_FUEL * links);
}

fn scale_range(simulator: &mut Simulator, me: Me) -> (f32, f32) {
    pay_for(simulator, me.prim.into());
    body::scale_range(&simulator[me.object()])
}

/// Of the wearer if there is one, of the object in its root, and of a child in that child.
fn kilograms(simulator: &mut Simulator, me: Me) -> f32 {
    pay_for(simulator, me.prim.into());
    match simulator.wearer_of(me.object()) {
        Some(wearer) => body::kilograms(simulator, wearer),
        None if me.prim.is_root() => body::kilograms(simulator, me.prim),
        None => body::own_kilograms(simulator, me.prim),
    }
}

fn set_physics_material(
    simulator: &mut Simulator,
    me: Me,
    mask: i32,
    gravity: f32,
    restitution: f32,
    friction: f32,
    density: f32,
) {
    if simulator[me.object()].wearer().is_none() {
        body::set_physics_material(
            &mut simulator[me.object()],
            mask,
            [gravity, restitution, friction, density],
        );
    }
}

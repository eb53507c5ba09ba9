//! Forces and velocities. They are recorded and read back, but move nothing. Turning to face a way is done at once.

use lunatik_library::spatial;
use lunatik_world_model::{Dynamics, Rotation, Vector, World};

use crate::rules::prim::stored;
use crate::rules::{recording, space};
use crate::simulator::{Me, Simulator};
use crate::table::{Kind, Table};

pub(super) fn define(table: &mut Table) {
    setting(table, "llSetForce", |dynamics, force| dynamics.force = force);
    setting(table, "llSetTorque", |dynamics, torque| dynamics.torque = torque);
    setting(table, "llSetVelocity", |dynamics, velocity| dynamics.velocity = velocity);
    setting(table, "llSetAngularVelocity", |dynamics, velocity| dynamics.angular_velocity = Some(velocity));
    table.recording(Kind::Recorded, "llSetForceAndTorque", set_force_and_torque);
    table.getter("llGetForce", |world, me| dynamics(world, me).force);
    table.getter("llGetTorque", |world, me| dynamics(world, me).torque);
    table.getter("llGetVel", |world, me| {
        world.wearer_of(me.object()).map_or(dynamics(world, me).velocity, |it| world[it].velocity)
    });
    table.getter("llGetAccel", |world, me| {
        world.parent(me.prim).is_none().then(|| dynamics(world, me).acceleration)
    });
    table.getter("llGetOmega", |world, me| {
        dynamics(world, me).angular_velocity.unwrap_or_else(|| stored::spin(&world[me.prim.root()]))
    });
    table.described("llGetEnergy", |_: &mut Simulator, _: Me| 1.0);
    table.recording(Kind::Modelled, "llRotLookAt", turn);
    table.recording(Kind::Modelled, "llLookAt", look_at);
}

fn dynamics(world: &World, me: Me) -> &Dynamics {
    &world[me.object()].extras.dynamics
}

fn in_region(simulator: &Simulator, me: Me, vector: Vector, is_local: bool) -> Vector {
    if is_local { vector * simulator.rotation(me.prim.root()) } else { vector }
}

fn setting(table: &mut Table, name: &'static str, set: fn(&mut Dynamics, Vector)) {
    table.recording(
        Kind::Recorded,
        name,
        move |simulator: &mut Simulator, me: Me, vector: Vector, is_local: bool| {
            let vector = in_region(simulator, me, vector, is_local);
            set(&mut simulator[me.object()].extras.dynamics, vector);
            if vector != Vector::ZERO {
                recording::warn_once(simulator, me, name);
            }
        },
    );
}

/// If either is zero, both are.
fn set_force_and_torque(simulator: &mut Simulator, me: Me, force: Vector, torque: Vector, is_local: bool) {
    let mut both = [Vector::ZERO; 2];
    if force != Vector::ZERO && torque != Vector::ZERO {
        both = [force, torque].map(|vector| in_region(simulator, me, vector, is_local));
        recording::warn_once(simulator, me, "llSetForceAndTorque");
    }
    let dynamics = &mut *simulator[me.object()].extras.dynamics;
    [dynamics.force, dynamics.torque] = both;
}

/// The rotation is relative to the prim's parent. A strength of 0 only ends a turn.
fn turn(simulator: &mut Simulator, me: Me, rotation: Rotation, strength: f32, _damping: f32) {
    if let Some(rotation) = rotation.normalised().filter(|_| strength > 0.0) {
        space::set_rotation(simulator, me.prim, rotation);
    }
}

/// Points the z axis at the target, with the y axis level and the x axis below the horizon. As on the grid, a child
/// or an attachment makes no allowance for how its parent is turned.
fn look_at(simulator: &mut Simulator, me: Me, target: Vector, strength: f32, damping: f32) {
    let way = target - simulator.position(me.prim);
    if way.length().is_normal() {
        let tilt = spatial::from_euler([0.0, way.x.hypot(way.y).atan2(way.z), 0.0]);
        let heading = spatial::from_euler([0.0, 0.0, way.y.atan2(way.x)]);
        turn(simulator, me, Rotation::from(tilt) * Rotation::from(heading), strength, damping);
    }
}

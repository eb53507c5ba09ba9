//! Steering an avatar's camera, and reading it.

use std::f32::consts::FRAC_PI_3;

use lunatik_engine::{ListRef, ValueRef};
use lunatik_lso::lsl::*;
use lunatik_world_model::{Pose, Vector};

use crate::rules::chat::complain;
use crate::rules::{camera, permissions};
use crate::simulator::{Me, Simulator};
use crate::table::{Answer, Table};

const ASPECT: f32 = 16.0 / 9.0;
const FIELD_OF_VIEW: f32 = FRAC_PI_3;

pub(super) fn define(table: &mut Table) {
    table.modelled("llSetCameraParams", set);
    table.modelled("llClearCameraParams", clear);
    table.modelled("llWorldPosToHUD", on_hud);
    reading(table, "llGetCameraPos", |camera| camera.position);
    reading(table, "llGetCameraRot", |camera| camera.rotation);
    reading(table, "llGetCameraAspect", |_| ASPECT);
    reading(table, "llGetCameraFOV", |_| FIELD_OF_VIEW);
}

fn tracked(simulator: &mut Simulator, me: Me, builtin: &str) -> Option<Pose> {
    permissions::holder(simulator, me, PERMISSION_TRACK_CAMERA, builtin).map(|it| camera::pose(simulator, it))
}

fn reading<R: Answer + Default + 'static>(table: &mut Table, name: &'static str, read: fn(Pose) -> R) {
    table.modelled(name, move |simulator: &mut Simulator, me: Me| tracked(simulator, me, name).map(read));
}

fn set(simulator: &mut Simulator, me: Me, rules: ListRef) {
    let Some(avatar) = permissions::holder(simulator, me, PERMISSION_CONTROL_CAMERA, "llSetCameraParams")
    else {
        return;
    };
    let is_seat = simulator.seat_of(avatar).is_some_and(|seat| seat.object == me.object());
    if !is_seat && simulator.wearer_of(me.object()) != Some(avatar) {
        return complain(simulator, me, "llSetCameraParams: the avatar must wear the object, or sit on it");
    } else if !simulator[me.script].extras.permissions.steers_camera {
        simulator.change_permissions(me.script, |permissions| permissions.steers_camera = true);
    }
    simulator.spend(20 * rules.len());
    for (rule, value) in rules.iter().zip(rules.iter().skip(1)).step_by(2) {
        if let ValueRef::Integer(rule @ CAMERA_PITCH..=CAMERA_FOCUS_LOCKED) = rule
            && let ValueRef::Integer(_) | ValueRef::Float(_) | ValueRef::Vector(_) = value
        {
            simulator[avatar].camera.insert(rule, [value.to_value()].into());
        }
    }
}

fn clear(simulator: &mut Simulator, me: Me) {
    if let Some(avatar) = permissions::holder(simulator, me, PERMISSION_CONTROL_CAMERA, "llClearCameraParams")
    {
        simulator[avatar].camera.clear();
    }
}

/// The HUD is one unit high, with x into the screen and y to the left.
fn on_hud(simulator: &mut Simulator, me: Me, position: Vector) -> Option<Vector> {
    let (camera, object) = (tracked(simulator, me, "llWorldPosToHUD")?, &simulator[me.object()]);
    object
        .wearer()
        .filter(|_| (ATTACH_HUD_CENTER_2..=ATTACH_HUD_BOTTOM_RIGHT).contains(&object.extras.attach_point))?;
    let seen = (position - camera.position) / camera.rotation;
    let height = 2.0 * seen.x.abs().max(1e-6) * (FIELD_OF_VIEW / 2.0).tan();
    Some(Vector::new(if seen.x > 0.0 { 1.0 } else { -1.0 }, seen.y / height, seen.z / height))
}

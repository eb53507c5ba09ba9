//! Taking an avatar's keys, and turning it.

use lunatik_library::spatial;
use lunatik_lso::lsl::{PERMISSION_TAKE_CONTROLS, PERMISSION_TRIGGER_ANIMATION};
use lunatik_world_model::Rotation;

use crate::rules::{avatars, permissions, space};
use crate::simulator::{Me, Simulator};
use crate::table::Table;

pub(super) fn define(table: &mut Table) {
    table.modelled("llTakeControls", take);
    table.modelled("llReleaseControls", release);
    table.modelled("llSetAgentRot", turn);
}

fn take(simulator: &mut Simulator, me: Me, keys: i32, accepts: bool, passes_on: bool) {
    let Some(avatar) = permissions::holder(simulator, me, PERMISSION_TAKE_CONTROLS, "llTakeControls") else {
        return;
    };
    let with_keys = |bits: i32, is_set: bool| if is_set { bits | keys } else { bits & !keys };
    simulator.change_permissions(me.script, |held| {
        (held.controls, held.passed_controls) =
            (with_keys(held.controls, accepts), with_keys(held.passed_controls, passes_on));
    });
    if simulator[avatar].held_keys & keys != 0 {
        avatars::repeat_input_soon(simulator, avatar);
    }
}

fn release(simulator: &mut Simulator, me: Me) {
    let held = simulator[me.script].extras.permissions;
    permissions::set(simulator, me.script, held.granter, held.mask & !PERMISSION_TAKE_CONTROLS);
}

fn turn(simulator: &mut Simulator, me: Me, rotation: Rotation, _flags: i32) {
    if let Some(avatar) = permissions::holder(simulator, me, PERMISSION_TRIGGER_ANIMATION, "llSetAgentRot")
        && simulator.seat_of(avatar).is_none()
        && let Some(rotation) = rotation.normalised()
    {
        let [.., yaw] = spatial::to_euler(rotation.members());
        space::set_rotation(simulator, avatar, spatial::from_euler([0.0, 0.0, yaw]).into());
    }
}

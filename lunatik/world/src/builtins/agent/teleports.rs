//! Teleports that scripts make. There is only this region, so one that leads out of it is only recorded.

use std::time::Duration;

use lunatik_library::spatial;
use lunatik_lso::lsl::{INVENTORY_LANDMARK, PERMISSION_TELEPORT};
use lunatik_world_model::{AvatarId, Key, Rate, Vector};

use crate::rules::chat::complain;
use crate::rules::{avatars, permissions, recording, region, space};
use crate::simulator::{Me, Simulator};
use crate::table::{Kind, Table};

/// Of one avatar's teleports.
const RATE: Rate = Rate { calls: 10, period: Duration::from_secs(15) };

pub(super) fn define(table: &mut Table) {
    table.recording(Kind::Modelled, "llTeleportAgent", to_landmark);
    table.recording(Kind::Modelled, "llTeleportAgentGlobalCoords", to_coordinates);
    table.awaited("llEjectFromLand", None);
    table.awaited("llTeleportAgentHome", None);
}

/// The avatar, if the caller may teleport it now. Otherwise the reason is reported.
fn traveller(simulator: &mut Simulator, me: Me, builtin: &str, key: Key) -> Option<AvatarId> {
    let (avatar, now) = (permissions::holder(simulator, me, PERMISSION_TELEPORT, builtin)?, simulator.now());
    let (object, is_member) = (&simulator[me.object()], avatars::is_in_experience(simulator, avatar));
    let refusal = if simulator[avatar].key != key || key != object.owner && !is_member {
        "only the owner, or one who is in the experience, can be teleported"
    } else if object.extras.is_temporary_attachment && !is_member {
        "a temporary attachment cannot teleport"
    } else if simulator.seat_of(avatar).is_some() {
        "an avatar that sits cannot be teleported"
    } else if !simulator[avatar].teleports.admit(now, RATE) {
        "throttled, as an avatar is teleported at most 10 times in 15 s"
    } else {
        return Some(avatar);
    };
    complain(simulator, me, format!("{builtin}: {refusal}"));
    None
}

/// Whether the place is in this region. Only an experience gets past the parcel's landing point.
fn go(simulator: &mut Simulator, avatar: AvatarId, position: Vector, look_at: Vector) -> bool {
    if !region::contains(position) {
        return false;
    }
    let landing_point = simulator.region().parcel.landing_point;
    let position =
        landing_point.filter(|_| !avatars::is_in_experience(simulator, avatar)).unwrap_or(position);
    let Vector { x, y, .. } = look_at - position;
    if x.hypot(y).is_normal() {
        space::set_rotation(simulator, avatar, spatial::from_euler([0.0, 0.0, y.atan2(x)]).into());
    }
    avatars::teleport(simulator, avatar, position);
    true
}

fn to_landmark(
    simulator: &mut Simulator,
    me: Me,
    key: Key,
    landmark: &str,
    position: Vector,
    look_at: Vector,
) {
    let Some(avatar) = traveller(simulator, me, "llTeleportAgent", key) else { return };
    let position = match simulator[me.prim].inventory.find_kind(landmark, INVENTORY_LANDMARK) {
        _ if landmark.is_empty() => Some(position),
        Some(item) => item.extras.position,
        None => return complain(simulator, me, format!("Could not find landmark '{landmark}'.")),
    };
    if !position.is_some_and(|position| go(simulator, avatar, position, look_at)) {
        recording::warn_once(simulator, me, "llTeleportAgent to another region");
    }
}

fn to_coordinates(
    simulator: &mut Simulator,
    me: Me,
    key: Key,
    global: Vector,
    position: Vector,
    look_at: Vector,
) {
    let position = global - simulator.region().corner + position;
    if let Some(avatar) = traveller(simulator, me, "llTeleportAgentGlobalCoords", key)
        && !go(simulator, avatar, position, look_at)
    {
        recording::warn_once(simulator, me, "llTeleportAgentGlobalCoords to another region");
    }
}

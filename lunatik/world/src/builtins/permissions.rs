//! Asking avatars for permissions.

use lunatik_base::Result;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Action, AvatarId, Key, ObjectId, PermissionRequest, World};

use crate::rules::chat::complain;
use crate::rules::{permissions, replies};
use crate::signal::{Signal, Topic};
use crate::simulator::{FRAME, Me, Simulator};
use crate::table::Table;

const OF_SITTER: i32 = PERMISSION_TAKE_CONTROLS
    | PERMISSION_TRIGGER_ANIMATION
    | PERMISSION_CONTROL_CAMERA
    | PERMISSION_TRACK_CAMERA;
const OF_WEARER: i32 = OF_SITTER | PERMISSION_OVERRIDE_ANIMATIONS | PERMISSION_ATTACH;

pub(super) fn define(table: &mut Table) {
    table.modelled("llRequestPermissions", request);
    table.getter("llGetPermissions", |world, me| world[me.script].extras.permissions.mask);
    table.getter("llGetPermissionsKey", |world, me| world[me.script].extras.permissions.granter);
}

/// What an avatar grants an object without being asked.
fn automatic(world: &World, avatar: AvatarId, object: ObjectId) -> i32 {
    if world.wearer_of(object) == Some(avatar) {
        OF_WEARER
    } else if world.seat_of(avatar).is_some_and(|seat| seat.object == object) {
        OF_SITTER
    } else {
        0
    }
}

fn request(simulator: &mut Simulator, me: Me, key: Key, mask: i32) -> Result<()> {
    // A script cannot give its permissions up by asking for none.
    if mask == 0 {
        return Ok(());
    }
    let Some(avatar) = simulator.present_avatar(key) else {
        complain(simulator, me, "Unable to find specified agent to request permissions.");
        return Ok(());
    };
    if mask & PERMISSION_TELEPORT != 0 && simulator[me.object()].extras.is_temporary_attachment {
        complain(simulator, me, "Temporary attachments cannot request runtime permissions to teleport");
        return Ok(());
    }
    let is_automatic = mask & !automatic(simulator, avatar, me.object()) == 0;
    let grants = simulator[avatar].grants;
    let serial = (!is_automatic && grants.is_none()).then(|| simulator.new_serial());
    let request = PermissionRequest { avatar: key, mask, serial };
    permissions::ask(simulator, me.script, request);
    if is_automatic {
        permissions::answer(simulator, me.script, request, true);
    } else if let Some(is_granted) = grants {
        let script = replies::address(simulator, me.script);
        replies::request(simulator, me, FRAME, Action::AnswerPermissions { script, is_granted })?;
    } else {
        simulator.show(me.script, |world| {
            format!("{} asks {} for {}", world[me.prim].name, world[avatar].name, permissions::describe(mask))
        });
        simulator.signal(Topic::Request, |_| Signal::Request { avatar: key, script: me.script, mask });
    }
    Ok(())
}

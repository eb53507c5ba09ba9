//! What a script holds from one avatar, and the requests that wait for an answer.

use lunatik_lso::lsl::*;
use lunatik_lso::{Event, Value};
use lunatik_world_model::{AvatarId, Key, ObjectId, PermissionRequest, ScriptRef, World};

use super::chat;
use crate::simulator::{Me, Simulator};

const NAMES: [(i32, &str); 12] = [
    (PERMISSION_DEBIT, "DEBIT"),
    (PERMISSION_TAKE_CONTROLS, "TAKE_CONTROLS"),
    (PERMISSION_TRIGGER_ANIMATION, "TRIGGER_ANIMATION"),
    (PERMISSION_ATTACH, "ATTACH"),
    (PERMISSION_CHANGE_LINKS, "CHANGE_LINKS"),
    (PERMISSION_TRACK_CAMERA, "TRACK_CAMERA"),
    (PERMISSION_CONTROL_CAMERA, "CONTROL_CAMERA"),
    (PERMISSION_TELEPORT, "TELEPORT"),
    (PERMISSION_SILENT_ESTATE_MANAGEMENT, "SILENT_ESTATE_MANAGEMENT"),
    (PERMISSION_OVERRIDE_ANIMATIONS, "OVERRIDE_ANIMATIONS"),
    (PERMISSION_RETURN_OBJECTS, "RETURN_OBJECTS"),
    (PERMISSION_PRIVILEGED_LAND_ACCESS, "PRIVILEGED_LAND_ACCESS"),
];

/// The names of a mask's constants.
pub fn describe(mask: i32) -> String {
    let names = NAMES.iter().filter(|(bit, _)| mask & bit != 0).map(|(_, name)| format!("PERMISSION_{name}"));
    names.collect::<Vec<_>>().join(", ")
}

/// Replaces what a script holds. It lets go of the keys and the camera if it loses them. No event is raised.
pub fn set(world: &mut World, script: ScriptRef, granter: Key, mask: i32) {
    let old = world[script].extras.permissions;
    if (old.granter, old.mask) == (granter, mask) {
        return;
    }
    let loses = |permission: i32| old.granter != granter || mask & permission == 0;
    if let Some(avatar) =
        world.find_avatar(old.granter).filter(|_| loses(PERMISSION_CONTROL_CAMERA) && old.steers_camera)
    {
        world[avatar].camera.clear();
    }
    world.change_permissions(script, |permissions| {
        (permissions.granter, permissions.mask) = (granter, mask);
        permissions.steers_camera &= !loses(PERMISSION_CONTROL_CAMERA);
        if loses(PERMISSION_TAKE_CONTROLS) {
            permissions.controls = 0;
        }
    });
}

/// Takes away all that a script holds, and its requests.
pub fn revoke(world: &mut World, script: ScriptRef) {
    withdraw(world, script);
    set(world, script, Key::NULL, 0);
}

/// Takes back the requests that a script has made.
pub fn withdraw(world: &mut World, script: ScriptRef) {
    if world[script].extras.permissions.requests().next().is_some() {
        world.change_permissions(script, |it| (it.request, it.earlier_request) = (None, None));
    }
}

/// Notes a request, in place of any that the script has made of that avatar. One to another avatar can still be
/// answered, and the last answer counts.
pub fn ask(world: &mut World, script: ScriptRef, request: PermissionRequest) {
    world.change_permissions(script, |permissions| {
        let waiting = permissions.requests().filter(|it| it.serial.is_some() && it.avatar != request.avatar);
        (permissions.earlier_request, permissions.request) = (waiting.last(), Some(request));
    });
}

/// The avatar from whom the caller holds that permission, if it is in the region. If it holds none, that is reported.
pub fn holder(simulator: &mut Simulator, me: Me, permission: i32, builtin: &str) -> Option<AvatarId> {
    let held = simulator[me.script].extras.permissions;
    if held.mask & permission == 0 {
        chat::complain(simulator, me, format!("{builtin}: {} is not set", describe(permission)));
        return None;
    }
    simulator.present_avatar(held.granter)
}

/// Whether the caller holds that permission from its owner, who need not be in the region. If not, that is reported.
pub fn is_held_from_owner(simulator: &mut Simulator, me: Me, permission: i32, builtin: &str) -> bool {
    let held = simulator[me.script].extras.permissions;
    let lack = match held.mask & permission {
        0 => "is not set",
        _ if held.granter != simulator[me.object()].owner => "was not granted by the owner",
        _ => return true,
    };
    chat::complain(simulator, me, format!("{builtin}: {} {lack}", describe(permission)));
    false
}

/// The oldest request that waits for an avatar to answer, with its script.
pub fn oldest_request(world: &World, avatar: AvatarId) -> Option<(ScriptRef, PermissionRequest)> {
    let key = world[avatar].key;
    let of_script =
        |script: ScriptRef| world[script].extras.permissions.requests().map(move |it| (script, it));
    let all = world.scripts_granted_by(key).flat_map(of_script);
    all.filter(|(_, it)| it.avatar == key && it.serial.is_some()).min_by_key(|(_, it)| it.serial)
}

/// Answers one of a script's requests.
pub fn answer(simulator: &mut Simulator, script: ScriptRef, request: PermissionRequest, is_granted: bool) {
    simulator.change_permissions(script, |permissions| {
        for made in [&mut permissions.request, &mut permissions.earlier_request] {
            made.take_if(|it| it.avatar == request.avatar);
        }
    });
    let mask = if is_granted { request.mask } else { 0 };
    set(simulator, script, request.avatar, mask);
    simulator.post(script, Event::RUN_TIME_PERMISSIONS, [Value::Integer(mask)]);
}

/// Gives the answer of an avatar that answers by itself, unless the script has asked for something else since.
pub(crate) fn answer_by_itself(simulator: &mut Simulator, script: ScriptRef, is_granted: bool) {
    if let Some(request) = simulator[script].extras.permissions.request.filter(|it| it.serial.is_none()) {
        answer(simulator, script, request, is_granted);
    }
}

/// Controls and the camera last only as long as the avatar sits on the object, or wears it.
pub fn let_go(world: &mut World, avatar: AvatarId, object: ObjectId) {
    let key = world[avatar].key;
    let holders = world[object].residents().filter(|it| it.extras.permissions.granter == key);
    for (script, mask) in Vec::from_iter(holders.map(|it| (it.script, it.extras.permissions.mask))) {
        set(world, script, key, mask & !(PERMISSION_TAKE_CONTROLS | PERMISSION_CONTROL_CAMERA));
    }
}

//! Moves things, and tells the scripts that notice.

use std::time::Duration;

use lunatik_lso::Event;
use lunatik_world_model::{Action, ObjectId, Pose, PrimId, Rotation, Thing, Vector};

use crate::simulator::{FRAME, Simulator};

/// An object that has not moved for so long has stopped.
const REST: Duration = FRAME.saturating_mul(3);

/// Sets a thing's own pose, which is relative to its parent.
pub fn set_pose(simulator: &mut Simulator, thing: impl Into<Thing>, pose: Pose) {
    match thing.into() {
        Thing::Prim(prim) if !prim.is_root() => simulator[prim].pose = pose,
        Thing::Prim(root) => carry(simulator, root.into(), |simulator| simulator[root].pose = pose),
        Thing::Avatar(avatar) => carry(simulator, avatar.into(), |simulator| simulator[avatar].pose = pose),
    }
}

pub fn set_position(simulator: &mut Simulator, thing: impl Into<Thing> + Copy, position: Vector) {
    set_pose(simulator, thing, Pose { position, ..simulator.local_pose(thing) });
}

pub fn set_rotation(simulator: &mut Simulator, thing: impl Into<Thing> + Copy, rotation: Rotation) {
    set_pose(simulator, thing, Pose { rotation, ..simulator.local_pose(thing) });
}

/// Gives a thing the pose that has it there in the region, under the parent that it now has.
pub fn put(simulator: &mut Simulator, thing: impl Into<Thing> + Copy, pose: Pose) {
    let local = simulator.parent(thing).map_or(pose, |parent| pose.relative_to(simulator.pose(parent)));
    set_pose(simulator, thing, local);
}

/// Makes a change that may move a root or an avatar, and so all that those carry.
pub fn carry(simulator: &mut Simulator, carrier: Thing, change: impl FnOnce(&mut Simulator)) {
    let placed = |object: ObjectId| (object, simulator.position(object.root()));
    let (own, avatars) = match carrier {
        Thing::Prim(root) => (Some(placed(root.object)), simulator.sitters(root.object)),
        Thing::Avatar(avatar) => (None, vec![avatar]),
    };
    let mut worn = Vec::new();
    avatars.into_iter().for_each(|it| worn.extend(simulator.attachments(it).iter().copied().map(placed)));
    change(simulator);
    for (object, before) in own.into_iter().chain(worn) {
        if simulator.position(object.root()) != before && !simulator[object].is_taken {
            note_movement(simulator, object);
        }
        settle(simulator, object);
    }
}

/// To be called when an object is somewhere else, even if it has only come into the region or onto an avatar.
pub fn settle(simulator: &mut Simulator, object: ObjectId) {
    simulator.relocate(object);
    simulator.spend(4 * simulator[object].prims.len());
    for prim in simulator.prims(object) {
        if simulator[prim].extras.get().is_some_and(|extras| extras.has_targets)
            && !simulator[object].is_taken
        {
            check_targets_soon(simulator, prim);
        }
    }
}

/// Has the targets of a prim's scripts checked in the next frame.
pub fn check_targets_soon(simulator: &mut Simulator, prim: PrimId) {
    if simulator[prim].extras.target_check.is_none() {
        let check = Action::CheckTargets { prim: simulator[prim].key, first: 0 };
        simulator[prim].extras.target_check = Some(simulator.after(prim.object, FRAME, check));
    }
    let extras = &mut *simulator[prim].extras;
    (extras.has_targets, extras.are_targets_stale) = (true, true);
}

fn note_movement(simulator: &mut Simulator, object: ObjectId) {
    let now = simulator.now();
    if simulator[object].extras.moved_at.replace(now).is_none() {
        simulator.post_object(object, Event::MOVING_START, []);
        simulator.after(object, REST, Action::ComeToRest);
    }
}

pub(crate) fn come_to_rest(simulator: &mut Simulator, object: ObjectId) {
    let Some(moved_at) = simulator[object].extras.moved_at else { return };
    match moved_at.saturating_add(REST).saturating_sub(simulator.now()) {
        Duration::ZERO => {
            simulator[object].extras.moved_at = None;
            simulator.post_object(object, Event::MOVING_END, []);
        }
        left => _ = simulator.after(object, left.min(REST), Action::ComeToRest),
    }
}

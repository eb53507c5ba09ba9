//! The places and rotations that scripts wait for their objects to reach.
//!
//! Second Life reports on them in every frame. Here that is done in the frame after one is set and after each move,
//! so an object at rest costs nothing.

use lunatik_base::Result;
use lunatik_library::spatial::angle_between;
use lunatik_lso::{Event, Value};
use lunatik_world_model::{Action, Key, Pose, ResidentExtras, Rotation, ScriptRef, Target, Vector};

use crate::rules::{quota, space};
use crate::simulator::{FRAME, Me, Simulator};

/// Of each kind, in a script. One more pushes out the oldest.
const MOST_TARGETS: usize = 8;
/// After so many targets of one prim, its other scripts wait for the next frame.
const TARGETS_PER_FRAME: usize = 256;

/// A position or a rotation.
pub trait Goal: Copy + Into<Value> {
    const HIT: Event;
    const MISS: Event;

    fn targets(script: &ResidentExtras) -> &Vec<Target<Self>>;
    fn targets_mut(script: &mut ResidentExtras) -> &mut Vec<Target<Self>>;
    /// In metres or radians.
    fn gap(self, other: Self) -> f32;
}

impl Goal for Vector {
    const HIT: Event = Event::AT_TARGET;
    const MISS: Event = Event::NOT_AT_TARGET;

    fn targets(script: &ResidentExtras) -> &Vec<Target<Self>> {
        &script.targets
    }

    fn targets_mut(script: &mut ResidentExtras) -> &mut Vec<Target<Self>> {
        &mut script.targets
    }

    fn gap(self, other: Self) -> f32 {
        self.distance(other)
    }
}

impl Goal for Rotation {
    const HIT: Event = Event::AT_ROT_TARGET;
    const MISS: Event = Event::NOT_AT_ROT_TARGET;

    fn targets(script: &ResidentExtras) -> &Vec<Target<Self>> {
        &script.rotation_targets
    }

    fn targets_mut(script: &mut ResidentExtras) -> &mut Vec<Target<Self>> {
        &mut script.rotation_targets
    }

    fn gap(self, other: Self) -> f32 {
        angle_between(self.members(), other.members())
    }
}

/// Gives the new target's handle.
pub fn add<G: Goal>(simulator: &mut Simulator, me: Me, goal: G, leeway: f32) -> Result<i32> {
    let has_room = G::targets(&simulator[me.script].extras).len() < MOST_TARGETS;
    let bytes = if has_room { size_of::<Target<G>>() } else { 0 };
    quota::demand(simulator, me.object(), bytes)?;
    simulator.charge(me.object(), bytes);
    let script = &mut *simulator[me.script].extras;
    let handle = script.last_target.rem_euclid(i32::MAX) + 1;
    script.last_target = handle;
    if !has_room {
        G::targets_mut(script).remove(0);
    }
    G::targets_mut(script).push(Target { handle, goal, leeway });
    space::check_targets_soon(simulator, me.prim);
    Ok(handle)
}

pub fn remove<G: Goal>(simulator: &mut Simulator, me: Me, handle: i32) {
    if let Some(index) = G::targets(&simulator[me.script].extras).iter().position(|it| it.handle == handle) {
        G::targets_mut(&mut simulator[me.script].extras).remove(index);
    }
}

/// Raises an event for each target that is met, or else one for all. Returns how many the script has.
fn report<G: Goal>(simulator: &mut Simulator, script: ScriptRef, now: G) -> usize {
    let (count, mut is_at_one) = (G::targets(&simulator[script].extras).len().min(MOST_TARGETS), false);
    for index in 0..count {
        let Target { handle, goal, leeway } = G::targets(&simulator[script].extras)[index];
        if now.gap(goal) <= leeway {
            simulator.post(script, G::HIT, [Value::Integer(handle), goal.into(), now.into()]);
            is_at_one = true;
        }
    }
    if count > 0 && !is_at_one {
        simulator.post(script, G::MISS, []);
    }
    count
}

/// Reports to a prim's scripts, from the one of that index on. A round that begins later than at 0 goes on from an
/// earlier frame.
pub(crate) fn check(simulator: &mut Simulator, key: Key, first: u32) {
    let Some(prim) = simulator.find_prim(key) else { return };
    let extras = &mut *simulator[prim].extras;
    extras.target_check = None;
    if first == 0 {
        (extras.has_targets, extras.are_targets_stale) = (false, false);
    }
    let (Pose { position, rotation }, mut count) = (simulator.pose(prim.root()), 0);
    for index in first as usize..simulator[prim].scripts.len() {
        if count >= TARGETS_PER_FRAME {
            let rest = Action::CheckTargets { prim: key, first: index as u32 };
            simulator[prim].extras.target_check = Some(simulator.after(prim.object, FRAME, rest));
            return;
        }
        let script = simulator[prim].scripts[index].script;
        count += report(simulator, script, position) + report(simulator, script, rotation);
        simulator[prim].extras.has_targets |= count > 0;
    }
    if simulator[prim].extras.are_targets_stale {
        space::check_targets_soon(simulator, prim);
    }
}

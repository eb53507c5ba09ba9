//! The keys that avatars hold down. While a script takes one, or a click is held, its event repeats in each frame.

use lunatik_lso::lsl::{CONTROL_BACK, CONTROL_FWD, CONTROL_ROT_LEFT, CONTROL_ROT_RIGHT};
use lunatik_lso::{Event, EventRef, Value};
use lunatik_state::Entry;
use lunatik_world_model::{AvatarId, Key, ScriptRef, World};

use super::{avatars, touches};
use crate::simulator::Simulator;
use crate::supervisor::Supervisor;

/// A seat's script that passes these on never hears of them.
const STEERING: i32 = CONTROL_FWD | CONTROL_BACK | CONTROL_ROT_LEFT | CONTROL_ROT_RIGHT;

/// The scripts that have taken any of those keys of an avatar, each with all the keys that it hears of.
fn takers(world: &World, avatar: AvatarId, keys: i32) -> Vec<(ScriptRef, i32)> {
    let (key, seat) = (world[avatar].key, world.seat_of(avatar).map(|seat| seat.object));
    let taken = |script: ScriptRef| {
        let held = world[script].extras.permissions;
        let is_seat = world.prim_of(script).map(|prim| prim.object) == seat;
        let taken = held.controls & !if is_seat { held.passed_controls & STEERING } else { 0 };
        (held.granter == key && taken & keys != 0).then_some((script, taken))
    };
    world.scripts_granted_by(key).filter_map(taken).collect()
}

fn post(simulator: &mut Simulator, script: ScriptRef, avatar: AvatarId, level: i32, edge: i32) {
    let key = simulator[avatar].key;
    simulator.post(script, Event::CONTROL, [key.into(), Value::Integer(level), Value::Integer(edge)]);
}

/// Holds down those `CONTROL_` keys and no others.
pub fn hold(simulator: &mut Simulator, avatar: AvatarId, keys: i32) {
    let changed = keys ^ std::mem::replace(&mut simulator[avatar].held_keys, keys);
    for (script, taken) in takers(simulator, avatar, keys | changed) {
        post(simulator, script, avatar, keys & taken, changed & taken);
    }
    if keys != 0 {
        avatars::repeat_input_soon(simulator, avatar);
    }
}

pub(crate) fn repeat(supervisor: &mut Supervisor, avatar: Key) {
    let Some(avatar) = supervisor.find_avatar(avatar) else { return };
    supervisor[avatar].input_repeat = None;
    if supervisor[avatar].is_present && repeat_keys(supervisor, avatar) | touches::repeat(supervisor, avatar)
    {
        avatars::repeat_input_soon(supervisor, avatar);
    }
}

/// Whether any script has taken a key that is held. One that is slower than the frames gets no backlog.
fn repeat_keys(supervisor: &mut Supervisor, avatar: AvatarId) -> bool {
    let keys = supervisor[avatar].held_keys;
    let takers = takers(supervisor, avatar, keys);
    for &(script, taken) in &takers {
        if !has_control_waiting(supervisor, script) {
            post(supervisor, script, avatar, keys & taken, 0);
        }
    }
    !takers.is_empty()
}

fn has_control_waiting(supervisor: &Supervisor, script: ScriptRef) -> bool {
    let waits =
        |it: &Entry| it.script.queued().iter().any(|(event, _)| *event == EventRef::from(Event::CONTROL));
    supervisor.inspect(script, waits) == Some(true)
}

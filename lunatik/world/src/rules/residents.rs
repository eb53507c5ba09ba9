//! What a script holds in the world, as the script is reset, changes its LSL state, faults, goes and arrives.

use lunatik_lso::lsl;
use lunatik_world_model::{Action, Item, ScriptAddress, ScriptRef, World};

use super::{http, listens, permissions, replies, space};
use crate::outbox::Command;
use crate::simulator::Simulator;
use crate::supervisor::Supervisor;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Why {
    StateChange,
    Reset,
    Fault,
    Unload,
}

pub fn find(world: &World, address: &ScriptAddress) -> Option<ScriptRef> {
    world[world.find_prim(address.prim)?].inventory.find(&address.name)?.script()
}

pub fn remove_sensor(world: &mut World, script: ScriptRef) {
    if let (Some(sensor), Some(prim)) = (&world[script].extras.sensor, world.prim_of(script)) {
        world.cancel(Some(prim.object), sensor.next);
        world[script].extras.sensor = None;
    }
}

/// Lets go of all that does not outlast the occasion.
pub fn clear(simulator: &mut Simulator, script: ScriptRef, why: Why) {
    listens::remove_all(simulator, script);
    if why != Why::StateChange && simulator[script].last_listen != 0 {
        simulator[script].last_listen = 0;
    }
    if why == Why::Reset {
        forget_start_parameter(simulator, script);
    }
    if why != Why::StateChange {
        http::urls::release_all(simulator, script);
    }
    if simulator[script].extras.get().is_none() {
        return;
    }
    remove_sensor(simulator, script);
    let extras = &mut *simulator[script].extras;
    (extras.targets, extras.rotation_targets) = Default::default();
    if why != Why::StateChange {
        extras.collision_filter = None;
        permissions::revoke(simulator, script);
    }
}

fn forget_start_parameter(world: &mut World, script: ScriptRef) {
    let of_object = world.prim_of(script).map_or(0, |prim| world[prim.object].extras.start_parameter);
    if world[script].extras.start_parameter.unwrap_or(of_object) != 0 {
        world[script].extras.start_parameter = Some(0);
    }
}

/// Takes a script out of its prim, and gives its item. The script stays loaded.
pub fn remove(simulator: &mut Simulator, script: ScriptRef) -> Option<Item> {
    let prim = simulator.prim_of(script)?;
    clear(simulator, script, Why::Unload);
    // A round of targets that is under way would skip the script that takes its place.
    if simulator[prim].extras.target_check.is_some() {
        space::check_targets_soon(simulator, prim);
    }
    simulator.remove_script(script).map(|(item, _)| item)
}

/// Starts again what a script had under way in the prim that it has left.
pub(crate) fn resume_alone(simulator: &mut Simulator, script: ScriptRef) {
    let Some(prim) = simulator.prim_of(script) else { return };
    if let Some(interval) = simulator[script].extras.sensor.as_ref().map(|sensor| sensor.interval) {
        let sweep = Action::Sweep { script: replies::address(simulator, script) };
        let next = Some(simulator.after(prim.object, interval, sweep));
        simulator[script].extras.sensor.iter_mut().for_each(|sensor| sensor.next = next);
    }
    let extras = &simulator[script].extras;
    if !extras.targets.is_empty() || !extras.rotation_targets.is_empty() {
        space::check_targets_soon(simulator, prim);
    }
}

/// Whether a script that has arrived gets `changed` with those bits. Only a root hears of a new region. A script that
/// another has stopped loses its memory on the way.
pub(crate) fn hears_of_arrival(supervisor: &mut Supervisor, script: ScriptRef, bits: i32) -> bool {
    let Some(prim) = supervisor.prim_of(script).filter(|prim| !supervisor[prim.object].is_taken) else {
        return false;
    };
    if supervisor[script].extras.was_halted
        && !supervisor.is_running(script)
        && !supervisor.has_faulted(script)
    {
        supervisor.command(script, Command::Reset);
    }
    prim.is_root() || bits != lsl::CHANGED_REGION
}

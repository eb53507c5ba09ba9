//! What a script knows of itself, and does to other scripts.

use lunatik_base::Result;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Item, Key, ScriptRef, World};

use crate::outbox::Command;
use crate::rules::chat::complain;
use crate::rules::{inventory, quota};
use crate::simulator::{Me, Simulator};
use crate::supervisor::Supervisor;
use crate::table::Table;

pub(super) fn define(table: &mut Table) {
    table.text("llGetScriptName", |world, me| &world[me.script].name);
    table.getter("llGetStartParameter", |world, me| {
        world[me.script].extras.start_parameter.unwrap_or(world[me.object()].extras.start_parameter)
    });
    table.text("llGetStartString", |world, me| &world[me.object()].extras.start_string);
    table.modelled("llGetScriptState", |supervisor: &mut Supervisor, me: Me, name: &str| {
        neighbour(supervisor, me, name).is_some_and(|script| supervisor.is_running(script))
    });
    table.modelled("llSetScriptState", set_state);
    table.modelled("llResetOtherScript", reset_other);
    table.modelled("llSetRemoteScriptAccessPin", |simulator: &mut Simulator, me: Me, pin: i32| {
        simulator[me.prim].extras.pin = pin;
    });
    table.modelled("llRemoteLoadScriptPin", load_remotely);
}

/// The script of that name in the caller's prim. If there is none, that is reported.
fn neighbour(simulator: &mut Simulator, me: Me, name: &str) -> Option<ScriptRef> {
    let script = simulator.inventory_of(me.prim).find(name).and_then(Item::script);
    if script.is_none() {
        complain(simulator, me, format!("Could not find script '{name}'."));
    }
    script
}

fn set_state(supervisor: &mut Supervisor, me: Me, name: &str, is_running: bool) {
    let Some(script) = neighbour(supervisor, me, name) else { return };
    if is_running && (supervisor.has_faulted(script) || supervisor[script].extras.is_disabled) {
        return;
    } else if supervisor[script].extras.was_halted == is_running {
        supervisor[script].extras.was_halted = !is_running;
    }
    supervisor.command(script, if is_running { Command::Start } else { Command::StopAfterSlice });
}

fn reset_other(supervisor: &mut Supervisor, me: Me, name: &str) {
    let Some(script) = neighbour(supervisor, me, name) else { return };
    if supervisor.has_faulted(script) {
        // A fault has stopped it, and a reset does not start a script.
        supervisor.command(script, Command::Reset);
        supervisor.command(script, Command::Stop);
    } else if supervisor.is_running(script) {
        supervisor.command(script, Command::Reset);
    }
}

fn load_remotely(
    supervisor: &mut Supervisor,
    me: Me,
    key: Key,
    name: &str,
    pin: i32,
    is_running: bool,
    parameter: i32,
) -> Result<()> {
    if neighbour(supervisor, me, name).is_none() {
        return Ok(());
    }
    let Some(target) = supervisor.present_prim(key).filter(|&it| it != me.prim) else {
        complain(supervisor, me, "Unable to add item!");
        return Ok(());
    };
    let (object, name_of) = (&supervisor[target.object], |prim| supervisor.name_of(prim));
    let is_own = object.owner == supervisor[me.object()].owner;
    let refusal = if !is_own && object.wearer().is_some() {
        return Ok(());
    } else if !is_own || !object.extras.masks.allow(PERM_MODIFY) {
        Some(format!("llRemoteLoadScriptPin: the owner may not modify {}", name_of(target)))
    } else if pin == 0 || supervisor[target].extras.pin != pin {
        Some(format!(
            "Task {} trying to illegally load script onto task {}!",
            name_of(me.prim),
            name_of(target)
        ))
    } else {
        quota::is_spent(supervisor, me.object()).then(|| format!("llRemoteLoadScriptPin: {}", quota::REASON))
    };
    if let Some(refusal) = refusal {
        complain(supervisor, me, refusal);
        return Ok(());
    }
    let mut copy =
        supervisor.copy_of(supervisor[me.prim].inventory.find(name).expect("it has just been found"));
    copy.extras.is_stopped = !is_running;
    let bytes = size_of::<Item>() + copy.heap_bytes() + World::surcharge(0, 1);
    copy.extras.charge = Some(supervisor.charge_elsewhere(me.object(), bytes));
    let script = inventory::add(supervisor, target, copy)?;
    if let Some((script, prim)) = script.and_then(|it| Some((it, supervisor.prim_of(it)?))) {
        supervisor[script].extras.start_parameter = Some(parameter);
        inventory::announce(supervisor, prim, Some(script), CHANGED_INVENTORY);
    }
    Ok(())
}

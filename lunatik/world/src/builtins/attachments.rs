//! Attaching and detaching, and what avatars wear.

use lunatik_base::Result;
use lunatik_engine::{ListRef, ValueRef};
use lunatik_lso::Value;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Key, ObjectId, World};

use crate::rules::chat::complain;
use crate::rules::wearing::MOST_WORN;
use crate::rules::{attachments, objects, permissions};
use crate::simulator::{Me, Simulator};
use crate::supervisor::Supervisor;
use crate::table::Table;

pub(super) fn define(table: &mut Table) {
    for (builtin, is_temporary) in [("llAttachToAvatar", false), ("llAttachToAvatarTemp", true)] {
        table.modelled(builtin, move |supervisor: &mut Supervisor, me: Me, point: i32| {
            attach(supervisor, me, builtin, point, is_temporary)
        });
    }
    table.modelled("llDetachFromAvatar", |simulator: &mut Simulator, me: Me| {
        if permissions::is_held_from_owner(simulator, me, PERMISSION_ATTACH, "llDetachFromAvatar")
            && me.prim.is_root()
        {
            attachments::detach(simulator, me.object());
        }
    });
    table.getter("llGetAttached", |world, me| {
        let extras = world[me.object()].extras.get()?;
        (extras.wearer.is_some() && extras.detachment.is_none()).then_some(extras.attach_point)
    });
    table.modelled("llGetAttachedList", |simulator: &mut Simulator, _: Me, key: Key| {
        worn_by(simulator, key, |point| !is_hud(point))
    });
    table.modelled("llGetAttachedListFiltered", filtered);
}

fn attach(supervisor: &mut Supervisor, me: Me, builtin: &str, point: i32, is_temporary: bool) -> Result<()> {
    let holder = permissions::holder(supervisor, me, PERMISSION_ATTACH, builtin);
    let Some(avatar) = holder.filter(|_| supervisor[me.object()].wearer().is_none()) else { return Ok(()) };
    let (key, object) = (supervisor[avatar].key, &supervisor[me.object()]);
    if !is_temporary && key != object.owner {
        complain(supervisor, me, format!("{builtin}: only the owner can wear it"));
    } else if is_temporary && !object.extras.masks.allow(PERM_TRANSFER) {
        complain(supervisor, me, "No permission to transfer");
    } else if supervisor.attachments(avatar).len() >= MOST_WORN {
        complain(supervisor, me, format!("{builtin}: the avatar wears as many objects as it can"));
        objects::give(supervisor, me.object(), key);
    } else {
        supervisor[me.object()].extras.is_temporary_attachment = is_temporary;
        attachments::attach(supervisor, avatar, me.object(), point)?;
    }
    Ok(())
}

fn is_hud(point: i32) -> bool {
    (ATTACH_HUD_CENTER_2..=ATTACH_HUD_BOTTOM_RIGHT).contains(&point)
}

/// The roots of what an avatar wears at the points that are wanted.
fn worn_by(world: &World, key: Key, is_wanted: impl Fn(i32) -> bool) -> Vec<Value> {
    let Some(avatar) = world.present_avatar(key) else {
        return vec![Value::String(world.find_avatar(key).map_or("NOT FOUND", |_| "NOT ON REGION").into())];
    };
    let is_listed = |worn: &&ObjectId| is_wanted(world[**worn].extras.attach_point);
    world.attachments(avatar).iter().filter(is_listed).map(|worn| world[worn.root()].key.into()).collect()
}

fn filtered(simulator: &mut Simulator, me: Me, key: Key, options: ListRef) -> Vec<Value> {
    let (mut points, mut flags) = (Vec::new(), 0);
    for index in (0..options.len()).step_by(2) {
        match (options.get(index), options.get(index + 1)) {
            (Some(ValueRef::Integer(FILTER_INCLUDE)), Some(ValueRef::Integer(point))) => points.push(point),
            (Some(ValueRef::Integer(FILTER_FLAGS)), Some(ValueRef::Integer(bits))) => flags = bits,
            _ => {}
        }
    }
    simulator.spend(MOST_WORN * options.len());
    let sees_huds = flags & FILTER_FLAG_HUDS != 0 && simulator[me.object()].owner == key;
    worn_by(simulator, key, |point| {
        let is_named = |&it: &i32| it == point || it == ATTACH_ANY_HUD && is_hud(point);
        (sees_huds || !is_hud(point)) && (points.is_empty() || points.iter().any(is_named))
    })
}

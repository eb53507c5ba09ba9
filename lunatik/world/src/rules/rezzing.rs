//! Rezzes an object from a prim's inventory, at a script's request.

use std::time::Duration;

use lunatik_base::Result;
use lunatik_lso::lsl::*;
use lunatik_lso::{Event, Value};
use lunatik_world_model::{
    Action, Content, Item, Key, ObjectId, Pose, Prim, PrimBlueprint, Resident, Vector, World,
};

use super::objects::{self, Making};
use super::{chat, inventory, quota, region};
use crate::simulator::{FRAME, Me, Simulator, script_id};
use crate::supervisor::Supervisor;

/// How far a prim reaches beyond its own corners.
const REACH_METRES: f32 = 10.0;
/// The builtins' own. `object_rez` comes later still, so that what was rezzed has begun to listen.
const FORCED_DELAY: Duration = Duration::from_millis(100);
/// Under the grid's timing, from a rez to its scripts' start. Fourmilab's Gridmark measured this in 10 regions of 25,
/// and 0.03 s in the rest. A script must work in both, and only this one comes after `object_rez`.
const LATE_START: Duration = Duration::from_millis(2030);

/// Where an object is to be, and what it is told.
pub struct Rez {
    pub pose: Pose,
    /// Whether the position is its root's, or else its geometric centre's.
    pub is_at_root: bool,
    pub parameter: i32,
}

/// About what an object will count against a quota.
fn bytes_of(parts: &[&PrimBlueprint]) -> usize {
    let items = || parts.iter().flat_map(|part| &part.inventory);
    let scripts = items().filter(|item| item.kind == INVENTORY_SCRIPT).count();
    parts.len() * size_of::<Prim>()
        + items().count() * size_of::<Item>()
        + scripts * size_of::<Resident>()
        + World::surcharge(parts.len(), scripts)
}

/// Whether the parcel lets an object's scripts build.
fn may_build(world: &World, object: ObjectId) -> bool {
    let parcel = &world.region().parcel;
    let is_of_group = !parcel.group.is_null() && parcel.group == world[object].extras.group;
    parcel.flags & PARCEL_FLAG_ALLOW_CREATE_OBJECTS != 0
        || parcel.flags & PARCEL_FLAG_ALLOW_CREATE_GROUP_OBJECTS != 0 && is_of_group
        || region::owns_land(world, object)
}

/// Why the caller cannot rez an object of those prims, if it cannot.
fn refusal(simulator: &mut Simulator, me: Me, item: &Item, parts: &[&PrimBlueprint]) -> Option<String> {
    if simulator[me.object()].wearer().is_some() && !item.extras.masks.allow(PERM_COPY) {
        Some("Cannot rez no copy objects from an attached object.".into())
    } else if simulator.prim_count() + parts.len() > simulator.region().max_prims {
        Some(format!("Cannot rez '{}', as the region is full.", item.name))
    } else if quota::is_spent(simulator, me.object())
        || quota::is_beyond(simulator, me.object(), bytes_of(parts))
    {
        Some(format!("Cannot rez '{}', as {}.", item.name, quota::REASON))
    } else {
        None
    }
}

/// Holds a new object's scripts back, if the state has the grid's timing.
fn start_late(supervisor: &Supervisor, object: ObjectId) {
    if let Some(frames) = &mut supervisor.cx.core().schedule.frames {
        let start = supervisor.cx.state.time() + LATE_START;
        for script in objects::scripts(supervisor, object) {
            frames.hold_until(script_id(script), start);
        }
    }
}

/// Gives the key of the new root, or reports why there is none. `prepare` sees the object before its scripts do.
pub fn rez(
    supervisor: &mut Supervisor,
    me: Me,
    name: &str,
    Rez { pose, is_at_root, parameter }: Rez,
    prepare: impl FnOnce(&mut Simulator, ObjectId),
) -> Result<Option<Key>> {
    let item = supervisor[me.prim].inventory.find_kind(name, INVENTORY_OBJECT).cloned();
    let Some(item @ Item { content: Content::Object(blueprint, root), .. }) = &item else {
        chat::complain(supervisor, me, format!("Could not find object '{name}'."));
        return Ok(None);
    };
    let reach = REACH_METRES + supervisor[me.prim].size.length() / 2.0;
    // A NaN is not within reach.
    let is_within_reach = pose.position.distance(supervisor.position(me.prim)) <= reach;
    if !is_within_reach {
        chat::advise(supervisor, me, format!("Cannot rez '{name}' more than {reach:.0} m away."));
        return Ok(None);
    } else if !may_build(supervisor, me.object()) {
        chat::advise(supervisor, me, format!("Cannot rez '{name}', as the parcel does not allow it."));
        return Ok(None);
    }
    let parts = objects::parts(blueprint, *root)?;
    if let Some(refusal) = refusal(supervisor, me, item, &parts) {
        chat::complain(supervisor, me, refusal);
        return Ok(None);
    }
    let rotation = pose.rotation.normalised().unwrap_or_default();
    let offsets = parts[1..].iter().filter_map(|part| part.position).filter(|_| !is_at_root);
    let centre = offsets.fold(Vector::ZERO, |sum, offset| sum + offset) / parts.len() as f32;
    let making = Making {
        owner: Some(supervisor[me.object()].owner),
        position: Some(pose.position - centre * rotation),
        rotation: Some(rotation),
        memory: item.extras.memory,
        rezzer: Some(me.prim),
        ..Making::default()
    };
    let rezzer = supervisor[me.prim].key;
    let key = supervisor.transaction(|supervisor| {
        let object = objects::make(supervisor, blueprint, *root, &making)?;
        let extras = &mut *supervisor[object].extras;
        (extras.start_parameter, extras.masks) = (parameter, item.extras.masks);
        (extras.creator, extras.source_item) = (item.extras.creator, item.name.clone());
        prepare(supervisor, object);
        start_late(supervisor, object);
        supervisor.post_object(object, Event::ON_REZ, [Value::Integer(parameter)]);
        Ok(supervisor[object.root()].key)
    })?;
    if let Some(prim) = supervisor.find_prim(rezzer) {
        let (event, arguments) = (Event::OBJECT_REZ.bit(), [key.into()].into());
        supervisor.after(
            prim.object,
            FORCED_DELAY + FRAME,
            Action::PostToPrim { prim: rezzer, event, arguments },
        );
        if !item.extras.masks.allow(PERM_COPY) {
            inventory::remove(supervisor, prim, name);
        }
    }
    Ok(Some(key))
}

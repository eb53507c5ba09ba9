//! The one parcel, which covers the region: its details, the objects on it, and sending those back.

use std::collections::{BTreeMap, BTreeSet};

use lunatik_base::Result;
use lunatik_engine::{ListRef, ValueRef};
use lunatik_lso::Value;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Key, ObjectId, Region, Vector};

use crate::rules::region::{self, owns_land};
use crate::rules::{avatars, objects};
use crate::simulator::{Me, Simulator};
use crate::supervisor::Supervisor;
use crate::table::Table;

const MOST_OWNERS: usize = 100;

pub(super) fn define(table: &mut Table) {
    table.described("llGetParcelDetails", details);
    table.described("llGetParcelPrimOwners", prim_owners);
    table.described("llScriptDanger", |simulator: &mut Simulator, _: Me, _: Vector| {
        is_dangerous(simulator.region())
    });
    table.described("llGetParcelFlags", |simulator: &mut Simulator, _: Me, _: Vector| {
        simulator.region().parcel.flags
    });
    table.described("llGetParcelMaxPrims", |simulator: &mut Simulator, _: Me, _: Vector, _: bool| {
        capacity(simulator.region())
    });
    table.described(
        "llGetParcelPrimCount",
        |simulator: &mut Simulator, _: Me, _: Vector, category: i32, _: bool| prim_count(simulator, category),
    );
    table.described("llGetLandOwnerAt", |simulator: &mut Simulator, _: Me, position: Vector| {
        region::contains(position).then(|| land_owner(simulator)).transpose()
    });
    table.described("llOverMyLand", |simulator: &mut Simulator, me: Me, key: Key| {
        simulator.present(key).is_some_and(|it| region::contains(simulator.position(it)))
            && owns_land(simulator, me.object())
    });
    table.modelled("llReturnObjectsByOwner", return_by_owner);
    table.modelled("llReturnObjectsByID", return_by_key);
}

fn land_owner(simulator: &mut Simulator) -> Result<Key> {
    avatars::owner(simulator).map(|owner| simulator[owner].key)
}

fn capacity(region: &Region) -> i32 {
    region.max_prims.try_into().unwrap_or(i32::MAX)
}

fn is_dangerous(region: &Region) -> bool {
    let needed = PARCEL_FLAG_ALLOW_SCRIPTS | PARCEL_FLAG_ALLOW_CREATE_OBJECTS;
    region.parcel.flags & needed != needed
        || region.flags & REGION_FLAG_SANDBOX != 0
        || region::allows_damage(region)
}

fn is_on_land(simulator: &Simulator, object: ObjectId) -> bool {
    !simulator[object].is_taken && simulator[object].wearer().is_none()
}

/// The objects that count against the land.
fn on_land(simulator: &mut Simulator) -> Vec<ObjectId> {
    let mut objects = simulator.objects();
    simulator.spend(40 * objects.len());
    objects.retain(|&object| is_on_land(simulator, object));
    objects
}

fn prim_count(simulator: &mut Simulator, category: i32) -> Result<i32> {
    let (owner, group, objects) =
        (land_owner(simulator)?, simulator.region().parcel.group, on_land(simulator));
    let counted = objects.into_iter().map(|object| &simulator[object]).filter(|object| {
        let kind = match () {
            () if object.extras.is_temporary => return category == PARCEL_COUNT_TEMP,
            () if object.owner == owner => PARCEL_COUNT_OWNER,
            () if object.extras.group == group && !group.is_null() => PARCEL_COUNT_GROUP,
            () => PARCEL_COUNT_OTHER,
        };
        category == kind || category == PARCEL_COUNT_TOTAL
    });
    Ok(counted.map(|object| object.prims.len() as i32).sum())
}

fn details(simulator: &mut Simulator, _: Me, _: Vector, wanted: ListRef) -> Result<Vec<Value>> {
    simulator.spend(40 * wanted.len());
    let asks_use = wanted.iter().any(|it| matches!(it, ValueRef::Integer(PARCEL_DETAILS_PRIM_USED)));
    let used = if asks_use { prim_count(simulator, PARCEL_COUNT_TOTAL)? } else { 0 };
    let (owner, region @ Region { parcel, .. }) = (land_owner(simulator)?, simulator.region());
    let value = |item| {
        let ValueRef::Integer(detail) = item else { return None };
        Some(match detail {
            PARCEL_DETAILS_NAME => parcel.name.clone().into(),
            PARCEL_DETAILS_DESC => parcel.description.clone().into(),
            PARCEL_DETAILS_OWNER => owner.into(),
            PARCEL_DETAILS_GROUP => parcel.group.into(),
            PARCEL_DETAILS_AREA => parcel.area.into(),
            PARCEL_DETAILS_ID => parcel.key.into(),
            PARCEL_DETAILS_SEE_AVATARS => 1.into(),
            PARCEL_DETAILS_PRIM_CAPACITY => capacity(region).into(),
            PARCEL_DETAILS_PRIM_USED => used.into(),
            PARCEL_DETAILS_LANDING_POINT => parcel.landing_point.unwrap_or_default().into(),
            PARCEL_DETAILS_LANDING_LOOKAT => Vector::ZERO.into(),
            PARCEL_DETAILS_TP_ROUTING => {
                parcel.landing_point.map_or(TP_ROUTING_FREE, |_| TP_ROUTING_LANDINGP).into()
            }
            PARCEL_DETAILS_FLAGS => parcel.flags.into(),
            PARCEL_DETAILS_SCRIPT_DANGER => i32::from(is_dangerous(region)).into(),
            _ => return None,
        })
    };
    Ok(wanted.iter().filter_map(value).collect())
}

/// In order of key, and only while the land's owner is there to ask.
fn prim_owners(simulator: &mut Simulator, me: Me, _: Vector) -> Option<Vec<Value>> {
    simulator.present_avatar(simulator[me.object()].owner).filter(|_| owns_land(simulator, me.object()))?;
    let mut counts = BTreeMap::<Key, i32>::new();
    for object in on_land(simulator) {
        *counts.entry(simulator[object].owner).or_default() += simulator[object].prims.len() as i32;
    }
    Some(
        counts
            .into_iter()
            .take(MOST_OWNERS)
            .flat_map(|(owner, count)| [owner.into(), count.into()])
            .collect(),
    )
}

/// Sends objects back to their owners, and gives their number or an `ERR_` constant.
fn send_back(supervisor: &mut Supervisor, me: Me, objects: impl IntoIterator<Item = ObjectId>) -> i32 {
    if supervisor[me.script].extras.permissions.mask & PERMISSION_RETURN_OBJECTS == 0 {
        return ERR_RUNTIME_PERMISSIONS;
    } else if !owns_land(supervisor, me.object()) {
        return ERR_PARCEL_PERMISSIONS;
    }
    objects.into_iter().map(|object| objects::take(supervisor, object)).count() as i32
}

/// The objects of the land's owner and of its group stay.
fn return_by_owner(supervisor: &mut Supervisor, me: Me, owner: Key, scope: i32) -> i32 {
    if owner.is_null()
        || !matches!(scope, OBJECT_RETURN_PARCEL | OBJECT_RETURN_PARCEL_OWNER | OBJECT_RETURN_REGION)
    {
        return ERR_MALFORMED_PARAMS;
    }
    let is_spared = owner == supervisor[me.object()].owner || owner == supervisor.region().parcel.group;
    let mut objects = on_land(supervisor);
    objects.retain(|&object| supervisor[object].owner == owner && !is_spared);
    send_back(supervisor, me, objects)
}

/// The objects of the land's owner stay, but one may send itself back.
fn return_by_key(supervisor: &mut Supervisor, me: Me, keys: ListRef) -> i32 {
    let object = |item| {
        let (ValueRef::Key(key) | ValueRef::String(key)) = item else { return None };
        let object = supervisor.find_prim(Key::parse(key))?.object;
        let may_go = object == me.object() || supervisor[object].owner != supervisor[me.object()].owner;
        (may_go && is_on_land(supervisor, object)).then(|| (supervisor[object].number, object))
    };
    let objects: BTreeSet<_> = keys.iter().filter_map(object).collect();
    send_back(supervisor, me, objects.into_iter().map(|(_, object)| object))
}

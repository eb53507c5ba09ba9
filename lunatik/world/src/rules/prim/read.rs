//! Reads one `PRIM_` rule of a prim, or of one who sits.

use lunatik_engine::ValueRef;
use lunatik_lso::Value;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Key, PrimId, Row, Setting, Thing, World};

use super::slots::{Range, lend};
use super::table::Rule;
use super::{body, stored};
use crate::rules::{damage, seats};

const FULL_PERMISSIONS: i32 = PERM_COPY | PERM_MODIFY | PERM_TRANSFER;

/// An asset as a script reads it: by name from a prim that holds it, and by key only with full permissions.
fn asset(world: &World, prim: PrimId, kind: i32, key: Key) -> Setting<&str> {
    let is_open = world[prim.object].extras.masks.get(MASK_OWNER) & FULL_PERMISSIONS == FULL_PERMISSIONS;
    match world[prim].inventory.of_kind(kind).find(|item| item.key == key) {
        Some(item) => Setting::Text(&item.name),
        None => Setting::Asset(if is_open { key } else { Key::NULL }),
    }
}

/// Lends `take` each of the rule's values. There are none for a face that does not exist, and an avatar has no faces.
/// Returns how many items of inventory it may have looked at.
#[inline]
pub fn rule(world: &World, thing: Thing, rule: &Rule, face: i32, take: &mut impl FnMut(ValueRef)) -> usize {
    let (prim, flag) = (thing.prim().map(|prim| &world[prim]), |is_on: bool| Setting::Integer(is_on.into()));
    let object = || thing.prim().and_then(|prim| world[prim.object].extras.get());
    let sit_flags = || prim.map_or(SIT_FLAG_ALLOW_UNSIT, seats::flags);
    let mut give = |value| lend(value, take);
    match (rule.number, thing) {
        (PRIM_NAME, _) => give(Setting::Text(world.name_of(thing))),
        (PRIM_DESC, _) => give(Setting::Text(prim.map_or("", |prim| &prim.extras.description))),
        (PRIM_POSITION, _) => give(Setting::Vector(world.position(thing))),
        (PRIM_POS_LOCAL, _) => give(Setting::Vector(world.local_pose(thing).position)),
        (PRIM_ROTATION, _) => give(Setting::Rotation(world.rotation(thing))),
        (PRIM_ROT_LOCAL, _) => give(Setting::Rotation(world.local_pose(thing).rotation)),
        (PRIM_SIZE, _) => give(Setting::Vector(body::size(world, thing))),
        (PRIM_PHYSICS, _) => give(flag(object().is_some_and(|it| it.is_physical))),
        (PRIM_PHANTOM, _) => give(flag(object().is_some_and(|it| it.is_phantom))),
        (PRIM_TEMP_ON_REZ, _) => give(flag(object().is_some_and(|it| it.is_temporary))),
        (PRIM_ALLOW_UNSIT, _) => give(flag(sit_flags() & SIT_FLAG_ALLOW_UNSIT != 0)),
        (PRIM_SCRIPTED_SIT_ONLY, _) => give(flag(sit_flags() & SIT_FLAG_SCRIPTED_ONLY != 0)),
        (PRIM_SIT_FLAGS, _) => give(Setting::Integer(sit_flags())),
        (PRIM_SIT_TARGET, _) => {
            let target = prim.and_then(|prim| prim.extras.sit_target);
            give(flag(target.is_some()));
            give(Setting::Vector(target.unwrap_or_default().position));
            give(Setting::Rotation(target.unwrap_or_default().rotation));
        }
        (PRIM_DAMAGE, _) => {
            give(Setting::Float(prim.map_or(0.0, |prim| prim.extras.damage)));
            give(Setting::Integer(prim.map_or(DAMAGE_TYPE_GENERIC, |prim| prim.extras.damage_type)));
        }
        (PRIM_HEALTH, _) => give(Setting::Float(damage::health(world, thing))),
        (PRIM_MATERIAL, Thing::Avatar(_)) => give(Setting::Integer(PRIM_MATERIAL_FLESH)),
        (_, Thing::Avatar(_)) if rule.is_per_face => {}
        (_, Thing::Avatar(_)) => stored::values(&Row::default(), rule, 0).for_each(|it| lend(it.1, take)),
        (_, Thing::Prim(prim)) => return of_row(world, prim, rule, face, take),
    }
    0
}

#[inline]
fn of_row(world: &World, prim: PrimId, rule: &Rule, face: i32, take: &mut impl FnMut(ValueRef)) -> usize {
    let (row, mut searches) = (world[prim].extras.parameters.row(rule.number), 0);
    for face in stored::faces_for(&world[prim], rule, face) {
        for (slot, value) in stored::values(row, rule, face) {
            match (slot.range, value) {
                (Range::Asset(kind, _), Setting::Asset(key)) if !key.is_null() => {
                    lend(asset(world, prim, kind, key), take);
                    searches += 1;
                }
                _ => lend(value, take),
            }
        }
    }
    searches * world[prim].inventory.len()
}

/// A copy of one of those values, by its place from 0.
pub fn value(world: &World, thing: Thing, of: &Rule, face: i32, place: usize) -> Option<Value> {
    let (mut found, mut places) = (None, 0..);
    rule(world, thing, of, face, &mut |value| {
        if places.next() == Some(place) {
            found = Some(value.to_value());
        }
    });
    found
}

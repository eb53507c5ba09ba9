//! An object's linkset data. Some of its pairs are locked with a password.

use lunatik_engine::{Broadcast, ValueRef};
use lunatik_lso::Event;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Digest, LinksetData, ObjectId, Store, Text, World};
use sha2::{Digest as _, Sha256};

use super::quota;
use crate::simulator::Simulator;

const CAPACITY_BYTES: usize = 131_072;
/// What a password of any length counts against the capacity.
const LOCK_BYTES: usize = 32;
/// The fuel for adding a pair to the order, or taking one out.
const PAIR_FUEL: usize = 150;

#[inline]
pub fn of(world: &World, object: ObjectId) -> &LinksetData {
    &world[object].extras.linkset_data
}

#[inline]
pub fn available_bytes(data: &LinksetData) -> usize {
    CAPACITY_BYTES.saturating_sub(data.store.bytes() + data.locks.len() * LOCK_BYTES)
}

/// The empty password is none.
#[inline]
pub fn lock_for(password: &str) -> Option<Digest> {
    (!password.is_empty()).then(|| Sha256::digest(password).into())
}

#[inline]
pub fn read<'a>(data: &'a LinksetData, name: &str, lock: Option<Digest>) -> Option<&'a Text> {
    data.store.get(name).filter(|_| data.locks.get(name) == lock.as_ref())
}

/// Writes a pair, or with an empty value deletes it, and tells the object's scripts. Returns a `LINKSETDATA_` status.
#[inline]
pub fn write(
    simulator: &mut Simulator,
    object: ObjectId,
    name: &str,
    value: &str,
    lock: Option<Digest>,
) -> i32 {
    let data = of(simulator, object);
    let old = data.store.get(name);
    match old {
        _ if name.is_empty() => return LINKSETDATA_ENOKEY,
        Some(_) if data.locks.get(name) != lock.as_ref() => return LINKSETDATA_EPROTECTED,
        Some(old) if **old == *value => return LINKSETDATA_NOUPDATE,
        None if value.is_empty() => return LINKSETDATA_NOTFOUND,
        _ => {}
    }
    let old_bytes = old.map(|old| old.len());
    if value.is_empty() {
        remove(simulator, object, name);
        announce(simulator, object, LINKSETDATA_DELETE, name, "");
    } else if put(simulator, object, name, old_bytes, value, lock) {
        announce(simulator, object, LINKSETDATA_UPDATE, name, if lock.is_some() { "" } else { value });
    } else {
        return LINKSETDATA_EMEMORY;
    }
    LINKSETDATA_OK
}

/// Deletes those of the pairs that have no lock or that one. Returns how many it has deleted.
pub fn delete_all(
    simulator: &mut Simulator,
    object: ObjectId,
    names: &[Text],
    lock: Option<Digest>,
) -> usize {
    let locks = &of(simulator, object).locks;
    let opens = |name: &&str| locks.get(*name).is_none_or(|&its| Some(its) == lock);
    let deleted: Vec<_> = names.iter().map(|name| &**name).filter(opens).collect();
    deleted.iter().for_each(|name| remove(simulator, object, name));
    if !deleted.is_empty() {
        announce(simulator, object, LINKSETDATA_MULTIDELETE, &deleted.join(","), "");
    }
    deleted.len()
}

pub fn reset(simulator: &mut Simulator, object: ObjectId) {
    if of(simulator, object).store.count() > 0 {
        simulator[object].extras.linkset_data = LinksetData::default();
    }
    announce(simulator, object, LINKSETDATA_RESET, "", "");
}

/// Takes over the pairs of an object that is linked in, as far as their names are free and they fit.
pub(super) fn merge(simulator: &mut Simulator, object: ObjectId, theirs: &LinksetData) {
    for (name, value) in theirs.store.iter() {
        if of(simulator, object).store.get(name).is_none() {
            put(simulator, object, name, None, value, theirs.locks.get(name).copied());
        }
    }
}

/// Sets a pair if that fits. It replaces a value of `old_bytes` that has the same lock, or else it is new.
#[inline]
fn put(
    simulator: &mut Simulator,
    object: ObjectId,
    name: &str,
    old_bytes: Option<usize>,
    value: &str,
    lock: Option<Digest>,
) -> bool {
    let whole = || name.len() + value.len() + lock.map_or(0, |_| LOCK_BYTES);
    let growth = old_bytes.map_or_else(whole, |old| value.len().saturating_sub(old));
    if growth > 0 && (growth > available_bytes(of(simulator, object)) || quota::is_spent(simulator, object)) {
        return false;
    }
    let data = &mut simulator[object].extras.linkset_data;
    let is_new = data.store.put(name, Some(value.into())).is_none();
    if let Some((lock, (name, _))) = lock.filter(|_| is_new).and_then(|it| Some((it, data.store.pair(name)?)))
    {
        data.locks.insert(name.clone(), lock);
    }
    simulator.charge(object, growth + usize::from(is_new) * Store::PAIR_BYTES);
    simulator.spend((name.len() + value.len()) / 16 + usize::from(is_new) * PAIR_FUEL);
    true
}

fn remove(simulator: &mut Simulator, object: ObjectId, name: &str) {
    let data = &mut simulator[object].extras.linkset_data;
    data.store.put(name, None);
    data.locks.remove(name);
    simulator.spend(PAIR_FUEL);
}

#[inline]
fn announce(simulator: &mut Simulator, object: ObjectId, action: i32, name: &str, value: &str) {
    let choose = |world: &World, audience: &mut Vec<_>| {
        let scripts = world[object].residents().map(|resident| resident.script);
        scripts.filter(|&it| world.may_handle(it, Event::LINKSET_DATA)).for_each(|it| audience.push(it));
    };
    let arguments = [ValueRef::Integer(action), ValueRef::String(name), ValueRef::String(value)];
    simulator.spend(simulator[object].prims.len());
    simulator.broadcast(choose, |_| Broadcast::packed(Event::LINKSET_DATA, arguments));
}

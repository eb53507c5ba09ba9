//! An object's linkset data.

use lunatik_world_model::{Digest, LinksetData, ObjectId, Store, Text};

use super::quota;
use crate::simulator::Simulator;

pub const CAPACITY_BYTES: usize = 131_072;
/// What a password of any length counts against the capacity.
const LOCK_BYTES: usize = 32;

pub fn used_bytes(data: &LinksetData) -> usize {
    data.store.bytes() + data.locks.len() * LOCK_BYTES
}

/// Sets or removes a pair, and says whether that fits. The `lock` is that of the pair, if there is one already.
pub fn put(
    simulator: &mut Simulator,
    object: ObjectId,
    name: &str,
    value: Option<Text>,
    lock: Option<Digest>,
) -> bool {
    let (data, lock) = (&simulator[object].extras.linkset_data, lock.filter(|_| value.is_some()));
    let bytes_of =
        |value: Option<&Text>| value.map_or(0, |it| name.len() + it.len() + lock.map_or(0, |_| LOCK_BYTES));
    let growth = bytes_of(value.as_ref()).saturating_sub(bytes_of(data.store.get(name)));
    if growth > 0 && (used_bytes(data) + growth > CAPACITY_BYTES || quota::is_spent(simulator, object)) {
        return false;
    }
    let data = &mut simulator[object].extras.linkset_data;
    let is_new = data.store.put(name, value).is_none();
    match lock {
        Some(lock) if is_new => _ = data.locks.insert(name.into(), lock),
        None if !data.locks.is_empty() => _ = data.locks.remove(name),
        _ => {}
    }
    simulator.charge(object, growth + usize::from(is_new) * Store::PAIR_BYTES);
    true
}

/// Takes over the pairs of an object that is linked in, as far as their names are free and they fit.
pub(super) fn merge(simulator: &mut Simulator, object: ObjectId, theirs: &LinksetData) {
    for (name, value) in theirs.store.iter() {
        if simulator[object].extras.linkset_data.store.get(name).is_none() {
            put(simulator, object, name, Some(value.clone()), theirs.locks.get(name).copied());
        }
    }
}

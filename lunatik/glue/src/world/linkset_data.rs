//! An object's linkset data.

use std::collections::BTreeMap;

use lunatik_world::Supervisor;
use lunatik_world::rules::linkset_data;
use lunatik_world_model::{ObjectId, Text};

use super::members::Members;

pub(super) fn define(members: &mut Members) {
    members.get("linkset_data", |world, object: ObjectId| {
        let pairs = linkset_data::of(world, object).store.iter();
        BTreeMap::from_iter(pairs.map(|(name, value)| (name.clone(), value.clone())))
    });
    members.method("write_data", write);
}

/// Writes a pair as a script of the object would.
fn write(world: &mut Supervisor, object: ObjectId, name: Text, value: Text, password: Option<Text>) -> i32 {
    linkset_data::write(world, object, &name, &value, password.and_then(|it| linkset_data::lock_for(&it)))
}

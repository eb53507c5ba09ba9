//! Finds the object that is to be saved or moved.

use lunatik_base::{Error, Result};
use lunatik_state::Cargo;
use lunatik_world_model::{Key, ObjectId, World};

use crate::simulator::script_id;

/// So many keys are shown for a name that several objects have.
const MOST_SHOWN: usize = 4;

pub(crate) fn of(world: &World, object: ObjectId) -> Cargo {
    let scripts = world[object].residents().map(|resident| script_id(resident.script)).collect();
    Cargo { scripts, object: Some(world[object.root()].key.to_string()), is_of_object: true }
}

/// The object that has a prim of that key, or whose root has that name.
pub(crate) fn find(world: &World, name: &str) -> Result<Option<Cargo>> {
    if let Some(prim) = world.find_prim(Key::parse(name)) {
        return Ok(Some(of(world, prim.object)));
    }
    let named: Vec<_> = world.objects().into_iter().filter(|it| &*world[it.root()].name == name).collect();
    if let [_, _, ..] = named[..] {
        let keys: Vec<_> = named.iter().take(MOST_SHOWN).map(|it| world[it.root()].key.to_string()).collect();
        let (count, keys) = (named.len(), keys.join(", "));
        return Err(Error::Argument(format!(
            "{count} objects are named {name:?}; give one's key, such as {keys}"
        )));
    }
    Ok(named.first().map(|&object| of(world, object)))
}

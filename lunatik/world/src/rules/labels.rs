//! A prim's name and description, as scripts set them.

use lunatik_world_model::{ObjectId, PrimId, Text, World};

const NAME_BYTES: usize = 63;
const DESCRIPTION_BYTES: usize = 127;

/// What a label becomes, unless it is that already. Each byte that is a bar, or not printable ASCII, becomes `?`.
fn changed(old: &str, new: &str, most_bytes: usize) -> Option<Text> {
    let is_allowed = |byte: u8| matches!(byte, b' '..=b'~') && byte != b'|';
    if new.len() <= most_bytes && new.bytes().all(is_allowed) {
        return (old != new).then(|| new.into());
    }
    let clean = |byte| if is_allowed(byte) { char::from(byte) } else { '?' };
    Some(new.bytes().take(most_bytes).map(clean).collect::<String>().into())
}

fn prepare(world: &mut World, prim: PrimId, label: &Text) {
    world.charge(prim.object, label.heap_bytes());
    let old = &world[prim];
    if prim.is_root() && world[prim.object].wearer().is_some() && old.extras.inventory_labels.is_none() {
        world[prim].extras.inventory_labels =
            Some(Box::new([old.name.clone(), old.extras.description.clone()]));
    }
}

pub fn set_name(world: &mut World, prim: PrimId, name: &str) {
    if let Some(name) = changed(&world[prim].name, name, NAME_BYTES) {
        prepare(world, prim, &name);
        world[prim].name = name;
    }
}

pub fn set_description(world: &mut World, prim: PrimId, description: &str) {
    if let Some(description) = changed(&world[prim].extras.description, description, DESCRIPTION_BYTES) {
        prepare(world, prim, &description);
        world[prim].extras.description = description;
    }
}

/// To be called when an object is no longer worn. In inventory, its root has the labels that it had there before.
pub fn take_off(world: &mut World, object: ObjectId, is_into_inventory: bool) {
    let root = &mut world[object.root()];
    let labels = root.extras.get_mut().and_then(|extras| extras.inventory_labels.take());
    if let Some(labels) = labels.filter(|_| is_into_inventory) {
        [root.name, root.extras.description] = *labels;
    }
}

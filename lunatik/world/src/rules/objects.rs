//! Objects: making them from blueprints, taking them in and out of the region, and deleting them.

use std::time::Duration;

use lunatik_base::{Error, Result};
use lunatik_lso::lsl::*;
use lunatik_lso::{Event, Value};
use lunatik_state::lifecycle;
use lunatik_world_model::{
    Action, Asset, AvatarId, Content, Item, Key, MOST_LINKS, Object, ObjectId, Origin, Pose, Prim,
    PrimBlueprint, PrimId, Rotation, ScriptRef, Text, Vector, World, cut,
};

use super::legacy::Legacy;
use super::residents::{self, Why};
use super::{avatars, http, inventory, labels, permissions, seats, space, wearing};
use crate::outbox::Command;
use crate::simulator::{Simulator, script_id};
use crate::supervisor::Supervisor;

/// Where an object is put that is given no place.
const MIDDLE: Vector = Vector::new(128.0, 128.0, 21.0);
pub const NAME_BYTES: usize = 63;
const TEMPORARY_LIFE: Duration = Duration::from_secs(60);

/// What takes the place of a blueprint's own settings, or of their defaults.
#[derive(Default)]
pub struct Making {
    pub name: Option<Text>,
    pub owner: Option<Key>,
    pub position: Option<Vector>,
    pub rotation: Option<Rotation>,
    /// Whether its owner wears it, and where. The point 0 is the default one.
    pub worn: Option<Option<i32>>,
    /// The memory limit of each script.
    pub memory: Option<u32>,
    pub origin: Option<Origin>,
    /// That of an object which it replaces.
    pub legacy: Legacy,
    /// The prim whose script rezzes it, and whose quota it shares.
    pub rezzer: Option<PrimId>,
}

/// The prims of the object that has that root in a blueprint, the root first.
pub fn parts(blueprint: &Asset, root: u32) -> Result<Vec<&PrimBlueprint>> {
    let part = |index: u32| blueprint.blueprint().and_then(|it| it.prims.get(index as usize));
    let lost = || Error::Argument("the object's description is lost".into());
    let root = part(root).ok_or_else(lost)?;
    if root.children.len() >= MOST_LINKS {
        return Err(Error::Argument(format!("an object has at most {MOST_LINKS} prims")));
    }
    [Ok(root)].into_iter().chain(root.children.iter().map(|&child| part(child).ok_or_else(lost))).collect()
}

/// An object of those prims that has just been made.
pub fn new(simulator: &mut Simulator, owner: Key, prims: Vec<Prim>) -> Object {
    let (number, rezzed_at) = (simulator.new_serial(), simulator.unix_time().as_secs_f64());
    Object { number, prims, owner, rezzed_at, ..Object::default() }
}

/// Makes an object of one prim, which holds nothing.
pub fn make_cube(simulator: &mut Simulator, origin: Option<Origin>) -> Result<ObjectId> {
    let (owner, mut prim) = (avatars::owner(simulator)?, Prim::new(simulator.new_key(), "Object".into()));
    prim.pose.position = MIDDLE;
    let object = new(simulator, simulator[owner].key, vec![prim]);
    Ok(simulator.add_object(Object { origin, ..object }))
}

/// Makes an object, whose scripts are about to start. It is called in a [transaction](Supervisor::transaction).
pub fn make(supervisor: &mut Supervisor, blueprint: &Asset, root: u32, making: &Making) -> Result<ObjectId> {
    let parts = parts(blueprint, root)?;
    let owner = match (making.owner, &parts[0].owner) {
        (Some(key), _) => key,
        (None, Some(name)) => avatars::get(supervisor, name, None).map(|avatar| supervisor[avatar].key)?,
        (None, None) => avatars::owner(supervisor).map(|avatar| supervisor[avatar].key)?,
    };
    let mut prims: Vec<_> = parts.iter().map(|part| prim_of(supervisor, part)).collect();
    making.legacy.hand_down_keys(supervisor, &mut prims);
    let (Prim { name, pose, .. }, keys) = (&mut prims[0], &mut Vec::new());
    *name = making.name.clone().unwrap_or_else(|| name.clone());
    pose.position = making.position.or(parts[0].position).unwrap_or(MIDDLE);
    pose.rotation = making.rotation.unwrap_or(pose.rotation);
    keys.extend(prims.iter().map(|prim| prim.key));

    let mut object = Object { origin: making.origin.clone(), ..new(supervisor, owner, prims) };
    if let Some(rezzer) = making.rezzer {
        object.extras.account = Some(supervisor.account(rezzer.object));
        object.extras.rezzer = Some(supervisor[rezzer].key);
        object.extras.group = supervisor[rezzer.object].extras.group;
    }
    supervisor.add_object(object);
    let find =
        |world: &World, key| world.find_prim(key).ok_or(Error::Argument("a policy has deleted it".into()));
    for (part, &key) in parts.iter().zip(&*keys) {
        for item in &part.inventory {
            let (prim, item) = (find(supervisor, key)?, item_of(item, blueprint, making.memory));
            match item.kind {
                INVENTORY_SCRIPT => inventory::add_script(supervisor, prim, item, &making.legacy).map(drop),
                _ => inventory::add(supervisor, prim, item).map(drop),
            }?;
        }
    }
    let object = find(supervisor, keys[0])?.object;
    let worn = making.worn.unwrap_or(parts[0].worn.filter(|_| making.rezzer.is_none()));
    if let Some((point, avatar)) = worn.zip(supervisor.find_avatar(owner)) {
        wearing::put_on(supervisor, avatar, object, point)?;
        if !supervisor[avatar].is_present {
            take_for_wearer(supervisor, avatar, object);
        }
    }
    Ok(object)
}

/// Deletes an object in whose place another is about to be made, in the same transaction.
pub fn supersede(supervisor: &mut Supervisor, object: ObjectId) -> Legacy {
    // A script that takes the name of a stopped one starts stopped, but these only wait for their object.
    for resident in supervisor[object].residents().filter(|it| it.extras.was_running) {
        // It fails only if the script has faulted, or is leaving.
        _ = lifecycle::restart(supervisor.cx, script_id(resident.script));
    }
    let legacy = Legacy::of(supervisor, object);
    inventory::forget_cards(supervisor, object);
    delete(supervisor, object);
    legacy
}

fn prim_of(world: &mut World, part: &PrimBlueprint) -> Prim {
    let name = part.name.as_ref().map_or("Object", |name| cut(name, NAME_BYTES));
    let shared = part.name.clone().filter(|whole| whole.len() == name.len());
    let mut prim = Prim::new(world.new_key(), shared.unwrap_or_else(|| name.into()));
    prim.pose =
        Pose { position: part.position.unwrap_or_default(), rotation: part.rotation.unwrap_or_default() };
    (prim.size, prim.faces) = (part.size.unwrap_or(prim.size), part.faces.unwrap_or(prim.faces));
    part.description.iter().for_each(|description| prim.extras.description = description.clone());
    prim
}

/// A blueprint's item, as a prim holds it.
fn item_of(item: &Item, blueprint: &Asset, memory: Option<u32>) -> Item {
    let mut item = item.clone();
    if let Content::Nested(root) = item.content {
        item.content = Content::Object(blueprint.clone(), root);
    }
    if memory.is_some() && matches!(item.kind, INVENTORY_SCRIPT | INVENTORY_OBJECT) {
        item.extras.memory = item.extras.memory.or(memory);
    }
    item
}

pub fn scripts(world: &World, object: ObjectId) -> Vec<ScriptRef> {
    world[object].residents().map(|resident| resident.script).collect()
}

/// Ends all that ties an object to the region.
fn leave(simulator: &mut Simulator, object: ObjectId) {
    seats::clear(simulator, object);
    wearing::take_off(simulator, object);
    http::urls::release_object(simulator, object);
}

/// Takes an object out of the region. Its scripts keep their place in their work, and their waiting events.
pub fn take(supervisor: &mut Supervisor, object: ObjectId) {
    if supervisor[object].is_taken {
        return;
    }
    labels::take_off(supervisor, object, true);
    leave(supervisor, object);
    supervisor[object].is_taken = true;
    supervisor.relocate(object);
    for script in scripts(supervisor, object) {
        supervisor[script].extras.was_running = supervisor.is_running(script);
        supervisor.command(script, Command::Stop);
    }
}

/// Takes an attachment out of the region until its wearer logs in. A temporary one is deleted.
pub(crate) fn take_for_wearer(supervisor: &mut Supervisor, wearer: AvatarId, object: ObjectId) {
    if supervisor[object].extras.is_temporary_attachment {
        return delete(supervisor, object);
    }
    let Prim { key, pose, .. } = supervisor[object].prims[0];
    let worn_last = &mut supervisor[wearer].worn_last;
    worn_last.retain(|(root, _)| *root != key);
    worn_last.push((key, pose));
    take(supervisor, object);
}

/// Brings back an object that was taken. A script that had been stopped has lost its memory.
pub fn bring_back(supervisor: &mut Supervisor, object: ObjectId, parameter: i32) {
    let now = supervisor.unix_time().as_secs_f64();
    let back = &mut supervisor[object];
    (back.is_taken, back.rezzed_at, back.extras.start_parameter) = (false, now, parameter);
    space::settle(supervisor, object);
    for script in scripts(supervisor, object) {
        let extras = &mut *supervisor[script].extras;
        (extras.start_parameter, extras.is_disabled) = (None, false);
        if std::mem::take(&mut extras.was_running) {
            supervisor.command(script, Command::Start);
        } else if !supervisor.has_faulted(script) {
            supervisor.command(script, Command::Reset);
        }
    }
    supervisor.post_object(object, Event::ON_REZ, [Value::Integer(parameter)]);
}

/// Deletes an object, and unloads its scripts.
pub fn delete(simulator: &mut Simulator, object: ObjectId) {
    leave(simulator, object);
    for script in scripts(simulator, object) {
        // Its listens go with the object, all at once.
        if simulator[script].extras.get().is_some() {
            residents::clear(simulator, script, Why::Unload);
        }
        simulator.outbox.doom(script);
    }
    for prim in simulator.prims(object) {
        let cards: Vec<_> = simulator[prim].inventory.of_kind(INVENTORY_NOTECARD).cloned().collect();
        cards.iter().for_each(|card| inventory::forget(simulator, prim, card));
    }
    simulator.remove_object(object);
}

/// Gives an object another owner. Its scripts lose their permissions, and the next owner's masks take effect.
pub fn give(simulator: &mut Simulator, object: ObjectId, owner: Key) {
    let (last_owner, creator) = (simulator[object].owner, simulator[object].creator());
    if owner == last_owner {
        return;
    }
    let given = &mut simulator[object];
    (given.owner, given.extras.last_owner, given.extras.creator) = (owner, last_owner, Some(creator));
    given.extras.masks.pass_on();
    given.items_mut().filter_map(|item| item.extras.get_mut()).for_each(|extras| extras.masks.pass_on());
    scripts(simulator, object).into_iter().for_each(|script| permissions::revoke(simulator, script));
    simulator.post_object(object, Event::CHANGED, [Value::Integer(CHANGED_OWNER)]);
}

/// A temporary object is deleted a minute after it became so, unless it is in use.
pub fn set_temporary(simulator: &mut Simulator, object: ObjectId, is_temporary: bool) {
    let expiry = match simulator[object].extras.expiry {
        None if is_temporary => Some(simulator.after(object, TEMPORARY_LIFE, Action::Expire)),
        expiry if is_temporary => expiry,
        expiry => {
            simulator.cancel(Some(object), expiry);
            None
        }
    };
    let extras = &mut *simulator[object].extras;
    (extras.is_temporary, extras.expiry) = (is_temporary, expiry);
}

pub(crate) fn expire(simulator: &mut Simulator, object: ObjectId) {
    let due = &mut simulator[object];
    let is_in_use = due.is_taken || due.wearer().is_some() || !due.extras.sitters.is_empty();
    if due.extras.expiry.take().is_some() && due.extras.is_temporary && !is_in_use {
        delete(simulator, object);
    }
}

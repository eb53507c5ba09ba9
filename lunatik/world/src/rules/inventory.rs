//! What prims and avatars hold, and how a script comes to be in a prim.

use lunatik_base::{Error, Result};
use lunatik_lso::lsl::*;
use lunatik_lso::{Event, Value};
use lunatik_world_model::{AvatarId, Item, ObjectId, PrimId, Resident, ScriptRef, Text, Thing, World};

use super::legacy::Legacy;
use super::{quota, residents};
use crate::outbox::Command;
use crate::simulator::{Simulator, script_ref};
use crate::supervisor::Supervisor;

/// The most that a prim holds.
pub const MOST_ITEMS: usize = 10_000;
/// The most that an avatar keeps. The first in order of name makes way.
const MOST_GIFTS: usize = 1000;

/// The `INVENTORY_` constant for a word such as "notecard".
pub fn kind_named(word: &str) -> Result<i32> {
    let kind = super::constants::integer_named(&format!("INVENTORY_{}", word.to_ascii_uppercase()));
    kind.filter(|&kind| kind >= 0).ok_or_else(|| Error::Argument(format!("{word:?} is no type of inventory")))
}

fn forget_card(world: &mut World, prim: PrimId, key: lunatik_world_model::Key) {
    if world.card(key).is_some_and(|card| card.prim == world[prim].key) {
        world.put_card(key, None);
    }
}

/// Makes an object's notecards unreadable by key, so that they go when it does.
pub fn forget_cards(world: &mut World, object: ObjectId) {
    for prim in world.prims(object) {
        let cards: Vec<_> = world[prim].inventory.of_kind(INVENTORY_NOTECARD).map(|item| item.key).collect();
        cards.into_iter().for_each(|key| forget_card(world, prim, key));
    }
}

/// Lets go of an item that leaves a prim. If a script brought it about, it can no longer be read by its key.
pub(super) fn forget(world: &mut World, prim: PrimId, item: &Item) {
    if item.extras.is_made || item.extras.charge.is_some() || world[prim.object].extras.rezzer.is_some() {
        forget_card(world, prim, item.key);
    }
}

/// Takes an item out of a prim, and unloads its script. No event is raised.
pub fn remove(simulator: &mut Simulator, prim: PrimId, name: &str) -> Option<Item> {
    match simulator[prim].inventory.find(name)?.script() {
        Some(script) => residents::remove(simulator, script).inspect(|_| simulator.outbox.doom(script)),
        None => simulator[prim].inventory.remove(name).inspect(|item| forget(simulator, prim, item)),
    }
}

/// Gives an item that is about to enter an inventory its key, if it has none, and the time.
pub(super) fn stamp(simulator: &mut Simulator, mut item: Item) -> Item {
    if item.key.is_null() {
        item.key = simulator.new_key();
    }
    Item { acquired: simulator.unix_time().as_secs() as u32, ..item }
}

/// Puts a script that is loaded in a prim, as that item, whose name must be free there.
pub(crate) fn place(supervisor: &mut Supervisor, prim: PrimId, item: Item, resident: Resident) {
    let script_name = supervisor.inspect(resident.script, |it| Text(it.name().clone())).unwrap_or_default();
    // The two are nearly always the same, and then share their bytes.
    let name = if script_name == item.name { script_name.clone() } else { item.name };
    let item = stamp(supervisor, Item { name, ..item });
    supervisor.add_script(prim, item, Resident { script_name, ..resident });
}

/// Puts an item in a prim, in place of any of its name, and gives its script if it is one. That starts, unless the
/// item says that it is stopped. No event is raised. For a script this is a [transaction](Supervisor::transaction).
pub fn add(supervisor: &mut Supervisor, prim: PrimId, item: Item) -> Result<Option<ScriptRef>> {
    let held = &supervisor[prim];
    if held.inventory.len() >= MOST_ITEMS && held.inventory.find(&item.name).is_none() {
        return Err(Error::Argument(format!("{} holds {MOST_ITEMS} items, which is the most", held.name)));
    } else if item.kind == INVENTORY_SCRIPT {
        return supervisor
            .transaction(|supervisor| add_script(supervisor, prim, item, &Legacy::default()))
            .map(Some);
    }
    remove(supervisor, prim, &item.name);
    let (bytes, item) = (size_of::<Item>() + item.heap_bytes(), stamp(supervisor, item));
    let work = supervisor[prim].inventory.len();
    supervisor.spend(work);
    supervisor[prim].inventory.insert(item);
    supervisor.charge(prim.object, bytes);
    Ok(None)
}

/// The same for a script, in a transaction that has begun. It gets the name in the state of the one that it replaces.
pub(super) fn add_script(
    supervisor: &mut Supervisor,
    prim: PrimId,
    mut item: Item,
    legacy: &Legacy,
) -> Result<ScriptRef> {
    let lacking = || Error::Argument(format!("the item {} needs its source", item.name));
    let image = item.asset().filter(|asset| asset.image().is_some()).ok_or_else(lacking)?.clone();
    let replaced = supervisor[prim].inventory.find(&item.name).and_then(Item::script);
    let inherited = replaced.map(|it| supervisor[it].script_name.clone());
    let inherited = inherited.or_else(|| legacy.script_name(supervisor[prim].key, &item.name));
    remove(supervisor, prim, &item.name);
    let is_home = supervisor[prim.object].is_home();
    let kin = supervisor[prim.object].residents().next().filter(|_| !is_home).map(|resident| resident.script);
    let key = supervisor[prim].key;
    let name = match inherited.filter(|name| supervisor.is_script_name_free(name)) {
        Some(name) => name.to_string(),
        None => supervisor.free_script_name(&item.name, |name| legacy.reserves(name)),
    };
    let script = supervisor.load_script(&name, &item, &image, kin)?;
    // A policy may have looked for the script in the world, and may have done anything else there.
    supervisor.remove_script(script);
    let prim =
        supervisor.find_prim(key).ok_or_else(|| Error::Argument("a policy has deleted the prim".into()))?;
    remove(supervisor, prim, &item.name);

    let (is_stopped, is_taken) = (item.extras.is_stopped, supervisor[prim.object].is_taken);
    if let Some(extras) = item.extras.get_mut() {
        (extras.origin, extras.is_stopped) = (None, false);
    }
    item.extras.clear_if(|extras| extras.is_blank());
    place(supervisor, prim, item, Resident { script, ..Resident::default() });
    if let Some(sponsor) = { supervisor.cx.core().sponsor }.filter(|_| is_home) {
        for member in [script, script_ref(sponsor)] {
            if supervisor.prim_of(member).is_some_and(|it| it.object == prim.object) {
                supervisor[member].extras.has_kin = true;
            }
        }
    }
    // In an object that has been taken, it waits for the next rez.
    if is_taken {
        supervisor[script].extras.was_running = !is_stopped;
    }
    if is_stopped || is_taken {
        supervisor.command(script, Command::Stop);
    }
    Ok(script)
}

/// Gives an avatar an item, in place of any of its name.
pub fn add_to_avatar(simulator: &mut Simulator, avatar: AvatarId, item: Item) {
    let item = stamp(simulator, item);
    let inventory = &mut simulator[avatar].inventory;
    if let Some(first) = inventory.first().filter(|_| inventory.len() >= MOST_GIFTS).map(|it| it.name.clone())
    {
        inventory.remove(&first);
    }
    inventory.insert(item);
}

/// Gives a copy of an item under a name that is free, unless the giver's quota is spent. Gives the gift as it arrives.
pub fn give(
    supervisor: &mut Supervisor,
    giver: ObjectId,
    receiver: Thing,
    mut gift: Item,
) -> Result<Option<Item>> {
    // People are few and what they are given is shared, so a vendor is never refused.
    let is_free =
        receiver.avatar().is_some_and(|avatar| supervisor[avatar].npc.is_none()) && !gift.extras.is_made;
    if !is_free && quota::is_spent(supervisor, giver) {
        return Ok(None);
    }
    gift.name = supervisor.inventory_of(receiver).free_name(&gift.name);
    if !is_free {
        let scripts = usize::from(gift.kind == INVENTORY_SCRIPT && receiver.prim().is_some());
        let bytes = size_of::<Item>() + gift.heap_bytes() + World::surcharge(0, scripts);
        gift.extras.charge = Some(supervisor.charge_elsewhere(giver, bytes));
    }
    let (name, key) = (gift.name.clone(), supervisor.key_of(receiver));
    match receiver {
        Thing::Prim(prim) => _ = add(supervisor, prim, gift)?,
        Thing::Avatar(avatar) => add_to_avatar(supervisor, avatar, gift),
    }
    Ok(supervisor.find(key).and_then(|receiver| supervisor.inventory_of(receiver).find(&name)).cloned())
}

/// Raises `changed` for a prim's inventory: in that prim, or in the root if it has no such handler. A script that has
/// just come is not told.
pub fn announce(supervisor: &mut Supervisor, prim: PrimId, newcomer: Option<ScriptRef>, bits: i32) {
    let others =
        |prim: PrimId| supervisor[prim].scripts.iter().map(|it| it.script).filter(|&it| Some(it) != newcomer);
    let is_handled = others(prim).any(|script| supervisor.script_handles(script, Event::CHANGED));
    let told: Vec<_> = others(if is_handled { prim } else { prim.root() }).collect();
    supervisor.post_to(|_, audience| audience.extend(told), Event::CHANGED, |_| [Value::Integer(bits)], None);
}

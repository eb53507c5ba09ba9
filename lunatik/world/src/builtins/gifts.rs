//! Giving inventory to avatars and to prims.

use std::borrow::Cow;
use std::time::Duration;

use lunatik_base::Result;
use lunatik_engine::{ListRef, ValueRef};
use lunatik_lso::lsl::*;
use lunatik_state::Caller;
use lunatik_world_model::{Item, Key, PrimId, Text, Thing, World, cut};

use crate::rules::chat::complain;
use crate::rules::{inventory, quota};
use crate::signal::{Signal, Topic};
use crate::simulator::{Me, Simulator};
use crate::supervisor::Supervisor;
use crate::table::{Kind, Table};

const MOST_AT_ONCE: usize = 256;
const IMAGE_BYTES_AT_ONCE: usize = 8 << 20;
const FOLDER_BYTES: usize = 255;
/// How long llGiveInventory sleeps after a gift to an avatar. One to a prim takes no time.
const AVATAR_DELAY: Duration = Duration::from_secs(2);

const BLOCKED: &str = "'Blocked by permissions'";

pub(super) fn define(table: &mut Table) {
    table.untyped_supervised(Kind::Modelled, "llGiveInventory", give_one);
    table.modelled(
        "llGiveInventoryList",
        |supervisor: &mut Supervisor, me: Me, key: Key, folder: &str, names: ListRef| {
            let receiver = supervisor.present(key);
            give(supervisor, me, receiver, &names_in(names), Some(folder)).map(drop)
        },
    );
    table.modelled("llGiveAgentInventory", give_to_agent);
}

/// What is no text names no item.
fn text_of(value: ValueRef<'_>) -> &str {
    if let ValueRef::String(text) | ValueRef::Key(text) = value { text } else { "" }
}

fn names_in(list: ListRef<'_>) -> Vec<&str> {
    list.iter().map(text_of).collect()
}

fn give_one(supervisor: &mut Supervisor, me: Me, caller: &mut Caller) -> Result<()> {
    let mut texts = caller.arguments().map(text_of);
    let (key, name) = (Key::parse(texts.next().unwrap_or_default()), texts.next().unwrap_or_default());
    // An avatar need not be in the region.
    let receiver = supervisor.find_avatar(key).map(Thing::Avatar).or_else(|| supervisor.present(key));
    caller.sleep(receiver.and_then(Thing::avatar).map_or(Duration::ZERO, |_| AVATAR_DELAY));
    give(supervisor, me, receiver, &[name], None).map(drop)
}

fn give_to_agent(
    supervisor: &mut Supervisor,
    me: Me,
    key: Key,
    folder: &str,
    names: ListRef,
    options: ListRef,
) -> Result<i32> {
    let Some(avatar) = supervisor.present_avatar(key) else { return Ok(TRANSFER_NO_TARGET) };
    let mut path = Cow::Borrowed(folder);
    for index in (0..options.len()).step_by(2) {
        match (options.get(index), options.get(index + 1)) {
            (Some(ValueRef::Integer(TRANSFER_DEST)), Some(ValueRef::String(root))) => {
                let folders: Vec<_> = root.split('|').map(str::trim).filter(|it| !it.is_empty()).collect();
                if folders.is_empty() {
                    return Ok(TRANSFER_BAD_ROOT);
                }
                path = format!("{}|{folder}", folders.join("|")).into();
            }
            (Some(ValueRef::Integer(TRANSFER_FLAGS)), Some(ValueRef::Integer(_))) => {}
            _ => return Ok(TRANSFER_BAD_OPTS),
        }
    }
    give(supervisor, me, Some(avatar.into()), &names_in(names), Some(&path))
}

/// Whether a prim takes what an owner's object gives it only if it allows drops.
fn is_drop(world: &World, giver: Key, prim: PrimId) -> bool {
    world[prim.object].owner != giver || !world[prim.object].extras.masks.allow(PERM_MODIFY)
}

/// Why the caller cannot give an item, if it cannot.
fn objection(world: &World, me: Me, receiver: Thing, item: &Item, is_listed: bool) -> Option<String> {
    let (owner, name, masks) = (world[me.object()].owner, &item.name, item.extras.masks);
    let is_worn = |prim: PrimId| world[prim.object].wearer().is_some();
    if world.owner_of(receiver) != owner && !masks.allow(PERM_TRANSFER) {
        Some(format!("'{name}' cannot be transferred"))
    } else if !masks.allow(PERM_COPY) && is_listed {
        Some(format!("'{name}' cannot be copied"))
    } else if !masks.allow(PERM_COPY) && (is_worn(me.prim) || receiver.prim().is_some_and(is_worn)) {
        Some(format!("'{name}' cannot be copied, so an attachment can neither give nor receive it"))
    } else if item.kind == INVENTORY_SCRIPT && receiver.prim().is_some_and(|it| is_drop(world, owner, it)) {
        Some(BLOCKED.into())
    } else {
        None
    }
}

fn refuse(simulator: &mut Simulator, me: Me, reason: &str) {
    complain(simulator, me, format!("Unable to give inventory: {reason}"));
}

/// Gives a `TRANSFER_` constant. A list of items has a folder.
fn give(
    supervisor: &mut Supervisor,
    me: Me,
    receiver: Option<Thing>,
    names: &[&str],
    folder: Option<&str>,
) -> Result<i32> {
    let Some(receiver) = receiver else {
        refuse(supervisor, me, "no such destination");
        return Ok(TRANSFER_NO_TARGET);
    };
    let (owner, key) = (supervisor[me.object()].owner, supervisor.key_of(receiver));
    let dropped_in = receiver.prim().filter(|&prim| is_drop(supervisor, owner, prim));
    if dropped_in.is_some_and(|prim| !supervisor[prim.root()].extras.allows_drop) {
        refuse(supervisor, me, BLOCKED);
        return Ok(TRANSFER_NO_PERMS);
    } else if names.len() > MOST_AT_ONCE {
        refuse(supervisor, me, &format!("the most at once is {MOST_AT_ONCE} items"));
        return Ok(TRANSFER_BAD_OPTS);
    }
    let folder = folder.map(|name| Text::from(cut(name, FOLDER_BYTES)));
    let (mut has_given, mut image_bytes) = (false, 0);
    for name in names {
        // Loading a script may have run a policy, which may have changed anything.
        let Some((prim, receiver)) = supervisor.prim_of(me.script).zip(supervisor.find(key)) else { break };
        let me = Me { prim, ..me };
        let Some(item) = supervisor[prim].inventory.find(name) else {
            complain(supervisor, me, format!("Could not find item '{name}'."));
            continue;
        };
        if let Some(reason) = objection(supervisor, me, receiver, item, folder.is_some()) {
            refuse(supervisor, me, &reason);
            continue;
        }
        let gift = supervisor.copy_of(item);
        image_bytes += gift.asset().and_then(|asset| asset.image()).map_or(0, <[u8]>::len);
        if image_bytes > IMAGE_BYTES_AT_ONCE {
            refuse(
                supervisor,
                me,
                &format!("the most at once is {} MiB of scripts", IMAGE_BYTES_AT_ONCE >> 20),
            );
            break;
        } else if !hand_over(supervisor, me, receiver, gift, folder.as_ref())? {
            refuse(supervisor, me, quota::REASON);
            break;
        }
        has_given = true;
    }
    if let Some(prim) = supervisor.find_prim(key).filter(|_| has_given) {
        inventory::announce(
            supervisor,
            prim,
            None,
            dropped_in.map_or(CHANGED_INVENTORY, |_| CHANGED_ALLOWED_DROP),
        );
    }
    Ok(if has_given { TRANSFER_OK } else { TRANSFER_NO_ITEMS })
}

/// Gives the copy of one item, and removes an original that cannot be copied. Returns whether the quota allowed it.
fn hand_over(
    supervisor: &mut Supervisor,
    me: Me,
    receiver: Thing,
    mut gift: Item,
    folder: Option<&Text>,
) -> Result<bool> {
    let (name, is_copied) = (gift.name.clone(), gift.extras.masks.allow(PERM_COPY));
    if supervisor.owner_of(receiver) != supervisor[me.object()].owner {
        gift.extras.creator = Some(gift.extras.creator.unwrap_or(supervisor[me.object()].creator()));
        gift.extras.masks.pass_on();
    }
    match receiver {
        Thing::Avatar(_) if folder.is_some() => gift.extras.folder = folder.cloned(),
        Thing::Prim(_) if gift.kind == INVENTORY_SCRIPT => gift.extras.is_stopped = true,
        _ => {}
    }
    let key = supervisor.key_of(receiver);
    let Some(item) = inventory::give(supervisor, me.object(), receiver, gift)? else { return Ok(false) };
    // The rule keeps one object from running code in another.
    if !matches!(receiver, Thing::Prim(prim) if prim.object == me.object()) {
        item.script().into_iter().for_each(|script| supervisor[script].extras.is_disabled = true);
    }
    supervisor.signal(Topic::Gift, |_| Signal::Gift { receiver: key, item });
    if let Some(prim) = supervisor.prim_of(me.script).filter(|_| !is_copied) {
        inventory::remove(supervisor, prim, &name);
    }
    Ok(true)
}

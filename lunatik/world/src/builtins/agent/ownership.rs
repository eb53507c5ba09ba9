//! Giving the caller's own object away.

use lunatik_base::Result;
use lunatik_engine::ListRef;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Content, Item, Key, ObjectId};

use crate::rules::{inventory, objects};
use crate::signal::{Signal, Topic};
use crate::simulator::{Me, Simulator};
use crate::supervisor::Supervisor;
use crate::table::Table;

pub(super) fn define(table: &mut Table) {
    table.modelled("llTransferOwnership", transfer);
}

fn transfer(supervisor: &mut Supervisor, me: Me, key: Key, flags: i32, _options: ListRef) -> Result<i32> {
    let (object, is_copy) = (me.object(), flags & TRANSFER_FLAG_COPY != 0);
    let needed = PERM_TRANSFER | if is_copy { PERM_COPY } else { 0 };
    Ok(match supervisor.present_avatar(key) {
        _ if flags & !(TRANSFER_FLAG_COPY | TRANSFER_FLAG_TAKE) != 0 => TRANSFER_BAD_OPTS,
        None => TRANSFER_NO_TARGET,
        _ if supervisor[object].wearer().is_some() => TRANSFER_NO_ATTACHMENT,
        _ if supervisor[object].extras.masks.get(MASK_OWNER) & needed != needed => TRANSFER_NO_PERMS,
        Some(avatar) if is_copy => {
            let copy = Item::new(supervisor[object.root()].name.clone(), INVENTORY_OBJECT, Content::None);
            let Some(item) = inventory::give(supervisor, object, avatar.into(), copy)? else {
                return Ok(TRANSFER_THROTTLE);
            };
            supervisor.signal(Topic::Gift, |_| Signal::Gift { receiver: key, item });
            // What cannot be copied has gone with the copy.
            remove_items(supervisor, object, |mask| mask & needed == PERM_TRANSFER);
            TRANSFER_OK
        }
        Some(_) => {
            if key != supervisor[object].owner {
                remove_items(supervisor, object, |mask| mask & PERM_TRANSFER == 0);
            }
            objects::give(supervisor, object, key);
            if flags & TRANSFER_FLAG_TAKE != 0 {
                objects::take(supervisor, object);
            }
            TRANSFER_OK
        }
    })
}

/// Removes the items that `goes` picks by their owner's permissions.
fn remove_items(simulator: &mut Simulator, object: ObjectId, goes: impl Fn(i32) -> bool) {
    for prim in simulator.prims(object) {
        let going = simulator[prim].inventory.iter().filter(|item| goes(item.extras.masks.get(MASK_OWNER)));
        for name in Vec::from_iter(going.map(|item| item.name.clone())) {
            inventory::remove(simulator, prim, &name);
        }
    }
}

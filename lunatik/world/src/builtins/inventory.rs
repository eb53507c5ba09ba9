//! What a script reads of its prim's inventory, and removes from it.

use std::time::Duration;

use jiff::Timestamp;
use lunatik_base::Result;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Card, Item, Key, Text, Vector};

use crate::outbox::Command;
use crate::rules::chat::complain;
use crate::rules::{inventory, replies};
use crate::simulator::{Me, Simulator};
use crate::table::Table;

/// Where a landmark is that has no position.
const LANDMARK: Vector = Vector::new(128.0, 128.0, 0.0);

pub(super) fn define(table: &mut Table) {
    table.modelled("llGetInventoryNumber", |simulator: &mut Simulator, me: Me, kind: i32| {
        simulator.inventory_of(me.prim).count(kind) as i32
    });
    table.modelled("llGetInventoryName", |simulator: &mut Simulator, me: Me, kind: i32, number: i32| {
        Some(simulator.inventory_of(me.prim).nth(kind, number.try_into().ok()?)?.name.clone())
    });
    table.modelled("llGetInventoryType", |simulator: &mut Simulator, me: Me, name: &str| {
        simulator.inventory_of(me.prim).find(name).map_or(INVENTORY_NONE, |item| item.kind)
    });
    table.modelled("llGetInventoryKey", key);
    table.modelled("llGetInventoryCreator", |simulator: &mut Simulator, me: Me, name: &str| {
        let of_object = simulator[me.object()].creator();
        read(simulator, me, name, |item| item.extras.creator.unwrap_or(of_object))
    });
    table.modelled("llGetInventoryDesc", |simulator: &mut Simulator, me: Me, name: &str| {
        read(simulator, me, name, |item| item.extras.description.clone())
    });
    table.modelled("llGetInventoryAcquireTime", |simulator: &mut Simulator, me: Me, name: &str| {
        let seconds = read(simulator, me, name, |item| item.acquired)?;
        Some(Timestamp::from_second(seconds.into()).ok()?.to_string())
    });
    table.modelled("llGetInventoryPermMask", |simulator: &mut Simulator, me: Me, name: &str, mask: i32| {
        read(simulator, me, name, |item| item.extras.masks.get(mask))
    });
    table.modelled("llGetObjectPermMask", |simulator: &mut Simulator, me: Me, mask: i32| {
        simulator[me.object()].extras.masks.get(mask)
    });
    table.modelled("llRemoveInventory", remove);
    table.modelled("llAllowInventoryDrop", |simulator: &mut Simulator, me: Me, is_allowed: bool| {
        if me.prim.is_root() && simulator[me.prim].extras.allows_drop != is_allowed {
            simulator[me.prim].extras.allows_drop = is_allowed;
        }
    });
    table.modelled("llRequestInventoryData", request_data);
}

/// Reads the item of that name in the caller's prim. If there is none, that is reported.
fn read<T>(simulator: &mut Simulator, me: Me, name: &str, read: impl FnOnce(&Item) -> T) -> Option<T> {
    let found = simulator.inventory_of(me.prim).find(name).map(read);
    if found.is_none() {
        complain(simulator, me, format!("No item named '{name}'."));
    }
    found
}

fn key(simulator: &mut Simulator, me: Me, name: &str) -> Option<Key> {
    let prim = &simulator[me.prim];
    let is_open = |item: &&Item| item.extras.masks.allow(PERM_COPY | PERM_MODIFY | PERM_TRANSFER);
    let item = prim.inventory.find(name).filter(is_open)?;
    let key = item.key;
    // Once a card's key is known, any prim can read it.
    if item.kind == INVENTORY_NOTECARD && simulator.card(key).is_none() {
        let card = item.asset().map(|asset| Card { asset: asset.clone(), prim: prim.key });
        simulator.put_card(key, card);
    }
    Some(key)
}

/// It raises no `changed`.
fn remove(simulator: &mut Simulator, me: Me, name: &str) {
    match read(simulator, me, name, Item::script) {
        Some(Some(script)) if script == me.script => simulator.command(script, Command::UnloadAfterSlice),
        Some(_) => {
            let work = 16 * simulator.inventory_of(me.prim).len();
            simulator.spend(work);
            inventory::remove(simulator, me.prim, name);
        }
        None => {}
    }
}

fn request_data(simulator: &mut Simulator, me: Me, name: &str) -> Result<Key> {
    let Some(landmark) = simulator.inventory_of(me.prim).find_kind(name, INVENTORY_LANDMARK) else {
        complain(simulator, me, format!("Could not find landmark '{name}'."));
        return Ok(Key::NULL);
    };
    let Vector { x, y, z } = landmark.extras.position.unwrap_or(LANDMARK);
    replies::reply(simulator, me, Duration::from_secs(1), Text::from(format!("<{x:.5}, {y:.5}, {z:.5}>")))
}

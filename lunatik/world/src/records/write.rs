//! Writes all of the world's records, or those that have changed.

use std::time::Duration;

use lunatik_base::{encoded, encoded_in};
use lunatik_state::WorldChange;
use lunatik_world_model::{Asset, AssetContent, Change, Digest, Item, World};
use rustc_hash::FxHashSet;

use super::assets;
use super::format::{self, ASSET, HEADER, Header, Record};
use crate::cell::Stored;
use crate::simulator::Simulator;

/// A checkpoint looks for unused assets in so many objects and avatars, and in as many more as it writes.
const SWEPT_SLOTS: usize = 512;

pub(super) fn header(simulator: &Simulator) -> Record {
    header_at(simulator, simulator.now())
}

fn header_at(world: &World, now: Duration) -> Record {
    (vec![HEADER], encoded(&Header { counters: world.counters(), now }))
}

fn assets_in<'a>(world: &'a World, change: &Change) -> Vec<&'a Asset> {
    match *change {
        Change::Object(_, Some(object)) => world[object].items().filter_map(Item::asset).collect(),
        Change::Avatar(key) => world
            .find_avatar(key)
            .iter()
            .flat_map(|&it| world[it].inventory.iter())
            .filter_map(Item::asset)
            .collect(),
        Change::Card(key) => world.card(key).map(|card| &card.asset).into_iter().collect(),
        Change::Object(_, None) | Change::Region | Change::Calls | Change::KeyValue(_) => Vec::new(),
    }
}

/// A record's value, unless the world no longer has it. Its assets have been written.
fn value_of(world: &World, change: &Change, scratch: &mut Vec<u8>) -> Option<Vec<u8>> {
    Some(match change {
        Change::Region => encoded_in(scratch, world.region()),
        Change::Calls => encoded_in(scratch, world.calls()),
        Change::Avatar(key) => encoded_in(scratch, &world[world.find_avatar(*key)?]),
        Change::Card(key) => encoded_in(scratch, world.card(*key)?),
        Change::KeyValue(name) => encoded_in(scratch, world.key_values().get(name)?),
        Change::Object(_, object) => encoded_in(scratch, &world[(*object)?]),
    })
}

/// Gives `write` those records, each after its assets that are not `known`.
pub(super) fn write_records(
    world: &World,
    changes: &[Change],
    known: &mut FxHashSet<Digest>,
    mut write: impl FnMut(Vec<u8>, Option<Vec<u8>>, Option<&Asset>),
) {
    let scratch = &mut Vec::new();
    for change in changes {
        for asset in assets_in(world, change) {
            assets::visit_new(asset, known, &mut |asset| {
                if !matches!(asset.content(), AssetContent::Missing) {
                    write(assets::key_of(asset), Some(encoded(asset.content())), Some(asset));
                }
            });
        }
        write(format::key_of(change), value_of(world, change, scratch), None);
    }
}

pub(crate) fn write_all(simulator: &Simulator) -> Vec<Record> {
    records_of(simulator, simulator.now())
}

/// All the records of a world whose clock shows `now`.
pub fn records_of(world: &World, now: Duration) -> Vec<Record> {
    let mut records = vec![header_at(world, now)];
    let write = |key, value: Option<_>, _: Option<&Asset>| records.extend(value.map(|value| (key, value)));
    write_records(world, &world.all_records(), &mut FxHashSet::default(), write);
    records
}

/// Damaged records are deleted, unless it `keeps_damage`.
pub(crate) fn write_changes(
    simulator: &mut Simulator,
    stored: &mut Stored,
    keeps_damage: bool,
) -> Vec<WorldChange> {
    let Stored { assets, taken, added, damaged, .. } = stored;
    let mut changes: Vec<_> = damaged.extract_if(.., |_| !keeps_damage).map(|key| (key, None)).collect();
    (*taken, *added) = (simulator.take_changes(), Vec::new());
    write_records(simulator, taken, assets, |key, value, asset| {
        changes.push((key, value));
        added.extend(asset.cloned());
    });
    if damaged.is_empty() {
        sweep_assets(simulator, stored, &mut changes);
    }
    // While anything waits, the time matters: a restart goes on from it.
    let has_moved_on = stored.counters.replace(simulator.counters()) != Some(simulator.counters());
    if has_moved_on || !changes.is_empty() || simulator.next_due().is_some() {
        let (key, value) = header(simulator);
        changes.push((key, Some(value)));
    }
    changes
}

/// Goes on with the search for assets that nothing uses. It is spread over checkpoints, so that none is long.
fn sweep_assets(world: &World, stored: &mut Stored, changes: &mut Vec<WorldChange>) {
    let Stored { assets, sweep_at, sweep, taken, .. } = stored;
    if sweep.is_none() && assets.len() <= *sweep_at {
        return;
    }
    let (next, mut used) = sweep.take().unwrap_or_default();
    let end = next.saturating_add((SWEPT_SLOTS + taken.len()) as u32);
    let mut note = |record: &Change| {
        assets_in(world, record).into_iter().for_each(|it| assets::visit_new(it, &mut used, &mut |_| {}));
    };
    // What has changed may have taken an asset to where the search has been.
    taken.iter().for_each(&mut note);
    world.records_in_slots(next..end).for_each(|record| note(&record));
    if end < world.slot_count() {
        *sweep = Some((end, used));
        return;
    }
    world.card_keys().for_each(|key| note(&Change::Card(key)));
    changes.extend(assets.extract_if(|it| !used.contains(it)).map(|it| (format::key(ASSET, &it), None)));
    *sweep_at = 2 * assets.len() + 4;
}

pub(crate) fn return_changes(simulator: &mut Simulator, stored: &mut Stored) {
    simulator.return_changes(std::mem::take(&mut stored.taken));
    stored.added.drain(..).for_each(|asset| _ = stored.assets.remove(&assets::key_of(&asset)[1..]));
    stored.counters = None;
}

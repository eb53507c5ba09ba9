//! The parcel's and the estate's lists of who may come. They are kept, and keep nobody out.

use std::time::Duration;

use lunatik_lso::lsl::*;
use lunatik_world_model::{AccessList, Key, Rate, Region};

use crate::rules::chat::complain;
use crate::rules::region::owns_land;
use crate::simulator::{Me, Simulator};
use crate::table::Table;

const MOST_LISTED: usize = 300;
/// Anything shorter is for ever.
const LEAST_HOURS: f32 = 0.01;
const MOST_PASS_HOURS: f32 = 144.0;
const ESTATE_RATE: Rate = Rate { calls: 30, period: Duration::from_secs(30) };

type ListOf = fn(&mut Region) -> &mut AccessList;

pub(super) fn define(table: &mut Table) {
    define_list(table, "Ban", |region| &mut region.parcel.bans, f32::INFINITY);
    define_list(table, "Pass", |region| &mut region.parcel.passes, MOST_PASS_HOURS);
    table.modelled("llManageEstateAccess", manage_estate);
}

fn define_list(table: &mut Table, word: &str, list: ListOf, most_hours: f32) {
    table.modelled(
        &format!("llAddToLand{word}List"),
        move |simulator: &mut Simulator, me: Me, key: Key, hours: f32| {
            if owns_land(simulator, me.object()) {
                let seconds = (hours >= LEAST_HOURS).then(|| hours.min(most_hours) * 3600.0);
                add(simulator, list, key, seconds.and_then(|it| Duration::try_from_secs_f32(it).ok()));
            }
        },
    );
    table.modelled(
        &format!("llRemoveFromLand{word}List"),
        move |simulator: &mut Simulator, me: Me, key: Key| {
            if owns_land(simulator, me.object()) {
                list(simulator.region_mut()).remove(&key);
            }
        },
    );
    table.modelled(&format!("llResetLand{word}List"), move |simulator: &mut Simulator, me: Me| {
        if owns_land(simulator, me.object()) {
            list(simulator.region_mut()).clear();
        }
    });
}

/// Adds a key for so long, or for ever, if the list has room.
fn add(simulator: &mut Simulator, list: ListOf, key: Key, term: Option<Duration>) {
    simulator.spend(4 * MOST_LISTED);
    let (now, list) = (simulator.now(), list(simulator.region_mut()));
    list.retain(|listed, lapse| *listed != key && lapse.is_none_or(|lapse| lapse > now));
    if list.len() < MOST_LISTED && !key.is_null() {
        list.insert(key, term.map(|term| now.saturating_add(term)));
    }
}

fn manage_estate(simulator: &mut Simulator, me: Me, action: i32, key: Key) -> bool {
    let (list, name): (ListOf, _) = match action {
        ESTATE_ACCESS_ALLOWED_AGENT_ADD | ESTATE_ACCESS_ALLOWED_AGENT_REMOVE => {
            (|it| &mut it.estate.allowed, "allowed avatars")
        }
        ESTATE_ACCESS_ALLOWED_GROUP_ADD | ESTATE_ACCESS_ALLOWED_GROUP_REMOVE => {
            (|it| &mut it.estate.groups, "allowed groups")
        }
        ESTATE_ACCESS_BANNED_AGENT_ADD | ESTATE_ACCESS_BANNED_AGENT_REMOVE => {
            (|it| &mut it.estate.bans, "bans")
        }
        _ => return false,
    };
    let now = simulator.now();
    if !owns_land(simulator, me.object()) {
        complain(simulator, me, "llManageEstateAccess object owner must manage estate.");
        return false;
    } else if key.is_null() || !simulator.region_mut().estate.changes.admit(now, ESTATE_RATE) {
        return false;
    }
    let adds = matches!(
        action,
        ESTATE_ACCESS_ALLOWED_AGENT_ADD | ESTATE_ACCESS_ALLOWED_GROUP_ADD | ESTATE_ACCESS_BANNED_AGENT_ADD
    );
    match adds {
        true => add(simulator, list, key, None),
        false => _ = list(simulator.region_mut()).remove(&key),
    }
    if simulator[me.script].extras.permissions.mask & PERMISSION_SILENT_ESTATE_MANAGEMENT == 0 {
        simulator.show(me.script, |world| {
            let (prim, owner, change) =
                (&world[me.prim].name, &world.region().owner, if adds { "added to" } else { "removed from" });
            format!("{prim} (to {owner}): [estate] {key} was {change} the {name}")
        });
    }
    true
}

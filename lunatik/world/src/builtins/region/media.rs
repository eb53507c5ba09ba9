//! The parcel's music and media. They read back, and nothing plays.

use std::collections::BTreeMap;

use lunatik_engine::{ListRef, ValueRef};
use lunatik_lso::Value;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Key, Values, cut};

use crate::rules::region::owns_land;
use crate::simulator::{Me, Simulator};
use crate::table::{Kind, Table};

const TEXT_BYTES: usize = 255;
const MEDIA_URL_CHARACTERS: usize = 254;

pub(super) fn define(table: &mut Table) {
    table.modelled("llSetParcelMusicURL", |simulator: &mut Simulator, me: Me, url: &str| {
        if owns_land(simulator, me.object()) {
            simulator.region_mut().parcel.music = cut(url, TEXT_BYTES).into();
        }
    });
    table.modelled("llGetParcelMusicURL", |simulator: &mut Simulator, me: Me| {
        owns_land(simulator, me.object()).then(|| simulator.region().parcel.music.clone())
    });
    table.recording(Kind::Modelled, "llParcelMediaCommandList", command);
    table.modelled("llParcelMediaQuery", query);
}

/// The values that follow a command, as a query finds them at first.
fn defaults(command: i32) -> Vec<Value> {
    match command {
        PARCEL_MEDIA_COMMAND_TEXTURE | PARCEL_MEDIA_COMMAND_AGENT => vec![Key::NULL.into()],
        PARCEL_MEDIA_COMMAND_URL | PARCEL_MEDIA_COMMAND_DESC => vec!["".into()],
        PARCEL_MEDIA_COMMAND_TIME | PARCEL_MEDIA_COMMAND_LOOP_SET => vec![Value::Float(0.0)],
        PARCEL_MEDIA_COMMAND_AUTO_ALIGN => vec![0.into()],
        PARCEL_MEDIA_COMMAND_TYPE => vec!["none/none".into()],
        PARCEL_MEDIA_COMMAND_SIZE => vec![0.into(), 0.into()],
        _ => Vec::new(),
    }
}

fn bounded(value: ValueRef) -> Value {
    match value {
        ValueRef::String(text) => Value::String(cut(text, 4 * TEXT_BYTES).into()),
        ValueRef::Key(text) => Value::Key(cut(text, TEXT_BYTES).into()),
        other => other.to_value(),
    }
}

fn command(simulator: &mut Simulator, me: Me, commands: ListRef) {
    simulator.spend(40 * commands.len());
    let (mut changes, mut items) = (BTreeMap::new(), commands.iter());
    while let Some(item) = items.next() {
        let ValueRef::Integer(command) = item else { continue };
        let count = defaults(command).len();
        let values: Values = items.by_ref().take(count).map(bounded).collect();
        let is_long_url = command == PARCEL_MEDIA_COMMAND_URL
            && matches!(&values[..], [Value::String(url)] if url.chars().count() > MEDIA_URL_CHARACTERS);
        if count > 0 && values.len() == count && !is_long_url {
            changes.insert(command, values);
        }
    }
    // What is meant for one avatar leaves the parcel as it is.
    if owns_land(simulator, me.object()) && !changes.contains_key(&PARCEL_MEDIA_COMMAND_AGENT) {
        simulator.region_mut().parcel.media.append(&mut changes);
    }
}

fn query(simulator: &mut Simulator, me: Me, wanted: ListRef) -> Option<Vec<Value>> {
    simulator.spend(40 * wanted.len());
    let values = |item| match item {
        ValueRef::Integer(command) => simulator
            .region()
            .parcel
            .media
            .get(&command)
            .map_or_else(|| defaults(command), |set| set.to_vec()),
        _ => Vec::new(),
    };
    owns_land(simulator, me.object()).then(|| wanted.iter().flat_map(values).collect())
}

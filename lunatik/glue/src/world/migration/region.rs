//! The region's settings, the key-value store and the recorded calls.

use std::collections::BTreeMap;

use lunatik_lso::Value;
use lunatik_world_model::{AccessList, Blow, Neighbours, Parcel, RecordedCall, Region, Text, Values, World};

use super::datum::Datum;

/// Gives each field that of the same name in `$old`, if that is there and has the type.
macro_rules! read_fields {
    ($old:ident => $new:ident; $($reader:ident: $($field:ident),+;)+) => {
        $($(if let Some(value) = $old.get(stringify!($field)).$reader() {
            $new.$field = value;
        })+)+
    };
}

pub(super) fn add(world: &mut World, data: Datum) {
    let blows = data.get("blows").numbered().filter_map(|(number, old)| Some((number as i32, blow(old)?)));
    world.replace_region(Region { blows: blows.collect(), ..region(data.get("region")) });
    for (name, value) in data.get("key_values").get("values").pairs() {
        name.text().inspect(|name| _ = world.put_key_value(name, value.text()));
    }
    data.get("calls").list().filter_map(call).for_each(|call| world.record_call(call));
}

fn region(old: Datum) -> Region {
    let mut new = Region::default();
    read_fields! { old => new;
        text: name, owner, grid, hostname, rating;
        vector: corner, wind, sun, moon;
        float: ground, water, cloud, fps, time_dilation;
        int: flags, day_length, day_offset;
        count: max_prims, object_quota, key_value_quota, max_urls;
    }
    // The Lua world put the default back in place of nil.
    if old.get("experience").is_true() || old.get("experience").boolean().is_some() {
        new.experience = old.get("experience").text();
    }
    new.environment = by_rule(old.get("environment"));
    new.env =
        old.get("env").pairs().filter_map(|(name, value)| Some((name.text()?, shown(value)?))).collect();
    new.stats =
        old.get("stats").numbered().filter_map(|(stat, value)| Some((stat as i32, value.float()?))).collect();
    let [north, east, south, west] =
        ["north", "east", "south", "west"].map(|it| old.get("neighbours").get(it).is_true());
    (new.neighbours, new.parcel) = (Neighbours { north, east, south, west }, parcel(old.get("parcel")));
    [new.estate.allowed, new.estate.groups, new.estate.bans] =
        ["allowed", "groups", "bans"].map(|list| access_list(old.get("estate").get(list)));
    new
}

fn parcel(old: Datum) -> Parcel {
    let mut new = Parcel::default();
    read_fields! { old => new;
        text: name, description, music;
        int: flags, area;
    }
    (new.key, new.group) = (old.get("key").key(), old.get("group").key());
    (new.landing_point, new.media) = (old.get("landing_point").vector(), by_rule(old.get("media")));
    (new.bans, new.passes) = (access_list(old.get("bans")), access_list(old.get("passes")));
    new
}

/// As Lua's `tostring` shows it.
fn shown(value: Datum) -> Option<Text> {
    let shown = match value.scalar()? {
        Value::Integer(_) => {
            value.boolean().map(|it| it.to_string()).or(value.integer().map(|it| it.to_string()))
        }
        Value::Float(_) => value.number().map(|number| format!("{number:?}")),
        _ => return value.text(),
    };
    shown.map(Text::from)
}

fn by_rule(old: Datum) -> BTreeMap<i32, Values> {
    old.numbered().map(|(rule, values)| (rule as i32, values.values())).collect()
}

fn access_list(old: Datum) -> AccessList {
    old.pairs().map(|(key, lapse)| (key.key(), lapse.seconds())).collect()
}

fn blow(old: Datum) -> Option<Blow> {
    Some(Blow {
        source: old.get("source").key(),
        target: old.get("target").key(),
        amount: old.get("amount").float()?,
        original: old.get("original").float()?,
        kind: old.get("type").int()?,
    })
}

fn call(old: Datum) -> Option<RecordedCall> {
    let (builtin, script) = (old.get("name").text()?, old.get("script").text()?);
    let arguments = old.list().map(|it| it.scalar().unwrap_or_else(|| Value::List(it.values().0)));
    Some(RecordedCall::new(builtin, script, old.get("prim").key(), old.get("time").seconds()?, arguments))
}

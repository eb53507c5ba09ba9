//! The fields of `world.region`, each under a name such as "parcel.flags". `region.lua` makes tables of them.

use std::collections::BTreeMap;

use lunatik_base::{Error, Result};
use lunatik_lso::Value;
use lunatik_world::Supervisor;
use lunatik_world::rules::avatars;
use lunatik_world_model::{AccessList, Key, Region, Text, Values, World};

use super::convert::{FromDatum, IntoDatum};
use super::datum::Datum;
use super::members::Members;

struct Field {
    name: &'static str,
    get: fn(&Region, &World) -> Datum,
    /// What only scripts change has none.
    set: Option<fn(&mut World, Datum) -> Result<()>>,
}

/// Each entry is a field's path, and after `<-` the function that reads its value, if its type's own will not do.
macro_rules! settable {
    ($($first:ident $(.$rest:ident)* $(<- $read:ident)?),* $(,)?) => {
        [$(Field {
            name: concat!(stringify!($first) $(, ".", stringify!($rest))*),
            get: |region, world| Clone::clone(&region.$first$(.$rest)*).into_datum(world),
            set: Some(|world, datum| {
                world.region_mut().$first$(.$rest)* = settable!(@reader $($read)?)(datum, world)?;
                Ok(())
            }),
        }),*]
    };
    (@reader) => { FromDatum::from_datum };
    (@reader $read:ident) => { $read };
}

/// Each entry is a field's path, and the function that shows it.
macro_rules! readable {
    ($($first:ident $(.$rest:ident)* -> $show:ident),* $(,)?) => {
        [$(Field {
            name: concat!(stringify!($first) $(, ".", stringify!($rest))*),
            get: |region, world| $show(&region.$first$(.$rest)*).into_datum(world),
            set: None,
        }),*]
    };
}

const SETTABLE: &[Field] = &settable! {
    name, grid, hostname, rating, corner, flags, owner <- avatar_name, experience <- name_or_none,
    ground, water, wind, cloud, sun, moon, day_length, day_offset, fps, time_dilation, env <- answers, stats,
    max_prims <- count, max_urls <- count, key_value_quota <- count, object_quota <- count,
    neighbours.north <- flag, neighbours.east <- flag, neighbours.south <- flag, neighbours.west <- flag,
    parcel.name, parcel.description, parcel.key, parcel.group, parcel.flags, parcel.area, parcel.landing_point,
    parcel.music,
};

const READABLE: &[Field] = &readable! {
    environment -> by_rule, parcel.media -> by_rule, parcel.bans -> lapses, parcel.passes -> lapses,
    estate.allowed -> lapses, estate.groups -> lapses, estate.bans -> lapses,
};

pub(super) fn define(members: &mut Members) {
    members.function("region_fields", |_: &mut Supervisor| Vec::from_iter(fields().map(|field| field.name)));
    members.function("get_region", |world: &mut Supervisor, name: Text| {
        find(&name).map(|field| (field.get)(world.region(), world))
    });
    members.function("set_region", |world: &mut Supervisor, name: Text, value: Datum| {
        let set = find(&name)?
            .set
            .ok_or_else(|| Error::Argument(format!("world.region.{name} can only be read")))?;
        set(world, value).map_err(|error| Error::Argument(format!("world.region.{name}: {error}")))
    });
}

fn fields() -> impl Iterator<Item = &'static Field> {
    SETTABLE.iter().chain(READABLE)
}

fn find(name: &str) -> Result<&'static Field> {
    let lacking = || Error::Argument(format!("world.region has no field {name}"));
    fields().find(|field| field.name == name).ok_or_else(lacking)
}

fn avatar_name(datum: Datum, world: &World) -> Result<Text> {
    let name = Text::from_datum(datum, world)?;
    ensure!(avatars::full_name(&name).is_some(), "an avatar's name expected, got {name:?}");
    Ok(name)
}

fn name_or_none(datum: Datum, world: &World) -> Result<Option<Text>> {
    if matches!(datum, Datum::Boolean(false)) { Ok(None) } else { FromDatum::from_datum(datum, world) }
}

fn flag(datum: Datum, world: &World) -> Result<bool> {
    Option::from_datum(datum, world).map(Option::unwrap_or_default)
}

/// `math.huge` is as good as no limit.
fn count(datum: Datum, world: &World) -> Result<usize> {
    let number = f64::from_datum(datum, world)?;
    ensure!((0.0..).contains(&number), "0 or more expected, got {number}");
    Ok(number.min(i64::MAX as f64 / 2.0) as usize)
}

/// llGetEnv ignores the case of a name, and gives a number as text.
fn answers(datum: Datum, world: &World) -> Result<BTreeMap<Text, Text>> {
    let pair = |(name, value): (Text, Datum)| Ok((name.to_ascii_lowercase().into(), as_text(value, world)?));
    BTreeMap::from_datum(datum, world)?.into_iter().map(pair).collect()
}

/// A string, or a number as one.
pub(super) fn as_text(datum: Datum, world: &World) -> Result<Text> {
    match datum {
        Datum::Integer(number) => Ok(number.to_string().into()),
        Datum::Number(number) => Ok(number.to_string().into()),
        other => Text::from_datum(other, world),
    }
}

fn by_rule(rules: &BTreeMap<i32, Values>) -> BTreeMap<i32, Vec<Value>> {
    rules.iter().map(|(&rule, values)| (rule, values.to_vec())).collect()
}

fn lapses(list: &AccessList) -> BTreeMap<Key, f64> {
    list.iter().map(|(&key, lapse)| (key, lapse.map_or(f64::INFINITY, |time| time.as_secs_f64()))).collect()
}

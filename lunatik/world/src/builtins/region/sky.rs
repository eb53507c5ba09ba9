//! The sun, the moon and the environment. They stand still, and are the same at every place and height.

use std::collections::BTreeMap;

use lunatik_engine::{ListRef, ValueRef};
use lunatik_library::spatial;
use lunatik_lso::Value;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Key, Region, Rotation, Values, Vector, cut};

use super::settings::reading;
use crate::rules::avatars;
use crate::rules::chat::complain;
use crate::rules::region::owns_land;
use crate::simulator::{Me, Simulator};
use crate::table::{Kind, Table};

const EAST: Vector = Vector::new(1.0, 0.0, 0.0);
const WHITE: Vector = Vector::new(1.0, 1.0, 1.0);
const GREY: Vector = Vector::new(0.25, 0.25, 0.25);
const TEXTURE_BYTES: usize = 255;
/// The fuel for each item of a list of rules.
const ITEM_FUEL: usize = 150;

pub(super) fn define(table: &mut Table) {
    for prefix in ["llGet", "llGetRegion"] {
        for (word, body) in [("Sun", SKY_SUN), ("Moon", SKY_MOON)] {
            reading(table, &format!("{prefix}{word}Direction"), move |region| direction(region, body));
            reading(table, &format!("{prefix}{word}Rotation"), move |region| rotation(region, body));
        }
        reading(table, &format!("{prefix}DayLength"), |region| region.day_length);
        reading(table, &format!("{prefix}DayOffset"), |region| region.day_offset);
    }
    table.described("llGetEnvironment", get);
    table.modelled("llSetEnvironment", set);
    table.recording(Kind::Modelled, "llReplaceEnvironment", replace);
    table.recording(Kind::Recorded, "llSetAgentEnvironment", set_for_agent);
    table.recording(Kind::Recorded, "llReplaceAgentEnvironment", replace_for_agent);
}

/// The body is `SKY_SUN` or `SKY_MOON`.
fn direction(region: &Region, body: i32) -> Vector {
    match region.environment.get(&body).and_then(|values| values.first()) {
        Some(&Value::Rotation(set)) => EAST * Rotation::from(set),
        _ => spatial::normalised(if body == SKY_SUN { region.sun } else { region.moon }.members()).into(),
    }
}

fn rotation(region: &Region, body: i32) -> Rotation {
    spatial::between(EAST.members(), direction(region, body).members()).into()
}

/// What a rule reads as until it is set, after how many of those values can be set.
fn defaults(simulator: &Simulator, rule: i32) -> Option<(usize, Vec<Value>)> {
    macro_rules! values {
        ($settable:literal: $($value:expr),*) => { ($settable, vec![$(Value::from($value)),*]) };
    }
    let (region, vector) = (simulator.region(), Vector::new);
    Some(match rule {
        SKY_AMBIENT => values!(1: GREY),
        SKY_TEXTURE_DEFAULTS => values!(0: 1, 1, 1),
        SKY_CLOUDS => values!(7: GREY, 0.27, 0.42, 0.0, vector(0.2, 0.01, 0.0), WHITE, WHITE, 1),
        SKY_DOME => values!(3: 0.96, 15_000.0, 1605.0),
        SKY_GAMMA => values!(1: 1.0),
        SKY_GLOW => values!(2: 5.0, -0.48),
        SKY_PLANET => values!(3: 6360.0, 6360.0, 6420.0),
        SKY_REFRACTION => values!(3: 0.0, 800.0, 0.0),
        SKY_STAR_BRIGHTNESS | SKY_REFLECTION_PROBE_AMBIANCE => values!(1: 0.0),
        SKY_TRACKS => values!(0: 1000.0, 2000.0, 3000.0),
        SKY_BLUE => values!(2: vector(0.24, 0.45, 0.76), vector(0.5, 0.5, 0.64)),
        SKY_HAZE => values!(4: 0.7, 0.19, 0.00018, 0.8),
        SKY_CLOUD_TEXTURE | SKY_MOON_TEXTURE | SKY_SUN_TEXTURE | WATER_NORMAL_TEXTURE => values!(1: ""),
        SKY_SUN => values!(3: rotation(region, rule), 1.0, WHITE, 1, direction(region, rule), GREY, WHITE),
        SKY_MOON => values!(3: rotation(region, rule), 1.0, 0.5, 1, direction(region, rule), GREY, GREY),
        SKY_LIGHT => {
            let body = if direction(region, SKY_SUN).z >= 0.0 { SKY_SUN } else { SKY_MOON };
            values!(0: direction(region, body), WHITE, GREY)
        }
        WATER_BLUR_MULTIPLIER => values!(1: 0.04),
        WATER_FOG => values!(3: vector(0.02, 0.15, 0.25), 2.0, 0.25),
        WATER_FRESNEL => values!(2: 0.5, 0.4),
        WATER_TEXTURE_DEFAULTS => values!(0: 1, 1),
        WATER_NORMAL_SCALE => values!(1: vector(2.0, 2.0, 2.0)),
        WATER_REFRACTION => values!(2: 0.03, 0.2),
        WATER_WAVE_DIRECTION => values!(2: vector(1.05, -0.42, 0.0), vector(1.11, -1.16, 0.0)),
        ENVIRONMENT_DAYINFO => {
            let seconds = simulator.unix_time().as_secs_f64() + f64::from(region.day_offset);
            values!(0: region.day_length, region.day_offset, seconds.rem_euclid(region.day_length.into()) as f32)
        }
        _ => return None,
    })
}

fn get(simulator: &mut Simulator, me: Me, _: Vector, rules: ListRef) -> Vec<Value> {
    simulator.spend(ITEM_FUEL * rules.len());
    let mut all = Vec::new();
    for (index, rule) in rules.iter().enumerate() {
        let rule = if let ValueRef::Integer(rule) = rule { rule } else { -1 };
        let Some((_, values)) = defaults(simulator, rule) else {
            complain(simulator, me, format!("llGetEnvironment: the item at index {index} is no rule"));
            break;
        };
        let set = simulator.region().environment.get(&rule).map_or(&[][..], |set| set);
        all.extend(
            values.into_iter().enumerate().map(|(index, value)| set.get(index).cloned().unwrap_or(value)),
        );
    }
    all
}

fn conform(value: ValueRef, like: &Value) -> Option<Value> {
    match (value, like) {
        (ValueRef::Integer(number), Value::Float(_)) => Some(Value::Float(number as f32)),
        (ValueRef::String(text) | ValueRef::Key(text), Value::String(_)) => {
            Some(cut(text, TEXTURE_BYTES).into())
        }
        _ => (value.ty() == like.ty()).then(|| value.to_value()),
    }
}

/// The values that a list sets, by rule, or else an `ENV_` constant.
fn parse(simulator: &mut Simulator, rules: ListRef) -> Result<BTreeMap<i32, Values>, i32> {
    simulator.spend(ITEM_FUEL * rules.len());
    let (mut changes, mut items) = (BTreeMap::new(), rules.iter());
    while let Some(rule) = items.next() {
        let ValueRef::Integer(rule) = rule else { return Err(ENV_INVALID_RULE) };
        let (count, likes) =
            defaults(simulator, rule).filter(|(count, _)| *count > 0).ok_or(ENV_INVALID_RULE)?;
        let values: Option<_> = likes[..count].iter().map(|like| conform(items.next()?, like)).collect();
        changes.insert(rule, values.ok_or(ENV_VALIDATION_FAIL)?);
    }
    Ok(changes)
}

fn set(simulator: &mut Simulator, me: Me, _: Vector, rules: ListRef) -> i32 {
    match parse(simulator, rules) {
        _ if !owns_land(simulator, me.object()) => return ENV_NO_PERMISSIONS,
        Err(status) => return status,
        Ok(changes) if changes.is_empty() => simulator.region_mut().environment.clear(),
        Ok(mut changes) => simulator.region_mut().environment.append(&mut changes),
    }
    ENV_OK
}

fn names_nothing(name: &str) -> bool {
    name.is_empty() || Key::NULL.with_text(|null| null == name)
}

/// Whether a name is that of an environment in the caller's prim, or a key, or asks for the default.
fn is_known(simulator: &Simulator, me: Me, name: &str) -> bool {
    let item = simulator[me.prim].inventory.find_kind(name, INVENTORY_SETTING);
    item.is_some() || names_nothing(name) || !Key::parse(name).is_null()
}

/// An environment has no content here, so only the day changes. What llSetEnvironment has set stays.
fn replace(
    simulator: &mut Simulator,
    me: Me,
    _: Vector,
    name: &str,
    track: i32,
    length: i32,
    offset: i32,
) -> i32 {
    // The tracks of the water and of the ground cannot be removed.
    if !owns_land(simulator, me.object()) || names_nothing(name) && matches!(track, 0 | 1) {
        return ENV_NO_PERMISSIONS;
    } else if !is_known(simulator, me, name) {
        return ENV_NO_ENVIRONMENT;
    }
    let region = simulator.region_mut();
    region.day_length = if length > 0 { length } else { region.day_length };
    region.day_offset = if offset != -1 { offset } else { region.day_offset };
    ENV_OK
}

/// Why an avatar's own environment cannot be changed, as an `ENV_` constant.
fn refusal(simulator: &Simulator, key: Key) -> Option<i32> {
    match simulator.present_avatar(key) {
        _ if simulator.region().experience.is_none() => Some(ENV_NOT_EXPERIENCE),
        None => Some(ENV_INVALID_AGENT),
        Some(avatar) => {
            (!avatars::is_in_experience(simulator, avatar)).then_some(ENV_NO_EXPERIENCE_PERMISSION)
        }
    }
}

fn set_for_agent(simulator: &mut Simulator, _: Me, key: Key, _seconds: f32, rules: ListRef) -> i32 {
    refusal(simulator, key).or_else(|| parse(simulator, rules).err()).unwrap_or(ENV_OK)
}

fn replace_for_agent(simulator: &mut Simulator, me: Me, key: Key, _seconds: f32, name: &str) -> i32 {
    refusal(simulator, key).unwrap_or(if is_known(simulator, me, name) { ENV_OK } else { ENV_NO_ENVIRONMENT })
}

//! What scripts can learn about avatars.

use std::time::Duration;

use lunatik_base::Result;
use lunatik_engine::{ListRef, ValueRef};
use lunatik_lso::Value;
use lunatik_lso::lsl::*;
use lunatik_world_model::{AvatarId, Key, Rate, Text, World};

use crate::rules::chat::complain;
use crate::rules::{avatars, replies};
use crate::simulator::{Me, Simulator};
use crate::table::{Answer, Table};

const MOST_LISTED: usize = 100;
/// No name that is longer is looked for.
const NAME_BYTES: usize = 64;
/// Of the requests for user names and keys by all the objects of one owner: 1.9 a second, in bursts of 20.
const NAME_RATE: Rate = Rate { calls: 20, period: Duration::from_millis(10_500) };
/// That of llRequestAgentData.
const FORCED_DELAY: Duration = Duration::from_millis(100);

pub(super) fn define(table: &mut Table) {
    reading(table, "llGetAgentInfo", info);
    reading(table, "llGetAgentLanguage", |world, it| {
        world[it].language.clone().unwrap_or_else(|| "en-us".into())
    });
    reading(table, "llGetAgentSize", |world, it| avatars::size(&world[it]));
    reading(table, "llGetAnimation", |world, it| avatars::motion(world, it).to_owned());
    reading(table, "llGetDisplayName", |world, it| avatars::display_name(&world[it]));
    reading(table, "llGetUsername", |world, it| avatars::username(&world[it].name));
    reading(table, "llIsFriend", |world, it| world[it].is_friend);
    table.modelled("llGetVisualParams", visual_params);
    table.modelled("llName2Key", |simulator: &mut Simulator, _: Me, name: &str| {
        named(simulator, name).map(|it| &simulator[it]).filter(|it| it.is_present).map(|it| it.key)
    });
    table.modelled("llGetRegionAgentCount", |simulator: &mut Simulator, _: Me| {
        present(simulator).len() as i32
    });
    table.modelled("llGetAgentList", list);
    table.modelled("llRequestAgentData", request_data);
    table.modelled("llRequestDisplayName", |simulator: &mut Simulator, me: Me, key: Key| {
        let name = simulator.find_avatar(key).map(|it| avatars::display_name(&simulator[it]));
        replies::reply_if_any(simulator, me, Duration::ZERO, name)
    });
    table.modelled("llRequestUsername", |simulator: &mut Simulator, me: Me, key: Key| {
        let name = simulator.find_avatar(key).map(|it| avatars::username(&simulator[it].name));
        reply_throttled(simulator, me, "llRequestUsername", name)
    });
    table.modelled("llRequestUserKey", |simulator: &mut Simulator, me: Me, name: &str| {
        let key = named(simulator, name).map_or(Key::NULL, |it| simulator[it].key);
        reply_throttled(simulator, me, "llRequestUserKey", Some(key.to_string()))
    });
}

/// Defines a builtin that reads an avatar in the region.
fn reading<R: Answer + Default>(
    table: &mut Table,
    name: &str,
    read: impl Fn(&World, AvatarId) -> R + Send + Sync + 'static,
) {
    table.modelled(name, move |simulator: &mut Simulator, _: Me, key: Key| {
        simulator.present_avatar(key).map(|avatar| read(simulator, avatar))
    });
}

fn named(world: &World, name: &str) -> Option<AvatarId> {
    (name.len() <= NAME_BYTES).then(|| avatars::named(world, name))?
}

fn present(simulator: &mut Simulator) -> Vec<AvatarId> {
    let present = simulator.present_avatars();
    simulator.spend(10 * present.len());
    present
}

fn info(world: &World, avatar: AvatarId) -> i32 {
    let of_motion = match avatars::motion(world, avatar) {
        "Walking" => AGENT_WALKING,
        "Running" => AGENT_WALKING | AGENT_ALWAYS_RUN,
        "Crouching" => AGENT_CROUCHING,
        "CrouchWalking" => AGENT_CROUCHING | AGENT_WALKING,
        "Jumping" | "Falling Down" => AGENT_IN_AIR,
        "Sitting on Ground" => AGENT_SITTING,
        "Flying" | "FlyingSlow" | "Hovering" | "Hovering Up" | "Hovering Down" => AGENT_FLYING | AGENT_IN_AIR,
        _ => 0,
    };
    let worn = world.attachments(avatar);
    let facts = [
        (world.seat_of(avatar).is_some(), AGENT_SITTING | AGENT_ON_OBJECT),
        (!worn.is_empty(), AGENT_ATTACHMENTS),
        (worn.iter().any(|&object| world[object].residents().next().is_some()), AGENT_SCRIPTED),
        (world[avatar].animations.iter().any(|it| &*it.name == "busy"), AGENT_BUSY),
    ];
    facts.iter().filter(|(holds, _)| *holds).fold(world[avatar].info | of_motion, |all, (_, bits)| all | bits)
}

fn visual_params(simulator: &mut Simulator, _: Me, key: Key, names: ListRef) -> Option<Vec<Value>> {
    simulator.spend(50 * names.len());
    let known = &simulator[simulator.present_avatar(key)?].visual_params;
    let value = |name| match name {
        ValueRef::Integer(number) => known.get(&*number.to_string()),
        ValueRef::String(name) => known.get(&*name.to_ascii_lowercase()),
        _ => None,
    };
    Some(names.iter().map(|name| value(name).map_or_else(|| "".into(), |&it| Value::Float(it))).collect())
}

/// The one parcel covers the region, so all scopes are alike.
fn list(simulator: &mut Simulator, _: Me, scope: i32, _options: ListRef) -> Vec<Value> {
    if !matches!(scope, AGENT_LIST_PARCEL | AGENT_LIST_PARCEL_OWNER | AGENT_LIST_REGION) {
        return vec!["INVALID_SCOPE".into()];
    }
    present(simulator).into_iter().take(MOST_LISTED).map(|it| simulator[it].key.into()).collect()
}

fn request_data(simulator: &mut Simulator, me: Me, key: Key, what: i32) -> Result<Key> {
    let answer = simulator.find_avatar(key).map(|it| &simulator[it]).and_then(|avatar| match what {
        DATA_ONLINE => Some(if avatar.is_present { "1" } else { "0" }.into()),
        DATA_NAME => Some(avatar.name.clone()),
        DATA_BORN => Some(avatar.born.clone().unwrap_or_else(|| "2010-01-01".into())),
        DATA_RATING => Some("0,0,0,0,0,0".into()),
        DATA_PAYINFO => Some(avatar.pay_info.to_string().into()),
        _ => None,
    });
    replies::reply_if_any(simulator, me, FORCED_DELAY, answer)
}

fn reply_throttled(simulator: &mut Simulator, me: Me, builtin: &str, answer: Option<String>) -> Result<Key> {
    let (owner, now) = (simulator.find_avatar(simulator[me.object()].owner), simulator.now());
    if owner.is_some_and(|owner| !simulator[owner].name_requests.admit(now, NAME_RATE)) {
        complain(simulator, me, format!("Too many {builtin} requests. Throttled until average falls."));
        return Ok(Key::NULL);
    }
    replies::reply_if_any(simulator, me, Duration::ZERO, answer.map(Text::from))
}

//! The avatars, and the requests for permissions that wait for them.

use lunatik_base::{Result, malformed};
use lunatik_world_model::{Animation, Avatar, Dialog, Key, Npc, Text, Values};
use rustc_hash::{FxHashMap, FxHashSet};

use super::builder::Builder;
use super::datum::Datum;
use super::items;

/// In the order of their making. An NPC that has been removed is in no list, but may still own something.
pub(super) fn all(data: Datum<'_>) -> Vec<Datum<'_>> {
    let mut by_key = Vec::from_iter(data.get("avatars").pairs().map(|(key, avatar)| (key.key(), avatar)));
    by_key.sort_by_key(|entry| entry.0);
    let mut seen = FxHashSet::default();
    let avatars = data.get("avatar_list").list().chain(by_key.into_iter().map(|entry| entry.1));
    avatars.filter(|avatar| seen.insert(avatar.id())).collect()
}

pub(super) fn add_all<'a>(builder: &mut Builder<'a>, data: Datum<'a>) -> Result<()> {
    let requests =
        FxHashMap::from_iter(data.get("http_owners").pairs().map(|(owner, times)| (owner.key(), times)));
    for old in all(data) {
        let mut avatar = avatar(builder, old).ok_or_else(|| malformed("an avatar has no name"))?;
        avatar.http_times = requests.get(&avatar.key).map(|times| times.times()).unwrap_or_default();
        builder.world.add_avatar(avatar).map_err(malformed)?;
    }
    Ok(())
}

/// Puts the requests that wait for each avatar in their order, once the scripts are there.
pub(super) fn queue_requests(builder: &mut Builder, data: Datum) {
    for handle in all(data).into_iter().flat_map(|avatar| avatar.get("requests").list()) {
        let Some(script) = builder.script(handle) else { continue };
        let serial = Some(builder.world.new_serial());
        builder
            .world
            .change_permissions(script, |it| it.request.iter_mut().for_each(|it| it.serial = serial));
    }
}

fn avatar<'a>(builder: &mut Builder<'a>, old: Datum<'a>) -> Option<Avatar> {
    let (text, int) = (|field| old.get(field).text(), |field| old.get(field).int().unwrap_or(0));
    let npc = old
        .get("is_npc")
        .is_true()
        .then(|| Npc { owner: old.get("master").key(), charge: builder.charge(old, old) });
    let overrides =
        old.get("overrides").pairs().filter_map(|(state, name)| Some((state.text()?, name.text()?)));
    let camera =
        old.get("camera").numbered().map(|(rule, value)| (rule as i32, Values::from_iter(value.scalar())));
    let visual = |(name, value): (Datum, Datum)| {
        let name = name.text().map(|it| it.to_lowercase()).or_else(|| Some(name.integer()?.to_string()));
        Some((name?.into(), value.float()?))
    };
    Some(Avatar {
        number: builder.world.new_serial(),
        key: old.get("key").key(),
        name: text("name")?,
        pose: old.pose(),
        is_present: old.get("is_present").is_true(),
        npc,
        group: old.get("group").key(),
        inventory: items::inventory(builder, old),
        dialogs: old.get("dialogs").list().filter_map(dialog).collect(),
        grants: old.get("grants").boolean(),
        experience: old.get("experience").boolean(),
        animations: old.get("animations").texts().into_iter().map(|name| playing(old, name)).collect(),
        overrides: overrides.map(|(state, name)| (state, overriding(name))).collect(),
        held_keys: int("held"),
        camera: camera.collect(),
        camera_position: old.get("camera_position").vector(),
        camera_rotation: old.get("camera_rotation").rotation(),
        worn_last: old
            .get("worn_last")
            .list()
            .map(|object| (object.get("prims").at(1).get("key").key(), Default::default()))
            .collect(),
        velocity: old.get("velocity").vector().unwrap_or_default(),
        balance: old.get("balance").integer(),
        health: old.get("health").float(),
        size: old.get("size").vector(),
        display_name: text("display_name"),
        language: text("language"),
        born: text("born"),
        motion: text("motion"),
        info: int("info"),
        pay_info: int("pay_info"),
        is_friend: old.get("is_friend").is_true(),
        visual_params: old.get("visual_params").pairs().filter_map(visual).collect(),
        ..Avatar::default()
    })
}

fn playing(avatar: Datum, name: Text) -> Animation {
    let playing = avatar.get("playing").get(&name);
    Animation { name, asset: playing.get("asset").key(), prim: playing.get("prim").key() }
}

/// Only its name was kept.
fn overriding(name: Text) -> Animation {
    Animation { asset: Key::for_name(&format!("animation {name}")), name, prim: Key::NULL }
}

fn dialog(old: Datum) -> Option<Dialog> {
    Some(Dialog {
        message: old.get("message").text()?,
        buttons: old.get("buttons").texts(),
        channel: old.get("channel").int()?,
        prim: old.get("prim").key(),
        name: old.get("name").text()?,
        position: old.get("position").vector()?,
        time: old.get("time").seconds()?,
    })
}

//! The objects, in the order of their making, with how each came to be.

use lunatik_base::{Result, malformed};
use lunatik_world_model::{Digest, Key, LinksetData, Object, ObjectExtras, Origin, Sitter, Wearer};
use rustc_hash::FxHashMap;

use super::builder::Builder;
use super::datum::Datum;
use super::{items, prims};

/// The fields that need no [`ObjectExtras`], as long as its creator and its rezzer are its owner.
const PLAIN_FIELDS: [&str; 11] = [
    "number",
    "prims",
    "owner",
    "creator",
    "rezzer",
    "rezzed_at",
    "is_taken",
    "cell",
    "home",
    "seen_at",
    "seen_worn",
];

pub(super) fn add_all<'a>(builder: &mut Builder<'a>, data: Datum<'a>) -> Result<()> {
    let objects = data.get("prims").pairs().map(|(_, prim)| prim.get("object"));
    let mut objects = Vec::from_iter(objects.map(|it| (it.get("number").integer(), it)));
    objects.sort_by_key(|&(number, old)| (number, old.id()));
    objects.dedup_by_key(|(_, old)| old.id());
    let origins = origins(data);
    for (_, old) in objects {
        let mut object = object(builder, old)?;
        object.origin = object.prims.iter().find_map(|prim| origins.get(&prim.key)).cloned();
        if !is_deserted(&object) {
            let find = |name: &str| Some((*builder.scripts.get(name)?, name.into()));
            builder.world.admit_object(object, find).map_err(malformed)?;
        }
    }
    Ok(())
}

/// Whether it is a home whose last script has gone. An unload is stored before the world hears of it.
fn is_deserted(object: &Object) -> bool {
    let is_bare = object.residents().next().is_none() && object.items().all(|item| item.script().is_some());
    is_bare && object.prims.len() == 1 && !object.is_taken && matches!(object.origin, Some(Origin::Home(_)))
}

/// By the key of the prim that was made as the object's root.
fn origins(data: Datum) -> FxHashMap<Key, Origin> {
    let labelled = |field| data.get(field).pairs().filter_map(|(label, value)| Some((label.text()?, value)));
    let homes = labelled("homes").map(|(copy, key)| (key.key(), Origin::Home(copy.parse().unwrap_or(0))));
    let rezzed = labelled("rezzed").map(|(label, key)| (key.key(), Origin::Glue(label)));
    let loaded = labelled("loaded")
        .flat_map(|(label, keys)| keys.list().map(move |key| (key.key(), Origin::Folder(label.clone()))));
    homes.chain(rezzed).chain(loaded).collect()
}

fn object<'a>(builder: &mut Builder<'a>, old: Datum<'a>) -> Result<Object> {
    let mut object = Object {
        number: builder.world.new_serial(),
        prims: old.get("prims").list().map(|prim| prims::prim(builder, prim)).collect::<Result<_>>()?,
        owner: old.get("owner").key(),
        rezzed_at: old.get("rezzed_at").number().unwrap_or(0.0),
        is_taken: old.get("is_taken").is_true(),
        ..Object::default()
    };
    let extras = extras(builder, old);
    let is_plain = old.pairs().all(|(field, _)| field.text().is_some_and(|it| PLAIN_FIELDS.contains(&&*it)));
    if !is_plain || extras.account.is_some() || extras.creator.or(extras.rezzer).is_some() {
        *object.extras = extras;
    }
    Ok(object)
}

/// What waits in the agenda is noted as that is read.
fn extras(builder: &mut Builder, old: Datum) -> ObjectExtras {
    let (key, flag) = (|field| old.get(field).key(), |field| old.get(field).is_true());
    let mut extras = ObjectExtras {
        account: builder.account(old.get("prims").at(1).get("account")),
        creator: Some(key("creator")).filter(|&creator| creator != key("owner")),
        last_owner: key("last_owner"),
        group: key("group"),
        masks: items::masks(old.get("masks")),
        rezzer: Some(key("rezzer")).filter(|&rezzer| rezzer != key("creator")),
        start_parameter: old.get("start_parameter").int().unwrap_or(0),
        start_string: old.get("start_string").text().unwrap_or_default(),
        wearer: old.get("wearer").table().map(|avatar| wearer(avatar, old)),
        attach_point: old.get("attach_point").int().unwrap_or(0),
        is_temporary_attachment: flag("is_temporary_attachment"),
        sitters: old.get("sitters").list().map(sitter).collect(),
        is_physical: flag("is_physical"),
        is_phantom: flag("is_phantom"),
        is_temporary: flag("is_temporary"),
        is_volume_detect: flag("is_volume_detect"),
        status: old.get("status").int(),
        physics_material: [1, 2, 3, 4].map(|index| old.get("physics_material").at(index).float()),
        linkset_data: linkset_data(old.get("linkset_data")),
        http_times: old.get("http_times").times(),
        ..ObjectExtras::default()
    };
    let motions =
        ["velocity", "acceleration", "force", "torque", "angular_velocity"].map(|it| old.get(it).vector());
    if motions.iter().any(Option::is_some) {
        let dynamics = &mut *extras.dynamics;
        [dynamics.velocity, dynamics.acceleration, dynamics.force, dynamics.torque, _] =
            motions.map(Option::unwrap_or_default);
        dynamics.angular_velocity = motions[4];
    }
    extras
}

fn wearer(avatar: Datum, object: Datum) -> Wearer {
    let place = avatar.get("attachments").list().position(|worn| worn.id() == object.id());
    Wearer { avatar: avatar.get("key").key(), serial: place.unwrap_or(0) as u64 }
}

fn sitter(avatar: Datum) -> Sitter {
    let seat = avatar.get("seat");
    let is_on_target = seat.get("sitter").id() == avatar.id();
    Sitter { avatar: avatar.get("key").key(), prim: seat.get("key").key(), is_on_target }
}

fn linkset_data(old: Datum) -> LinksetData {
    let texts =
        |field| old.get(field).pairs().filter_map(|(name, value)| Some((name.text()?, value.text()?)));
    let mut data = LinksetData::default();
    texts("values").for_each(|(name, value)| _ = data.store.put(&name, Some(value)));
    data.locks = texts("locks").map(|(name, hex)| (name, digest(&hex))).collect();
    data
}

/// A lock that is damaged stays one, which no password opens.
fn digest(hex: &str) -> Digest {
    let byte = |index: usize| u8::from_str_radix(hex.get(2 * index..2 * index + 2)?, 16).ok();
    std::array::from_fn(|index| byte(index).unwrap_or(0))
}

//! A prim, with its parameters and its scripts.

use lunatik_base::{Result, malformed};
use lunatik_lso::lsl::*;
use lunatik_world::rules::prim::{media, stored};
use lunatik_world_model::{Mail, Prim, PrimExtras, Resident, TextureAnimation};
use rustc_hash::FxHashMap;

use super::builder::Builder;
use super::datum::Datum;
use super::{items, residents};

/// The fields that need no [`PrimExtras`].
const PLAIN_FIELDS: [&str; 13] = [
    "key",
    "name",
    "object",
    "index",
    "position",
    "rotation",
    "size",
    "faces",
    "inventory",
    "scripts",
    "account",
    "payer",
    "charge",
];

pub(super) fn prim<'a>(builder: &mut Builder<'a>, old: Datum<'a>) -> Result<Prim> {
    let (key, name) = (old.get("key").key(), old.get("name").text());
    let name =
        name.filter(|_| !key.is_null()).ok_or_else(|| malformed("a prim lacks its key or its name"))?;
    let mut prim = Prim::new(key, name);
    prim.pose = old.pose();
    prim.size = old.get("size").vector().unwrap_or(prim.size);
    prim.faces = old.get("faces").count().unwrap_or(prim.faces);
    (prim.inventory, prim.scripts) = (items::inventory(builder, old), scripts(builder, old));
    if !old.pairs().all(|(field, _)| field.text().is_some_and(|it| PLAIN_FIELDS.contains(&&*it))) {
        *prim.extras = extras(builder, old);
        add_parameters(&mut prim, old);
    }
    // It was a status of the whole object.
    if old.get("object").get("status").int().is_some_and(|status| status & STATUS_BLOCK_GRAB != 0) {
        prim.extras.blocks_grab = true;
    }
    Ok(prim)
}

/// Those of its scripts that have come. A load is stored before the world hears of it, so a script that is in no prim
/// takes the place of one that had its name.
fn scripts<'a>(builder: &mut Builder<'a>, old: Datum<'a>) -> Vec<Resident> {
    let item_names = old.get("inventory").list().map(|item| (item.get("script").id(), item.get("name")));
    let item_names = FxHashMap::from_iter(item_names);
    let resident = |handle: Datum<'a>| {
        let ((script_name, is_loaded), name) = (handle.script()?, item_names.get(&handle.id())?.text()?);
        let own = builder.holdings.get(script_name).copied();
        ((is_loaded || own.is_none()) && builder.unplaced.remove(script_name)).then_some(())?;
        builder.place(script_name);
        Some(Resident {
            script_name: script_name.into(),
            name,
            ..own.map(residents::resident).unwrap_or_default()
        })
    };
    old.get("scripts").list().filter_map(resident).collect()
}

/// What waits in the agenda is noted as that is read.
fn extras(builder: &mut Builder, old: Datum) -> PrimExtras {
    let (int, float) = (|field| old.get(field).int(), |field| old.get(field).float().unwrap_or(0.0));
    let lacking = old.get("lacking").pairs().filter(|(_, value)| value.boolean().is_some());
    PrimExtras {
        description: old.get("description").text().unwrap_or_default(),
        changes: int("changes").unwrap_or(0),
        sit_target: old.get("sit_target").table().map(Datum::pose),
        sit_flags: int("sit_flags"),
        pass_touches: int("pass_touch").unwrap_or(PASS_IF_NOT_HANDLED),
        pass_collisions: int("pass_collision").unwrap_or(PASS_IF_NOT_HANDLED),
        touch_text: old.get("touch_text").text(),
        sit_text: old.get("sit_text").text(),
        camera_eye: old.get("camera_eye").vector().unwrap_or_default(),
        camera_at: old.get("camera_at").vector().unwrap_or_default(),
        texture_animation: texture_animation(old.get("texture_animation")).map(Box::new),
        animations: old.get("animations").texts(),
        pay_price: old.get("pay_price").table().map(pay_price),
        allows_drop: old.get("allows_drop").is_true(),
        pin: int("pin").unwrap_or(0),
        health: float("health"),
        damage: float("damage"),
        damage_type: int("damage_type").unwrap_or(DAMAGE_TYPE_GENERIC),
        mail: old.get("mail").list().filter_map(|it| mail(builder, it, old)).collect(),
        has_targets: old.get("has_targets").is_true(),
        lacking: lacking.filter_map(|(complaint, _)| complaint.text()).collect(),
        ..PrimExtras::default()
    }
}

/// A rule has its values, or else a table of them for each face.
fn add_parameters(prim: &mut Prim, old: Datum) {
    for (rule, kept) in old.get("params").numbered().map(|(rule, kept)| (rule as i32, kept)) {
        if kept.at(1).scalar().is_some() {
            stored::restore(prim, rule, 0, &kept.values());
        } else {
            faces(kept).for_each(|(face, values)| stored::restore(prim, rule, face.into(), &values.values()));
        }
    }
    for (face, settings) in faces(old.get("media")) {
        let settings =
            settings.numbered().filter_map(|(setting, value)| Some((setting as i32, value.scalar()?)));
        media::restore(
            prim,
            face.into(),
            Vec::from_iter(settings).iter().map(|(setting, value)| (*setting, value)),
        );
    }
}

fn faces(old: Datum<'_>) -> impl Iterator<Item = (u8, Datum<'_>)> {
    old.numbered().filter_map(|(face, value)| Some((face.try_into().ok()?, value)))
}

fn texture_animation(old: Datum) -> Option<TextureAnimation> {
    Some(TextureAnimation {
        mode: old.get("mode").int()?,
        face: old.get("face").int()?,
        columns: old.get("columns").int()?,
        rows: old.get("rows").int()?,
        start: old.get("start").float()?,
        length: old.get("length").float()?,
        rate: old.get("rate").float()?,
    })
}

fn pay_price(old: Datum) -> [i32; 5] {
    let field = |index| if index == 0 { old.get("price") } else { old.get("buttons").at(index as i64) };
    std::array::from_fn(|index| field(index).int().unwrap_or(PAY_HIDE))
}

fn mail(builder: &mut Builder, old: Datum, prim: Datum) -> Option<Mail> {
    let [time, address, subject, body] = [1, 2, 3, 4].map(|index| old.at(index).text());
    let (time, charge) = (time?.parse().unwrap_or(0), builder.charge(old, prim));
    Some(Mail { time, address: address?, subject: subject?, body: body?, charge })
}

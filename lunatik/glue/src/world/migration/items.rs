//! Inventories, and the descriptions of the objects in them.

use lunatik_lso::lsl::*;
use lunatik_world::rules::{attachments, inventory};
use lunatik_world_model::{
    Asset, AssetContent, Blueprint, Card, Content, Inventory, Item, ItemExtras, Masks, PrimBlueprint,
    ScriptRef,
};
use rustc_hash::FxHashMap;

use super::builder::Builder;
use super::datum::Datum;

/// A description's prims in the order of its blueprint. It may hold itself.
#[derive(Default)]
struct Parts<'a> {
    list: Vec<Datum<'a>>,
    indexes: FxHashMap<Option<usize>, u32>,
}

impl<'a> Parts<'a> {
    fn index_of(&mut self, description: Datum<'a>) -> u32 {
        *self.indexes.entry(description.id()).or_insert_with(|| {
            self.list.push(description);
            self.list.len() as u32 - 1
        })
    }
}

pub(super) fn masks(old: Datum) -> Masks {
    Masks(std::array::from_fn(|mask| old.at(mask as i64).int()))
}

/// The items of a prim or an avatar. Those of loaded scripts are not bound to them yet.
pub(super) fn inventory<'a>(builder: &mut Builder<'a>, holder: Datum<'a>) -> Inventory {
    let mut items = Vec::new();
    for old in holder.get("inventory").list().take(inventory::MOST_ITEMS) {
        let mut item = item(builder, old, old.get("type").int().unwrap_or(INVENTORY_NONE));
        if old.get("script").is_true() {
            item.content = Content::Loaded(ScriptRef::default());
        } else if let Some(blueprint) = blueprint(builder, old.get("object")) {
            item.content = Content::Object(blueprint, 0);
        }
        if let Some(charge) = builder.charge(old, holder) {
            item.extras.charge = Some(charge);
        }
        items.push(item);
    }
    items.into_iter().collect()
}

/// Makes the notecards whose keys scripts have learnt readable by those. `holders` are the prims.
pub(super) fn cards<'a>(builder: &mut Builder, cards: Datum, holders: impl Iterator<Item = Datum<'a>>) {
    let held = holders.flat_map(|prim| prim.get("inventory").list().map(move |item| (item.id(), prim)));
    let held = FxHashMap::from_iter(held);
    for (key, old) in cards.pairs() {
        let prim = held.get(&old.id()).map(|prim| prim.get("key").key()).unwrap_or_default();
        if let Some(asset) = notecard(builder, old.get("text")) {
            builder.world.put_card(key.key(), Some(Card { asset, prim }));
        }
    }
}

/// An item of an inventory or of a description, without the object that it may be.
fn item(builder: &mut Builder, old: Datum, kind: i32) -> Item {
    let name = old.get("name").text().unwrap_or_default();
    let mut item = match kind {
        INVENTORY_SCRIPT if old.get("source").is_true() => compiled(builder, &name, old.get("source")),
        _ => Item::new(name, kind, content(builder, old, kind).map_or(Content::None, Content::Asset)),
    };
    (item.key, item.acquired) = (old.get("key").key(), old.get("acquired").count().unwrap_or(0));
    *item.extras = ItemExtras {
        description: old.get("description").text(),
        creator: Some(old.get("creator").key()).filter(|key| !key.is_null()),
        masks: masks(old.get("masks")),
        origin: old.get("origin").text().or(item.extras.origin.take()),
        is_stopped: old.get("stopped").is_true(),
        memory: old.get("memory").count(),
        flaw: old.get("flaw").text(),
        is_made: old.get("is_made").is_true(),
        position: old.get("position").vector(),
        folder: old.get("folder").text(),
        ..ItemExtras::default()
    };
    item.extras.clear_if(ItemExtras::is_blank);
    item
}

fn content(builder: &mut Builder, old: Datum, kind: i32) -> Option<Asset> {
    let image = old.get("image");
    match kind {
        INVENTORY_SCRIPT => {
            shared(builder, image, kind, |_| Some(AssetContent::Image(image.paid_bytes()?.into())))
        }
        INVENTORY_NOTECARD if old.get("flaw").is_true() => None,
        INVENTORY_NOTECARD => {
            notecard(builder, old.get("text")).or_else(|| Some(Asset::new(AssetContent::Notecard("".into()))))
        }
        _ => None,
    }
}

/// All that were made from one string or table share one asset.
fn shared<'a>(
    builder: &mut Builder<'a>,
    old: Datum,
    kind: i32,
    make: impl FnOnce(&mut Builder<'a>) -> Option<AssetContent>,
) -> Option<Asset> {
    let id = (old.id()?, kind);
    if !builder.assets.contains_key(&id) {
        let asset = make(builder).map(Asset::new);
        builder.assets.insert(id, asset);
    }
    builder.assets[&id].clone()
}

fn notecard(builder: &mut Builder, text: Datum) -> Option<Asset> {
    shared(builder, text, INVENTORY_NOTECARD, |_| text.text().map(AssetContent::Notecard))
}

/// The Lua world compiled a description's source at each rez. One that does not compile still fails only then.
fn compiled(builder: &mut Builder, name: &str, source: Datum) -> Item {
    let origin = format!("<inline>/{name}.lsl");
    let image = shared(builder, source, INVENTORY_SCRIPT, |builder| {
        Some(AssetContent::Image((builder.compile)(&origin, source.paid_bytes()?)?.into()))
    });
    let mut item = Item::new(name.into(), INVENTORY_SCRIPT, image.map_or(Content::None, Content::Asset));
    item.extras.origin = Some(origin.into());
    item
}

fn blueprint<'a>(builder: &mut Builder<'a>, description: Datum<'a>) -> Option<Asset> {
    shared(builder, description.table()?, INVENTORY_OBJECT, |builder| {
        let (mut parts, mut prims) = (Parts::default(), Vec::new());
        parts.index_of(description);
        while let Some(&part) = parts.list.get(prims.len()) {
            prims.push(prim_blueprint(builder, part, &mut parts));
        }
        Some(AssetContent::Blueprint(Blueprint { prims }))
    })
}

fn prim_blueprint<'a>(builder: &mut Builder, old: Datum<'a>, parts: &mut Parts<'a>) -> PrimBlueprint {
    let mut inventory = Vec::new();
    for described in old.get("inventory").list() {
        let kind = described.get("type").text().and_then(|word| inventory::kind_named(&word).ok());
        let mut item = item(builder, described, kind.unwrap_or(INVENTORY_NONE));
        if let Some(object) = described.get("object").table() {
            item.content = Content::Nested(parts.index_of(object));
        }
        inventory.push(item);
    }
    let named = |field| old.get(field).pairs().filter_map(|(name, text)| Some((name.text()?, text)));
    inventory.extend(named("scripts").map(|(name, source)| compiled(builder, &name, source)));
    inventory.extend(named("notecards").filter_map(|(name, text)| {
        Some(Item::new(name, INVENTORY_NOTECARD, Content::Asset(notecard(builder, text)?)))
    }));
    inventory.sort_by(|a, b| a.name.cmp(&b.name));
    let worn = old.get("worn");
    let point = worn.int().or_else(|| attachments::point_named(&worn.text()?).ok());
    PrimBlueprint {
        name: old.get("name").text(),
        description: old.get("description").text(),
        position: old.get("position").vector(),
        rotation: old.get("rotation").rotation(),
        size: old.get("size").vector(),
        faces: old.get("faces").count(),
        owner: old.get("owner").text(),
        worn: worn.is_true().then_some(point.unwrap_or(0)),
        children: old.get("children").list().map(|child| parts.index_of(child)).collect(),
        inventory,
    }
}

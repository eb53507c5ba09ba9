//! Writes each asset once, and finds it again by its digest.

use lunatik_base::snapshot::WorldRecord;
use lunatik_base::{decoded, encoded};
use lunatik_world_model::{Asset, AssetContent, Blueprint, Content, Digest, Item};
use rustc_hash::{FxHashMap, FxHashSet};
use sha2::{Digest as _, Sha256};

use super::format::{self, ASSET};
use crate::rules::objects::Making;

/// The most that blueprints which are separate assets may nest. What lies deeper is lost.
const MOST_DEPTH: usize = 128;

fn held_by(asset: &Asset) -> impl Iterator<Item = &Asset> {
    let prims = asset.blueprint().into_iter().flat_map(|blueprint| &blueprint.prims);
    prims.flat_map(|prim| &prim.inventory).filter_map(Item::asset)
}

fn digest(asset: &Asset) -> &Digest {
    asset.digest(|blueprint: &Blueprint| {
        held_by(asset).for_each(|held| _ = digest(held));
        encoded(blueprint)
    })
}

/// It differs whenever what is made from that blueprint with those settings would.
pub fn recipe_of(blueprint: &Asset, making: &Making) -> Digest {
    let Making { name, owner, position, rotation, worn, memory, .. } = making;
    Sha256::digest(encoded(&(digest(blueprint), name, owner, position, rotation, worn, memory))).into()
}

/// Shows `visit` an asset and all that it holds, but for those that are `known`. They then are.
pub(super) fn visit_new(asset: &Asset, known: &mut FxHashSet<Digest>, visit: &mut impl FnMut(&Asset)) {
    if known.insert(*digest(asset)) {
        held_by(asset).for_each(|held| visit_new(held, known, visit));
        visit(asset);
    }
}

pub(super) fn key_of(asset: &Asset) -> Vec<u8> {
    format::key(ASSET, digest(asset))
}

/// The assets that have been read.
#[derive(Default)]
pub(super) struct Assets(pub FxHashMap<Digest, Asset>);

impl Assets {
    /// Reads those among the records. Gives `lose` the key of each that is damaged.
    pub fn read(records: &[WorldRecord], mut lose: impl FnMut(&[u8])) -> Self {
        let mut waiting = Vec::new();
        for &(key, value) in records.iter().filter(|(key, _)| key.first() == Some(&ASSET)) {
            match value.map(decoded::<AssetContent>) {
                Some(Ok(content)) => waiting.push((key, content)),
                _ => lose(key),
            }
        }
        // A blueprint is made only after those that it holds, so none can hold itself.
        let mut assets = Self::default();
        for round in 1..=MOST_DEPTH {
            let unread: FxHashSet<_> = waiting.iter().map(|(key, _)| &key[1..]).collect();
            let is_ready = |(_, content): &mut (_, AssetContent)| {
                let is_read =
                    |held: &mut Item| held.asset().is_none_or(|it| !unread.contains(&digest(it)[..]));
                round == MOST_DEPTH || items_of(content).all(is_read)
            };
            let mut ready = Vec::from_iter(waiting.extract_if(.., is_ready));
            ready
                .iter_mut()
                .flat_map(|(_, content)| items_of(content))
                .for_each(|item| assets.resolve_blueprint_item(item));
            for (key, content) in ready {
                let asset = Asset::new(content);
                if digest(&asset)[..] == key[1..] {
                    _ = assets.0.insert(*digest(&asset), asset)
                } else {
                    lose(key)
                }
            }
        }
        assets
    }

    fn resolve_blueprint_item(&self, item: &mut Item) {
        if item.script().is_some() {
            item.content = Content::None;
        }
        item.asset_mut().into_iter().for_each(|asset| self.resolve(asset));
        item.extras.get_mut().into_iter().for_each(|extras| extras.charge = None);
    }

    /// Gives an asset of which only the digest has been read its content, unless that is lost.
    pub fn resolve(&self, asset: &mut Asset) {
        if let Some(found) = self.0.get(digest(asset)) {
            *asset = found.clone();
        }
    }

    pub fn resolve_all<'a>(&self, items: impl Iterator<Item = &'a mut Item>) {
        items.filter_map(Item::asset_mut).for_each(|asset| self.resolve(asset));
    }
}

fn items_of(content: &mut AssetContent) -> impl Iterator<Item = &mut Item> {
    let prims =
        if let AssetContent::Blueprint(blueprint) = content { &mut blueprint.prims[..] } else { &mut [] };
    prims.iter_mut().flat_map(|prim| &mut prim.inventory)
}

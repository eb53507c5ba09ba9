//! Finds notecards, and reads their lines.

use lunatik_base::{Error, Result};
use lunatik_lso::lsl::INVENTORY_NOTECARD;
use lunatik_world_model::{Asset, AssetContent, Key, cut};

use super::chat;
use crate::simulator::{Me, Simulator};

pub const LINE_BYTES: usize = 1024;
/// What a synchronous read gives if there is no such card.
pub const NAK: &str = "\n\u{15}\n";

/// The card of that name in the caller's prim, or of that key anywhere. If there is none, that is reported.
/// It fails if the card's file could not be read.
pub fn find(simulator: &mut Simulator, me: Me, name: &str) -> Result<Option<Asset>> {
    let (inventory, key) = (&simulator[me.prim].inventory, Key::parse(name));
    let own = inventory.find_kind(name, INVENTORY_NOTECARD);
    let card = match own {
        Some(item) => Some(item.asset().cloned().unwrap_or_else(|| Asset::new(AssetContent::Missing))),
        None => simulator.card(key).map(|card| card.asset.clone()),
    };
    // One that could not be read has no asset to be found by its key.
    let by_key = || inventory.of_kind(INVENTORY_NOTECARD).find(|it| it.key == key);
    if let Some(flaw) = own.or_else(|| card.is_none().then(by_key)?).and_then(|it| it.extras.flaw.as_ref()) {
        return Err(Error::Argument(flaw.to_string()));
    }
    if card.is_none() {
        chat::complain(simulator, me, format!("Couldn't find notecard {name}"));
    }
    Ok(card)
}

/// A line as a script gets it. They count from 0.
pub fn line(card: &Asset, number: i32) -> Option<&str> {
    Some(cut(card.line(number.try_into().ok()?)?, LINE_BYTES))
}

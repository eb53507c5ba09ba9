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
    let card = match simulator[me.prim].inventory.find_kind(name, INVENTORY_NOTECARD) {
        Some(item) => match &item.extras.flaw {
            Some(flaw) => return Err(Error::Argument(flaw.to_string())),
            None => Some(item.asset().cloned().unwrap_or_else(|| Asset::new(AssetContent::Missing))),
        },
        None => simulator.card(Key::parse(name)).map(|card| card.asset.clone()),
    };
    if card.is_none() {
        chat::complain(simulator, me, format!("Couldn't find notecard {name}"));
    }
    Ok(card)
}

/// A line as a script gets it. They count from 0.
pub fn line(card: &Asset, number: i32) -> Option<&str> {
    Some(cut(card.line(number.try_into().ok()?)?, LINE_BYTES))
}

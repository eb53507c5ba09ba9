//! The keys of the world's records, and the records that are not simply the model's data.

use std::time::Duration;

use lunatik_world_model::{Change, Counters, Item, Key, Resident};
use serde::{Deserialize, Serialize};

// The first byte of each key.
pub(super) const HEADER: u8 = b'h';
pub(super) const REGION: u8 = b'r';
pub(super) const CALLS: u8 = b'c';
/// Followed by its digest.
pub(super) const ASSET: u8 = b'a';
/// These two are followed by their key as text.
pub(super) const AVATAR: u8 = b'v';
pub(super) const CARD: u8 = b'n';
/// Followed by its name.
pub(super) const KEY_VALUE: u8 = b'k';
/// Followed by its number, high byte first.
pub(super) const OBJECT: u8 = b'o';
/// Followed by its script's name in the state.
pub(super) const TRAVELLER: u8 = b'x';

/// A key and its value.
pub type Record = (Vec<u8>, Vec<u8>);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Header {
    pub counters: Counters,
    /// By the world's clock.
    pub now: Duration,
}

/// What a script takes along when it leaves its object behind.
#[derive(Serialize, Deserialize)]
pub(super) struct Traveller {
    pub prim: Key,
    pub item: Item,
    pub resident: Resident,
}

pub(super) fn key(kind: u8, rest: &[u8]) -> Vec<u8> {
    [&[kind], rest].concat()
}

pub(super) fn key_of(change: &Change) -> Vec<u8> {
    match change {
        Change::Region => vec![REGION],
        Change::Calls => vec![CALLS],
        Change::Avatar(avatar) => avatar.with_text(|text| key(AVATAR, text.as_bytes())),
        Change::Card(card) => card.with_text(|text| key(CARD, text.as_bytes())),
        Change::KeyValue(name) => key(KEY_VALUE, name.as_bytes()),
        Change::Object(number, _) => key(OBJECT, &number.to_be_bytes()),
    }
}

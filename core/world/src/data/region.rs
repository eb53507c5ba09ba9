//! The region's settings, and what belongs to no object or avatar.

use std::collections::BTreeMap;

use lunatik_lso::lsl;
use serde::{Deserialize, Serialize};

use super::agenda::Agenda;
use crate::key::Key;
use crate::math::Vector;
use crate::text::Text;

/// A region is a square with sides of this length.
pub const REGION_METRES: f32 = 256.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct Region {
    pub name: Text,
    /// The name of the avatar who owns the land, and objects by default.
    pub owner: Text,
    pub corner: Vector,
    pub flags: i32,
    pub ground: f32,
    /// The name of the one experience, which every script belongs to.
    pub experience: Option<Text>,
    /// Scripts rez nothing that would make the region hold more prims.
    pub max_prims: usize,
    /// In bytes.
    pub object_quota: usize,
    pub key_value_quota: usize,
    pub max_urls: usize,
    /// What is put off for no object.
    pub agenda: Agenda,
    /// Those that have yet to land, by number.
    pub blows: BTreeMap<i32, Blow>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Blow {
    pub source: Key,
    pub target: Key,
    pub amount: f32,
    /// The amount before any script adjusted it.
    pub original: f32,
    pub kind: i32,
}

impl Default for Region {
    fn default() -> Self {
        Self {
            name: "Lunatik".into(),
            owner: "Owner Resident".into(),
            corner: Vector::new(256_000.0, 256_000.0, 0.0),
            flags: lsl::REGION_FLAG_ALLOW_DIRECT_TELEPORT,
            ground: 20.0,
            experience: Some("Lunatik".into()),
            max_prims: 30_000,
            object_quota: 8 << 20,
            key_value_quota: 4 << 20,
            max_urls: 15_000,
            agenda: Agenda::default(),
            blows: BTreeMap::new(),
        }
    }
}

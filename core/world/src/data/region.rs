//! The region's settings, and what belongs to no object or avatar.

use std::collections::BTreeMap;
use std::time::Duration;

use lunatik_lso::lsl;
use serde::{Deserialize, Serialize};

use super::agenda::Agenda;
use super::throttle::Throttle;
use crate::key::Key;
use crate::math::Vector;
use crate::text::{Text, Values};

/// A region is a square with sides of this length.
pub const REGION_METRES: f32 = 256.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct Region {
    pub name: Text,
    /// The name of the avatar who owns the land, and objects by default.
    pub owner: Text,
    pub grid: Text,
    pub hostname: Text,
    pub rating: Text,
    pub corner: Vector,
    pub flags: i32,
    pub ground: f32,
    pub water: f32,
    pub wind: Vector,
    pub cloud: f32,
    /// Directions, of any length.
    pub sun: Vector,
    pub moon: Vector,
    /// In seconds.
    pub day_length: i32,
    pub day_offset: i32,
    /// What scripts have set with each `SKY_` or `WATER_` rule.
    pub environment: BTreeMap<i32, Values>,
    pub fps: f32,
    pub time_dilation: f32,
    /// What llGetEnv and llGetSimStats give in place of their own answers.
    pub env: BTreeMap<Text, Text>,
    pub stats: BTreeMap<i32, f32>,
    pub neighbours: Neighbours,
    pub parcel: Parcel,
    pub estate: Estate,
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
    /// The calls of llDamage, by the root of their source and by their target.
    pub blow_throttles: BTreeMap<(Key, Key), Throttle>,
}

/// The sides on which there is another region.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Neighbours {
    pub north: bool,
    pub east: bool,
    pub south: bool,
    pub west: bool,
}

/// Avatars or groups, each with the world's time at which it lapses, if it does.
pub type AccessList = BTreeMap<Key, Option<Duration>>;

/// The one parcel, which covers the region.
#[derive(Clone, Serialize, Deserialize)]
pub struct Parcel {
    pub name: Text,
    pub description: Text,
    pub key: Key,
    pub group: Key,
    pub flags: i32,
    /// In square metres. It is only reported.
    pub area: i32,
    pub landing_point: Option<Vector>,
    pub music: Text,
    /// What scripts have set with each `PARCEL_MEDIA_COMMAND_`.
    pub media: BTreeMap<i32, Values>,
    pub bans: AccessList,
    pub passes: AccessList,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Estate {
    pub allowed: AccessList,
    pub groups: AccessList,
    pub bans: AccessList,
    pub changes: Throttle,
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
            grid: "Lunatik".into(),
            hostname: "localhost".into(),
            rating: "PG".into(),
            corner: Vector::new(256_000.0, 256_000.0, 0.0),
            flags: lsl::REGION_FLAG_ALLOW_DIRECT_TELEPORT,
            ground: 20.0,
            water: 20.0,
            wind: Vector::ZERO,
            cloud: 0.0,
            sun: Vector::new(0.6, 0.0, 0.8),
            moon: Vector::new(-0.6, 0.0, -0.8),
            day_length: 14_400,
            day_offset: 57_600,
            environment: BTreeMap::new(),
            fps: 45.0,
            time_dilation: 1.0,
            env: BTreeMap::new(),
            stats: BTreeMap::new(),
            neighbours: Neighbours::default(),
            parcel: Parcel::default(),
            estate: Estate::default(),
            experience: Some("Lunatik".into()),
            max_prims: 30_000,
            object_quota: 8 << 20,
            key_value_quota: 4 << 20,
            max_urls: 15_000,
            agenda: Agenda::default(),
            blows: BTreeMap::new(),
            blow_throttles: BTreeMap::new(),
        }
    }
}

impl Default for Parcel {
    fn default() -> Self {
        Self {
            name: "Parcel".into(),
            description: Text::default(),
            key: Key::for_name("the parcel"),
            group: Key::NULL,
            flags: lsl::PARCEL_FLAG_ALLOW_FLY
                | lsl::PARCEL_FLAG_ALLOW_SCRIPTS
                | lsl::PARCEL_FLAG_ALLOW_LANDMARK
                | lsl::PARCEL_FLAG_ALLOW_CREATE_OBJECTS
                | lsl::PARCEL_FLAG_ALLOW_ALL_OBJECT_ENTRY,
            area: (REGION_METRES * REGION_METRES) as i32,
            landing_point: None,
            music: Text::default(),
            media: BTreeMap::new(),
            bans: AccessList::new(),
            passes: AccessList::new(),
        }
    }
}

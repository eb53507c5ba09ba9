//! A prim.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::account::Charge;
use super::agenda::Appointment;
use super::item::Inventory;
use super::parameters::Parameters;
use super::resident::Resident;
use super::{entry_bytes, optional_text_bytes, vector_bytes};
use crate::key::Key;
use crate::math::{Pose, Vector};
use crate::sparse::{Sparse, blank};
use crate::text::Text;

#[derive(Clone, Serialize, Deserialize)]
pub struct Prim {
    pub key: Key,
    pub name: Text,
    /// Relative to the root for a child, to the wearer for a worn root, and otherwise to the region.
    pub pose: Pose,
    pub size: Vector,
    pub faces: u16,
    /// Scripts come and go through [`World::add_script`](crate::World::add_script) and its opposite.
    pub inventory: Inventory,
    /// In the order of their coming, which is that of their events.
    pub scripts: Vec<Resident>,
    pub extras: Sparse<PrimExtras>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PrimExtras {
    pub description: Text,
    /// By rule. `lunatik_world::rules::prim::stored` reads them, and `restore` there takes them as LSL's values.
    pub parameters: Parameters,
    /// By face, and then by `PRIM_MEDIA_` constant. See `lunatik_world::rules::prim::media::restore`.
    pub media: Parameters,
    /// The `CHANGED_` bits that it will be told of in the next frame.
    pub changes: i32,
    pub sit_target: Option<Pose>,
    pub sit_flags: Option<i32>,
    /// `PASS_` constants.
    pub pass_touches: i32,
    pub pass_collisions: i32,
    pub touch_text: Option<Text>,
    pub sit_text: Option<Text>,
    pub camera_eye: Vector,
    pub camera_at: Vector,
    pub texture_animation: Option<Box<TextureAnimation>>,
    /// The names of those that it plays itself.
    pub animations: Vec<Text>,
    /// The price and the four buttons.
    pub pay_price: Option<[i32; 5]>,
    pub allows_drop: bool,
    /// `STATUS_BLOCK_GRAB`, which is the only status that is not its object's.
    pub blocks_grab: bool,
    /// In the region, as it was last worked out while the prim was physical.
    pub centre_of_mass: Option<Vector>,
    /// The name and description that a worn root has in its wearer's inventory, once a script has changed either.
    pub inventory_labels: Option<Box<[Text; 2]>>,
    /// For llRemoteLoadScriptPin. 0 lets nobody in.
    pub pin: i32,
    pub health: f32,
    pub damage: f32,
    pub damage_type: i32,
    pub mail: Vec<Mail>,
    /// How many of its requests to the key-value store, and of its searches, have yet to be answered.
    pub waiting_requests: u16,
    /// Whether any of its scripts may have a target.
    pub has_targets: bool,
    /// Whether they must be checked again, once the round that is under way has ended.
    pub are_targets_stale: bool,
    pub target_check: Option<Appointment>,
    /// The complaints that it has made of assets that it lacks.
    pub lacking: BTreeSet<Text>,
}
blank!(PrimExtras);

#[derive(Clone, Serialize, Deserialize)]
pub struct TextureAnimation {
    pub mode: i32,
    pub face: i32,
    pub columns: i32,
    pub rows: i32,
    pub start: f32,
    pub length: f32,
    pub rate: f32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Mail {
    /// In seconds since 1970.
    pub time: u64,
    pub address: Text,
    pub subject: Text,
    pub body: Text,
    /// Its sender pays for it.
    pub charge: Option<Charge>,
}

impl Prim {
    /// A plywood cube at the origin.
    pub fn new(key: Key, name: Text) -> Self {
        let (pose, inventory, scripts, extras) = Default::default();
        Self { key, name, pose, size: Vector::new(0.5, 0.5, 0.5), faces: 6, inventory, scripts, extras }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        let of_labels = |it: &[Text; 2]| size_of_val(it) + it[0].heap_bytes() + it[1].heap_bytes();
        let of_extras = |it: &PrimExtras| {
            it.description.heap_bytes()
                + it.parameters.heap_bytes()
                + it.media.heap_bytes()
                + it.texture_animation.as_deref().map_or(0, size_of_val)
                + it.inventory_labels.as_deref().map_or(0, of_labels)
                + optional_text_bytes(&it.touch_text)
                + optional_text_bytes(&it.sit_text)
                + vector_bytes(&it.animations, Text::heap_bytes)
                + it.lacking.iter().map(|text| entry_bytes::<Text, ()>() + text.heap_bytes()).sum::<usize>()
        };
        // The first term is its place in the index of keys.
        entry_bytes::<Key, u64>()
            + self.name.heap_bytes()
            + self.inventory.heap_bytes()
            + vector_bytes(&self.scripts, Resident::heap_bytes)
            + self.extras.heap_bytes(of_extras)
    }
}

//! An avatar. Where it sits and what it wears are in the objects' records.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::account::Charge;
use super::agenda::Appointment;
use super::item::{Inventory, Item};
use super::throttle::Throttle;
use crate::key::Key;
use crate::math::{Pose, Rotation, Vector};
use crate::text::{Text, Values};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Avatar {
    /// In the order of making.
    pub number: u64,
    /// This and the name are indexed, and never change.
    pub key: Key,
    /// First and last.
    pub name: Text,
    /// Relative to its seat's root if it sits, and otherwise to the region.
    pub pose: Pose,
    pub is_present: bool,
    pub npc: Option<Npc>,
    pub group: Key,
    /// What it has been given.
    pub inventory: Inventory,
    /// Oldest first.
    pub dialogs: Vec<Dialog>,
    /// How it answers every request for permissions, if it does so by itself.
    pub grants: Option<bool>,
    /// Whether it has joined the experience, or has blocked it.
    pub experience: Option<bool>,
    /// Oldest first.
    pub animations: Vec<Animation>,
    /// The animations that replace those of states, by state.
    pub overrides: BTreeMap<Text, Animation>,
    /// The `CONTROL_` keys that it holds down.
    pub held_keys: i32,
    /// The prim on which it holds a click.
    pub held_click: Option<(Key, Touch)>,
    pub input_repeat: Option<Appointment>,
    /// What a script has set with each `CAMERA_` rule.
    pub camera: BTreeMap<i32, Values>,
    pub camera_position: Option<Vector>,
    pub camera_rotation: Option<Rotation>,
    /// The roots of what it wore when it left, each with its pose on it.
    pub worn_last: Vec<(Key, Pose)>,
    /// When its objects last made HTTP requests, oldest first.
    pub http_times: Vec<Duration>,
    /// The payments and the requests for names that its objects make, and its teleports by scripts.
    pub payments: Throttle,
    pub name_requests: Throttle,
    pub teleports: Throttle,
    pub velocity: Vector,
    // Where these are `None`, scripts read a default.
    pub balance: Option<i64>,
    pub health: Option<f32>,
    pub size: Option<Vector>,
    pub display_name: Option<Text>,
    pub language: Option<Text>,
    pub born: Option<Text>,
    pub motion: Option<Text>,
    pub info: i32,
    pub pay_info: i32,
    pub is_friend: bool,
    /// By name or number, in lower case.
    pub visual_params: BTreeMap<Text, f32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Npc {
    /// Whose objects may command it. If it is null, all may.
    pub owner: Key,
    /// The object that made it pays for it.
    pub charge: Option<Charge>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Dialog {
    pub message: Text,
    /// In the script's order. A text box has none.
    pub buttons: Vec<Text>,
    pub channel: i32,
    /// The prim that opened it, with its name and position then.
    pub prim: Key,
    pub name: Text,
    pub position: Vector,
    pub time: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Animation {
    pub name: Text,
    pub asset: Key,
    /// The prim that started it. An override has none.
    pub prim: Key,
}

/// Where a click is on its prim.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Touch {
    pub face: i32,
    pub st: Vector,
    pub uv: Vector,
    pub position: Vector,
    pub normal: Vector,
    pub binormal: Vector,
    pub grab: Vector,
}

impl Avatar {
    /// The caller leaves their names as they are.
    pub fn items_mut(&mut self) -> impl Iterator<Item = &mut Item> {
        self.inventory.0.iter_mut()
    }

    /// What objects pay for in it.
    pub fn charges_mut(&mut self) -> impl Iterator<Item = &mut Option<Charge>> {
        let gifts = self.inventory.0.iter_mut().filter_map(|item| Some(&mut item.extras.get_mut()?.charge));
        gifts.chain(self.npc.as_mut().map(|npc| &mut npc.charge))
    }
}

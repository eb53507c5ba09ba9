//! What a script holds in the world. It lives in its prim's record, so the two never disagree after a crash.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::agenda::Appointment;
use super::vector_bytes;
use crate::ids::ScriptRef;
use crate::key::Key;
use crate::math::{Rotation, Vector};
use crate::sparse::{Sparse, blank};
use crate::text::Text;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Resident {
    #[serde(skip)]
    pub script: ScriptRef,
    /// Its name in the state, by which a restore finds it.
    pub script_name: Text,
    /// Its name in its prim.
    pub name: Text,
    /// Changed through [`World::change_listens`](crate::World::change_listens).
    pub listens: Vec<Listen>,
    pub last_listen: i32,
    pub extras: Sparse<ResidentExtras>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Listen {
    pub handle: i32,
    pub channel: i32,
    pub is_on: bool,
    pub filter: Option<Box<ListenFilter>>,
}

/// What is empty or null lets everything through.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ListenFilter {
    pub speaker: Filter,
    pub text: Text,
}

/// Picks things by name and key. What is empty or null lets everything through.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Filter {
    pub name: Text,
    pub key: Key,
}

impl Filter {
    #[inline]
    pub fn passes(&self, name: &str, key: Key) -> bool {
        (self.key.is_null() || self.key == key) && (self.name.is_empty() || &*self.name == name)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ResidentExtras {
    /// Changed through [`World::change_permissions`](crate::World::change_permissions).
    pub permissions: Permissions,
    pub sensor: Option<Box<RepeatingSensor>>,
    /// With whether it picks what is accepted, or else what is refused.
    pub collision_filter: Option<Box<(Filter, bool)>>,
    pub targets: Vec<Target<Vector>>,
    pub rotation_targets: Vec<Target<Rotation>>,
    pub last_target: i32,
    /// In place of its object's.
    pub start_parameter: Option<i32>,
    /// Whether it ran when its object was taken.
    pub was_running: bool,
    /// Whether another script has stopped it.
    pub was_halted: bool,
    /// A script gave it to its prim, so no script can start it.
    pub is_disabled: bool,
    /// It is in a home, and has added scripts to it or was added by one. Only such scripts of a home share a budget.
    pub has_kin: bool,
    /// Its HTTP requests that are under way. A restore ends them with status 499.
    pub http_requests: Vec<Key>,
    /// When it last had server errors, oldest first.
    pub http_errors: Vec<Duration>,
    /// The prim that it has left behind in another region, and its name there.
    pub left: Option<Box<(Key, Text)>>,
}
blank!(ResidentExtras);

/// What a script holds from one avatar, and what it has asked for.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Permissions {
    pub granter: Key,
    pub mask: i32,
    /// The `CONTROL_` keys that it has taken.
    pub controls: i32,
    /// Those of them that keep their usual effect too.
    pub passed_controls: i32,
    pub steers_camera: bool,
    pub request: Option<PermissionRequest>,
    /// One that another avatar had yet to answer when that was made.
    pub earlier_request: Option<PermissionRequest>,
}

impl Permissions {
    pub fn requests(&self) -> impl Iterator<Item = PermissionRequest> + use<> {
        self.earlier_request.into_iter().chain(self.request)
    }

    /// The avatars that it holds permissions from, or has asked.
    pub fn avatars(&self) -> impl Iterator<Item = Key> + use<> {
        let granter = Some(self.granter).filter(|key| !key.is_null());
        granter.into_iter().chain(self.requests().map(|request| request.avatar))
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct PermissionRequest {
    pub avatar: Key,
    pub mask: i32,
    /// Orders the requests that wait for the avatar. One that it answers by itself has none.
    pub serial: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Sensor {
    pub filter: Filter,
    pub kinds: i32,
    pub range: f32,
    pub arc: f32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RepeatingSensor {
    pub sensor: Sensor,
    pub interval: Duration,
    pub next: Option<Appointment>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Target<T> {
    pub handle: i32,
    pub goal: T,
    pub leeway: f32,
}

impl Listen {
    pub fn heap_bytes(&self) -> usize {
        let of_filter =
            |it: &ListenFilter| size_of_val(it) + it.speaker.name.heap_bytes() + it.text.heap_bytes();
        self.filter.as_deref().map_or(0, of_filter)
    }
}

impl Resident {
    /// Its names are shared with its item and its script.
    pub(crate) fn heap_bytes(&self) -> usize {
        let of_extras = |it: &ResidentExtras| {
            it.sensor.as_deref().map_or(0, |it| size_of_val(it) + it.sensor.filter.name.heap_bytes())
                + it.collision_filter.as_deref().map_or(0, |it| size_of_val(it) + it.0.name.heap_bytes())
                + it.left.as_deref().map_or(0, |it| size_of_val(it) + it.1.heap_bytes())
                + vector_bytes(&it.targets, |_| 0)
                + vector_bytes(&it.rotation_targets, |_| 0)
                + vector_bytes(&it.http_requests, |_| 0)
                + vector_bytes(&it.http_errors, |_| 0)
        };
        vector_bytes(&self.listens, Listen::heap_bytes) + self.extras.heap_bytes(of_extras)
    }
}

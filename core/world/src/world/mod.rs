//! The records of one region, and the ways to find them.
//!
//! A world is indexed by its handles. Indexing it for writing notes the change in the journal first, so nothing
//! changes unnoticed.

mod grid;
mod indexes;
mod journal;
mod links;
mod quota;
mod timetable;

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use lunatik_lso::Event;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::grid::Grid;
pub use self::journal::Change;
use self::journal::{Journal, Undo};
use self::quota::{Scales, Weight};
use self::timetable::Timetable;
use crate::data::{
    Asset, Avatar, Calls, Inventory, Object, Origin, Prim, RecordedCall, Region, Resident, Store,
};
use crate::ids::{AvatarId, ObjectId, PrimId, ScriptRef, Thing};
use crate::key::Key;
use crate::slab::Slab;
use crate::text::Text;

#[derive(Default)]
pub struct World {
    objects: Slab<ObjectSlot>,
    avatars: Slab<AvatarSlot>,
    region: Region,
    key_values: Store,
    cards: FxHashMap<Key, Card>,
    calls: Calls,
    counters: Counters,

    journal: Journal,
    scales: Scales,
    timetable: Timetable,
    grid: Grid,
    things: FxHashMap<Key, Thing>,
    /// In lower case.
    avatar_names: FxHashMap<Box<str>, AvatarId>,
    /// By a script's slot.
    script_places: Vec<Option<ScriptPlace>>,
    origins: BTreeSet<(Origin, ObjectId)>,
    /// Each avatar with the scripts that hold or want its permissions.
    grants: BTreeSet<(Key, ScriptRef)>,
    prim_count: usize,
}

struct ObjectSlot {
    object: Object,
    /// The journal has seen it in this epoch.
    epoch: u32,
    is_unsaved: bool,
    weight: Weight,
    cell: Option<grid::Cell>,
}

#[derive(Default)]
struct AvatarSlot {
    avatar: Avatar,
    epoch: u32,
    seat: Option<ObjectId>,
    attachments: Vec<ObjectId>,
}

#[derive(Clone, Copy)]
struct ScriptPlace {
    script: ScriptRef,
    prim: PrimId,
    /// Among the prim's scripts.
    index: u32,
    /// A bit for each event that none of its LSL states handles, as far as that is known.
    unhandled: u64,
}

/// A notecard whose key a script has learnt, so that any prim can read it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Card {
    pub asset: Asset,
    /// The prim in which it was.
    pub prim: Key,
}

/// Where new keys and numbers come from.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    pub random: u64,
    pub serial: u64,
}

impl World {
    /// An empty one. Unless it `is_stored`, nobody will [ask what has changed](Self::take_changes).
    pub fn new(seed: u64, is_stored: bool) -> Self {
        Self {
            counters: Counters { random: seed, serial: 0 },
            journal: Journal::new(is_stored),
            ..Self::default()
        }
    }

    pub fn counters(&self) -> Counters {
        self.counters
    }

    pub fn counters_mut(&mut self) -> &mut Counters {
        &mut self.counters
    }

    pub fn new_key(&mut self) -> Key {
        self.counters.random = self.counters.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
        Key::from_seed(self.counters.random)
    }

    /// A number that is higher than all before it.
    pub fn new_serial(&mut self) -> u64 {
        self.counters.serial = self.counters.serial.wrapping_add(1);
        self.counters.serial
    }

    #[inline]
    pub fn region(&self) -> &Region {
        &self.region
    }

    /// The caller leaves its agenda as it is.
    pub fn region_mut(&mut self) -> &mut Region {
        self.journal.note(Change::Region, || Undo::Region(self.region.clone().into()));
        &mut self.region
    }

    pub fn key_values(&self) -> &Store {
        &self.key_values
    }

    /// Sets or removes a value, and gives back the old one.
    pub fn put_key_value(&mut self, name: &str, value: Option<Text>) -> Option<Text> {
        let old = self.key_values.put(name, value);
        self.journal.note(Change::KeyValue(name.into()), || Undo::KeyValue(name.into(), old.clone()));
        old
    }

    pub fn card(&self, key: Key) -> Option<&Card> {
        self.cards.get(&key)
    }

    pub fn put_card(&mut self, key: Key, card: Option<Card>) {
        let old = match card {
            Some(card) => self.cards.insert(key, card),
            None => self.cards.remove(&key),
        };
        self.journal.note(Change::Card(key), || Undo::Card(key, old));
    }

    pub fn calls(&self) -> &Calls {
        &self.calls
    }

    pub fn record_call(&mut self, call: RecordedCall) {
        self.calls_mut().push(call);
    }

    pub fn calls_mut(&mut self) -> &mut Calls {
        self.journal.note_once(Change::Calls, || Undo::Calls(self.calls.clone()));
        &mut self.calls
    }

    /// Those in the region and out of it.
    pub fn prim_count(&self) -> usize {
        self.prim_count
    }

    /// Every object, in the region or out of it, in the order of their making.
    pub fn objects(&self) -> Vec<ObjectId> {
        let mut all: Vec<_> =
            self.objects.iter().map(|(id, slot)| (slot.object.number, ObjectId(id))).collect();
        all.sort_unstable();
        all.into_iter().map(|(_, id)| id).collect()
    }

    pub fn has_object(&self, object: ObjectId) -> bool {
        self.objects.get(object.0).is_some()
    }

    pub fn objects_from<'a>(&'a self, origin: &Origin) -> impl Iterator<Item = ObjectId> + use<'a> {
        self.origins
            .range((origin.clone(), ObjectId::FIRST)..=(origin.clone(), ObjectId::LAST))
            .map(|it| it.1)
    }

    /// Every avatar, in the region or out of it.
    pub fn avatars(&self) -> impl Iterator<Item = AvatarId> {
        self.avatars.iter().map(|(id, _)| AvatarId(id))
    }

    /// Those in the region, in the order of their making.
    pub fn present_avatars(&self) -> Vec<AvatarId> {
        let mut present: Vec<_> = self.avatars().filter(|&avatar| self[avatar].is_present).collect();
        present.sort_by_key(|&avatar| self[avatar].number);
        present
    }

    /// The prim or avatar of that key, in the region or out of it.
    #[inline]
    pub fn find(&self, key: Key) -> Option<Thing> {
        self.things.get(&key).copied()
    }

    #[inline]
    pub fn find_prim(&self, key: Key) -> Option<PrimId> {
        self.find(key)?.prim()
    }

    #[inline]
    pub fn find_avatar(&self, key: Key) -> Option<AvatarId> {
        self.find(key)?.avatar()
    }

    /// The prim or avatar of that key, if it is in the region.
    #[inline]
    pub fn present(&self, key: Key) -> Option<Thing> {
        self.find(key).filter(|&thing| match thing {
            Thing::Prim(prim) => !self[prim.object].is_taken,
            Thing::Avatar(avatar) => self[avatar].is_present,
        })
    }

    #[inline]
    pub fn present_prim(&self, key: Key) -> Option<PrimId> {
        self.present(key)?.prim()
    }

    #[inline]
    pub fn present_avatar(&self, key: Key) -> Option<AvatarId> {
        self.present(key)?.avatar()
    }

    /// The avatar that is no NPC and has that first and last name, in any letter case.
    pub fn avatar_named(&self, full_name: &str) -> Option<AvatarId> {
        self.avatar_names.get(&*full_name.to_ascii_lowercase()).copied()
    }

    #[inline]
    pub fn key_of(&self, thing: impl Into<Thing>) -> Key {
        match thing.into() {
            Thing::Prim(prim) => self[prim].key,
            Thing::Avatar(avatar) => self[avatar].key,
        }
    }

    #[inline]
    pub fn name_of(&self, thing: impl Into<Thing>) -> &Text {
        match thing.into() {
            Thing::Prim(prim) => &self[prim].name,
            Thing::Avatar(avatar) => &self[avatar].name,
        }
    }

    pub fn inventory_of(&self, thing: impl Into<Thing>) -> &Inventory {
        match thing.into() {
            Thing::Prim(prim) => &self[prim].inventory,
            Thing::Avatar(avatar) => &self[avatar].inventory,
        }
    }

    /// An avatar owns itself.
    pub fn owner_of(&self, thing: impl Into<Thing>) -> Key {
        match thing.into() {
            Thing::Prim(prim) => self[prim.object].owner,
            Thing::Avatar(avatar) => self[avatar].key,
        }
    }

    #[inline]
    fn place_of(&self, script: ScriptRef) -> Option<ScriptPlace> {
        (*self.script_places.get(script.slot())?).filter(|place| place.script == script)
    }

    /// The prim that a script is in, if it has joined the world.
    #[inline]
    pub fn prim_of(&self, script: ScriptRef) -> Option<PrimId> {
        Some(self.place_of(script)?.prim)
    }

    /// False only if the script is known to have no handler for the event, in any LSL state.
    #[inline]
    pub fn may_handle(&self, script: ScriptRef, event: Event) -> bool {
        self.place_of(script).is_none_or(|place| place.unhandled & 1 << event.bit() == 0)
    }

    /// Notes which events a script has handlers for, with a bit for each. The note may be forgotten.
    pub fn note_handlers(&mut self, script: ScriptRef, events: u64) {
        let place = self.script_places.get_mut(script.slot()).and_then(Option::as_mut);
        place.filter(|place| place.script == script).into_iter().for_each(|place| place.unhandled = !events);
    }

    /// The scripts that hold permissions from an avatar, or have asked it for some.
    pub fn scripts_granted_by(&self, avatar: Key) -> impl Iterator<Item = ScriptRef> {
        self.grants.range((avatar, ScriptRef(0))..=(avatar, ScriptRef(u64::MAX))).map(|it| it.1)
    }

    #[inline(always)]
    fn slot(&self, object: ObjectId) -> &ObjectSlot {
        self.objects.get(object.0).expect("the object has not been deleted")
    }

    /// For what the journal need not see.
    #[inline(always)]
    fn slot_mut(&mut self, object: ObjectId) -> &mut ObjectSlot {
        self.objects.get_mut(object.0).expect("the object has not been deleted")
    }

    #[inline(always)]
    fn avatar_slot(&self, avatar: AvatarId) -> &AvatarSlot {
        self.avatars.get(avatar.0).expect("the avatar has not been removed")
    }

    fn avatar_slot_mut(&mut self, avatar: AvatarId) -> &mut AvatarSlot {
        self.avatars.get_mut(avatar.0).expect("the avatar has not been removed")
    }
}

impl Index<ObjectId> for World {
    type Output = Object;

    #[inline(always)]
    fn index(&self, object: ObjectId) -> &Object {
        &self.slot(object).object
    }
}

impl IndexMut<ObjectId> for World {
    #[inline(always)]
    fn index_mut(&mut self, object: ObjectId) -> &mut Object {
        if self.slot(object).epoch != self.journal.epoch {
            self.note_object(object);
        }
        &mut self.slot_mut(object).object
    }
}

impl Index<PrimId> for World {
    type Output = Prim;

    #[inline(always)]
    fn index(&self, prim: PrimId) -> &Prim {
        &self[prim.object].prims[usize::from(prim.index)]
    }
}

impl IndexMut<PrimId> for World {
    #[inline(always)]
    fn index_mut(&mut self, prim: PrimId) -> &mut Prim {
        &mut self[prim.object].prims[usize::from(prim.index)]
    }
}

impl Index<ScriptRef> for World {
    type Output = Resident;

    #[inline]
    fn index(&self, script: ScriptRef) -> &Resident {
        let place = self.place_of(script).expect("the script has joined the world");
        &self[place.prim].scripts[place.index as usize]
    }
}

impl IndexMut<ScriptRef> for World {
    #[inline]
    fn index_mut(&mut self, script: ScriptRef) -> &mut Resident {
        let place = self.place_of(script).expect("the script has joined the world");
        &mut self[place.prim].scripts[place.index as usize]
    }
}

impl Index<AvatarId> for World {
    type Output = Avatar;

    #[inline(always)]
    fn index(&self, avatar: AvatarId) -> &Avatar {
        &self.avatar_slot(avatar).avatar
    }
}

impl IndexMut<AvatarId> for World {
    #[inline]
    fn index_mut(&mut self, avatar: AvatarId) -> &mut Avatar {
        if self.avatar_slot(avatar).epoch != self.journal.epoch {
            self.note_avatar(avatar);
        }
        &mut self.avatar_slot_mut(avatar).avatar
    }
}

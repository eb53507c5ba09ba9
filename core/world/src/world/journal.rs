//! What has changed since the last checkpoint, and how to undo what a load has done.
//!
//! An object or avatar is noted once in each *epoch*, before its first change. An epoch ends whenever somebody has
//! read the notes, so the test on each change is one comparison.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{AvatarSlot, Card, ObjectSlot, World};
use crate::data::{Avatar, Calls, Object, Region};
use crate::ids::{AvatarId, ObjectId};
use crate::key::Key;
use crate::text::Text;

/// A record that must be written again, or deleted if the world no longer has it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Region,
    Calls,
    Avatar(Key),
    Card(Key),
    KeyValue(Text),
    /// By its number.
    Object(u64, Option<ObjectId>),
}

/// A record as it was. `None` if there was no such record.
pub(super) enum Undo {
    Region(Box<Region>),
    Calls(Calls),
    Avatar(AvatarId, Option<Box<Avatar>>),
    Card(Key, Option<Card>),
    KeyValue(Text, Option<Text>),
    Object(ObjectId, Option<Object>),
}

#[derive(Default)]
pub(super) struct Journal {
    pub epoch: u32,
    is_stored: bool,
    changes: BTreeSet<Change>,
    /// Those whose slots say that they are unsaved. Some may have been deleted since.
    unsaved: Vec<ObjectId>,
    /// Present while a load may still be undone.
    undo: Option<Vec<Undo>>,
    /// The epoch in which the calls were last noted.
    calls_epoch: u32,
}

impl Journal {
    pub fn new(is_stored: bool) -> Self {
        Self { epoch: 1, is_stored, ..Self::default() }
    }

    pub fn end_epoch(&mut self) {
        self.epoch = self.epoch.checked_add(1).unwrap_or(1);
    }

    pub fn note(&mut self, change: Change, undo: impl FnOnce() -> Undo) {
        if self.is_stored {
            self.changes.insert(change);
        }
        self.remember(undo);
    }

    /// The same for the calls, which are too large to copy at each change.
    pub fn note_once(&mut self, change: Change, undo: impl FnOnce() -> Undo) {
        if std::mem::replace(&mut self.calls_epoch, self.epoch) != self.epoch {
            self.note(change, undo);
        }
    }

    fn remember(&mut self, undo: impl FnOnce() -> Undo) {
        if let Some(log) = &mut self.undo {
            log.push(undo());
        }
    }
}

impl World {
    #[inline(never)]
    pub(super) fn note_object(&mut self, id: ObjectId) {
        let slot = self.objects.get(id.0).expect("the object has not been deleted");
        self.journal.remember(|| Undo::Object(id, Some(slot.object.clone())));
        self.mark_object(id);
    }

    fn mark_object(&mut self, id: ObjectId) {
        let slot = self.objects.get_mut(id.0).expect("the object has not been deleted");
        slot.epoch = self.journal.epoch;
        if self.journal.is_stored && !std::mem::replace(&mut slot.is_unsaved, true) {
            self.journal.unsaved.push(id);
        }
        self.scales.note(id, &mut slot.weight);
    }

    #[inline(never)]
    pub(super) fn note_avatar(&mut self, id: AvatarId) {
        let slot = self.avatars.get_mut(id.0).expect("the avatar has not been removed");
        slot.epoch = self.journal.epoch;
        self.journal
            .note(Change::Avatar(slot.avatar.key), || Undo::Avatar(id, Some(slot.avatar.clone().into())));
    }

    /// Gives an object a slot. It is not indexed yet.
    pub(super) fn allot_object(&mut self, object: Object) -> ObjectId {
        let (epoch, is_unsaved, weight, cell) = Default::default();
        let id = ObjectId(self.objects.insert(ObjectSlot { object, epoch, is_unsaved, weight, cell }));
        self.journal.remember(|| Undo::Object(id, None));
        self.mark_object(id);
        id
    }

    /// Takes an object that is no longer indexed out of its slot.
    pub(super) fn release_object(&mut self, id: ObjectId) -> Object {
        let object = self.objects.remove(id.0).object;
        self.journal.note(Change::Object(object.number, None), || Undo::Object(id, Some(object.clone())));
        object
    }

    /// Adds an avatar, whose key must be free.
    pub(super) fn allot_avatar(&mut self, avatar: Avatar) -> AvatarId {
        let (key, name) = (avatar.key, avatar.npc.is_none().then(|| avatar.name.to_ascii_lowercase()));
        let id = AvatarId(self.avatars.insert(AvatarSlot { avatar, ..AvatarSlot::default() }));
        self.journal.note(Change::Avatar(key), || Undo::Avatar(id, None));
        self.things.insert(key, id.into());
        self.avatar_names.extend(name.map(|name| (name.into(), id)));
        id
    }

    /// Removes an avatar, which must neither sit nor wear anything.
    pub fn remove_avatar(&mut self, id: AvatarId) {
        let avatar = self.avatars.remove(id.0).avatar;
        self.things.remove(&avatar.key);
        if self.avatar_named(&avatar.name) == Some(id) {
            self.avatar_names.remove(&*avatar.name.to_ascii_lowercase());
        }
        self.journal.note(Change::Avatar(avatar.key), || Undo::Avatar(id, Some(avatar.into())));
    }

    /// All that has changed since this was last asked. The deletion of an object comes before any other change of
    /// its number.
    pub fn take_changes(&mut self) -> Vec<Change> {
        self.journal.end_epoch();
        let mut changes = Vec::from_iter(std::mem::take(&mut self.journal.changes));
        for id in std::mem::take(&mut self.journal.unsaved) {
            if let Some(slot) = self.objects.get_mut(id.0).filter(|slot| slot.is_unsaved) {
                slot.is_unsaved = false;
                changes.push(Change::Object(slot.object.number, Some(id)));
            }
        }
        changes
    }

    /// Takes back changes that could not be written.
    pub fn return_changes(&mut self, changes: Vec<Change>) {
        for change in changes {
            match change {
                Change::Object(_, Some(id)) => self.mark_object(id),
                other => _ = self.journal.changes.insert(other),
            }
        }
    }

    /// Every record that it has.
    pub fn all_records(&self) -> Vec<Change> {
        let mut cards: Vec<_> = self.card_keys().map(Change::Card).collect();
        cards.sort_unstable();
        let avatars = self.avatars().map(|avatar| Change::Avatar(self[avatar].key));
        let key_values = self.key_values.iter().map(|(name, _)| Change::KeyValue(name.clone()));
        let objects = self.objects().into_iter().map(|id| Change::Object(self[id].number, Some(id)));
        [Change::Region, Change::Calls]
            .into_iter()
            .chain(avatars)
            .chain(cards)
            .chain(key_values)
            .chain(objects)
            .collect()
    }

    /// Every object and avatar is in a lower slot, and stays in its own while it does not change.
    pub fn slot_count(&self) -> u32 {
        self.objects.end().max(self.avatars.end())
    }

    /// The records of the objects and avatars in those slots.
    pub fn records_in_slots(&self, slots: Range<u32>) -> impl Iterator<Item = Change> {
        let object = |slot| Some(Change::Object(self.objects.get(slot)?.object.number, Some(ObjectId(slot))));
        let avatar = |slot| Some(Change::Avatar(self.avatars.get(slot)?.avatar.key));
        slots.clone().filter_map(object).chain(slots.filter_map(avatar))
    }

    pub fn card_keys(&self) -> impl Iterator<Item = Key> {
        self.cards.keys().copied()
    }

    /// Starts to remember how to undo changes, and gives a mark to [roll back](Self::roll_back) to.
    pub fn begin(&mut self) -> usize {
        self.journal.end_epoch();
        self.journal.undo.get_or_insert_default().len()
    }

    /// Whether it remembers how to undo changes.
    pub fn is_in_transaction(&self) -> bool {
        self.journal.undo.is_some()
    }

    /// Keeps all that has been done since the outermost [`begin`](Self::begin).
    pub fn commit(&mut self) {
        self.journal.undo = None;
    }

    /// Undoes all that has been done since the mark. Gives the objects that it has brought back.
    pub fn roll_back(&mut self, mark: usize) -> Vec<ObjectId> {
        let Some(mut log) = self.journal.undo.take() else { return Vec::new() };
        let undone = log.split_off(mark.min(log.len()));
        // Prims may have gone from one object to another, so none is indexed until all are as they were.
        let affected =
            undone.iter().filter_map(|it| if let Undo::Object(id, _) = it { Some(*id) } else { None });
        let mut affected = Vec::from_iter(affected.collect::<BTreeSet<_>>());
        for &id in &affected {
            if self.has_object(id) {
                self.unindex(id);
            }
        }
        undone.into_iter().rev().for_each(|undo| self.undo(undo));
        affected.retain(|&id| self.has_object(id));
        self.index_all(&affected);
        self.journal.undo = Some(log);
        self.journal.end_epoch();
        affected
    }

    /// A slab gives out the slot that was freed last, so undoing in reverse gives each record its old one.
    fn undo(&mut self, undo: Undo) {
        match undo {
            Undo::Region(region) => self.replace_region(*region),
            Undo::Calls(calls) => *self.calls_mut() = calls,
            Undo::Card(key, card) => self.put_card(key, card),
            Undo::KeyValue(name, value) => _ = self.put_key_value(&name, value),
            Undo::Avatar(id, None) => self.remove_avatar(id),
            Undo::Avatar(id, Some(avatar)) if self.avatars.get(id.0).is_some() => self[id] = *avatar,
            Undo::Avatar(_, Some(avatar)) => _ = self.allot_avatar(*avatar),
            Undo::Object(id, None) => _ = self.release_object(id),
            Undo::Object(id, Some(object)) if self.has_object(id) => self[id] = object,
            Undo::Object(_, Some(object)) => _ = self.allot_object(object),
        }
    }
}

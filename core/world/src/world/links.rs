//! How things hang together: link numbers, seats and wearers, and the places in the region that follow.

use std::ops::Range;

use lunatik_lso::lsl;

use super::World;
use crate::data::Sitter;
use crate::ids::{AvatarId, ObjectId, PrimId, Thing};
use crate::math::{Pose, Rotation, Vector};

impl World {
    /// The root comes first.
    #[inline]
    pub fn prims(&self, object: ObjectId) -> impl ExactSizeIterator<Item = PrimId> + Clone + use<> {
        (0..self[object].prims.len() as u16).map(move |index| PrimId { object, index })
    }

    /// In the order of their link numbers.
    #[inline]
    pub fn sitters(&self, object: ObjectId) -> Vec<AvatarId> {
        match &self[object].extras.sitters[..] {
            [] => Vec::new(),
            sitters => sitters.iter().filter_map(|sitter| self.find_avatar(sitter.avatar)).collect(),
        }
    }

    /// The prim that an avatar sits on.
    pub fn seat_of(&self, avatar: AvatarId) -> Option<PrimId> {
        let sitters = &self[self.avatar_slot(avatar).seat?].extras.sitters;
        self.find_prim(sitters.iter().find(|sitter| sitter.avatar == self[avatar].key)?.prim)
    }

    /// Who is on a prim's sit target.
    pub fn sitter_on(&self, prim: PrimId) -> Option<AvatarId> {
        let is_there = |sitter: &&Sitter| sitter.is_on_target && sitter.prim == self[prim].key;
        self.find_avatar(self[prim.object].extras.sitters.iter().find(is_there)?.avatar)
    }

    #[inline(always)]
    pub fn wearer_of(&self, object: ObjectId) -> Option<AvatarId> {
        self.find_avatar(self[object].wearer()?)
    }

    /// In the order in which they were put on.
    pub fn attachments(&self, avatar: AvatarId) -> &[ObjectId] {
        &self.avatar_slot(avatar).attachments
    }

    /// The prims of a prim's object, or of all that an avatar wears.
    pub fn prims_of(&self, thing: Thing) -> Vec<PrimId> {
        match thing {
            Thing::Prim(prim) => self.prims(prim.object).collect(),
            Thing::Avatar(avatar) => {
                self.attachments(avatar).iter().flat_map(|&worn| self.prims(worn)).collect()
            }
        }
    }

    /// It is 0 for a prim that is alone, and for an avatar that stands.
    #[inline]
    pub fn link_number(&self, thing: impl Into<Thing>) -> i32 {
        match thing.into() {
            Thing::Prim(prim) if self[prim.object].link_count() == 1 => 0,
            Thing::Prim(prim) => i32::from(prim.index) + 1,
            Thing::Avatar(avatar) => self.avatar_slot(avatar).seat.map_or(0, |seat| {
                let before = self[seat].extras.sitters.iter().take_while(|it| it.avatar != self[avatar].key);
                (self[seat].prims.len() + before.count() + 1) as i32
            }),
        }
    }

    /// The indexes, among prims and then sitters, that a link number or a `LINK_` constant spans, and one of them
    /// that it leaves out.
    #[inline]
    fn span(&self, from: PrimId, link: i32) -> (Range<usize>, Option<usize>) {
        let (count, own) = (self[from.object].link_count(), usize::from(from.index));
        match link {
            lsl::LINK_THIS => (own..own + 1, None),
            lsl::LINK_SET => (0..count, None),
            lsl::LINK_ALL_OTHERS => (0..count, Some(own)),
            lsl::LINK_ALL_CHILDREN => (1..count, None),
            0 if count == 1 => (0..1, None),
            1.. if count > 1 => (link as usize - 1..count.min(link as usize), None),
            _ => (0..0, None),
        }
    }

    #[inline]
    fn link_at(&self, object: ObjectId, index: usize) -> Option<Thing> {
        match index.checked_sub(self[object].prims.len()) {
            None => Some(PrimId { object, index: index as u16 }.into()),
            Some(index) => self.find(self[object].extras.sitters.get(index)?.avatar),
        }
    }

    /// The one prim or sitter that a link number or `LINK_THIS` names, as `from` sees it.
    #[inline]
    pub fn link(&self, from: PrimId, link: i32) -> Option<Thing> {
        let names_one = link >= 0 || link == lsl::LINK_THIS;
        self.link_at(from.object, self.span(from, link).0.next().filter(|_| names_one)?)
    }

    /// The prims that a link number or a `LINK_` constant names.
    #[inline]
    pub fn linked_prims(&self, from: PrimId, link: i32) -> impl Iterator<Item = PrimId> + Clone + use<> {
        let (span, left_out) = self.span(from, link);
        let indexes = span.start..span.end.min(self[from.object].prims.len());
        indexes
            .filter(move |&index| Some(index) != left_out)
            .map(move |index| PrimId { index: index as u16, ..from })
    }

    /// The sitters that it names. There are seldom any, and then nothing is allocated.
    #[inline(always)]
    pub fn linked_sitters(&self, from: PrimId, link: i32) -> Vec<AvatarId> {
        if self[from.object].extras.sitters.is_empty() {
            Vec::new()
        } else {
            self.spanned_sitters(from, link)
        }
    }

    fn spanned_sitters(&self, from: PrimId, link: i32) -> Vec<AvatarId> {
        let span = self.span(from, link).0;
        let indexes = span.start.max(self[from.object].prims.len())..span.end;
        indexes.filter_map(|index| self.link_at(from.object, index)?.avatar()).collect()
    }

    /// What a thing's own pose is relative to.
    #[inline(always)]
    pub fn parent(&self, thing: impl Into<Thing>) -> Option<Thing> {
        match thing.into() {
            Thing::Prim(prim) if prim.is_root() => self.wearer_of(prim.object).map(Thing::Avatar),
            Thing::Prim(prim) => Some(prim.root().into()),
            Thing::Avatar(avatar) => Some(self.avatar_slot(avatar).seat?.root().into()),
        }
    }

    /// Relative to its [parent](Self::parent).
    #[inline]
    pub fn local_pose(&self, thing: impl Into<Thing>) -> Pose {
        match thing.into() {
            Thing::Prim(prim) => self[prim].pose,
            Thing::Avatar(avatar) => self[avatar].pose,
        }
    }

    /// In the region. As scripts see it, a worn root is where its wearer is, and is turned as that is.
    #[inline]
    pub fn pose(&self, thing: impl Into<Thing>) -> Pose {
        let thing = thing.into();
        self.parent(thing).map_or_else(|| self.local_pose(thing), |parent| self.pose_under(thing, parent))
    }

    fn pose_under(&self, thing: Thing, parent: Thing) -> Pose {
        match parent {
            Thing::Avatar(wearer) => self.pose(wearer),
            Thing::Prim(root) => self.local_pose(thing).under(self.pose(root)),
        }
    }

    #[inline]
    pub fn position(&self, thing: impl Into<Thing>) -> Vector {
        self.pose(thing).position
    }

    #[inline]
    pub fn rotation(&self, thing: impl Into<Thing>) -> Rotation {
        self.pose(thing).rotation
    }
}

//! Quick handles into a world. They are never stored: what must outlast one call names a thing by its key.

/// It lasts until the object is deleted, or a failed load is undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(pub(crate) u32);

/// It lasts until its object is linked, unlinked or deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PrimId {
    pub object: ObjectId,
    /// The root's is 0.
    pub index: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AvatarId(pub(crate) u32);

/// A script of the state. The low half is a small number that no other loaded script has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScriptRef(pub u64);

/// Whatever has a key and a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Thing {
    Prim(PrimId),
    Avatar(AvatarId),
}

impl ObjectId {
    pub(crate) const FIRST: Self = Self(0);
    pub(crate) const LAST: Self = Self(u32::MAX);

    #[inline]
    pub fn root(self) -> PrimId {
        PrimId { object: self, index: 0 }
    }
}

impl PrimId {
    #[inline]
    pub fn is_root(self) -> bool {
        self.index == 0
    }

    #[inline]
    pub fn root(self) -> Self {
        self.object.root()
    }
}

impl ScriptRef {
    #[inline]
    pub(crate) fn slot(self) -> usize {
        self.0 as u32 as usize
    }
}

impl Thing {
    #[inline]
    pub fn prim(self) -> Option<PrimId> {
        if let Self::Prim(prim) = self { Some(prim) } else { None }
    }

    #[inline]
    pub fn avatar(self) -> Option<AvatarId> {
        if let Self::Avatar(avatar) = self { Some(avatar) } else { None }
    }
}

impl From<PrimId> for Thing {
    #[inline]
    fn from(prim: PrimId) -> Self {
        Self::Prim(prim)
    }
}

impl From<AvatarId> for Thing {
    #[inline]
    fn from(avatar: AvatarId) -> Self {
        Self::Avatar(avatar)
    }
}

//! The handle of a script.

/// Names one script of one state, for as long as it stays loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScriptId {
    pub(crate) slot: u32,
    pub(crate) generation: u32,
}

impl ScriptId {
    /// It names no script.
    pub(crate) const NONE: Self = Self { slot: u32::MAX, generation: 0 };

    /// The form that Lua holds. The slot is in the low half.
    #[doc(hidden)]
    #[inline]
    pub fn to_bits(self) -> i64 {
        i64::from(self.generation) << 32 | i64::from(self.slot)
    }

    #[doc(hidden)]
    #[inline]
    pub fn from_bits(bits: i64) -> Self {
        Self { slot: bits as u32, generation: (bits >> 32) as u32 }
    }
}

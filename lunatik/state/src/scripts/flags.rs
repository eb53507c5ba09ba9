//! What is seldom asked about a script, as bits.

#[derive(Clone, Copy)]
pub enum Flag {
    /// Its origin is its source, which its image may know by the name of an earlier copy.
    CompiledHere,
    /// It is stopped only until its state is resumed.
    Suspended,
    /// It holds the place of a saved script while glue is replayed, and no hook hears of it.
    StandIn,
    /// A load that may yet fail has given its name to another.
    Displaced,
    /// A load that may yet fail has added it.
    Provisional,
}

#[derive(Clone, Copy)]
pub struct Flags(u8);

impl Flags {
    pub(super) const NEW: Self = Self(1 << Flag::Provisional as u8);

    #[inline(always)]
    pub fn has(self, flag: Flag) -> bool {
        self.0 >> flag as u8 & 1 != 0
    }

    pub fn set(&mut self, flag: Flag, is_set: bool) {
        self.0 = self.0 & !(1 << flag as u8) | u8::from(is_set) << flag as u8;
    }
}

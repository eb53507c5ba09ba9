//! Builtins and events as an image refers to them: those of the tables, or those that its trailer declares.

use crate::{Builtin, Event};

/// The operand of `CALLLIB_TWO_BYTE` that calls an image's first import.
pub const FIRST_IMPORT: u16 = 0x8000;

/// A builtin that an image calls. [`Image::builtin_signature`](crate::Image::builtin_signature) describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BuiltinRef {
    /// One of the `ll*` functions.
    Standard(Builtin),
    /// The image's import of that index.
    Import(u16),
}

/// An event that an image handles. [`Image::event_signature`](crate::Image::event_signature) describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EventRef {
    /// One of LSL's.
    Standard(Event),
    /// The one of that index among those that the image declares.
    Declared(u8),
}

impl From<Event> for EventRef {
    fn from(event: Event) -> Self {
        Self::Standard(event)
    }
}

impl PartialEq<Event> for EventRef {
    fn eq(&self, event: &Event) -> bool {
        *self == Self::Standard(*event)
    }
}

impl EventRef {
    /// How many events an image may declare. They take the bits from 63 down, which leaves five for
    /// events that LSL may yet get.
    pub const MOST_DECLARED: usize = 16;

    /// Its bit number in a state's mask.
    #[inline]
    pub fn bit(self) -> u8 {
        match self {
            Self::Standard(event) => event.bit(),
            Self::Declared(index) => 63 - index.min(Self::MOST_DECLARED as u8 - 1),
        }
    }

    /// The event with that bit number, in an image that declares so many.
    pub(crate) fn by_bit(bit: u8, declared: usize) -> Option<Self> {
        let index = 63 - bit;
        if usize::from(index) < declared {
            Some(Self::Declared(index))
        } else {
            Event::by_bit(bit).map(Self::Standard)
        }
    }
}

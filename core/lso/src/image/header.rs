//! The registers in an image's header, and where each lies.

use std::ops::Range;

pub(super) const HEADER_BYTES: usize = 100;
pub(super) const VERSION: u32 = 0x0200;
/// All the memory that a script had in the original engine.
pub const ORIGINAL_MEMORY_BYTES: usize = 16384;

macro_rules! registers {
    ($($name:ident $offset:literal $bytes:literal $meaning:literal;)*) => {
        /// A register of the header, by the name that the format gives it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Register {
            $(#[doc = $meaning] $name,)*
        }

        impl Register {
            /// Every register, in the header's order.
            pub const ALL: &[Register] = &[$(Register::$name),*];

            /// What it holds, in a few words.
            pub const fn meaning(self) -> &'static str {
                match self {
                    $(Register::$name => $meaning,)*
                }
            }

            const fn place(self) -> Range<usize> {
                match self {
                    $(Register::$name => $offset..$offset + $bytes,)*
                }
            }
        }
    };
}

registers! {
    TM 0 4 "size of memory";
    IP 4 4 "instruction pointer";
    VN 8 4 "version";
    BP 12 4 "frame pointer";
    SP 16 4 "stack pointer";
    HR 20 4 "start of the heap";
    HP 24 4 "end of the heap";
    CS 28 4 "current state";
    NS 32 4 "next state";
    CE 36 4 "whether there is a trailer";
    IE 40 4 "running event (version 0x0101)";
    ER 44 4 "handled events (version 0x0101)";
    FR 48 4 "fault";
    SLR 52 4 "sleep";
    GVR 56 4 "start of the globals";
    GFR 60 4 "start of the functions";
    PR 64 4 "start parameter";
    ESR 68 4 "energy";
    SR 72 4 "start of the states";
    NCE 76 8 "pending events";
    NIE 84 8 "running event";
    NER 92 8 "handled events";
}

impl Register {
    /// `image` must hold a whole header.
    pub(super) fn read(self, image: &[u8]) -> u64 {
        image[self.place()].iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    pub(super) fn write(self, image: &mut [u8], value: u64) {
        image[self.place()].copy_from_slice(&value.to_be_bytes()[8 - self.place().len()..]);
    }
}

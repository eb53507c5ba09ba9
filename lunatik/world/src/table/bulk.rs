//! What the arguments of one call may come to. That bounds the call's time, whatever memory the caller has.

use lunatik_base::{Error, Result};
use lunatik_engine::ValueRef;
use lunatik_state::Caller;

const MOST_BYTES: usize = 4 << 20;
const MOST_ITEMS: usize = 16_384;

#[derive(Default)]
pub struct Bulk {
    bytes: usize,
    has_long_list: bool,
}

impl Bulk {
    pub fn of(caller: &Caller) -> Self {
        let mut bulk = Self::default();
        caller.arguments().for_each(|argument| bulk.add(argument));
        bulk
    }

    #[inline(always)]
    pub fn add(&mut self, argument: ValueRef) {
        match argument {
            ValueRef::String(text) | ValueRef::Key(text) => self.bytes += text.len(),
            ValueRef::List(items) if items.len() > MOST_ITEMS => self.has_long_list = true,
            ValueRef::List(items) => self.bytes += items.text_bytes(),
            _ => {}
        }
    }

    #[inline(always)]
    pub fn check(self) -> Result<()> {
        if self.has_long_list || self.bytes > MOST_BYTES { Err(self.refusal()) } else { Ok(()) }
    }

    #[cold]
    fn refusal(self) -> Error {
        Error::Argument(match self.has_long_list {
            true => format!("the world takes lists of at most {MOST_ITEMS} items"),
            false => format!("the world takes at most {} MiB of text in one call", MOST_BYTES >> 20),
        })
    }
}

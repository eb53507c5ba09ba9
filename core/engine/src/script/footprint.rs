//! The real memory that a script holds, for a host that keeps a budget of it.
//!
//! None of this counts against the script's own limit, and none is saved.

use std::mem;

use super::{Activity, Extras, Script, Urgent, Wait};
use crate::slots;

impl Activity {
    /// Notes what the values that it waits with take.
    pub(super) fn weigh_wait(&mut self) {
        self.kept_bytes = slots::plain_bytes(match &self.wait {
            Wait::Fuel | Wait::Word(_) => &[],
            Wait::Answer(_, arguments) => arguments.as_deref().unwrap_or_default(),
            Wait::Delay(_, answer) | Wait::Until(_, answer) => answer.as_slice(),
        });
    }
}

impl Script {
    /// About the bytes that it keeps allocated, erring high: its globals, texts, lists, frames and waiting
    /// events. What it shares with the other scripts of its program is left out. It takes constant time.
    #[inline]
    pub fn footprint(&self) -> usize {
        let data = self.globals.capacity() * size_of::<u64>() + self.balance.held_bytes();
        let is_idle =
            !self.is_busy() && self.extras.is_none() && self.fault.is_none() && self.constants.is_none();
        data + self.queue.footprint() + if is_idle { 0 } else { self.footprint_of_rest() }
    }

    /// Whether its queue holds more than one event of numbers, which takes no room.
    #[inline(always)]
    pub fn has_heavy_queue(&self) -> bool {
        self.queue.is_heavy()
    }

    /// The part of its footprint that a handler which runs to its end can change much.
    #[inline(always)]
    pub fn data_bytes(&self) -> usize {
        self.balance.held_bytes()
    }

    fn footprint_of_rest(&self) -> usize {
        let of_activity = |it: &Activity| size_of::<Activity>() + it.fibre.footprint() + it.kept_bytes;
        let of_extras = |it: &Extras| size_of::<Extras>() + it.detail_bytes;
        self.activity.as_deref().map_or(0, of_activity)
            + self.extras.as_deref().map_or(0, of_extras)
            + self.constants.as_ref().map_or(0, |it| size_of_val(&**it) + it.footprint())
            + self.fault.as_ref().map_or(0, |fault| fault.footprint())
            + if let Urgent::Call(_, arguments) = &self.urgent { arguments.footprint() } else { 0 }
    }

    /// Lets its texts, lists and frames take about so many more bytes than they do now, or any number. Past
    /// that it stops on [`FaultKind::Budget`](crate::FaultKind::Budget), before it allocates. Blocks that the
    /// thread has cached, 1 MiB at most, are not refused. The cap outlasts a reset.
    #[inline]
    pub fn cap_growth(&mut self, bytes: Option<usize>) {
        self.balance.cap_growth(bytes);
    }

    /// Frees the texts and lists in its globals, which get their first values again. It is for a script that
    /// has faulted.
    pub fn release(&mut self) {
        let (globals, layout) = (&mut self.globals, &self.program.module.globals);
        let all = globals.iter_mut().zip(&layout.initial).zip(&layout.types);
        self.balance.metered(|| {
            for ((slot, &initial), &ty) in all.filter(|(_, ty)| ty.is_handle()) {
                // SAFETY: each global owns its value, and a first value is a constant.
                unsafe { slots::release(mem::replace(slot, initial), ty) }
            }
        });
    }
}

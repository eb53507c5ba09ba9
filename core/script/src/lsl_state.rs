//! The LSL state that a script is in, and the handlers that it has there.

use lunatik_ir::native::Context;
use lunatik_lso::{BodyId, EventRef, Image};

/// It copies what the image says of the state, which every event would otherwise follow pointers to.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(crate) struct LslState {
    pub number: u32,
    /// The state that the running handler has chosen, or to which an urgent `state_exit` leads, or [`Context::NO_STATE`].
    pub chosen: u32,
    event_mask: u64,
    first_body: u32,
}

impl LslState {
    #[inline]
    pub fn new(image: &Image, number: u32) -> Self {
        let state = &image.states()[number as usize];
        let first_body = state.bodies().next().map_or(0, |body| body.0);
        Self { number, chosen: Context::NO_STATE, event_mask: state.event_mask(), first_body }
    }

    #[inline]
    pub fn handler(&self, event: EventRef) -> Option<BodyId> {
        // Bodies are numbered in the order of their events' bits.
        let bit = 1u64 << event.bit();
        (self.event_mask & bit != 0)
            .then(|| BodyId(self.first_body + (self.event_mask & (bit - 1)).count_ones()))
    }
}

//! Each object's share of the world's memory.
//!
//! A rezzed object shares its rezzer's quota, so multiplying gains nothing. Whoever makes an object grow calls
//! [`World::charge`](lunatik_world_model::World::charge) with about how much. Nobody refunds: the object is weighed
//! before anything is refused.

use lunatik_base::{Error, Result};
use lunatik_world_model::ObjectId;

use crate::simulator::Simulator;

/// What can be refused stops at the quota. What cannot, such as a listen, may go this much further, and then faults.
const RESERVE_BYTES: usize = 1 << 20;

/// Why something was refused.
pub const REASON: &str = "the object and those that it has rezzed have used up world.region.object_quota";

#[inline]
fn exceeds(simulator: &mut Simulator, object: ObjectId, more: usize, most: usize) -> bool {
    let is_over = |simulator: &Simulator| simulator.quota_used(object).saturating_add(more) > most;
    is_over(simulator) && {
        let weighed = simulator.weigh_changed();
        simulator.spend(weighed / 16);
        is_over(simulator)
    }
}

/// Whether the object's scripts must be refused whatever can be.
#[inline]
pub fn is_spent(simulator: &mut Simulator, object: ObjectId) -> bool {
    exceeds(simulator, object, 1, simulator.region().object_quota)
}

/// Whether so many bytes more would be past the reserve.
#[inline]
pub fn is_beyond(simulator: &mut Simulator, object: ObjectId, bytes: usize) -> bool {
    exceeds(simulator, object, bytes, simulator.region().object_quota.saturating_add(RESERVE_BYTES))
}

/// Fails once the reserve is gone. It comes before any change for what cannot be refused.
#[inline]
pub fn demand(simulator: &mut Simulator, object: ObjectId, bytes: usize) -> Result<()> {
    if is_beyond(simulator, object, bytes) { Err(Error::Argument(REASON.into())) } else { Ok(()) }
}

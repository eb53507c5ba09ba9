//! The `changed` event of a prim's looks, which is raised once for all that has changed in a frame.

use lunatik_lso::{Event, Value};
use lunatik_world_model::{Action, Key, PrimId};

use crate::simulator::{FRAME, Simulator};

/// Adds `CHANGED_` bits to the event that the prim has in the next frame.
#[inline]
pub fn note(simulator: &mut Simulator, prim: PrimId, bits: i32) {
    let noted = simulator[prim].extras.changes;
    if bits & !noted == 0 || simulator[prim].scripts.is_empty() {
        return;
    } else if noted == 0 {
        let announcement = Action::AnnounceChanges { prim: simulator[prim].key };
        simulator.after(prim.object, FRAME, announcement);
    }
    simulator[prim].extras.changes = noted | bits;
}

pub(crate) fn announce(simulator: &mut Simulator, prim: Key) {
    if let Some(prim) = simulator.find_prim(prim).filter(|&prim| simulator[prim].extras.changes != 0) {
        let bits = std::mem::take(&mut simulator[prim].extras.changes);
        simulator.post_prim(prim, Event::CHANGED, [Value::Integer(bits)]);
    }
}

//! The functions of OpenSimulator that its scripts use most. A script can call them once its host has declared them.

mod avatars;
mod drawing;
mod notecards;
mod npcs;
mod text;

use lunatik_lso::lsl::CHANGED_REGION_START;
use lunatik_lso::{Event, Value};
use lunatik_world_model::{Key, REGION_METRES, Vector};

use crate::rules::chat::complain;
use crate::simulator::{Me, Simulator};
use crate::table::Table;

/// The constants that go with OSSL's functions.
pub const OSSL_CONSTANTS: [(&str, i32); 10] = [
    ("CHANGED_REGION_RESTART", CHANGED_REGION_START),
    ("OS_NPC_CREATOR_OWNED", 1),
    ("OS_NPC_NOT_OWNED", npcs::NOT_OWNED),
    ("OS_NPC_SENSE_AS_AGENT", 4),
    ("OS_NPC_OBJECT_GROUP", 8),
    ("OS_NPC_FLY", 0),
    ("OS_NPC_NO_FLY", 1),
    ("OS_NPC_LAND_AT_TARGET", 2),
    ("OS_NPC_RUNNING", 4),
    ("OS_NPC_SIT_NOW", 0),
];

pub(super) fn define(table: &mut Table) {
    avatars::define(table);
    drawing::define(table);
    notecards::define(table);
    npcs::define(table);
    text::define(table);
    table.modelled("osMessageObject(key target, string message)", message_object);
    table.modelled("key osGetRezzingObject()", |simulator: &mut Simulator, me: Me| {
        simulator[me.object()].extras.rezzer
    });
    table.described("string osGetGridName()", |simulator: &mut Simulator, _: Me| {
        simulator.region().grid.clone()
    });
    table.described("vector osGetRegionSize()", |_: &mut Simulator, _: Me| {
        Vector::new(REGION_METRES, REGION_METRES, 0.0)
    });
    table.modelled("float osMax(float a, float b)", |_: &mut Simulator, _: Me, a: f32, b: f32| a.max(b));
    table.modelled("float osMin(float a, float b)", |_: &mut Simulator, _: Me, a: f32, b: f32| a.min(b));
}

fn message_object(simulator: &mut Simulator, me: Me, key: Key, message: &str) {
    let sender = simulator[me.prim].key;
    match simulator.present_prim(key) {
        Some(target) => simulator.post_prim(target, Event::DATASERVER, [sender.into(), Value::from(message)]),
        None => complain(simulator, me, format!("osMessageObject: there is no prim {key}")),
    }
}

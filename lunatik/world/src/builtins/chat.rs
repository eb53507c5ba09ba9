//! Speaking.

use lunatik_lso::lsl::DEBUG_CHANNEL;
use lunatik_world_model::{Key, Thing, cut};

use crate::rules::chat::{self, TEXT_BYTES, complain};
use crate::rules::listens::Message;
use crate::signal::Voice;
use crate::simulator::{Me, Simulator};
use crate::table::Table;

pub(super) fn define(table: &mut Table) {
    for (name, voice) in [("llWhisper", Voice::Whisper), ("llSay", Voice::Say), ("llShout", Voice::Shout)] {
        table.modelled(name, move |simulator: &mut Simulator, me: Me, channel: i32, text: &str| {
            chat::speak(
                simulator,
                Some(me.script),
                voice,
                Message { speaker: me.prim.into(), channel, text },
            );
        });
    }
    table.modelled("llRegionSay", region_say);
    table.modelled("llRegionSayTo", region_say_to);
    table.modelled("llOwnerSay", owner_say);
    table.modelled("llInstantMessage", instant_message);
}

fn region_say(simulator: &mut Simulator, me: Me, channel: i32, text: &str) {
    match channel {
        0 => complain(simulator, me, "llRegionSay cannot use channel 0"),
        _ => chat::speak(
            simulator,
            Some(me.script),
            Voice::Region,
            Message { speaker: me.prim.into(), channel, text },
        ),
    }
}

fn region_say_to(simulator: &mut Simulator, me: Me, key: Key, channel: i32, text: &str) {
    if channel == DEBUG_CHANNEL {
        return complain(simulator, me, "llRegionSayTo cannot use the debug channel");
    }
    let Some(target) = simulator.present(key) else { return };
    let message = Message { speaker: me.prim.into(), channel, text: cut(text, TEXT_BYTES) };
    chat::publish(simulator, Some(me.script), Voice::To, message, Some(key));
    match target {
        Thing::Prim(prim) => message.carry_to(simulator, &[prim]),
        Thing::Avatar(_) if channel == 0 => {}
        avatar => {
            let worn = simulator.prims_of(avatar);
            message.carry_to(simulator, &worn);
        }
    }
}

fn owner_say(simulator: &mut Simulator, me: Me, text: &str) {
    let (owner, message) =
        (simulator[me.object()].owner, Message { speaker: me.prim.into(), channel: 0, text });
    if simulator.present_avatar(owner).is_some() {
        chat::publish(simulator, Some(me.script), Voice::Owner, message, Some(owner));
    }
}

fn instant_message(simulator: &mut Simulator, me: Me, key: Key, text: &str) {
    let message = Message { speaker: me.prim.into(), channel: 0, text: cut(text, TEXT_BYTES - 1) };
    if !key.is_null() {
        chat::publish(simulator, Some(me.script), Voice::InstantMessage, message, Some(key));
    }
}

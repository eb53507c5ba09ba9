//! Calls whose effect is in a viewer. They are recorded, and printed as their addressee would see them.

use std::fmt::Arguments;

use lunatik_base::Result;
use lunatik_library::plain::to_text;
use lunatik_lso::Dialect;
use lunatik_state::Caller;
use lunatik_world_model::{Key, cut};

use crate::rules::{detection, recording};
use crate::simulator::{Me, Simulator};
use crate::table::{Kind, Table};

const URL_BYTES: usize = 255;
const MESSAGE_BYTES: usize = 254;

pub(super) fn define(table: &mut Table) {
    table.recording(Kind::Recorded, "llLoadURL", load_url);
    table.untyped(Kind::Recorded, "llMapBeacon", open_map);
    table.untyped(Kind::Recorded, "llMapDestination", open_map);
}

pub(super) fn show(simulator: &mut Simulator, me: Me, to: &str, text: Arguments) {
    simulator.show(me.script, |world| format!("{} (to {to}): {text}", world[me.prim].name));
}

fn load_url(simulator: &mut Simulator, me: Me, key: Key, message: &str, url: &str) {
    let scheme = url.split_once("://").map_or("", |(scheme, _)| scheme);
    let is_web = ["http", "https"].iter().any(|it| it.eq_ignore_ascii_case(scheme));
    if let Some(name) = simulator.present_avatar(key).filter(|_| is_web).map(|it| simulator[it].name.clone())
    {
        show(
            simulator,
            me,
            &name,
            format_args!("[open {}] {}", cut(url, URL_BYTES), cut(message, MESSAGE_BYTES)),
        );
    }
}

/// The map opens for the wearer, and otherwise for whoever is touching.
fn open_map(simulator: &mut Simulator, me: Me, caller: &mut Caller) -> Result<()> {
    recording::record(simulator, me, caller);
    let viewer = simulator[me.object()].wearer().or_else(|| detection::toucher_in(caller.detail()));
    if let Some(name) =
        viewer.and_then(|key| simulator.present_avatar(key)).map(|it| simulator[it].name.clone())
    {
        let place: Vec<_> =
            caller.arguments().take(2).map(|it| to_text(&it.to_value(), Dialect::Mono)).collect();
        show(simulator, me, &name, format_args!("[map] {}", place.join(" ")));
    }
    Ok(())
}

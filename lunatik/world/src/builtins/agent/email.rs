//! Email. What is addressed to a prim reaches it, and the rest is only recorded.

use lunatik_lso::{Event, Value};
use lunatik_world_model::{Key, Mail, Vector};

use super::notices;
use crate::rules::email;
use crate::simulator::{Me, Simulator};
use crate::table::{Kind, Table};

const DOMAIN: &str = "lsl.secondlife.com";

pub(super) fn define(table: &mut Table) {
    table.recording(Kind::Modelled, "llEmail", send);
    table.modelled("llGetNextEmail", take_next);
    table.recorded("llTargetedEmail", None);
}

/// As on the grid, a subject must be ASCII, and in the body a question mark stands for anything else.
fn send(simulator: &mut Simulator, me: Me, address: &str, subject: &str, body: &str) {
    let key = address.split_once('@').filter(|(_, domain)| domain.eq_ignore_ascii_case(DOMAIN));
    match key.and_then(|(key, _)| simulator.present_prim(Key::parse(key))) {
        _ if !subject.is_ascii() => {}
        None => notices::show(simulator, me, address, format_args!("[email] {subject}")),
        Some(target) => {
            let (prim, region) = (&simulator[me.prim], simulator.region());
            let Vector { x, y, z } = simulator.position(me.prim).map(f32::floor);
            let place = format!("{} ({:.0}, {:.0})", region.name, region.corner.x, region.corner.y);
            let mut text =
                format!("Object-Name: {}\nRegion: {place}\nLocal-Position: ({x}, {y}, {z})\n\n", prim.name);
            text.extend(body.chars().map(|it| if it.is_ascii() { it } else { '?' }));
            let from = format!("{}@{DOMAIN}", prim.key);
            email::deliver(simulator, Some(me.object()), target, &from, subject, &text);
        }
    }
}

fn take_next(simulator: &mut Simulator, me: Me, address: &str, subject: &str) {
    let passes = |filter: &str, text: &str| filter.is_empty() || filter.eq_ignore_ascii_case(text);
    let is_wanted = |mail: &Mail| passes(address, &mail.address) && passes(subject, &mail.subject);
    if let Some(index) = simulator[me.prim].extras.mail.iter().position(is_wanted) {
        let waiting = &mut simulator[me.prim].extras.mail;
        let (Mail { time, address, subject, body, .. }, left) = (waiting.remove(index), waiting.len());
        let time = Value::from(&*time.to_string());
        let arguments = [time, address.into(), subject.into(), body.into(), Value::Integer(left as i32)];
        simulator.post_prim(me.prim, Event::EMAIL, arguments);
    }
}

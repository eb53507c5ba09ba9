//! Opening dialogs and text boxes.

use lunatik_engine::{ListRef, ValueRef};
use lunatik_world_model::{Dialog, Key, Text, cut};

use crate::rules::chat::complain;
use crate::rules::dialogs;
use crate::simulator::{Me, Simulator};
use crate::table::Table;

const MESSAGE_BYTES: usize = 511;
const LABEL_BYTES: usize = 24;
const MOST_BUTTONS: usize = 12;
/// A dialog with this button is a text box.
const TEXT_BOX: &str = "!!llTextBox!!";

pub(super) fn define(table: &mut Table) {
    table.modelled(
        "llDialog",
        |simulator: &mut Simulator, me: Me, key: Key, message: &str, list: ListRef, channel: i32| match check(
            message,
        )
        .and_then(|()| buttons(list))
        {
            Ok(buttons) => open(simulator, me, key, message, buttons, channel),
            Err(mistake) => complain(simulator, me, format!("llDialog: {mistake}")),
        },
    );
    table.modelled(
        "llTextBox",
        |simulator: &mut Simulator, me: Me, key: Key, message: &str, channel: i32| match check(message) {
            Ok(()) => open(simulator, me, key, message, Vec::new(), channel),
            Err(mistake) => complain(simulator, me, format!("llTextBox: {mistake}")),
        },
    );
}

fn check(message: &str) -> Result<(), String> {
    match message.len() {
        0 => Err("must supply a message".into()),
        1..=MESSAGE_BYTES => Ok(()),
        _ => Err(format!("the message must be less than {} bytes", MESSAGE_BYTES + 1)),
    }
}

fn buttons(list: ListRef) -> Result<Vec<Text>, String> {
    let label = |value| match value {
        ValueRef::String("") => Err("all buttons must have label strings".into()),
        ValueRef::String(label) if label.len() <= LABEL_BYTES => Ok(Text::from(label)),
        ValueRef::String(label) => {
            Err(format!("button labels must be {LABEL_BYTES} or fewer bytes: {:?}", cut(label, 100)))
        }
        _ => Err("the button list must contain only strings".into()),
    };
    let labels: Vec<_> = match list.len() {
        0 => vec!["OK".into()],
        1..=MOST_BUTTONS => list.iter().map(label).collect::<Result<_, String>>()?,
        _ => return Err(format!("too many buttons; the most is {MOST_BUTTONS}")),
    };
    Ok(if labels.iter().any(|label| &**label == TEXT_BOX) { Vec::new() } else { labels })
}

fn open(simulator: &mut Simulator, me: Me, key: Key, message: &str, buttons: Vec<Text>, channel: i32) {
    let Some(avatar) = simulator.present_avatar(key) else { return };
    let dialog = Dialog {
        message: message.into(),
        buttons,
        channel,
        prim: simulator[me.prim].key,
        name: simulator[me.prim].name.clone(),
        position: simulator.position(me.prim),
        time: simulator.now(),
    };
    dialogs::open(simulator, me.script, avatar, dialog);
}

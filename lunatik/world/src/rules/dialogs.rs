//! Dialogs and text boxes: how they look, and how an avatar answers them.

use lunatik_world_model::{AvatarId, Dialog, ScriptRef, Text, cut};

use super::listens::Message;
use crate::signal::{Signal, Topic, Voice};
use crate::simulator::Simulator;

const ANSWER_BYTES: usize = 250;
/// The most that an avatar has open. The oldest makes way.
const MOST_OPEN: usize = 16;
const BUTTONS_PER_ROW: usize = 3;
/// A viewer takes these for its own buttons, which say nothing.
const SILENT_LABELS: [&str; 2] = ["Client_Side_Ignore", "Client_Side_Mute"];

/// A dialog as lines of text. Its rows fill from the bottom, and each button has its number in the script's list.
fn draw(dialog: &Dialog, avatar_name: &str) -> String {
    let mut lines = vec![format!("┌ {}, to {avatar_name}", dialog.name)];
    let message = dialog.message.trim_end_matches('\n').split('\n');
    lines.extend(message.map(|line| format!("│ {line}").trim_end_matches(' ').to_owned()));
    let width = dialog.buttons.iter().map(|label| label.chars().count()).max().unwrap_or(0);
    let button = |(label, number): (&Text, usize)| {
        format!("{number:2} [ {:width$} ]", label.replace(|it: char| it.is_ascii_control(), " "))
    };
    let buttons: Vec<_> = dialog.buttons.iter().zip(1..).map(button).collect();
    lines.extend(buttons.chunks(BUTTONS_PER_ROW).rev().map(|row| format!("│ {}", row.join(" "))));
    lines.push(if buttons.is_empty() { "└ (a text box)" } else { "└" }.into());
    lines.join("\n")
}

/// Shows a script's dialog, in place of any from the same prim.
pub fn open(simulator: &mut Simulator, script: ScriptRef, avatar: AvatarId, dialog: Dialog) {
    simulator.show(script, |world| draw(&dialog, &world[avatar].name));
    simulator
        .signal(Topic::Dialog, |world| Signal::Dialog { avatar: world[avatar].key, dialog: dialog.clone() });
    let dialogs = &mut simulator[avatar].dialogs;
    dialogs.retain(|it| it.prim != dialog.prim);
    dialogs.drain(..dialogs.len().saturating_sub(MOST_OPEN - 1));
    dialogs.push(dialog);
}

/// Closes one of an avatar's dialogs, by its index, and speaks the answer unless there is none.
///
/// The answer is chat at the prim that asked, and that prim hears it wherever its root is.
pub fn answer(simulator: &mut Simulator, avatar: AvatarId, index: usize, text: Option<&str>) {
    let dialog = simulator[avatar].dialogs.remove(index);
    let Some(text) = text.filter(|it| dialog.buttons.is_empty() || !SILENT_LABELS.contains(it)) else {
        return;
    };
    let message = Message { speaker: avatar.into(), channel: dialog.channel, text: cut(text, ANSWER_BYTES) };
    let prim = simulator.present_prim(dialog.prim);
    let (from, metres) = (prim.map_or(dialog.position, |prim| simulator.position(prim)), Voice::Say.metres());
    message.carry(simulator, from, metres);
    if let Some(prim) = prim.filter(|prim| simulator.position(prim.root()).distance(from) > metres) {
        message.carry_to(simulator, &[prim]);
    }
}

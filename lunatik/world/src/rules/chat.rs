//! What scripts and avatars say, and how a script is told of its mistakes.

use lunatik_lso::lsl::DEBUG_CHANNEL;
use lunatik_world_model::{Key, ScriptRef, Text, Thing, cut};

use super::listens::Message;
use super::quota;
use crate::outbox::Command;
use crate::signal::{Line, Signal, Topic, Voice};
use crate::simulator::{Me, Simulator};

/// The most that a script says at once.
pub const TEXT_BYTES: usize = 1024;
/// The most assets whose lack a prim complains of.
const MOST_LACKING: usize = 1000;

/// Signals a line, and prints it if a person would see it. There is no script if an avatar speaks.
#[inline(always)]
pub fn publish(
    simulator: &mut Simulator,
    script: Option<ScriptRef>,
    voice: Voice,
    message: Message,
    to: Option<Key>,
) {
    if matches!(message.channel, 0 | DEBUG_CHANNEL) || simulator.is_listening(Topic::Chat) {
        signal_and_print(simulator, script, voice, message, to);
    }
}

fn signal_and_print(
    simulator: &mut Simulator,
    script: Option<ScriptRef>,
    voice: Voice,
    message: Message,
    to: Option<Key>,
) {
    let Message { speaker, channel, text } = message;
    simulator.signal(Topic::Chat, |simulator| {
        let (name, key) = (simulator.name_of(speaker).clone(), simulator.key_of(speaker));
        Signal::Chat(Line { voice, channel, name, key, text: text.into(), to, script, time: simulator.now() })
    });
    let Some(script) = script.filter(|_| matches!(channel, 0 | DEBUG_CHANNEL) && !simulator.is_quiet) else {
        return;
    };
    let name = simulator.name_of(speaker);
    let command = match (voice, to.map(|key| (key, simulator.find(key)))) {
        (Voice::Error, _) => Command::Complain(text.into()),
        _ if channel == DEBUG_CHANNEL => Command::Warn(text.into()),
        (Voice::Owner, _) => Command::Print(text.into()),
        (_, None) => Command::Print(format!("{name}: {text}")),
        (_, Some((_, Some(Thing::Prim(_))))) => return,
        (_, Some((_, Some(avatar)))) => {
            Command::Print(format!("{name} (to {}): {text}", simulator.name_of(avatar)))
        }
        (_, Some((key, None))) => Command::Print(format!("{name} (to {key}): {text}")),
    };
    simulator.command(script, command);
}

/// Says something that all within the voice's range may hear. There is no script if an avatar speaks.
pub fn speak(simulator: &mut Simulator, script: Option<ScriptRef>, voice: Voice, message: Message) {
    let most = match script {
        Some(_) => TEXT_BYTES,
        None if message.channel < 0 => 254,
        None => TEXT_BYTES - 1,
    };
    let message = Message { text: cut(message.text, most), ..message };
    publish(simulator, script, voice, message, None);
    message.carry(simulator, simulator.position(message.speaker), voice.metres());
}

/// Reports a script's mistake on the debug channel, and in the output with its file and line. The script goes on.
pub fn complain(simulator: &mut Simulator, me: Me, text: impl AsRef<str>) {
    let message = Message { speaker: me.prim.into(), channel: DEBUG_CHANNEL, text: text.as_ref() };
    speak(simulator, Some(me.script), Voice::Error, message);
}

/// Tells the author of a failure that is silent in Second Life, and that no listen hears here either.
pub fn advise(simulator: &mut Simulator, me: Me, text: impl AsRef<str>) {
    let message =
        Message { speaker: me.prim.into(), channel: DEBUG_CHANNEL, text: cut(text.as_ref(), TEXT_BYTES) };
    publish(simulator, Some(me.script), Voice::Error, message, None);
}

/// Reports an asset that the prim lacks, but only once, as an author offline often has no such files.
/// `what` is a word such as "texture".
pub fn complain_of_lack(simulator: &mut Simulator, me: Me, what: &str, name: &str) {
    let text = Text::from(format!("Could not find {what} '{}'.", cut(name, 63)));
    let lacking = &simulator[me.prim].extras.lacking;
    if lacking.len() < MOST_LACKING && !lacking.contains(&text) && !quota::is_spent(simulator, me.object()) {
        simulator.charge(me.object(), 2 * text.heap_bytes());
        simulator[me.prim].extras.lacking.insert(text.clone());
        complain(simulator, me, &*text);
    }
}

/// Lets the listens on the debug channel hear of a script's fault.
pub(crate) fn report_fault(simulator: &mut Simulator, script: ScriptRef, fault: &str) {
    let Some(prim) = simulator.prim_of(script) else { return };
    let text = format!(
        "{} [script:{}] Script run-time error\n{fault}",
        simulator[prim].name, simulator[script].name
    );
    let message = Message { speaker: prim.into(), channel: DEBUG_CHANNEL, text: cut(&text, TEXT_BYTES) };
    message.carry(simulator, simulator.position(prim), Voice::Error.metres());
}

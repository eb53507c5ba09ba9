//! Events that answer a script's request later.

use std::time::Duration;

use lunatik_base::Result;
use lunatik_lso::{Event, Value};
use lunatik_world_model::{Action, Key, ScriptAddress, ScriptRef, Text};

use super::{chat, quota};
use crate::simulator::{FRAME, Me, Simulator};

const MOST_WAITING: u16 = 256;
const ANSWER_BYTES: usize = 4096;

/// A script that is in a prim, in a form that can be stored.
pub fn address(simulator: &Simulator, script: ScriptRef) -> ScriptAddress {
    let prim = simulator.prim_of(script).expect("the script has joined the world");
    ScriptAddress { prim: simulator[prim].key, name: simulator[script].name.clone() }
}

/// Puts off what a script can ask for any number of times. Its object pays meanwhile, and faults if it cannot.
pub fn request(simulator: &mut Simulator, me: Me, delay: Duration, action: Action) -> Result<()> {
    quota::demand(simulator, me.object(), 0).map(|()| _ = simulator.after(me.object(), delay, action))
}

/// Posts an event to the caller later. No argument is a list.
pub fn post_later<const N: usize>(
    simulator: &mut Simulator,
    me: Me,
    delay: Duration,
    event: Event,
    arguments: [Value; N],
) -> Result<()> {
    let script = address(simulator, me.script);
    request(
        simulator,
        me,
        delay,
        Action::PostToScript { script, event: event.bit(), arguments: arguments.into() },
    )
}

/// Answers with `dataserver`, to every script of the prim, a frame after the builtin's forced delay.
pub fn reply(simulator: &mut Simulator, me: Me, delay: Duration, answer: impl Into<Text>) -> Result<Key> {
    let (key, prim) = (simulator.new_key(), simulator[me.prim].key);
    let arguments = [key.into(), answer.into().into()].into();
    request(
        simulator,
        me,
        delay + FRAME,
        Action::PostToPrim { prim, event: Event::DATASERVER.bit(), arguments },
    )?;
    Ok(key)
}

/// The same if there is an answer. Otherwise the request only gets a key.
pub fn reply_if_any(simulator: &mut Simulator, me: Me, delay: Duration, answer: Option<Text>) -> Result<Key> {
    match answer {
        Some(answer) => reply(simulator, me, delay, answer),
        None => Ok(simulator.new_key()),
    }
}

/// For a builtin that has no forced delay, so that a script could make any number of requests at once. The `work` is
/// done now, and its answer comes in the next frame. Without an answer the request's key is null.
pub fn reply_at_once(
    simulator: &mut Simulator,
    me: Me,
    builtin: &str,
    work: impl FnOnce(&mut Simulator) -> Result<Option<String>>,
) -> Result<Key> {
    if simulator[me.prim].extras.waiting_requests >= MOST_WAITING {
        let mistake = format!("{builtin}: {MOST_WAITING} requests of this prim are waiting already");
        chat::complain(simulator, me, mistake);
        return Ok(Key::NULL);
    }
    // There must be room for the longest answer, as the work cannot be undone.
    quota::demand(simulator, me.object(), ANSWER_BYTES)?;
    let Some(answer) = work(simulator)? else { return Ok(Key::NULL) };
    let (request, prim) = (simulator.new_key(), simulator[me.prim].key);
    simulator.after(me.object(), FRAME, Action::Answer { prim, request, answer: answer.into() });
    simulator[me.prim].extras.waiting_requests += 1;
    Ok(request)
}

/// Answers one of a prim's waiting requests.
pub(crate) fn answer(simulator: &mut Simulator, prim: Key, request: Key, answer: Text) {
    if let Some(prim) = simulator.find_prim(prim) {
        let waiting = &mut simulator[prim].extras.waiting_requests;
        *waiting = waiting.saturating_sub(1);
        if !simulator[prim.object].is_taken {
            simulator.post_prim(prim, Event::DATASERVER, [request.into(), answer.into()]);
        }
    }
}

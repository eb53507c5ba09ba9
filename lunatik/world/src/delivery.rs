//! Carries out the world's effects on its state, and books its next action.

use std::mem;

use lunatik_engine::{Broadcast, Posted};
use lunatik_lso::Value;
use lunatik_state::{AfterSlice, Context, Output as _, ScriptId, lifecycle, load, posting};
use lunatik_world_model::{ScriptRef, cut};

use crate::cell::WorldCell;
use crate::outbox::{Command, Effect};
use crate::simulator::{script_id, script_ref};

/// Texts of so many bytes fit in any script's queue as they are.
const USUAL_MEMORY_BYTES: usize = 64 << 10;

/// The `sender` is the script that has just stopped. Effects may run glue, which may have more effects.
pub(crate) fn deliver(cx: Context, cell: &WorldCell, sender: Option<ScriptId>) {
    // A change of LSL state has emptied the sender's queue, where these events would have been by then.
    let has_transition =
        |id: &ScriptId| cx.core().scripts.peek(*id).is_ok_and(|it| it.script.has_transition());
    let mut deaf = sender.filter(has_transition).map(script_ref);
    loop {
        let mut simulator = cell.simulator.borrow_mut();
        if simulator.outbox.effects.is_empty() && simulator.outbox.doomed.is_empty() {
            let next = simulator.take_next_wake();
            let mut core = cx.core();
            core.schedule.world_at = next.filter(|_| !core.holds_callbacks());
            return;
        }
        let (mut outbox, listener) = (cell.spare.take().unwrap_or_default(), simulator.listener);
        mem::swap(&mut outbox, &mut simulator.outbox);
        drop(simulator);
        for effect in &outbox.effects {
            match effect {
                Effect::Post(post, audience) => {
                    for &script in outbox.audience[audience.clone()].iter().filter(|&&it| Some(it) != deaf) {
                        post_event(cx, cell, script, post);
                    }
                }
                // It fails only if the script has gone, or is leaving.
                Effect::Command(script, command) => _ = perform(cx, script_id(*script), command),
                Effect::Signal(signal) => _ = listener.inspect(|listener| listener(cx, signal)),
            }
        }
        while !outbox.doomed.is_empty() {
            outbox.doomed.pop_first().into_iter().for_each(|script| load::retire(cx, script_id(script)));
        }
        outbox.clear();
        cell.spare.set(Some(outbox));
        deaf = None;
    }
}

#[inline(always)]
fn post_event(cx: Context, cell: &WorldCell, script: ScriptRef, broadcast: &Broadcast) {
    let posted = match broadcast.bytes() {
        ..=USUAL_MEMORY_BYTES => posting::post_broadcast(cx, script_id(script), broadcast),
        _ => post_shortened(cx, script_id(script), broadcast).ok(),
    };
    match posted {
        Some(Posted::QueueFull) => cell.simulator.borrow_mut().report_dropped(script, broadcast.event()),
        Some(Posted::Unhandled) => note_handlers(cx, cell, script),
        _ => {}
    }
}

/// So that an event which the script can never handle is not even made for it again.
#[cold]
fn note_handlers(cx: Context, cell: &WorldCell, script: ScriptRef) {
    if let Ok(entry) = cx.core().scripts.peek(script_id(script)) {
        let states = entry.script.program().image().states().iter();
        let events = states.fold(0, |events, state| events | state.event_mask());
        cell.simulator.borrow_mut().note_handlers(script, events);
    }
}

/// A text that cannot fit in a script will stop it, so no more is kept in its queue than it takes to do that.
#[cold]
fn post_shortened(cx: Context, id: ScriptId, broadcast: &Broadcast) -> lunatik_base::Result<Posted> {
    let (arguments, detail) = broadcast.values();
    let most = cx.core().scripts.peek(id).map_or(0, |it| it.script.memory_limit() as usize) + 4;
    let short = |value: &Value| match value {
        Value::String(text) | Value::Key(text) if text.len() > most => Value::String(cut(text, most).into()),
        other => other.clone(),
    };
    posting::post_filtered(
        cx,
        id,
        broadcast.event().into(),
        &Vec::from_iter(arguments.iter().map(short)),
        detail,
    )
}

#[inline(never)]
fn perform(cx: Context, id: ScriptId, command: &Command) -> lunatik_base::Result<()> {
    let name = cx.core().scripts.peek(id)?.name().clone();
    match command {
        Command::Print(line) => cx.core().output.line(Some(&name), line),
        Command::Warn(text) => cx.core().output.warning(&name, text),
        Command::Complain(text) => cx.core().complain(id, text, cx.state.time()),
        Command::Start => lifecycle::restart(cx, id)?,
        Command::Stop => lifecycle::stop(cx, id)?,
        Command::StopAfterSlice => lifecycle::end_after_slice(cx, id, AfterSlice::Stop)?,
        Command::Reset => lifecycle::reset(cx, id)?,
        Command::UnloadAfterSlice => lifecycle::end_after_slice(cx, id, AfterSlice::Unload)?,
        Command::Withdraw(event) => _ = lifecycle::withdraw_events(cx, id, event.name())?,
        Command::DropDetail => cx.core().scripts.get(id)?.script.drop_detail(),
    }
    Ok(())
}

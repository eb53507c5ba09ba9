//! The Lua that runs by itself: due timers, the receiver of messages from other states, and the callbacks of
//! operations.

use std::time::Duration;

use lunatik_base::{Result, next_serial};
use lunatik_engine::Fuel;
use lunatik_state::{Callbacks, Context, coarse_milliseconds};
use mlua::{Function, Value as LuaValue, Variadic};

use crate::exchange::{Data, Message};
use crate::exports::Exports;
use crate::glue::Glue;
use crate::registered::Reporter;
use crate::{archive, data, expect};

const MAX_OPERATIONS: usize = 1024;
/// The time for timers in one turn, and again for messages. The rest wait until the scripts have had a turn.
const MILLISECONDS_PER_TURN: u64 = 5;
/// Under a virtual clock, whose runs must repeat, they are counted instead.
const CALLBACKS_PER_TURN: usize = 512;

pub fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("send", send)?;
    exports.add("receive", receive)
}

/// Returns nothing if the message was queued, or else the reason.
fn send(
    cx: Context,
    glue: &Glue,
    (to, values): (LuaValue, Variadic<LuaValue>),
) -> Result<Option<&'static str>> {
    let to = expect::text(&to, "the state's name")?;
    let (values, bytes) = data::copy_out(glue, &values)?;
    if glue.is_restoring() {
        return Ok(None);
    }
    let message = Message { sender: cx.state.name().into(), values, bytes };
    let refusal = match &glue.neighbours {
        Some(neighbours) => neighbours.send(cx.state, &to, message),
        None => glue.env.exchange.send(&to, message),
    }
    .err();
    // Without this, a state that has no worker would not notice a message that it sends to itself.
    glue.schedule_callbacks(cx);
    Ok(refusal)
}

fn receive(cx: Context, glue: &Glue, function: LuaValue) -> Result<()> {
    let receiver = expect::optional_function(&function, "the receiver")?.map(|it| glue.callback(it));
    let callbacks = &mut glue.registered.borrow_mut().callbacks;
    callbacks.mailbox = receiver.as_ref().map(|_| callbacks.open_mailbox(&glue.env.exchange, cx));
    callbacks.receiver = receiver;
    Ok(())
}

/// Begins work on another thread, whose reports go to `function`.
pub(crate) fn begin_operation(glue: &Glue, cx: Context, function: Function) -> Result<Reporter> {
    let (serial, callback) = (next_serial(), glue.callback(function));
    let operations = &mut glue.registered.borrow_mut().callbacks.operations;
    let is_full = operations.len() == MAX_OPERATIONS;
    ensure!(!is_full, "a state has at most {MAX_OPERATIONS} moves and requests under way");
    operations.insert(serial, callback);
    let forget = move |cx: Context| {
        _ = Glue::existing(cx).map(|glue| glue.registered.borrow_mut().callbacks.operations.remove(&serial))
    };
    Ok(Reporter { operation: cx.state.begin_operation(forget), serial })
}

fn deliver(glue: &Glue, cx: Context) -> Option<()> {
    let (receiver, message) = {
        let callbacks = &glue.registered.borrow().callbacks;
        (callbacks.receiver.clone()?, callbacks.mailbox.as_ref()?.take()?)
    };
    let delivered =
        glue.invoke(cx, &receiver, || Ok((&*message.sender, data::copy_all_in(glue, &message.values)?)));
    delivered.unwrap_or_else(|error| glue.report(cx, receiver.owner, "message", &error));
    Some(())
}

impl Callbacks for Glue {
    fn run_callbacks(&self, cx: Context, now: Duration) {
        let (newest, may_run) = (next_serial(), !cx.core().holds_callbacks());
        let run_for_one_turn = |next: &mut dyn FnMut() -> bool| {
            let (started, mut count) = (coarse_milliseconds(), 0);
            let may_go_on = |count| match cx.state.has_virtual_clock() {
                true => count < CALLBACKS_PER_TURN,
                false => coarse_milliseconds() - started < MILLISECONDS_PER_TURN,
            };
            while may_run && may_go_on(count) && !cx.state.is_closed() && next() {
                count += 1;
            }
        };
        run_for_one_turn(&mut || {
            let due = self.registered.borrow_mut().timers.take_due(now, newest);
            let Some(timer) = due else { return false };
            let ran = self.invoke(cx, &timer, || Ok(()));
            ran.unwrap_or_else(|error| self.report(cx, timer.owner, "timer", &error));
            true
        });
        let mut waiting =
            0..self.registered.borrow().callbacks.mailbox.as_ref().map_or(0, |mailbox| mailbox.len());
        run_for_one_turn(&mut || waiting.next().and_then(|_| deliver(self, cx)).is_some());

        self.schedule_callbacks(cx);
        if cx.core().schedule.callbacks_at.is_some_and(|time| time <= now) {
            cx.state.engine().clock.note_work(Fuel::SLICE.0);
        }
    }

    fn book_callbacks(&self, cx: Context) {
        self.schedule_callbacks(cx);
    }

    fn hold_messages(&self, cx: Context) {
        let (may_be_repaired, callbacks) =
            (archive::has_failures(self), &mut self.registered.borrow_mut().callbacks);
        // Messages wait for a receiver whose file may yet be repaired. With no receiver they are refused.
        if may_be_repaired {
            callbacks.open_mailbox(&self.env.exchange, cx);
        } else if callbacks.receiver.is_none() {
            callbacks.mailbox = None;
        }
    }
}

impl Reporter {
    /// Has the state call the operation's callback with these values.
    pub fn report(&self, values: Vec<Data>) {
        let serial = self.serial;
        self.operation.send(move |cx| {
            let Some(glue) = Glue::existing(cx) else { return };
            let Some(callback) = glue.registered.borrow().callbacks.operations.get(&serial).cloned() else {
                return;
            };
            let ran = glue.invoke(cx, &callback, || Ok(data::copy_all_in(&glue, &values)?));
            ran.unwrap_or_else(|error| glue.report(cx, callback.owner, "callback", &error));
        });
    }
}

//! The Lua that runs by itself: due timers, the receiver of messages from other states, and errands' callbacks.

use std::sync::Arc;
use std::time::Duration;

use lunatik_engine::Fuel;
use mlua::{Function, LuaString, Value as LuaValue, Variadic};
use rustc_hash::FxHashMap;

use super::native::Exports;
use super::owners::{Callback, Owner, next_serial};
use super::supplied::Supplied;
use super::{Glue, coarse_milliseconds};
use crate::exchange::{Mailbox, Message};
use crate::state::{Errand, Held};
use crate::{Error, Result};

const MOST_ERRANDS: usize = 1024;
/// Timers, and then messages, get so long in one turn. The rest wait for the scripts' turn to pass.
const MILLISECONDS_PER_TURN: u64 = 5;
/// Under a virtual clock, whose runs must repeat, they are counted instead.
const CALLBACKS_PER_TURN: usize = 512;

#[derive(Clone, Default)]
pub(super) struct Callbacks {
    receiver: Option<Callback>,
    /// It outlasts a reload of the receiver's file, so that no message is lost.
    mailbox: Option<Arc<Mailbox>>,
    errands: FxHashMap<u64, Callback>,
}

impl Callbacks {
    pub fn forget(&mut self, owner: Owner) {
        self.receiver.take_if(|receiver| receiver.owner == owner);
        self.errands.retain(|_, callback| callback.owner != owner);
    }

    pub fn receiver_owner(&self) -> Option<Owner> {
        self.receiver.as_ref().map(|receiver| receiver.owner)
    }

    pub fn mailbox(&self) -> Option<Arc<Mailbox>> {
        self.mailbox.clone()
    }

    pub fn open_mailbox(&mut self, held: Held) -> Arc<Mailbox> {
        let open = || held.state.host().exchange.open_mailbox(held.state.name(), held.state.downgrade());
        self.mailbox.get_or_insert_with(open).clone()
    }

    pub fn close_unread_mailbox(&mut self) {
        self.mailbox.take_if(|_| self.receiver.is_none());
    }
}

pub(super) fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("send", send)?;
    exports.add("receive", receive)
}

/// Returns nothing if the message was queued, or else the reason.
fn send(
    held: Held,
    glue: &Glue,
    (to, values): (LuaString, Variadic<LuaValue>),
) -> Result<Option<&'static str>> {
    let (values, bytes) = glue.copy_out(&values)?;
    if glue.is_restoring() {
        return Ok(None);
    }
    let message = Message { sender: held.state.name().into(), values, bytes };
    let refusal = held.state.send(&to.to_string_lossy(), message).err();
    // A state that has no worker hears of a message to itself only so.
    glue.set_alarm(held);
    Ok(refusal)
}

fn receive(held: Held, glue: &Glue, function: Option<Function>) -> Result<bool> {
    let receiver = function.map(|function| glue.callback(function));
    let callbacks = &mut glue.supplied.borrow_mut().callbacks;
    callbacks.mailbox = receiver.as_ref().map(|_| callbacks.open_mailbox(held));
    callbacks.receiver = receiver;
    Ok(true)
}

impl Glue {
    /// Books the state for its next timer, or at once if messages or faults wait.
    pub fn set_alarm(&self, held: Held) {
        let (Supplied { callbacks, timers, .. }, mut core) = (&*self.supplied.borrow(), held.core());
        let may_run = !core.holds_callbacks();
        let has_mail = may_run
            && callbacks.receiver.is_some()
            && callbacks.mailbox.as_ref().is_some_and(|it| it.len() > 0);
        let is_waiting = has_mail || core.has_faults_to_judge() || held.state.has_news();
        core.set_chore_time(if is_waiting {
            Some(Duration::ZERO)
        } else {
            timers.next_due().filter(|_| may_run)
        });
    }

    pub fn run_callbacks(&self, held: Held, now: Duration) {
        let for_a_while = |next: &mut dyn FnMut() -> bool| {
            let (started, mut count) = (coarse_milliseconds(), 0);
            let may_go_on = |count| match held.state.has_virtual_clock() {
                true => count < CALLBACKS_PER_TURN,
                false => coarse_milliseconds() - started < MILLISECONDS_PER_TURN,
            };
            while may_go_on(count) && !held.state.is_closed() && next() {
                count += 1;
            }
        };
        let (newest, may_run) = (next_serial(), !held.core().holds_callbacks());
        for_a_while(&mut || {
            let Some(timer) =
                may_run.then(|| self.supplied.borrow_mut().timers.take_due(now, newest)).flatten()
            else {
                return false;
            };
            let ran = self.invoke(held, &timer, |function| Ok(function.call::<()>(())?));
            ran.unwrap_or_else(|error| self.report(held, timer.owner, "timer", &error));
            true
        });
        let mut waiting =
            0..self.supplied.borrow().callbacks.mailbox.as_ref().map_or(0, |mailbox| mailbox.len());
        for_a_while(&mut || may_run && waiting.next().and_then(|_| self.deliver(held)).is_some());
        for_a_while(&mut || self.hear_news(held).is_some());

        self.set_alarm(held);
        if held.core().chore_time().is_some_and(|time| time <= now) {
            held.state.host().clock.note_work(Fuel::SLICE.0);
        }
    }

    /// Begins work on another thread, whose reports go to `function`.
    pub(super) fn begin_errand(&self, held: Held, function: Function) -> Result<Errand> {
        let (serial, callback) = (next_serial(), self.callback(function));
        let errands = &mut self.supplied.borrow_mut().callbacks.errands;
        if errands.len() == MOST_ERRANDS {
            return Err(Error::Argument(format!(
                "a state has at most {MOST_ERRANDS} moves and requests under way"
            )));
        }
        errands.insert(serial, callback);
        Ok(held.state.begin_errand(serial))
    }

    fn hear_news(&self, held: Held) -> Option<()> {
        let news = held.state.take_news()?;
        let callback = self.supplied.borrow().callbacks.errands.get(&news.serial).cloned();
        match (callback, news.values) {
            (Some(callback), Some(values)) => {
                let heard = self
                    .invoke(held, &callback, |function| Ok(function.call::<()>(self.copy_all_in(&values)?)?));
                heard.unwrap_or_else(|error| self.report(held, callback.owner, "callback", &error));
            }
            _ => drop(self.supplied.borrow_mut().callbacks.errands.remove(&news.serial)),
        }
        Some(())
    }

    fn deliver(&self, held: Held) -> Option<()> {
        let (receiver, message) = {
            let callbacks = &self.supplied.borrow().callbacks;
            (callbacks.receiver.clone()?, callbacks.mailbox.as_ref()?.take()?)
        };
        let delivered = self.invoke(held, &receiver, |function| {
            Ok(function.call::<()>((&*message.sender, self.copy_all_in(&message.values)?))?)
        });
        delivered.unwrap_or_else(|error| self.report(held, receiver.owner, "message", &error));
        Some(())
    }
}

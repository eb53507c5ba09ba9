//! Passes the world's signals on to glue's listeners. The world makes only those that somebody listens for.

use lunatik_base::Result;
use lunatik_state::Context;
use lunatik_world::{Line, Signal, Topic, supervise};
use lunatik_world_model::{Dialog, Key, World};
use mlua::{LuaString, MultiValue};

use super::convert::{IntoDatum, record};
use super::datum::Datum;
use crate::glue::Glue;
use crate::registered::Owner;

/// Notes that the running file listens for a signal, which need not be the world's.
pub(super) fn hear(cx: Context, glue: &Glue, signal: LuaString) -> Result<()> {
    if let Some((_, name)) = Topic::ALL.iter().find(|(_, name)| signal == **name) {
        let owner = glue.owner();
        glue.registered.borrow_mut().callbacks.topics.insert((owner, name));
        subscribe(glue, cx);
    }
    Ok(())
}

pub(crate) fn subscribe(glue: &Glue, cx: Context) {
    let heard = &glue.registered.borrow().callbacks.topics;
    let topics = Topic::ALL.iter().filter(|(_, name)| heard.iter().any(|(_, heard)| heard == name));
    lunatik_world::listen(cx, emit, topics.map(|(topic, _)| *topic));
}

fn emit(cx: Context, signal: &Signal) {
    let Some(glue) = Glue::existing(cx) else { return };
    let Ok((topic, data)) = supervise(cx, |world| Ok(arguments(world, signal))) else { return };
    let (_, name) = Topic::ALL.iter().find(|(known, _)| *known == topic).expect("every topic has a name");
    let emitted = glue.fenced(cx, || {
        let values = data.iter().map(|datum| datum.to_lua(&glue, cx)).collect::<Result<MultiValue>>()?;
        glue.call_private::<()>("emit", (*name, values))
    });
    emitted
        .unwrap_or_else(|error| glue.report(cx, Owner::EMBEDDED, &format!("a listener of {name}"), &error));
}

/// One of an avatar's dialogs.
pub(super) fn dialog(world: &World, avatar: Key, dialog: &Dialog) -> Datum {
    let Dialog { message, buttons, channel, prim, name, time, .. } = dialog.clone();
    record!(world,
        message: message, buttons: Some(buttons).filter(|it| !it.is_empty()), channel: channel, name: name,
        prim: prim, avatar: avatar, time: time,
    )
}

fn arguments(world: &World, signal: &Signal) -> (Topic, Vec<Datum>) {
    macro_rules! all {
        ($($value:expr),*) => { vec![$($value.into_datum(world)),*] };
    }
    match signal {
        Signal::Animation { avatar, name, is_started } => {
            (Topic::Animation, all![avatar, name.clone(), is_started])
        }
        Signal::Call(call) => (Topic::Call, all![call]),
        Signal::Chat(Line { voice, channel, name, key, text, to, script, time }) => {
            let line = record!(world,
                kind: voice.name(), channel: *channel, name: name.clone(), key: *key, text: text.clone(), to: *to,
                script: *script, time: *time,
            );
            (Topic::Chat, vec![line])
        }
        Signal::Dialog { avatar, dialog: opened } => (Topic::Dialog, vec![dialog(world, *avatar, opened)]),
        Signal::Dropped { script, event } => (Topic::Dropped, all![script, event.name()]),
        Signal::Gift { receiver, item } => (Topic::Gift, all![receiver, item]),
        Signal::Http(request) => (Topic::Http, all![&**request]),
        Signal::Payment { payer, payee, amount } => (Topic::Payment, all![payer, payee, amount]),
        Signal::Request { avatar, script, mask } => (Topic::Request, all![avatar, script, mask]),
    }
}

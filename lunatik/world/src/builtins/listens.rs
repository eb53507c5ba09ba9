//! Opening and closing listens.

use lunatik_base::{Error, Result};
use lunatik_world_model::{Filter, Key, Listen, ListenFilter};

use crate::rules::listens::filter_text;
use crate::rules::quota;
use crate::simulator::{Me, Simulator};
use crate::table::Table;

const MOST_LISTENS: usize = 65;

pub(super) fn define(table: &mut Table) {
    table.modelled("llListen", listen);
    table.modelled("llListenControl", control);
    table.modelled("llListenRemove", remove);
}

fn listen(simulator: &mut Simulator, me: Me, channel: i32, name: &str, key: Key, text: &str) -> Result<i32> {
    let is_open_to_all = name.is_empty() && key.is_null() && text.is_empty();
    let filter = (!is_open_to_all).then(|| {
        Box::new(ListenFilter { speaker: Filter { name: filter_text(name), key }, text: filter_text(text) })
    });
    let resident = &simulator[me.script];
    if let Some(same) = resident.listens.iter().find(|it| it.channel == channel && it.filter == filter) {
        let handle = same.handle;
        control(simulator, me, handle, true);
        return Ok(handle);
    } else if resident.listens.len() >= MOST_LISTENS {
        return Err(Error::Argument("Too many listens".into()));
    }
    let handle = resident.last_listen.wrapping_add(1);
    let listen = Listen { handle, channel, is_on: true, filter };
    let bytes = size_of::<Listen>() + listen.heap_bytes();
    quota::demand(simulator, me.object(), bytes)?;
    simulator[me.script].last_listen = handle;
    simulator.change_listens(me.script, channel, |listens| {
        // Most scripts have one listen and no more.
        listens.reserve_exact(usize::from(listens.is_empty()));
        listens.push(listen);
    });
    simulator.charge(me.object(), bytes);
    spend_on_index(simulator, me);
    Ok(handle)
}

fn control(simulator: &mut Simulator, me: Me, handle: i32, is_on: bool) {
    let differs = |it: &Listen| it.handle == handle && it.is_on != is_on;
    if let Some(index) = simulator[me.script].listens.iter().position(differs) {
        simulator[me.script].listens[index].is_on = is_on;
    }
}

fn remove(simulator: &mut Simulator, me: Me, handle: i32) {
    if let Some(index) = simulator[me.script].listens.iter().position(|it| it.handle == handle) {
        let channel = simulator[me.script].listens[index].channel;
        simulator.change_listens(me.script, channel, |listens| listens.remove(index));
        spend_on_index(simulator, me);
    }
}

/// The index of channels may have looked at each script of the object.
fn spend_on_index(simulator: &mut Simulator, me: Me) {
    let scripts: usize = simulator[me.object()].prims.iter().map(|prim| 1 + prim.scripts.len()).sum();
    simulator.spend(4 * scripts);
}

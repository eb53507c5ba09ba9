//! Who owns things, and what else a script can learn of them.

use std::ops::Range;

use lunatik_engine::{ListRef, ValueRef};
use lunatik_lso::Value;
use lunatik_lso::lsl::NULL_KEY;
use lunatik_state::Caller;
use lunatik_world_model::Key;
use smallvec::SmallVec;

use crate::rules::prim::details;
use crate::simulator::{Me, Simulator};
use crate::supervisor::Supervisor;
use crate::table::Table;

/// Every `OBJECT_` constant is less.
const DETAILS: i32 = 64;

pub(super) fn define(table: &mut Table) {
    table.getter("llGetOwner", |world, me| world[me.object()].owner);
    table.getter("llGetCreator", |world, me| world[me.object()].creator());
    table.modelled("llGetOwnerKey", |simulator: &mut Simulator, _: Me, key: Key| {
        simulator.present(key).map_or(key, |thing| simulator.owner_of(thing))
    });
    table.modelled("llKey2Name", |simulator: &mut Simulator, _: Me, key: Key| {
        Some(simulator.name_of(simulator.present(key)?).clone())
    });
    table.modelled("llSameGroup", |simulator: &mut Simulator, me: Me, text: &str| {
        let key = Key::parse(text);
        let theirs = simulator.present(key).map_or(key, |thing| details::group(simulator, thing));
        details::group(simulator, me.prim.into()) == theirs && (!key.is_null() || text == NULL_KEY)
    });
    table.either("llGetObjectDetails", asks_of_scripts, of_world, of_world_and_scripts);
}

fn numbers(list: ListRef) -> impl Iterator<Item = i32> {
    list.iter().filter_map(|item| if let ValueRef::Integer(number) = item { Some(number) } else { None })
}

fn asks_of_scripts(caller: &Caller) -> bool {
    matches!(caller.arguments().nth(1), Some(ValueRef::List(wanted)) if numbers(wanted).any(details::is_of_scripts))
}

/// Works out each detail once, however often it is asked for.
fn gather(wanted: ListRef, mut add: impl FnMut(i32, &mut Vec<Value>)) -> Vec<Value> {
    let (mut found, mut known) =
        (Vec::with_capacity(wanted.len()), SmallVec::<[(i32, Range<usize>); 8]>::new());
    for number in numbers(wanted).map(|number| number.clamp(0, DETAILS)) {
        let start = found.len();
        match known.iter().find(|it| it.0 == number) {
            Some((_, values)) => found.extend_from_within(values.clone()),
            None => {
                add(number, &mut found);
                known.push((number, start..found.len()));
            }
        }
    }
    found
}

fn of_world(simulator: &mut Simulator, me: Me, key: Key, wanted: ListRef) -> Option<Vec<Value>> {
    let (asker, thing) = (simulator[me.object()].owner, simulator.present(key)?);
    Some(gather(wanted, |number, found| details::add(simulator, asker, thing, number, found)))
}

fn of_world_and_scripts(
    supervisor: &mut Supervisor,
    me: Me,
    key: Key,
    wanted: ListRef,
) -> Option<Vec<Value>> {
    let (asker, thing) = (supervisor[me.object()].owner, supervisor.present(key)?);
    Some(gather(wanted, |number, found| match details::is_of_scripts(number) {
        true => found.push(details::of_scripts(supervisor, thing, number)),
        false => details::add(supervisor, asker, thing, number, found),
    }))
}

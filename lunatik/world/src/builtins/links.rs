//! Link numbers and link messages, and linking and unlinking prims.

use lunatik_engine::{Broadcast, ValueRef};
use lunatik_lso::Event;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Key, ObjectId, Text, Thing, World};

use crate::rules::chat::complain;
use crate::rules::links::{self, LINK_METRES};
use crate::rules::{permissions, seats};
use crate::simulator::{Me, Simulator};
use crate::table::Table;

pub(super) fn define(table: &mut Table) {
    table.modelled("llMessageLinked", message_linked);
    table.getter("llGetKey", |world, me| world.key_of(me.prim));
    table.getter("llGetLinkNumber", |world, me| world.link_number(me.prim));
    table.getter("llGetNumberOfPrims", |world, me| world[me.object()].link_count() as i32);
    table.modelled("llGetObjectPrimCount", |simulator: &mut Simulator, _: Me, key: Key| {
        let object = &simulator[simulator.present_prim(key)?.object];
        object.wearer().is_none().then_some(object.prims.len() as i32)
    });
    table.modelled("llGetLinkKey", |simulator: &mut Simulator, me: Me, link: i32| {
        Some(simulator.key_of(simulator.link(me.prim, link)?))
    });
    table.modelled("llGetObjectLinkKey", |simulator: &mut Simulator, _: Me, key: Key, link: i32| {
        Some(simulator.key_of(simulator.link(simulator.present_prim(key)?, link)?))
    });
    table.modelled("llGetLinkName", |simulator: &mut Simulator, me: Me, link: i32| {
        let name = simulator.link(me.prim, link).map(|thing| simulator.name_of(thing).clone());
        name.unwrap_or_else(|| Key::NULL.with_text(|text| Text::from(text)))
    });
    table.modelled("llCreateLink", create_link);
    table.modelled("llBreakLink", break_link);
    table.modelled("llBreakAllLinks", |simulator: &mut Simulator, me: Me| {
        if may_change_links(simulator, me, "llBreakAllLinks") {
            links::split(simulator, me.object(), |_| true);
        }
    });
}

fn message_linked(simulator: &mut Simulator, me: Me, link: i32, number: i32, text: &str, key: &str) {
    let choose = |world: &World, audience: &mut Vec<_>| {
        for prim in world.linked_prims(me.prim, link) {
            audience.extend(world[prim].scripts.iter().map(|it| it.script));
        }
    };
    simulator.broadcast(choose, |world| {
        let [sender, number] = [world.link_number(me.prim), number].map(ValueRef::Integer);
        Broadcast::packed(Event::LINK_MESSAGE, [sender, number, ValueRef::String(text), ValueRef::Key(key)])
    });
}

/// If the caller may not, that is reported, unless it is worn.
fn may_change_links(simulator: &mut Simulator, me: Me, builtin: &str) -> bool {
    let may = permissions::is_held_from_owner(simulator, me, PERMISSION_CHANGE_LINKS, builtin)
        && simulator[me.object()].wearer().is_none();
    if may && !simulator[me.object()].extras.masks.allow(PERM_MODIFY) {
        complain(simulator, me, format!("{builtin}: the owner may not modify the object"));
        return false;
    }
    may
}

fn are_near(world: &World, object: ObjectId, other: ObjectId) -> bool {
    let theirs: Vec<_> = world.prims(other).map(|prim| world.position(prim)).collect();
    let mut ours = world.prims(object).map(|prim| world.position(prim));
    ours.all(|position| theirs.iter().all(|it| it.distance(position) <= LINK_METRES))
}

fn create_link(simulator: &mut Simulator, me: Me, key: Key, is_parent: bool) {
    if !may_change_links(simulator, me, "llCreateLink") {
        return;
    }
    let outcome = match simulator.present_prim(key).map(|prim| prim.object) {
        None => Err("the target is no prim in the region".into()),
        Some(other) if !simulator[other].extras.masks.allow(PERM_MODIFY) => {
            Err("the owner may not modify the target".into())
        }
        Some(other) if !are_near(simulator, me.object(), other) => {
            Err(format!("the prims would be more than {LINK_METRES} m apart"))
        }
        Some(other) if is_parent => links::join(simulator, me.object(), other),
        Some(other) => links::join(simulator, other, me.object()),
    };
    if let Err(refusal) = outcome {
        complain(simulator, me, format!("llCreateLink: {refusal}"));
    }
}

fn break_link(simulator: &mut Simulator, me: Me, link: i32) {
    if may_change_links(simulator, me, "llBreakLink") && link > 0 {
        match simulator.link(me.prim, link) {
            Some(Thing::Avatar(sitter)) => seats::stand(simulator, sitter),
            Some(Thing::Prim(prim)) => links::split(simulator, me.object(), |it| it == prim),
            None => {}
        }
    }
}

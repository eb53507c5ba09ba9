//! Collisions. There is no physics, so things collide only when glue says so.

use lunatik_lso::lsl::*;
use lunatik_lso::{Event, Value};
use lunatik_world_model::{PrimId, Resident, Thing, World};

use super::{damage, detection, objects};
use crate::supervisor::Supervisor;

const EVENTS: [Event; 3] = [Event::COLLISION_START, Event::COLLISION, Event::COLLISION_END];

/// What a collision with a thing is with: an attachment has no shape apart from its wearer's.
fn body(world: &World, thing: Thing) -> Thing {
    thing.prim().and_then(|prim| world.wearer_of(prim.object)).map_or(thing, Thing::Avatar)
}

fn detects_volume(world: &World, thing: Thing) -> bool {
    thing.prim().is_some_and(|prim| world[prim.object].extras.is_volume_detect)
}

/// Whether a thing lets another pass, so that neither notices.
fn lets_pass(world: &World, thing: Thing, other: Thing) -> bool {
    let Some(object) = thing.prim().map(|prim| &world[prim.object]) else { return false };
    let has = |flag| object.extras.rez_flags & flag != 0;
    let is_sibling = |other: PrimId| world[other.object].extras.rezzer == object.extras.rezzer;
    object.extras.is_phantom && !object.extras.is_volume_detect
        || has(REZ_FLAG_NO_COLLIDE_OWNER) && world.key_of(other) == object.owner
        || has(REZ_FLAG_NO_COLLIDE_FAMILY) && other.prim().is_some_and(is_sibling)
}

/// Has a thing bump into a prim and leave it again. The scripts of both are told.
pub fn collide(supervisor: &mut Supervisor, thing: Thing, prim: PrimId) {
    let (a, b) = (body(supervisor, prim.into()), body(supervisor, thing));
    if lets_pass(supervisor, a, b) || lets_pass(supervisor, b, a) {
        return;
    }
    let sides = [(a, b), (b, a)];
    if let Some((prim, avatar)) = sides.into_iter().find_map(|(own, other)| own.prim().zip(other.avatar()))
        && damage::strike_on_contact(supervisor, prim, avatar)
    {
        return;
    }
    for (own, other) in sides.into_iter().take(if a == b { 1 } else { 2 }) {
        if !detects_volume(supervisor, other) {
            tell(supervisor, own, other);
        }
    }
    for object in [a, b].into_iter().filter_map(|it| Some(it.prim()?.object)) {
        if supervisor.has_object(object) && supervisor[object].extras.rez_flags & REZ_FLAG_DIE_ON_COLLIDE != 0
        {
            objects::delete(supervisor, object);
        }
    }
}

/// Raises the events of one side of a collision.
fn tell(supervisor: &mut Supervisor, own: Thing, other: Thing) {
    let is_volume = detects_volume(supervisor, own);
    let prims = match own {
        Thing::Prim(prim) if !is_volume => {
            let is_handled = || EVENTS.into_iter().any(|event| supervisor.handles(prim, event));
            detection::told(prim, supervisor[prim].extras.pass_collisions, is_handled).collect()
        }
        Thing::Prim(_) => supervisor.prims_of(own),
        Thing::Avatar(avatar) => supervisor.attachments(avatar).iter().map(|worn| worn.root()).collect(),
    };
    // An object is known by its root, whichever prim it strikes with.
    let other = other.prim().map_or(other, |prim| prim.root().into());
    let (name, key) = (supervisor.name_of(other).clone(), supervisor.key_of(other));
    let accepts = |it: &&Resident| {
        let filter = it.extras.collision_filter.as_deref();
        filter.is_none_or(|(filter, is_accepted)| filter.passes(&name, key) == *is_accepted)
    };
    for event in EVENTS.into_iter().filter(|&event| event != Event::COLLISION || !is_volume) {
        for &prim in &prims {
            let link = Value::Integer(supervisor.link_number(own.prim().unwrap_or(prim)));
            let details = detection::details(supervisor, prim, &[other], &[link]);
            let choose = |world: &World, audience: &mut Vec<_>| {
                audience.extend(world[prim].scripts.iter().filter(accepts).map(|it| it.script));
            };
            supervisor.post_to(choose, event, |_| [Value::Integer(1)], Some(details));
        }
    }
}

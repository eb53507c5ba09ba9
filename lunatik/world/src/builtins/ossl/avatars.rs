//! Finding, animating and teleporting any avatar. None of it needs a permission.

use lunatik_base::Result;
use lunatik_engine::ValueRef;
use lunatik_lso::Value;
use lunatik_state::Caller;
use lunatik_world_model::{Key, REGION_METRES, Vector};

use crate::rules::chat::complain;
use crate::rules::{animations, avatars, recording, region, seats};
use crate::simulator::{Me, Simulator};
use crate::table::{Kind, Table};

pub(super) fn define(table: &mut Table) {
    table.modelled("osAvatarPlayAnimation(key avatar, string animation)", play);
    table.modelled("osAvatarStopAnimation(key avatar, string animation)", stop);
    table.modelled("list osGetAvatarList()", list);
    table.modelled("string osKey2Name(key avatar)", |simulator: &mut Simulator, _: Me, key: Key| {
        simulator.find_avatar(key).map(|avatar| simulator[avatar].name.clone())
    });
    table.modelled("key osAvatarName2Key(string first, string last)", key_of);
    table.untyped(Kind::Modelled, "osTeleportAgent(key avatar, ...)", |simulator, me, caller| {
        let key = if let Some(ValueRef::Key(text)) = caller.arguments().next() { text } else { "" };
        teleport(simulator, me, caller, Key::parse(key), 1)
    });
    table.untyped(Kind::Modelled, "osTeleportOwner(...)", |simulator, me, caller| {
        teleport(simulator, me, caller, simulator[me.object()].owner, 0)
    });
}

fn play(simulator: &mut Simulator, me: Me, key: Key, name: &str) {
    if let Some(avatar) = simulator.present_avatar(key) {
        let animation = animations::find(simulator, me, name);
        animations::start(simulator, avatar, animation);
    }
}

fn stop(simulator: &mut Simulator, _: Me, key: Key, name: &str) {
    simulator.present_avatar(key).inspect(|&avatar| animations::stop_named(simulator, avatar, name));
}

/// The key, position and name of each but the owner.
fn list(simulator: &mut Simulator, me: Me) -> Vec<Value> {
    let present = simulator.present_avatars();
    simulator.spend(100 * present.len());
    let others = present.into_iter().filter(|&it| simulator[it].key != simulator[me.object()].owner);
    others
        .flat_map(|it| {
            [simulator[it].key.into(), simulator.position(it).into(), simulator[it].name.clone().into()]
        })
        .collect()
}

fn key_of(simulator: &mut Simulator, _: Me, first: &str, last: &str) -> Option<Key> {
    simulator.spend(first.len() + last.len());
    avatars::named(simulator, &format!("{first} {last}")).map(|avatar| simulator[avatar].key)
}

/// After the `fixed` arguments come a region's name or its two grid coordinates, if any, and then the position and
/// where to look.
fn teleport(simulator: &mut Simulator, me: Me, caller: &Caller, key: Key, fixed: usize) -> Result<()> {
    recording::record(simulator, me, caller);
    let [place @ .., ValueRef::Vector(position), _] = &Vec::from_iter(caller.arguments().skip(fixed))[..]
    else {
        complain(simulator, me, "osTeleportAgent: the last two arguments must be vectors");
        return Ok(());
    };
    let (position, corner) = (Vector::from(*position), simulator.region().corner / REGION_METRES);
    let is_here = match *place {
        [] => true,
        [ValueRef::String(name)] => name.is_empty() || *name == *simulator.region().name,
        [ValueRef::Integer(x), ValueRef::Integer(y)] => (x as f32, y as f32) == (corner.x, corner.y),
        _ => false,
    };
    if !is_here || !region::contains(position) {
        recording::warn_once(simulator, me, "osTeleportAgent to another region");
    } else if let Some(avatar) = simulator.present_avatar(key) {
        seats::stand(simulator, avatar);
        avatars::teleport(simulator, avatar, position);
    }
    Ok(())
}

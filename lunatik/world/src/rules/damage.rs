//! Damage and health. A blow raises `on_damage`, which may adjust it, and lands a frame later with `final_damage`.

use lunatik_lso::lsl::SIT_FLAG_NO_DAMAGE;
use lunatik_lso::{Event, Value};
use lunatik_world_model::{Action, AvatarId, Blow, PrimId, Thing, World};

use super::{detection, objects, region, seats};
use crate::simulator::{FRAME, Simulator};

const FULL_HEALTH: f32 = 100.0;

pub fn health(world: &World, thing: Thing) -> f32 {
    match thing {
        Thing::Prim(prim) => world[prim].extras.health,
        Thing::Avatar(avatar) => world[avatar].health.unwrap_or(FULL_HEALTH),
    }
}

/// Whether the source is something that the target wears or sits on.
pub fn is_own(world: &World, source: Thing, target: Thing) -> bool {
    source.prim().zip(target.avatar()).is_some_and(|(PrimId { object, .. }, avatar)| {
        world.wearer_of(object) == Some(avatar) || world.seat_of(avatar).is_some_and(|it| it.object == object)
    })
}

/// Strikes a prim or an avatar, whatever the region allows. A blow at one who sits goes to the seat.
pub fn strike(simulator: &mut Simulator, source: Thing, target: Thing, amount: f32, kind: i32) {
    let seat = target.avatar().and_then(|avatar| simulator.seat_of(avatar));
    let target =
        seat.filter(|_| !is_own(simulator, source, target)).map_or(target, |seat| seat.root().into());
    let limit = region::setting(simulator.region(), "damage_limit").filter(|&limit| limit > 0.0);
    let amount = if amount.is_nan() { 0.0 } else { amount.min(limit.unwrap_or(f32::INFINITY)) };
    let (source, key) = (simulator.key_of(source), simulator.key_of(target));
    launch(simulator, target, Blow { source, target: key, amount, original: amount, kind });
}

/// Has a prim that does damage strike an avatar that it has hit, and die. If so, there is no collision.
pub fn strike_on_contact(simulator: &mut Simulator, prim: PrimId, avatar: AvatarId) -> bool {
    let (object, extras) = (&simulator[prim.object], &simulator[prim].extras);
    let (amount, kind) = (extras.damage, extras.damage_type);
    let is_solid = !object.extras.is_phantom && !object.extras.is_volume_detect && object.wearer().is_none();
    let strikes = amount != 0.0 && is_solid && region::allows_damage(simulator.region());
    if strikes {
        strike(simulator, prim.into(), avatar.into(), amount, kind);
        objects::delete(simulator, prim.object);
    }
    strikes
}

fn launch(simulator: &mut Simulator, target: Thing, blow: Blow) {
    let number = (simulator.new_serial() % i32::MAX as u64) as i32 + 1;
    let is_own = simulator.find(blow.source).is_some_and(|source| is_own(simulator, source, target));
    if !is_own && region::setting(simulator.region(), "allow_damage_adjust") != Some(0.0) {
        announce(simulator, target, Event::ON_DAMAGE, number, &blow);
    }
    simulator.region_mut().blows.insert(number, blow);
    simulator.after(None, FRAME, Action::LandBlow { number });
}

/// The number is 0 for a blow that can no longer be adjusted.
fn announce(simulator: &mut Simulator, target: Thing, event: Event, number: i32, blow: &Blow) {
    let source = simulator.find(blow.source).unwrap_or(target);
    let facts = [number.into(), blow.amount.into(), blow.kind.into(), blow.original.into()];
    for prim in simulator.prims_of(target) {
        let detail = detection::of_blow(simulator, prim, source, facts.clone());
        let scripts = |world: &World, audience: &mut Vec<_>| {
            audience.extend(world[prim].scripts.iter().map(|it| it.script));
        };
        simulator.post_to(scripts, event, |_| [Value::Integer(1)], Some(detail));
    }
}

pub(crate) fn land(simulator: &mut Simulator, number: i32) {
    let Some(blow) = simulator.region_mut().blows.remove(&number) else { return };
    let Some(target) = simulator.present(blow.target) else { return };
    announce(simulator, target, Event::FINAL_DAMAGE, 0, &blow);
    match target {
        // An object's own health is its scripts' to keep.
        Thing::Prim(prim) => share_among_sitters(simulator, prim, &blow),
        Thing::Avatar(avatar) => {
            let left = (health(simulator, target) - blow.amount).min(FULL_HEALTH);
            simulator[avatar].health = Some(left).filter(|&left| left > 0.0);
            if left <= 0.0 {
                let worn = simulator.prims_of(target);
                simulator.post_prims(worn, Event::ON_DEATH, []);
            }
        }
    }
}

fn share_among_sitters(simulator: &mut Simulator, prim: PrimId, blow: &Blow) {
    let mut sitters = simulator.sitters(prim.object);
    let is_exposed = |seat: PrimId| seats::flags(&simulator[seat]) & SIT_FLAG_NO_DAMAGE == 0;
    sitters.retain(|&sitter| simulator.seat_of(sitter).is_some_and(is_exposed));
    let amount = blow.amount / sitters.len() as f32;
    for sitter in sitters {
        let share = Blow { target: simulator[sitter].key, amount, original: amount, ..*blow };
        launch(simulator, sitter.into(), share);
    }
}

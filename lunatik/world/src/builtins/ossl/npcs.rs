//! NPCs, which are avatars that scripts drive. They get where they are sent at once.

use lunatik_base::Result;
use lunatik_engine::ValueRef;
use lunatik_state::Caller;
use lunatik_world_model::{Avatar, AvatarId, Key, Npc, Pose, PrimId, Rotation, Vector, World, cut};

use super::text::as_list_item;
use crate::rules::chat::{self, complain};
use crate::rules::listens::Message;
use crate::rules::{animations, objects, quota, region, seats, space, touches};
use crate::signal::Voice;
use crate::simulator::{Me, Simulator};
use crate::supervisor::Supervisor;
use crate::table::{Answer, Kind, Table};

pub(super) const NOT_OWNED: i32 = 2;
const MOST_NPCS: usize = 100;
/// What one counts against its maker's quota: about all that its dialogs and animations can come to.
const NPC_BYTES: usize = 32_768;
/// Of a first name, and of a last.
const NAME_BYTES: usize = 31;

pub(super) fn define(table: &mut Table) {
    let signature = "key osNpcCreate(string first, string last, vector position, string appearance, ...)";
    table.untyped(Kind::Modelled, signature, create);
    table.modelled("osNpcRemove(key npc)", remove);
    table.modelled("integer osIsNpc(key avatar)", |simulator: &mut Simulator, _: Me, key: Key| {
        find(simulator, key).is_some()
    });
    table.modelled("key osNpcGetOwner(key npc)", |simulator: &mut Simulator, _: Me, key: Key| {
        find(simulator, key).map(|(_, owner)| if owner.is_null() { key } else { owner })
    });
    table.modelled("osNpcMoveTo(key npc, vector position)", move_to);
    table.modelled(
        "osNpcMoveToTarget(key npc, vector position, integer options)",
        |simulator: &mut Simulator, me: Me, key: Key, position: Vector, _: i32| {
            move_to(simulator, me, key, position)
        },
    );
    table.modelled("osNpcStopMoveToTarget(key npc)", |_: &mut Simulator, _: Me, _: Key| {});
    table.modelled("vector osNpcGetPos(key npc)", |simulator: &mut Simulator, me: Me, key: Key| {
        driven(simulator, me, key).map(|npc| simulator.position(npc))
    });
    table.modelled("rotation osNpcGetRot(key npc)", |simulator: &mut Simulator, me: Me, key: Key| {
        driven(simulator, me, key).map(|npc| simulator.rotation(npc))
    });
    table.modelled("osNpcSetRot(key npc, rotation turn)", turn);
    table.modelled("osNpcSit(key npc, key target, integer options)", sit);
    table.modelled("osNpcStand(key npc)", |simulator: &mut Simulator, me: Me, key: Key| {
        driven(simulator, me, key).inspect(|&npc| seats::stand(simulator, npc));
    });
    table.modelled("osNpcTouch(key npc, key target, integer link)", touch);
    table.modelled("osNpcPlayAnimation(key npc, string animation)", play);
    table.modelled("osNpcStopAnimation(key npc, string animation)", stop);
    table.recorded("osNpcLoadAppearance(key npc, string notecard)", None);
    for (word, voice) in [("Say", Voice::Say), ("Shout", Voice::Shout), ("Whisper", Voice::Whisper)] {
        table.untyped(Kind::Modelled, &format!("osNpc{word}(key npc, ...)"), move |simulator, me, caller| {
            speak(simulator, me, caller, voice);
            Ok(())
        });
    }
}

/// The NPC of that key, with its owner.
fn find(world: &World, key: Key) -> Option<(AvatarId, Key)> {
    let avatar = world.present_avatar(key)?;
    Some((avatar, world[avatar].npc.as_ref()?.owner))
}

/// The NPC of that key, if the caller may drive it.
fn driven(world: &World, me: Me, key: Key) -> Option<AvatarId> {
    let (npc, owner) = find(world, key)?;
    (owner.is_null() || owner == world[me.object()].owner).then_some(npc)
}

fn create(simulator: &mut Simulator, me: Me, caller: &mut Caller) -> Result<()> {
    let arguments = Vec::from_iter(caller.arguments());
    let [ValueRef::String(first), ValueRef::String(last), ValueRef::Vector(position), _, ref options @ ..] =
        arguments[..]
    else {
        return Key::NULL.give_by_call(caller);
    };
    let present = simulator.present_avatars();
    simulator.spend(10 * present.len());
    let count = present.into_iter().filter(|&it| simulator[it].npc.is_some()).count();
    if count >= MOST_NPCS || !region::contains(position.into()) {
        complain(
            simulator,
            me,
            format!("osNpcCreate: an NPC must be in the region, which holds at most {MOST_NPCS}"),
        );
        return Key::NULL.give_by_call(caller);
    } else if quota::is_spent(simulator, me.object()) {
        complain(simulator, me, format!("osNpcCreate: {}", quota::REASON));
        return Key::NULL.give_by_call(caller);
    }
    let is_unowned = matches!(options, [ValueRef::Integer(bits), ..] if bits & NOT_OWNED != 0);
    let owner = if is_unowned { Key::NULL } else { simulator[me.object()].owner };
    let npc = Avatar {
        number: simulator.new_serial(),
        key: simulator.new_key(),
        name: format!("{} {}", cut(first, NAME_BYTES), cut(last, NAME_BYTES)).into(),
        pose: Pose { position: position.into(), ..Pose::default() },
        is_present: true,
        npc: Some(Npc { owner, charge: Some(simulator.charge_elsewhere(me.object(), NPC_BYTES)) }),
        grants: Some(true),
        ..Avatar::default()
    };
    simulator.add_avatar(npc).ok().map(|npc| simulator[npc].key).give_by_call(caller)
}

fn remove(supervisor: &mut Supervisor, me: Me, key: Key) {
    let Some(npc) = driven(supervisor, me, key) else { return };
    seats::stand(supervisor, npc);
    for object in supervisor.attachments(npc).to_vec() {
        objects::take(supervisor, object);
    }
    // While it owns an object, its name may still be asked for.
    if supervisor.objects().into_iter().any(|object| supervisor[object].owner == key) {
        let gone = &mut supervisor[npc];
        (gone.is_present, gone.inventory) = Default::default();
    } else {
        supervisor.remove_avatar(npc);
    }
}

fn move_to(simulator: &mut Simulator, me: Me, key: Key, position: Vector) {
    let npc = driven(simulator, me, key)
        .filter(|&npc| simulator.seat_of(npc).is_none() && region::contains(position));
    npc.inspect(|&npc| space::set_position(simulator, npc, position));
}

fn turn(simulator: &mut Simulator, me: Me, key: Key, rotation: Rotation) {
    if let Some((npc, rotation)) = driven(simulator, me, key).zip(rotation.normalised()) {
        space::set_rotation(simulator, npc, rotation);
    }
}

fn sit(simulator: &mut Simulator, me: Me, key: Key, target: Key, _options: i32) {
    if let Some((npc, prim)) = driven(simulator, me, key).zip(simulator.present_prim(target)) {
        // As in OpenSimulator, nothing is said of a seat that cannot be taken.
        _ = seats::sit(simulator, npc, prim, false);
    }
}

fn touch(supervisor: &mut Supervisor, me: Me, key: Key, target: Key, link: i32) {
    let linked =
        |prim: PrimId| if link == 0 { Some(prim.root()) } else { supervisor.link(prim, link)?.prim() };
    let prim = supervisor.present_prim(target).and_then(linked);
    if let Some((npc, prim)) = driven(supervisor, me, key).zip(prim) {
        let touch = touches::plain(supervisor, prim);
        touches::click(supervisor, npc, prim, touch);
    }
}

fn play(simulator: &mut Simulator, me: Me, key: Key, name: &str) {
    if let Some(npc) = driven(simulator, me, key) {
        let animation = animations::find(simulator, me, name);
        animations::start(simulator, npc, animation);
    }
}

fn stop(simulator: &mut Simulator, me: Me, key: Key, name: &str) {
    driven(simulator, me, key).inspect(|&npc| animations::stop_named(simulator, npc, name));
}

/// The channel may be left out.
fn speak(simulator: &mut Simulator, me: Me, caller: &Caller, voice: Voice) {
    let (key, channel, text) = match Vec::from_iter(caller.arguments())[..] {
        [ValueRef::Key(key), ValueRef::Integer(channel), text, ..] => (key, channel, text),
        [ValueRef::Key(key), .., text] => (key, 0, text),
        _ => return,
    };
    if let Some(npc) = driven(simulator, me, Key::parse(key)) {
        let message = Message { speaker: npc.into(), channel, text: &as_list_item(text) };
        chat::speak(simulator, Some(me.script), voice, message);
    }
}

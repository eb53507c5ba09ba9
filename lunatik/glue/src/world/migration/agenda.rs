//! What the Lua world had put off. An entry is an action's name, its arguments and the time at which it is due.

use std::time::Duration;

use lunatik_lso::Event;
use lunatik_world_model::{Action, Key, PrimId, ScriptAddress, ScriptRef, Values, World};

use super::builder::Builder;
use super::datum::Datum;

/// An entry for something that has gone is left out, and so is one that only held a charge.
pub(super) fn add_all(builder: &mut Builder, data: Datum) {
    for entry in data.get("agenda").list() {
        let (Some(action), Some(due)) = (entry.get("action").text(), entry.get("due").seconds()) else {
            continue;
        };
        if let Some(script) = builder.script(entry.at(1)) {
            add_for_script(&mut builder.world, script, &action, due, entry);
        } else if let Some(prim) = builder.world.find_prim(entry.at(1).key()) {
            add_for_prim(&mut builder.world, prim, &action, due, entry);
        } else if let ("damage", Some(number)) = (&*action, entry.at(1).int()) {
            builder.world.schedule(None, due, Action::LandBlow { number });
        }
    }
}

/// The roots of the objects that a load has replaced, and that had yet to be deleted.
pub(super) fn replaced(data: Datum) -> Vec<Key> {
    let entries =
        data.get("agenda").list().filter(|it| it.get("action").text().as_deref() == Some("replace"));
    entries.flat_map(|entry| entry.at(1).list().map(Datum::key)).collect()
}

fn event_of(entry: Datum) -> Option<(Event, Values)> {
    Some((Event::by_name(&entry.at(2).text()?)?, entry.list().skip(2).filter_map(Datum::scalar).collect()))
}

fn add_for_script(world: &mut World, id: ScriptRef, action: &str, due: Duration, entry: Datum) -> Option<()> {
    let prim = world.prim_of(id)?;
    let script = ScriptAddress { prim: world[prim].key, name: world[id].name.clone() };
    let mut schedule = |action| world.schedule(Some(prim.object), due, action);
    match action {
        "post" => match event_of(entry)? {
            // It tells of a request that a restore has cut off, as the next restore will.
            (Event::HTTP_RESPONSE, _) => world[id].extras.http_requests.push(entry.at(3).key()),
            (event, arguments) => {
                _ = schedule(Action::PostToScript { script, event: event.bit(), arguments })
            }
        },
        "answer_permissions" => {
            schedule(Action::AnswerPermissions { script, is_granted: entry.at(2).is_true() });
        }
        "sense" => {
            let next = schedule(Action::Sweep { script });
            world[id].extras.sensor.as_mut()?.next = Some(next);
        }
        _ => {}
    }
    Some(())
}

fn add_for_prim(world: &mut World, id: PrimId, action: &str, due: Duration, entry: Datum) -> Option<()> {
    let (prim, object) = (world[id].key, id.object);
    let mut schedule = |action| Some(world.schedule(Some(object), due, action));
    match action {
        "post_prim" => {
            let (event, arguments) = event_of(entry)?;
            schedule(Action::PostToPrim { prim, event: event.bit(), arguments });
        }
        "answer" => {
            schedule(Action::Answer { prim, request: entry.at(2).key(), answer: entry.at(3).text()? });
            world[id].extras.waiting_requests = world[id].extras.waiting_requests.saturating_add(1);
        }
        "changed" => _ = schedule(Action::AnnounceChanges { prim }),
        "targets" => {
            world[id].extras.target_check = schedule(Action::CheckTargets { prim, first: 0 });
            (world[id].extras.has_targets, world[id].extras.are_targets_stale) = (true, true);
        }
        "rest" => {
            schedule(Action::ComeToRest);
            world[object].extras.moved_at = Some(Duration::ZERO);
        }
        "expire" => world[object].extras.expiry = schedule(Action::Expire),
        "detach" => world[object].extras.detachment = schedule(Action::Detach),
        _ => {}
    }
    Some(())
}

//! Links prims and unlinks them. Each stays where it is in the region.

use lunatik_lso::{Event, Value, lsl};
use lunatik_world_model::{MOST_LINKS, Object, ObjectId, Pose, Prim, PrimId};

use super::{linkset_data, objects, seats};
use crate::simulator::Simulator;

/// The farthest that a prim or a sitter may be from its root.
pub const LINK_METRES: f32 = 54.0;

/// Takes an object out of the world's indexes, with each prim's pose relative to the region.
fn take_apart(simulator: &mut Simulator, object: ObjectId) -> Object {
    seats::clear(simulator, object);
    let poses: Vec<Pose> = simulator.prims(object).map(|prim| simulator.pose(prim)).collect();
    let mut parts = simulator.remove_object(object);
    parts.prims.iter_mut().zip(poses).for_each(|(prim, pose)| prim.pose = pose);
    parts
}

/// The reverse.
fn put_together(simulator: &mut Simulator, mut object: Object) -> ObjectId {
    let root = object.prims[0].pose;
    object.prims[1..].iter_mut().for_each(|prim| prim.pose = prim.pose.relative_to(root));
    let object = simulator.add_object(object);
    simulator.spend(200 * simulator[object].prims.len());
    simulator.post_object(object, Event::CHANGED, [Value::Integer(lsl::CHANGED_LINK)]);
    object
}

/// Links `other` into `object`, after its root, or says why not. No handle of either outlasts this.
pub fn join(simulator: &mut Simulator, object: ObjectId, other: ObjectId) -> Result<ObjectId, String> {
    let (ours, theirs) = (&simulator[object], &simulator[other]);
    if object == other || ours.wearer().or(theirs.wearer()).is_some() || ours.owner != theirs.owner {
        return Err("only two objects of one owner, neither worn, can be linked".into());
    } else if ours.is_taken || theirs.is_taken {
        return Err("only objects in the region can be linked".into());
    } else if ours.prims.len() + theirs.prims.len() > MOST_LINKS {
        return Err(format!("an object has at most {MOST_LINKS} prims"));
    }
    let (mut whole, mut theirs) = (take_apart(simulator, object), take_apart(simulator, other));
    whole.prims.splice(1..1, theirs.prims.drain(..));
    if let Some(extras) = theirs.extras.get_mut() {
        whole.extras.agenda.merge(extras.agenda.take_for(|prim| prim.is_some()));
        // What was rezzed stays on its rezzer's quota.
        whole.extras.account = whole.extras.account.take().or(extras.account.take());
    }
    let whole = put_together(simulator, whole);
    linkset_data::merge(simulator, whole, &theirs.extras.linkset_data);
    Ok(whole)
}

/// Makes each prim that `leaves` an object of its own. What the object had stays with its old root. No handle of it
/// outlasts this. An object that is worn or taken stays whole.
pub fn split(simulator: &mut Simulator, object: ObjectId, leaves: impl Fn(PrimId) -> bool) {
    seats::clear(simulator, object);
    let leaving: Vec<_> = simulator.prims(object).map(leaves).collect();
    let is_at_hand = simulator[object].wearer().is_none() && !simulator[object].is_taken;
    if leaving.len() == 1 || !leaving.contains(&true) || !is_at_hand {
        return;
    }
    // The parts go on sharing one quota.
    let account = simulator.account(object);
    let mut old = take_apart(simulator, object);
    let (root, mut groups, mut rest) = (old.prims[0].key, Vec::<Vec<Prim>>::new(), Vec::new());
    for (prim, leaves) in old.prims.drain(..).zip(leaving) {
        if leaves { groups.push(vec![prim]) } else { rest.push(prim) }
    }
    groups.extend((!rest.is_empty()).then_some(rest));
    for prims in groups {
        if prims[0].key == root {
            old.prims = prims;
            continue;
        }
        let mut part = objects::new(simulator, old.owner, prims);
        let agenda = old.extras.agenda.take_for(|key| part.prims.iter().any(|prim| Some(prim.key) == key));
        let extras = &mut *part.extras;
        (extras.account, extras.agenda, extras.rezzer) = (Some(account.clone()), agenda, old.extras.rezzer);
        (extras.creator, extras.group, extras.masks) =
            (Some(old.creator()), old.extras.group, old.extras.masks);
        (extras.last_owner, extras.start_parameter) = (old.extras.last_owner, old.extras.start_parameter);
        (extras.is_physical, extras.is_phantom) = (old.extras.is_physical, old.extras.is_phantom);
        let part = put_together(simulator, part);
        objects::set_temporary(simulator, part, old.extras.is_temporary);
    }
    put_together(simulator, old);
}

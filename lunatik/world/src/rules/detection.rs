//! The details of an event that detects things, which the `llDetected` builtins read.
//!
//! They are one list: how many values each thing has, and then those values. Stored scripts hold such lists, so the
//! order of the values never changes.

use lunatik_lso::Value;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Key, PrimId, Thing, Vector, World};

/// How many values a thing has before the link number. A sensor's details have no more.
pub const SENSED_VALUES: usize = 9;
const TOUCH_VALUES: usize = 17;

/// What `llDetectedType` gives.
pub fn type_of(world: &World, thing: Thing) -> i32 {
    match thing {
        Thing::Avatar(avatar) => AGENT | world.seat_of(avatar).map_or(ACTIVE, |_| PASSIVE),
        Thing::Prim(prim) => {
            let object = &world[prim.object];
            let motion = if object.extras.is_physical { ACTIVE } else { PASSIVE };
            motion | object.residents().next().map_or(0, |_| SCRIPTED)
        }
    }
}

/// The details of some things, as a prim detects them. `more` follows each, from the link number on.
pub fn details(world: &World, detector: PrimId, things: &[Thing], more: &[Value]) -> Value {
    let stride = SENSED_VALUES + more.len();
    let mut values = Vec::with_capacity(1 + things.len() * stride);
    values.push(Value::Integer(stride as i32));
    for &thing in things {
        let (velocity, group, rezzer) = match thing {
            Thing::Avatar(avatar) => (world[avatar].velocity, world[avatar].group, Key::NULL),
            Thing::Prim(prim) => {
                let object = &world[prim.object];
                (object.extras.dynamics.velocity, object.extras.group, object.rezzer())
            }
        };
        let pose = world.pose(thing);
        let sensed: [Value; SENSED_VALUES] = [
            world.key_of(thing).into(),
            world.name_of(thing).clone().into(),
            world.owner_of(thing).into(),
            Value::Integer(type_of(world, thing)),
            pose.position.into(),
            pose.rotation.into(),
            velocity.into(),
            Value::Integer((group == world[detector.object].extras.group).into()),
            rezzer.into(),
        ];
        values.extend(sensed.into_iter().chain(more.iter().cloned()));
    }
    Value::List(values.into())
}

/// The prims that are told of a touch or a collision: the prim itself, and its root unless the prim keeps it.
/// `pass` is a `PASS_` constant.
pub fn told(prim: PrimId, pass: i32, is_handled: impl FnOnce() -> bool) -> impl Iterator<Item = PrimId> {
    let is_passed = !prim.is_root() && (pass == PASS_ALWAYS || pass == PASS_IF_NOT_HANDLED && !is_handled());
    [prim].into_iter().chain(is_passed.then(|| prim.root()))
}

/// A blow's details: a touch's, all zero, and then its number, amount, type and first amount.
pub fn of_blow(world: &World, detector: PrimId, source: Thing, facts: [Value; 4]) -> Value {
    let mut more = vec![Value::from(Vector::ZERO); TOUCH_VALUES - SENSED_VALUES];
    (more[0], more[2]) = (Value::Integer(0), Value::Integer(TOUCH_INVALID_FACE));
    more.extend(facts);
    details(world, detector, &[source], &more)
}

/// Those four, if the details are a blow's.
pub fn blow_in(details: &[Value]) -> Option<&[Value; 4]> {
    details
        .get(1 + TOUCH_VALUES..)?
        .try_into()
        .ok()
        .filter(|_| details[0] == Value::Integer(TOUCH_VALUES as i32 + 4))
}

/// Who touches, if the details are a touch's.
pub fn toucher_in(details: &[Value]) -> Option<Key> {
    let [Value::Integer(stride), Value::Key(key), ..] = details else { return None };
    (*stride == TOUCH_VALUES as i32).then(|| Key::parse(key))
}

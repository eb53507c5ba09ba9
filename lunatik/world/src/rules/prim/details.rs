//! What a script can learn of any prim or avatar in the region: the `OBJECT_` details.

use std::time::Duration;

use jiff::Timestamp;
use lunatik_lso::Value;
use lunatik_lso::lsl::*;
use lunatik_world_model::{AvatarId, Key, ObjectId, Prim, PrimId, Thing, Vector, World};

use super::table::Rule;
use super::{body, read, stored};
use crate::rules::wearing::MOST_WORN;
use crate::simulator::Simulator;
use crate::supervisor::Supervisor;

/// The fuel for each prim or item that a sum looks at.
const PART_FUEL: usize = 5;

/// Whether that detail is [of scripts](of_scripts).
pub fn is_of_scripts(number: i32) -> bool {
    matches!(number, OBJECT_RUNNING_SCRIPT_COUNT | OBJECT_SCRIPT_MEMORY)
}

/// A sum over the scripts of an object, or of all that an avatar wears. One that has faulted counts as running.
pub fn of_scripts(supervisor: &Supervisor, thing: Thing, number: i32) -> Value {
    let prims = supervisor.prims_of(thing);
    let scripts = prims.iter().flat_map(|&prim| &supervisor[prim].scripts);
    let measures = scripts.filter_map(|resident| {
        supervisor.inspect(resident.script, |it| match number {
            OBJECT_SCRIPT_MEMORY => it.script.memory_limit().try_into().unwrap_or(i32::MAX),
            _ => (!it.is_stopped || it.script.fault().is_some()).into(),
        })
    });
    Value::Integer(measures.fold(0, i32::saturating_add))
}

/// An object that is worn has its wearer's group.
pub fn group(world: &World, thing: Thing) -> Key {
    match thing {
        Thing::Avatar(avatar) => world[avatar].group,
        Thing::Prim(PrimId { object, .. }) => {
            world.wearer_of(object).map_or(world[object].extras.group, |wearer| world[wearer].group)
        }
    }
}

/// A sum over the prims of an object, or of all that an avatar wears.
fn total(simulator: &mut Simulator, thing: Thing, measure: impl Fn(&Prim) -> usize) -> i32 {
    let prims = simulator.prims_of(thing);
    simulator.spend(PART_FUEL * prims.len());
    prims.into_iter().map(|prim| measure(&simulator[prim])).sum::<usize>().try_into().unwrap_or(i32::MAX)
}

/// One of an object's masks, without what any item in it forbids.
fn combined_mask(simulator: &mut Simulator, object: ObjectId, mask: i32) -> i32 {
    simulator.spend(PART_FUEL * simulator[object].items().count());
    let object = &simulator[object];
    object.items().fold(object.extras.masks.get(mask), |bits, item| bits & item.extras.masks.get(mask))
}

/// Adds the values of a detail that is not [of scripts](of_scripts), for a script whose owner is `asker`.
pub fn add(simulator: &mut Simulator, asker: Key, thing: Thing, number: i32, found: &mut Vec<Value>) {
    let parameter = |rule, place| {
        read::value(simulator, thing, Rule::named(rule), 0, place)
            .expect("a rule for no face has all its values")
    };
    let cost =
        |simulator: &mut Simulator, each: f32| Value::Float(each * total(simulator, thing, |_| 1) as f32);
    let value = match number {
        OBJECT_NAME => simulator.name_of(thing).clone().into(),
        OBJECT_POS => simulator.position(thing).into(),
        OBJECT_ROT => simulator.rotation(thing).into(),
        OBJECT_SCALE => body::size(simulator, thing).into(),
        OBJECT_OWNER => simulator.owner_of(thing).into(),
        OBJECT_LINK_NUMBER => Value::Integer(simulator.link_number(thing)),
        OBJECT_DESC => parameter(PRIM_DESC, 0),
        OBJECT_CLICK_ACTION => parameter(PRIM_CLICK_ACTION, 0),
        OBJECT_MATERIAL => parameter(PRIM_MATERIAL, 0),
        OBJECT_TEMP_ON_REZ => parameter(PRIM_TEMP_ON_REZ, 0),
        OBJECT_TEXT => parameter(PRIM_TEXT, 0),
        OBJECT_TEXT_COLOR => parameter(PRIM_TEXT, 1),
        OBJECT_TEXT_ALPHA => parameter(PRIM_TEXT, 2),
        OBJECT_HEALTH => parameter(PRIM_HEALTH, 0),
        OBJECT_DAMAGE => parameter(PRIM_DAMAGE, 0),
        OBJECT_DAMAGE_TYPE => parameter(PRIM_DAMAGE, 1),
        OBJECT_MASS => {
            let weighed = thing.prim().map_or(thing, |_| body::carrier(simulator, thing));
            Value::Float(body::kilograms(simulator, weighed))
        }
        OBJECT_PRIM_COUNT | OBJECT_TOTAL_INVENTORY_COUNT if simulator.owner_of(thing) != asker => {
            Value::Integer(0)
        }
        OBJECT_PRIM_COUNT => Value::Integer(total(simulator, thing, |_| 1)),
        OBJECT_TOTAL_INVENTORY_COUNT => Value::Integer(total(simulator, thing, |prim| prim.inventory.len())),
        OBJECT_TOTAL_SCRIPT_COUNT => Value::Integer(total(simulator, thing, |prim| prim.scripts.len())),
        OBJECT_SERVER_COST => cost(simulator, 0.5),
        OBJECT_STREAMING_COST => cost(simulator, 0.06),
        OBJECT_PHYSICS_COST => cost(simulator, 0.1),
        OBJECT_SCRIPT_TIME | OBJECT_CHARACTER_TIME | OBJECT_HOVER_HEIGHT => Value::Float(0.0),
        OBJECT_SELECT_COUNT | OBJECT_ANIMATED_COUNT | OBJECT_LOCKED => Value::Integer(0),
        OBJECT_GROUP_TAG => Value::String("".into()),
        OBJECT_PERMS | OBJECT_PERMS_COMBINED => {
            return found.extend((MASK_BASE..=MASK_NEXT).map(|mask| {
                Value::Integer(match thing {
                    Thing::Avatar(_) => 0,
                    Thing::Prim(prim) if number == OBJECT_PERMS => {
                        simulator[prim.object].extras.masks.get(mask)
                    }
                    Thing::Prim(prim) => combined_mask(simulator, prim.object, mask),
                })
            }));
        }
        _ => match thing {
            Thing::Prim(prim) => of_prim(simulator, prim, number),
            Thing::Avatar(avatar) => of_avatar(simulator, avatar, number),
        },
    };
    found.push(value);
}

fn of_prim(world: &World, prim: PrimId, number: i32) -> Value {
    let (object, wearer) = (&world[prim.object], world.wearer_of(prim.object));
    let (extras, is_worn) = (&*object.extras, wearer.is_some());
    let flag = |is_on: bool| Value::Integer(is_on.into());
    match number {
        OBJECT_VELOCITY => wearer.map_or(extras.dynamics.velocity, |wearer| world[wearer].velocity).into(),
        OBJECT_OMEGA => extras.dynamics.angular_velocity.unwrap_or_else(|| stored::spin(&world[prim])).into(),
        OBJECT_GROUP => group(world, prim.into()).into(),
        OBJECT_CREATOR => object.creator().into(),
        OBJECT_LAST_OWNER_ID if extras.last_owner.is_null() => object.owner.into(),
        OBJECT_LAST_OWNER_ID => extras.last_owner.into(),
        OBJECT_REZZER_KEY => object.rezzer().into(),
        OBJECT_ROOT => object.prims[0].key.into(),
        OBJECT_CREATION_TIME | OBJECT_REZ_TIME => {
            let time = Duration::try_from_secs_f64(object.rezzed_at).unwrap_or_default();
            let instant = Timestamp::UNIX_EPOCH.checked_add(time).unwrap_or(Timestamp::MAX);
            Value::String(format!("{instant:.6}").into())
        }
        OBJECT_PRIM_EQUIVALENCE => Value::Integer(object.prims.len() as i32),
        OBJECT_SIT_COUNT => Value::Integer(extras.sitters.len() as i32),
        OBJECT_ATTACHED_POINT => Value::Integer(if is_worn { extras.attach_point } else { 0 }),
        OBJECT_PATHFINDING_TYPE => Value::Integer(if is_worn { OPT_OTHER } else { OPT_LEGACY_LINKSET }),
        OBJECT_TEMP_ATTACHED => flag(extras.is_temporary_attachment),
        OBJECT_PHYSICS => flag(extras.is_physical && !is_worn),
        OBJECT_PHANTOM => flag(extras.is_phantom && !is_worn),
        OBJECT_VOLUME_DETECT => flag(extras.is_volume_detect),
        OBJECT_RENDER_WEIGHT | OBJECT_ATTACHED_SLOTS_AVAILABLE | OBJECT_ANIMATED_SLOTS_AVAILABLE => {
            Value::Integer(0)
        }
        OBJECT_ACCOUNT_LEVEL => Value::Integer(-1),
        OBJECT_BODY_SHAPE_TYPE => Value::Float(-1.0),
        _ => Value::Integer(OBJECT_UNKNOWN_DETAIL),
    }
}

fn of_avatar(world: &World, avatar: AvatarId, number: i32) -> Value {
    match number {
        OBJECT_VELOCITY => world[avatar].velocity.into(),
        OBJECT_OMEGA => Vector::ZERO.into(),
        OBJECT_GROUP | OBJECT_CREATOR | OBJECT_LAST_OWNER_ID => Key::NULL.into(),
        OBJECT_REZZER_KEY => {
            world.seat_of(avatar).map_or(Key::NULL, |seat| world[seat.object].rezzer()).into()
        }
        OBJECT_ROOT => world.key_of(world.parent(avatar).unwrap_or(avatar.into())).into(),
        OBJECT_CREATION_TIME | OBJECT_REZ_TIME => Value::String("".into()),
        OBJECT_PATHFINDING_TYPE => Value::Integer(OPT_AVATAR),
        OBJECT_RENDER_WEIGHT => Value::Integer(-1),
        OBJECT_ATTACHED_SLOTS_AVAILABLE => {
            Value::Integer(MOST_WORN.saturating_sub(world.attachments(avatar).len()) as i32)
        }
        OBJECT_ANIMATED_SLOTS_AVAILABLE => Value::Integer(1),
        OBJECT_BODY_SHAPE_TYPE => Value::Float(0.0),
        OBJECT_PRIM_EQUIVALENCE
        | OBJECT_SIT_COUNT
        | OBJECT_ATTACHED_POINT
        | OBJECT_TEMP_ATTACHED
        | OBJECT_PHYSICS
        | OBJECT_PHANTOM
        | OBJECT_VOLUME_DETECT
        | OBJECT_ACCOUNT_LEVEL => Value::Integer(0),
        _ => Value::Integer(OBJECT_UNKNOWN_DETAIL),
    }
}

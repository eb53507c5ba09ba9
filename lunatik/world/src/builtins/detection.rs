//! Reading the details of an event, and choosing who is told of touches and collisions.

use lunatik_engine::ValueRef;
use lunatik_lso::Value;
use lunatik_lso::lsl::TOUCH_INVALID_FACE;
use lunatik_world_model::{Filter, Key};

use crate::rules::listens::filter_text;
use crate::simulator::{Me, Simulator};
use crate::table::{Kind, Table};

const NULL_KEY: &str = "00000000-0000-0000-0000-000000000000";
const ZERO: ValueRef = ValueRef::Vector([0.0; 3]);
const NO_PLACE: ValueRef = ValueRef::Vector([-1.0, -1.0, 0.0]);

/// Each builtin in the order of the [details](crate::rules::detection), with what it gives when there are none.
const FIELDS: [(&str, ValueRef); 17] = [
    ("llDetectedKey", ValueRef::Key(NULL_KEY)),
    ("llDetectedName", ValueRef::String(NULL_KEY)),
    ("llDetectedOwner", ValueRef::Key(NULL_KEY)),
    ("llDetectedType", ValueRef::Integer(0)),
    ("llDetectedPos", ZERO),
    ("llDetectedRot", ValueRef::Rotation([0.0, 0.0, 0.0, 1.0])),
    ("llDetectedVel", ZERO),
    ("llDetectedGroup", ValueRef::Integer(0)),
    ("llDetectedRezzer", ValueRef::Key(NULL_KEY)),
    ("llDetectedLinkNumber", ValueRef::Integer(0)),
    ("llDetectedGrab", ZERO),
    ("llDetectedTouchFace", ValueRef::Integer(TOUCH_INVALID_FACE)),
    ("llDetectedTouchST", NO_PLACE),
    ("llDetectedTouchUV", NO_PLACE),
    ("llDetectedTouchPos", ZERO),
    ("llDetectedTouchNormal", ZERO),
    ("llDetectedTouchBinormal", ZERO),
];

pub(super) fn define(table: &mut Table) {
    for (field, (builtin, _)) in FIELDS.into_iter().enumerate() {
        table.untyped(Kind::Modelled, builtin, move |_, _, caller| {
            let value = caller.arguments().next().and_then(|number| find(caller.detail(), number, field));
            caller.set_result(value.map_or(FIELDS[field].1, Into::into));
            Ok(())
        });
    }
    table.modelled("llPassTouches", |simulator: &mut Simulator, me: Me, pass: i32| {
        simulator[me.prim].extras.pass_touches = pass;
    });
    table.modelled("llPassCollisions", |simulator: &mut Simulator, me: Me, pass: i32| {
        simulator[me.prim].extras.pass_collisions = pass;
    });
    table.modelled("llCollisionFilter", filter_collisions);
    table.modelled("llVolumeDetect", |simulator: &mut Simulator, me: Me, is_on: bool| {
        if me.prim.is_root() {
            simulator[me.object()].extras.is_volume_detect = is_on;
        }
    });
}

/// One value of one thing. A host may have posted any list at all.
fn find<'a>(details: &'a [Value], number: ValueRef, field: usize) -> Option<&'a Value> {
    let (ValueRef::Integer(number), [Value::Integer(stride), values @ ..]) = (number, details) else {
        return None;
    };
    let stride = usize::try_from(*stride).ok().filter(|&stride| field < stride)?;
    values.chunks(stride).nth(number.try_into().ok()?)?.get(field)
}

fn filter_collisions(simulator: &mut Simulator, me: Me, name: &str, key: Key, is_accepted: bool) {
    let filter = Box::new((Filter { name: filter_text(name), key }, is_accepted));
    let bytes = size_of_val(&*filter) + filter.0.name.heap_bytes();
    simulator[me.script].extras.collision_filter = Some(filter);
    simulator.charge(me.object(), bytes);
}

//! What glue and tests read and change of a prim's parameters.

use std::collections::BTreeMap;

use lunatik_base::{Error, Result};
use lunatik_lso::Value;
use lunatik_lso::lsl::*;
use lunatik_world::Supervisor;
use lunatik_world::rules::prim::{Rule, body, read, stored};
use lunatik_world_model::{ObjectId, PrimId, Vector};

use super::datum::Datum;
use super::members::Members;

pub(super) fn define(members: &mut Members) {
    members.get("text", |world, prim: PrimId| stored::text(&world[prim]).to_owned());
    members.get("click_action", |world, prim: PrimId| stored::click_action(&world[prim]));
    members.get("pay_price", |world, prim: PrimId| world[prim].extras.pay_price.map(pay_price));
    members.get("faces", |world, prim: PrimId| stored::face_count(&world[prim]));
    members.get("size", |world, prim: PrimId| world[prim].size);
    members.set("size", |world: &mut Supervisor, prim: PrimId, size: Vector| body::resize(world, prim, size));
    members.get("is_physical", |world, object: ObjectId| world[object].extras.is_physical);
    members.get("is_phantom", |world, object: ObjectId| world[object].extras.is_phantom);
    members.get("is_temporary", |world, object: ObjectId| world[object].extras.is_temporary);
    members.method("parameter", parameter);
    members.method("face", face);
}

fn pay_price([price, buttons @ ..]: [i32; 5]) -> BTreeMap<&'static str, Datum> {
    let amount = |amount: i32| Datum::Integer(amount.into());
    BTreeMap::from([("price", amount(price)), ("buttons", Datum::List(buttons.map(amount).into()))])
}

/// What llGetPrimitiveParams gives for one rule, on all faces by default.
fn parameter(world: &mut Supervisor, prim: PrimId, number: i32, face: Option<i32>) -> Result<Vec<Value>> {
    let rule = Rule::of(number).ok_or_else(|| Error::Argument(format!("{number} is no PRIM_ rule")))?;
    let mut values = Vec::new();
    read::rule(world, prim.into(), rule, face.unwrap_or(ALL_SIDES), &mut |it| values.push(it.to_value()));
    Ok(values)
}

fn face(world: &mut Supervisor, prim: PrimId, face: i32) -> Result<BTreeMap<&'static str, Datum>> {
    ensure!(
        stored::faces(&world[prim], face).contains(&(face as usize)),
        "{} has no face {face}",
        world[prim].name
    );
    let value = |rule, place| read::value(world, prim.into(), Rule::named(rule), face, place);
    let field = |rule, place| value(rule, place).map_or(Datum::Nil, Datum::Lsl);
    Ok(BTreeMap::from([
        ("color", field(PRIM_COLOR, 0)),
        ("alpha", field(PRIM_COLOR, 1)),
        ("texture", field(PRIM_TEXTURE, 0)),
        ("glow", field(PRIM_GLOW, 0)),
        ("is_fullbright", Datum::Boolean(value(PRIM_FULLBRIGHT, 0) == Some(Value::Integer(1)))),
    ]))
}

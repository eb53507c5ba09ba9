//! The values of the rules that have no field of their own. A prim keeps only those that have been set.

use std::ops::Range;

use lunatik_base::Result;
use lunatik_lso::Value;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Prim, PrimId, Row, Setting, Vector};

use super::changes;
use super::slots::{self, Slot, spelled_key};
use super::table::Rule;
use crate::rules::quota;
use crate::simulator::Simulator;

const MOST_FACES: u16 = 9;

#[inline]
pub fn face_count(prim: &Prim) -> usize {
    prim.faces.min(MOST_FACES).into()
}

/// The faces that a number names, which may be none.
#[inline]
pub fn faces(prim: &Prim, face: i32) -> Range<usize> {
    match face {
        ALL_SIDES => 0..face_count(prim),
        0.. if (face as usize) < face_count(prim) => face as usize..face as usize + 1,
        _ => 0..0,
    }
}

/// The same for a rule. One that is for the whole prim is kept as if for its first face.
#[inline]
pub(super) fn faces_for(prim: &Prim, rule: &Rule, face: i32) -> Range<usize> {
    if rule.is_per_face { faces(prim, face) } else { 0..1 }
}

/// Each of a rule's values on a face, with its slot.
#[inline]
pub(super) fn values<'a>(
    row: &'a Row,
    rule: &Rule,
    face: usize,
) -> impl Iterator<Item = (&'static Slot, Setting<&'a str>)> + use<'a> {
    let slots = rule.slots_after(row.get(0).integer()).unwrap_or(rule.slots);
    slots.iter().zip(face * slots.len()..).map(|(slot, index)| (slot, row.get(index).or(slot.default)))
}

/// One of a rule's values, by its place from 0. The face is 0 for a rule that takes none.
pub fn value(prim: &Prim, number: i32, face: usize, place: usize) -> Setting<&str> {
    let mut values = values(prim.extras.parameters.row(number), Rule::named(number), face);
    values.nth(place).map_or(Setting::Unset, |(_, value)| value)
}

/// Its floating text.
pub fn text(prim: &Prim) -> &str {
    value(prim, PRIM_TEXT, 0, 0).text()
}

pub fn click_action(prim: &Prim) -> i32 {
    value(prim, PRIM_CLICK_ACTION, 0, 0).integer()
}

/// The angular velocity that `PRIM_OMEGA` gives it. There is none without gain.
pub fn spin(prim: &Prim) -> Vector {
    let [axis, rate, gain] = [0, 1, 2].map(|place| value(prim, PRIM_OMEGA, 0, place));
    if gain.float() == 0.0 { Vector::ZERO } else { axis.vector() * rate.float() }
}

/// Whether [`put`] would change anything.
#[inline]
pub(super) fn differs(prim: &Prim, rule: &Rule, mut faces: Range<usize>, given: &[Setting<&str>]) -> bool {
    let row = prim.extras.parameters.row(rule.number);
    faces.any(|face| values(row, rule, face).zip(given).any(|((_, old), new)| new.is_set() && old != *new))
}

/// Keeps a value for each of the rule's slots, and raises its event. One that is unset leaves the old one in place.
#[inline]
pub(super) fn put(
    simulator: &mut Simulator,
    prim: PrimId,
    rule: &Rule,
    faces: Range<usize>,
    given: &[Setting<&str>],
) -> Result<()> {
    if !differs(&simulator[prim], rule, faces.clone(), given) {
        return Ok(());
    }
    let (length, mut growth) = (faces.end * given.len(), 0);
    if !simulator[prim].extras.parameters.row(rule.number).reaches(length) {
        growth = Row::bytes_of(length);
        quota::demand(simulator, prim.object, growth)?;
    }
    let row = simulator[prim].extras.parameters.row_mut(rule.number, length);
    for (&value, first) in given.iter().zip(faces.start * given.len()..).filter(|(value, _)| value.is_set()) {
        growth += row.fill(first..length, given.len(), value);
    }
    simulator.charge(prim.object, growth);
    changes::note(simulator, prim, rule.change);
    Ok(())
}

/// Gives a rule its defaults again, on every face.
pub(super) fn reset(simulator: &mut Simulator, prim: PrimId, number: i32) {
    if simulator[prim].extras.parameters.row(number).reaches(1) {
        simulator[prim].extras.parameters.remove(number);
        changes::note(simulator, prim, Rule::named(number).change);
    }
}

/// Gives a prim that is in no world yet a rule's values, with each asset as the text of its key. The face is 0 for a
/// rule that takes none. What does not suit the rule is left out, and the prim's count of faces stays as it is.
pub fn restore(prim: &mut Prim, number: i32, face: usize, values: &[Value]) {
    let first = if let Some(&Value::Integer(first)) = values.first() { first } else { 0 };
    let Some(slots) = Rule::of(number).and_then(|rule| rule.slots_after(first)) else { return };
    if face >= MOST_FACES.into() {
        return;
    }
    let row = prim.extras.parameters.row_mut(number, (face + 1) * slots.len());
    for ((slot, value), index) in slots.iter().zip(values).zip(face * slots.len()..) {
        let clean = match (slot.range, slot.clean(value.into())) {
            (slots::Range::Asset(..), Some(Setting::Text(text))) => spelled_key(text).map(Setting::Asset),
            (_, clean) => clean,
        };
        row.set(index, clean.unwrap_or_default());
    }
}

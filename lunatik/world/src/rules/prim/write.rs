//! Sets one `PRIM_` rule, on all that a link number names.

use lunatik_base::Result;
use lunatik_engine::ValueRef;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Key, Pose, PrimId, Setting, Thing, Vector};

use super::slots::{Range, Slot, clamp, spelled_key};
use super::table::{MOST_VALUES, PLACING_END, Rule, shape};
use super::{body, placement, status, stored};
use crate::rules::{chat, labels, objects, seats};
use crate::simulator::{Me, Simulator};

/// The fuel for each prim that a rule is set on.
pub const PRIM_FUEL: usize = 40;
const OVERRIDES: [i32; 4] =
    [PRIM_GLTF_BASE_COLOR, PRIM_GLTF_NORMAL, PRIM_GLTF_METALLIC_ROUGHNESS, PRIM_GLTF_EMISSIVE];

/// Room for the values of any rule.
pub(super) type Given<'a> = [Setting<&'a str>; MOST_VALUES];

/// The value as it is kept, unless its type is wrong. An asset that the script's prim lacks is reported, and is unset.
#[inline(always)]
pub(super) fn clean<'a>(
    simulator: &mut Simulator,
    me: Me,
    slot: &Slot,
    value: ValueRef<'a>,
) -> Option<Setting<&'a str>> {
    Some(match (slot.range, slot.clean(value)?) {
        // The empty string stands for no asset, where there can be none.
        (Range::Asset(..), Setting::Text("")) if !slot.default.asset().is_null() => Setting::Unset,
        (Range::Asset(..), Setting::Text("")) => slot.default,
        (Range::Asset(kind, word), Setting::Text(name)) => {
            find_asset(simulator, me, kind, word, name).map_or(Setting::Unset, Setting::Asset)
        }
        (_, clean) => clean,
    })
}

fn find_asset(simulator: &mut Simulator, me: Me, kind: i32, word: &str, name: &str) -> Option<Key> {
    let key =
        simulator[me.prim].inventory.find_kind(name, kind).map(|it| it.key).or_else(|| spelled_key(name));
    if key.is_none() {
        chat::complain_of_lack(simulator, me, word, name);
    }
    key
}

/// Whether a value has the type that a rule takes at that place.
pub fn suits((number, place): (i32, usize), value: ValueRef) -> bool {
    Rule::named(number).slots[place].clean(value).is_some()
}

/// Sets some of a rule's values, from the one at `place` on, and leaves the rest. The rule is one that is
/// [stored], unless they are all given.
pub fn part(
    simulator: &mut Simulator,
    me: Me,
    link: i32,
    (number, place): (i32, usize),
    face: i32,
    values: &[ValueRef],
) -> Result<()> {
    let (rule, mut given) = (Rule::named(number), Given::default());
    for (place, &value) in (place..).zip(values) {
        given[place] = clean(simulator, me, &rule.slots[place], value).unwrap_or_default();
    }
    all(simulator, me, link, rule, face, &mut given[..rule.slots.len()])
}

/// Sets a rule that takes no face on the script's own prim.
pub fn own(simulator: &mut Simulator, me: Me, number: i32, values: &[ValueRef]) -> Result<()> {
    part(simulator, me, LINK_THIS, (number, 0), 0, values)
}

/// There is a clean value for each of the rule's slots.
#[inline]
pub(super) fn all(
    simulator: &mut Simulator,
    me: Me,
    link: i32,
    rule: &Rule,
    face: i32,
    given: &mut [Setting<&str>],
) -> Result<()> {
    normalise(rule, given);
    for prim in simulator.linked_prims(me.prim, link) {
        simulator.spend(PRIM_FUEL);
        on_prim(simulator, prim, rule, face, given)?;
    }
    if rule.is_move() {
        for sitter in simulator.linked_sitters(me.prim, link) {
            place(simulator, sitter.into(), rule, given[0]);
        }
    } else if rule.number == PRIM_OMEGA && !simulator.linked_sitters(me.prim, link).is_empty() {
        chat::complain(simulator, me, "PRIM_OMEGA disallowed on agent");
    }
    Ok(())
}

/// Changes the values that depend on each other.
#[inline]
fn normalise(rule: &Rule, given: &mut [Setting<&str>]) {
    match (rule.number, given) {
        (PRIM_OMEGA, [Setting::Vector(axis), Setting::Float(rate), _]) => {
            let length = axis.length().min(f32::MAX);
            *axis = if length > 0.0 { *axis / length } else { Vector::ZERO };
            *rate = clamp(*rate * length, f32::MIN, f32::MAX);
        }
        (PRIM_NORMAL | PRIM_SPECULAR, given @ [Setting::Asset(Key::NULL), ..]) => {
            given.iter_mut().zip(rule.slots).for_each(|(value, slot)| *value = slot.default);
        }
        _ => {}
    }
}

#[inline]
fn place(simulator: &mut Simulator, thing: Thing, rule: &Rule, value: Setting<&str>) {
    match rule.number {
        PRIM_ROTATION => placement::set_rotation(simulator, thing, value.rotation()),
        PRIM_ROT_LOCAL => placement::set_local_rotation(simulator, thing, value.rotation()),
        _ => placement::set_position(simulator, thing, value.vector()),
    }
}

#[inline]
fn on_prim(
    simulator: &mut Simulator,
    prim: PrimId,
    rule: &Rule,
    face: i32,
    given: &[Setting<&str>],
) -> Result<()> {
    let (first, is_on) = (given[0], given[0].integer() != 0);
    let keep = |simulator: &mut Simulator| {
        let faces = stored::faces_for(&simulator[prim], rule, face);
        stored::put(simulator, prim, rule, faces, given)
    };
    match rule.number {
        _ if rule.is_move() => place(simulator, prim.into(), rule, first),
        PRIM_NAME => labels::set_name(simulator, prim, first.text()),
        PRIM_DESC => labels::set_description(simulator, prim, first.text()),
        PRIM_SIZE if simulator[prim.object].extras.is_physical => {}
        PRIM_SIZE => body::resize(simulator, prim, first.vector()),
        PRIM_PHYSICS => status::set(simulator, prim, STATUS_PHYSICS, is_on),
        PRIM_PHANTOM => status::set(simulator, prim, STATUS_PHANTOM, is_on),
        PRIM_TEMP_ON_REZ if simulator[prim.object].extras.is_temporary == is_on => {}
        PRIM_TEMP_ON_REZ => objects::set_temporary(simulator, prim.object, is_on),
        PRIM_ALLOW_UNSIT => set_sit_flag(simulator, prim, SIT_FLAG_ALLOW_UNSIT, is_on),
        PRIM_SCRIPTED_SIT_ONLY => set_sit_flag(simulator, prim, SIT_FLAG_SCRIPTED_ONLY, is_on),
        PRIM_SIT_FLAGS => seats::set_flags(&mut simulator[prim], first.integer()),
        PRIM_SIT_TARGET => {
            let target = Pose { position: given[1].vector(), rotation: given[2].rotation() };
            seats::set_target(&mut simulator[prim], is_on.then_some(target));
        }
        PRIM_DAMAGE => {
            let extras = &mut *simulator[prim].extras;
            (extras.damage, extras.damage_type) = (first.float(), given[1].integer());
        }
        PRIM_HEALTH => simulator[prim].extras.health = first.float(),
        PRIM_PHYSICS_SHAPE_TYPE if prim.is_root() && first.integer() == PRIM_PHYSICS_SHAPE_NONE => {}
        PRIM_MATERIAL if prim.is_root() => {
            keep(simulator)?;
            body::reset_surface(simulator, prim.object);
        }
        PRIM_TYPE => set_shape(simulator, prim, rule, given)?,
        PRIM_RENDER_MATERIAL if first.is_set() => {
            keep(simulator)?;
            drop_overrides(simulator, prim, face)?;
        }
        _ => keep(simulator)?,
    }
    Ok(())
}

fn set_sit_flag(simulator: &mut Simulator, prim: PrimId, bit: i32, is_on: bool) {
    let others = seats::flags(&simulator[prim]) & !bit;
    seats::set_flags(&mut simulator[prim], if is_on { others | bit } else { others });
}

/// A prim that is given a shape is neither sliced nor flexible.
fn set_shape(simulator: &mut Simulator, prim: PrimId, rule: &Rule, given: &[Setting<&str>]) -> Result<()> {
    if stored::differs(&simulator[prim], rule, 0..1, given) {
        if stored::value(&simulator[prim], PRIM_TYPE, 0, 0) != given[0] {
            stored::reset(simulator, prim, PRIM_TYPE);
        }
        stored::put(simulator, prim, rule, 0..1, given)?;
        let (slots, plain_faces) = shape(given[0].integer()).unwrap_or_default();
        // Each cut opens two faces, and a hollow, which is the fourth value, one.
        let cuts = slots
            .iter()
            .zip(given)
            .filter(|(slot, value)| matches!(slot.range, Range::Span) && **value != slot.default);
        let is_hollow = given.get(3).is_some_and(|hollow| hollow.float() > 0.0);
        simulator[prim].faces = plain_faces + 2 * cuts.count() as u16 + u16::from(is_hollow);
    }
    stored::reset(simulator, prim, PRIM_SLICE);
    stored::reset(simulator, prim, PRIM_FLEXIBLE);
    Ok(())
}

/// A material that is set drops the overrides of the last, except for the placing of textures.
fn drop_overrides(simulator: &mut Simulator, prim: PrimId, face: i32) -> Result<()> {
    let mut cleared = [Setting::Text(""); MOST_VALUES];
    cleared[1..PLACING_END].fill(Setting::Unset);
    OVERRIDES.map(Rule::named).into_iter().try_for_each(|rule| {
        let faces = stored::faces(&simulator[prim], face);
        stored::put(simulator, prim, rule, faces, &cleared[..rule.slots.len()])
    })
}

/// An override of the base colour and one of its alpha go together. This gives the default to either that is missing.
pub fn couple_base_color(simulator: &mut Simulator, me: Me, link: i32, face: i32) -> Result<()> {
    let rule = Rule::named(PRIM_GLTF_BASE_COLOR);
    for prim in simulator.linked_prims(me.prim, link) {
        for face in stored::faces(&simulator[prim], face) {
            let lacks =
                |place| stored::value(&simulator[prim], rule.number, face, place) == Setting::Text("");
            let mut given = Given::default();
            match (lacks(PLACING_END), lacks(PLACING_END + 1)) {
                (true, false) => given[PLACING_END] = Setting::Vector(Vector::new(1.0, 1.0, 1.0)),
                (false, true) => given[PLACING_END + 1] = Setting::Float(1.0),
                _ => {}
            }
            stored::put(simulator, prim, rule, face..face + 1, &given[..rule.slots.len()])?;
        }
    }
    Ok(())
}

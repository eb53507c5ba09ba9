//! Media on a face. It is kept and read back, and nothing is fetched.

use lunatik_base::Result;
use lunatik_engine::{ListRef, ValueRef};
use lunatik_lso::Value;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Prim, PrimId, Row, Setting};

use super::slots::{Range, Slot, lend};
use super::{changes, stored};
use crate::rules::{chat, quota};
use crate::simulator::{Me, Simulator};

const SETTINGS: usize = PRIM_MEDIA_PARAM_MAX as usize + 1;
const ALL_PEOPLE: i32 = PRIM_MEDIA_PERM_OWNER | PRIM_MEDIA_PERM_GROUP | PRIM_MEDIA_PERM_ANYONE;
const FACE_FUEL: usize = 100;

/// By `PRIM_MEDIA_` constant.
type Given<'a> = [Setting<&'a str>; SETTINGS];

fn slot(setting: i32) -> Option<Slot> {
    Some(match setting {
        PRIM_MEDIA_CONTROLS => Slot::new(Range::Integer(0, 1)),
        PRIM_MEDIA_CURRENT_URL | PRIM_MEDIA_HOME_URL => {
            Slot::new(Range::Text(PRIM_MEDIA_MAX_URL_LENGTH as usize))
        }
        PRIM_MEDIA_WIDTH_PIXELS => Slot::new(Range::Integer(0, PRIM_MEDIA_MAX_WIDTH_PIXELS)),
        PRIM_MEDIA_HEIGHT_PIXELS => Slot::new(Range::Integer(0, PRIM_MEDIA_MAX_HEIGHT_PIXELS)),
        PRIM_MEDIA_WHITELIST => Slot::new(Range::Text(PRIM_MEDIA_MAX_WHITELIST_SIZE as usize)),
        PRIM_MEDIA_PERMS_INTERACT | PRIM_MEDIA_PERMS_CONTROL => {
            Slot::new(Range::Integer(0, ALL_PEOPLE)).or(Setting::Integer(ALL_PEOPLE))
        }
        0..=PRIM_MEDIA_PARAM_MAX => Slot::new(Range::Boolean),
        _ => return None,
    })
}

/// A face that has no media has no value.
fn value(prim: &Prim, face: i32, setting: i32) -> Option<Setting<&str>> {
    let (row, slot) = (prim.extras.media.row(face), slot(setting)?);
    row.reaches(1).then(|| row.get(setting as usize).or(slot.default))
}

/// The settings of a list, or else the `STATUS_` constant of what is wrong with it.
fn parse<'a>(simulator: &mut Simulator, me: Me, list: ListRef<'a>) -> std::result::Result<Given<'a>, i32> {
    let (mut given, mut items) = (Given::default(), list.iter());
    while let Some(first) = items.next() {
        let ValueRef::Integer(setting) = first else { return Err(STATUS_MALFORMED_PARAMS) };
        let (slot, value) = slot(setting).zip(items.next()).ok_or(STATUS_MALFORMED_PARAMS)?;
        let clean = slot.clean(value).ok_or(STATUS_TYPE_MISMATCH)?;
        let is_within = match (slot.range, value) {
            (Range::Integer(..), ValueRef::Integer(integer)) => integer == clean.integer(),
            (Range::Text(most), ValueRef::String(text) | ValueRef::Key(text)) => {
                let is_short = text.split(',').count() <= PRIM_MEDIA_MAX_WHITELIST_COUNT as usize;
                text.len() <= most && (is_short || setting != PRIM_MEDIA_WHITELIST)
            }
            _ => true,
        };
        if !is_within {
            if matches!(setting, PRIM_MEDIA_WIDTH_PIXELS | PRIM_MEDIA_HEIGHT_PIXELS) {
                let most = PRIM_MEDIA_MAX_WIDTH_PIXELS;
                chat::complain(simulator, me, format!("media must be from 0 to {most} pixels wide and high"));
            }
            return Err(STATUS_BOUNDS_ERROR);
        }
        given[setting as usize] = clean;
    }
    Ok(given)
}

/// Makes a change to each face that is named, which says whether it was one. Gives a `STATUS_` constant.
fn change_faces(
    simulator: &mut Simulator,
    me: Me,
    (link, face): (i32, i32),
    mut change: impl FnMut(&mut Simulator, PrimId, i32) -> Result<bool>,
) -> Result<i32> {
    let mut status = STATUS_NOT_FOUND;
    for prim in simulator.linked_prims(me.prim, link) {
        for face in stored::faces(&simulator[prim], face) {
            simulator.spend(FACE_FUEL);
            status = STATUS_OK;
            if change(simulator, prim, face as i32)? {
                changes::note(simulator, prim, CHANGED_MEDIA);
            }
        }
    }
    Ok(status)
}

/// Gives a `STATUS_` constant. A bad list changes nothing.
pub fn set(simulator: &mut Simulator, me: Me, link: i32, face: i32, list: ListRef) -> Result<i32> {
    let given = match parse(simulator, me, list) {
        Ok(given) => given,
        Err(status) => return Ok(status),
    };
    let settings = || (0..).zip(given).filter(|(_, value)| value.is_set());
    change_faces(simulator, me, (link, face), |simulator, prim, face| {
        let is_new = !simulator[prim].extras.media.row(face).reaches(SETTINGS);
        if !is_new && settings().all(|(setting, new)| value(&simulator[prim], face, setting) == Some(new)) {
            return Ok(false);
        }
        let row_bytes = if is_new { Row::bytes_of(SETTINGS) } else { 0 };
        quota::demand(simulator, prim.object, row_bytes)?;
        let row = simulator[prim].extras.media.row_mut(face, SETTINGS);
        let text_bytes: usize = settings().map(|(setting, new)| row.set(setting as usize, new)).sum();
        simulator.charge(prim.object, row_bytes + text_bytes);
        Ok(true)
    })
}

/// Gives a `STATUS_` constant.
pub fn clear(simulator: &mut Simulator, me: Me, link: i32, face: i32) -> Result<i32> {
    change_faces(simulator, me, (link, face), |simulator, prim, face| {
        let has_media = simulator[prim].extras.media.row(face).reaches(1);
        if has_media {
            simulator[prim].extras.media.remove(face);
        }
        Ok(has_media)
    })
}

/// The settings of a list, in its order.
pub fn get(prim: &Prim, face: i32, wanted: ListRef) -> Vec<Value> {
    // A long text that is asked for many times is copied once.
    let (mut copies, mut found) = (<[Option<Value>; SETTINGS]>::default(), Vec::new());
    for item in wanted.iter().filter(|_| !stored::faces(prim, face).is_empty()) {
        if let ValueRef::Integer(setting) = item
            && let Some(value) = value(prim, face, setting)
        {
            let copy = &mut copies[setting as usize];
            if copy.is_none() {
                lend(value, &mut |value| *copy = Some(value.to_value()));
            }
            found.extend(copy.clone());
        }
    }
    found
}

/// Gives a prim that is in no world yet media on a face, with those settings. What does not suit is left out.
pub fn restore<'a>(prim: &mut Prim, face: i32, settings: impl IntoIterator<Item = (i32, &'a Value)>) {
    let row = prim.extras.media.row_mut(face, SETTINGS);
    for (setting, value) in settings {
        if let Some(clean) = slot(setting).and_then(|slot| slot.clean(value.into())) {
            row.set(setting as usize, clean);
        }
    }
}

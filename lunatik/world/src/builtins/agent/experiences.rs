//! The region's one experience, which every script belongs to.
//!
//! An avatar that has neither joined nor blocked it joins when asked, unless it denies every request.

use lunatik_base::Result;
use lunatik_lso::lsl::*;
use lunatik_lso::{Event, Value};
use lunatik_world_model::Key;

use crate::rules::{avatars, permissions};
use crate::simulator::{Me, Simulator};
use crate::table::Table;

const GRANTED: i32 = PERMISSION_TAKE_CONTROLS
    | PERMISSION_TRIGGER_ANIMATION
    | PERMISSION_ATTACH
    | PERMISSION_TRACK_CAMERA
    | PERMISSION_CONTROL_CAMERA
    | PERMISSION_TELEPORT;

pub(super) fn define(table: &mut Table) {
    table.modelled("llRequestExperiencePermissions", request);
    table.modelled("llAgentInExperience", has_joined);
    table.modelled("llGetExperienceDetails", details);
    table.modelled("llGetExperienceList", |simulator: &mut Simulator, me: Me, key: Key| {
        has_joined(simulator, me, key).then(|| vec![Value::from(experience_key())])
    });
}

fn experience_key() -> Key {
    Key::for_name("the experience")
}

fn request(simulator: &mut Simulator, me: Me, key: Key, _name: &str) {
    let refusal = match simulator.present_avatar(key) {
        _ if simulator.region().experience.is_none() => XP_ERROR_NO_EXPERIENCE,
        None => XP_ERROR_INVALID_PARAMETERS,
        Some(avatar) if simulator[avatar].experience.or(simulator[avatar].grants) == Some(false) => {
            XP_ERROR_NOT_PERMITTED
        }
        Some(avatar) => {
            simulator[avatar].experience = Some(true);
            permissions::withdraw(simulator, me.script);
            permissions::set(simulator, me.script, key, GRANTED);
            return simulator.post(me.script, Event::EXPERIENCE_PERMISSIONS, [key.into()]);
        }
    };
    simulator.post(me.script, Event::EXPERIENCE_PERMISSIONS_DENIED, [key.into(), refusal.into()]);
}

fn has_joined(simulator: &mut Simulator, _: Me, key: Key) -> bool {
    simulator.present_avatar(key).is_some_and(|avatar| avatars::is_in_experience(simulator, avatar))
}

fn details(simulator: &mut Simulator, _: Me, key: Key) -> Result<Vec<Value>> {
    let own = experience_key();
    let Some(name) = simulator.region().experience.clone().filter(|_| key.is_null() || key == own) else {
        return Ok(Vec::new());
    };
    let owner = avatars::owner(simulator).map(|owner| simulator[owner].key)?;
    Ok(vec![name.into(), owner.into(), own.into(), XP_ERROR_NONE.into(), "no error".into(), Key::NULL.into()])
}

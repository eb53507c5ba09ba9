//! Animating an avatar, and overriding the animations of its states.

use lunatik_lso::Value;
use lunatik_lso::lsl::{PERMISSION_OVERRIDE_ANIMATIONS, PERMISSION_TRIGGER_ANIMATION};
use lunatik_world_model::{AvatarId, Key, Text};

use crate::rules::chat::complain;
use crate::rules::{animations, permissions};
use crate::simulator::{Me, Simulator};
use crate::table::Table;

pub(super) fn define(table: &mut Table) {
    table.modelled("llStartAnimation", start);
    table.modelled("llStopAnimation", stop);
    table.modelled("llGetAnimationList", list);
    table.modelled("llSetAnimationOverride", set_override);
    table.modelled("llResetAnimationOverride", reset_override);
    table.modelled("llGetAnimationOverride", get_override);
}

fn start(simulator: &mut Simulator, me: Me, name: &str) {
    if let Some(avatar) = permissions::holder(simulator, me, PERMISSION_TRIGGER_ANIMATION, "llStartAnimation")
    {
        let animation = animations::find(simulator, me, name);
        animations::start(simulator, avatar, animation);
    }
}

fn stop(simulator: &mut Simulator, me: Me, name: &str) {
    if let Some(avatar) = permissions::holder(simulator, me, PERMISSION_TRIGGER_ANIMATION, "llStopAnimation")
    {
        animations::stop_named(simulator, avatar, name);
    }
}

fn list(simulator: &mut Simulator, _: Me, key: Key) -> Option<Vec<Value>> {
    Some(simulator[simulator.present_avatar(key)?].animations.iter().map(|it| it.asset.into()).collect())
}

/// The avatar who has granted one of the permissions, if the state is one. Otherwise the mistake is reported.
fn granter(simulator: &mut Simulator, me: Me, wanted: i32, builtin: &str, state: &str) -> Option<AvatarId> {
    let avatar = permissions::holder(simulator, me, wanted, builtin)?;
    if animations::default_of(state).is_none() {
        complain(simulator, me, format!("{builtin}: '{state}' is no animation state"));
        return None;
    }
    Some(avatar)
}

fn set_override(simulator: &mut Simulator, me: Me, state: &str, name: &str) {
    if let Some(avatar) =
        granter(simulator, me, PERMISSION_OVERRIDE_ANIMATIONS, "llSetAnimationOverride", state)
    {
        let animation = animations::find(simulator, me, name);
        simulator[avatar].overrides.insert(state.into(), animation);
        animations::follow_state(simulator, avatar);
    }
}

fn reset_override(simulator: &mut Simulator, me: Me, state: &str) {
    let one = if state == "ALL" { "Standing" } else { state };
    if let Some(avatar) =
        granter(simulator, me, PERMISSION_OVERRIDE_ANIMATIONS, "llResetAnimationOverride", one)
    {
        simulator[avatar].overrides.retain(|overridden, _| state != "ALL" && **overridden != *state);
        animations::follow_state(simulator, avatar);
    }
}

fn get_override(simulator: &mut Simulator, me: Me, state: &str) -> Option<Text> {
    let either = PERMISSION_OVERRIDE_ANIMATIONS | PERMISSION_TRIGGER_ANIMATION;
    let avatar = granter(simulator, me, either, "llGetAnimationOverride", state)?;
    let set = simulator[avatar].overrides.get(state).map(|animation| animation.name.clone());
    set.or_else(|| animations::default_of(state).map(Text::from))
}

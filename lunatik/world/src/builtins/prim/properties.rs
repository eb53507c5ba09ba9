//! What a prim has as a whole: names, texts, status, camera and animations.

use lunatik_base::Result;
use lunatik_engine::ValueRef;
use lunatik_lso::lsl::*;
use lunatik_lso::{Event, Value};
use lunatik_world_model::{Key, Text, Vector};

use crate::rules::prim::{clamp, status, write};
use crate::rules::{animations, chat, labels};
use crate::simulator::{Me, Simulator};
use crate::supervisor::Supervisor;
use crate::table::{Kind, Table};

const MOST_ANIMATIONS: usize = 30;
const MENU_CHARACTERS: usize = 9;
const CAMERA_METRES: f32 = 500.0;

pub(super) fn define(table: &mut Table) {
    table.text("llGetObjectName", |world, me| &world[me.prim].name);
    table.text("llGetObjectDesc", |world, me| &world[me.prim].extras.description);
    table.modelled("llSetObjectName", |simulator: &mut Simulator, me: Me, name: &str| {
        labels::set_name(simulator, me.prim, name);
    });
    table.modelled("llSetObjectDesc", |simulator: &mut Simulator, me: Me, description: &str| {
        labels::set_description(simulator, me.prim, description);
    });
    // Their arguments are their rules' values.
    for (name, rule) in [("llSetText", PRIM_TEXT), ("llTargetOmega", PRIM_OMEGA)] {
        table.untyped(Kind::Modelled, name, move |simulator, me, caller| {
            let mut values = [ValueRef::Integer(0); 3];
            values.iter_mut().zip(caller.arguments()).for_each(|(value, argument)| *value = argument);
            write::own(simulator, me, rule, &values)
        });
    }
    table.modelled("llSetClickAction", set_click_action);
    table.modelled("llGetStatus", |simulator: &mut Simulator, me: Me, bits: i32| {
        status::get(simulator, me.prim, bits)
    });
    table.modelled("llSetStatus", |simulator: &mut Simulator, me: Me, bits: i32, is_on: bool| {
        status::set(simulator, me.prim, bits, is_on);
    });
    table.modelled("llSetTouchText", |simulator: &mut Simulator, me: Me, text: &str| {
        simulator[me.prim].extras.touch_text = menu_text(text);
    });
    table.modelled("llSetSitText", |simulator: &mut Simulator, me: Me, text: &str| {
        simulator[me.prim].extras.sit_text = menu_text(text);
    });
    table.modelled("llSetCameraEyeOffset", |simulator: &mut Simulator, me: Me, eye: Vector| {
        simulator[me.prim].extras.camera_eye = camera_offset(eye);
    });
    table.modelled("llSetCameraAtOffset", |simulator: &mut Simulator, me: Me, at: Vector| {
        simulator[me.prim].extras.camera_at = camera_offset(at);
    });
    table.modelled(
        "llSetLinkCamera",
        |simulator: &mut Simulator, me: Me, link: i32, eye: Vector, at: Vector| {
            for prim in simulator.linked_prims(me.prim, link) {
                simulator.spend(write::PRIM_FUEL);
                let extras = &mut *simulator[prim].extras;
                (extras.camera_eye, extras.camera_at) = (camera_offset(eye), camera_offset(at));
            }
        },
    );
    table.modelled("llStartObjectAnimation", start_animation);
    table.modelled("llStopObjectAnimation", stop_animation);
    table.modelled("llGetObjectAnimationNames", |simulator: &mut Simulator, me: Me| {
        simulator[me.prim].extras.animations.iter().cloned().map(Value::from).collect::<Vec<_>>()
    });
}

/// A prim cannot be paid unless a script in it or in its root handles `money`, in any LSL state.
fn set_click_action(supervisor: &mut Supervisor, me: Me, action: i32) -> Result<()> {
    let takes_money = || {
        let mut scripts = [me.prim, me.prim.root()].into_iter().flat_map(|prim| &supervisor[prim].scripts);
        scripts.any(|resident| {
            let handles = supervisor.inspect(resident.script, |it| {
                it.script.program().image().states().iter().any(|state| state.handler(Event::MONEY).is_some())
            });
            handles == Some(true)
        })
    };
    let action = if action == CLICK_ACTION_PAY && !takes_money() { CLICK_ACTION_NONE } else { action };
    write::own(supervisor, me, PRIM_CLICK_ACTION, &[ValueRef::Integer(action)])
}

fn menu_text(text: &str) -> Option<Text> {
    let end = text.char_indices().nth(MENU_CHARACTERS).map_or(text.len(), |(index, _)| index);
    (end > 0).then(|| text[..end].into())
}

fn camera_offset(offset: Vector) -> Vector {
    offset.map(|metres| clamp(metres, -CAMERA_METRES, CAMERA_METRES))
}

fn start_animation(simulator: &mut Simulator, me: Me, name: &str) {
    let prim = &simulator[me.prim];
    let playing = &prim.extras.animations;
    if prim.inventory.find_kind(name, INVENTORY_ANIMATION).is_none() && !animations::is_built_in(name) {
        chat::complain_of_lack(simulator, me, "animation", name);
    } else if playing.len() < MOST_ANIMATIONS && !playing.iter().any(|it| &**it == name) {
        simulator.charge(me.object(), size_of::<Text>() + name.len());
        simulator[me.prim].extras.animations.push(name.into());
    }
}

/// It takes a name or an asset's key.
fn stop_animation(simulator: &mut Simulator, me: Me, name: &str) {
    let (prim, key) = (&simulator[me.prim], Key::parse(name));
    let is_meant = |it: &Text| &**it == name || prim.inventory.find(it).is_some_and(|item| item.key == key);
    if let Some(index) = prim.extras.animations.iter().position(is_meant) {
        simulator[me.prim].extras.animations.remove(index);
    }
}

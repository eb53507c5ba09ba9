//! How a prim's faces look: colours, textures and materials.

use lunatik_base::Result;
use lunatik_engine::{ListRef, ValueRef};
use lunatik_lso::Value;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Prim, Setting, TextureAnimation, Vector};

use crate::rules::chat::complain;
use crate::rules::prim::{Rule, read, stored, write};
use crate::simulator::{Me, Simulator};
use crate::table::{Kind, Table};

/// Each override, with the rule that it is part of and its place there. The first two go together.
const OVERRIDES: [(i32, (i32, usize)); 8] = [
    (OVERRIDE_GLTF_BASE_COLOR_FACTOR, (PRIM_GLTF_BASE_COLOR, 4)),
    (OVERRIDE_GLTF_BASE_ALPHA, (PRIM_GLTF_BASE_COLOR, 5)),
    (OVERRIDE_GLTF_BASE_ALPHA_MODE, (PRIM_GLTF_BASE_COLOR, 6)),
    (OVERRIDE_GLTF_BASE_ALPHA_MASK, (PRIM_GLTF_BASE_COLOR, 7)),
    (OVERRIDE_GLTF_BASE_DOUBLE_SIDED, (PRIM_GLTF_BASE_COLOR, 8)),
    (OVERRIDE_GLTF_METALLIC_FACTOR, (PRIM_GLTF_METALLIC_ROUGHNESS, 4)),
    (OVERRIDE_GLTF_ROUGHNESS_FACTOR, (PRIM_GLTF_METALLIC_ROUGHNESS, 5)),
    (OVERRIDE_GLTF_EMISSIVE_FACTOR, (PRIM_GLTF_EMISSIVE, 4)),
];

pub(super) fn define(table: &mut Table) {
    for (name, part) in [
        ("llSetColor", (PRIM_COLOR, 0)),
        ("llSetLinkColor", (PRIM_COLOR, 0)),
        ("llSetAlpha", (PRIM_COLOR, 1)),
        ("llSetLinkAlpha", (PRIM_COLOR, 1)),
        ("llSetTexture", (PRIM_TEXTURE, 0)),
        ("llSetLinkTexture", (PRIM_TEXTURE, 0)),
        ("llRotateTexture", (PRIM_TEXTURE, 3)),
        ("llSetRenderMaterial", (PRIM_RENDER_MATERIAL, 0)),
        ("llSetLinkRenderMaterial", (PRIM_RENDER_MATERIAL, 0)),
    ] {
        // Each takes a value and a face, after a link number or without one.
        table.untyped(Kind::Modelled, name, move |simulator, me, caller| {
            let mut last = [ValueRef::Integer(LINK_THIS); 3];
            caller.arguments().for_each(|argument| last = [last[1], last[2], argument]);
            let [ValueRef::Integer(link), value, ValueRef::Integer(face)] = last else { return Ok(()) };
            write::part(simulator, me, link, part, face, &[value])
        });
    }
    for (name, place) in [("llScaleTexture", 1), ("llOffsetTexture", 2)] {
        table.modelled(name, move |simulator: &mut Simulator, me: Me, u: f32, v: f32, face: i32| {
            write::part(
                simulator,
                me,
                LINK_THIS,
                (PRIM_TEXTURE, place),
                face,
                &[ValueRef::Vector([u, v, 0.0])],
            )
        });
    }
    table.modelled("llSetLinkGLTFOverrides", set_overrides);

    // Of all sides, these read the first. The last value is for a face that does not exist.
    for (name, rule, place, missing) in [
        ("llGetTexture", PRIM_TEXTURE, 0, Value::String(NULL_KEY.into())),
        ("llGetTextureScale", PRIM_TEXTURE, 1, Value::Vector([1.0, 1.0, 0.0])),
        ("llGetTextureOffset", PRIM_TEXTURE, 2, Value::Vector([0.0; 3])),
        ("llGetTextureRot", PRIM_TEXTURE, 3, Value::Float(0.0)),
        ("llGetRenderMaterial", PRIM_RENDER_MATERIAL, 0, Value::String(NULL_KEY.into())),
    ] {
        table.modelled(name, move |simulator: &mut Simulator, me: Me, face: i32| {
            let face = if face == ALL_SIDES { 0 } else { face };
            let items = simulator[me.prim].inventory.len();
            simulator.spend(items);
            read::value(simulator, me.prim.into(), Rule::named(rule), face, place)
                .unwrap_or_else(|| missing.clone())
        });
    }
    // Of all sides, the mean.
    table.modelled("llGetColor", |simulator: &mut Simulator, me: Me, face: i32| {
        let colors = on_faces(&simulator[me.prim], PRIM_COLOR, face, 0).map(Setting::vector);
        let count = colors.len().max(1);
        colors.fold(Vector::ZERO, |sum, color| sum + color) / count as f32
    });
    // Of all sides, the sum.
    table.modelled("llGetAlpha", |simulator: &mut Simulator, me: Me, face: i32| {
        let alphas = on_faces(&simulator[me.prim], PRIM_COLOR, face, 1).map(Setting::float);
        alphas.reduce(|sum, alpha| sum + alpha).unwrap_or(1.0)
    });
    table.modelled("llIsLinkGLTFMaterial", |simulator: &mut Simulator, me: Me, link: i32, face: i32| {
        let prim = &simulator[simulator.link(me.prim, link)?.prim()?];
        let mut materials = on_faces(prim, PRIM_RENDER_MATERIAL, face, 0);
        Some(materials.len() > 0 && materials.all(|material| !material.asset().is_null()))
    });
    table.getter("llGetNumberOfSides", |world, me| stored::face_count(&world[me.prim]) as i32);
    table.modelled("llGetLinkNumberOfSides", |simulator: &mut Simulator, me: Me, link: i32| {
        Some(stored::face_count(&simulator[simulator.link(me.prim, link)?.prim()?]) as i32)
    });
    for name in ["llSetTextureAnim", "llSetLinkTextureAnim"] {
        table.untyped(Kind::Modelled, name, |simulator, me, caller| {
            let mut last = [ValueRef::Integer(LINK_THIS); 8];
            caller.arguments().for_each(|argument| {
                last.rotate_left(1);
                last[7] = argument;
            });
            animate(simulator, me, last);
            Ok(())
        });
    }
}

fn on_faces(prim: &Prim, rule: i32, face: i32, place: usize) -> impl ExactSizeIterator<Item = Setting<&str>> {
    stored::faces(prim, face).map(move |face| stored::value(prim, rule, face, place))
}

fn set_overrides(simulator: &mut Simulator, me: Me, link: i32, face: i32, list: ListRef) -> Result<()> {
    // Only the last value of each override is set, so the work does not grow with the list.
    let mut given = [None; OVERRIDES.len()];
    for index in (0..list.len()).step_by(2) {
        let is_named = |number| matches!(list.get(index), Some(ValueRef::Integer(it)) if it == number);
        let known = OVERRIDES.iter().position(|it| is_named(it.0)).zip(list.get(index + 1));
        let Some((which, value)) = known.filter(|&(which, value)| write::suits(OVERRIDES[which].1, value))
        else {
            let problem = "is unknown, or its value has the wrong type";
            complain(simulator, me, format!("llSetLinkGLTFOverrides: the rule at index {index} {problem}"));
            break;
        };
        given[which] = Some(value);
    }
    for ((_, part), value) in OVERRIDES.into_iter().zip(given) {
        value.map_or(Ok(()), |value| write::part(simulator, me, link, part, face, &[value]))?;
    }
    let is_override = |it: &ValueRef| !matches!(it, ValueRef::String(_) | ValueRef::Key(_));
    match given[..2].iter().flatten().any(is_override) {
        true => write::couple_base_color(simulator, me, link, face),
        false => Ok(()),
    }
}

/// The arguments are those of llSetLinkTextureAnim.
fn animate(simulator: &mut Simulator, me: Me, arguments: [ValueRef; 8]) {
    use ValueRef::{Float, Integer};
    let [
        Integer(link),
        Integer(mode),
        Integer(face),
        Integer(columns),
        Integer(rows),
        Float(start),
        Float(length),
        Float(rate),
    ] = arguments
    else {
        return;
    };
    let [columns, rows] = [columns, rows].map(|frames| frames.clamp(0, 255));
    let animation =
        (mode & ANIM_ON != 0).then_some(TextureAnimation { mode, face, columns, rows, start, length, rate });
    for prim in simulator.linked_prims(me.prim, link) {
        simulator.spend(write::PRIM_FUEL);
        if animation.is_some() || simulator[prim].extras.texture_animation.is_some() {
            simulator[prim].extras.texture_animation = animation.clone().map(Box::new);
        }
    }
}

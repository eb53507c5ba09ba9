//! The `PRIM_` rules: the values that each takes, and the `changed` event that it raises.

use lunatik_lso::lsl::*;
use lunatik_world_model::{Key, Setting, Vector};

use super::slots::{Range, Slot};

/// The most values that a rule takes.
pub(super) const MOST_VALUES: usize = ROUND.len();
/// Where the placing of a texture ends, among the values of a rule that has one.
pub(super) const PLACING_END: usize = 4;

pub struct Rule {
    pub number: i32,
    pub name: &'static str,
    /// Whether a face's number comes first.
    pub is_per_face: bool,
    /// The `CHANGED_` bit that it raises, if any.
    pub(super) change: i32,
    /// For `PRIM_TYPE`, those of a box.
    pub(super) slots: &'static [Slot],
}

const fn integer(low: i32, high: i32) -> Slot {
    Slot::new(Range::Integer(low, high))
}

const fn float(low: f32, high: f32) -> Slot {
    Slot::new(Range::Float(low, high))
}

const fn vector(low: f32, high: f32) -> Slot {
    Slot::new(Range::Vector(low, high))
}

const fn flat(low: f32, high: f32) -> Slot {
    Slot::new(Range::Flat(low, high))
}

const INTEGER: Slot = integer(i32::MIN, i32::MAX);
const FLOAT: Slot = float(f32::MIN, f32::MAX);
const VECTOR: Slot = vector(f32::MIN, f32::MAX);
const ROTATION: Slot = Slot::new(Range::Rotation);
const BOOLEAN: Slot = Slot::new(Range::Boolean);
const BYTE: Slot = integer(0, 255);
const UNIT: Slot = float(0.0, 1.0);
const POINT: Slot = vector(-1e6, 1e6);
const COLOR: Slot = vector(0.0, 1.0);
const WHITE: Slot = COLOR.or(Setting::Vector(Vector::new(1.0, 1.0, 1.0)));
/// It is cut when it is set.
const LABEL: Slot = Slot::new(Range::Text(usize::MAX));

const MAP: Slot = Slot::new(Range::Asset(INVENTORY_TEXTURE, "texture"));
const PLYWOOD: Setting<&str> = Setting::Asset(Key::from_bits(0x89556747_24cb_43ed_920b_47caed15465f));
const WHOLE_SIZE: Setting<&str> = Setting::Vector(Vector::new(1.0, 1.0, 0.0));
const REPEATS: Slot = flat(-10_000.0, 10_000.0).or(WHOLE_SIZE);
const OFFSETS: Slot = flat(-1.0, 1.0);
/// Normal and specular maps have no negative offsets or angles.
const MAP_OFFSETS: Slot = flat(0.0, 1.0);
const MAP_ANGLE: Slot = float(0.0, f32::MAX);

const SPAN: Slot = Slot::new(Range::Span);
const HOLLOW: Slot = float(0.0, 0.95);
const SIGNED: Slot = flat(-1.0, 1.0);
const HALF: Slot = flat(-0.5, 0.5);
const STRAIGHT: &[Slot] = &[INTEGER, INTEGER, SPAN, HOLLOW, HALF, flat(0.0, 2.0).or(WHOLE_SIZE), HALF];
const SPHERE: &[Slot] = &[INTEGER, INTEGER, SPAN, HOLLOW, SIGNED, SPAN];
#[rustfmt::skip]
const ROUND: &[Slot] = &[
    INTEGER, INTEGER, SPAN, HOLLOW, SIGNED, flat(0.05, 1.0), HALF, SPAN, SIGNED,
    float(1.0, 4.0), float(-1.0, 1.0), float(-0.95, 0.95),
];

/// The values of a `PRIM_TYPE_` constant, itself included, and its faces while it is neither cut nor hollow.
pub(super) fn shape(kind: i32) -> Option<(&'static [Slot], u16)> {
    Some(match kind {
        PRIM_TYPE_BOX => (STRAIGHT, 6),
        PRIM_TYPE_CYLINDER => (STRAIGHT, 3),
        PRIM_TYPE_PRISM => (STRAIGHT, 5),
        PRIM_TYPE_SPHERE => (SPHERE, 1),
        PRIM_TYPE_TORUS => (ROUND, 1),
        PRIM_TYPE_TUBE => (ROUND, 4),
        PRIM_TYPE_RING => (ROUND, 3),
        PRIM_TYPE_SCULPT => (&[INTEGER, MAP, INTEGER], 1),
        _ => return None,
    })
}

/// The overrides of a material: a texture with its placing, and then these. Any may be left out.
macro_rules! overrides {
    ($($slot:expr),*) => {
        &[MAP.optional(), REPEATS.optional(), OFFSETS.optional(), FLOAT.optional(), $($slot.optional()),*]
    };
}

macro_rules! rules {
    ($($is_per_face:literal, $change:expr => { $($name:ident: $slots:expr,)* })*) => {
        impl Rule {
            #[inline]
            pub fn of(number: i32) -> Option<&'static Self> {
                match number {
                    $($($name => Some(const {
                        &Self { number: $name, name: stringify!($name), is_per_face: $is_per_face, change: $change, slots: $slots }
                    }),)*)*
                    _ => None,
                }
            }
        }
    };
}

// Each group says whether its rules are for a face, and what they raise.
rules! {
    false, 0 => {
        PRIM_NAME: &[LABEL],
        PRIM_DESC: &[LABEL],
        PRIM_POSITION: &[POINT],
        PRIM_POS_LOCAL: &[POINT],
        PRIM_ROTATION: &[ROTATION],
        PRIM_ROT_LOCAL: &[ROTATION],
        PRIM_SIZE: &[VECTOR],
        PRIM_PHYSICS: &[BOOLEAN],
        PRIM_PHANTOM: &[BOOLEAN],
        PRIM_TEMP_ON_REZ: &[BOOLEAN],
        PRIM_ALLOW_UNSIT: &[BOOLEAN],
        PRIM_SCRIPTED_SIT_ONLY: &[BOOLEAN],
        PRIM_SIT_FLAGS: &[INTEGER],
        PRIM_SIT_TARGET: &[BOOLEAN, VECTOR, ROTATION],
        PRIM_DAMAGE: &[FLOAT, INTEGER],
        PRIM_HEALTH: &[FLOAT],
        PRIM_TEXT: &[Slot::new(Range::Text(254)), COLOR, UNIT.or(Setting::Float(1.0))],
        PRIM_POINT_LIGHT: &[BOOLEAN, COLOR, UNIT, float(0.1, 20.0), float(0.01, 2.0)],
        PRIM_PROJECTOR: &[MAP, float(0.0, 3.0), float(-20.0, 20.0), UNIT],
        PRIM_REFLECTION_PROBE: &[BOOLEAN, float(0.0, 100.0), float(0.0, 1024.0), INTEGER],
        PRIM_OMEGA: &[VECTOR, FLOAT, FLOAT],
        PRIM_MATERIAL: &[integer(0, 7).or(Setting::Integer(PRIM_MATERIAL_WOOD))],
        PRIM_PHYSICS_SHAPE_TYPE: &[integer(0, 2)],
        PRIM_CAST_SHADOWS: &[BOOLEAN.or(Setting::Integer(1))],
        PRIM_CLICK_ACTION: &[integer(0, 9)],
        PRIM_COLLISION_SOUND: &[Slot::new(Range::Asset(INVENTORY_SOUND, "sound")), UNIT],
        PRIM_FLEXIBLE: &[
            BOOLEAN, integer(0, 3), float(-10.0, 10.0), float(0.0, 10.0), float(0.0, 10.0), float(0.0, 10.0),
            vector(-10.0, 10.0),
        ],
    }
    false, CHANGED_SHAPE => {
        PRIM_TYPE: STRAIGHT,
        PRIM_SLICE: &[SPAN],
    }
    true, CHANGED_COLOR => {
        PRIM_COLOR: &[WHITE, Slot::new(Range::Byte).or(Setting::Float(1.0))],
    }
    true, CHANGED_TEXTURE => {
        PRIM_TEXTURE: &[MAP.or(PLYWOOD), REPEATS, OFFSETS, FLOAT],
        PRIM_NORMAL: &[MAP, REPEATS, MAP_OFFSETS, MAP_ANGLE],
        PRIM_SPECULAR: &[MAP, REPEATS, MAP_OFFSETS, MAP_ANGLE, WHITE, BYTE.or(Setting::Integer(51)), BYTE],
        PRIM_BUMP_SHINY: &[integer(0, 3), integer(0, 17)],
        PRIM_FULLBRIGHT: &[BOOLEAN],
        PRIM_TEXGEN: &[integer(0, 1)],
        PRIM_GLOW: &[UNIT],
        PRIM_ALPHA_MODE: &[integer(0, 3).or(Setting::Integer(PRIM_ALPHA_MODE_BLEND)), BYTE],
    }
    true, CHANGED_RENDER_MATERIAL => {
        PRIM_RENDER_MATERIAL: &[Slot::new(Range::Asset(INVENTORY_MATERIAL, "material"))],
        PRIM_GLTF_BASE_COLOR: overrides![COLOR, UNIT, integer(0, 2), UNIT, BOOLEAN],
        PRIM_GLTF_NORMAL: overrides![],
        PRIM_GLTF_METALLIC_ROUGHNESS: overrides![UNIT, UNIT],
        PRIM_GLTF_EMISSIVE: overrides![COLOR],
    }
}

impl Rule {
    /// For a number that the code names, as no script's need be a rule's.
    #[inline]
    pub fn named(number: i32) -> &'static Self {
        Self::of(number).expect("it is a PRIM_ rule")
    }

    /// The values that it takes if the first is that, which matters only for a shape.
    #[inline]
    pub(super) fn slots_after(&self, first: i32) -> Option<&'static [Slot]> {
        if self.number == PRIM_TYPE { Some(shape(first)?.0) } else { Some(self.slots) }
    }

    /// Whether it moves or turns. Only such a rule can be set on one who sits.
    #[inline]
    pub(super) fn is_move(&self) -> bool {
        matches!(self.number, PRIM_POSITION | PRIM_POS_LOCAL | PRIM_ROTATION | PRIM_ROT_LOCAL)
    }
}

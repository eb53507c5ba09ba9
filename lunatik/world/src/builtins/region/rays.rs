//! llCastRay, against the ground and the boxes of prims and avatars. A ray does not hit the box that it starts in.

use lunatik_engine::{ListRef, ValueRef};
use lunatik_lso::Value;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Key, ObjectId, Prim, Thing, Vector, World};

use crate::rules::chat::complain;
use crate::rules::prim::stored;
use crate::rules::{avatars, region};
use crate::simulator::{Me, Simulator};
use crate::table::Table;

const MOST_HITS: i32 = 256;
/// How far a prim may reach from its root: the longest link, and half the diagonal of the largest prim.
const OVERHANG_METRES: f32 = 110.0;
const EVERYTHING: i32 = RC_REJECT_AGENTS | RC_REJECT_PHYSICAL | RC_REJECT_NONPHYSICAL | RC_REJECT_LAND;
/// The fuel for each box that is tried.
const BOX_FUEL: usize = 80;

pub(super) fn define(table: &mut Table) {
    table.modelled("llCastRay", cast_ray);
}

struct Ray {
    from: Vector,
    path: Vector,
    /// `RC_REJECT_` bits.
    rejected: i32,
    sees_phantoms: bool,
}

struct Hit {
    /// How much of the path comes before it.
    share: f32,
    normal: Vector,
    /// The ground is none.
    thing: Option<Thing>,
}

fn has_shape(prim: &Prim) -> bool {
    stored::value(prim, PRIM_PHYSICS_SHAPE_TYPE, 0, 0).integer() != PRIM_PHYSICS_SHAPE_NONE
}

impl Ray {
    /// Where it enters a thing's box.
    fn enter(&self, world: &World, thing: Thing, size: Vector) -> Option<Hit> {
        let pose = world.pose(thing);
        let (start, step) =
            (((self.from - pose.position) / pose.rotation).members(), (self.path / pose.rotation).members());
        let (mut first, mut last, mut face) = (0.0, 1.0_f32, None);
        for (axis, half) in (size / 2.0).members().into_iter().enumerate() {
            if step[axis] != 0.0 {
                let side = half.copysign(step[axis]);
                let near = (-side - start[axis]) / step[axis];
                if near > first {
                    (first, face) = (near, Some(axis));
                }
                last = last.min((side - start[axis]) / step[axis]);
            } else if start[axis].abs() > half {
                return None;
            }
        }
        let (axis, mut normal) = (face.filter(|_| first <= last)?, [0.0; 3]);
        normal[axis] = -step[axis].signum();
        Some(Hit { share: first, normal: Vector::from(normal) * pose.rotation, thing: Some(thing) })
    }

    fn sees(&self, world: &World, object: ObjectId) -> bool {
        let extras = &world[object].extras;
        let kind = if extras.is_physical { RC_REJECT_PHYSICAL } else { RC_REJECT_NONPHYSICAL };
        let is_phantom = extras.is_phantom || extras.is_volume_detect;
        extras.wearer.is_none() && if is_phantom { self.sees_phantoms } else { self.rejected & kind == 0 }
    }

    fn ground(&self, world: &World) -> Option<Hit> {
        let share = (world.region().ground - self.from.z) / self.path.z;
        let is_hit = self.rejected & RC_REJECT_LAND == 0 && self.path.z < 0.0 && (0.0..=1.0).contains(&share);
        let hit = Hit { share, normal: Vector::new(0.0, 0.0, 1.0), thing: None };
        (is_hit && region::contains(self.from + self.path * share)).then_some(hit)
    }

    /// All that it hits, nearest first.
    fn cast(&self, simulator: &mut Simulator) -> Vec<Hit> {
        let (world, mut tried): (&World, _) = (simulator, 0);
        let avatars =
            world.avatars().filter(|&it| world[it].is_present && self.rejected & RC_REJECT_AGENTS == 0);
        let near =
            world.objects_near(self.from + self.path / 2.0, self.path.length() / 2.0 + OVERHANG_METRES);
        let prims = near.filter(|&object| self.sees(world, object)).flat_map(|object| world.prims(object));
        let boxes = prims.filter(|&it| has_shape(&world[it])).map(|it| (it.into(), world[it].size));
        let mut hits: Vec<_> = (boxes.chain(avatars.map(|it| (it.into(), avatars::size(&world[it])))))
            .inspect(|_| tried += 1)
            .filter_map(|(thing, size)| self.enter(world, thing, size))
            .chain(self.ground(world))
            .collect();
        let key = |hit: &Hit| hit.thing.map(|thing| world.key_of(thing));
        hits.sort_unstable_by(|a, b| a.share.total_cmp(&b.share).then_with(|| key(a).cmp(&key(b))));
        simulator.spend(BOX_FUEL * tried);
        hits
    }
}

fn cast_ray(simulator: &mut Simulator, me: Me, from: Vector, to: Vector, options: ListRef) -> Vec<Value> {
    let mut ray = Ray { from, path: to - from, rejected: 0, sees_phantoms: false };
    let (mut flags, mut most, mut items) = (0, 1, options.iter());
    while let Some(option) = items.next() {
        match (option, items.next()) {
            (ValueRef::Integer(RC_REJECT_TYPES), Some(ValueRef::Integer(bits))) => ray.rejected = bits,
            (ValueRef::Integer(RC_DETECT_PHANTOM), Some(ValueRef::Integer(sees))) => {
                ray.sees_phantoms = sees != 0
            }
            (ValueRef::Integer(RC_DATA_FLAGS), Some(ValueRef::Integer(bits))) => flags = bits,
            (ValueRef::Integer(RC_MAX_HITS), Some(ValueRef::Integer(count))) => {
                most = count.clamp(0, MOST_HITS)
            }
            _ => return vec![RCERR_UNKNOWN.into()],
        }
    }
    if ray.rejected & EVERYTHING == EVERYTHING && !ray.sees_phantoms {
        complain(simulator, me, "llCastRay: RC_REJECT_TYPES rejects everything");
        return vec![RCERR_UNKNOWN.into()];
    }
    let mut hits = if ray.path.length().is_finite() { ray.cast(simulator) } else { Vec::new() };
    hits.truncate(most as usize);
    let mut values = Vec::new();
    for &Hit { share, normal, thing } in &hits {
        let prim = thing.and_then(Thing::prim);
        let named = prim.filter(|_| flags & RC_GET_ROOT_KEY != 0).map(|prim| prim.root().into()).or(thing);
        values.push(named.map_or(Key::NULL, |thing| simulator.key_of(thing)).into());
        values.extend(
            (flags & RC_GET_LINK_NUM != 0).then(|| prim.map_or(0, |it| simulator.link_number(it)).into()),
        );
        values.push((from + ray.path * share).into());
        values.extend((flags & RC_GET_NORMAL != 0).then(|| normal.into()));
    }
    values.push((hits.len() as i32).into());
    values
}

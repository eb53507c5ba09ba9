//! Touches and collisions, as glue and tests bring them about.

use lunatik_base::Result;
use lunatik_world::Supervisor;
use lunatik_world::rules::{collisions, touches};
use lunatik_world_model::{AvatarId, PrimId, Thing, Touch, Vector, World};

use super::convert::{Fields, Present};
use super::members::Members;

type Gesture = fn(&mut Supervisor, AvatarId, PrimId, Touch);

pub(super) fn define(members: &mut Members) {
    let gestures: [(_, Gesture); 3] =
        [("touch", touches::click), ("press", touches::press), ("release", touches::release)];
    for (name, gesture) in gestures {
        members.method(
            name,
            move |world: &mut Supervisor,
                  Present(avatar): Present<AvatarId>,
                  Present(prim): Present<PrimId>,
                  how: Fields| {
                touch_of(world, prim, how).map(|touch| gesture(world, avatar, prim, touch))
            },
        );
    }
    members.method(
        "collide",
        |world: &mut Supervisor, Present(thing): Present<Thing>, Present(prim): Present<PrimId>| {
            collisions::collide(world, thing, prim);
        },
    );
}

/// Either of `st` and `uv` stands for the other.
fn touch_of(world: &World, prim: PrimId, mut how: Fields) -> Result<Touch> {
    let plain = touches::plain(world, prim);
    let face: Option<i32> = how.take("face", world)?;
    let mut vector = |name| how.take::<Option<Vector>>(name, world);
    let (st, uv) = (vector("st")?, vector("uv")?);
    Ok(Touch {
        face: face.unwrap_or(plain.face),
        st: st.or(uv).unwrap_or(plain.st),
        uv: uv.or(st).unwrap_or(plain.uv),
        position: vector("position")?.unwrap_or(plain.position),
        normal: vector("normal")?.unwrap_or(plain.normal),
        binormal: vector("binormal")?.unwrap_or(plain.binormal),
        grab: vector("grab")?.unwrap_or(plain.grab),
    })
}

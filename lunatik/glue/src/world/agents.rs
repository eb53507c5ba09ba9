//! What scripts read of an avatar, and what it does to them with keys, money, blows and mail.

use std::collections::BTreeMap;

use lunatik_base::Result;
use lunatik_world::Supervisor;
use lunatik_world::rules::{animations, avatars, camera, controls, damage, email, money};
use lunatik_world_model::{AvatarId, ObjectId, PrimId, Text, Thing, Vector};

use super::convert::{Fields, FromDatum, Present};
use super::datum::Datum;
use super::members::Members;
use super::region::as_text;

/// Lets glue set fields of an avatar, which `nil` puts back to their defaults.
macro_rules! setters {
    ($members:ident: $($field:ident),*) => {$(
        $members.set(stringify!($field), |world: &mut Supervisor, avatar: AvatarId, value: Option<_>| {
            world[avatar].$field = value.unwrap_or_default();
        });
    )*};
}

pub(super) fn define(members: &mut Members) {
    define_profile(members);
    define_motion(members);
    members.get("health", |world, thing: Thing| damage::health(world, thing));
    members.set("health", |world: &mut Supervisor, thing: Thing, health: Option<f32>| match thing {
        Thing::Prim(prim) => world[prim].extras.health = health.unwrap_or_default(),
        Thing::Avatar(avatar) => world[avatar].health = health,
    });
    members.method(
        "damage",
        |world: &mut Supervisor, source: AvatarId, target: Thing, amount: f32, kind: Option<i32>| {
            damage::strike(world, source.into(), target, amount, kind.unwrap_or(0));
        },
    );
    members.method("control", |world: &mut Supervisor, Present(avatar): Present<AvatarId>, keys: Datum| {
        let Ok(keys) = i32::from_datum(keys, world) else {
            bail!("write avatar:control(bits), with CONTROL_ constants or 0")
        };
        controls::hold(world, avatar, keys);
        Ok(())
    });
    members.method("pay", |world: &mut Supervisor, avatar: AvatarId, prim: PrimId, amount: Datum| {
        let amount = i32::from_datum(amount, world).unwrap_or(0);
        money::pay(world, avatar, prim, amount)
    });
    members.method(
        "email",
        |world: &mut Supervisor, prim: PrimId, address: Text, subject: Text, body: Option<Text>| {
            email::deliver(world, None, prim, &address, &subject, &body.unwrap_or_default());
        },
    );
    members.get("mail", |world, prim: PrimId| {
        let waiting = world[prim].extras.mail.iter();
        Vec::from_iter(waiting.map(|it| {
            vec![it.time.to_string().into(), it.address.clone(), it.subject.clone(), it.body.clone()]
        }))
    });
}

fn define_profile(members: &mut Members) {
    setters!(members: display_name, language, born, size, balance, experience, info, pay_info, is_friend);
    members.get("display_name", |world, avatar: AvatarId| avatars::display_name(&world[avatar]));
    members.get("language", |world, avatar: AvatarId| world[avatar].language.clone());
    members.get("born", |world, avatar: AvatarId| world[avatar].born.clone());
    members.get("size", |world, avatar: AvatarId| avatars::size(&world[avatar]));
    members.get("balance", |world, avatar: AvatarId| money::balance(&world[avatar]));
    members.get("experience", |world, avatar: AvatarId| world[avatar].experience);
    members.get("info", |world, avatar: AvatarId| world[avatar].info);
    members.get("pay_info", |world, avatar: AvatarId| world[avatar].pay_info);
    members.get("is_friend", |world, avatar: AvatarId| world[avatar].is_friend);
    members.get("is_npc", |world, avatar: AvatarId| world[avatar].npc.is_some());
    members.get("visual_params", |world, avatar: AvatarId| world[avatar].visual_params.clone());
    members.set("visual_params", set_visual_params);
}

fn set_visual_params(world: &mut Supervisor, avatar: AvatarId, Fields(pairs): Fields) -> Result<()> {
    let pair = |(name, value)| {
        Ok((as_text(name, world)?.to_ascii_lowercase().into(), f32::from_datum(value, world)?))
    };
    world[avatar].visual_params = pairs.into_iter().map(pair).collect::<Result<_>>()?;
    Ok(())
}

fn define_motion(members: &mut Members) {
    setters!(members: camera_position, camera_rotation, velocity);
    members.get("camera_position", |world, avatar: AvatarId| camera::pose(world, avatar).position);
    members.get("camera_rotation", |world, avatar: AvatarId| camera::pose(world, avatar).rotation);
    members.get("velocity", |world, avatar: AvatarId| world[avatar].velocity);
    members.get("motion", |world, avatar: AvatarId| avatars::motion(world, avatar).to_owned());
    members.set("motion", |world: &mut Supervisor, avatar: AvatarId, motion: Option<Text>| {
        world[avatar].motion = motion;
        animations::follow_state(world, avatar);
    });
    members.get("animations", |world, avatar: AvatarId| {
        Vec::from_iter(world[avatar].animations.iter().map(|it| it.name.clone()))
    });
    members.get("overrides", |world, avatar: AvatarId| {
        BTreeMap::from_iter(
            world[avatar].overrides.iter().map(|(state, it)| (state.clone(), it.name.clone())),
        )
    });
    macro_rules! dynamics {
        ($($field:ident),*) => {$(
            members.get(stringify!($field), |world, object: ObjectId| world[object].extras.dynamics.$field);
            members.set(stringify!($field), |world: &mut Supervisor, object: ObjectId, value: Option<Vector>| {
                world[object].extras.dynamics.$field = value.unwrap_or_default();
            });
        )*};
    }
    dynamics!(velocity, acceleration, force, torque);
}

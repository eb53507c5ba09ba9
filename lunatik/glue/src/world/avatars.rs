//! What glue and tests have an avatar do: speak, sit, wear things, grant permissions, come and go.

use lunatik_base::{Error, Result};
use lunatik_world::rules::listens::Message;
use lunatik_world::rules::{attachments, avatars, chat, permissions, presence, seats};
use lunatik_world::{Supervisor, Voice};
use lunatik_world_model::{AvatarId, ObjectId, PrimId, Text, Vector, World};

use super::convert::{FromDatum, Present};
use super::datum::Datum;
use super::members::{Members, is_in_file};

type Actor = Present<AvatarId>;

/// A point of attachment, by name or number. `true` is the default one, which is 0, and `false` none.
pub(super) struct Point(pub Option<i32>);

impl FromDatum for Point {
    fn from_datum(datum: Datum, world: &World) -> Result<Self> {
        Ok(Self(match datum {
            Datum::Boolean(is_worn) => is_worn.then_some(0),
            Datum::Text(name) => Some(attachments::point_named(&name)?),
            number => Some(i32::from_datum(number, world)?.max(0)),
        }))
    }
}

pub(super) fn define(members: &mut Members) {
    members.get("is_avatar", |_, _: AvatarId| true);
    members.get("username", |world, avatar: AvatarId| avatars::username(&world[avatar].name));
    members.get("is_present", |world, avatar: AvatarId| world[avatar].is_present);
    members.get("seat", |world, avatar: AvatarId| world.seat_of(avatar));
    members.get("attachments", |world, avatar: AvatarId| world.attachments(avatar).to_vec());
    members.get("grants", |world, avatar: AvatarId| world[avatar].grants);
    members.set("grants", |world: &mut Supervisor, avatar: AvatarId, grants: Option<bool>| {
        world[avatar].grants = grants;
    });
    members.get("request", |world, avatar: AvatarId| {
        permissions::oldest_request(world, avatar).map(|(_, request)| request.mask)
    });
    for voice in [Voice::Whisper, Voice::Say, Voice::Shout] {
        members.method(voice.name(), move |world: &mut Supervisor, avatar: Actor, text, channel| {
            speak(world, avatar, voice, text, channel)
        });
    }
    for (name, is_granted) in [("grant", true), ("deny", false)] {
        members.method(name, move |world: &mut Supervisor, avatar: Actor| answer(world, avatar, is_granted));
    }
    members.method(
        "sit",
        |world: &mut Supervisor, Present(avatar): Actor, Present(prim): Present<PrimId>| {
            seats::sit(world, avatar, prim, false)
        },
    );
    members.method("stand", stand);
    members.method("attach", attach);
    members.method("detach", |world: &mut Supervisor, avatar: Actor, object: ObjectId| {
        check_worn(world, avatar, object).map(|()| attachments::detach(world, object))
    });
    members.method("drop", |world: &mut Supervisor, avatar: Actor, object: ObjectId| {
        check_worn(world, avatar, object).map(|()| attachments::drop(world, object))
    });
    members.method("teleport", |world: &mut Supervisor, Present(avatar): Actor, position: Vector| {
        seats::stand(world, avatar);
        avatars::teleport(world, avatar, position);
    });
    members.method("leave", |world: &mut Supervisor, Present(avatar): Actor| presence::leave(world, avatar));
    members.method("arrive", presence::arrive);
}

/// The channel and the rest of a text such as "/5 hello", as a viewer reads it.
fn typed(text: &str) -> Option<(i32, &str)> {
    let text = text.strip_prefix('/')?;
    let digits = text.strip_prefix('-').unwrap_or(text);
    let rest = digits.trim_start_matches(|it: char| it.is_ascii_digit());
    Some((text[..text.len() - rest.len()].parse().ok()?, rest.trim_ascii_start()))
}

fn speak(
    world: &mut Supervisor,
    Present(avatar): Actor,
    voice: Voice,
    text: Datum,
    channel: Datum,
) -> Result<()> {
    let (Datum::Text(_) | Datum::Bytes(_), Ok(channel)) = (&text, Option::<i32>::from_datum(channel, world))
    else {
        bail!("write avatar:{0}(text) or avatar:{0}(text, channel)", voice.name())
    };
    let text = Text::from_datum(text, world)?;
    let (channel, text) = channel.map(|it| (it, &*text)).or_else(|| typed(&text)).unwrap_or((0, &text));
    chat::speak(world, None, voice, Message { speaker: avatar.into(), channel, text });
    Ok(())
}

/// Answers the oldest request for permissions.
fn answer(world: &mut Supervisor, Present(avatar): Actor, is_granted: bool) -> Result<()> {
    let unasked = || Error::Argument(format!("{} has not been asked for permissions", world[avatar].name));
    let (script, request) = permissions::oldest_request(world, avatar).ok_or_else(unasked)?;
    permissions::answer(world, script, request, is_granted);
    Ok(())
}

fn stand(world: &mut Supervisor, Present(avatar): Actor) -> Result<()> {
    ensure!(seats::may_stand(world, avatar), "the seat does not let {} stand up", world[avatar].name);
    seats::stand(world, avatar);
    Ok(())
}

fn attach(world: &mut Supervisor, avatar: AvatarId, object: ObjectId, point: Option<Point>) -> Result<()> {
    let wearer = world.wearer_of(object).or_else(|| presence::absent_wearer(world, object));
    if wearer == Some(avatar) && is_in_file(world) {
        return Ok(());
    }
    ensure!(world[avatar].is_present, "{} is not in the region", world[avatar].name);
    attachments::attach(world, avatar, object, point.and_then(|point| point.0).unwrap_or(0))
}

fn check_worn(world: &World, Present(avatar): Actor, object: ObjectId) -> Result<()> {
    let (wearer, name) = (&world[avatar].name, &world[object.root()].name);
    ensure!(world.wearer_of(object) == Some(avatar), "{wearer} does not wear {name}");
    Ok(())
}

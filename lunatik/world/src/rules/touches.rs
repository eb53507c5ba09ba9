//! An avatar's clicks on prims.

use lunatik_lso::{Event, Value};
use lunatik_world_model::{AvatarId, PrimId, ScriptRef, Touch, Vector, World};

use super::{avatars, detection};
use crate::supervisor::Supervisor;

const EVENTS: [Event; 3] = [Event::TOUCH_START, Event::TOUCH, Event::TOUCH_END];

/// A held click passes over a script for which so many events wait, so it never fills a queue.
const BACKLOG: usize = 4;

/// A click in the middle of a prim's first face.
pub fn plain(world: &World, prim: PrimId) -> Touch {
    let middle = Vector::new(0.5, 0.5, 0.0);
    Touch {
        face: 0,
        st: middle,
        uv: middle,
        position: world.position(prim),
        normal: Vector::new(0.0, 0.0, 1.0),
        binormal: Vector::new(0.0, 1.0, 0.0),
        grab: Vector::ZERO,
    }
}

fn audience(supervisor: &Supervisor, prim: PrimId) -> Vec<ScriptRef> {
    let is_handled = || EVENTS.into_iter().any(|event| supervisor.handles(prim, event));
    let prims = detection::told(prim, supervisor[prim].extras.pass_touches, is_handled);
    prims.flat_map(|prim| &supervisor[prim].scripts).map(|resident| resident.script).collect()
}

/// One avatar's click on one prim.
struct Click<'a> {
    avatar: AvatarId,
    prim: PrimId,
    touch: &'a Touch,
}

impl Click<'_> {
    fn post(&self, supervisor: &mut Supervisor, scripts: &[ScriptRef], event: Event) {
        let Self { avatar, prim, touch } = *self;
        let more = [
            Value::Integer(supervisor.link_number(prim)),
            if event == Event::TOUCH { touch.grab } else { Vector::ZERO }.into(),
            Value::Integer(touch.face),
            touch.st.into(),
            touch.uv.into(),
            touch.position.into(),
            touch.normal.into(),
            touch.binormal.into(),
        ];
        let details = detection::details(supervisor, prim, &[avatar.into()], &more);
        supervisor.post_to(|_, all| all.extend(scripts), event, |_| [Value::Integer(1)], Some(details));
    }

    fn raise(&self, supervisor: &mut Supervisor, events: &[Event]) {
        let scripts = audience(supervisor, self.prim);
        events.iter().for_each(|&event| self.post(supervisor, &scripts, event));
    }
}

/// A whole click: `touch_start`, `touch` and `touch_end`.
pub fn click(supervisor: &mut Supervisor, avatar: AvatarId, prim: PrimId, touch: Touch) {
    let_go(supervisor, avatar);
    Click { avatar, prim, touch: &touch }.raise(supervisor, &EVENTS);
}

/// The first half of a click, which the avatar then holds.
pub fn press(supervisor: &mut Supervisor, avatar: AvatarId, prim: PrimId, touch: Touch) {
    Click { avatar, prim, touch: &touch }.raise(supervisor, &EVENTS[..2]);
    supervisor[avatar].held_click = Some((supervisor[prim].key, touch));
    avatars::repeat_input_soon(supervisor, avatar);
}

pub fn release(supervisor: &mut Supervisor, avatar: AvatarId, prim: PrimId, touch: Touch) {
    let_go(supervisor, avatar);
    Click { avatar, prim, touch: &touch }.raise(supervisor, &EVENTS[2..]);
}

fn let_go(world: &mut World, avatar: AvatarId) {
    if world[avatar].held_click.is_some() {
        world[avatar].held_click = None;
    }
}

/// Raises this frame's `touch` for the click that an avatar holds. Returns whether it still holds one.
pub fn repeat(supervisor: &mut Supervisor, avatar: AvatarId) -> bool {
    let held = supervisor[avatar].held_click.filter(|_| supervisor[avatar].is_present);
    let Some((prim, touch)) = held.and_then(|(key, touch)| Some((supervisor.present_prim(key)?, touch)))
    else {
        let_go(supervisor, avatar);
        return false;
    };
    let mut scripts = audience(supervisor, prim);
    scripts.retain(|&script| supervisor.inspect(script, |it| it.script.queue_len() < BACKLOG) == Some(true));
    Click { avatar, prim, touch: &touch }.post(supervisor, &scripts, Event::TOUCH);
    true
}

//! The animations that avatars play, and the overrides of those that go with their states.
//!
//! One that a prim lacks still plays, with one complaint, as an author offline often has no such files.

use lunatik_lso::lsl::INVENTORY_ANIMATION;
use lunatik_world_model::{Animation, AvatarId, Key, ObjectId, cut};

use super::{avatars, chat};
use crate::signal::{Signal, Topic};
use crate::simulator::{Me, Simulator};

const MOST_PLAYING: usize = 30;
const NAME_BYTES: usize = 63;

/// Each state, with the animation that it has unless it is overridden.
const STATES: [(&str, &str); 22] = [
    ("Crouching", "crouch"),
    ("CrouchWalking", "crouchwalk"),
    ("Falling Down", "falldown"),
    ("Flying", "fly"),
    ("FlyingSlow", "flyslow"),
    ("Hovering", "hover"),
    ("Hovering Down", "hover_down"),
    ("Hovering Up", "hover_up"),
    ("Jumping", "jump"),
    ("Landing", "land"),
    ("PreJumping", "prejump"),
    ("Running", "run"),
    ("Sitting", "sit"),
    ("Sitting on Ground", "sit_ground_constrained"),
    ("Standing", "stand"),
    ("Standing Up", "standup"),
    ("Striding", "stride"),
    ("Soft Landing", "soft_land"),
    ("Taking Off", "hover_up"),
    ("Turning Left", "turnleft"),
    ("Turning Right", "turnright"),
    ("Walking", "walk"),
];

/// The other animations that every viewer has.
const BUILT_IN: &str = "\
    aim_l_bow aim_r_bazooka aim_r_handgun aim_r_rifle angry_fingerwag angry_tantrum away backflip blowkiss bow brush \
    busy clap courtbow dance1 dance2 dance3 dance4 dance5 dance6 dance7 dance8 dead drink express_afraid \
    express_afraid_emote express_anger express_anger_emote express_bored express_bored_emote express_cry \
    express_cry_emote express_disdain express_embarrassed express_embarrassed_emote express_frown express_kiss \
    express_laugh express_laugh_emote express_open_mouth express_repulsed express_repulsed_emote express_sad \
    express_sad_emote express_shrug express_shrug_emote express_smile express_surprise express_surprise_emote \
    express_tongue_out express_toothsmile express_wink express_wink_emote express_worry express_worry_emote \
    female_walk fist_pump hello hold_l_bow hold_r_bazooka hold_r_handgun hold_r_rifle hold_throw_r impatient \
    jumpforjoy kick_roundhouse_r kissmybutt laugh_short motorcycle_sit musclebeach no_head no_unhappy nyanya peace \
    point_me point_you punch_l punch_onetwo punch_r rps_countdown rps_paper rps_rock rps_scissors salute shoot_l_bow \
    shout sit_female sit_generic sit_ground sit_to_stand sleep smoke_idle smoke_inhale smoke_throw_down snapshot \
    stand_1 stand_2 stand_3 stand_4 stretch surf sword_strike_r talk throw_r tryon_shirt turn_180 turnback_180 type \
    whisper whistle wink_hollywood yes_happy yes_head yoga_float";

pub fn is_built_in(name: &str) -> bool {
    static NAMES: std::sync::LazyLock<rustc_hash::FxHashSet<&str>> =
        std::sync::LazyLock::new(|| BUILT_IN.split(' ').chain(STATES.map(|(_, name)| name)).collect());
    NAMES.contains(name)
}

/// The animation of a state such as "Walking", unless it is overridden.
pub fn default_of(state: &str) -> Option<&'static str> {
    STATES.iter().find(|(known, _)| *known == state).map(|(_, name)| *name)
}

/// The animation that a name stands for in the caller's prim.
pub fn find(simulator: &mut Simulator, me: Me, name: &str) -> Animation {
    let (name, prim) = (cut(name, NAME_BYTES), simulator[me.prim].key);
    if let Some(item) = simulator[me.prim].inventory.find_kind(name, INVENTORY_ANIMATION) {
        return Animation { name: item.name.clone(), asset: item.key, prim };
    } else if !is_built_in(name) {
        chat::complain_of_lack(simulator, me, "animation", name);
    }
    Animation { name: name.into(), asset: Key::for_name(&format!("animation {name}")), prim }
}

/// Starts one, unless it is playing. The oldest makes way.
pub fn start(simulator: &mut Simulator, avatar: AvatarId, animation: Animation) {
    let playing = &simulator[avatar].animations;
    if animation.name.is_empty() || playing.iter().any(|it| it.name == animation.name) {
        return;
    } else if playing.len() >= MOST_PLAYING {
        stop_at(simulator, avatar, 0);
    }
    let (key, name) = (simulator[avatar].key, animation.name.clone());
    simulator[avatar].animations.push(animation);
    simulator.signal(Topic::Animation, |_| Signal::Animation { avatar: key, name, is_started: true });
}

fn stop_at(simulator: &mut Simulator, avatar: AvatarId, index: usize) {
    let (name, avatar) = (simulator[avatar].animations.remove(index).name, simulator[avatar].key);
    simulator.signal(Topic::Animation, |_| Signal::Animation { avatar, name, is_started: false });
}

/// Stops those that `stops` picks.
pub fn stop(simulator: &mut Simulator, avatar: AvatarId, stops: impl Fn(&Simulator, &Animation) -> bool) {
    while let Some(index) = simulator[avatar].animations.iter().position(|it| stops(simulator, it)) {
        stop_at(simulator, avatar, index);
    }
}

/// Stops the one that has that name, or whose asset has that key.
pub fn stop_named(simulator: &mut Simulator, avatar: AvatarId, name: &str) {
    let (name, key) = (cut(name, NAME_BYTES), Key::parse(name));
    stop(simulator, avatar, |_, it| *it.name == *name || it.asset == key);
}

/// Stops those that an object has started.
pub fn stop_those_of(simulator: &mut Simulator, avatar: AvatarId, object: ObjectId) {
    stop(simulator, avatar, |simulator, it| {
        simulator.find_prim(it.prim).is_some_and(|prim| prim.object == object)
    });
}

/// Plays the override of an avatar's state, in place of any other. To be called when either may have changed.
pub fn follow_state(simulator: &mut Simulator, avatar: AvatarId) {
    let wanted = simulator[avatar].overrides.get(avatars::motion(simulator, avatar)).cloned();
    stop(simulator, avatar, |_, it| {
        it.prim.is_null() && wanted.as_ref().is_none_or(|new| new.name != it.name)
    });
    wanted
        .into_iter()
        .for_each(|animation| start(simulator, avatar, Animation { prim: Key::NULL, ..animation }));
}

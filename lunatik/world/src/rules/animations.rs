//! The animations that avatars play.

use lunatik_world_model::{Animation, AvatarId, ObjectId};

use crate::signal::{Signal, Topic};
use crate::simulator::Simulator;

/// Stops those that `stops` picks.
pub fn stop(simulator: &mut Simulator, avatar: AvatarId, stops: impl Fn(&Simulator, &Animation) -> bool) {
    while let Some(index) = simulator[avatar].animations.iter().position(|it| stops(simulator, it)) {
        let (name, avatar) = (simulator[avatar].animations.remove(index).name, simulator[avatar].key);
        simulator.signal(Topic::Animation, |_| Signal::Animation { avatar, name, is_started: false });
    }
}

/// Stops those that an object has started.
pub fn stop_those_of(simulator: &mut Simulator, avatar: AvatarId, object: ObjectId) {
    stop(simulator, avatar, |simulator, it| {
        simulator.find_prim(it.prim).is_some_and(|prim| prim.object == object)
    });
}

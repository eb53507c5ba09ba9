//! Puts an object on an avatar, and takes it off. No event is raised.

use lunatik_base::{Error, Result};
use lunatik_lso::lsl;
use lunatik_world_model::{AvatarId, ObjectId, Pose, Wearer};

use super::{animations, labels, permissions, seats, space};
use crate::simulator::Simulator;

/// The most objects that an avatar wears.
pub const MOST_WORN: usize = 38;

/// The point 0 is the one at which it was last worn, or else the right hand.
pub fn put_on(simulator: &mut Simulator, avatar: AvatarId, object: ObjectId, point: i32) -> Result<()> {
    if simulator[object].wearer().is_some() {
        return Err(Error::Argument(format!("{} is worn already", simulator[object.root()].name)));
    } else if simulator.attachments(avatar).len() >= MOST_WORN {
        let name = &simulator[avatar].name;
        return Err(Error::Argument(format!("{name} wears {MOST_WORN} objects, which is the most")));
    }
    seats::clear(simulator, object);
    let point = [point, simulator[object].extras.attach_point].into_iter().find(|&it| it > 0);
    let wearer = Wearer { avatar: simulator[avatar].key, serial: simulator.new_serial() };
    simulator.restructure(object, |object| {
        (object.extras.wearer, object.extras.attach_point) =
            (Some(wearer), point.unwrap_or(lsl::ATTACH_RHAND));
        object.prims[0].pose = Pose::default();
    });
    space::settle(simulator, object);
    Ok(())
}

/// It is left where its wearer is.
pub fn take_off(simulator: &mut Simulator, object: ObjectId) {
    let Some(wearer) = simulator.wearer_of(object) else { return };
    let (detachment, position) = (simulator[object].extras.detachment.take(), simulator.position(wearer));
    simulator.cancel(Some(object), detachment);
    simulator.restructure(object, |object| {
        (object.extras.wearer, object.extras.is_temporary_attachment) = (None, false);
        object.prims[0].pose.position = position;
    });
    labels::take_off(simulator, object, false);
    animations::stop_those_of(simulator, wearer, object);
    permissions::let_go(simulator, wearer, object);
}

//! Attaching and detaching objects, with the events that go with that.

use std::time::Duration;

use lunatik_base::{Error, Result};
use lunatik_lso::Event;
use lunatik_world_model::{Action, AvatarId, Key, ObjectId};

use super::{constants, objects, wearing};
use crate::simulator::Simulator;
use crate::supervisor::Supervisor;

/// How long a script has for its last `attach` event.
const FAREWELL: Duration = Duration::from_millis(100);

/// The `ATTACH_` constant for a name such as "ATTACH_NECK" or "neck".
pub fn point_named(name: &str) -> Result<i32> {
    let capitals = name.to_ascii_uppercase().replace([' ', '-'], "_");
    let point = constants::integer_named(&format!("ATTACH_{}", capitals.trim_start_matches("ATTACH_")));
    point.ok_or_else(|| Error::Argument(format!("{name:?} is no point of attachment")))
}

/// Attaches an object from the ground, or from inventory if it has been taken. The avatar becomes its owner.
pub fn attach(supervisor: &mut Supervisor, avatar: AvatarId, object: ObjectId, point: i32) -> Result<()> {
    if supervisor[object].extras.detachment.is_some() {
        let key = supervisor[object.root()].key;
        objects::take(supervisor, object);
        supervisor.flush();
        supervisor.find_prim(key).filter(|&root| root == object.root()).ok_or(Error::Unloaded)?;
    }
    wearing::put_on(supervisor, avatar, object, point)?;
    if supervisor[object].is_taken {
        objects::bring_back(supervisor, object, 0);
    }
    let key = supervisor[avatar].key;
    supervisor.post_object(object, Event::ATTACH, [key.into()]);
    objects::give(supervisor, object, key);
    Ok(())
}

/// Detaches an object into its owner's inventory, once its scripts have had a moment for `attach`.
/// A temporary attachment is deleted at once.
pub fn detach(simulator: &mut Simulator, object: ObjectId) {
    if simulator[object].extras.is_temporary_attachment {
        objects::delete(simulator, object);
    } else if simulator[object].wearer().is_some() && simulator[object].extras.detachment.is_none() {
        simulator.post_object(object, Event::ATTACH, [Key::NULL.into()]);
        simulator[object].extras.detachment = Some(simulator.after(object, FAREWELL, Action::Detach));
    }
}

/// Takes a worn object into inventory, or deletes it if it is a temporary attachment. No event is raised.
pub(crate) fn put_away(supervisor: &mut Supervisor, object: ObjectId) {
    match supervisor[object].extras.is_temporary_attachment {
        true => objects::delete(supervisor, object),
        false => objects::take(supervisor, object),
    }
}

/// Detaches an object onto the ground, unless it is a temporary attachment.
pub fn drop(simulator: &mut Simulator, object: ObjectId) {
    if simulator[object].wearer().is_some() && !simulator[object].extras.is_temporary_attachment {
        wearing::take_off(simulator, object);
        simulator.post_object(object, Event::ATTACH, [Key::NULL.into()]);
    }
}

//! Avatars logging out and in, with all that they wear.

use lunatik_base::Result;
use lunatik_world_model::{AvatarId, Key, ObjectId, Pose, PrimId, World};

use super::{animations, attachments, objects, seats};
use crate::supervisor::Supervisor;

pub fn leave(supervisor: &mut Supervisor, avatar: AvatarId) {
    seats::stand(supervisor, avatar);
    let worn = supervisor.attachments(avatar).to_vec();
    supervisor[avatar].worn_last.clear();
    worn.into_iter().for_each(|object| objects::take_for_wearer(supervisor, avatar, object));
    let gone = &mut supervisor[avatar];
    (gone.is_present, gone.dialogs, gone.held_keys, gone.held_click) = (false, Vec::new(), 0, None);
    gone.overrides.clear();
    animations::stop(supervisor, avatar, |_, _| true);
}

pub fn arrive(supervisor: &mut Supervisor, avatar: AvatarId) -> Result<()> {
    supervisor[avatar].is_present = true;
    let worn = std::mem::take(&mut supervisor[avatar].worn_last);
    worn.into_iter().try_for_each(|(root, pose)| wear_again(supervisor, avatar, root, pose))
}

fn wear_again(supervisor: &mut Supervisor, avatar: AvatarId, root: Key, pose: Pose) -> Result<()> {
    if let Some(root) = supervisor.find_prim(root).filter(|root| supervisor[root.object].is_taken) {
        attachments::attach(supervisor, avatar, root.object, 0)?;
        supervisor[root.root()].pose = pose;
        supervisor.relocate(root.object);
    }
    Ok(())
}

/// The avatar that has logged out with an object on, and will wear it again.
pub fn absent_wearer(world: &World, object: ObjectId) -> Option<AvatarId> {
    let wore_it = |&it: &AvatarId| world[it].worn_last.iter().any(|it| it.0 == world[object.root()].key);
    world.find_avatar(world[object].owner).filter(|_| world[object].is_taken).filter(wore_it)
}

/// For an object that has come from another region: its wearer and its sitters may be logged in or out here and not there.
pub(crate) fn follow_avatars(supervisor: &mut Supervisor, root: Key) {
    let Some(PrimId { object, .. }) = supervisor.find_prim(root) else { return };
    for sitter in supervisor.sitters(object) {
        if !supervisor[sitter].is_present {
            seats::stand(supervisor, sitter);
        }
    }
    if let Some(wearer) = supervisor.wearer_of(object).filter(|&it| !supervisor[it].is_present) {
        objects::take_for_wearer(supervisor, wearer, object);
    } else if let Some(wearer) = absent_wearer(supervisor, object).filter(|&it| supervisor[it].is_present) {
        let worn = supervisor[wearer].worn_last.extract_if(.., |it| it.0 == root).last();
        // It stays in the inventory of one who wears all that it can.
        worn.inspect(|&(_, pose)| _ = wear_again(supervisor, wearer, root, pose));
    }
}

//! Avatars logging out and in, with all that they wear.

use lunatik_base::Result;
use lunatik_world_model::AvatarId;

use super::{animations, attachments, seats};
use crate::supervisor::Supervisor;

pub fn leave(supervisor: &mut Supervisor, avatar: AvatarId) {
    seats::stand(supervisor, avatar);
    let worn = supervisor.attachments(avatar).to_vec();
    supervisor[avatar].worn_last = worn.iter().map(|object| supervisor[object.root()].key).collect();
    worn.into_iter().for_each(|object| attachments::put_away(supervisor, object));
    let gone = &mut supervisor[avatar];
    (gone.is_present, gone.dialogs, gone.held_keys, gone.held_click) = (false, Vec::new(), 0, None);
    gone.overrides.clear();
    animations::stop(supervisor, avatar, |_, _| true);
}

pub fn arrive(supervisor: &mut Supervisor, avatar: AvatarId) -> Result<()> {
    supervisor[avatar].is_present = true;
    for key in std::mem::take(&mut supervisor[avatar].worn_last) {
        if let Some(root) = supervisor.find_prim(key).filter(|root| supervisor[root.object].is_taken) {
            attachments::attach(supervisor, avatar, root.object, 0)?;
        }
    }
    Ok(())
}

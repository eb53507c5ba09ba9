//! Performs what the world has put off.

use lunatik_world_model::{Action, ObjectId};

use crate::rules::prim::{changes, targets};
use crate::rules::{attachments, controls, damage, objects, permissions, replies, residents, sensors, space};
use crate::supervisor::Supervisor;

/// The `holder` is the object in whose agenda it was.
pub(crate) fn perform(supervisor: &mut Supervisor, holder: Option<ObjectId>, action: Action) {
    match (action, holder) {
        (Action::PostToPrim { prim, event, arguments }, _) => {
            let scripts =
                supervisor.present_prim(prim).into_iter().flat_map(|prim| &supervisor[prim].scripts);
            let scripts: Vec<_> = scripts.map(|resident| resident.script).collect();
            supervisor.post_stored(&scripts, event, &arguments);
        }
        (Action::PostToScript { script, event, arguments }, _) => {
            let script = residents::find(supervisor, &script);
            supervisor.post_stored(script.as_slice(), event, &arguments);
        }
        (Action::Answer { prim, request, answer }, _) => replies::answer(supervisor, prim, request, answer),
        (Action::AnnounceChanges { prim }, _) => changes::announce(supervisor, prim),
        (Action::AnswerPermissions { script, is_granted }, _) => {
            residents::find(supervisor, &script)
                .inspect(|&it| permissions::answer_by_itself(supervisor, it, is_granted));
        }
        (Action::ComeToRest, Some(object)) => space::come_to_rest(supervisor, object),
        (Action::Expire, Some(object)) => objects::expire(supervisor, object),
        (Action::Detach, Some(object)) => attachments::put_away(supervisor, object),
        (Action::ComeToRest | Action::Expire | Action::Detach, None) => {}
        (Action::Sweep { script }, _) => sensors::sweep(supervisor, &script),
        (Action::CheckTargets { prim, first }, _) => targets::check(supervisor, prim, first),
        (Action::LandBlow { number }, _) => damage::land(supervisor, number),
        (Action::RepeatInput { avatar }, _) => controls::repeat(supervisor, avatar),
    }
}

//! A state whose glue did not come back whole. Its scripts are stopped, with their data, and its timers and
//! messages wait, until somebody starts them. Meanwhile it can be listed, saved, moved and given mended glue.
//!
//! A suspended script is saved as a running one, so a restart at which the glue works lets it go on.

use lunatik_base::{Error, Result};

use super::{stop, unstop};
use crate::scripts::Flag;
use crate::state::Context;

/// Stops every script that is running, until the state is resumed.
pub fn suspend(cx: Context, mut damage: Vec<String>) {
    let ids: Vec<_> = cx.core().scripts.iter_mut().map(|(id, _)| id).collect();
    for id in ids {
        let is_running = cx.core().scripts.peek(id).is_ok_and(|entry| !entry.is_stopped);
        if is_running && stop(cx, id).is_ok() {
            cx.core().scripts.lookup(id).into_iter().for_each(|entry| entry.flags.set(Flag::Suspended, true));
        }
    }
    // A restore with glue reads the world twice.
    damage.retain(|it| !cx.core().suspension.iter().flatten().any(|known| known == it));
    cx.core().suspension.get_or_insert_default().extend(damage);
    cx.core().has_problems = true;
    if let Some(glue) = cx.existing_glue() {
        glue.hold_messages(cx);
        glue.book_callbacks(cx);
    }
    cx.deliver_effects(None);
}

/// Lets timers and messages go on, and checkpoints write over what was damaged.
pub fn end_suspension(cx: Context) {
    if cx.core().suspension.take().is_some() {
        cx.invalidate_stored_glue();
        cx.existing_glue().inspect(|glue| glue.book_callbacks(cx));
        cx.deliver_effects(None);
    }
}

/// Copies the state's problems to where `status` finds them, and logs those that are new.
#[cold]
pub(crate) fn publish_problems(cx: Context) {
    let (name, mut found) = (cx.state.name(), Vec::new());
    found.extend(cx.core().suspension.iter().flatten().cloned());
    found.extend(cx.existing_glue().map(|glue| glue.problems()).unwrap_or_default());
    if cx.core().holds_callbacks() {
        found.push(format!("its scripts are stopped, with their data, until `lunatik start {name}`"));
    } else if found.is_empty() {
        end_suspension(cx);
    }
    cx.core().has_problems = !found.is_empty();
    let found: Vec<_> = found.iter().map(|problem| format!("state {name:?}: {problem}")).collect();
    let known = std::mem::replace(&mut *cx.state.0.problems.lock(), found.clone());
    found.iter().filter(|problem| !known.contains(problem)).for_each(|problem| cx.state.warn(problem));
}

/// Starts the scripts that came back stopped because glue did not, which `State::problems` tells of.
pub(crate) fn resume(cx: Context) -> Result<()> {
    let waiting: Vec<_> = cx
        .core()
        .scripts
        .iter_mut()
        .filter(|(_, entry)| entry.flags.has(Flag::Suspended))
        .map(|(id, _)| id)
        .collect();
    let is_in_vain = waiting.is_empty() && cx.core().scripts.len() > 0;
    if is_in_vain && !cx.core().is_suspended() {
        return Err(Error::Argument(format!(
            "no script of state {:?} waits for its glue; name the one to start, as STATE/NAME",
            cx.state.name()
        )));
    }
    end_suspension(cx);
    for id in waiting {
        let mut core = cx.core();
        if !core.is_leaving(id) {
            unstop(&mut core, id, cx.state.engine().clock.now());
        }
    }
    cx.persist_if_possible();
    Ok(())
}

//! Adds the scripts of a load whose glue is running.

use lunatik_base::Result;
use lunatik_state::load::Loaded;
use lunatik_state::{Context, load};

use crate::glue::{Glue, Pending};

/// Adds the scripts that came with the running glue. That happens as late as it can, so that they know
/// what the glue declares: when it first loads or looks for a script, or else when it ends.
pub(crate) fn add_pending(glue: &Glue, cx: Context) -> Result<()> {
    let (scripts, admitted_by) = match &mut *glue.pending.borrow_mut() {
        Some(pending) if pending.added.is_none() => {
            // Set first, as a policy that is asked meanwhile may look for scripts too.
            (pending.added, pending.admitted_by) = (Some(Vec::new()), glue.admit_serial());
            (pending.scripts.clone(), pending.admitted_by)
        }
        _ => return Ok(()),
    };
    let added = load::add_scripts(cx, &scripts);
    glue.pending.replace(Some(Pending { scripts, added: added.as_ref().ok().cloned(), admitted_by }));
    added.map(drop)
}

/// An `admit` policy holds for the scripts that came with its file, even if it was set after they were added.
pub(crate) fn admit_pending_again(glue: &Glue, cx: Context) -> Result<()> {
    let unseen = match &*glue.pending.borrow() {
        Some(pending) if pending.admitted_by != glue.admit_serial() => pending.added.clone(),
        _ => None,
    };
    for id in unseen.into_iter().flatten() {
        let Ok(Loaded { name, origin, program, memory, .. }) = load::describe(cx, id) else { continue };
        let memory = load::admit(cx, &name, &origin, &program, memory)?;
        cx.core().scripts.lookup(id).into_iter().for_each(|entry| entry.script.set_memory_limit(memory));
    }
    Ok(())
}

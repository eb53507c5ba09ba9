//! Gives a suspended state mended glue, by bringing it back again where it is.

use std::time::Duration;

use lunatik_base::snapshot::ScriptRecord;
use lunatik_base::{Error, Result, decoded, encoded};
use lunatik_files::Source;
use lunatik_state::{Arrival, Batch, Context, Core, Images, Occasion, SavedScript, lifecycle, restore};

use super::{replay, save_data};
use crate::glue::{Glue, Pending};
use crate::registered::HookKind;
use crate::{archive, hooks};

/// Whether a load brings a file that did not come back, while nothing has run without it.
pub(crate) fn is_mended_by(glue: &Glue, cx: Context, batch: &Batch) -> bool {
    let has_failed = |it: &&Source| archive::failure_of(glue, &it.name()).is_some();
    cx.core().is_suspended() && batch.glue.iter().any(has_failed)
}

/// Brings the state back again where it is, with the glue of a load in place of the files of those names.
/// It fails if any of those does.
pub(crate) fn mend(glue: &Glue, cx: Context, batch: &Batch, sources: &[&Source]) -> Result<()> {
    let now = cx.state.engine().clock.now();
    hooks::run_hooks(glue, cx, HookKind::Save, None)?;
    replay::swap_files(glue, cx, sources)?;
    let data = &save_data(glue, cx, None, Duration::ZERO)?.0;
    let (mut images, mut saved) = (Images::default(), Vec::new());
    archive::programs(glue).into_iter().for_each(|program| images.insert(program));
    {
        let Core { scripts, scratch, .. } = &mut *cx.core();
        for slot in scripts.slots() {
            let Some(entry) = scripts.named_at(slot) else { continue };
            images.insert(entry.script.program().clone());
            saved.push((entry.script.memory_ceiling(), encoded(&entry.record(now, scratch))));
        }
    }
    let arriving = saved.iter().map(|(memory, record)| {
        Ok(SavedScript {
            record: decoded::<ScriptRecord>(record)?,
            memory: Some(*memory),
            age: Duration::ZERO,
        })
    });
    let scripts = &arriving.collect::<Result<Vec<_>>>()?;
    let records = cx.existing_world().map(|world| world.records(cx, None)).unwrap_or_default();
    let world = &Vec::from_iter(records.iter().map(|(key, value)| (&key[..], Some(&value[..]))));
    let arrival = Arrival { glue: &archive::save_files(glue), data, world, ..Arrival::of(scripts, &images) };

    // What the files do to the stand-ins must not end the suspension. They compile as the load says.
    let suspension = cx.core().suspension.take();
    glue.pending.replace(Some(Pending::with_no_scripts(batch)));
    let arrived = restore::arrive(cx, &arrival, Occasion::Mending, &mut |_, error| Err(error), &|| Ok(()));
    glue.pending.take();
    cx.core().suspension = suspension;
    lifecycle::suspend(cx, Vec::new());
    let failure = sources.iter().find_map(|source| archive::failure_of(glue, &source.name()));
    arrived.and_then(|_| failure.map_or(Ok(()), |reason| Err(Error::Lua(reason))))
}

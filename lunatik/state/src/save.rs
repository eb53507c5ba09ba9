//! Takes snapshots of a script and of a whole state. What is saved goes on unharmed.

use std::sync::Arc;

use lunatik_base::Result;
use lunatik_base::snapshot::{Header, ScriptRecord, Writer, check_glue_size};
use lunatik_engine::Program;
use rustc_hash::FxHashSet;

use crate::family;
use crate::script_id::ScriptId;
use crate::state::{Context, Core};

/// Runs glue's hooks, and gives its data.
fn glue_data(cx: Context, script: Option<ScriptId>) -> Result<Vec<u8>> {
    cx.existing_glue().map_or(Ok(Vec::new()), |glue| glue.snapshot_data(cx, script))
}

/// Ends a snapshot with the world, or with the part of it that travels with some scripts.
fn finish(cx: Context, mut writer: Writer, only: Option<&[ScriptId]>) -> Result<Vec<u8>> {
    let absent = || only.map_or_else(|| cx.core().absent_world.clone(), |_| Vec::new());
    let records = cx.existing_world().map_or_else(absent, |world| world.records(cx, only));
    records.into_iter().try_for_each(|(key, value)| writer.world_record(&key, &value))?;
    writer.finish()
}

/// `state` is the name that the snapshot gives this state, here and below.
pub fn save_script(cx: Context, state: &str, id: ScriptId, has_image: bool) -> Result<Vec<u8>> {
    cx.core().scripts.get(id)?;
    let data = &glue_data(cx, Some(id))?;
    let mut writer = Writer::new(&Header {
        state,
        is_whole: false,
        glue: &[],
        data,
        images: has_image.into(),
        scripts: 1,
    });
    let mut core = cx.core();
    let (was_running, Core { scripts, scratch, .. }) = (core.left_running(id), &mut *core);
    let entry = scripts.get(id)?;
    if has_image {
        writer.image(entry.script.program().image().bytes())?;
    }
    let record = entry.record(cx.state.engine().clock.now(), scratch);
    writer.script(&ScriptRecord { is_stopped: record.is_stopped && !was_running, ..record })?;
    drop(core);
    finish(cx, writer, Some(&[id]))
}

pub fn save_state(cx: Context, state: &str) -> Result<Vec<u8>> {
    let data = &glue_data(cx, None)?;
    let (glue, of_glue) = &cx.existing_glue().map(|glue| glue.snapshot_files()).unwrap_or_default();
    check_glue_size(glue)?;
    let kept = &family::kept_programs(&cx.core());
    let mut core = cx.core();
    let Core { scripts, scratch, .. } = &mut *core;
    let mut seen = FxHashSet::default();
    let programs =
        scripts.programs().chain(of_glue).chain(kept).filter(|program| seen.insert(*program.digest()));
    let programs: Vec<Arc<Program>> = programs.cloned().collect();

    let images = programs.len() as u32;
    let mut writer =
        Writer::new(&Header { state, is_whole: true, glue, data, images, scripts: scripts.len() as u32 });
    programs.iter().try_for_each(|program| writer.image(program.image().bytes()))?;
    let now = cx.state.engine().clock.now();
    for slot in scripts.slots() {
        scripts.named_at(slot).map_or(Ok(()), |entry| writer.script(&entry.record(now, scratch)))?;
    }
    drop(core);
    finish(cx, writer, None)
}

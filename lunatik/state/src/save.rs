//! Takes snapshots of a script, an object and a whole state. What is saved goes on unharmed.

use std::sync::Arc;

use lunatik_base::Result;
use lunatik_base::snapshot::{Header, ScriptRecord, Writer, check_glue_size};
use lunatik_engine::Program;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::family;
use crate::script_id::ScriptId;
use crate::state::{Cargo, Context, Core};

/// Runs glue's hooks, and gives its data.
fn glue_data(cx: Context, script: Option<ScriptId>) -> Result<Vec<u8>> {
    cx.existing_glue().map_or(Ok(Vec::new()), |glue| glue.snapshot_data(cx, script))
}

/// Ends a snapshot with the world, or with the part of it that travels with a cargo.
fn finish(cx: Context, mut writer: Writer, only: Option<&Cargo>) -> Result<Vec<u8>> {
    let absent = || only.map_or_else(|| cx.core().absent_world.clone(), |_| Vec::new());
    let records = cx.existing_world().map_or_else(absent, |world| world.records(cx, only));
    records.into_iter().try_for_each(|(key, value)| writer.world_record(&key, &value))?;
    writer.finish()
}

/// `state` is the name that the snapshot gives this state, here and below.
pub fn save_script(cx: Context, state: &str, id: ScriptId, has_image: bool) -> Result<Vec<u8>> {
    let object =
        cx.existing_world().and_then(|world| world.object_of(id).filter(|it| it.scripts == [id])?.object);
    save_cargo(cx, state, &Cargo { scripts: vec![id], object, is_of_object: false }, has_image)
}

pub fn save_cargo(cx: Context, state: &str, cargo: &Cargo, has_images: bool) -> Result<Vec<u8>> {
    let (mut stores, mut programs) = (Vec::new(), SmallVec::<[Arc<Program>; 1]>::new());
    for &id in &cargo.scripts {
        cx.core().scripts.peek(id)?;
        stores.push(glue_data(cx, Some(id))?);
        programs.extend(
            cx.core().scripts.peek(id).ok().filter(|_| has_images).map(|it| it.script.program().clone()),
        );
    }
    programs.sort_by_key(|program| *program.digest());
    programs.dedup_by_key(|program| *program.digest());
    let (images, scripts) = (programs.len() as u32, cargo.scripts.len() as u32);
    let data = if cargo.is_of_object { &[][..] } else { &stores[0] };
    let mut writer = Writer::new(&Header { state, is_whole: false, glue: &[], data, images, scripts });
    programs.iter().try_for_each(|program| writer.image(program.image().bytes()))?;
    for &id in &cargo.scripts {
        let mut core = cx.core();
        let (was_running, Core { scripts, scratch, .. }) = (core.left_running(id), &mut *core);
        let record = scripts.get(id)?.record(cx.state.time(), scratch);
        writer.script(&ScriptRecord { is_stopped: record.is_stopped && !was_running, ..record })?;
    }
    if cargo.is_of_object {
        writer.stores(&stores)?;
    }
    finish(cx, writer, Some(cargo))
}

pub fn save_state(cx: Context, state: &str) -> Result<Vec<u8>> {
    let data = &glue_data(cx, None)?;
    let (glue, of_glue) = &cx.existing_glue().map(|glue| glue.snapshot_files()).unwrap_or_default();
    check_glue_size(glue)?;
    let mut core = cx.core();
    let kept = &family::saved_programs(&core);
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

//! The order in which scripts, glue, its data and its hooks come into a state that has Lua.
//!
//! Glue is restored by running its files again. Meanwhile each script is a stand-in: a fresh instance, which the
//! saved script replaces afterwards. So what a file does to a script as it loads does not happen twice.

use lunatik_base::Result;
use lunatik_base::snapshot::ScriptRecord;
use lunatik_engine::MAX_MEMORY_LIMIT;
use lunatik_state::{
    Arrival, Context, Ids, Images, Names, Occasion, Outputs, SavedScript, ScriptId, Silence, Skip, family,
    lifecycle, restore, with_reserve,
};
use rustc_hash::FxHashMap;

use super::manifest::Manifest;
use super::replay::OnFailure;
use super::{manifest, replay, restore_data, restore_mail};
use crate::glue::Glue;
use crate::registered::HookKind;
use crate::{archive, hooks};

/// Brings in the world, once those scripts are there.
pub(super) type PlaceWorld<'a> = &'a dyn Fn(&[ScriptId]) -> Result<()>;

pub(super) fn arrive_alone(
    glue: &Glue,
    cx: Context,
    arrival: &Arrival,
    occasion: Occasion,
    place_world: PlaceWorld,
) -> Result<Ids> {
    let mut names = Names::default();
    let ids = restore::place_all(cx, arrival, occasion, &mut |_, error| Err(error), &mut names)?;
    let travellers = || arrival.only.into_iter().flatten().zip(ids.iter().copied());
    names.companions = travellers().map(|(it, id)| (it.0.into(), id)).collect();
    for (&(_, data), id) in travellers() {
        names.only = Some(id);
        restore_data(glue, cx, data, &mut names, occasion)?;
    }
    ids.iter().for_each(|&id| lifecycle::resume_wait(&mut cx.core(), id, names.tokens.get(&id).copied()));
    place_world(&ids)?;
    family::assign_shares(cx, &ids);
    ids.iter().try_for_each(|&id| hooks::run_hooks(glue, cx, HookKind::Restore, Some(id)))?;
    ids.iter().for_each(|&id| restore::announce_arrival(cx, id, occasion));
    Ok(ids)
}

pub(super) fn arrive_whole(
    glue: &Glue,
    cx: Context,
    arrival: &Arrival,
    occasion: Occasion,
    skip: Skip,
    place_world: PlaceWorld,
) -> Result<Ids> {
    let manifest = &Manifest::of(arrival.data)?;
    let on_failure = on_failure(occasion, manifest);
    let mut names =
        Names { lost: arrival.lost.iter().map(|&name| name.into()).collect(), ..Names::default() };
    // A mending brings back only the files that have failed.
    let failed = archive::failed_files(glue);
    manifest::recall_shared(glue, manifest);
    let mut replayed = replay_with_stand_ins(glue, cx, arrival, occasion, manifest, &mut names, place_world);
    names.stand_ins = cx.core().scripts.iter_mut().map(|(id, _)| id).collect();
    if on_failure == OnFailure::GoOn {
        // Before the scripts, which are refused if they need a builtin that is not declared.
        replayed = replayed.and_then(|()| manifest::mark_lost_builtins(glue, cx, manifest));
    }
    // In a mending, the stand-ins have replaced the only live scripts, so those come back even after a failure.
    let placed = (replayed.is_ok() || occasion == Occasion::Mending)
        .then(|| restore::place_all(cx, arrival, occasion, skip, &mut names));
    let ids = replayed.and(placed.transpose())?.unwrap_or_default();
    names.stand_ins.drain().for_each(|unclaimed| _ = lifecycle::remove(cx, unclaimed));
    let pending = restore_data(glue, cx, arrival.data, &mut names, occasion)?;
    restore_mail(glue, cx, pending.raw_get("mail")?, occasion)?;
    pending.raw_remove("mail")?;
    ids.iter().for_each(|&id| lifecycle::resume_wait(&mut cx.core(), id, names.tokens.get(&id).copied()));

    place_world(&ids)?;
    family::reunite(cx, &manifest.families, arrival.images);
    hooks::run_missed_hooks(glue, cx, &pending, &names)?;
    let is_back = |owner| occasion != Occasion::Mending || failed.contains(&owner);
    replay::run_restore_hooks(glue, cx, is_back, on_failure)?;
    manifest::mark_lost_builtins(glue, cx, manifest)?;
    cx.core().has_problems = true;
    if occasion != Occasion::Mending {
        // Scripts that have been suspended since the last restart have been told of that.
        let is_told = manifest.is_suspended && occasion == Occasion::Restart;
        ids.iter().filter(|_| !is_told).for_each(|&id| restore::announce_arrival(cx, id, occasion));
        let name = cx.state.name();
        manifest::losses(glue, manifest)
            .iter()
            .for_each(|loss| cx.state.warn(&format!("state {name:?}: {loss}")));
        if !occasion.is_foreign() && glue.heap.used() > with_reserve(glue.env.lua_memory) {
            let problem = "its Lua holds more than --lua-memory allows; restart with more";
            lifecycle::suspend(cx, vec![problem.into()]);
        } else if archive::has_failures(glue) || manifest.is_suspended && !is_told {
            lifecycle::suspend(cx, Vec::new());
        }
    }
    Ok(ids)
}

/// Runs the saved files beside stand-ins for the scripts, each file with what is left of its timers.
fn replay_with_stand_ins(
    glue: &Glue,
    cx: Context,
    arrival: &Arrival,
    occasion: Occasion,
    manifest: &Manifest<&str>,
    names: &mut Names,
    place_world: PlaceWorld,
) -> Result<()> {
    if arrival.glue.is_empty() {
        return Ok(());
    }
    names.brings_own_policies = glue.admit_serial().is_none();
    let mut files = archive::read_files(cx, arrival.glue, arrival.images, occasion)?;
    let indexes: FxHashMap<_, usize> = files.iter().map(|file| file.name.clone()).zip(0..).collect();
    for (file, timer) in manifest.timers(arrival.time) {
        if let Some(&index) = indexes.get(file) {
            files[index].timers.saved.push_back(timer);
        }
    }
    if occasion == Occasion::Mending {
        // The others are running as they should.
        files.retain(|file| archive::failure_of(glue, &file.name).is_some());
        files.iter_mut().for_each(|file| file.timers.is_edited = true);
    }
    for arriving in arrival.scripts {
        // Whatever is wrong with it is found again when its saved self is placed.
        let _ = add_stand_in(cx, arriving, arrival.images);
    }
    restore_data(glue, cx, arrival.data, names, occasion)?;
    place_world(&[])?;
    silently(cx, || replay::replay(glue, cx, &files, on_failure(occasion, manifest)))
}

fn add_stand_in(cx: Context, arriving: &SavedScript, images: &Images) -> Result<ScriptId> {
    let (engine, ScriptRecord { name, origin, image, .. }) = (cx.state.engine(), arriving.record);
    let program = images.find(image, &engine.programs)?;
    // A stand-in takes memory, which only a sound record may ask for.
    arriving.revive(program.clone(), MAX_MEMORY_LIMIT, engine.clock.now())?;
    restore::stand_in(cx, name, origin, &program, arriving.memory)
}

/// Drops all that is said during `work`.
fn silently<R>(cx: Context, work: impl FnOnce() -> R) -> R {
    let output = std::mem::replace(&mut cx.core().output, Outputs::new(Box::new(Silence)));
    let counts = {
        let core = cx.core();
        (core.events, core.faults)
    };
    let result = work();
    let core = &mut *cx.core();
    (core.output, (core.events, core.faults)) = (output, counts);
    core.faulted.clear();
    result
}

/// A state that is moving can run on at its source, so a failure refuses the move. Any other is suspended.
fn on_failure(occasion: Occasion, manifest: &Manifest<&str>) -> OnFailure {
    match occasion {
        Occasion::Move | Occasion::Handover if !manifest.is_suspended => OnFailure::Refuse,
        _ => OnFailure::GoOn,
    }
}

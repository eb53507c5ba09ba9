//! Brings saved scripts, glue and data into a state, all or nothing, and believes none of it.

use std::sync::Arc;
use std::time::Duration;

use lunatik_base::snapshot::{ScriptRecord, Snapshot};
use lunatik_base::{Error, RestoreOptions, Result, malformed, names};
use lunatik_engine::{Program, Script};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::arrival::{
    Arrival, CHANGED_REGION, CHANGED_REGION_START, Ids, Images, Names, ORIGIN_BYTES, Occasion, SavedScript,
    Skip,
};
use crate::budget::{load_line, with_reserve};
use crate::load::check_needs;
use crate::script_id::ScriptId;
use crate::scripts::Flag;
use crate::state::{Context, Entrance, Happening};
use crate::{batch, lifecycle, load, memory};

/// `finish` is the last thing that may fail.
pub fn restore(
    cx: Context,
    snapshot: &Snapshot,
    images: &Images,
    options: &RestoreOptions,
    occasion: Occasion,
    finish: &dyn Fn() -> Result<()>,
) -> Result<Vec<ScriptId>> {
    let (header, state) = (&snapshot.header, cx.state.name());
    if options.name.is_some() && (header.is_whole || snapshot.stores.is_some()) {
        let what = if header.is_whole { "a whole state" } else { "an object" };
        return Err(Error::Argument(format!("the snapshot is of {what}, so it takes no script's name")));
    } else if header.is_whole && !is_empty(cx) {
        return Err(Error::StateExists(state.into()));
    }
    options.memory.map_or(Ok(()), batch::check_memory)?;
    let names = if snapshot.stores.is_some() {
        free_names(cx, snapshot)
    } else {
        options.name.iter().cloned().collect()
    };
    let arriving = snapshot.scripts.iter().enumerate().map(|(index, record)| SavedScript {
        record: ScriptRecord { name: names.get(index).map_or(record.name, String::as_str), ..*record },
        memory: options.memory,
        age: Duration::ZERO,
    });
    let scripts: &SmallVec<[_; 1]> = &arriving.collect();
    let stores = snapshot.stores.as_deref().unwrap_or(std::slice::from_ref(&header.data));
    let travellers: SmallVec<[_; 1]> =
        snapshot.scripts.iter().map(|it| it.name).zip(stores.iter().copied()).collect();
    let only = (!header.is_whole).then_some(&travellers[..]);
    let arrival = Arrival {
        glue: header.glue,
        data: header.data,
        world: &snapshot.world,
        only,
        ..Arrival::of(scripts, images)
    };

    arrive(cx, &arrival, occasion, &mut |_, error| Err(error), finish).map(Ids::into_vec)
}

/// A name for each script of an object: its own, or that with another number if the state has it.
fn free_names(cx: Context, snapshot: &Snapshot) -> Vec<String> {
    let (core, mut taken, mut numbers) = (cx.core(), FxHashSet::default(), FxHashMap::default());
    let free = |record: &ScriptRecord<'_>| {
        let stem = record
            .name
            .rsplit_once('#')
            .filter(|(_, it)| it.parse::<u32>().is_ok())
            .map_or(record.name, |it| it.0);
        let (mut name, number) = (record.name.to_owned(), numbers.entry(stem.to_owned()).or_insert(1u32));
        while core.scripts.find(&name).is_some() || !taken.insert(name.clone()) {
            *number += 1;
            name = format!("{stem}#{number}");
        }
        name
    };
    snapshot.scripts.iter().map(free).collect()
}

fn is_empty(cx: Context) -> bool {
    cx.existing_glue().is_none_or(|glue| glue.snapshot_files().0.is_empty()) && cx.core().scripts.len() == 0
}

/// `finish` is the last thing that may fail.
pub fn arrive(
    cx: Context,
    arrival: &Arrival,
    occasion: Occasion,
    skip: Skip,
    finish: &dyn Fn() -> Result<()>,
) -> Result<Ids> {
    let has_data =
        !arrival.data.is_empty() || arrival.only.into_iter().flatten().any(|(_, data)| !data.is_empty());
    let finish = &|| {
        cx.existing_world().inspect(|world| world.adopt(cx));
        finish()
    };
    load::journaled(cx, || {
        if arrival.glue.is_empty() && !has_data && cx.existing_glue().is_none() {
            let ids = place_all(cx, arrival, occasion, skip, &mut Names::default())?;
            place_world(cx, arrival, occasion, &ids)?;
            for &id in &ids {
                lifecycle::resume_wait(&mut cx.core(), id, None);
                announce_arrival(cx, id, occasion);
            }
            return finish().map(|()| ids);
        }
        cx.glue()?.restore(cx, arrival, occasion, skip, finish)
    })
}

/// Brings in the world's records, once their scripts are there.
pub fn place_world(cx: Context, arrival: &Arrival, occasion: Occasion, ids: &[ScriptId]) -> Result<()> {
    let world = match cx.existing_world() {
        None if arrival.world.is_empty() => return Ok(()),
        None if !cx.state.has_world() => return go_without_world(cx, arrival, occasion),
        _ => cx.world("what was saved")?,
    };
    match arrival.only {
        Some(only) => {
            let scripts: Vec<_> = only.iter().map(|(name, _)| *name).zip(ids.iter().copied()).collect();
            world.restore_part(cx, arrival.world, &scripts)
        }
        None => world.restore(cx, arrival.world, occasion),
    }
}

/// For a host that has left the world out. Only a state that restarts comes in, and it is suspended.
pub fn go_without_world(cx: Context, arrival: &Arrival, occasion: Occasion) -> Result<()> {
    let error = Error::NoWorld("what was saved".into());
    if !matches!(occasion, Occasion::Restart | Occasion::Mending) {
        return Err(error);
    }
    let records = arrival.world.iter().filter_map(|&(key, value)| Some((key.into(), value?.into())));
    cx.core().absent_world = records.collect();
    let advice = "put that right, and restart the daemon";
    lifecycle::suspend(cx, vec![format!("the world could not be brought back ({error}); {advice}")]);
    Ok(())
}

/// Puts a fresh instance under that name, keeping the handle of any script that has it.
pub fn stand_in(
    cx: Context,
    name: &str,
    origin: &str,
    program: &Arc<Program>,
    memory: Option<u32>,
) -> Result<ScriptId> {
    names::check_script(name)?;
    let (engine, mut core) = (cx.state.engine(), cx.core());
    let old = core.scripts.find(name);
    let memory = memory.or_else(|| Some(core.scripts.lookup(old?)?.script.memory_ceiling()));
    let program = engine.programs.variant(program, &core.hosted);
    let script = Script::new(program, name.into(), memory.unwrap_or(engine.config.script_memory));
    let id = match old {
        Some(id) => lifecycle::replace(&mut core, id, script).map(|()| id)?,
        None => load::add(&mut core, script, &origin.into(), Entrance::Restored)?,
    };
    core.scripts.get(id)?.flags.set(Flag::StandIn, true);
    Ok(id)
}

pub fn place_all(
    cx: Context,
    arrival: &Arrival,
    occasion: Occasion,
    skip: Skip,
    names: &mut Names,
) -> Result<Ids> {
    let (mut ids, mut origin) = (Ids::with_capacity(arrival.scripts.len()), None::<Arc<str>>);
    let now = cx.state.engine().clock.now();
    for arriving in arrival.scripts {
        // Copies of one file stand together, and share its name.
        let shared = origin.take().filter(|last| **last == *arriving.record.origin);
        let origin = origin.insert(shared.unwrap_or_else(|| arriving.record.origin.into()));
        match place(cx, arriving, origin, arrival, occasion, now, names) {
            Ok(id) => ids.push(id),
            Err(error) => {
                skip(arriving.record.name, error)?;
                names.lost.insert(arriving.record.name.into());
            }
        }
        let engine = cx.state.engine();
        match occasion {
            Occasion::Mending => {}
            // It ran here once, and has nowhere else to go. The budget is a quarter of what there is.
            Occasion::Restart => engine.check_budget(engine.budget.host.saturating_mul(3))?,
            _ => memory::check_budget(cx, if arrival.only.is_some() { load_line } else { with_reserve })?,
        }
    }
    Ok(ids)
}

fn place(
    cx: Context,
    arriving: &SavedScript,
    origin: &Arc<str>,
    arrival: &Arrival,
    occasion: Occasion,
    now: Duration,
    Names { stand_ins, brings_own_policies, .. }: &mut Names,
) -> Result<ScriptId> {
    let (engine, ScriptRecord { name, image, is_stopped, .. }) = (cx.state.engine(), arriving.record);
    names::check_script(name)?;
    if origin.len() > ORIGIN_BYTES {
        return Err(malformed("the name of a script's file is too long"));
    }
    let stand_in = cx.core().scripts.find(name);
    if stand_in.is_some_and(|id| !stand_ins.contains(&id)) {
        return Err(Error::ScriptExists { state: cx.state.name().into(), name: name.into() });
    }
    let program = arrival.images.find(image, &engine.programs).map_err(|error| arriving.error(error))?;
    let asked_by_glue = || Some(cx.core().scripts.lookup(stand_in?)?.script.memory_ceiling());
    let memory = arriving.memory.or_else(asked_by_glue).unwrap_or(engine.config.script_memory);
    let memory = match occasion {
        _ if !occasion.is_foreign() => memory,
        _ if !*brings_own_policies => load::admit(cx, name, origin, &program, memory)?,
        _ => {
            check_needs(program.image(), &cx.declarations()).map_err(|reason| arriving.error(reason))?;
            // A policy that was set after the script was loaded would refuse it now.
            load::admit(cx, name, origin, &program, memory).unwrap_or(memory)
        }
    };
    let mut core = cx.core();
    let mut script = arriving.revive(engine.programs.variant(&program, &core.hosted), memory, now)?;
    // A copy, or a script that goes back to a checkpoint, must not draw the same keys again.
    if engine.config.seed.is_none() {
        script.reseed(engine.config.seed_for(cx.state.name(), name));
    }
    let id = match stand_in.filter(|id| stand_ins.remove(id)) {
        Some(id) => lifecycle::replace(&mut core, id, script).map(|()| id)?,
        None => load::add(&mut core, script, origin, Entrance::Restored)?,
    };
    let is_suspended = !is_stopped && core.is_suspended();
    let entry = core.scripts.get(id)?;
    entry.is_stopped = is_stopped || is_suspended;
    entry.flags.set(Flag::Suspended, is_suspended);
    entry.flags.set(Flag::StandIn, false);
    if is_suspended {
        entry.script.pause(now);
    }
    Ok(id)
}

/// Tells a script that it has arrived, unless a hook objects.
pub fn announce_arrival(cx: Context, id: ScriptId, occasion: Occasion) {
    let bits = if occasion == Occasion::Restart { CHANGED_REGION_START } else { CHANGED_REGION };
    if !lifecycle::notify(cx, id, Happening::Arrived(bits)) {
        return;
    }
    let mut core = cx.core();
    if let Some(entry) = core.scripts.lookup(id).filter(|entry| !entry.is_stopped) {
        entry.script.announce(bits);
        // A hook may have run it since it was placed.
        core.wake(id);
    }
}

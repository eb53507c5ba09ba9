//! Loads a batch into a state, all or nothing.
//!
//! Every change goes into a journal, and a script that is replaced stays, without its name, until the whole
//! load has succeeded.

use std::sync::Arc;

use lunatik_base::{Allow, Error, Language, Result, names};
use lunatik_compiler::{Declarations, Declared};
use lunatik_engine::{Program, Script};
use lunatik_files::Source;
use lunatik_lso::{Image, Signature};

pub use crate::batch::check_memory;
use crate::batch::{Batch, Blueprint, Blueprints, Content};
use crate::budget::load_line;
use crate::schedule::Lane;
use crate::script_id::ScriptId;
use crate::scripts::Flag;
use crate::state::{Addition, Context, Core, Entrance, Happening};
use crate::{family, lifecycle, memory};

/// Says what an image needs that the state's glue has not declared.
pub(crate) fn check_needs(image: &Image, declarations: &Declarations) -> Result<(), String> {
    let lacks = |what: &str, wanted: &Signature, own: Option<&Signature>| match own {
        Some(own) => {
            Err(format!("the script needs the {what} {wanted}, but the state's glue declares {own}"))
        }
        None => Err(format!("the script needs the {what} {wanted}, which no glue of this state declares")),
    };
    for import in image.imports() {
        let own = declarations.builtins.get(&import.name);
        if !own.is_some_and(|own| satisfies(own, import)) {
            return lacks("builtin", import, own.map(|own| &own.signature));
        }
    }
    image.declared_events().iter().try_for_each(|event| match declarations.events.get(&event.name) {
        Some(own) if own.parameters == event.parameters => Ok(()),
        own => lacks("event", event, own),
    })
}

pub(crate) fn add(
    core: &mut Core,
    script: Script,
    origin: &Arc<str>,
    entrance: Entrance,
) -> Result<ScriptId> {
    if !core.departures.is_empty() {
        core.scripts.find(script.name()).map_or(Ok(()), |old| core.check_staying(old))?;
    }
    let (id, displaced) = core.scripts.insert(script, origin)?;
    core.journal.get_or_insert_default().push(Addition { id: Some(id), displaced, entrance });
    let (old, is_suspended) = (displaced.and_then(|old| core.scripts.peek(old).ok()), core.is_suspended());
    let (is_stopped, is_suspended) =
        old.map_or((is_suspended, is_suspended), |old| (old.is_stopped, old.flags.has(Flag::Suspended)));
    let entry = core.scripts.get(id)?;
    entry.is_stopped = is_stopped;
    entry.flags.set(Flag::Suspended, is_suspended);
    core.schedule.enqueue(id, &mut entry.place, Lane::Fresh);
    core.account.open(entry, &mut core.schedule.families);
    if let Some(sponsor) = core.sponsor {
        family::adopt(core, id, sponsor);
        let program = core.scripts.peek(id)?.script.program().clone();
        family::keep_for_family(core, id, [program]);
        memory::check_object_budget(core, id)?;
    }
    Ok(id)
}

/// The scripts that a load under way has added, each with the one that it replaces. No hook has heard of them.
/// One that it has only unloaded stands in both places.
pub fn being_loaded(core: &Core) -> Vec<(ScriptId, Option<ScriptId>)> {
    let loaded = core.journal.iter().flatten().filter(|it| it.entrance == Entrance::Loaded);
    loaded.filter_map(|it| Some((it.id.or(it.displaced)?, it.displaced))).collect()
}

/// What it takes to admit a loaded script again, or a copy of it.
pub struct Loaded {
    pub name: Arc<str>,
    pub origin: Arc<str>,
    pub program: Arc<Program>,
    pub memory: u32,
    pub is_compiled_here: bool,
}

/// Glue may load scripts while it is being loaded. They stand or fall with the outermost load.
/// `finish` is the last thing that may fail.
pub fn load_batch(cx: Context, batch: &Batch, finish: &dyn Fn() -> Result<()>) -> Result<Vec<ScriptId>> {
    let finish = &|| {
        if let Some(object) = batch.objects.first() {
            let world = cx.world("an object's folder").map_err(|error| object.source.error(error))?;
            world.load_objects(cx, batch)?;
        }
        finish()
    };
    journaled(cx, || match batch.glue.is_empty() {
        true => add_scripts(cx, &batch.scripts).and_then(|added| finish().map(|()| added)),
        false => cx.glue()?.load(cx, batch, finish),
    })
}

/// Unloads a script. While a load may still fail it only loses its name, and goes when that has succeeded.
pub fn retire(cx: Context, id: ScriptId) {
    if cx.core().journal.is_some() { cx.core().retire(id) } else { _ = lifecycle::remove(cx, id) }
}

/// Takes back the scripts that `work` adds, unloads, stops, starts or resets, and its changes of the world, if it fails.
pub fn journaled<T>(cx: Context, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outer = cx.core().journal.as_ref().map(Vec::len);
    cx.core().journal.get_or_insert_default();
    let switched = cx.core().switched.len();
    let mark = cx.existing_world().map(|world| world.begin());
    let loaded = work();
    if loaded.is_err() {
        switch_back(cx, switched);
        roll_back(cx, outer.unwrap_or(0));
        if let Some(world) = cx.existing_world() {
            world.roll_back(cx, mark.unwrap_or(0));
            if mark.is_none() {
                world.commit();
                cx.use_world(false);
            }
        }
    }
    if outer.is_none() {
        commit(cx);
    }
    loaded
}

fn commit(cx: Context) {
    if let Some(world) = cx.existing_world() {
        world.adopt(cx);
        world.commit();
    }
    let (journal, has_hooks) = {
        let core = &mut *cx.core();
        core.switched.clear();
        core.journal.iter().flatten().filter_map(|it| it.id).for_each(|id| core.scripts.confirm(id));
        (core.journal.take(), core.subscriptions.loads)
    };
    let listener = cx.existing_glue().filter(|_| has_hooks);
    let mut has_told = false;
    for Addition { id, displaced, entrance } in journal.into_iter().flatten() {
        if let Some(id) = id.filter(|_| log::log_enabled!(log::Level::Info)) {
            let name = cx.core().scripts.name_of(id);
            let done = if entrance == Entrance::Loaded { "loaded" } else { "restored" };
            name.inspect(|name| log::info!("{done} {}/{name}", cx.state.name()));
        }
        if let (Some(glue), Some(id), Entrance::Loaded) = (&listener, id, entrance) {
            glue.notify(cx, id, Happening::Loaded(displaced));
            has_told = true;
        }
        displaced.into_iter().for_each(|displaced| _ = lifecycle::remove(cx, displaced));
    }
    if has_told && cx.state.is_open() {
        cx.persist_if_possible();
    }
}

/// Undoes all but the first `keep` stops, starts and resets.
fn switch_back(cx: Context, keep: usize) {
    let undone = cx.core().switched.split_off(keep);
    for (id, switch) in undone.into_iter().rev() {
        // It fails only if the script has gone or faulted.
        _ = lifecycle::switch_back(cx, id, switch);
    }
    cx.core().switched.truncate(keep);
}

/// Undoes all but the first `keep` additions.
fn roll_back(cx: Context, keep: usize) {
    let undone = cx.core().journal.get_or_insert_default().split_off(keep);
    for Addition { id, displaced, .. } in undone.into_iter().rev() {
        id.inspect(|&id| _ = lifecycle::remove(cx, id));
        displaced.into_iter().for_each(|displaced| cx.core().scripts.restore_name(displaced));
    }
}

/// Grants more to the state, and takes it back if `work` fails.
pub fn allowing<T>(cx: Context, allow: Allow, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if allow == Allow::default() {
        return work();
    }
    let grant = |granted| {
        cx.core().granted = granted;
        cx.existing_glue().map_or(Ok(()), |glue| glue.follow_grants(cx))
    };
    let before = cx.core().granted;
    grant(before.with(allow)).and_then(|()| work()).or_else(|error| grant(before).and(Err(error)))
}

/// Adds a fresh script like `model`, in place of any of that name.
pub fn instantiate(cx: Context, model: &Loaded, name: &str) -> Result<ScriptId> {
    names::check_script(name)?;
    let Loaded { origin, program, memory, is_compiled_here, .. } = model;
    let memory = admit(cx, name, origin, program, *memory)?;
    let added = {
        let (engine, mut core) = (cx.state.engine(), cx.core());
        let mut script = Script::new(engine.programs.variant(program, &core.hosted), name.into(), memory);
        script.seed(|| engine.config.seed_for(cx.state.name(), name));
        let id = add(&mut core, script, origin, Entrance::Loaded)?;
        core.scripts.get(id)?.flags.set(Flag::CompiledHere, *is_compiled_here);
        id
    };
    memory::check_budget(cx, load_line)?;
    family::assign_shares(cx, &[added]);
    Ok(added)
}

/// The program of an image, as this state runs it.
pub fn program_of(cx: Context, image: &Source) -> Result<Arc<Program>> {
    let programs = &cx.state.engine().programs;
    let program = programs.get(image, &Language::default(), &Declarations::default())?;
    Ok(programs.variant(&program, &cx.core().hosted))
}

pub fn describe(cx: Context, id: ScriptId) -> Result<Loaded> {
    let mut core = cx.core();
    let entry = core.scripts.get(id)?;
    Ok(Loaded {
        name: entry.name().clone(),
        origin: entry.origin().clone(),
        program: entry.script.program().clone(),
        memory: entry.script.memory_ceiling(),
        is_compiled_here: entry.flags.has(Flag::CompiledHere),
    })
}

/// The memory limit with which a script may load, if the state has all that it needs and admits it.
pub fn admit(cx: Context, name: &str, origin: &str, program: &Program, memory: u32) -> Result<u32> {
    let image = program.image();
    if !image.imports().is_empty() || !image.declared_events().is_empty() {
        check_needs(image, &cx.declarations())
            .map_err(|reason| Error::Source { label: origin.into(), reason })?;
    }
    cx.existing_glue().map_or(Ok(memory), |glue| glue.admit(cx, name, origin, program, memory))
}

pub fn add_scripts(
    cx: Context,
    Blueprints { each, options, memory, declared_ahead }: &Blueprints,
) -> Result<Vec<ScriptId>> {
    let (engine, declarations) = (cx.state.engine(), cx.declarations());
    let program = |Blueprint { name, origin, content, .. }: &Blueprint| {
        let program = match content {
            Content::Program(program) => program.clone(),
            Content::Uncompiled(_, Some(ahead)) if *declared_ahead == declarations => ahead.clone(),
            Content::Uncompiled(source, _) => {
                engine.programs.get(source, &options.language, &declarations)?
            }
        };
        Ok((admit(cx, name, origin, &program, *memory)?, program))
    };
    let programs = each.iter().map(program).collect::<Result<Vec<_>>>()?;

    let mut added = Vec::new();
    for (Blueprint { name, origin, is_source, .. }, (memory, program)) in each.iter().zip(programs) {
        let program = engine.programs.variant(&program, &cx.core().hosted);
        for copy in 1..=options.copies.unwrap_or(1) {
            let name: Arc<str> = match options.copies {
                Some(_) => format!("{name}.{copy}").into(),
                None => name.as_str().into(),
            };
            let mut script = Script::new(program.clone(), name.clone(), memory);
            script.seed(|| engine.config.seed_for(cx.state.name(), &name));
            let mut core = cx.core();
            let replaced = core.scripts.find(&name);
            if let Some(old) = replaced.filter(|_| options.keep) {
                let old = core.scripts.get(old)?;
                script.inherit(&mut old.script).map_err(|error| old.error(error))?;
            }
            let id = add(&mut core, script, origin, Entrance::Loaded)?;
            core.scripts.get(id)?.flags.set(Flag::CompiledHere, *is_source);
            // Glue says itself which family a script is of.
            let is_kin = |old: &ScriptId| core.scripts.peek(*old).is_ok_and(|it| it.place.family.is_some());
            if let Some(old) = replaced.filter(is_kin).filter(|_| !cx.state.is_in_glue()) {
                family::adopt(&mut core, id, old);
            }
            drop(core);
            added.push(id);
            // A replacement is let in, as it may be the cure.
            replaced.map_or_else(|| memory::check_budget(cx, load_line), |_| Ok(()))?;
        }
    }
    family::assign_shares(cx, &added);
    Ok(added)
}

pub fn has_same_types(a: &Signature, b: &Signature) -> bool {
    a.result == b.result && a.parameters.iter().eq(&b.parameters)
}

/// Whether an image's import is a call that the declaration allows.
pub fn satisfies(declared: &Declared, import: &Signature) -> bool {
    let own = &declared.signature;
    has_same_types(own, import)
        || declared.is_variadic
            && own.result == import.result
            && import.parameters.starts_with(&own.parameters)
}

//! The part of a load that needs no lock: its names and options are checked, and its scripts compiled and
//! verified, unless they wait for what its glue declares.

use std::collections::HashSet;
use std::sync::Arc;

use lunatik_engine::{MAX_MEMORY_LIMIT, Program};

use super::{MAX_SCRIPTS, State};
use crate::host::Host;
use crate::object::Folder;
use crate::{Declarations, Error, Language, Result, Source, SourceKind, names};

/// How to load scripts.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// The script's name, in place of its file's stem. The load must hold exactly one script.
    pub name: Option<String>,
    /// Makes this many instances of each script, named `NAME.1`, `NAME.2` and so on.
    pub copies: Option<u32>,
    /// Each script's memory limit in bytes, in place of the registry's.
    pub memory: Option<u32>,
    /// How source is compiled, also what the glue of this load loads.
    pub language: Language,
    /// A script takes from the one that it replaces the globals whose name and type match, the LSL state
    /// if it has one of that name, and the waiting events. That state's `state_entry` then runs.
    pub keep: bool,
}

/// A load whose names and images have been checked.
pub(crate) struct Batch<'a> {
    pub(super) scripts: Arc<Blueprints>,
    pub(super) glue: Vec<&'a Source>,
    pub(crate) objects: Vec<Object<'a>>,
    /// Programs that have been translated for this load, and must last until it is done.
    translated: Vec<Arc<Program>>,
}

/// An object's folder, and the same compiled ahead.
pub(crate) struct Object<'a> {
    pub source: &'a Source,
    pub ahead: Option<Folder>,
}

pub(super) struct Blueprints {
    pub(super) each: Vec<Blueprint>,
    pub(super) options: LoadOptions,
    pub(super) memory: u32,
    /// What was declared when scripts were compiled ahead. If glue changes that, they are compiled again.
    pub(super) declared_ahead: Arc<Declarations>,
}

pub(super) struct Blueprint {
    pub(super) name: String,
    pub(super) origin: Arc<str>,
    pub(super) content: Content,
}

pub(super) enum Content {
    Program(Arc<Program>),
    /// Source that comes with glue, and so waits for what that declares; and the same compiled ahead.
    Uncompiled(Source, Option<Arc<Program>>),
}

pub(super) fn check_memory(limit: u32) -> Result<()> {
    let refuse =
        || Error::Argument(format!("a script's memory limit must be from 1 to {MAX_MEMORY_LIMIT} bytes"));
    (1..=MAX_MEMORY_LIMIT).contains(&limit).then_some(()).ok_or_else(refuse)
}

impl<'a> Batch<'a> {
    pub fn prepare(
        host: &Host,
        sources: &'a [Source],
        options: &LoadOptions,
        declarations: impl FnOnce() -> Arc<Declarations>,
    ) -> Result<Self> {
        let (glue, scripts): (Vec<_>, Vec<_>) =
            sources.iter().partition(|source| source.kind() == SourceKind::Glue);
        let (objects, scripts): (Vec<_>, Vec<&Source>) =
            scripts.into_iter().partition(|source: &&Source| source.kind() == SourceKind::Object);
        let count = scripts.len() + objects.len();
        let memory = options.memory.unwrap_or(host.settings.script_memory);
        let refuse = |reason: String| Err(Error::Argument(reason));
        if options.name.is_some() && count != 1 {
            return refuse(format!("a name can be given to one script, but this load has {count}"));
        } else if let Some(object) = objects.first().filter(|_| options.keep) {
            return Err(object.error("--keep upgrades scripts, and cannot be used with an object's folder"));
        } else if options.copies.is_some_and(|copies| copies == 0 || count == 0) {
            return refuse("there is nothing to copy: give a script and at least 1 copy".into());
        } else if count.saturating_mul(options.copies.unwrap_or(1) as usize) > MAX_SCRIPTS {
            return Err(Error::TooManyScripts(MAX_SCRIPTS));
        }
        check_memory(memory)?;

        let mut taken = HashSet::new();
        if let Some(twin) = glue.iter().find(|source| !taken.insert(source.name())) {
            return Err(twin.error(format!("other glue in this load is also named {:?}", twin.name())));
        }
        taken.clear();
        let compiles_now = glue.is_empty()
            && objects.is_empty()
            && scripts.iter().any(|source| source.kind() == SourceKind::Lsl);
        let declarations = if compiles_now { declarations() } else { Arc::default() };
        let blueprint = |source: &Source| {
            let content = match source.kind() {
                SourceKind::Lsl if !compiles_now => Content::Uncompiled(source.clone(), None),
                _ => Content::Program(host.programs.get(source, &options.language, &declarations)?),
            };
            let name = options.name.clone().unwrap_or_else(|| source.name());
            names::check_script(&name).map_err(|error| source.error(error))?;
            if !taken.insert(name.clone()) {
                return Err(source.error(format!("another script in this load is also named {name:?}")));
            }
            Ok(Blueprint { name, origin: source.label.as_str().into(), content })
        };
        let each = scripts.into_iter().map(blueprint).collect::<Result<_>>()?;
        let scripts =
            Arc::new(Blueprints { each, options: options.clone(), memory, declared_ahead: Arc::default() });
        let objects = objects.into_iter().map(|source| Object { source, ahead: None }).collect();
        Ok(Self { scripts, glue, objects, translated: Vec::new() })
    }

    /// Does now the compiling and translating that a state's scripts would have to wait for, on the guess that
    /// the load's glue changes nothing. What fails is done again, and reported, when the load comes to it.
    pub fn work_ahead(&mut self, state: &State) {
        let Some((declarations, hosted)) =
            state.lock().ok().filter(|it| it.held().core().scripts.len() > 0).map(|it| {
                let hosted = it.held().core().hosted.clone();
                (it.held().declarations(), hosted)
            })
        else {
            return;
        };
        let Blueprints { each, options, declared_ahead, .. } =
            Arc::get_mut(&mut self.scripts).expect("the load has not begun");
        let programs = &state.host().programs;
        let compile = |source: &Source| programs.get(source, &options.language, &declarations).ok();
        for Blueprint { content, .. } in each {
            self.translated.extend(match content {
                Content::Program(program) => Some(program.clone()),
                Content::Uncompiled(source, ahead) => compile(source).inspect(|it| *ahead = Some(it.clone())),
            });
        }
        for Object { source, ahead } in &mut self.objects {
            *ahead = Folder::unpack(source)
                .and_then(|it| it.compile(source, &options.language, &declarations))
                .ok();
            self.translated.extend(ahead.iter().flat_map(Folder::images).filter_map(|image| compile(&image)));
        }
        self.translated.iter_mut().for_each(|program| *program = programs.variant(program, &hosted));
        *declared_ahead = declarations;
    }

    /// Whether what was compiled ahead is what would be compiled now.
    pub fn is_current(&self, declarations: &Declarations) -> bool {
        *self.scripts.declared_ahead == *declarations
    }

    pub fn options(&self) -> &LoadOptions {
        &self.scripts.options
    }
}

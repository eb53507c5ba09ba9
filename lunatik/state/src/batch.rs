//! The part of a load that needs no lock: its names and options are checked, and its scripts compiled and
//! verified, unless they wait for what its glue declares.

use std::collections::HashSet;
use std::sync::Arc;

use lunatik_base::{Error, LoadOptions, MAX_SCRIPTS, Result, names};
use lunatik_compiler::Declarations;
use lunatik_engine::{MAX_MEMORY_LIMIT, Program};
use lunatik_files::object::Folder;
use lunatik_files::{Source, SourceKind};

use crate::programs::Programs;

/// A load whose names and images have been checked.
pub struct Batch<'a> {
    pub scripts: Arc<Blueprints>,
    pub glue: Vec<&'a Source>,
    pub objects: Vec<Object<'a>>,
    /// Programs that have been translated for this load, and must last until it is done.
    pub(crate) translated: Vec<Arc<Program>>,
}

/// An object's folder, and the same compiled ahead.
pub struct Object<'a> {
    pub source: &'a Source,
    pub ahead: Option<Folder>,
}

pub struct Blueprints {
    pub(crate) each: Vec<Blueprint>,
    pub options: LoadOptions,
    pub memory: u32,
    /// What was declared when scripts were compiled ahead. If glue changes that, they are compiled again.
    pub(crate) declared_ahead: Arc<Declarations>,
}

pub struct Blueprint {
    pub name: String,
    pub origin: Arc<str>,
    pub content: Content,
    pub is_source: bool,
}

pub enum Content {
    Program(Arc<Program>),
    /// Source that comes with glue, and so waits for what that declares; and the same compiled ahead.
    Uncompiled(Source, Option<Arc<Program>>),
}

pub fn check_memory(limit: u32) -> Result<()> {
    let refuse =
        || Error::Argument(format!("a script's memory limit must be from 1 to {MAX_MEMORY_LIMIT} bytes"));
    (1..=MAX_MEMORY_LIMIT).contains(&limit).then_some(()).ok_or_else(refuse)
}

impl<'a> Batch<'a> {
    pub fn prepare(
        programs: &Programs,
        default_memory: u32,
        sources: &'a [Source],
        options: &LoadOptions,
        declarations: impl FnOnce() -> Arc<Declarations>,
    ) -> Result<Self> {
        let (glue, scripts): (Vec<_>, Vec<_>) =
            sources.iter().partition(|source| source.kind() == SourceKind::Glue);
        let (objects, scripts): (Vec<_>, Vec<&Source>) =
            scripts.into_iter().partition(|source: &&Source| source.kind() == SourceKind::Object);
        let count = scripts.len() + objects.len();
        let memory = options.memory.unwrap_or(default_memory);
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
        if let Some(duplicate) = glue.iter().find(|source| !taken.insert(source.name())) {
            return Err(
                duplicate.error(format!("other glue in this load is also named {:?}", duplicate.name()))
            );
        }
        taken.clear();
        let compiles_now = glue.is_empty()
            && objects.is_empty()
            && scripts.iter().any(|source| source.kind() == SourceKind::Lsl);
        let declarations = if compiles_now { declarations() } else { Arc::default() };
        let blueprint = |source: &Source| {
            let content = match source.kind() {
                SourceKind::Lsl if !compiles_now => Content::Uncompiled(source.clone(), None),
                _ => Content::Program(programs.get(source, &options.language, &declarations)?),
            };
            let name = options.name.clone().unwrap_or_else(|| source.name());
            names::check_script(&name).map_err(|error| source.error(error))?;
            if !taken.insert(name.clone()) {
                return Err(source.error(format!("another script in this load is also named {name:?}")));
            }
            Ok(Blueprint {
                name,
                origin: source.label.as_str().into(),
                content,
                is_source: source.kind() == SourceKind::Lsl,
            })
        };
        let each = scripts.into_iter().map(blueprint).collect::<Result<_>>()?;
        let scripts =
            Arc::new(Blueprints { each, options: options.clone(), memory, declared_ahead: Arc::default() });
        let objects = objects.into_iter().map(|source| Object { source, ahead: None }).collect();
        Ok(Self { scripts, glue, objects, translated: Vec::new() })
    }

    /// Whether what was compiled ahead is what would be compiled now.
    pub fn is_current(&self, declarations: &Declarations) -> bool {
        *self.scripts.declared_ahead == *declarations
    }
}

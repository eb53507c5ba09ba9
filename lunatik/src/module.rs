//! A script that has been compiled, and of which there can be any number of instances.

use std::sync::Arc;

use lunatik_base::{Language, Result};
use lunatik_engine::Program;
use lunatik_files::{Source, SourceKind};
use lunatik_state::Builtins;
use lunatik_state::load::Loaded;

use crate::engine::Engine;

/// A compiled and verified script. All its instances, in all states of its engine, share its native code.
#[derive(Clone)]
pub struct Module {
    pub(crate) model: Arc<Loaded>,
    pub(crate) engine: Engine,
}

impl Module {
    /// Compiles LSL source, or verifies an image if `name` ends in `.lso`. The source may use what `linker` declares.
    /// `name` is what faults call the file.
    pub fn compile(
        engine: &Engine,
        linker: &dyn Builtins,
        name: &str,
        source: impl Into<Vec<u8>>,
    ) -> Result<Self> {
        Self::from_source(engine, linker, &Source::new(name, source), &Language::default())
    }

    /// The same for a [file](Source::read), with a choice of dialect, macros and folders to include from.
    pub fn from_source(
        engine: &Engine,
        linker: &dyn Builtins,
        source: &Source,
        language: &Language,
    ) -> Result<Self> {
        let inner = engine.inner();
        let model = Loaded {
            program: inner.programs.get(source, language, &linker.declarations())?,
            name: source.name().into(),
            origin: source.label.as_str().into(),
            memory: inner.config.script_memory,
            is_compiled_here: source.kind() == SourceKind::Lsl,
        };
        Ok(Self { model: model.into(), engine: engine.clone() })
    }

    /// Its image and its code, which describe its functions, globals and handlers.
    pub fn program(&self) -> &Arc<Program> {
        &self.model.program
    }
}

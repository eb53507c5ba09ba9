//! The Rust functions with which glue compiles and loads scripts.

use lunatik_lso::Dialect;
use mlua::{LuaString, Table, Value as LuaValue};

use super::Glue;
use super::native::{Exports, describe};
use crate::state::{Batch, Held, ORIGIN_BYTES};
use crate::{Error, Language, LoadOptions, Locked, Result, ScriptId, Source, SourceKind};

pub(super) fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("load", load)?;
    exports.add("compile", |held, glue, (text, origin, options): (LuaString, LuaString, Table)| {
        let source = Source::new(origin.to_string_lossy(), &*text.as_bytes());
        let image = source.compile_alone(&language(held, glue, &options)?, &glue.declarations())?;
        Ok(glue.lua.create_string(image)?)
    })
}

impl Locked<'_> {
    /// Sets how glue compiles source when no load is under way: in its timers and hooks, and in evaluations.
    /// It is not saved with the state.
    pub fn set_language(&self, language: Language) -> Result<()> {
        self.with_lua(|lua| {
            lua.set_app_data(language);
            Ok(())
        })
    }
}

impl Glue {
    /// That of the load under way, or else the state's.
    pub(super) fn language(&self, held: Held) -> Language {
        let of_load = held.pending_options().map(|options| options.language);
        of_load.or_else(|| self.lua.app_data_ref::<Language>().as_deref().cloned()).unwrap_or_default()
    }
}

/// The one in force, in the dialect that the options name. The Lua side has checked them.
fn language(held: Held, glue: &Glue, options: &Table) -> Result<Language> {
    let mut language = glue.language(held);
    if let Some(dialect) = options.raw_get::<Option<LuaString>>("dialect")? {
        language.dialect = if dialect == "lso" { Dialect::Lso } else { Dialect::Mono };
    }
    Ok(language)
}

/// The image that the options bring, as such or as source.
fn given_image(glue: &Glue, named: &Source, language: &Language, options: &Table) -> Result<Option<Vec<u8>>> {
    let bytes =
        |key| Ok::<_, Error>(options.raw_get::<Option<LuaString>>(key)?.map(|it| it.as_bytes().to_vec()));
    match bytes("source")? {
        Some(bytes) => {
            Source { bytes, ..named.clone() }.compile_alone(language, &glue.declarations()).map(Some)
        }
        None => bytes("image"),
    }
}

fn load(held: Held, glue: &Glue, (path, options): (LuaString, Table)) -> Result<LuaValue> {
    held.add_pending()?;
    let (named, language) = (Source::new(path.to_string_lossy(), []), language(held, glue, &options)?);
    if named.label.len() > ORIGIN_BYTES {
        return Err(Error::Argument(format!("a script's path is at most {ORIGIN_BYTES} bytes")));
    }
    let image = |label: String, bytes: Vec<u8>| Source { label, ..Source::new("image.lso", bytes) };
    let (source, file) = match given_image(glue, &named, &language, &options)? {
        Some(bytes) => (image(named.label.clone(), bytes), None),
        None => {
            let path = glue.folder_of(glue.calling_file().as_deref()).join(&named.path);
            let source = match glue.recall_script(&path) {
                Some(program) => image(path.display().to_string(), program.image().bytes().into()),
                None => glue.read_file(held, &path)?,
            };
            (source, Some(path))
        }
    };
    match source.kind() {
        SourceKind::Glue => return Err(source.error("lsl.load takes a script; use require for Lua")),
        SourceKind::Object => return Err(source.error("lsl.load takes a script, and this is an object")),
        SourceKind::Image | SourceKind::Lsl => {}
    }
    let name =
        options.raw_get::<Option<LuaString>>("name")?.map_or_else(|| named.name(), |it| it.to_string_lossy());
    let memory =
        options.raw_get::<Option<i64>>("memory")?.map(|bytes| u32::try_from(bytes).unwrap_or(u32::MAX));
    if glue.is_restoring() {
        let program = held.state.host().programs.get(&source, &language, &glue.declarations())?;
        file.inspect(|path| glue.archive_loaded(path, &program));
        return glue.script_handle(held, held.stand_in(&name, &source.label, &program, memory)?);
    }
    let kin = options.raw_get::<Option<Table>>("family")?.map(|handle| handle.raw_get(1)).transpose()?;
    let keep = held.pending_options().is_some_and(|options| options.keep);
    let (sources, options) =
        ([source], LoadOptions { name: Some(name), memory, copies: None, language, keep });
    let batch = Batch::prepare(held.state.host(), &sources, &options, || glue.declarations())?;
    // The handle is made before the load commits, as a hook may then unload the script.
    held.journaled(|| {
        let sponsor = held.core().sponsor;
        held.core().sponsor = sponsor.or(kin.map(ScriptId::from_bits));
        let loaded = held.load(&batch, &|| Ok(()));
        held.core().sponsor = sponsor;
        let id = loaded?[0];
        if let Some(path) = file {
            glue.archive_loaded(&path, &describe(held, id)?.1);
        }
        glue.script_handle(held, id)
    })
}

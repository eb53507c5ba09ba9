//! The Rust functions with which glue compiles and loads scripts.

use lunatik_base::{Error, Language, LoadOptions, Result};
use lunatik_files::{Source, SourceKind};
use lunatik_lso::Dialect;
use lunatik_state::{Context, ORIGIN_BYTES, ScriptId, load, restore};
use mlua::{LuaString, Table, Value as LuaValue};

use crate::exports::Exports;
use crate::glue::Glue;
use crate::{archive, pending};

pub fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("load", load)?;
    exports.add("compile", |cx, glue, (text, options): (LuaString, Table)| {
        let origin = text_option(&options, "origin")?.unwrap_or_else(|| "source".into());
        let source = Source::new(origin, &*text.as_bytes());
        let image = source.compile_alone(&language(glue, &options)?, &cx.declarations())?;
        Ok(glue.lua.create_string(image)?)
    })
}

fn text_option(options: &Table, key: &str) -> Result<Option<String>> {
    Ok(options.raw_get::<Option<LuaString>>(key)?.map(|text| text.to_string_lossy()))
}

pub(super) fn memory_option(options: &Table) -> Result<Option<u32>> {
    Ok(options.raw_get::<Option<i64>>("memory")?.map(|bytes| u32::try_from(bytes).unwrap_or(u32::MAX)))
}

/// The current language settings, with the dialect that the options name. The Lua side has checked them.
fn language(glue: &Glue, options: &Table) -> Result<Language> {
    let mut language = glue.language();
    if let Some(dialect) = text_option(options, "dialect")? {
        language.dialect = if dialect == "lso" { Dialect::Lso } else { Dialect::Mono };
    }
    Ok(language)
}

/// The option `image`, or the option `source` compiled.
fn given_image(cx: Context, named: &Source, language: &Language, options: &Table) -> Result<Option<Vec<u8>>> {
    let bytes =
        |key| Ok::<_, Error>(options.raw_get::<Option<LuaString>>(key)?.map(|it| it.as_bytes().to_vec()));
    match bytes("source")? {
        Some(bytes) => {
            Source { bytes, ..named.clone() }.compile_alone(language, &cx.declarations()).map(Some)
        }
        None => bytes("image"),
    }
}

fn load(cx: Context, glue: &Glue, (path, options): (LuaString, Table)) -> Result<LuaValue> {
    let has_both = options.contains_key("image")? && options.contains_key("source")?;
    ensure!(!has_both, "lsl.load takes an image or source, not both");
    pending::add_pending(glue, cx)?;
    let (named, language) = (Source::new(path.to_string_lossy(), []), language(glue, &options)?);
    ensure!(named.label.len() <= ORIGIN_BYTES, "a script's path is at most {ORIGIN_BYTES} bytes");
    let image = |label: String, bytes: Vec<u8>| Source { label, ..Source::new("image.lso", bytes) };
    let (source, file) = match given_image(cx, &named, &language, &options)? {
        Some(bytes) => (image(named.label.clone(), bytes), None),
        None => {
            let path = glue.folder_of(glue.calling_file().as_deref()).join(&named.path);
            let source = match archive::recall_script(glue, &path) {
                Some(program) => image(path.display().to_string(), program.image().bytes().into()),
                None => archive::read_file(glue, &path)?,
            };
            (source, Some(path))
        }
    };
    match source.kind() {
        SourceKind::Glue => return Err(source.error("lsl.load takes a script; use require for Lua")),
        SourceKind::Object => return Err(source.error("lsl.load takes a script, and this is an object")),
        SourceKind::Image | SourceKind::Lsl => {}
    }
    let name = text_option(&options, "name")?.unwrap_or_else(|| named.name());
    let memory = memory_option(&options)?;
    if glue.is_restoring() {
        let program = cx.state.engine().programs.get(&source, &language, &cx.declarations())?;
        file.inspect(|path| archive::archive_loaded(glue, path, &program));
        return glue.script_handle(cx, restore::stand_in(cx, &name, &source.label, &program, memory)?);
    }
    let family = options.raw_get::<Option<Table>>("family")?.map(|handle| handle.raw_get(1)).transpose()?;
    let keep = glue.pending_options().is_some_and(|options| options.keep);
    let (sources, options) =
        ([source], LoadOptions { name: Some(name), memory, copies: None, language, keep });
    let batch = cx.state.engine().prepare(&sources, &options, || cx.declarations())?;
    // The handle is made before the load commits, as a hook may then unload the script.
    load::journaled(cx, || {
        let sponsor = cx.core().sponsor;
        cx.core().sponsor = sponsor.or(family.map(ScriptId::from_bits));
        let loaded = load::load_batch(cx, &batch, &|| Ok(()));
        cx.core().sponsor = sponsor;
        let id = loaded?[0];
        if let Some(path) = file {
            archive::archive_loaded(glue, &path, &load::describe(cx, id)?.program);
        }
        glue.script_handle(cx, id)
    })
}

//! The commands that compile without running: `compile`, `check` and `disasm`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;
use lunatik::{
    Declarations, Error, Language, LoadOptions, MAX_MEMORY_LIMIT, Program, Registry, Report, Result,
    Settings, Source, SourceKind,
};
use lunatik_lso::{BodyId, Image};

use crate::args::{Cache, Offline};
use crate::console::{self, Console};
use crate::listing;

const STATE: &str = "main";

// What `disasm` shows in place of bytecode.
#[derive(Args)]
pub struct CodeView {
    /// Print the optimised IR, which both tiers run
    #[arg(long, group = "lowered")]
    pub ir: bool,
    /// Print the machine code for this processor
    #[arg(long, group = "lowered")]
    pub native: bool,
    /// With either, print only this function or handler, such as touch_start or open.timer
    #[arg(short, long, value_name = "NAME", requires = "lowered")]
    pub function: Option<String>,
}

struct Compiler {
    /// Holds the glue. It has no worker, so the scripts that are loaded into it never start.
    registry: Registry,
    language: Language,
    declarations: Arc<Declarations>,
    /// With `--json`, the reports so far.
    reports: Option<Vec<Report>>,
}

impl Compiler {
    fn new(Offline { glue, language }: Offline, json: bool, cache: Option<PathBuf>) -> Result<Self> {
        let registry = Registry::new(Settings { cache, world: true, ..Settings::default() })?;
        let glue = language.sources(&glue)?;
        let options = LoadOptions::from(language);
        let mut declarations = Arc::default();
        if !glue.is_empty() {
            declarations = registry.load(STATE, &glue, &options)?.0.declarations()?;
        }
        Ok(Self { registry, language: options.language, declarations, reports: json.then(Vec::new) })
    }

    /// Reports the errors and warnings, and gives the image if there was no error.
    fn compile(&mut self, source: &Source) -> Option<Vec<u8>> {
        let compilation = source.compile(&self.language, &self.declarations);
        let has_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        for diagnostic in &compilation.diagnostics {
            match &mut self.reports {
                Some(reports) => reports.push(diagnostic.report(&compilation.files)),
                None => console::report_block(&diagnostic.render(&compilation.files, has_colour)),
            }
        }
        compilation.image
    }

    /// Reports what is wrong with a script, and says whether it would load.
    fn check(&mut self, source: &Source) -> bool {
        match source.kind() {
            SourceKind::Lsl => self.compile(source).is_some(),
            _ => {
                source.verified(&self.language, &self.declarations).inspect_err(console::report_error).is_ok()
            }
        }
    }

    /// The image is loaded beside the glue, as the builtins that glue replaces change its code.
    fn program(&self, source: &Source, image: &[u8]) -> Result<Arc<Program>> {
        let image = Source { label: source.label.clone(), ..Source::new("image.lso", image) };
        let options = LoadOptions { memory: Some(MAX_MEMORY_LIMIT), ..LoadOptions::default() };
        let (state, scripts) = self.registry.load(STATE, &[image], &options)?;
        state.lock()?.program(scripts[0])
    }

    fn finish(self, has_succeeded: bool) -> ExitCode {
        self.reports.inspect(|reports| Console::new().print(&listing::json(reports)));
        if has_succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

pub fn compile(
    path: &Path,
    output: Option<PathBuf>,
    json: bool,
    native: Option<Cache>,
    offline: Offline,
) -> Result<ExitCode> {
    let source = Source::read(path)?;
    let output = output.unwrap_or_else(|| source.path.with_extension("lso"));
    let is_stdout = output == Path::new("-");
    if source.kind() != SourceKind::Lsl {
        return Err(Error::of_file(
            path,
            "only LSL source can be compiled; this is an image, Lua or a folder",
        ));
    } else if output.canonicalize().is_ok_and(|real| path.canonicalize().is_ok_and(|source| source == real)) {
        return Err(Error::of_file(&output, "the image would overwrite its own source"));
    } else if is_stdout && (json || io::stdout().is_terminal()) {
        return Err(Error::of_file(
            &output,
            "an image cannot go to a terminal, or share standard output with --json",
        ));
    }
    let mut compiler = Compiler::new(offline, json, native.as_ref().and_then(Cache::folder))?;
    let image = compiler.compile(&source);
    if let Some(image) = &image {
        let written = match is_stdout {
            true => io::stdout().write_all(image).and_then(|()| io::stdout().flush()),
            false => std::fs::write(&output, image),
        };
        written.map_err(|error| Error::of_file(&output, error))?;
        if native.is_some()
            && let Err(error) =
                compiler.program(&source, image).and_then(|program| compiler.registry.fill_cache(&program))
        {
            console::report_error(&error);
            return Ok(compiler.finish(false));
        }
    }
    Ok(compiler.finish(image.is_some()))
}

pub fn check(paths: &[PathBuf], json: bool, offline: Offline) -> Result<ExitCode> {
    let mut compiler = Compiler::new(offline, json, None)?;
    let mut failures = 0;
    for path in paths {
        match Source::read(path).and_then(|source| source.scripts()).inspect_err(console::report_error) {
            Ok(scripts) => failures += scripts.iter().filter(|script| !compiler.check(script)).count(),
            Err(_) => failures += 1,
        }
    }
    Ok(compiler.finish(failures == 0))
}

pub fn disassemble(path: &Path, view: CodeView, offline: Offline) -> Result<()> {
    let (compiler, source) = (Compiler::new(offline, false, None)?, Source::read(path)?);
    let verified = source.verified(&compiler.language, &compiler.declarations)?;
    let refuse = |reason| Error::Source { label: source.label.clone(), reason };
    let image = verified.image();
    let bodies = match &view.function {
        Some(name) => vec![body_named(image, name).map_err(refuse)?],
        None => image.body_ids().collect(),
    };
    let listing = if view.native {
        compiler.program(&source, image.bytes())?.native_listing(&bodies).map_err(refuse)?
    } else if view.ir {
        compiler.program(&source, image.bytes())?.ir_listing(&bodies)
    } else {
        lunatik_lso::disassemble(&verified)
    };
    Console::new().print(listing.trim_end());
    Ok(())
}

fn body_named(image: &Image, name: &str) -> Result<BodyId, String> {
    const SHOWN_NAMES: usize = 20;
    let name = name.strip_prefix("default.").unwrap_or(name);
    image.body_ids().find(|&body| image.body_name(body) == name).ok_or_else(|| {
        let names: Vec<_> = image.body_ids().take(SHOWN_NAMES).map(|body| image.body_name(body)).collect();
        let more = if image.body_count() > SHOWN_NAMES { " and more" } else { "" };
        format!("no function or handler is named {name:?}; it has {}{more}", names.join(", "))
    })
}

//! `lunatik debug`: a prompt and a debug adapter, both over [`lunatik::debug::Debugger`].

mod code;
mod commands;
mod dap;
mod grammar;
mod prompt;
mod views;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use lunatik::control::SocketPath;
use lunatik::debug::{Debugger, Launch};
use lunatik::{ClockKind, Error, Result, SNAPSHOT_MAGIC, Settings, Source};

use crate::args::{CLOCKS, Engine, Given, Language, is_named_like_source, one_of};
use crate::snapshot_file;

#[derive(Args)]
pub struct Arguments {
    /// LSL source, an image (.lso), Lua glue (.lua), an object's folder, a snapshot, or a daemon's STATE/NAME
    #[arg(required_unless_present = "dap", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Speak the Debug Adapter Protocol on standard input and output. The editor says what to debug
    #[arg(long)]
    dap: bool,
    /// The script to debug, if there are several
    #[arg(long, value_name = "NAME")]
    script: Option<String>,
    /// How time passes
    #[arg(long, value_parser = one_of(CLOCKS), default_value = "real")]
    clock: ClockKind,
    /// Leave out the headless world, so that only glue supplies its builtins
    #[arg(long)]
    no_world: bool,
    #[command(flatten)]
    language: Language,
    #[command(flatten)]
    engine: Engine,
}

pub fn debug(socket: SocketPath, arguments: Arguments, given: &Given) -> Result<ExitCode> {
    if arguments.dap {
        refuse_options(given, &["dap"], "with --dap, give it in the editor's launch settings")?;
        return dap::serve(socket);
    }
    let Some((state, script)) = arguments.live_script() else {
        return prompt::run(|| arguments.launch());
    };
    refuse_options(given, &["paths"], "a daemon's script keeps the settings that it has")?;
    prompt::run(|| {
        Debugger::attach(socket.path(), state, script).map_err(|error| {
            Error::Argument(format!("{state}/{script} is no file, and cannot be attached to: {error}"))
        })
    })
}

/// Refuses what would otherwise be ignored.
fn refuse_options(given: &Given, allowed: &[&str], reason: &str) -> Result<()> {
    let stray = given.other_than(allowed);
    stray.map_or(Ok(()), |option| Err(Error::Argument(format!("{option} does not apply: {reason}"))))
}

impl Arguments {
    /// The state and script, if the one path is no file and has the form STATE/NAME.
    fn live_script(&self) -> Option<(&str, &str)> {
        let [path] = &self.paths[..] else { return None };
        let is_file_name = is_named_like_source(path);
        let (state, script) = path.to_str().filter(|_| !is_file_name && !path.exists())?.split_once('/')?;
        let is_name = |part: &str| !matches!(part, "" | "." | "..") && !part.contains('/');
        (is_name(state) && is_name(script)).then_some((state, script))
    }

    fn launch(self) -> Result<Debugger> {
        let Self { paths, script, clock, no_world, language, engine, .. } = self;
        if paths.iter().any(|path| path == Path::new("-")) {
            return Err(Error::Argument("standard input holds the debugger's commands; name a file".into()));
        }
        let sources = match &paths[..] {
            // A snapshot may be far larger than any source.
            [path] if is_snapshot(path) => vec![Source::new(path, snapshot_file::read(path)?)],
            _ => language.sources(&paths)?,
        };
        Debugger::launch(Launch {
            sources,
            script,
            settings: Settings { clock, world: !no_world, ..engine.settings(0) },
            options: language.into(),
        })
    }
}

fn is_snapshot(path: &Path) -> bool {
    let mut start = [0; SNAPSHOT_MAGIC.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == SNAPSHOT_MAGIC
}

//! `lunatik run`: one state, run to its end or at a console.

mod keyboard;
pub mod session;

use std::hash::{BuildHasher, RandomState};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use lunatik::report::ScriptActivity;
use lunatik::{ClockKind, Error, Output, Registry, Result, Settings, State};
use mlua::{Function, Lua, LuaString};

use crate::args::{CLOCKS, Engine, Language, Races, duration, one_of};
use crate::console::{self, Console};

#[derive(Args)]
#[group(id = "run")]
pub struct Arguments {
    /// LSL source, an image (.lso), Lua glue (.lua), an object's folder, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Stop after this long, such as 500ms, 10s or 2m
    #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
    pub limit: Option<Duration>,
    /// How time passes
    #[arg(long, value_parser = one_of(CLOCKS), default_value = "real")]
    pub clock: ClockKind,
    /// Open the console even off a terminal, and take its lines from standard input
    #[arg(long, overrides_with = "no_console")]
    pub console: bool,
    /// Never open the console
    #[arg(long)]
    pub no_console: bool,
    /// Show events, changes of state and calls of builtins that are not pure, on standard error
    #[arg(long)]
    pub trace: bool,
    /// Have the owner wear the objects from the start, at a point such as neck [default: the right hand]
    #[arg(long, value_name = "POINT", require_equals = true)]
    pub worn: Option<Option<String>>,
    /// Leave out the headless world, so that only glue supplies its builtins
    #[arg(long, conflicts_with_all = ["console", "trace", "worn"])]
    pub no_world: bool,
    /// Name native code for perf, in /tmp/perf-PID.map
    #[arg(long)]
    pub perf_map: bool,
    #[command(flatten)]
    pub races: Races,
    #[command(flatten)]
    pub language: Language,
    #[command(flatten)]
    pub engine: Engine,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    run_with(arguments, None, |_| Ok(()))
}

/// `prepare` is given the state before anything is loaded.
pub fn run_with(
    arguments: Arguments,
    output: Option<Box<dyn Output>>,
    prepare: impl FnOnce(&State) -> Result<()>,
) -> Result<ExitCode> {
    let Arguments { limit, clock, console, no_console, trace, no_world, perf_map, .. } = arguments;
    let reads_input = arguments.paths.iter().any(|path| path == Path::new("-"));
    if console && reads_input {
        return Err(Error::Argument(
            "standard input cannot hold both a script and the console's lines".into(),
        ));
    }
    let Races { timing, shuffle } = arguments.races;
    let mut settings =
        Settings { clock, timing, shuffle, world: !no_world, perf_map, ..arguments.engine.settings(0) };
    if shuffle && settings.seed.is_none() {
        let seed = settings.seed.insert(RandomState::new().hash_one(()) % 1_000_000);
        console::report(&format_args!("shuffling with --seed {seed}"));
    }
    let has_terminal = keyboard::is_foreground_terminal() && io::stdout().is_terminal();
    let offers_console =
        has_terminal && settings.clock == ClockKind::Real && !(no_console || no_world || reads_input);

    let sources = arguments.language.sources(&arguments.paths)?;
    let registry = Registry::new(settings)?;
    // A trace is on standard error, and the two streams must keep their order.
    let output =
        output.unwrap_or_else(|| Box::new(if trace { Console::unbuffered() } else { Console::new() }));
    let state = registry.create_with_output("main", output)?;
    prepare(&state)?;
    if trace {
        state.lock()?.with_lua(start_trace)?;
    }
    state.lock()?.load(&sources, &arguments.language.into())?;
    if let Some(point) = arguments.worn {
        session::call::<()>(&state, "wear_all", point)?;
    }
    let mut succeeded = true;
    if console || offers_console {
        succeeded = session::run(&state, limit, console, has_terminal)?;
    } else {
        state.run(limit)?;
    }
    if limit.is_none() && !console && !state.is_closed() {
        report_waiting(&state)?;
    }
    // The output is flushed, and the process is about to end: freeing everything first would only take time.
    std::mem::forget(registry);
    Ok(if succeeded && state.info().faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn start_trace(lua: &Lua) -> mlua::Result<()> {
    let write = lua.create_function(|_, line: LuaString| {
        console::report_line(&line.to_string_lossy());
        Ok(())
    })?;
    lua.load("return require 'world.tools.trace'").eval::<Function>()?.call(write)
}

fn report_waiting(state: &State) -> Result<()> {
    for script in state.lock()?.scripts().iter().filter(|script| script.activity == ScriptActivity::Waiting) {
        console::report(&format_args!("{}: it waits for a builtin that glue never answered", script.origin));
    }
    Ok(())
}

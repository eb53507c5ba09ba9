//! The `lunatik` command: arguments and presentation. All that it does is done by the `lunatik` crate.

#![forbid(unsafe_code)]

mod args;
mod builtins;
mod compile;
mod console;
mod debug;
mod listing;
mod logging;
#[cfg(test)]
mod manual;
mod profile;
mod remote;
mod run;
mod shell;
mod snapshot_file;
mod test;
mod top;

use std::net::SocketAddr;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::CommandFactory;
use lunatik::control::{Listener, Server, SocketPath};
use lunatik::{Error, Metrics, Registry, Result, Settings};
use nix::sys::signal::{SigSet, Signal};

use crate::args::{Cli, Command};
use crate::console::Console;

fn main() -> ExitCode {
    let Cli { socket, log, command } = Cli::read();
    logging::start(log);
    let done = |result: Result<()>| result.map(|()| ExitCode::SUCCESS);
    let outcome = match command {
        Command::Run(arguments) => run::run(arguments),
        Command::Debug(arguments) => debug::debug(SocketPath::choose(socket), arguments),
        Command::Test(arguments) => test::test(arguments),
        Command::Daemon { workers, data, no_data, checkpoint, no_world, metrics, perf_map, engine } => {
            let processors = || std::thread::available_parallelism().map_or(1, NonZero::get);
            let mut settings = engine.settings(workers.map_or_else(processors, usize::from));
            settings.checkpoint_interval = checkpoint.unwrap_or(settings.checkpoint_interval);
            settings.world = !no_world;
            settings.perf_map = perf_map;
            done(daemon(&SocketPath::choose(socket), settings, data, no_data, metrics))
        }
        Command::Builtins { filter, json } => done(builtins::list(filter.as_deref(), json)),
        Command::Profile(arguments) => profile::profile(&SocketPath::choose(socket), arguments),
        Command::Top(arguments) => done(top::top(SocketPath::choose(socket), arguments)),
        Command::Relay => done(lunatik::relay(&SocketPath::choose(socket))),
        Command::Remote(command) => done(remote::perform(&SocketPath::choose(socket), command)),
        Command::Shell { state, number } => done(shell::open(SocketPath::choose(socket), state, number)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "lunatik", &mut script);
            Console::new().print(String::from_utf8_lossy(&script).trim_end());
            Ok(ExitCode::SUCCESS)
        }
        Command::Compile { source, output, json, native, cache, offline } => {
            compile::compile(&source, output, json, native.then_some(cache), offline)
        }
        Command::Check { paths, json, offline } => compile::check(&paths, json, offline),
        Command::Disasm { path, view, offline } => done(compile::disassemble(&path, view, offline)),
    };
    outcome.unwrap_or_else(|error| {
        console::report_error(&error);
        ExitCode::FAILURE
    })
}

fn daemon(
    socket: &SocketPath,
    settings: Settings,
    data: Option<PathBuf>,
    no_data: bool,
    metrics: Option<SocketAddr>,
) -> Result<()> {
    // Blocked before any thread starts, so that all inherit the mask and only `wait` receives them.
    let stop = SigSet::from(Signal::SIGTERM) | Signal::SIGINT;
    stop.thread_block().expect("these are valid signals");
    // A file that outgrows its limit is then an error like a full disk, and not the end of the process.
    SigSet::from(Signal::SIGXFSZ).thread_block().expect("this is a valid signal");
    console::hide_store_panics();
    let listener = Listener::claim(socket)?;
    // Before any state is brought back, so that an address in use disturbs none.
    let metrics = metrics.map(Metrics::bind).transpose()?;
    let registry = Arc::new(match data.or_else(|| lunatik::default_data_folder(socket)) {
        _ if no_data => Registry::new(settings)?,
        Some(folder) => Registry::open(settings, &folder)?,
        None => {
            return Err(Error::Argument(
                "there is no home folder for the data; give --data or --no-data".into(),
            ));
        }
    });
    let server = Server::start_on(registry.clone(), listener)?;
    if let Some(metrics) = &metrics {
        metrics.watch(&registry);
        console::report(&format_args!("metrics are at {}", metrics.url()));
    }
    console::report(&format_args!("listening on {}", socket.path().display()));
    stop.wait().expect("these are valid signals");
    drop(server);
    registry.shut_down()
}

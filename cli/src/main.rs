//! The `lunatik` command: arguments and presentation. All that it does is done by the `lunatik` crate.

#![forbid(unsafe_code)]

mod args;
mod builtins;
mod compile;
mod console;
mod daemon;
mod debug;
mod grammar;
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

use std::process::ExitCode;

use clap::CommandFactory;
use lunatik::Result;
use lunatik::control::SocketPath;

use crate::console::Console;
use crate::grammar::{Cli, Command};

/// Under glibc's allocator a daemon's resident memory keeps creeping up, though what it uses does not.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> ExitCode {
    let (Cli { socket, log, command }, given) = Cli::read();
    logging::start(log);
    let socket = SocketPath::choose(socket);
    let done = |result: Result<()>| result.map(|()| ExitCode::SUCCESS);
    let outcome = match command {
        Command::Run(arguments) => run::run(arguments),
        Command::Debug(arguments) => debug::debug(socket, arguments, &given),
        Command::Test(arguments) => test::test(arguments),
        Command::Daemon(arguments) => done(daemon::daemon(&socket, *arguments)),
        Command::Builtins { filter, json } => done(builtins::list(filter.as_deref(), json)),
        Command::Profile(arguments) => profile::profile(&socket, arguments, &given),
        Command::Top(arguments) => done(top::top(socket, arguments)),
        Command::Relay => done(lunatik::relay(&socket)),
        Command::Remote(command) => done(remote::perform(&socket, command)),
        Command::Shell { state, number } => done(shell::open(socket, state, number)),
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

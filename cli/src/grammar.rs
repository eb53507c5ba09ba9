//! The command line's grammar, put together from each command's own arguments. The help text and the man page
//! are both made from it.

use std::path::PathBuf;

use clap::error::ContextKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::args::{Cache, Given, Offline, log_level};
use crate::compile::CodeView;
use crate::{daemon, debug, profile, remote, run, test, top};

/// Run LSL as native code, in named states glued with Lua.
///
/// A state is a lock, a Lua interpreter and any number of scripts. `run` makes one state and runs it to its
/// end. `daemon` keeps many, and the other commands reach them through its socket. A script is STATE/NAME.
/// `lunatik 0` opens a shell in the state of that number.
///
/// Results go to standard output and all else to standard error. The exit status is 0 when done, 1 when a
/// script, file or request failed, and 2 for wrong usage.
#[derive(Parser)]
#[command(name = "lunatik", version)]
pub struct Cli {
    /// The daemon's socket [default: $LUNATIK_SOCKET, else one in a private folder]
    #[arg(long, global = true, value_name = "PATH")]
    pub socket: Option<PathBuf>,

    /// Say this much on standard error: off, error, warn, info, debug or trace [default: $RUST_LOG, else warn]
    #[arg(long, global = true, value_name = "LEVEL", value_parser = log_level)]
    pub log: Option<log::LevelFilter>,

    #[command(subcommand)]
    pub command: Command,
}

impl Cli {
    /// Parses the process's arguments, in which a number for a command stands for `shell --number`.
    pub fn read() -> (Self, Given) {
        let (mut words, mut grammar): (Vec<_>, _) = (std::env::args_os().collect(), Self::command());
        let matches = grammar.try_get_matches_from_mut(&words).unwrap_or_else(|error| {
            let command = error.get(ContextKind::InvalidSubcommand).map(ToString::to_string);
            let number = command.filter(|command| command.parse::<u64>().is_ok());
            let place = number.and_then(|number| words.iter().rposition(|word| *word == *number));
            let Some(place) = place else { error.exit() };
            words.splice(place..place, ["shell".into(), "--number".into()]);
            grammar.try_get_matches_from_mut(words).unwrap_or_else(|error| error.exit())
        });
        let cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.format(&mut grammar).exit());
        (cli, Given::of(&grammar, &matches))
    }
}

// Making every command's options would take a fifth of a short run. Deferred, a doc comment on a struct of options
// would replace the command's own, so those have plain comments.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run scripts and glue in one state, with no daemon, until nothing more can happen
    ///
    /// On a terminal it is a console for as long as a script could be reached: type to chat, or /help.
    Run(run::Arguments),
    /// Run Lua tests of objects, each in a fresh world on a seeded virtual clock
    Test(test::Arguments),
    /// Debug a script from files or a snapshot, or attach to one in a daemon
    ///
    /// It opens a prompt, at which `help` lists the commands. They may also come from a pipe.
    Debug(debug::Arguments),
    /// Keep states and serve the socket, until SIGTERM, SIGINT, SIGHUP or SIGQUIT
    Daemon(Box<daemon::Arguments>),
    #[command(flatten)]
    Remote(remote::Command),
    /// Type Lua at a state's prompt, or run the Lua on standard input if that is no terminal
    Shell {
        /// The state's name
        #[arg(required_unless_present = "number")]
        state: Option<String>,
        /// Choose the state by its number instead. `lunatik N` is short for this
        #[arg(long, value_name = "N", conflicts_with = "state")]
        number: Option<u64>,
    },
    /// Show where scripts spend processor time, by function, line and builtin
    ///
    /// Files are run as by `run`, until their end or Ctrl-C. A state in the daemon is profiled as it goes on.
    Profile(profile::Arguments),
    /// Show the load on states and scripts in a live table, or once if the output is no terminal
    Top(top::Arguments),
    /// Compile LSL source to an image
    Compile {
        /// LSL source, or - for standard input
        source: PathBuf,
        /// Where to write the image, or - for standard output [default: beside SOURCE, as NAME.lso]
        #[arg(short, long, value_name = "IMAGE")]
        output: Option<PathBuf>,
        /// Print errors and warnings as a JSON array
        #[arg(long)]
        json: bool,
        /// Also compile it to native code, which goes into the cache. The image is the same
        #[arg(long)]
        native: bool,
        #[command(flatten)]
        cache: Cache,
        #[command(flatten)]
        offline: Offline,
    },
    /// Report the errors and warnings of scripts, without running them
    Check {
        /// LSL source, an image (.lso), an object's folder, or - for standard input
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Print them as a JSON array
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        offline: Offline,
    },
    /// Verify a script and print its bytecode, its IR or its machine code
    Disasm {
        /// LSL source, an image (.lso), or - for standard input
        path: PathBuf,
        #[command(flatten)]
        view: CodeView,
        #[command(flatten)]
        offline: Offline,
    },
    /// List the builtins, each with its kind: engine, modelled, described or recorded
    Builtins {
        /// A kind, or a part of a name
        filter: Option<String>,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Join standard input and output to the daemon's socket, as `migrate` has ssh do
    Relay,
    /// Print the script that completes these commands in a shell
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
}

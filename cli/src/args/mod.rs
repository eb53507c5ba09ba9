//! The command line's grammar. The help text and the man page are both made from it.

mod options;
mod remote;
mod values;

use std::path::PathBuf;
use std::time::Duration;

use clap::error::ContextKind;
use clap::parser::ValueSource;
use clap::{Arg, Args, CommandFactory, Parser, Subcommand};

pub use self::options::{Cache, Clock, Engine, Language, Offline};
pub use self::remote::{Remote, Target};
pub use self::values::{Place, is_named_like_source, place, positive_duration};
use self::values::{duration, log_level};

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
    pub fn read() -> Self {
        let mut words: Vec<_> = std::env::args_os().collect();
        Self::try_parse_from(&words).unwrap_or_else(|error| {
            let command = error.get(ContextKind::InvalidSubcommand).map(ToString::to_string);
            let number = command.filter(|command| command.parse::<u64>().is_ok());
            let place = number.and_then(|number| words.iter().rposition(|word| *word == *number));
            let Some(place) = place else { error.exit() };
            words.splice(place..place, ["shell".into(), "--number".into()]);
            Self::parse_from(words)
        })
    }

    /// The first of the command's own arguments that was given and is not among `allowed`, by id.
    pub fn stray_option(allowed: &[&str]) -> Option<Arg> {
        let mut grammar = Self::command();
        let matches = grammar.get_matches_mut();
        let (name, given) = matches.subcommand().expect("a command is being run");
        let is_stray = |option: &&Arg| {
            let id = option.get_id().as_str();
            !option.is_global_set()
                && !allowed.contains(&id)
                && given.ids().any(|it| it == id)
                && given.value_source(id) == Some(ValueSource::CommandLine)
        };
        grammar.find_subcommand(name)?.get_arguments().find(is_stray).cloned()
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Run scripts and glue in one state, with no daemon, until nothing more can happen
    ///
    /// On a terminal it is a console for as long as a script could be reached: type to chat, or /help.
    Run(Run),
    /// Run Lua tests of objects, each in a fresh world on a seeded virtual clock
    Test(Test),
    /// Debug a script from files or a snapshot, or attach to one in a daemon
    ///
    /// It opens a prompt, at which `help` lists the commands. They may also come from a pipe.
    Debug(crate::debug::Arguments),
    /// Keep states and serve the socket, until SIGTERM, SIGINT, SIGHUP or SIGQUIT
    Daemon(Box<crate::daemon::Arguments>),
    #[command(flatten)]
    Remote(Remote),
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
    Profile(crate::profile::Arguments),
    /// Show the load on states and scripts in a live table, or once if the output is no terminal
    Top(crate::top::Arguments),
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
    /// List the builtins, each with its kind: engine, modelled, described, recorded or missing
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

#[derive(Args)]
pub struct Run {
    /// LSL source, an image (.lso), Lua glue (.lua), an object's folder, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Stop after this long, such as 500ms, 10s or 2m
    #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
    pub limit: Option<Duration>,
    /// How time passes
    #[arg(long, value_enum, default_value_t = Clock::Real)]
    pub clock: Clock,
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
    pub language: Language,
    #[command(flatten)]
    pub engine: Engine,
}

#[derive(Args)]
pub struct Test {
    /// A Lua file of tests, or a folder in which to find every *_test.lua
    #[arg(default_value = ".", value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Run only the tests whose names hold this, in any case. May be repeated
    #[arg(short, long, value_name = "TEXT")]
    pub filter: Vec<String>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write how often each line of LSL ran, as lcov. Scripts are then interpreted
    #[arg(long, value_name = "FILE")]
    pub coverage: Option<PathBuf>,
    /// How long one test may take
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = positive_duration)]
    pub timeout: Duration,
    /// How much time may pass in one test's world
    #[arg(long = "for", value_name = "DURATION", default_value = "400d", value_parser = positive_duration)]
    pub limit: Duration,
    #[command(flatten)]
    pub language: Language,
    #[command(flatten)]
    pub engine: Engine,
}

/// What `disasm` shows in place of bytecode.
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

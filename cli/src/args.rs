//! The command line's grammar. The help text and the man page are both made from it.

use std::path::PathBuf;
use std::time::Duration;

use clap::error::ContextKind;
use clap::{Args, Parser, Subcommand, ValueEnum};
use lunatik::{Allow, ClockKind, Destination, MAX_MEMORY_LIMIT, RestoreOptions, Settings, Source};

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
    /// The long names of the command's options that were given.
    pub fn options_given() -> impl Iterator<Item = String> {
        let grammar = <Self as clap::CommandFactory>::command();
        let matches = grammar.clone().get_matches();
        let (name, given) = matches.subcommand().expect("a command is required");
        let options = grammar.find_subcommand(name).into_iter().flat_map(clap::Command::get_arguments);
        let typed = Some(clap::parser::ValueSource::CommandLine);
        let options = options.filter(|option| given.value_source(option.get_id().as_str()) == typed);
        options.filter_map(clap::Arg::get_long).map(String::from).collect::<Vec<_>>().into_iter()
    }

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
    /// Keep states and serve the socket, until SIGTERM or SIGINT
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

/// The commands that go to a daemon.
#[derive(Subcommand)]
pub enum Remote {
    /// Make an empty state
    New {
        /// The state's name
        state: String,
        /// Give it a worker of its own
        #[arg(long)]
        dedicated: bool,
        #[command(flatten)]
        grants: Grants,
        #[command(flatten)]
        placement: Placement,
    },
    /// Load scripts and glue into a state, all or nothing, making the state if need be
    Load {
        /// The state's name
        state: String,
        /// LSL source, an image (.lso), Lua glue (.lua), an object's folder, or - for standard input
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// The script's name [default: its file's stem]. It replaces any script of that name
        #[arg(long = "as", value_name = "NAME")]
        name: Option<String>,
        /// Load this many instances, named NAME.1 to NAME.N
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        copies: Option<u32>,
        /// Each script's memory limit [default: the daemon's]
        #[arg(long, value_name = "SIZE", value_parser = script_memory)]
        memory: Option<u32>,
        /// Carry over the globals and the LSL state of each script that is replaced, where they still match
        #[arg(long)]
        keep: bool,
        #[command(flatten)]
        language: Language,
        #[command(flatten)]
        grants: Grants,
        #[command(flatten)]
        placement: Placement,
    },
    /// Write a snapshot of a script or a whole state, which goes on running
    Save {
        /// What to save
        #[arg(value_name = "STATE[/NAME]", value_parser = place)]
        what: Place,
        /// The file to write, or - for standard output
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Bring a snapshot into the daemon, where it goes on from the moment at which it was saved
    Restore {
        /// The snapshot, or - for standard input
        file: PathBuf,
        #[command(flatten)]
        arrival: Arrival,
        #[command(flatten)]
        placement: Placement,
    },
    /// Move a script or a whole state to another daemon or node, even in mid-handler
    Migrate {
        /// What to move
        #[arg(value_name = "STATE[/NAME]", value_parser = place)]
        what: Place,
        /// The other daemon's socket, ssh://[USER@]HOST[:PORT][/SOCKET], or in a cluster a node's name
        #[arg(long, value_name = "ADDRESS", value_parser = address)]
        to: (String, Destination),
        #[command(flatten)]
        arrival: Arrival,
    },
    /// Remove a script
    Unload {
        #[command(flatten)]
        target: Target,
    },
    /// Let a stopped script go on
    Start {
        #[command(flatten)]
        target: Target,
    },
    /// Hold a script where it is; events are dropped meanwhile
    Stop {
        #[command(flatten)]
        target: Target,
    },
    /// Start a script afresh, which clears a fault
    Reset {
        #[command(flatten)]
        target: Target,
    },
    /// Close a state, with its scripts, glue and log. Of another process's state, only the name goes
    Close {
        /// The state's name
        state: String,
    },
    /// Send an event to a script
    Post {
        #[command(flatten)]
        target: Target,
        /// The event's name, such as touch_start
        event: String,
        /// One for each parameter, read by its type. Put -- before any that looks like an option
        #[arg(value_name = "ARG", allow_negative_numbers = true)]
        arguments: Vec<String>,
    },
    /// Call a script's function and print the result
    Call {
        #[command(flatten)]
        target: Target,
        /// The function's name, or its number from 0
        function: String,
        /// One for each parameter, read by its type. Put -- before any that looks like an option
        #[arg(value_name = "ARG", allow_negative_numbers = true)]
        arguments: Vec<String>,
    },
    /// Run Lua in a state and print the results
    Eval {
        /// The state's name
        state: String,
        /// An expression or statements
        #[arg(allow_hyphen_values = true)]
        code: String,
    },
    /// List the states, or one state's scripts
    List {
        /// The state whose scripts to list
        state: Option<String>,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// List the nodes of the daemon's cluster
    Nodes {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Move every state off a node of the cluster, in mid-run, and give it no more
    Drain {
        /// The node's name
        node: String,
        /// Let it take states again
        #[arg(long)]
        cancel: bool,
    },
    /// Describe the daemon
    Status {
        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
    /// Print what a state's scripts and glue have said, and their faults
    Logs {
        /// The state [default: all, with each line's source]
        state: Option<String>,
        /// Go on printing new lines
        #[arg(short, long)]
        follow: bool,
        /// Start each line with the STATE/NAME that it came from
        #[arg(short, long)]
        names: bool,
        /// Print a JSON object for each line, with its time and source
        #[arg(long)]
        json: bool,
    },
}

#[derive(Args)]
pub struct Target {
    /// The script
    #[arg(value_name = "STATE/NAME", value_parser = script_path)]
    pub script: (String, String),
}

/// A state, or a script of it.
#[derive(Clone)]
pub struct Place {
    pub state: String,
    pub script: Option<String>,
}

/// Where a snapshot goes, and what it is given there.
#[derive(Args)]
pub struct Arrival {
    /// Its name there [default: the one that it has]
    #[arg(long = "as", value_name = "STATE[/NAME]", value_parser = place)]
    name: Option<Place>,
    /// Each script's memory limit there [default: that daemon's]
    #[arg(long, value_name = "SIZE", value_parser = script_memory)]
    memory: Option<u32>,
    #[command(flatten)]
    grants: Grants,
}

impl From<Arrival> for RestoreOptions {
    fn from(Arrival { name, memory, grants }: Arrival) -> Self {
        let (state, name) = name.map(|place| (Some(place.state), place.script)).unwrap_or_default();
        Self { state, name, memory, allow: grants.allow() }
    }
}

/// What glue may use beyond its fence.
#[derive(Args)]
pub struct Grants {
    /// Open these to glue, such as io,net
    #[arg(long, value_enum, value_name = "WHAT", value_delimiter = ',')]
    allow: Vec<Grant>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Grant {
    /// Files
    Io,
    /// The network
    Net,
}

impl Grants {
    pub fn allow(&self) -> Allow {
        Allow { io: self.allow.contains(&Grant::Io), net: self.allow.contains(&Grant::Net) }
    }
}

/// How LSL source is compiled.
#[derive(Args)]
pub struct Language {
    /// Whose behaviour source gets
    #[arg(long, value_enum, default_value_t = Dialect::Mono)]
    dialect: Dialect,
    /// A folder in which #include looks
    #[arg(short = 'I', long = "include", value_name = "FOLDER")]
    include_folders: Vec<PathBuf>,
    /// A macro; its value is 1 unless given
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Declare the commonest functions of OpenSimulator, such as osMessageObject
    #[arg(long)]
    ossl: bool,
}

impl Language {
    /// The glue that these options stand for, and then the files.
    pub fn sources(&self, paths: &[PathBuf]) -> lunatik::Result<Vec<Source>> {
        let ossl = self.ossl.then(|| Ok(Source::new("world-ossl.lua", "require 'world.ossl'")));
        ossl.into_iter().chain(paths.iter().map(|path| Source::read(path))).collect()
    }
}

/// Where in a cluster a new state goes.
#[derive(Args)]
pub struct Placement {
    /// The node for the state, in a cluster [default: the least loaded]
    #[arg(long, value_name = "NAME")]
    pub node: Option<String>,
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

/// How LSL source is compiled outside any state.
#[derive(Args)]
pub struct Offline {
    /// Lua glue to run first, for the builtins, constants and events that it declares
    #[arg(long, value_name = "FILE")]
    pub glue: Vec<PathBuf>,
    #[command(flatten)]
    pub language: Language,
}

#[derive(Clone, Copy, ValueEnum)]
enum Dialect {
    /// Second Life's today
    Mono,
    /// The original compiler's and engine's, bugs and all
    Lso,
}

impl From<Language> for lunatik::Language {
    fn from(Language { dialect, include_folders, defines, .. }: Language) -> Self {
        let dialect = match dialect {
            Dialect::Mono => lunatik::Dialect::Mono,
            Dialect::Lso => lunatik::Dialect::Lso,
        };
        let split = |define: &String| {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            (name.into(), value.into())
        };
        Self { dialect, include_folders, defines: defines.iter().map(split).collect() }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Clock {
    /// Timers and sleeps take as long as they say
    Real,
    /// Every wait is skipped; --for counts in the scripts' time
    Virtual,
}

impl From<Clock> for ClockKind {
    fn from(clock: Clock) -> Self {
        match clock {
            Clock::Real => Self::Real,
            Clock::Virtual => Self::Virtual,
        }
    }
}

/// How scripts and glue are run.
#[derive(Args)]
pub struct Engine {
    /// What runs the scripts
    #[arg(long, value_enum, default_value_t = Tier::Auto)]
    tier: Tier,
    /// Each script's memory limit, such as 65536, 64K or 16M [default: 64K]
    #[arg(long, value_name = "SIZE", value_parser = script_memory)]
    memory: Option<u32>,
    /// Each state's limit on Lua's memory [default: 64M]
    #[arg(long, value_name = "SIZE", value_parser = lua_memory)]
    lua_memory: Option<usize>,
    /// How long Lua may run each time it is entered [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    lua_time: Option<Duration>,
    /// Make randomness repeatable
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    grants: Grants,
    #[command(flatten)]
    network: Network,
    #[command(flatten)]
    cache: Cache,
}

/// Where HTTP may reach, and be reached, once the network is allowed.
#[derive(Args)]
struct Network {
    /// Let HTTP requests reach this host although it is local or private. May be repeated
    #[arg(long, value_name = "NAME[:PORT]")]
    allow_host: Vec<lunatik::AllowedHost>,
    /// Take HTTP requests at this address and port
    #[arg(long, value_name = "ADDR", default_value_t = lunatik::NetworkSettings::default().listen)]
    listen: std::net::SocketAddr,
    /// Begin scripts' URLs with this, if clients come by another name or through a proxy
    #[arg(long, value_name = "URL")]
    public_url: Option<lunatik::PublicUrl>,
}

/// Where native code is kept between runs.
#[derive(Args)]
pub struct Cache {
    /// The folder that keeps native code between runs [default: $LUNATIK_CACHE, else ~/.cache/lunatik]
    #[arg(long, value_name = "DIR", overrides_with = "no_cache")]
    cache: Option<PathBuf>,
    /// Neither read nor write that folder
    #[arg(long)]
    no_cache: bool,
}

impl Cache {
    pub fn folder(&self) -> Option<PathBuf> {
        self.cache.clone().or_else(lunatik::default_cache_folder).filter(|_| !self.no_cache)
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Tier {
    /// Interpret, and compile what becomes hot
    Auto,
    /// Never compile
    Interpreter,
    /// Compile each image before it runs
    Native,
}

impl Engine {
    pub fn settings(&self, workers: usize) -> Settings {
        let default = Settings::default();
        Settings {
            workers,
            tier: match self.tier {
                Tier::Auto => lunatik::Tier::Auto,
                Tier::Interpreter => lunatik::Tier::Interpreter,
                Tier::Native => lunatik::Tier::Native,
            },
            script_memory: self.memory.unwrap_or(default.script_memory),
            lua_memory: self.lua_memory.unwrap_or(default.lua_memory),
            lua_time: self.lua_time.unwrap_or(default.lua_time),
            seed: self.seed,
            allow: self.grants.allow(),
            network: lunatik::NetworkSettings {
                allowed_hosts: self.network.allow_host.clone(),
                listen: self.network.listen,
                public_url: self.network.public_url.clone(),
            },
            cache: self.cache.folder(),
            ..default
        }
    }
}

fn log_level(text: &str) -> Result<log::LevelFilter, &'static str> {
    text.parse().or(Err("give off, error, warn, info, debug or trace"))
}

/// It is kept as it was written too, as only the daemon knows whether that names a node.
fn address(text: &str) -> lunatik::Result<(String, Destination)> {
    Ok((text.into(), text.parse()?))
}

fn script_path(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('/').filter(|(state, name)| !state.is_empty() && !name.is_empty());
    parts.map(|(state, name)| (state.into(), name.into())).ok_or("a script is STATE/NAME, such as demo/hello")
}

pub fn place(text: &str) -> Result<Place, &'static str> {
    match text.contains('/') {
        true => script_path(text).map(|(state, script)| Place { state, script: Some(script) }),
        false => Ok(Place { state: text.into(), script: None }),
    }
}

/// A number that is not negative, times the factor of its unit.
fn quantity(text: &str, factor: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    Some(
        number.trim().parse::<f64>().ok().filter(|&number| number >= 0.0)?
            * factor(&unit.to_ascii_lowercase())?,
    )
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = quantity(text, |unit| match unit {
        "ms" => Some(0.001),
        "" | "s" => Some(1.0),
        "m" => Some(60.0),
        "h" => Some(3600.0),
        "d" => Some(86400.0),
        _ => None,
    });
    seconds
        .and_then(|s| Duration::try_from_secs_f64(s).ok())
        .ok_or("give a number and ms, s, m, h or d, such as 1.5s")
}

fn size(text: &str) -> Result<f64, &'static str> {
    let bytes = quantity(text, |unit| match unit {
        "" | "b" => Some(1.0),
        "k" | "kb" | "kib" => Some(f64::from(1 << 10)),
        "m" | "mb" | "mib" => Some(f64::from(1 << 20)),
        "g" | "gb" | "gib" => Some(f64::from(1 << 30)),
        _ => None,
    });
    bytes.ok_or("give a number of bytes, or a number and K, M or G, such as 64K")
}

fn script_memory(text: &str) -> Result<u32, String> {
    let bytes = Some(size(text)?).filter(|bytes| (1.0..=f64::from(MAX_MEMORY_LIMIT)).contains(bytes));
    bytes
        .map(|bytes| bytes as u32)
        .ok_or_else(|| format!("it must be from 1 byte to {}G", MAX_MEMORY_LIMIT >> 30))
}

fn lua_memory(text: &str) -> Result<usize, &'static str> {
    Some(size(text)? as usize).filter(|&bytes| bytes >= 256 << 10).ok_or("Lua needs at least 256K")
}

pub fn positive_duration(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|time| !time.is_zero()).ok_or("it must be more than zero")
}

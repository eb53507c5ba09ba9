//! The commands that go to a daemon: the grammar of each, its request, and its result on standard output.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use lunatik::control::{Client, SocketPath};
use lunatik::{Destination, Error, LoadOptions, RestoreOptions, Result};
use serde::Serialize;

use crate::args::{Grants, Language, Place, address, place, script_memory, script_path};
use crate::console::{self, Console};
use crate::{listing, snapshot_file};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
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
    /// Write a snapshot of a script, an object or a whole state, which goes on running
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
    /// Move a script, an object or a whole state to another daemon or node, even in mid-handler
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
    Unload(Target),
    /// Let a stopped script go on, or all that came back stopped because their glue failed
    Start {
        /// The script, or the state
        #[arg(value_name = "STATE[/NAME]", value_parser = place)]
        what: Place,
    },
    /// Hold a script where it is; events are dropped meanwhile
    Stop(Target),
    /// Start a script afresh, which clears a fault
    Reset(Target),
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

// Where a snapshot goes, and what it is given there.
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

// Where in a cluster a new state goes.
#[derive(Args)]
pub struct Placement {
    /// The node for the state, in a cluster [default: the least loaded]
    #[arg(long, value_name = "NAME")]
    pub node: Option<String>,
}

pub fn perform(socket: &SocketPath, command: Command) -> Result<()> {
    let (mut daemon, mut console) = (Client::connect(socket)?, Console::new());
    if let Command::New { placement, .. }
    | Command::Load { placement, .. }
    | Command::Restore { placement, .. } = &command
        && let Some(node) = &placement.node
    {
        daemon.prefer_node(node)?;
    }
    match command {
        Command::New { state, dedicated, grants, .. } => {
            daemon.create_with(&state, dedicated, grants.allow())?
        }
        Command::Close { state } => daemon.close(&state)?,
        Command::Load { state, paths, name, copies, memory, keep, language, grants, .. } => {
            let sources = language.sources(&paths)?;
            let options = LoadOptions { name, copies, memory, language: language.into(), keep };
            daemon.load_allowing(&state, &sources, &options, grants.allow())?;
        }
        Command::Save { what: Place { state, script }, output } => {
            snapshot_file::write(&output, &daemon.save(&state, script.as_deref())?)?;
        }
        Command::Restore { file, arrival, .. } => {
            let restored = daemon.restore(&snapshot_file::read(&file)?, &arrival.into());
            let problems = restored.map_err(|error| match error {
                Error::Protocol(_) | Error::Compile { .. } => error,
                refusal => Error::of_file(&file, refusal),
            })?;
            problems.iter().for_each(|problem| console::report(problem));
        }
        Command::Migrate { what: Place { state, script }, to: (word, to), arrival } => {
            let options = arrival.into();
            if word.contains(['/', '.']) || daemon.status()?.node.is_none() {
                daemon.migrate(&state, script.as_deref(), &to, &options)?;
            } else if script.is_some() || options != RestoreOptions::default() {
                return Err(Error::Argument(format!(
                    "only a whole state moves to a node, and as it is; for a socket, write ./{word}"
                )));
            } else {
                daemon.hand_over(&state, &word)?;
            }
        }
        Command::Nodes { json } => console.print(&show(json, &daemon.nodes()?[..], listing::nodes)),
        Command::Drain { node, cancel: false } => daemon.drain(&node)?,
        Command::Drain { node, cancel: true } => daemon.undrain(&node)?,
        Command::Unload(Target { script: (state, name) }) => daemon.unload(&state, &name)?,
        Command::Start { what: Place { state, script: Some(name) } } => daemon.start(&state, &name)?,
        Command::Start { what: Place { state, script: None } } => daemon.resume(&state)?,
        Command::Stop(Target { script: (state, name) }) => daemon.stop(&state, &name)?,
        Command::Reset(Target { script: (state, name) }) => daemon.reset(&state, &name)?,
        Command::Post { target: Target { script: (state, name) }, event, arguments } => {
            daemon.post(&state, &name, &event, &arguments)?;
        }
        Command::Call { target: Target { script: (state, name) }, function, arguments } => {
            daemon.call(&state, &name, &function, &arguments)?.inspect(|result| console.print(result));
        }
        Command::Eval { state, code } => {
            let mut lines = Vec::new();
            let result = daemon.eval(&state, code.as_bytes(), &mut lines);
            lines.iter().for_each(|line| console.print(line));
            result?;
        }
        Command::List { state: None, json } => {
            console.print(&show(json, &daemon.states()?[..], listing::states))
        }
        Command::List { state: Some(state), json } => {
            console.print(&show(json, &daemon.scripts(&state)?[..], listing::scripts))
        }
        Command::Status { json } => {
            console.print(&show(json, &daemon.status()?, |it| listing::status(it, socket.path())))
        }
        Command::Logs { state, follow, names, json } => daemon.logs(state.as_deref(), follow, |lines| {
            for line in &lines {
                console.print(&show(json, line, |line| listing::log_line(line, names || state.is_none())));
            }
            console.flush();
        })?,
    }
    Ok(())
}

fn show<T: Serialize + ?Sized>(as_json: bool, report: &T, as_text: impl FnOnce(&T) -> String) -> String {
    if as_json { listing::json(&report) } else { as_text(report) }
}

//! The grammar of the commands that go to a daemon.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use lunatik::{Destination, RestoreOptions};

use super::options::{Grants, Language};
use super::values::{Place, address, place, script_memory, script_path};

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
    /// Let a stopped script go on, or all that came back stopped because their glue failed
    Start {
        /// The script, or the state
        #[arg(value_name = "STATE[/NAME]", value_parser = place)]
        what: Place,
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

/// Where in a cluster a new state goes.
#[derive(Args)]
pub struct Placement {
    /// The node for the state, in a cluster [default: the least loaded]
    #[arg(long, value_name = "NAME")]
    pub node: Option<String>,
}

//! Every way in which a request can fail, each worded as one line for the user.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lunatik_engine::Fault;
use serde::{Deserialize, Serialize};

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request failed. A daemon's client gets the same variant that the daemon had.
// A variant crosses the socket as its position, so a new one goes last.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message is its documentation")]
pub enum Error {
    #[error("{name:?} cannot name a {what}: {reason}")]
    BadName { what: Cow<'static, str>, name: String, reason: Cow<'static, str> },
    #[error("state {0:?} already exists; close it with `lunatik close {0}`, or use another name")]
    StateExists(String),
    #[error("state {name:?} already exists; process {pid} has registered it")]
    Registered { name: String, pid: u32 },
    #[error("timed out: process {pid}, which registered state {name:?}, does not answer")]
    Frozen { name: String, pid: u32 },
    #[error("state {name:?} has gone: process {pid} ended, or its registration did")]
    Unregistered { name: String, pid: u32 },
    #[error("no state is named {0:?}; `lunatik list` shows those that exist")]
    NoSuchState(String),
    #[error("state {0:?} has been closed")]
    Closed(Arc<str>),
    #[error(
        "state {0:?} is stuck in Lua that cannot be interrupted; wait for that to end, restart the daemon to go \
         back to the last checkpoint, or close it with `lunatik close {0}`"
    )]
    Stuck(Arc<str>),
    #[error("state {state:?} has no script named {name:?}")]
    NoSuchScript { state: Arc<str>, name: String },
    #[error("state {state:?} already has a script named {name:?}; unload it, or give another name with --as")]
    ScriptExists { state: Arc<str>, name: String },
    /// A state or script that is moving, has moved, or cannot be used for now.
    #[error("{name} {reason}")]
    Away { name: String, reason: String },
    #[error(
        "it is not known whether {name} has arrived ({reason}); it is held here until the daemon at {address} says"
    )]
    InDoubt { name: String, address: String, reason: String },
    /// A cluster cannot be joined or reached, or refuses.
    #[error("{0}")]
    Cluster(String),
    #[error("node {0} was lost while it had the request, which may or may not have been performed")]
    NodeLost(String),
    /// Between nodes: the request has surely not been performed, so it may be made again. No client gets it.
    #[error("{0}")]
    Elsewhere(String),
    /// Bytes that are not a snapshot that can be restored.
    #[error("{0}")]
    Snapshot(String),
    /// A durable host cannot read or write its data.
    #[error("{place}: {reason}")]
    Store { place: String, reason: String },
    #[error(
        "state {name:?} could not be brought back ({reason}), and its records are kept; put that right and restart \
         the daemon, or drop them with `lunatik close {name}`"
    )]
    SetAside { name: String, reason: String },
    #[error("{who} has reached its budget of {} MiB of memory, which {option} sets", .bytes >> 20)]
    OverBudget { who: Cow<'static, str>, bytes: usize, option: Cow<'static, str> },
    #[error("the script has been unloaded or replaced, or is another state's")]
    Unloaded,
    #[error("a state holds at most {0} scripts")]
    TooManyScripts(usize),
    /// A file that cannot be read, verified or loaded.
    #[error("{label}: {reason}")]
    Source { label: String, reason: String },
    /// Source with errors. `rendered` shows them all, each with its line of source.
    #[error("{summary}")]
    Compile { summary: String, rendered: String },
    /// A script refused an event, a call or a value, or failed in a call.
    #[error("{script}: {reason}")]
    Script { script: Arc<str>, reason: String },
    /// A script has faulted in a call.
    #[error("{script}: {fault}")]
    Fault {
        script: Arc<str>,
        #[serde(with = "crate::foreign::fault")]
        fault: Box<Fault>,
    },
    /// A call has used up its budget of fuel or time. The script has not faulted, and keeps what the call changed.
    #[error("{script}: the call was dropped, as it used up its budget of {budget}")]
    CallBudget { script: Arc<str>, budget: String },
    /// A script's function has other types than the host wants.
    #[error("{script}: the function is {found}, and the host wants {wanted}")]
    Mismatch { script: Arc<str>, found: String, wanted: String },
    /// An unknown name or a value that does not suit its parameter.
    #[error("{0}")]
    Argument(String),
    /// An error in glue.
    #[error("{0}")]
    Lua(String),
    /// It names what needs the headless world.
    #[error(
        "{0} needs the world, which this host has left out; drop --no-world, set `Settings::world` in Rust, \
         or pass LUNATIK_WORLD in C"
    )]
    NoWorld(String),
    #[error("the caller gave up")]
    Abandoned,
    #[error("there is no native tier for this processor; use `--tier auto` or `--tier interpreter`")]
    NoNativeTier,
    /// Why code that was compiled ahead of time has nowhere to go.
    #[error("cannot keep native code: {0}")]
    Cache(String),
    #[error("no daemon is listening on {}; start one with `lunatik daemon`", .0.display())]
    NoDaemon(PathBuf),
    #[error("a daemon is already running on {}", .0.display())]
    DaemonRunning(PathBuf),
    /// The socket's path cannot be used.
    #[error("{}: {reason}", path.display())]
    Socket { path: PathBuf, reason: String },
    /// The other end broke the protocol or went away.
    #[error("{0}")]
    Protocol(String),
    /// A refusal with no variant of its own, such as the daemon's of a connection.
    #[error("{0}")]
    Refused(String),
    #[error("cannot start a thread: {0}")]
    Thread(
        #[source]
        #[serde(with = "crate::foreign::io_error")]
        io::Error,
    ),
}

impl Error {
    #[doc(hidden)]
    pub fn over_budget(who: &'static str, bytes: usize, option: &'static str) -> Self {
        Self::OverBudget { who: who.into(), bytes, option: option.into() }
    }

    /// Blames a file or a folder.
    pub fn of_file(path: &Path, reason: impl ToString) -> Self {
        Self::Source { label: path.display().to_string(), reason: reason.to_string() }
    }
}

/// The orphan rule keeps this conversion beside the type. It keeps Lua's own message and drops the traceback.
#[cfg(feature = "lua")]
impl From<mlua::Error> for Error {
    fn from(error: mlua::Error) -> Self {
        let message = match error {
            mlua::Error::CallbackError { cause, .. } => return Self::from(cause.as_ref().clone()),
            mlua::Error::MemoryError(_) => "not enough memory: Lua has reached its memory limit".into(),
            mlua::Error::RuntimeError(message) | mlua::Error::SyntaxError { message, .. } => message,
            other => other.to_string(),
        };
        let message = message.split("\nstack traceback:").next().unwrap_or_default();
        Self::Lua(message[..message.floor_char_boundary(crate::limits::MESSAGE_BYTES)].into())
    }
}

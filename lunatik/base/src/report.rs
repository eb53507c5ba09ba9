//! Flat descriptions of the registry and its contents, for listings.
//!
//! These cross the control socket and are what `--json` prints, so a change here is a change of protocol.

use serde::{Deserialize, Serialize};

/// The host as a whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// The version of Lunatik that it runs.
    pub version: String,
    /// Its process.
    pub pid: u32,
    /// Seconds since it started.
    pub uptime: f64,
    /// Threads that run states.
    pub workers: u64,
    /// `auto`, `interpreter` or `native`.
    pub tier: String,
    /// States that are open.
    pub states: u64,
    /// Scripts in all states.
    pub scripts: u64,
    /// Distinct programs that those scripts run.
    pub programs: u64,
    /// Functions and handlers that have been compiled to native code.
    pub native_bodies: u64,
    /// Batches of native code that were taken from the cache.
    pub cache_hits: u64,
    /// Batches of native code that were compiled and put in the cache.
    pub cache_writes: u64,
    /// Handlers that have run to their end in the open states.
    pub events: u64,
    /// Scripts that have faulted in the open states.
    pub faults: u64,
    /// Events that have found a queue full in the open states.
    pub dropped: u64,
    /// Its name in its cluster, if it is in one.
    pub node: Option<String>,
    /// Where it keeps its states, if it is durable.
    pub data: Option<String>,
    /// Bytes of real memory that its scripts, their code and its Lua take.
    pub memory: u64,
    /// Bytes that those may take.
    pub budget: u64,
    /// What needs attention: damaged records, checkpoints that fail, and glue that did not come back.
    pub problems: Vec<String>,
}

/// One state, as it was when its lock was last released.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateInfo {
    /// States are numbered from 0 as they are made.
    pub number: u64,
    /// Its name.
    pub name: String,
    /// What it is doing.
    pub activity: StateActivity,
    /// The scripts in it.
    pub scripts: u64,
    /// Handlers that have run to their end.
    pub events: u64,
    /// Scripts that have faulted.
    pub faults: u64,
    /// Events that have found a queue full.
    pub dropped: u64,
    /// Whether it has a worker of its own.
    pub dedicated: bool,
    /// The process that registered it, unless it lives in the daemon.
    pub pid: Option<u32>,
    /// The node that holds it, in a cluster.
    pub node: Option<String>,
}

/// One node of a cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeInfo {
    /// Its name.
    pub name: String,
    /// What it is doing.
    pub activity: NodeActivity,
    /// The states that it holds.
    pub states: u64,
    /// The scripts in them.
    pub scripts: u64,
    /// The version of Lunatik that it runs.
    pub version: String,
}

/// What a node is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NodeActivity {
    /// Running its states, and taking more.
    Serving,
    /// Taking no states.
    Draining,
    /// Not answering, so that nothing more is known of it. It loses its states if that goes on.
    #[default]
    Silent,
}

/// What a state is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StateActivity {
    /// Waiting for an event or a timer.
    Idle,
    /// Running, or waiting for a worker.
    Busy,
    /// Past its time limit, in Lua that cannot be interrupted.
    Stuck,
    /// In another process or node, which does not answer.
    Frozen,
    /// Held until a move ends.
    Moving,
}

/// One script.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScriptInfo {
    /// Its name within its state.
    pub name: String,
    /// The file that it was loaded from.
    pub origin: String,
    /// What it is doing.
    pub activity: ScriptActivity,
    /// The name of its current LSL state.
    pub lsl_state: String,
    /// Events waiting in its queue.
    pub queued: u32,
    /// Bytes of data that it holds.
    pub memory_used: u32,
    /// Bytes of data that it may hold.
    pub memory_limit: u32,
    /// What stopped it.
    pub fault: Option<String>,
}

/// What a script is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ScriptActivity {
    /// Waiting for an event.
    Idle,
    /// Taking turns.
    Running,
    /// In `llSleep` or a builtin's forced delay.
    Sleeping,
    /// Stopped by a fault.
    Faulted,
    /// Stopped by request.
    Stopped,
    /// Waiting for glue to answer a builtin.
    Waiting,
    /// Held until a move ends.
    Moving,
    /// Held by a debugger.
    Debugged,
}

/// One line of a state's log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogLine {
    /// Seconds since the Unix epoch.
    pub time: f64,
    /// The state whose log it is in.
    pub state: String,
    /// The script that it came from; none for Lua.
    pub script: Option<String>,
    /// What sort of line it is.
    pub kind: LogKind,
    /// The text, which may hold any character.
    pub text: String,
}

/// What a [`LogLine`] records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogKind {
    /// Something printed or said.
    Output,
    /// A script's fault.
    Fault,
    /// Lines left the log before they were read.
    Gap,
}

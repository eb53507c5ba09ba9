//! Where scripts spend their time and memory: a [`Profile`] of one state, and an [`Overview`] of many.
//!
//! Both cross the control socket and are what `--json` prints, so a change to them is a change of protocol.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::names::natural_key;
use crate::report::{ScriptActivity, StateActivity};

/// The most states, and the most scripts, in one overview.
pub const MAX_ROWS: usize = 10_000;

/// What rows are sorted by. Names ascend, and all else descends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "they are the fields of `Usage`")]
pub enum Column {
    Cpu,
    Events,
    Queued,
    Dropped,
    Memory,
    Peak,
    Name,
}

/// What a script uses, or all of a state's together. Rates are those since the overview before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Its share of one processor, from 0 to 1, with the builtins that it calls.
    pub cpu: f64,
    /// Handlers that ran to their end.
    pub events_per_second: f64,
    /// Events that are waiting.
    pub queued: u64,
    /// Events that have found a queue full, watched or not.
    pub dropped: u64,
    /// Bytes of data that it holds.
    pub memory: u64,
    /// The most that it has held while watched. For a state, the sum of its scripts' peaks.
    pub peak_memory: u64,
}

/// One state in an overview.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StateLoad {
    /// Its name.
    pub name: String,
    /// What it is doing.
    pub activity: StateActivity,
    /// The scripts in it.
    pub scripts: u64,
    /// Nothing if its lock was not to be had in time, or is in another process.
    pub usage: Option<Usage>,
}

/// One script in an overview.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScriptLoad {
    /// The state that it is in.
    pub state: String,
    /// Its name there.
    pub name: String,
    /// What it is doing.
    pub activity: ScriptActivity,
    /// `native` once any of its code is, and `interpreter` until then.
    pub tier: String,
    /// What it uses.
    pub usage: Usage,
}

/// The leading states and scripts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    /// How many states there are, listed or not.
    pub state_count: u64,
    /// Likewise, scripts.
    pub script_count: u64,
    /// In order.
    pub states: Vec<StateLoad>,
    /// In order, from all states.
    pub scripts: Vec<ScriptLoad>,
}

impl Column {
    /// Rows that this finds equal go by name.
    #[doc(hidden)]
    pub fn compare(self, a: &Usage, b: &Usage) -> Ordering {
        match self {
            Self::Cpu => b.cpu.total_cmp(&a.cpu),
            Self::Events => b.events_per_second.total_cmp(&a.events_per_second),
            Self::Queued => b.queued.cmp(&a.queued),
            Self::Dropped => b.dropped.cmp(&a.dropped),
            Self::Memory => b.memory.cmp(&a.memory),
            Self::Peak => b.peak_memory.cmp(&a.peak_memory),
            Self::Name => Ordering::Equal,
        }
    }

    /// Keeps the leading rows, in order, without sorting the rest.
    #[doc(hidden)]
    pub fn keep_leading<T>(rows: &mut Vec<T>, count: usize, order: impl Fn(&T, &T) -> Ordering) {
        if count < rows.len() {
            rows.select_nth_unstable_by(count, &order);
            rows.truncate(count);
        }
        rows.sort_unstable_by(order);
    }
}

impl Overview {
    /// Sorts its rows, and keeps so many of each kind.
    pub fn arrange(&mut self, by: Column, rows: usize) {
        let usage = |state: &StateLoad| state.usage.unwrap_or_default();
        Column::keep_leading(&mut self.states, rows, |a, b| {
            by.compare(&usage(a), &usage(b)).then_with(|| natural_key(&a.name).cmp(&natural_key(&b.name)))
        });
        Column::keep_leading(&mut self.scripts, rows, |a, b| {
            let by_state = || natural_key(&a.state).cmp(&natural_key(&b.state));
            let by_name = || natural_key(&a.name).cmp(&natural_key(&b.name));
            by.compare(&a.usage, &b.usage).then_with(by_state).then_with(by_name)
        });
    }
}

/// Processor time, in seconds. Each list has the most costly first, and at most [`MAX_ROWS`] of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// How long it was recorded for, by the wall clock.
    pub elapsed: f64,
    /// The time in scripts and their builtins.
    pub seconds: f64,
    /// By their own time.
    pub functions: Vec<FunctionTime>,
    /// By line.
    pub lines: Vec<LineTime>,
    /// By builtin.
    pub builtins: Vec<BuiltinTime>,
    /// The scripts that ran.
    pub scripts: Vec<ScriptTime>,
    /// What a flame graph is drawn from.
    pub stacks: Vec<StackTime>,
}

/// A function or handler.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FunctionTime {
    /// Its name.
    pub name: String,
    /// The file that its script was loaded from.
    pub origin: String,
    /// In its own code.
    pub self_seconds: f64,
    /// With the functions and builtins that it calls.
    pub total_seconds: f64,
}

/// A line of source, or an instruction of an image that has no line table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LineTime {
    /// `FILE:LINE`, or `FILE+OFFSET` from the start of the function.
    pub place: String,
    /// The function or handler that it is in.
    pub function: String,
    /// With the builtins that it calls, but not the functions.
    pub seconds: f64,
}

/// A builtin, whoever supplies it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BuiltinTime {
    /// Its name. Casts and operators on strings and lists are in brackets.
    pub name: String,
    /// Without any scripts that it runs.
    pub seconds: f64,
}

/// A script that ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScriptTime {
    /// Its name.
    pub name: String,
    /// With its builtins.
    pub seconds: f64,
    /// Handlers that ran to their end.
    pub events: u64,
    /// The most bytes of data that it held.
    pub peak_memory: u32,
}

/// A chain of calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StackTime {
    /// The script's file, its handler, and then each function.
    pub frames: Vec<String>,
    /// The builtin that the last of them called.
    pub builtin: Option<String>,
    /// At the end of the chain.
    pub seconds: f64,
}

//! The load on states and their scripts, sorted and cut to the leading rows.

use std::cmp::Ordering;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::State;
use crate::names::natural_key;
use crate::report::{ScriptActivity, StateActivity, StateInfo};

/// The most states, and the most scripts, in one overview.
pub const MAX_ROWS: usize = 10_000;
/// How long an overview waits for one state's lock, and for all of them.
const PATIENCE: (Duration, Duration) = (Duration::from_millis(100), Duration::from_millis(500));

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
    pub(crate) fn compare(self, a: &Usage, b: &Usage) -> Ordering {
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
    pub(crate) fn keep_leading<T>(rows: &mut Vec<T>, count: usize, order: impl Fn(&T, &T) -> Ordering) {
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
            by.compare(&a.usage, &b.usage).then_with(|| {
                [&a.state, &a.name]
                    .map(|it| natural_key(it))
                    .cmp(&[&b.state, &b.name].map(|it| natural_key(it)))
            })
        });
    }
}

/// Looks at states, which then meter their scripts for a while. Those `elsewhere` are only listed.
pub(crate) fn overview(states: &[State], elsewhere: Vec<StateInfo>, by: Column, rows: usize) -> Overview {
    let (rows, deadline) = (rows.min(MAX_ROWS), Instant::now() + PATIENCE.1);
    let row = |info: StateInfo, usage| StateLoad {
        name: info.name,
        activity: info.activity,
        scripts: info.scripts,
        usage,
    };
    let mut all = Overview {
        states: elsewhere.into_iter().map(|info| row(info, None)).collect(),
        ..Overview::default()
    };
    let mut scripts = Overview::default();
    for state in states {
        let (info, patience) =
            (state.info(), deadline.saturating_duration_since(Instant::now()).min(PATIENCE.0));
        let locked = (info.activity != StateActivity::Stuck).then(|| state.try_enter_for(patience)).flatten();
        let usage = locked.map(|locked| locked.held().survey(by, rows, &mut scripts.scripts));
        all.states.push(row(info, usage));
        if scripts.scripts.len() > 2 * rows {
            scripts.arrange(by, rows);
        }
    }
    all.state_count = all.states.len() as u64;
    all.script_count = all.states.iter().map(|state| state.scripts).sum();
    all.scripts = scripts.scripts;
    all.arrange(by, rows);
    all
}

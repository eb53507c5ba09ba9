//! Measures where scripts spend their time and memory: a profile of one state, and an overview of many.
//!
//! A state measures nothing until one of these is asked for, and stops when nobody is asking any more.

mod observation;
mod profile;

use std::time::{Duration, Instant};

pub use self::profile::{Profiler, profile};
use lunatik_base::observe::{Column, MAX_ROWS, Overview, StateLoad};
use lunatik_base::report::{StateActivity, StateInfo};
use lunatik_state::State;

/// How long an overview waits for one state's lock, and for all of them.
const LOCK_TIMEOUTS: (Duration, Duration) = (Duration::from_millis(100), Duration::from_millis(500));

/// Looks at states, which then meter their scripts for a while. Those `elsewhere` are only listed.
pub fn overview(states: &[State], elsewhere: Vec<StateInfo>, by: Column, rows: usize) -> Overview {
    let (rows, deadline) = (rows.min(MAX_ROWS), Instant::now() + LOCK_TIMEOUTS.1);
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
        let (info, timeout) =
            (state.info(), deadline.saturating_duration_since(Instant::now()).min(LOCK_TIMEOUTS.0));
        let locked = (info.activity != StateActivity::Stuck).then(|| state.try_enter_for(timeout)).flatten();
        let usage =
            locked.map(|locked| observation::survey(locked.context(), by, rows, &mut scripts.scripts));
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

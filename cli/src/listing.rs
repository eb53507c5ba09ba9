//! The daemon's reports as text.

use std::path::Path;

use lunatik::report::{LogKind, LogLine, NodeActivity, NodeInfo, ScriptInfo, StateInfo, Status};
use serde::Serialize;

use crate::console::escape;

pub fn json(report: &impl Serialize) -> String {
    serde_json::to_string(report).expect("reports are plain data")
}

/// The word that JSON has for an activity.
pub fn word(activity: impl Serialize) -> String {
    json(&activity).replace('"', "")
}

/// Lines up the columns. Whatever a cell holds, its row stays one line.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let (mut cells, mut ends, mut widths) = (String::new(), Vec::new(), [0; N]);
    for (column, cell) in rows.into_iter().flat_map(|row| row.into_iter().enumerate()) {
        let cell = escape(&cell, &[]);
        widths[column] = cell.chars().count().clamp(widths[column], 60);
        cells += &cell;
        ends.push(cells.len());
    }
    let (mut lines, mut start) = (String::new(), 0);
    for (number, row) in ends.chunks(N).enumerate() {
        lines.extend((number > 0).then_some('\n'));
        let line_start = lines.len();
        for (&end, width) in row.iter().zip(widths) {
            let cell = &cells[std::mem::replace(&mut start, end)..end];
            lines += cell;
            lines.extend(std::iter::repeat_n(' ', width.saturating_sub(cell.chars().count()) + 2));
        }
        lines.truncate(line_start + lines[line_start..].trim_end().len());
    }
    lines
}

pub fn states(states: &[StateInfo]) -> String {
    let header = ["STATE", "NUMBER", "ACTIVITY", "SCRIPTS", "EVENTS", "FAULTS", "RUNS ON"].map(String::from);
    let row = |state: &StateInfo| {
        let [number, scripts, events, faults] =
            [state.number, state.scripts, state.events, state.faults].map(|n| n.to_string());
        let place = match state.pid {
            Some(pid) => format!("process {pid}"),
            None if state.dedicated => "dedicated worker".into(),
            None => "shared workers".into(),
        };
        let place = state.node.iter().fold(place, |place, node| format!("node {node}, {place}"));
        [state.name.clone(), number, word(state.activity), scripts, events, faults, place]
    };
    table([header].into_iter().chain(states.iter().map(row)))
}

pub fn nodes(nodes: &[NodeInfo]) -> String {
    let header = ["NODE", "ACTIVITY", "STATES", "SCRIPTS", "VERSION"].map(String::from);
    let row = |node: &NodeInfo| {
        let is_known = node.activity != NodeActivity::Silent;
        let [states, scripts] =
            [node.states, node.scripts].map(|n| if is_known { n.to_string() } else { "?".into() });
        [node.name.clone(), word(node.activity), states, scripts, node.version.clone()]
    };
    table([header].into_iter().chain(nodes.iter().map(row)))
}

pub fn scripts(scripts: &[ScriptInfo]) -> String {
    let header = ["SCRIPT", "ACTIVITY", "LSL STATE", "QUEUED", "MEMORY", "FILE", "FAULT"].map(String::from);
    let row = |script: &ScriptInfo| {
        [
            script.name.clone(),
            word(script.activity),
            script.lsl_state.clone(),
            script.queued.to_string(),
            format!("{}/{}", script.memory_used, script.memory_limit),
            script.origin.clone(),
            script.fault.clone().unwrap_or_default(),
        ]
    };
    table([header].into_iter().chain(scripts.iter().map(row)))
}

pub fn status(status: &Status, socket: &Path) -> String {
    let seconds = status.uptime as u64;
    let rows = [
        ("version", status.version.clone()),
        ("pid", status.pid.to_string()),
        ("socket", socket.display().to_string()),
        ("uptime", format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)),
        ("workers", status.workers.to_string()),
        ("tier", status.tier.clone()),
        ("states", status.states.to_string()),
        ("scripts", status.scripts.to_string()),
        ("programs", status.programs.to_string()),
        ("native bodies", status.native_bodies.to_string()),
        ("cache hits", status.cache_hits.to_string()),
        ("cache writes", status.cache_writes.to_string()),
        ("events", status.events.to_string()),
        ("faults", status.faults.to_string()),
        ("dropped events", status.dropped.to_string()),
        ("memory", format!("{} of {} MiB", status.memory >> 20, status.budget >> 20)),
        ("data", status.data.clone().unwrap_or_else(|| "none".into())),
    ];
    let node = status.node.clone().map(|node| ("node", node));
    let problems = status.problems.iter().map(|problem| ("problem", problem.clone()));
    table(rows.into_iter().chain(node).chain(problems).map(|(name, value)| [name.to_string(), value]))
}

/// Output is bare, as under `run`, unless `named`. A fault always says whose it is.
pub fn log_line(line: &LogLine, named: bool) -> String {
    let LogLine { state, text, .. } = line;
    let source = || line.script.as_ref().map_or_else(|| state.clone(), |script| format!("{state}/{script}"));
    match line.kind {
        LogKind::Output if !named => text.clone(),
        LogKind::Output => format!("{}: {text}", source()),
        LogKind::Fault => format!("{}: fault: {text}", source()),
        LogKind::Gap => format!("{}: ({text})", source()),
    }
}

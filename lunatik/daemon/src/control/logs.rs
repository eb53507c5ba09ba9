//! Sends logs to a client: one state's, or those of all states, wherever they live, merged by time.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use lunatik_base::report::{LogKind, LogLine};
use lunatik_base::{Error, Result};
use lunatik_state::State;
use lunatik_wire::wire::Reply;

use super::requests::send_rows;
use crate::guest::{LISTING_LIMIT, LogTap};
use crate::peer::Peer;
use crate::registry::Registry;

/// How often a followed log is looked at. Polling keeps all cost away from the scripts that write it.
const FOLLOW_MILLISECONDS: u16 = 50;

/// Sends the log of `state`, under the name by which the client knows it. Following ends when it closes.
pub(super) fn of_one(state: &State, name: &str, peer: Peer, follow: bool) -> Result<()> {
    let mut cursor = 0;
    loop {
        // Asked first, so that its last lines are not missed.
        let is_open = !state.is_closed();
        let mut lines = state.read_log(&mut cursor);
        lines.iter_mut().for_each(|line| name.clone_into(&mut line.state));
        if !send_and_wait(peer, lines, follow && is_open)? {
            return Ok(());
        }
    }
}

/// Following all states takes in those made or registered later.
pub(super) fn of_all(registry: &Registry, peer: Peer, follow: bool) -> Result<()> {
    let mut cursors: HashMap<u64, (State, u64)> = HashMap::new();
    let mut taps: HashMap<u64, LogTap> = HashMap::new();
    let mut of_nodes =
        registry.host().cluster().filter(|_| !peer.is_node()).map(|cluster| cluster.gather_logs(follow));
    loop {
        let mut lines = Vec::new();
        of_nodes.iter_mut().for_each(|gather| gather(&mut lines));
        for state in registry.states() {
            cursors.entry(state.number()).or_insert((state, 0));
        }
        cursors.retain(|_, (state, cursor)| {
            let is_open = !state.is_closed();
            lines.extend(state.read_log(cursor));
            is_open
        });
        let guests = registry.guests();
        for guest in &guests {
            if !taps.contains_key(&guest.number) {
                taps.extend(guest.tap_log(follow).map(|tap| (guest.number, tap)));
            }
        }
        if follow {
            // An ended tap is kept while its name is listed, or the log would be asked for again.
            taps.retain(|number, tap| {
                tap.drain(&mut lines, Duration::ZERO);
                guests.iter().any(|guest| guest.number == *number)
            });
        } else {
            for guest in &guests {
                if !taps.get_mut(&guest.number).is_some_and(|tap| tap.drain(&mut lines, LISTING_LIMIT)) {
                    lines.push(gap(&guest.name, format!("process {} does not answer", guest.pid)));
                }
            }
        }
        lines.sort_by(|a, b| a.time.total_cmp(&b.time));
        if !send_and_wait(peer, lines, follow)? {
            return Ok(());
        }
    }
}

pub fn gap(state: &str, text: String) -> LogLine {
    LogLine {
        time: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(),
        state: state.into(),
        script: None,
        kind: LogKind::Gap,
        text,
    }
}

/// Returns whether to go on.
fn send_and_wait(peer: Peer, lines: Vec<LogLine>, follow: bool) -> Result<bool> {
    send_rows(peer, lines, Reply::Log).map_err(|_| Error::Abandoned)?;
    if follow && peer.hangs_up_within(FOLLOW_MILLISECONDS) { Err(Error::Abandoned) } else { Ok(follow) }
}

//! Answers the requests for a profile and an overview.

use std::time::{Duration, Instant};

use lunatik_base::Result;
use lunatik_base::observe::Column;
use lunatik_state::State;
use lunatik_tools::observe;
use lunatik_wire::wire::Reply;

use crate::guest;
use crate::peer::Peer;
use crate::registry::Registry;

/// How often a profile looks whether its state is still there.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Records until the time is up, the state has gone or the client has stopped writing.
pub(super) fn profile(state: &State, script: Option<&str>, milliseconds: u64, peer: Peer) -> Result<()> {
    let (profiler, started) = (observe::profile(state, script)?, Instant::now());
    while let Some(left) = Duration::from_millis(milliseconds).checked_sub(started.elapsed())
        && !state.is_closed()
        && !peer.stirs_within(left.min(POLL_INTERVAL).as_millis() as u16 + 1)
    {}
    peer.send(Reply::Profile(profiler.finish()))
}

pub fn overview_of_all(registry: &Registry, by: Column, rows: u32, peer: Peer) -> Result<()> {
    let elsewhere = guest::describe(&registry.guests());
    peer.send(Reply::Overview(observe::overview(&registry.states(), elsewhere, by, rows as usize)))
}

/// A state that is registered from another process has its `name` only in the daemon.
pub(super) fn overview_of_one(state: &State, name: &str, by: Column, rows: u32, peer: Peer) -> Result<()> {
    let mut overview = observe::overview(std::slice::from_ref(state), Vec::new(), by, rows as usize);
    overview.states.iter_mut().for_each(|state| state.name = name.into());
    overview.scripts.iter_mut().for_each(|script| script.state = name.into());
    peer.send(Reply::Overview(overview))
}

//! Both ends of the requests for a profile and an overview.

use std::time::{Duration, Instant};

use super::peer::Peer;
use super::wire::{Reply, Request};
use super::{Client, guest};
use crate::observe::{self, Column, Overview, Profile};
use crate::{Registry, Result, State};

/// How often a profile looks whether its state is still there.
const GLANCE: Duration = Duration::from_millis(100);

/// Records until the time is up, the state has gone or the client has stopped writing.
pub(super) fn profile(state: &State, script: Option<&str>, milliseconds: u64, peer: Peer) -> Result<()> {
    let (profiler, started) = (state.profile(script)?, Instant::now());
    while let Some(left) = Duration::from_millis(milliseconds).checked_sub(started.elapsed())
        && !state.is_closed()
        && !peer.stirs_within(left.min(GLANCE).as_millis() as u16 + 1)
    {}
    peer.send(Reply::Profile(profiler.finish()))
}

pub(super) fn overview_of_all(registry: &Registry, by: Column, rows: u32, peer: Peer) -> Result<()> {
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

impl Client {
    /// Profiles a state, or one script of it, for that long or until the state is closed.
    pub fn profile(&mut self, state: &str, script: Option<&str>, time: Duration) -> Result<Profile> {
        let milliseconds = time.as_millis().try_into().unwrap_or(u64::MAX);
        let request = Request::Profile { state: state.into(), script: script.map(Into::into), milliseconds };
        self.ask(&request, |r| if let Reply::Profile(profile) = r { Some(profile) } else { None })
    }

    /// The leading rows of one state or of all. Rates are zero at first; ask again within five seconds.
    pub fn overview(&mut self, state: Option<&str>, by: Column, rows: u32) -> Result<Overview> {
        let request = Request::Overview { state: state.map(Into::into), by, rows };
        self.ask(&request, |r| if let Reply::Overview(overview) = r { Some(overview) } else { None })
    }
}

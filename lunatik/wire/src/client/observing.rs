//! A client's requests for a profile and an overview.

use std::time::Duration;

use lunatik_base::Result;
use lunatik_base::observe::{Column, Overview, Profile};

use super::Client;
use crate::wire::{Reply, Request};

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

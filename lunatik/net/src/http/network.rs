//! A host's way to and from the network: its settings, and the one listener that all its states share.

use std::io;

use super::client::{Failure, Fetch, Fetched};
use super::site::{Listener, Site};
use crate::NetworkSettings;

/// It binds nothing and starts no thread until it is used.
#[derive(Default)]
pub struct Network {
    settings: NetworkSettings,
    listener: Listener,
}

impl Network {
    /// One that reaches public addresses and the hosts that the settings allow.
    pub fn new(settings: NetworkSettings) -> Self {
        Self { settings, listener: Listener::default() }
    }

    /// See [`Fetch::start`].
    pub fn fetch(
        &self,
        fetch: Fetch,
        caller: &str,
        done: impl FnOnce(Result<Fetched, Failure>) + Send + 'static,
    ) -> io::Result<()> {
        fetch.start(caller, &self.settings.allowed_hosts, done)
    }

    /// See [`Listener::open`].
    pub fn open(&self, announce: impl Fn(u64) + Send + Sync + 'static) -> Result<Site, String> {
        let site = self.listener.open(&self.settings, announce);
        site.map_err(|error| format!("cannot listen on {}: {error}", self.settings.listen))
    }
}

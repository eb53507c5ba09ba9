//! What a world has of HTTP. None of it is stored: a restore loses URLs and connections, as a region's restart does.
//!
//! This is the data, and the way to the network. `rules/http/` has what happens.

mod hosting;
mod message;
#[cfg_attr(not(feature = "net"), path = "offline.rs")]
mod network;
mod options;
mod steps;

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub(crate) use self::hosting::{Client, Hosting, Pool, Url, Visit};
pub(crate) use self::message::{BODY_BYTES, Inbound, TIMEOUT, fit};
pub use self::message::{Headers, Mocks, Request, Response};
use self::network::Gateway;
pub use self::network::Network;
pub(crate) use self::options::{Options, Wishes};
pub(crate) use self::steps::{Exchange, Step, Steps};

const MOST_LISTED: usize = 1000;
const LISTED_BYTES: usize = 4 << 20;
/// About what a request's headers take.
const HEADERS_BYTES: usize = 2048;

pub struct Http {
    pub mocks: Option<&'static dyn Mocks>,
    /// Whether scripts are given URLs that need no network, and that only this world can reach.
    pub has_fake_urls: bool,
    pub(crate) gateway: Gateway,
    pub(crate) steps: Steps,
    pub(crate) hosting: Hosting,
    /// The requests that are out on the network, each under a serial that no other in the process has.
    pub(crate) fetches: FxHashMap<u64, Exchange>,
    listed: VecDeque<Arc<Request>>,
    listed_bytes: usize,
}

impl Http {
    pub(crate) fn new(network: Arc<Network>) -> Self {
        let (steps, hosting, fetches, listed) = Default::default();
        let gateway = Gateway::new(network);
        Self { mocks: None, has_fake_urls: false, gateway, steps, hosting, fetches, listed, listed_bytes: 0 }
    }

    /// The latest that scripts have sent, oldest first.
    pub fn requests(&self) -> impl ExactSizeIterator<Item = &Arc<Request>> {
        self.listed.iter()
    }

    pub(crate) fn list(&mut self, request: Arc<Request>) {
        self.listed_bytes += request.bytes();
        while (self.listed.len() >= MOST_LISTED || self.listed_bytes > LISTED_BYTES)
            && let Some(oldest) = self.listed.pop_front()
        {
            self.listed_bytes -= oldest.bytes();
        }
        self.listed.push_back(request);
    }

    /// Closes every URL and forgets every request, and tells no script.
    pub(crate) fn clear(&mut self) {
        (self.steps, self.hosting, self.fetches) = Default::default();
        (self.listed, self.listed_bytes) = Default::default();
    }

    /// About all that it keeps allocated.
    pub(crate) fn bytes(&self) -> usize {
        self.steps.bytes() + self.hosting.bytes() + self.listed_bytes + self.listed.len() * HEADERS_BYTES
    }
}

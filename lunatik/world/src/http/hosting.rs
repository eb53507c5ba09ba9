//! The URLs that scripts hold, and the requests that wait at them.

use std::collections::{BTreeMap, VecDeque};

use lunatik_world_model::{Key, ScriptRef, Text};
use rustc_hash::FxHashMap;

use super::message::Headers;
use super::network::{Guest, Site};
use super::steps::{Booking, Exchange};

/// About what a URL takes, with its place in the host's listener.
const URL_BYTES: usize = 640;

/// Whose allowance a URL counts against.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Pool {
    Region,
    /// An avatar's, for its attachments.
    Wearer(Key),
    /// That of an object and all that it rezzes, by the number of their account.
    Account(u64),
}

pub(crate) struct Url {
    /// No other in the process has it.
    pub serial: u64,
    pub text: Text,
    pub pools: [Pool; 2],
    /// A fake has none. Dropping it closes the URL.
    pub site: Option<Site>,
}

/// Who waits for the response to a request.
pub(crate) enum Client {
    Network(Guest),
    Script(Exchange),
    /// By the number of its call.
    Glue(u64),
}

/// A request that waits for its script's answer.
pub(crate) struct Visit {
    pub key: Key,
    /// The serial of its URL.
    pub url: u64,
    pub headers: Headers,
    pub content_type: &'static str,
    pub client: Client,
    pub timeout: Booking,
}

/// What one script has, oldest first.
#[derive(Default)]
pub(crate) struct Holding {
    /// Changed through [`Hosting::add`] and [`Hosting::forget`].
    pub urls: Vec<Url>,
    pub visits: Vec<Visit>,
    /// Its requests for URLs that it has yet to be told of, each with the URL if that was granted.
    pub verdicts: VecDeque<(Key, Option<Text>)>,
}

#[derive(Default)]
pub(crate) struct Hosting {
    pub holdings: BTreeMap<ScriptRef, Holding>,
    holders: FxHashMap<Text, (ScriptRef, u64)>,
    counts: FxHashMap<Pool, usize>,
    /// What a load that may yet fail has taken from scripts. Its URLs stay open meanwhile.
    pub released: Vec<(ScriptRef, Holding)>,
}

impl Hosting {
    pub fn add(&mut self, script: ScriptRef, url: Url) {
        url.pools.iter().for_each(|&pool| *self.counts.entry(pool).or_default() += 1);
        self.holders.insert(url.text.clone(), (script, url.serial));
        self.holdings.entry(script).or_default().urls.push(url);
    }

    /// Gives their scripts all that has been released, but the first `keep`.
    pub fn take_back(&mut self, keep: usize) {
        for (script, Holding { urls, verdicts, .. }) in self.released.split_off(keep.min(self.released.len()))
        {
            urls.into_iter().for_each(|url| self.add(script, url));
            let holding = self.holdings.entry(script).or_default();
            holding.urls.sort_by_key(|url| url.serial);
            verdicts.into_iter().rev().for_each(|verdict| holding.verdicts.push_front(verdict));
        }
    }

    /// Stops counting one that has been taken out of its holding.
    pub fn forget(&mut self, url: &Url) {
        self.holders.remove(&url.text);
        for pool in url.pools {
            match self.count(pool) {
                0 | 1 => self.counts.remove(&pool),
                count => self.counts.insert(pool, count - 1),
            };
        }
    }

    pub fn count(&self, pool: Pool) -> usize {
        self.counts.get(&pool).copied().unwrap_or(0)
    }

    /// The script that has that URL, and the URL's serial.
    pub fn holder_of(&self, text: &str) -> Option<(ScriptRef, u64)> {
        self.holders.get(text).copied()
    }

    pub fn url(&self, script: ScriptRef, serial: u64) -> Option<&Url> {
        let urls = &self.holdings.get(&script)?.urls;
        urls.get(urls.binary_search_by_key(&serial, |url| url.serial).ok()?)
    }

    pub fn visit(&mut self, script: ScriptRef, key: Key) -> Option<&mut Visit> {
        self.holdings.get_mut(&script)?.visits.iter_mut().find(|visit| visit.key == key)
    }

    pub fn bytes(&self) -> usize {
        self.holders.len() * URL_BYTES
    }
}

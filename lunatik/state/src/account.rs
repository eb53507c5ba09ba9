//! Counts the real memory of a state, of its objects and of its scripts.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::budget::{Budget, load_line, with_reserve};
use crate::schedule::Families;
use crate::scripts::Entry;

/// What a script takes beside its footprint: its entry, its name, and its places in the tables and lanes.
const ENTRY_BYTES: usize = size_of::<Entry>() + 128;
/// A script is charged up to this much more than it holds, so that most posts and steps change no count.
const SLACK_BYTES: usize = 512;
/// The host hears of a state's total when that has changed by so much.
const REPORT_BYTES: usize = 16 << 10;

const WORD_BYTES: usize = 8;

/// The highest memory limit keeps a script far below 32 GiB.
#[inline(always)]
fn words(bytes: usize) -> u32 {
    (bytes / WORD_BYTES) as u32
}

pub struct Account {
    pub budget: Arc<Budget>,
    scripts: usize,
    pub glue: usize,
    pub world: usize,
    /// The total that the host has heard of.
    reported: usize,
    /// No object of the state has more to free than this.
    greediest: Arc<AtomicUsize>,
}

impl Account {
    pub fn new(budget: Arc<Budget>, greediest: Arc<AtomicUsize>) -> Self {
        Self { budget, scripts: 0, glue: 0, world: 0, reported: 0, greediest }
    }

    pub fn total(&self) -> usize {
        self.scripts + self.glue + self.world
    }

    pub fn report(&mut self) {
        let total = self.total();
        if total.abs_diff(self.reported) >= REPORT_BYTES {
            self.budget.update(std::mem::replace(&mut self.reported, total), total);
        }
    }

    /// How much must be freed for the state and the host to be within their budgets.
    pub fn excess(&self) -> usize {
        let of_host = self.budget.used().saturating_sub(self.budget.host);
        self.total().saturating_sub(self.budget.state).max(of_host)
    }

    /// Whether the state or the host is so far past its budget that nothing may grow.
    #[inline]
    pub fn has_no_reserve(&self) -> bool {
        self.budget.reserve() == 0 || self.total() > with_reserve(self.budget.state)
    }

    pub fn clear(&mut self) {
        (self.scripts, self.glue, self.world) = (0, 0, 0);
        self.budget.update(std::mem::take(&mut self.reported), 0);
    }

    /// Charges a script, its family and the state for what the script now holds. Returns whether that has grown.
    #[inline(never)]
    pub fn weigh(&mut self, entry: &mut Entry, families: &mut Families) -> bool {
        let old = entry.charged();
        entry.weight.charged_words = words(entry.script.footprint() + SLACK_BYTES / 8 + WORD_BYTES - 1);
        let holds_more = entry.script.is_busy() || entry.script.has_heavy_queue();
        entry.weight.data_words = if holds_more { u32::MAX } else { words(entry.script.data_bytes()) };
        self.scripts = self.scripts - old + entry.charged();
        let object = entry.place.family.map_or(entry.charged(), |family| {
            families[family].bytes = families[family].bytes - old + entry.charged();
            families[family].bytes
        });
        if object > self.greediest.load(Relaxed) {
            self.greediest.store(object, Relaxed);
        }
        self.report();
        entry.charged() > old
    }

    pub fn open(&mut self, entry: &mut Entry, families: &mut Families) {
        self.scripts += ENTRY_BYTES;
        self.weigh(entry, families);
    }

    pub fn close(&mut self, entry: &Entry) {
        self.scripts -= entry.bytes();
        self.report();
    }

    #[inline(always)]
    pub fn is_past(
        &self,
        entry: &Entry,
        families: &Families,
        line: impl Fn(usize) -> usize,
    ) -> Option<usize> {
        let family = &families[entry.place.family?];
        Some(self.budget.object(family.largest_limit)).filter(|&budget| family.bytes > line(budget))
    }

    /// Whether a script must be given no event. One that already has an event waiting is refused sooner, or
    /// other scripts could make it fault by filling its queue.
    #[inline(always)]
    pub fn is_crowded(&self, entry: &Entry, families: &Families) -> bool {
        match entry.script.queue_len() {
            0 => self.is_past(entry, families, with_reserve).is_some(),
            _ => self.is_past(entry, families, load_line).is_some() || self.has_no_reserve(),
        }
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.clear();
    }
}

impl Entry {
    /// The footprint that the state's account has for it.
    #[inline(always)]
    pub(crate) fn charged(&self) -> usize {
        self.weight.charged_words as usize * WORD_BYTES
    }

    /// Whether what it holds has strayed from what it is charged.
    #[inline(always)]
    pub fn needs_weighing(&self) -> bool {
        self.charged().wrapping_sub(self.script.footprint()) > SLACK_BYTES
    }

    /// The same, faster, for a script that has ended a handler and has nothing more to do.
    #[inline(always)]
    pub fn needs_weighing_at_rest(&self) -> bool {
        words(self.script.data_bytes()) != self.weight.data_words && self.needs_weighing()
    }

    pub fn bytes(&self) -> usize {
        ENTRY_BYTES + self.charged()
    }
}

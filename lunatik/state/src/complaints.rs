//! Folds the reports of a mistake that a script makes again and again.

use std::hash::BuildHasher;
use std::time::Duration;

use rustc_hash::{FxBuildHasher, FxHashMap};

/// A complaint that has not been made for so long is new again.
const MEMORY: Duration = Duration::from_secs(60);
/// When so many different ones are known, all are forgotten.
const MOST_KNOWN: usize = 4096;

/// How often each has been made and when last, by its hash.
#[derive(Default)]
pub(crate) struct Complaints(FxHashMap<u64, (u64, Duration)>);

impl Complaints {
    /// Gives the line to show: the first time, the tenth, the hundredth and so on.
    pub fn fold(&mut self, script: &str, text: String, now: Duration) -> Option<String> {
        if self.0.len() == MOST_KNOWN {
            self.0.clear();
        }
        let (count, last) = self.0.entry(FxBuildHasher.hash_one((script, &text))).or_default();
        (*count, *last) = (if now.saturating_sub(*last) < MEMORY { *count + 1 } else { 1 }, now);
        match *count {
            1 => Some(text),
            count => (10u64.pow(count.ilog10()) == count).then(|| format!("{text} [{count} times]")),
        }
    }
}

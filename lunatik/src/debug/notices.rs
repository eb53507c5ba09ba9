//! The notices that a debugger has not yet read. Whoever adds one never waits.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::{Ending, Notice};

/// Output beyond this much is dropped, and counted.
const MOST_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Notices {
    unread: Mutex<Unread>,
    changed: Condvar,
}

#[derive(Default)]
struct Unread {
    notices: VecDeque<Notice>,
    bytes: usize,
    dropped: u64,
    ending: Option<Ending>,
}

fn bytes(notice: &Notice) -> usize {
    size_of::<Notice>() + if let Notice::Output { text, .. } = notice { text.len() } else { 0 }
}

impl Notices {
    pub fn push(&self, notice: Notice) {
        let mut unread = self.unread.lock();
        match &notice {
            _ if unread.ending.is_some() => return,
            Notice::Output { .. } if unread.bytes > MOST_BYTES => return unread.dropped += 1,
            Notice::Ended(ending) => unread.ending = Some(ending.clone()),
            _ => {}
        }
        let gap = (unread.dropped > 0).then(|| {
            let text = format!("{} lines were dropped", std::mem::take(&mut unread.dropped));
            Notice::Output { script: None, text, is_error: true }
        });
        for notice in gap.into_iter().chain([notice]) {
            unread.bytes += bytes(&notice);
            unread.notices.push_back(notice);
        }
        self.changed.notify_all();
    }

    /// Adds the notice that must come before any output.
    pub fn push_first(&self, notice: Notice) {
        let mut unread = self.unread.lock();
        unread.bytes += bytes(&notice);
        unread.notices.push_front(notice);
    }

    /// After the last notice, gives that one again.
    pub fn wait(&self, timeout: Duration) -> Option<Notice> {
        let deadline = Instant::now().checked_add(timeout);
        let mut unread = self.unread.lock();
        loop {
            if let Some(notice) = unread.notices.pop_front() {
                unread.bytes -= bytes(&notice);
                return Some(notice);
            } else if let Some(ending) = &unread.ending {
                return Some(Notice::Ended(ending.clone()));
            }
            match deadline {
                Some(deadline) if Instant::now() >= deadline => return None,
                Some(deadline) => _ = self.changed.wait_until(&mut unread, deadline),
                None => self.changed.wait(&mut unread),
            }
        }
    }

    /// Whether a writer that can afford to wait should do so.
    pub fn is_crowded(&self) -> bool {
        self.unread.lock().bytes > MOST_BYTES / 256
    }

    pub fn ending(&self) -> Option<Ending> {
        self.unread.lock().ending.clone()
    }
}

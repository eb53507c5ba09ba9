//! The notices that a debugger has not yet read. Whoever adds one never waits.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use lunatik_base::debug::{Ending, Notice};
use lunatik_state::Output;
use parking_lot::{Condvar, Mutex};

/// Output beyond this much is dropped, and counted.
const MAX_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Notices {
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

impl Unread {
    /// Tells of the output that has been dropped since the last notice.
    fn take_gap(&mut self) -> Option<Notice> {
        let dropped = std::mem::take(&mut self.dropped);
        let text = (dropped > 0).then(|| format!("{dropped} lines were dropped"))?;
        Some(Notice::Output { script: None, text, is_error: true })
    }
}

impl Notices {
    pub fn push(&self, notice: Notice) {
        let mut unread = self.unread.lock();
        match &notice {
            _ if unread.ending.is_some() => return,
            Notice::Output { .. } if unread.bytes > MAX_BYTES => return unread.dropped += 1,
            Notice::Ended(ending) => unread.ending = Some(ending.clone()),
            _ => {}
        }
        let gap = unread.take_gap();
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
        let mut unread = self.unread.lock();
        let is_empty = |it: &mut Unread| it.notices.is_empty() && it.dropped == 0 && it.ending.is_none();
        self.changed.wait_while_for(&mut unread, is_empty, timeout);
        let next = unread.notices.pop_front().inspect(|notice| unread.bytes -= bytes(notice));
        next.or_else(|| unread.take_gap()).or_else(|| unread.ending.clone().map(Notice::Ended))
    }

    /// Whether a writer that can afford to wait should do so.
    pub fn is_backlogged(&self) -> bool {
        self.unread.lock().bytes > MAX_BYTES / 256
    }

    pub fn ending(&self) -> Option<Ending> {
        self.unread.lock().ending.clone()
    }
}

/// A state's output, as notices.
pub(super) struct NoticeOutput(pub Arc<Notices>);

impl Output for NoticeOutput {
    fn line(&mut self, script: Option<&Arc<str>>, text: &str) {
        let script = script.map(|name| name.to_string());
        self.0.push(Notice::Output { script, text: text.into(), is_error: false });
    }

    fn fault(&mut self, script: &Arc<str>, _origin: &str, fault: &str) {
        self.0.push(Notice::Output { script: Some(script.to_string()), text: fault.into(), is_error: true });
    }

    fn warning(&mut self, script: &Arc<str>, text: &str) {
        self.fault(script, "", &format!("script error: {text}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_past_16_mib_is_dropped_and_counted_though_nothing_follows_it() {
        let notices = Notices::default();
        for _ in 0..19 {
            notices.push(Notice::Output { script: None, text: "x".repeat(1 << 20), is_error: false });
        }
        let heard: Vec<_> = std::iter::from_fn(|| notices.wait(Duration::ZERO)).collect();
        let gap = Notice::Output { script: None, text: "3 lines were dropped".into(), is_error: true };
        assert!(heard.len() == 17 && heard[16] == gap);
    }
}

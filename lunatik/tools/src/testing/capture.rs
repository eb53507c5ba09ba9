//! Keeps what a test's state prints, and its faults until they are expected.

use std::collections::VecDeque;
use std::sync::Arc;

use lunatik_state::Output;
use parking_lot::Mutex;

const MAX_LINES: usize = 40;
const LINE_BYTES: usize = 2000;
const MAX_FAULTS: usize = 10_000;
const MAX_FAULTS_SHOWN: usize = 5;

#[derive(Clone, Default)]
pub(super) struct Capture(Arc<Mutex<Captured>>);

#[derive(Default)]
struct Captured {
    lines: VecDeque<String>,
    faults: VecDeque<String>,
    /// Those that did not fit, and so can never be expected.
    lost_faults: usize,
}

impl Capture {
    pub fn printed(&self) -> Vec<String> {
        self.0.lock().lines.iter().cloned().collect()
    }

    /// Excuses the oldest fault that holds the text, and gives it.
    pub fn expect_fault(&self, text: &str) -> Option<String> {
        let faults = &mut self.0.lock().faults;
        faults.remove(faults.iter().position(|fault| fault.contains(text))?)
    }

    pub fn unexpected_faults(&self) -> Vec<String> {
        let captured = self.0.lock();
        let shown = captured.faults.iter().take(MAX_FAULTS_SHOWN).map(|fault| format!("a fault in {fault}"));
        let more = captured.faults.len().saturating_sub(MAX_FAULTS_SHOWN) + captured.lost_faults;
        shown.chain((more > 0).then(|| format!("and {more} more faults"))).collect()
    }
}

impl Output for Capture {
    fn line(&mut self, script: Option<&Arc<str>>, text: &str) {
        let (lines, text) = (&mut self.0.lock().lines, &text[..text.floor_char_boundary(LINE_BYTES)]);
        if lines.len() == MAX_LINES {
            lines.pop_front();
        }
        lines.push_back(script.map_or_else(|| text.into(), |script| format!("{script}: {text}")));
    }

    fn fault(&mut self, script: &Arc<str>, _origin: &str, fault: &str) {
        let mut captured = self.0.lock();
        match captured.faults.len() {
            MAX_FAULTS => captured.lost_faults += 1,
            _ => captured.faults.push_back(format!("{script}: {fault}")),
        }
    }
}

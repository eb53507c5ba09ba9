//! Work that other threads do for a state's glue, such as a move, and the way back for its results.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::{State, WeakState};
use crate::exchange::Data;

/// What an errand has to say to the callback of that serial. Without values, that it is over.
pub(crate) struct News {
    pub serial: u64,
    pub values: Option<Vec<Data>>,
}

#[derive(Default)]
pub(super) struct Errands {
    board: Mutex<Board>,
    changed: Condvar,
}

#[derive(Default)]
struct Board {
    news: VecDeque<News>,
    under_way: usize,
    /// Those of them that are [standing](Errand::standing).
    standing: usize,
}

/// One errand, which is over when this is dropped.
pub(crate) struct Errand {
    state: WeakState,
    serial: u64,
    is_standing: bool,
}

impl Errand {
    /// Marks an errand that has no end of its own, such as a server. A virtual clock does not wait for it.
    pub fn standing(mut self) -> Self {
        if let Some(state) = self.state.upgrade() {
            state.0.errands.board.lock().standing += 1;
            self.is_standing = true;
        }
        self
    }

    /// Has the state call the errand's callback with these values.
    pub fn report(&self, values: Vec<Data>) {
        self.tell(Some(values));
    }

    fn tell(&self, values: Option<Vec<Data>>) {
        let Some(state) = self.state.upgrade() else { return };
        let mut board = state.0.errands.board.lock();
        board.under_way -= usize::from(values.is_none());
        board.standing -= usize::from(values.is_none() && self.is_standing);
        board.news.push_back(News { serial: self.serial, values });
        state.announce_mail();
        state.0.errands.changed.notify_all();
    }
}

impl Drop for Errand {
    fn drop(&mut self) {
        self.tell(None);
    }
}

impl State {
    pub(crate) fn begin_errand(&self, serial: u64) -> Errand {
        self.0.errands.board.lock().under_way += 1;
        Errand { state: self.downgrade(), serial, is_standing: false }
    }

    pub(crate) fn take_news(&self) -> Option<News> {
        self.0.errands.board.lock().news.pop_front()
    }

    pub(crate) fn has_news(&self) -> bool {
        !self.0.errands.board.lock().news.is_empty()
    }

    /// Whether an errand that the clock waits for is under way, or news is unread.
    pub(super) fn expects_news(&self) -> bool {
        let board = self.0.errands.board.lock();
        let unawaited = if self.0.host.clock.is_virtual() { board.standing } else { 0 };
        board.under_way > unawaited || !board.news.is_empty()
    }

    /// Sleeps for so long, or until there is news.
    pub(super) fn await_news(&self, time: Duration) {
        let mut board = self.0.errands.board.lock();
        if board.news.is_empty() && !time.is_zero() {
            self.0.errands.changed.wait_for(&mut board, time);
        }
    }
}

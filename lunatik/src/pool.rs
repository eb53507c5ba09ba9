//! The workers: threads that share themselves out among the states that have work.
//!
//! A worker never waits for a state's lock. If it finds the lock taken it moves on, and whoever releases
//! the lock asks for a worker again. A worker that Lua detains is replaced, so no state holds up another.
//! A dedicated state has a pool of its own, of one worker.
//! With nothing to do, every thread here sleeps until it is needed.

use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use crate::host::{self, Host};
use crate::state::Need;
use crate::{Result, State};

/// A visit to a state takes about a millisecond. One that lasts through a whole patrol has been detained.
const PATROL: Duration = Duration::from_millis(50);

const NO_ALARM: u64 = u64::MAX;

/// A state's place in the pool. It is atomic so that a release which changes nothing takes no lock.
pub(crate) struct Booking {
    queued: AtomicBool,
    alarm_ns: AtomicU64,
    own_pool: OnceLock<Arc<Pool>>,
}

impl Default for Booking {
    fn default() -> Self {
        Self { queued: AtomicBool::new(false), alarm_ns: AtomicU64::new(NO_ALARM), own_pool: OnceLock::new() }
    }
}

impl Booking {
    pub fn is_dedicated(&self) -> bool {
        self.own_pool.get().is_some()
    }

    pub fn has_alarm(&self) -> bool {
        self.alarm_ns.load(SeqCst) != NO_ALARM
    }

    pub fn is_queued(&self) -> bool {
        self.queued.load(SeqCst)
    }
}

pub(crate) struct Pool {
    workers: usize,
    board: Mutex<Board>,
    work_arrived: Condvar,
    patrol_wanted: Condvar,
}

#[derive(Default)]
struct Board {
    ready: VecDeque<State>,
    /// At most one for each state, by time and the state's number.
    alarms: BTreeMap<(u64, u64), State>,
    /// The visits in progress, numbered as they start, and whether each one's worker has been replaced.
    visits: FxHashMap<u64, bool>,
    next_visit: u64,
    patrol_is_resting: bool,
    stopped: bool,
}

impl Pool {
    pub fn new(workers: usize) -> Self {
        Self { workers, board: Mutex::default(), work_arrived: Condvar::new(), patrol_wanted: Condvar::new() }
    }

    pub fn start(host: &Arc<Host>) -> Result<()> {
        if host.pool.workers > 0 {
            (0..host.pool.workers).try_for_each(|_| hire(host))?;
            let host = host.clone();
            host::spawn("lunatik-patrol", move || patrol(&host))?;
        }
        Ok(())
    }

    /// Gives a state that was never booked a worker of its own, which ends when the state closes.
    pub fn dedicate(host: &Arc<Host>, state: &State) -> Result<()> {
        let (host, pool) =
            (host.clone(), state.booking().own_pool.get_or_init(|| Arc::new(Self::new(1))).clone());
        host::spawn("lunatik-own", move || work(&host, &pool)).map(drop)
    }

    /// Lets every thread end once it is out of the state that it is in.
    pub fn stop(&self) {
        let abandoned =
            std::mem::replace(&mut *self.board.lock(), Board { stopped: true, ..Board::default() });
        drop(abandoned);
        self.work_arrived.notify_all();
        self.patrol_wanted.notify_all();
    }

    pub fn is_stopped(&self) -> bool {
        self.board.lock().stopped
    }

    /// Arranges a visit. It must be called after the state's lock is released, or a worker could be
    /// turned away by that lock with nobody left to ask again.
    pub fn book(&self, state: &State, need: Need) {
        let pool = state.booking().own_pool.get().map_or(self, Arc::as_ref);
        if pool.workers > 0 && is_news(state, need) {
            pool.board.lock().book(state, need);
            pool.work_arrived.notify_one();
        }
    }

    /// Lets go of a closed state, whose alarm may be years away.
    pub fn forget(&self, state: &State) {
        match state.booking().own_pool.get() {
            Some(own) => own.stop(),
            None => self.board.lock().cancel_alarm(state),
        }
    }
}

fn nanoseconds(time: Duration) -> u64 {
    u64::try_from(time.as_nanos()).unwrap_or(NO_ALARM)
}

/// An alarm only ever moves earlier: one that rings too soon costs an empty visit, which sets the next.
fn is_news(state: &State, need: Need) -> bool {
    match need {
        Need::Now => !state.booking().is_queued(),
        Need::At(time) => nanoseconds(time) < state.booking().alarm_ns.load(SeqCst),
        Need::Nothing => false,
    }
}

impl Board {
    fn book(&mut self, state: &State, need: Need) {
        if self.stopped || !state.is_open() || !is_news(state, need) {
            return;
        }
        if let Need::At(time) = need {
            self.cancel_alarm(state);
            state.booking().alarm_ns.store(nanoseconds(time), SeqCst);
            self.alarms.insert((nanoseconds(time), state.number()), state.clone());
        } else {
            state.booking().queued.store(true, SeqCst);
            self.ready.push_back(state.clone());
        }
    }

    fn cancel_alarm(&mut self, state: &State) {
        self.alarms.remove(&(state.booking().alarm_ns.swap(NO_ALARM, SeqCst), state.number()));
    }

    fn next_alarm(&self) -> Option<Duration> {
        self.alarms.first_key_value().map(|(&(time, _), _)| Duration::from_nanos(time))
    }

    fn ring_alarms(&mut self, now: Duration) {
        while self.next_alarm().is_some_and(|time| time <= now)
            && let Some((_, state)) = self.alarms.pop_first()
        {
            state.booking().alarm_ns.store(NO_ALARM, SeqCst);
            self.book(&state, Need::Now);
        }
    }
}

fn hire(host: &Arc<Host>) -> Result<()> {
    let host = host.clone();
    host::spawn("lunatik-worker", move || work(&host, &host.pool)).map(drop)
}

fn work(host: &Host, pool: &Pool) {
    let mut board = pool.board.lock();
    while !board.stopped {
        board.ring_alarms(host.clock.now());
        let Some(state) = board.ready.pop_front() else {
            match board.next_alarm() {
                Some(time) => drop(pool.work_arrived.wait_for(&mut board, host.clock.advance_to(time))),
                None => pool.work_arrived.wait(&mut board),
            }
            continue;
        };
        state.booking().queued.store(false, SeqCst);
        if !board.ready.is_empty() {
            pool.work_arrived.notify_one();
        }
        if std::mem::take(&mut board.patrol_is_resting) {
            pool.patrol_wanted.notify_one();
        }
        let visit = board.next_visit;
        board.next_visit += 1;
        board.visits.insert(visit, false);

        let need = MutexGuard::unlocked(&mut board, || {
            catch_unwind(AssertUnwindSafe(|| state.visit())).unwrap_or_else(|_| {
                log::error!("state {:?} met an internal error, and its turn was cut short", state.name());
                Need::Now
            })
        });

        // This worker goes straight back to the queue, so a busy state stays on its core and wakes nobody.
        board.book(&state, need);
        if board.visits.remove(&visit) == Some(true) {
            pool.work_arrived.notify_one();
            return;
        }
    }
}

/// Hires a worker in the place of each that is detained. The detained one retires when it gets free.
fn patrol(host: &Arc<Host>) {
    let pool = &host.pool;
    let mut board = pool.board.lock();
    while !board.stopped {
        let started_before = board.next_visit;
        pool.patrol_wanted.wait_for(&mut board, PATROL);
        for (_, replaced) in board.visits.iter_mut().filter(|(visit, _)| **visit < started_before) {
            *replaced = *replaced || hire(host).is_ok();
        }
        let is_quiet = board.next_visit == started_before && board.visits.values().all(|&replaced| replaced);
        if is_quiet && !board.stopped {
            board.patrol_is_resting = true;
            pool.patrol_wanted.wait(&mut board);
        } else if board.next_alarm().is_some_and(|time| time <= host.clock.now()) {
            // The worker that set this alarm has since gone into another state.
            pool.work_arrived.notify_one();
        }
    }
}

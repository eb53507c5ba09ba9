//! The workers: threads that share themselves out among the states that have work.
//!
//! States wait in two lanes, as the scripts within one do. The *fresh* lane holds those with a new event, a
//! message or a due alarm, and the *spent* lane those that had work left after a visit. A state may be in both.
//! Fresh states go first and call a worker out of a spent one, until they take over half of the time. So an
//! event waits for about a slice however many states are busy, and no stream of events starves those.
//!
//! A worker never waits for a state's lock. If it finds the lock taken it moves on, and whoever releases
//! the lock asks for a worker again. When every worker is stalled in a state, the monitor starts a spare one.
//! A dedicated state has a pool of its own, of one worker.
//! With nothing to do, every thread here sleeps until it is needed.

mod stall;

use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use lunatik_base::{Clock, Result, threads};
use nix::unistd::{Pid, gettid};
use parking_lot::{Condvar, Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use self::stall::Stall;
use crate::schedule::{Demand, Lane};

/// A visit to a state takes about a millisecond. One that lasts this long counts as stalled.
const MONITOR_INTERVAL: Duration = Duration::from_millis(50);

/// The most workers that a host has beyond those of its settings.
const MOST_SPARES: usize = 16;

/// How much more time than the spent lane the fresh lane may have had, and still go first.
const MOST_LEAD: Duration = Duration::from_millis(1);

const NO_ALARM: u64 = u64::MAX;

/// What the pool needs of a state.
pub(crate) trait Task: Clone + Send + 'static {
    fn name(&self) -> &str;
    /// No other task of the pool has this number.
    fn number(&self) -> u64;
    fn booking(&self) -> &Booking<Self>;
    fn is_open(&self) -> bool;
    /// Runs it for a while, or until the worker `is_called_away`, and says what is left to do.
    fn visit(&self, lane: Lane, is_called_away: impl Fn() -> bool) -> Demand;
}

/// A state's place in the pool. It is atomic so that a release which changes nothing takes no lock.
pub(crate) struct Booking<T> {
    /// By lane.
    queued: [AtomicBool; 2],
    alarm_ns: AtomicU64,
    own_pool: OnceLock<Arc<Pool<T>>>,
}

impl<T> Default for Booking<T> {
    fn default() -> Self {
        Self { queued: Default::default(), alarm_ns: AtomicU64::new(NO_ALARM), own_pool: OnceLock::new() }
    }
}

impl<T> Booking<T> {
    pub fn is_dedicated(&self) -> bool {
        self.own_pool.get().is_some()
    }

    pub fn has_alarm(&self) -> bool {
        self.alarm_ns.load(SeqCst) != NO_ALARM
    }

    pub fn is_queued(&self) -> bool {
        self.queued.iter().any(|queued| queued.load(SeqCst))
    }
}

pub(crate) struct Pool<T> {
    workers: usize,
    clock: Arc<Clock>,
    board: Mutex<Board<T>>,
    /// When the fresh lane will have a state. Workers read it between turns, without the board's lock.
    fresh_at_ns: AtomicU64,
    work_arrived: Condvar,
    monitor_wanted: Condvar,
}

struct Board<T> {
    /// By lane.
    ready: [VecDeque<T>; 2],
    /// How much more time the fresh lane has had lately, up to [`MOST_LEAD`].
    lead: Duration,
    /// At most one for each state, by time and the state's number.
    alarms: BTreeMap<(u64, u64), T>,
    /// The visits in progress, numbered as they start.
    visits: FxHashMap<u64, Visit>,
    next_visit: u64,
    monitor_is_parked: bool,
    stopped: bool,
}

struct Visit {
    worker: Pid,
    /// A spare has taken its worker's place.
    is_replaced: bool,
}

impl<T: Task> Pool<T> {
    pub fn new(workers: usize, clock: Arc<Clock>) -> Self {
        Self {
            workers,
            clock,
            board: Mutex::new(Board::new(false)),
            fresh_at_ns: AtomicU64::new(NO_ALARM),
            work_arrived: Condvar::new(),
            monitor_wanted: Condvar::new(),
        }
    }

    pub fn start(self: &Arc<Self>) -> Result<()> {
        if self.workers > 0 {
            (0..self.workers).try_for_each(|_| add_worker(self))?;
            let pool = self.clone();
            threads::spawn("lunatik-monitor", move || monitor(&pool))?;
        }
        Ok(())
    }

    /// Gives a state that was never booked a worker of its own, which ends when the state closes.
    pub fn dedicate(&self, state: &T) -> Result<()> {
        let pool =
            state.booking().own_pool.get_or_init(|| Arc::new(Self::new(1, self.clock.clone()))).clone();
        threads::spawn("lunatik-own", move || work(&pool)).map(drop)
    }

    /// Lets every thread end once it is out of the state that it is in.
    pub fn stop(&self) {
        let abandoned = std::mem::replace(&mut *self.board.lock(), Board::new(true));
        drop(abandoned);
        self.work_arrived.notify_all();
        self.monitor_wanted.notify_all();
    }

    pub fn is_stopped(&self) -> bool {
        self.board.lock().stopped
    }

    /// Arranges a visit. It must be called after the state's lock is released, or a worker could be
    /// turned away by that lock with nobody left to ask again.
    pub fn book(&self, state: &T, demand: Demand) {
        let pool = state.booking().own_pool.get().map_or(self, Arc::as_ref);
        if pool.workers > 0 && (new_lane(state, demand).is_some() || new_alarm(state, demand).is_some()) {
            let mut board = pool.board.lock();
            board.book(state, demand);
            pool.fresh_at_ns.store(board.fresh_at_ns(), Relaxed);
            drop(board);
            pool.work_arrived.notify_one();
        }
    }

    /// Lets go of a closed state, whose alarm may be years away.
    pub fn forget(&self, state: &T) {
        match state.booking().own_pool.get() {
            Some(own) => own.stop(),
            None => self.board.lock().cancel_alarm(state),
        }
    }
}

fn nanoseconds(time: Duration) -> u64 {
    u64::try_from(time.as_nanos()).unwrap_or(NO_ALARM)
}

fn new_lane(state: &impl Task, demand: Demand) -> Option<Lane> {
    demand.lane.filter(|&lane| !state.booking().queued[lane as usize].load(SeqCst))
}

/// An alarm only ever moves earlier: one that rings too soon costs an empty visit, which sets the next.
fn new_alarm(state: &impl Task, demand: Demand) -> Option<u64> {
    demand.alarm.map(nanoseconds).filter(|&time_ns| time_ns < state.booking().alarm_ns.load(SeqCst))
}

impl<T: Task> Board<T> {
    fn new(stopped: bool) -> Self {
        let (ready, lead, alarms, visits) = Default::default();
        Self { ready, lead, alarms, visits, next_visit: 0, monitor_is_parked: false, stopped }
    }

    fn book(&mut self, state: &T, demand: Demand) {
        if self.stopped || !state.is_open() {
            return;
        }
        if let Some(time_ns) = new_alarm(state, demand) {
            self.cancel_alarm(state);
            state.booking().alarm_ns.store(time_ns, SeqCst);
            self.alarms.insert((time_ns, state.number()), state.clone());
        }
        if let Some(lane) = new_lane(state, demand) {
            state.booking().queued[lane as usize].store(true, SeqCst);
            self.ready[lane as usize].push_back(state.clone());
        }
    }

    fn next(&mut self) -> Option<(T, Lane)> {
        let lanes =
            if self.lead < MOST_LEAD { [Lane::Fresh, Lane::Spent] } else { [Lane::Spent, Lane::Fresh] };
        let (state, lane) =
            lanes.into_iter().find_map(|lane| Some((self.ready[lane as usize].pop_front()?, lane)))?;
        state.booking().queued[lane as usize].store(false, SeqCst);
        Some((state, lane))
    }

    fn charge(&mut self, lane: Lane, time: Duration) {
        self.lead = match lane {
            Lane::Fresh => MOST_LEAD.min(self.lead + time),
            Lane::Spent => self.lead.saturating_sub(time),
        };
    }

    fn fresh_at_ns(&self) -> u64 {
        let has_fresh = !self.ready[Lane::Fresh as usize].is_empty();
        if has_fresh { 0 } else { self.next_alarm().map_or(NO_ALARM, nanoseconds) }
    }

    fn cancel_alarm(&mut self, state: &T) {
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
            self.book(&state, Demand::now(Lane::Fresh));
        }
    }
}

fn add_worker(pool: &Arc<Pool<impl Task>>) -> Result<()> {
    let pool = pool.clone();
    threads::spawn("lunatik-worker", move || work(&pool)).map(drop)
}

fn work(pool: &Pool<impl Task>) {
    let (worker, mut board) = (gettid(), pool.board.lock());
    while !board.stopped {
        let started = pool.clock.now();
        board.ring_alarms(started);
        let Some((state, lane)) = board.next() else {
            match board.next_alarm() {
                Some(time) => drop(pool.work_arrived.wait_for(&mut board, pool.clock.advance_to(time))),
                None => pool.work_arrived.wait(&mut board),
            }
            continue;
        };
        pool.fresh_at_ns.store(board.fresh_at_ns(), Relaxed);
        if board.ready.iter().any(|lane| !lane.is_empty()) {
            pool.work_arrived.notify_one();
        }
        if std::mem::take(&mut board.monitor_is_parked) {
            pool.monitor_wanted.notify_one();
        }
        let visit = board.next_visit;
        board.next_visit += 1;
        board.visits.insert(visit, Visit { worker, is_replaced: false });

        let is_called_away = || pool.fresh_at_ns.load(Relaxed) <= nanoseconds(pool.clock.now());
        let demand = MutexGuard::unlocked(&mut board, || {
            catch_unwind(AssertUnwindSafe(|| state.visit(lane, is_called_away))).unwrap_or_else(|_| {
                log::error!("state {:?} met an internal error, and its turn was cut short", state.name());
                Demand::now(Lane::Spent)
            })
        });

        // This worker goes straight back to the queue, so a busy state stays on its core and wakes nobody.
        board.book(&state, demand);
        board.charge(lane, pool.clock.now() - started);
        if board.visits.remove(&visit).is_some_and(|visit| visit.is_replaced) {
            pool.work_arrived.notify_one();
            return;
        }
    }
}

/// Starts a spare when every worker is stalled. It replaces one of them, which exits when its visit ends.
///
/// Each spare needs one interval more of stalling than the last. So stuck states are soon bypassed, while those
/// that are only slow end their visits first, and cause no more spares.
fn monitor(pool: &Arc<Pool<impl Task>>) {
    let mut stalls = FxHashMap::<u64, Stall>::default();
    let mut board = pool.board.lock();
    while !board.stopped {
        let started_before = board.next_visit;
        pool.monitor_wanted.wait_for(&mut board, MONITOR_INTERVAL);
        stalls.retain(|number, _| board.visits.contains_key(number));
        let spares = board.visits.values().filter(|visit| visit.is_replaced).count();
        let stalled =
            board.visits.iter().filter(|(number, visit)| **number < started_before && !visit.is_replaced);
        let stalled: Vec<_> = stalled.map(|(&number, visit)| (number, visit.worker)).collect();

        if stalled.len() == pool.workers && spares < MOST_SPARES {
            let measure =
                |&(number, worker): &_| stalls.entry(number).or_default().measure(worker, MONITOR_INTERVAL);
            // A worker that waited for this lock would seem to be blocked in its state.
            let shortest = MutexGuard::unlocked(&mut board, || stalled.iter().map(measure).min());
            if shortest >= Some(MONITOR_INTERVAL * (spares as u32 + 1))
                && let Some(visit) = board.visits.get_mut(&stalled[0].0)
            {
                visit.is_replaced = add_worker(pool).is_ok();
            }
        } else if stalled.len() < pool.workers && board.next_visit == started_before && !board.stopped {
            if !stalled.is_empty() {
                // The worker that was to ring the next alarm may be among them.
                pool.work_arrived.notify_one();
            }
            board.monitor_is_parked = true;
            pool.monitor_wanted.wait(&mut board);
        } else if board.next_alarm().is_some_and(|time| time <= pool.clock.now()) {
            // The worker that set this alarm has since gone into another state.
            pool.work_arrived.notify_one();
        }
    }
}

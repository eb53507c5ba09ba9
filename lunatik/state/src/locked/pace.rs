//! Who takes a state's turns, and for how many: a worker on a visit, or a caller who runs the state to its
//! end or a little at a time.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread;
use std::time::Duration;

use lunatik_base::{Error, Result};
use lunatik_lso::Event;

use super::Locked;
use super::locking::LOCK_CHECK;
use crate::output::Output as _;
use crate::pool::{Booking, Task};
use crate::schedule::{Demand, Lane, Need};
use crate::state::State;

/// A worker stays for this many turns before it looks to the other states.
const TURNS_PER_VISIT: usize = 8;
/// The longest that [`State::run`] leaves output unflushed while scripts are busy.
const FLUSH_INTERVAL: Duration = Duration::from_millis(50);
/// [`State::settle`] waits so long for scripts whose family has had its share, which may have thousands.
const TURNS_FOR_FAMILIES: usize = 256;
/// Ends [`State::run_ready`] even if the clock stands still.
const MOST_TURNS: usize = 1000;

/// What a state has left to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outlook {
    /// How long it is until a script or glue has something to do, if any ever has.
    pub due_in: Option<Duration>,
    /// Whether work is under way outside the state, such as a request, that it will hear of.
    pub expects_news: bool,
}

impl Outlook {
    /// Whether nothing more can happen unless somebody acts.
    pub fn is_over(self) -> bool {
        self.due_in.is_none() && !self.expects_news
    }
}

impl State {
    pub fn time(&self) -> Duration {
        self.engine().clock.now()
    }

    pub fn has_virtual_clock(&self) -> bool {
        self.engine().clock.is_virtual()
    }

    pub fn settle(&self) -> Result<()> {
        let mut locked = self.lock()?;
        let (mark, held_back) = {
            let schedule = &locked.context().core().schedule;
            (schedule.fresh_mark(), schedule.held_back)
        };
        let mut spare_turns = 0..TURNS_FOR_FAMILIES;
        loop {
            let is_waiting = {
                let schedule = &locked.context().core().schedule;
                let is_held_back = || schedule.held_back != held_back && schedule.holds_back_any();
                !schedule.has_served(mark) || is_held_back() && spare_turns.next().is_some()
            };
            if !is_waiting || !locked.turn() {
                return Ok(());
            }
            locked = locked.make_way()?;
        }
    }

    pub fn run(&self, limit: Option<Duration>) -> Result<()> {
        let clock = &self.engine().clock;
        let end = limit.map_or(Duration::MAX, |limit| clock.now().saturating_add(limit));
        loop {
            match self.run_until(end) {
                Err(Error::Away { .. }) if self.is_closed() || clock.now() >= end => return Ok(()),
                Err(Error::Away { .. }) => thread::sleep(FLUSH_INTERVAL),
                ran => return ran,
            }
        }
    }

    fn run_until(&self, end: Duration) -> Result<()> {
        let clock = &self.engine().clock;
        let mut flushed = clock.now();
        let mut locked = self.lock()?;
        loop {
            locked.turn();
            let (need, now) = (locked.context().core().schedule.need(), clock.now());
            if need != Need::Now || now >= end || now - flushed >= FLUSH_INTERVAL {
                locked.context().core().output.flush();
                flushed = now;
            }
            let wait = match need {
                _ if now >= end => return Ok(()),
                Need::Now => {
                    locked = locked.make_way()?;
                    continue;
                }
                // A virtual clock stands still for what happens outside.
                _ if clock.is_virtual() && self.expects_jobs() => LOCK_CHECK,
                Need::Nothing if self.expects_jobs() => LOCK_CHECK.min(end - now),
                Need::At(time) if clock.reaches(time.min(end)) => clock.advance_to(time.min(end)),
                Need::Nothing | Need::At(_) => return Ok(()),
            };
            locked.sleep(wait);
            locked = self.lock()?;
        }
    }

    pub fn run_ready(&self, limit: Duration) -> Result<Outlook> {
        let (mut locked, end) = (self.lock()?, self.time().saturating_add(limit));
        for _ in 0..MOST_TURNS {
            locked.turn();
            if locked.outlook().due_in != Some(Duration::ZERO) || self.time() >= end {
                break;
            }
            locked = locked.make_way()?;
        }
        locked.context().core().output.flush();
        Ok(locked.outlook())
    }

    pub fn idle(&self, limit: Duration) -> Result<()> {
        let (locked, clock) = (self.lock()?, &self.engine().clock);
        let outlook = locked.outlook();
        let time = outlook.due_in.map_or(limit, |due| due.min(limit));
        locked.sleep(match clock.is_virtual() && outlook.expects_news {
            _ if time.is_zero() => time,
            true => FLUSH_INTERVAL,
            false => clock.advance_to(clock.now().saturating_add(time)),
        });
        Ok(())
    }
}

impl Task for State {
    fn name(&self) -> &str {
        self.name()
    }

    fn number(&self) -> u64 {
        self.number()
    }

    #[inline]
    fn booking(&self) -> &Booking<Self> {
        &self.0.booking
    }

    fn is_open(&self) -> bool {
        self.is_open()
    }

    /// A worker's visit, which it cuts short once it `is_called_away`. The worker books what is left.
    ///
    /// A visit from the fresh lane is one turn, and runs no script that has used up a slice.
    fn visit(&self, lane: Lane, is_called_away: impl Fn() -> bool) -> Demand {
        std::sync::atomic::fence(SeqCst); // Pairs with the one in `Locked::release`.
        // A caller spins for a while before it joins the lock's queue, and must not be overtaken meanwhile.
        let Some(guard) = (!self.is_wanted()).then(|| self.0.guarded.try_lock()).flatten() else {
            self.0.turn_owed.store(true, Relaxed);
            return Demand::default();
        };
        let mut locked = Locked::new(self, guard);
        locked.context().core().schedule.is_hurried = lane == Lane::Fresh;
        for _ in 0..TURNS_PER_VISIT {
            let is_last = || lane == Lane::Fresh || self.is_wanted() || is_called_away();
            if !self.is_open() || !locked.turn() || is_last() {
                break;
            }
        }
        locked.context().core().schedule.is_hurried = false;
        let demand = locked.release();
        // The state has used up its turn, even if events are left.
        Demand { lane: demand.lane.map(|lane| if self.has_mail() { lane } else { Lane::Spent }), ..demand }
    }
}

impl Locked<'_> {
    /// Unlocks and sleeps for so long, or until there is a job or another thread changes what the state needs.
    pub(super) fn sleep(self, time: Duration) {
        let (state, me, mut core) = (self.state, thread::current(), self.context().core());
        let need = core.schedule.need();
        core.runners.retain(|(runner, _)| runner.id() != me.id());
        core.runners.push((me, need));
        drop(core);
        drop(self);
        state.await_job(time);
    }

    #[cold]
    pub(super) fn wake_runners(&self) {
        let (me, mut core) = (thread::current().id(), self.context().core());
        let need = core.schedule.need();
        let outdated = core.runners.extract_if(.., |(_, slept_on)| *slept_on != need);
        outdated.filter(|(runner, _)| runner.id() != me).for_each(|(runner, _)| runner.unpark());
    }

    fn outlook(&self) -> Outlook {
        let state = self.context().state;
        let due_in = match self.context().core().schedule.need() {
            _ if state.job_count() > 0 => Some(Duration::ZERO),
            Need::Now => Some(Duration::ZERO),
            Need::At(time) => Some(time.saturating_sub(state.time())),
            Need::Nothing => None,
        };
        Outlook { due_in, expects_news: state.expects_jobs() }
    }

    pub fn handles_any(&self, events: &[&str]) -> bool {
        let events: Vec<_> = events.iter().filter_map(|name| Event::by_name(name)).collect();
        self.context().core().scripts.iter_mut().any(|(_, entry)| {
            let lsl_state = &entry.script.program().image().states()[entry.script.lsl_state() as usize];
            entry.script.fault().is_none() && events.iter().any(|&event| lsl_state.handler(event).is_some())
        })
    }
}

//! Running a state a little at a time, for a caller that has things of its own to do in between.

use std::time::Duration;

use super::{FLUSH_INTERVAL, Locked, Need, State};
use crate::{Event, Result};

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
    /// The time on the clock that its scripts see.
    pub fn time(&self) -> Duration {
        self.host().clock.now()
    }

    /// Whether that clock is [virtual](crate::ClockKind::Virtual).
    pub fn has_virtual_clock(&self) -> bool {
        self.host().clock.is_virtual()
    }

    /// Whether its host offers the [headless world](crate::Settings::world).
    pub fn has_world(&self) -> bool {
        self.host().settings.world
    }

    /// Runs scripts on this thread until none can run without time passing, or for about `limit`.
    pub fn run_ready(&self, limit: Duration) -> Result<Outlook> {
        let (mut locked, end) = (self.lock()?, self.time().saturating_add(limit));
        for _ in 0..MOST_TURNS {
            locked.turn();
            if locked.outlook().due_in != Some(Duration::ZERO) || self.time() >= end {
                break;
            }
            locked = locked.make_way()?;
        }
        locked.held().core().output.flush();
        Ok(locked.outlook())
    }

    /// Waits until the state has something to do, or for at most `limit`. A virtual clock jumps there
    /// instead, unless it stands still for what happens outside.
    pub fn idle(&self, limit: Duration) -> Result<()> {
        let (outlook, clock) = (self.lock()?.outlook(), &self.host().clock);
        let time = outlook.due_in.map_or(limit, |due| due.min(limit));
        self.await_news(match clock.is_virtual() && outlook.expects_news {
            _ if time.is_zero() => time,
            true => FLUSH_INTERVAL,
            false => clock.advance_to(clock.now().saturating_add(time)),
        });
        Ok(())
    }
}

impl Locked<'_> {
    fn outlook(&self) -> Outlook {
        let state = self.held().state;
        let due_in = match self.held().core().schedule.need() {
            _ if state.has_news() => Some(Duration::ZERO),
            Need::Now => Some(Duration::ZERO),
            Need::At(time) => Some(time.saturating_sub(state.time())),
            Need::Nothing => None,
        };
        Outlook { due_in, expects_news: state.expects_news() }
    }

    /// Whether a script that has not faulted handles one of these events in its current LSL state.
    pub fn handles_any(&self, events: &[&str]) -> bool {
        let events: Vec<_> = events.iter().filter_map(|name| Event::by_name(name)).collect();
        self.held().core().scripts.iter_mut().any(|(_, entry)| {
            let lsl_state = &entry.script.program().image().states()[entry.script.lsl_state() as usize];
            entry.script.fault().is_none() && events.iter().any(|&event| lsl_state.handler(event).is_some())
        })
    }
}

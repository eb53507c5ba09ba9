//! What any number of states share: the clock, the budget, programs and workers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lunatik_base::{Clock, ClockKind, Error, LoadOptions, Result};
use lunatik_compiler::Declarations;
use lunatik_files::Source;
use parking_lot::Mutex;

use super::world::WorldFactory;
use super::{State, WeakState};
use crate::batch::Batch;
use crate::budget::Budget;
use crate::config::Config;
use crate::pool::Pool;
use crate::programs::Programs;

pub struct Engine {
    pub config: Config,
    pub clock: Arc<Clock>,
    pub budget: Arc<Budget>,
    pub programs: Programs,
    pub(crate) world: Option<Arc<dyn WorldFactory>>,
    pub(crate) pool: Arc<Pool<State>>,
    /// The states that are open, by number.
    pub states: Mutex<BTreeMap<u64, WeakState>>,
    next_number: AtomicU64,
}

/// An engine whose workers run until this is dropped. Its states and its threads keep only its memory.
pub struct Workers(pub Arc<Engine>);

impl Drop for Workers {
    fn drop(&mut self) {
        self.0.stop();
    }
}

impl Engine {
    pub fn start(config: Config, world: Option<Arc<dyn WorldFactory>>) -> Result<Workers> {
        if config.clock == ClockKind::Virtual && config.workers > 0 {
            return Err(Error::Argument("a virtual clock cannot be shared among workers".into()));
        }
        let clock = Arc::new(Clock::start(config.clock, config.seed.is_some()));
        let budget = Arc::new(Budget::new(config.budgets, config.is_durable));
        let programs = Programs::new(&config, budget.clone())?;
        let pool = Arc::new(Pool::new(config.workers, clock.clone()));
        let (states, next_number) = Default::default();
        let workers =
            Workers(Arc::new(Self { config, clock, budget, programs, world, pool, states, next_number }));
        workers.0.pool.start().map(|()| workers)
    }

    /// Lets every worker end once it is out of the state that it is in.
    pub fn stop(&self) {
        self.pool.stop();
    }

    /// Takes a number that none of its states has had.
    pub fn next_number(&self) -> u64 {
        self.next_number.fetch_add(1, Relaxed)
    }

    pub fn states(&self) -> Vec<State> {
        self.states.lock().values().filter_map(WeakState::upgrade).collect()
    }

    /// Checks a load, and compiles what it can. This takes no state's lock but by `declarations`.
    pub fn prepare<'a>(
        &self,
        sources: &'a [Source],
        options: &LoadOptions,
        declarations: impl FnOnce() -> Arc<Declarations>,
    ) -> Result<Batch<'a>> {
        Batch::prepare(&self.programs, self.config.script_memory, sources, options, declarations)
    }

    /// The bytes that count against its budget.
    pub fn memory(&self) -> usize {
        self.programs.sweep();
        self.budget.used()
    }

    /// Refuses what has just been brought in, if the host now holds more than `most` bytes.
    pub fn check_budget(&self, most: usize) -> Result<()> {
        match self.budget.used() > most && self.memory() > most {
            true => Err(Error::over_budget("the host", self.budget.host, "--budget")),
            false => Ok(()),
        }
    }

    /// Whether its states are being closed because it is ending, which leaves their records as they are.
    pub fn is_stopping(&self) -> bool {
        self.pool.is_stopped()
    }
}
